//! Remembers what a run has seen come and go, so that a step can tell "they have gone" from "there
//! never were any".

use std::{collections::BTreeMap, sync::Arc};

use serde_json::json;

use super::{Change, Event, Fields, Object};
use crate::model::{ClusterName, GroupKind};

/// One object of each kind, namespace and set of labels that has been deleted or relabelled. Only
/// those fields and its conditions' types are kept.
#[derive(Debug, Default)]
pub struct Departed(BTreeMap<ClusterName, BTreeMap<Likeness, Arc<Object>>>);

/// A kind, a namespace and a set of labels.
type Likeness = (GroupKind, String, String);

impl Departed {
    /// Takes an event, with the version of its object that it replaced.
    pub fn note(&mut self, event: &Event, replaced: Option<&Object>) {
        let (Event::Object { cluster, change, object }, Some(old)) = (event, replaced) else {
            return;
        };
        if *change != Change::Deleted && old.labels() == object.labels() {
            return;
        }
        let types = old.items("status.conditions").iter().map(|one| json!({"type": one["type"]}));
        let kept = Object::new(json!({
            "apiVersion": old.at("apiVersion"),
            "kind": old.at("kind"),
            "metadata": {"name": old.name(), "namespace": old.namespace(), "labels": old.labels()},
            "status": {"conditions": types.collect::<Vec<_>>()},
        }));
        let key = (old.kind().clone(), old.namespace().to_owned(), old.labels().to_string());
        self.0.entry(cluster.clone()).or_default().extend(kept.ok().map(|kept| (key, kept.into())));
    }

    pub fn of(&self, cluster: &ClusterName) -> Vec<Arc<Object>> {
        self.0.get(cluster).into_iter().flat_map(BTreeMap::values).cloned().collect()
    }
}
