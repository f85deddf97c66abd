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
    journal::{Access, Change, Cluster, Event, Fields, Header, Object},
    model::{GroupKind, kinds},
};

/// The most objects that are named for one field.
const MOST_NAMED: usize = 5;

struct Schemas {
    cx: SignalCx,
    /// Each CRD as it was last seen, by UID.
    known: Mutex<BTreeMap<String, Arc<Object>>>,
}

pub fn start(cx: SignalCx, _: &Header) -> Box<dyn Signal> {
    Box::new(Schemas { cx, known: Mutex::default() })
}

impl Signal for Schemas {
    fn follow(&self) -> BoxFuture<'_, ()> {
        async {
            let mut changes = self.cx.recorder.changes();
            while changes.changed().await.is_ok() {
                self.compare();
                // The server takes a second to serve the objects by the new schema.
                tokio::time::sleep(std::time::Duration::from_millis(100)).await;
            }
        }
        .boxed()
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
            let old = known.get(crd.uid());
            if old.is_some_and(|old| old.generation() == crd.generation()) {
                continue;
            }
            let change = old.and_then(|old| Object::new(describe(here, old, crd)?).ok());
            known.insert(crd.uid().to_owned(), crd.clone());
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
fn describe(cluster: &Cluster, old: &Object, new: &Object) -> Option<Value> {
    let kind = GroupKind::new(new.text("spec.group"), new.text("spec.names.kind"));
    let mut found = BTreeMap::<Misfit, Vec<String>>::new();
    cluster.list(&kind).next()?;
    for object in cluster.list(&kind) {
        for misfit in misfits::caused(old, new, object) {
            found.entry(misfit).or_default().push(object.reference(&cluster.name).to_string());
        }
    }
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
