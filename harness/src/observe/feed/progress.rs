//! How far a feed has got, and how that compares with a list.

use std::{collections::BTreeMap, sync::Arc};

use tokio::time::Instant;

use crate::{
    journal::{Access, Cluster, Fields, Object},
    model::{Json, KindRef, Revision, Time},
    observe::{Api, ApiError, discovery::Resource},
};

/// A kind with more objects than this is not listed to prove its watch.
const LARGE: usize = 200;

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
    /// A mark has taken everything up to this revision to be there, on the watch's word alone.
    pub(super) presumed: Revision,
    /// When its list or its watch last showed that it was alive.
    pub(super) heard: Option<Time>,
    /// The server had nothing more to send of what was written before this.
    drained: Option<Instant>,
    /// How many watches in a row have had a bookmark that went beyond their last change.
    advancing_watches: u8,
    /// How often a watch has ended before its time, after which the store may be another.
    pub(super) breaks: u64,
    /// How many of those had happened before the latest list.
    pub(super) breaks_checked: u64,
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

/// The revision of each object of a kind, and of the list that says so.
pub(super) struct Versions {
    pub revision: Revision,
    items: Vec<(ObjectKey, Option<Revision>)>,
}

impl Versions {
    pub async fn list(api: &Api, resource: &Resource) -> Result<Self, ApiError> {
        let mut resource = resource.clone();
        resource.metadata_only = true;
        let mut items = Vec::new();
        let take = |item: Json| {
            items.push((key(&item), Revision::parse(item.text("metadata.resourceVersion"))))
        };
        let revision = api.each_item(&resource, "", &[], take).await?;
        Ok(Self { revision, items })
    }
}

impl FeedProgress {
    /// Where a journal left off.
    pub(super) fn of(kind: &KindRef, namespace: &str, cluster: &Cluster) -> Self {
        let objects = cluster.kinds(kind).flat_map(|kind| cluster.list(kind));
        let objects = objects.filter(|object| ["", object.namespace()].contains(&namespace));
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

    /// The object that is known already, if a listed one is the same, so that a list of a large kind
    /// does not hold it all twice. What is served of a custom kind can change with no write.
    pub(super) fn held_for(&self, resource: &Resource, listed: Arc<Object>) -> Arc<Object> {
        let same = |known: &&Arc<Object>| {
            !resource.may_be_custom()
                && (known.uid(), known.revision()) == (listed.uid(), listed.revision())
        };
        self.known.get(&key(&*listed)).filter(same).cloned().unwrap_or(listed)
    }

    pub fn is_large(&self) -> bool {
        self.known.len() > LARGE
    }

    /// Whether a watch has ended before its time since the kind was last listed.
    pub fn has_reconnected(&self) -> bool {
        self.breaks > self.breaks_checked
    }

    /// Takes note of a watch that the server ended on time.
    pub(super) fn note_expiry(&mut self, drained: Option<Instant>, was_advanced: bool) {
        self.drained = drained.or(self.drained);
        if !self.has_current_bookmarks() {
            self.advancing_watches = if was_advanced { self.advancing_watches + 1 } else { 0 };
        }
    }

    /// Whether the kind's bookmarks follow etcd's revision, which takes an etcd that reports its
    /// progress. By default it does so every ten minutes, so one bookmark does not show it.
    pub(super) fn has_current_bookmarks(&self) -> bool {
        self.advancing_watches >= 2
    }

    /// Whether the end of a watch shows that all which was written by then is delivered. Bookmarks
    /// are better proof, so where they can be had it does not.
    pub(super) fn is_drained_since(&self, since: Instant) -> bool {
        !self.has_current_bookmarks() && self.drained >= Some(since)
    }

    /// Whether a list holds exactly the versions that the feed knows.
    pub(super) fn agrees_with(&self, listed: &Versions) -> bool {
        self.known.len() == listed.items.len()
            && listed.items.iter().all(|(key, revision)| {
                self.known.get(key).is_some_and(|known| known.revision() == *revision)
            })
    }

    /// Whether the feed and a list cannot be of one history: one lacks a version that it should
    /// have.
    pub(super) fn contradicts(&self, list: &Versions) -> bool {
        list.items.iter().any(|(key, revision)| {
            let known = self.known.get(key).and_then(|known| known.revision());
            known.zip(*revision).is_some_and(|(known, listed)| {
                (known < listed && listed <= self.delivered)
                    || (listed < known && known <= list.revision)
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rstest::rstest;

    use super::*;

    /// Each character is a watch that ran its time, and `+` one whose bookmark had a new revision.
    #[rstest]
    #[case("", false)]
    #[case("..", true)]
    #[case("+.+.", true)]
    #[case("++", false)]
    #[case("++..", false)]
    fn silence_is_proof_only_where_bookmarks_are_none(#[case] watches: &str, #[case] proves: bool) {
        let now = Instant::now();
        let mut progress = FeedProgress::default();
        watches.chars().for_each(|watch| progress.note_expiry(Some(now), watch == '+'));
        assert_eq!(progress.is_drained_since(now), proves);
        assert!(!progress.is_drained_since(now + Duration::from_millis(1)));
    }
}
