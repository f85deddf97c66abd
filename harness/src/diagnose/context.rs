//! How an inspection reads a cluster, and keeps track of what it could not see.

use std::{cell::RefCell, sync::Arc};

use super::inspection::Suspect;
use crate::{
    journal::{ClusterView, Object, Seen, Unseen, View},
    model::{GroupKind, HumanDuration, Time, TimeScale},
};

/// One cluster at the moment of a finding. A read of an unseen kind gives no objects, and is
/// noted so that the link can say so.
#[derive(Clone, Copy)]
pub struct DiagnosisCx<'a> {
    pub view: View<'a>,
    pub here: ClusterView<'a>,
    pub now: Time,
    pub scale: TimeScale,
    /// The reads that have failed during this inspection, each once.
    pub unseen: &'a RefCell<Vec<Unseen>>,
}

impl<'a> DiagnosisCx<'a> {
    /// What a read gave, or `None` once its failure has been noted.
    pub fn seen<T>(self, read: Seen<T>) -> Option<T> {
        let note = |unseen| {
            let mut noted = self.unseen.borrow_mut();
            if !noted.contains(&unseen) {
                noted.push(unseen);
            }
        };
        read.map_err(note).ok()
    }

    /// The objects that a read gave, or none once its failure has been noted.
    pub fn each<I: IntoIterator>(self, read: Seen<I>) -> impl Iterator<Item = I::Item> + use<I> {
        self.seen(read).into_iter().flatten()
    }

    /// Every object of a kind.
    pub fn list(self, kind: &GroupKind) -> impl Iterator<Item = &'a Arc<Object>> + use<'a> {
        self.each(self.here.list(kind))
    }

    /// One object, if it exists and can be seen.
    pub fn get(self, kind: &GroupKind, namespace: &str, name: &str) -> Option<&'a Arc<Object>> {
        // An empty name is a reference that is not set, so there is nothing to miss.
        if name.is_empty() {
            return None;
        }
        self.seen(self.here.get(kind, namespace, name))?
    }

    /// An object of this cluster, as a suspect.
    pub fn suspect(self, object: &Object) -> Suspect {
        Suspect { object: object.reference(self.here.name()), mention: String::new() }
    }

    /// Objects of this cluster, as suspects.
    pub fn suspects(self, objects: impl IntoIterator<Item = &'a Arc<Object>>) -> Vec<Suspect> {
        objects.into_iter().map(|object| self.suspect(object)).collect()
    }

    /// Whether something that began at `since` has gone on for `span`, on the run's time scale.
    pub fn lasted(self, since: Option<Time>, span: HumanDuration) -> bool {
        since.is_some_and(|since| since + self.scale.apply(span).delta() <= self.now)
    }

    /// The same moment in the hosted cluster that an object belongs to.
    pub fn guest(self, object: &Object) -> Option<Self> {
        self.view.hosted_of(self.here, object).map(|here| Self { here, ..self })
    }
}
