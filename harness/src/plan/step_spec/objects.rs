//! `apply` and `patch`.

use serde::Deserialize;
use serde_json::Value;

use super::{Checked, Context, Parts, WAIT_TIMEOUT, refuse};
use crate::{
    model::{Role, Span},
    plan::{Apply, Body, Patch, decode::Manifest, manifests},
    rules::{CompileError, Target},
};

const APPLY_TIMEOUT: Span = Span::minutes(10);

#[derive(Debug, Deserialize)]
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

impl ApplySpec {
    pub fn check(self, context: &Context) -> Checked<Parts> {
        let mut objects = Vec::new();
        for file in &self.files {
            let vars = Some(context.vars).filter(|_| self.template);
            let read = manifests::read(&context.folder.join(file), vars);
            objects.extend(read.map_err(|why| CompileError::at(&["files"], why.to_string()))?);
        }
        for (index, Manifest(object)) in self.objects.into_iter().enumerate() {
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

#[derive(Debug, Deserialize)]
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
