//! `apply`, `delete` and `patch`.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Checked, Context, Parts, WAIT_TIMEOUT, refuse};
use crate::{
    journal::Fields,
    model::{GroupKind, HumanDuration, Role, Selector},
    plan::{Apply, Body, Patch, decode::Manifest, fields, manifests},
    rules::{CompileError, Target},
};

const APPLY_TIMEOUT: HumanDuration = HumanDuration::minutes(10);

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApplySpec {
    cluster: Option<Role>,
    namespace: Option<String>,
    #[serde(default)]
    files: Vec<String>,
    #[serde(default)]
    objects: Vec<Manifest>,
    /// Whether `${…}` in the files means a variable. Manifests often hold shell scripts.
    #[serde(default)]
    template: bool,
    cleanup: Option<bool>,
}

fn known_fields(object: &Value, context: &Context) -> Checked<()> {
    let kind = GroupKind::from_api_version(object.text("apiVersion"), object.text("kind"));
    context.fields(|| fields::check_object(&(&kind).into(), object))
}

impl ApplySpec {
    pub fn check(self, context: &Context) -> Checked<Parts> {
        let mut objects = Vec::new();
        for file in &self.files {
            let vars = Some(&context.vars).filter(|_| self.template);
            let read = manifests::read(&context.folder.join(file), vars);
            let read = read.map_err(|why| CompileError::at(&["files"], why.to_string()))?;
            for object in &read {
                let named = |error| {
                    CompileError::at(
                        &["files"],
                        format!("{file}, in {}: {error}", manifests::label(object)),
                    )
                };
                known_fields(object, context).map_err(named)?;
            }
            objects.extend(read);
        }
        for (index, Manifest(object)) in self.objects.into_iter().enumerate() {
            known_fields(&object, context)
                .map_err(|error| error.under(&["objects", &index.to_string()]))?;
            let at = |why| CompileError::at(&["objects", &index.to_string()], why);
            objects.extend(manifests::unpack(object).map_err(at)?);
        }
        let name = match &objects[..] {
            [] => return refuse(&[], "there is nothing to apply; add `files` or `objects`"),
            [one] => format!("apply {}", manifests::label(one)),
            [first, rest @ ..] => {
                format!("apply {} and {} more", manifests::label(first), rest.len())
            }
        };
        let apply = Apply {
            cluster: context.role(self.cluster)?,
            namespace: self.namespace.unwrap_or_else(|| "default".into()),
            objects,
            cleanup: self.cleanup.unwrap_or(true),
        };
        Ok((Body::Apply(apply), name, APPLY_TIMEOUT))
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PatchSpec {
    cluster: Option<Role>,
    #[serde(rename = "for")]
    target: Target,
    namespace: Option<String>,
    merge: Option<Manifest<serde_json::Map<String, Value>>>,
    json: Option<Manifest<Vec<Value>>>,
}

impl PatchSpec {
    pub fn check(self, context: &Context) -> Checked<Parts> {
        let Some(name) = self.target.name.clone() else {
            return refuse(
                &["for"],
                "a patch is for one object; write Kind/name or Kind/namespace/name",
            );
        };
        let document = match (self.merge, self.json) {
            (Some(Manifest(merge)), None) => Value::Object(merge),
            (None, Some(Manifest(json))) => Value::Array(json),
            _ => return refuse(&[], "give either `merge` or `json`"),
        };
        if document.is_object() {
            context.fields(|| {
                fields::check_object(&self.target.kind, &document)
                    .map_err(|error| error.under(&["merge"]))
            })?;
        }
        for (index, operation) in document.as_array().into_iter().flatten().enumerate() {
            let known = ["add", "remove", "replace", "move", "copy", "test"]
                .contains(&operation.text("op"));
            if !known || !operation.text("path").starts_with('/') {
                return refuse(
                    &["json", &index.to_string()],
                    "write an operation such as { op: replace, path: /spec/replicas, value: 2 }",
                );
            }
        }
        context.select(&self.target, self.cluster, (self.namespace.as_ref(), None), true)?;
        let title = format!("patch {}", self.target);
        let namespace = self.target.namespace.or(self.namespace).unwrap_or_default();
        let patch = Patch {
            cluster: context.role(self.cluster)?,
            kind: self.target.kind,
            namespace,
            name,
            document,
        };
        Ok((Body::Patch(patch), title, WAIT_TIMEOUT))
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeleteSpec {
    cluster: Option<Role>,
    /// Kind/name or Kind/namespace/name; or Kind, with a `selector`.
    #[serde(rename = "for")]
    target: Target,
    namespace: Option<String>,
    selector: Option<Selector>,
}

impl DeleteSpec {
    pub fn check(self, context: &Context) -> Checked<Parts> {
        let selector = self.selector.filter(|selector| *selector != Selector::default());
        if self.target.name.is_none() && selector.is_none() {
            return refuse(&["for"], "this would delete every one; add a name, or a `selector`");
        }
        let objects = context.select(
            &self.target,
            self.cluster,
            (self.namespace.as_ref(), selector.as_ref()),
            true,
        )?;
        Ok((Body::Delete(objects), format!("delete {}", self.target), WAIT_TIMEOUT))
    }
}
