//! How far a feed has got, and how that compares with a list.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    journal::{Access, Cluster, Fields, Object},
    model::{Json, KindRef, Revision},
    observe::{api::Listing, discovery::Resource},
};

/// Whether a feed's watch is delivering.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Health {
    /// It has yet to open its watch.
    #[default]
    Starting,
    /// Its watch is open.
    Live,
    /// There is nothing to follow: the kind is not served, or cannot be read.
    Idle,
    /// Its list or watch failed, and it is trying again.
    Broken,
}

/// How far a feed has got, and the objects that it knows.
#[derive(Default)]
pub struct FeedProgress {
    pub health: Health,
    pub resource: Option<Resource>,
    pub(super) access: Option<Access>,
    /// Everything up to this revision is in the journal.
    pub delivered: Revision,
    /// The store's epoch that the revisions are of.
    pub store_epoch: u32,
    /// Whether the next list must account for every change since `known`.
    pub(super) continuous: bool,
    /// How many lists it has finished.
    pub(super) lists: u64,
    /// Every object, whether or not the focus admits it.
    pub(super) known: BTreeMap<ObjectKey, Arc<Object>>,
}

/// A namespace and a name.
pub(super) type ObjectKey = (String, String);

pub(super) fn key(object: &impl Fields) -> ObjectKey {
    (object.text("metadata.namespace").to_owned(), object.text("metadata.name").to_owned())
}

fn revision(item: &Json) -> Option<Revision> {
    Revision::parse(item.text("metadata.resourceVersion"))
}

impl FeedProgress {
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

    /// Whether the kind's revisions are those of the main store.
    pub fn ordered(&self) -> bool {
        self.access == Some(Access::Watched)
    }

    /// Whether the feed is idle because the cluster does not have its kind.
    pub fn unserved(&self) -> bool {
        self.health == Health::Idle && self.access == Some(Access::NotServed)
    }

    /// Whether a list holds exactly the versions that the feed knows.
    pub fn agrees_with(&self, listing: &Listing) -> bool {
        self.known.len() == listing.items.len()
            && listing.items.iter().all(|item| {
                self.known.get(&key(item)).is_some_and(|known| known.revision() == revision(item))
            })
    }

    /// Whether the feed and a list cannot be of one history: one lacks a version that it should
    /// have.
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
