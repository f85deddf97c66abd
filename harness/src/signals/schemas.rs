//! What a change to a CRD does to the objects that are stored. It journals a `SchemaChange` for each
//! change, for the built-in rules to judge.

mod misfits;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
};

use futures::{FutureExt, future::BoxFuture};
use serde_json::{Value, json};

use self::misfits::Misfit;
use super::{Signal, SignalCx};
use crate::{
    journal::{Access, Change, Cluster, Event, Fields, Header, Object, Objects},
    model::{ClusterName, GroupKind, kinds},
};

/// The most objects that are named for one field.
const MOST_NAMED: usize = 5;

struct Schemas {
    cx: SignalCx,
    /// By UID.
    known: Mutex<BTreeMap<String, KnownCrd>>,
}

/// A CRD as it was last seen, and its objects.
struct KnownCrd {
    crd: Arc<Object>,
    /// Each as it read after its last write, by UID. The observer may read one again, pruned or
    /// defaulted, before the change to the CRD is compared.
    stored: BTreeMap<String, Arc<Object>>,
    /// What `stored` was last made from.
    source: Objects,
}

impl KnownCrd {
    fn update_stored(&mut self, cluster: &Cluster) {
        let kind = GroupKind::new(self.crd.text("spec.group"), self.crd.text("spec.names.kind"));
        let Some(objects) = cluster.of_kind(&kind).filter(|now| !now.is_copy_of(&self.source))
        else {
            return;
        };
        let mut earlier = std::mem::take(&mut self.stored);
        let as_written = |now: &Arc<Object>| {
            let same = earlier.remove_entry(now.uid());
            same.filter(|(_, then)| then.revision() == now.revision())
                .unwrap_or_else(|| (now.uid().to_owned(), now.clone()))
        };
        self.stored = objects.iter().map(as_written).collect();
        self.source = objects.clone();
    }
}

pub fn start(cx: SignalCx, _: &Header) -> Box<dyn Signal> {
    Box::new(Schemas { cx, known: Mutex::default() })
}

impl Signal for Schemas {
    fn follow(&self) -> BoxFuture<'_, ()> {
        async {
            let mut changes = self.cx.recorder.changes_in(&self.cx.cluster);
            while changes.changed().await.is_ok() {
                self.compare();
                // A busy cluster would otherwise have every CRD compared for each change.
                tokio::time::sleep(std::time::Duration::from_millis(100)).await;
            }
        }
        .boxed()
    }

    /// Or a CRD that is changed at once would first be seen as it is afterwards.
    fn note_baseline(&self) {
        self.compare();
    }

    fn catch_up(&self) -> BoxFuture<'_, ()> {
        async { self.compare() }.boxed()
    }
}

impl Schemas {
    /// Journals each CRD whose spec has changed since the last call.
    fn compare(&self) {
        let SignalCx { cluster, recorder, .. } = &self.cx;
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let world = recorder.world();
        let Some(here) = world.cluster(cluster) else { return };
        for crd in here.list(&kinds::CRD) {
            let first = || KnownCrd {
                crd: crd.clone(),
                stored: BTreeMap::new(),
                source: Objects::default(),
            };
            let known = known.entry(crd.uid().to_owned()).or_insert_with(first);
            known.update_stored(here);
            if known.crd.generation() == crd.generation() {
                continue;
            }
            let change = describe(cluster, known, crd).and_then(|change| Object::new(change).ok());
            known.crd = crd.clone();
            if let Some(object) = change.map(Arc::new) {
                let (kind, access) = ((&kinds::SCHEMA_CHANGE).into(), Access::Unordered);
                recorder.append(Event::Kind { cluster: cluster.clone(), kind, access });
                recorder.append(Event::Object {
                    cluster: cluster.clone(),
                    change: Change::Added,
                    object,
                });
            }
        }
    }
}

/// The `SchemaChange` for a CRD, if the journal holds objects of its kind.
fn describe(cluster: &ClusterName, old: &KnownCrd, new: &Object) -> Option<Value> {
    let mut found = BTreeMap::<Misfit, Vec<String>>::new();
    old.stored.values().next()?;
    for object in old.stored.values() {
        for misfit in misfits::caused(&old.crd, new, object) {
            found.entry(misfit).or_default().push(object.reference(cluster).to_string());
        }
    }
    found.values_mut().for_each(|objects| objects.sort());
    let problem = |(Misfit { effect, field, what }, objects): (Misfit, Vec<String>)| {
        let mut named = objects[..objects.len().min(MOST_NAMED)].join(", ");
        if objects.len() > MOST_NAMED {
            named += &format!(" and {} more", objects.len() - MOST_NAMED);
        }
        json!({"effect": effect, "field": field, "what": what, "objects": named})
    };
    Some(json!({
        "apiVersion": "uplevel/v1", "kind": kinds::SCHEMA_CHANGE.kind,
        "metadata": {"name": format!("{}-{}", new.name(), new.generation())},
        "crd": new.name(),
        "problems": found.into_iter().map(problem).collect::<Value>(),
    }))
}
