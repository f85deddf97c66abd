//! `snapshot` keeps some objects, and `assert: { unchanged: NAME }` compares them later, field by field.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::FutureExt;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    analysis::{ChangedField, differences},
    journal::{Action, Missing, Object},
    model::{ClusterName, HumanDuration, Release, Role, Selector},
    plan::{Checked, Context, NewStep, StepKind},
    rules::{Selection, Target},
    run::{
        Cause, Handle, Outputs, Snapshot, Step, StepCx, StepError, StepFacts, StepFuture,
        poll_until,
    },
};

/// The fields that change whenever any other does.
const DERIVED: [&str; 2] = ["apiVersion", "metadata.generation"];
/// The most fields that are named for one object.
const MOST_FIELDS: usize = 5;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SnapshotSpec {
    /// The name by which `unchanged` refers to it.
    name: String,
    cluster: Option<Role>,
    /// Kind, Kind/name or Kind/namespace/name.
    #[serde(rename = "for")]
    target: Target,
    namespace: Option<String>,
    selector: Option<Selector>,
}

/// The objects to keep under a name.
#[derive(Debug)]
pub struct TakeSnapshot {
    name: String,
    selection: Selection,
}

impl StepKind for TakeSnapshot {
    type Spec = SnapshotSpec;

    const KEY: &'static str = "snapshot";
    const ABOUT: Option<&'static str> =
        Some("Keep some objects, for `assert: { unchanged: NAME }` to compare with.");

    fn check(spec: SnapshotSpec, cx: &Context) -> Checked<Vec<NewStep>> {
        let selection =
            cx.select(&spec.target, spec.cluster, spec.namespace.as_ref(), spec.selector.as_ref())?;
        let name = format!("snapshot {}", spec.name);
        Ok(vec![NewStep::new(
            Self { name: spec.name, selection },
            name,
            HumanDuration::minutes(10),
        )])
    }
}

fn cluster_of(selection: &Selection, cx: &StepCx) -> ClusterName {
    cx.inventory.name(selection.cluster.unwrap_or(Role::Hub))
}

/// Reads the selected objects afresh, in the API version of `like` if that is given.
async fn read(
    selection: &Selection,
    like: Option<&Object>,
    cx: &StepCx<'_>,
) -> Result<Vec<Arc<Object>>, StepError> {
    let Selection { target, selector, .. } = selection;
    let cluster = cluster_of(selection, cx);
    let (api, namespace) = (cx.api_of(&cluster)?, target.namespace.as_deref().unwrap_or_default());
    let list = || async {
        match like {
            Some(like) => api.list_like(like, namespace).await,
            None => api.list(&target.kind, namespace, &[]).await,
        }
    };
    let mut objects = cx.retry_read(list).await?;
    let focus = cx.inventory.focus();
    objects.retain(|one| {
        target.matches(&one.reference(&cluster))
            && selector.as_ref().is_none_or(|all| all.matches(one.labels()))
            && (cluster != cx.inventory.hub || focus.admits(one))
    });
    Ok(objects)
}

impl Step for TakeSnapshot {
    fn facts(&self) -> StepFacts {
        let facts = StepFacts::new(Action::Assert, self.selection.cluster.unwrap_or(Role::Hub));
        StepFacts { makes: Some(Handle::Snapshot(self.name.clone())), brief: true, ..facts }
    }

    fn describe(&self, _: Option<&Release>) -> String {
        format!("of {}", self.selection.target)
    }

    fn run<'a>(&'a self, cx: &'a StepCx<'a>) -> StepFuture<'a, Outputs> {
        async move {
            let objects = read(&self.selection, None, cx).await?;
            if objects.is_empty() {
                let target = &self.selection.target;
                return Err(StepError::inconclusive(format!(
                    "there is no {target} to keep, so nothing could be compared; correct `for`"
                )));
            }
            // That is how `resume` gets them back.
            let cluster = cluster_of(&self.selection, cx);
            objects
                .iter()
                .for_each(|one| cx.writer.intend(&one.reference(&cluster), Some(one), None));
            cx.snapshots.keep(&self.name, Snapshot { selection: self.selection.clone(), objects });
            Ok(Outputs::default())
        }
        .boxed_local()
    }

    fn restore<'a>(&'a self, cx: &'a StepCx<'a>) -> StepFuture<'a> {
        let mut objects: Vec<_> =
            cx.writer.earlier_intents().filter_map(|intent| intent.earlier.clone()).collect();
        objects.sort_by_key(|one| one.uid().to_owned());
        objects.dedup_by_key(|one| one.uid().to_owned());
        cx.snapshots.keep(&self.name, Snapshot { selection: self.selection.clone(), objects });
        async { Ok(()) }.boxed_local()
    }
}

/// A comparison with a snapshot.
#[derive(Debug)]
pub struct Unchanged {
    pub snapshot: String,
    /// The fields that may differ, each with all that is under it.
    pub ignore: Vec<String>,
}

impl Step for Unchanged {
    fn facts(&self) -> StepFacts {
        StepFacts {
            uses: Some(Handle::Snapshot(self.snapshot.clone())),
            brief: true,
            ..StepFacts::new(Action::Assert, Role::Hub)
        }
    }

    fn describe(&self, _: Option<&Release>) -> String {
        let but = if self.ignore.is_empty() {
            String::new()
        } else {
            format!(", but for {}", self.ignore.join(", "))
        };
        format!("the same objects and fields{but}")
    }

    fn run<'a>(&'a self, cx: &'a StepCx<'a>) -> StepFuture<'a, Outputs> {
        async move {
            let untaken = || {
                StepError::inconclusive(format!("the snapshot `{}` was never taken", self.snapshot))
            };
            let snapshot = cx.snapshots.get(&self.snapshot).ok_or_else(untaken)?;
            let cluster = cluster_of(&snapshot.selection, cx);
            let compare = async || {
                let now =
                    read(&snapshot.selection, snapshot.objects.first().map(|one| &**one), cx).await;
                let missing = now.map(|now| self.compare(&cluster, &snapshot.objects, &now));
                Some(missing).filter(|missing| {
                    !missing.as_ref().is_ok_and(|all| !all.is_empty()) || cx.deadline.passed()
                })
            };
            match poll_until(Duration::from_secs(2), compare).await? {
                missing if missing.is_empty() => Ok(Outputs::default()),
                missing => {
                    Err(StepError::failed("not as in the snapshot", missing)
                        .caused_by(Cause::Missing))
                }
            }
        }
        .boxed_local()
    }
}

impl Unchanged {
    /// How each object differs from what it was.
    fn compare(
        &self,
        cluster: &ClusterName,
        then: &[Arc<Object>],
        now: &[Arc<Object>],
    ) -> Vec<Missing> {
        let by_name = |all: &[Arc<Object>]| -> BTreeMap<_, _> {
            all.iter().map(|one| (one.reference(cluster), one.clone())).collect()
        };
        let (then, mut now) = (by_name(then), by_name(now));
        let mut missing = Vec::new();
        for (object, old) in then {
            let what = match now.remove(&object) {
                None => Some("is gone".into()),
                Some(new) if new.uid() != old.uid() => Some("was deleted and created again".into()),
                Some(new) => self.changes(&old, &new),
            };
            missing.extend(what.map(|what| Missing { object, what }));
        }
        missing.extend(now.into_keys().map(|object| Missing { object, what: "is new".into() }));
        missing
    }

    fn changes(&self, old: &Object, new: &Object) -> Option<String> {
        let is_ignored = |path: &str| {
            let mut ignored = self.ignore.iter().map(String::as_str).chain(DERIVED);
            ignored.any(|field| {
                path.strip_prefix(field)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
            })
        };
        let mut fields = differences(old.json(), new.json());
        fields.retain(|field| !is_ignored(&field.path));
        let words = |ChangedField { path, was, now }: &ChangedField| {
            let [was, now] = [was, now].map(|value| value.as_deref().unwrap_or("absent"));
            format!("{path} was {was}, and is {now}")
        };
        let mut named: Vec<_> = fields.iter().take(MOST_FIELDS).map(words).collect();
        named.extend(
            (fields.len() > MOST_FIELDS)
                .then(|| format!("and {} more", fields.len() - MOST_FIELDS)),
        );
        (!named.is_empty()).then(|| format!("differs: {}", named.join("; ")))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn widget(name: &str, uid: &str, spec: Value, status: i64) -> Arc<Object> {
        let metadata = json!({"name": name, "uid": uid, "generation": status, "resourceVersion": status.to_string()});
        Arc::new(
            Object::new(
                json!({"kind": "Widget", "metadata": metadata, "spec": spec, "status": status}),
            )
            .unwrap(),
        )
    }

    #[test]
    fn each_difference_is_named_unless_it_is_ignored() {
        let spec = || json!({"size": 1, "sizes": [1]});
        let then = ["a", "b", "c", "d"].map(|name| widget(name, name, spec(), 1));
        let now = [
            widget("a", "a", spec(), 2),
            widget("b", "b", json!({"size": 2}), 1),
            widget("c", "x", spec(), 1),
            widget("e", "e", spec(), 1),
        ];
        let unchanged = Unchanged {
            snapshot: String::new(),
            ignore: vec!["status".into(), "spec.size".into()],
        };
        let found: Vec<_> =
            unchanged.compare(&"hub".into(), &then, &now).iter().map(Missing::to_string).collect();
        let expected = [
            "Widget/b differs: spec.sizes was [1], and is absent",
            "Widget/c was deleted and created again",
            "Widget/d is gone",
            "Widget/e is new",
        ];
        assert_eq!(found, expected);
    }
}
