//! Puts a capture's files together by cluster and by moment. Two clusters, or one cluster at two
//! moments, are never merged, since the later copy of an object would hide the earlier.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use indexmap::IndexMap;

use super::{clusters::CapturedCluster, layout, parse::latest_time};
use crate::{
    journal::{Fields, Object},
    model::{GroupKind, kinds},
};

/// Collecting a large cluster can take this long, and some objects are collected twice.
const LONGEST_COLLECTION: TimeDelta = TimeDelta::hours(1);

/// How alike two copies of an object must be, to be of one moment.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Likeness {
    /// They were saved apart, so any difference counts.
    Exact,
    /// They are in one folder, whose files were collected one after another.
    Rough,
}

/// Whether two copies of an object are more different than a few minutes would usually make them.
fn differ_much(one: &Object, other: &Object) -> bool {
    let times = latest_time(one.json()).zip(latest_time(other.json()));
    let is_changed = |condition: &crate::model::Json| {
        let later = other.condition(condition.text("type"));
        !later.is_absent() && later.status() != condition.text("status")
    };
    let versions = ["status.desired.version", "status.nodeInfo.kubeletVersion", "status.versions"];
    times.is_some_and(|(one, other)| (one - other).abs() > LONGEST_COLLECTION)
        || one.items("status.conditions").iter().any(is_changed)
        || versions.iter().any(|path| one.at(path) != other.at(path))
}

fn differ(one: &Object, other: &Object, likeness: Likeness) -> bool {
    let is_another = one.uid() != other.uid() && !one.uid().is_empty() && !other.uid().is_empty();
    match one.revision().zip(other.revision()) {
        _ if is_another => true,
        Some((one, other)) if one == other => false,
        Some(_) if likeness == Likeness::Exact => true,
        _ => differ_much(one, other),
    }
}

impl CapturedCluster {
    /// Each object of which the other has a copy, with that copy.
    fn shared<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (&'a Object, &'a Object)> {
        other
            .objects
            .iter()
            .filter_map(|(key, theirs)| Some((&**self.objects.get(key)?, &**theirs)))
    }

    /// Whether the two cannot be of one cluster at one moment.
    fn conflicts_with(&self, other: &Self, likeness: Likeness) -> bool {
        let mut balance = BTreeMap::<&GroupKind, i64>::new();
        for (ours, theirs) in self.shared(other) {
            let differs = differ(ours, theirs, likeness);
            if differs && likeness == Likeness::Exact {
                return true;
            }
            *balance.entry(ours.kind()).or_default() += if differs { 1 } else { -1 };
        }
        // Some objects change while a cluster is collected, but not most of a kind.
        self.guest != other.guest
            || self.is_another_cluster(other)
            || balance.into_values().any(|differing| differing > 0)
    }

    /// Whether both have a cluster ID, and not the same one.
    pub fn is_another_cluster(&self, other: &Self) -> bool {
        self.identity().zip(other.identity()).is_some_and(|(ours, theirs)| ours != theirs)
    }

    /// Whether an archive inside this capture is an earlier capture of the same cluster.
    fn supersedes(&self, inner: &Self) -> bool {
        let landmarks = [kinds::CLUSTER_VERSION, kinds::NODE, kinds::OPERATOR];
        let is_landmark = |object: &Object| landmarks.contains(object.kind());
        let holds = |part: &Self, kind| part.objects.values().any(|one| one.kind() == kind);
        // A few loose files beside a whole must-gather do not stand in for it.
        let is_as_full = landmarks.iter().all(|kind| holds(self, kind) || !holds(inner, kind));
        let age = self.time().zip(inner.time()).map(|(now, then)| now - then).unwrap_or_default();
        let is_older = |(ours, theirs): (&Object, &Object)| theirs.revision() < ours.revision();
        let is_copy = self.shared(inner).any(|(ours, _)| is_landmark(ours))
            && age >= TimeDelta::zero()
            && (age > LONGEST_COLLECTION || self.shared(inner).any(is_older));
        self.depth < inner.depth
            && is_as_full
            && self.guest == inner.guest
            && !self.is_another_cluster(inner)
            && (is_copy || (inner.is_insights && self.objects.values().any(|one| is_landmark(one))))
    }
}

/// The parts of a capture so far, and the earlier captures that were found inside them.
#[derive(Default)]
pub struct Moments {
    pub parts: Vec<CapturedCluster>,
    pub superseded: Vec<String>,
}

impl Moments {
    /// Adds a part to the latest of these that it fits, or else beside them. Without `likeness`, it
    /// fits any of the same cluster.
    pub fn add(&mut self, part: CapturedCluster, likeness: Option<Likeness>) {
        if self.parts.iter().any(|known| known.supersedes(&part)) {
            return self.superseded.push(part.source);
        }
        let fits = |known: &&mut CapturedCluster| match likeness {
            Some(likeness) => !known.conflicts_with(&part, likeness),
            None => known.guest == part.guest,
        };
        let (outer, inner): (Vec<_>, Vec<_>) =
            self.parts.iter_mut().rev().partition(|known| known.depth <= part.depth);
        match outer.into_iter().chain(inner).find(fits) {
            Some(known) => known.absorb(part),
            None => self.parts.push(part),
        }
    }

    /// Puts together the files of one path, folder by folder. Each part's `source` is its file, and
    /// `folder` is the start that those have in common.
    pub fn of_folder(folder: &str, files: Vec<CapturedCluster>) -> Self {
        let mut children = IndexMap::<String, Vec<_>>::new();
        let mut moments = Self::default();
        let mut parts = Vec::new();
        for file in files {
            let below = file.source.get(folder.len()..).unwrap_or_default().trim_start_matches('/');
            match below.split_once('/') {
                Some((_, rest)) => {
                    let child = &file.source[..file.source.len() - rest.len() - 1];
                    children.entry(child.to_owned()).or_default().push(file);
                }
                None => parts.push(file),
            }
        }
        for (child, files) in children {
            let inner = Self::of_folder(&child, files);
            let name = child.rsplit('/').next().unwrap_or_default();
            let is_archive = layout::FileType::of(name) == layout::FileType::Archive;
            let is_alone = inner.parts.len() == 1;
            moments.superseded.extend(inner.superseded);
            parts.extend(inner.parts.into_iter().map(|mut part| {
                part.guest = part.guest.or(layout::guest_of(name).map(str::to_owned));
                part.is_insights |= layout::is_insights_archive(name);
                // An archive keeps its own name, for as long as it has not been merged.
                if is_alone && (is_archive || !part.is_archive) {
                    part.source.clone_from(&child);
                }
                part.is_archive |= is_archive;
                part
            }));
        }
        parts.sort_by_key(|part| (part.depth, part.guest.is_some(), part.objects.is_empty()));
        // A must-gather has each pod of a namespace twice, however restless it is.
        let in_namespace = folder.contains("/namespaces/") || folder.ends_with("/namespaces");
        let archives = parts.iter().filter(|part| part.is_archive).count();
        for part in parts {
            let likeness =
                if part.is_archive && archives > 1 { Likeness::Exact } else { Likeness::Rough };
            moments.add(part, Some(likeness).filter(|_| !in_namespace));
        }
        moments
    }
}
