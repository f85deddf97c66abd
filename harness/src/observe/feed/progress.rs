//! How far a feed has got, and how that compares with a list.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    journal::{Access, Cluster, Fields, Object},
    model::{Json, KindRef, Revision},
    observe::{api::Listing, discovery::Resource},
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Health {
    #[default]
    Starting,
    Live,
    /// There is nothing to follow: the kind is not served, or cannot be read.
    Idle,
    Broken,
}

#[derive(Default)]
pub struct Progress {
    pub health: Health,
    pub resource: Option<Resource>,
    pub(super) access: Option<Access>,
    /// Everything up to this revision is in the journal.
    pub delivered: Revision,
    /// The store's era that the revisions are of.
    pub era: u32,
    /// Whether the next list must account for every change since `known`.
    pub(super) continuous: bool,
    /// Every object, whether or not the focus admits it.
    pub(super) known: BTreeMap<Key, Arc<Object>>,
}

/// A namespace and a name.
pub(super) type Key = (String, String);

pub(super) fn key(object: &impl Fields) -> Key {
    (object.text("metadata.namespace").to_owned(), object.text("metadata.name").to_owned())
}

fn revision(item: &Json) -> Option<Revision> {
    Revision::parse(item.text("metadata.resourceVersion"))
}

impl Progress {
    /// Where a journal left off.
    pub(super) fn of(kind: &KindRef, cluster: &Cluster) -> Self {
        let objects = cluster.kinds(kind).flat_map(|kind| cluster.list(kind));
        let access = cluster.access(kind).cloned();
        Self {
            known: objects.map(|object| (key(&**object), object.clone())).collect(),
            delivered: if access == Some(Access::Watched) { cluster.mark } else { Revision(0) },
            continuous: cluster.baselined && !matches!(access, Some(Access::Denied(_))),
            access,
            ..Self::default()
        }
    }

    pub fn ordered(&self) -> bool {
        self.access == Some(Access::Watched)
    }

    pub fn unserved(&self) -> bool {
        self.health == Health::Idle && self.access == Some(Access::NotServed)
    }

    pub fn agrees_with(&self, listing: &Listing) -> bool {
        self.known.len() == listing.items.len()
            && listing.items.iter().all(|item| {
                self.known.get(&key(item)).is_some_and(|known| known.revision() == revision(item))
            })
    }

    /// Whether the two cannot be of one history: one lacks a version that it should have.
    pub fn contradicts(&self, listing: &Listing) -> bool {
        listing.items.iter().any(|item| {
            let known = self.known.get(&key(item)).and_then(|known| known.revision());
            known.zip(revision(item)).is_some_and(|(known, listed)| {
                (known < listed && listed <= self.delivered)
                    || (listed < known && known <= listing.revision)
            })
        })
    }
}
