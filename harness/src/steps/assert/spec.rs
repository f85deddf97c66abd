//! What `assert` and `wait` say of objects, as it is written.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{
    journal::Fields,
    model::{GroupKind, HumanDuration, Role, Selector, kinds},
    plan::{Checked, Context, Either, Manifest, SpecError, Words, refuse},
    rules::{Assertion, BindingSpec, Count, MetricQuery, Query, Source, Target},
    steps::snapshot::Unchanged,
};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct LookSpec {
    pub cluster: Option<Role>,
    /// For a `wait` with no `for`: until this pool is done.
    pub node_pool: Option<String>,
    /// Kind, Kind/name or Kind/namespace/name.
    #[serde(rename = "for")]
    target: Option<Target>,
    namespace: Option<String>,
    selector: Option<Selector>,
    /// With `for: Metric/NAME`, the PromQL query whose series are the objects.
    query: Option<String>,
    /// How often that query is made.
    every: Option<HumanDuration>,
    #[serde(default)]
    with: IndexMap<String, BindingSpec>,
    #[serde(default, rename = "let")]
    lets: IndexMap<String, Source>,
    /// A CEL expression that must be true of each object.
    that: Option<Source>,
    /// Part of an object, which each must have. Conditions are matched by type.
    matches: Option<Manifest<Map<String, Value>>>,
    /// How many objects there must be. The default is at least one.
    count: Option<Either<usize, Bounds>>,
    /// No object may be as described.
    absent: Option<bool>,
    /// The name of a snapshot, whose objects must be as they were.
    unchanged: Option<String>,
    /// The fields in which they may differ, such as `status`.
    #[serde(default)]
    ignore: Words<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Bounds {
    min: Option<usize>,
    max: Option<usize>,
}

/// A partial object that says what it is, as kuttl's do, needs no `for`.
fn named_by(partial: &Value) -> Option<Target> {
    let text = |path| Some(partial.text(path).to_owned()).filter(|text| !text.is_empty());
    let kind = match text("apiVersion") {
        Some(version) => (&GroupKind::from_api_version(&version, &text("kind")?)).into(),
        None => text("kind")?.parse().ok()?,
    };
    Some(Target { kind, namespace: text("metadata.namespace"), name: text("metadata.name") })
}

/// Whether part of an object holds no value, but only the maps that every object has.
fn is_hollow(partial: &Value) -> bool {
    let is_empty_part = |(key, value): (&String, &Value)| {
        ["metadata", "spec", "status"].contains(&&**key)
            && value.as_object().is_some_and(Map::is_empty)
    };
    partial.as_object().is_some_and(|fields| fields.iter().all(is_empty_part))
}

impl LookSpec {
    /// The comparison with a snapshot, if that is what it asks for.
    pub fn unchanged(&self) -> Checked<Option<Unchanged>> {
        match &self.unchanged {
            None if self.ignore.0.is_empty() => Ok(None),
            None => refuse(&["ignore"], "`ignore` needs `unchanged`, with the name of a snapshot"),
            Some(_) if self.is_about_objects() || self.node_pool.is_some() => refuse(
                &["unchanged"],
                "the snapshot says which objects these are; keep only `ignore` beside this",
            ),
            Some(name) => {
                Ok(Some(Unchanged { snapshot: name.clone(), ignore: self.ignore.0.clone() }))
            }
        }
    }

    /// Whether it is about objects, and not about an upgrade.
    pub fn is_about_objects(&self) -> bool {
        let tests = self.that.is_some()
            || self.matches.is_some()
            || self.count.is_some()
            || self.absent.is_some();
        let selects = self.target.is_some() || self.selector.is_some() || self.namespace.is_some();
        tests
            || selects
            || self.query.is_some()
            || self.every.is_some()
            || !self.with.is_empty()
            || !self.lets.is_empty()
    }

    fn count(&self) -> Checked<Count> {
        match (&self.count, self.absent.unwrap_or(false)) {
            (Some(_), true) => refuse(&["count"], "give `count` or `absent`, not both"),
            (Some(Either::Long(Bounds { min: None, max: None })), _) => {
                refuse(&["count"], "give `min` or `max`; `min: 0` allows any number")
            }
            (None, absent) => Ok(Count { min: usize::from(!absent), max: None }),
            (Some(Either::Short(count)), _) => Ok(Count { min: *count, max: Some(*count) }),
            (Some(Either::Long(Bounds { min, max })), _)
                if max.is_none_or(|max| min.unwrap_or(0) <= max) =>
            {
                Ok(Count { min: min.unwrap_or(0), max: *max })
            }
            _ => refuse(&["count"], "no number fits; `min` is above `max`"),
        }
    }

    pub fn assertion(self, cx: &Context) -> Checked<Assertion> {
        if self.node_pool.is_some() {
            return refuse(
                &["nodePool"],
                "`nodePool` does not go with `for`; write `for: NodePool/NAME`",
            );
        }
        let count = self.count()?;
        let may_be_empty = matches!(
            self.count,
            Some(
                Either::Short(0)
                    | Either::Long(Bounds { min: Some(0), .. } | Bounds { max: Some(0), .. })
            )
        );
        let matches = self.matches.map(|Manifest(fields)| Value::Object(fields));
        let Some(target) = self.target.or_else(|| named_by(matches.as_ref()?)) else {
            return refuse(&[], "the key `for` is missing; add the kind to look at");
        };
        let metric = MetricQuery::of(&target, self.query.as_ref(), self.every)?;
        let selection =
            cx.select(&target, self.cluster, self.namespace.as_ref(), self.selector.as_ref())?;
        let query = Query::compile(selection, &self.with, &self.lets, &[], &cx.vars)?;
        if let Some(binding) = query.bindings.iter().find(|binding| binding.before) {
            return refuse(
                &["with", &binding.alias],
                "a step sees only the present; `save` the value in an earlier step, and compare with that",
            );
        }
        let that = self.that.map(|source| query.expr("that", &source)).transpose()?;
        cx.check_query(&query, that.as_ref())?;
        if let Some(partial) = &matches {
            if is_hollow(partial) {
                return refuse(
                    &["matches"],
                    "this is empty, so anything would match; fill it in, or remove it",
                );
            }
            if partial.get("kind").is_some_and(|kind| kind != target.kind.kind()) {
                return refuse(
                    &["matches", "kind"],
                    &format!(
                        "`for` looks at a {}, which could never match this; change one",
                        target.kind
                    ),
                );
            }
            cx.check_object(&target.kind, partial).map_err(|error| error.under(&["matches"]))?;
            let secret = ["data", "stringData"].into_iter().find(|key| partial.get(key).is_some());
            if let Some(key) = secret.filter(|_| target.kind.matches(&kinds::SECRET)) {
                return Err(SpecError::at(
                    &["matches", key],
                    "uplevel never sees a Secret's values; test for a key with `that`",
                ));
            }
        }
        Ok(Assertion {
            query,
            metric,
            that,
            matches: matches.map(Into::into),
            count,
            may_be_empty,
            absent: self.absent.unwrap_or(false),
        })
    }
}
