//! Recovers the changes that a broken watch missed, by reading etcd's history backwards.

use std::sync::Arc;

use tracing::debug;

use super::{Api, ApiError, discovery::Resource};
use crate::{
    journal::{Change, Object},
    model::Revision,
};

/// The most versions of one object that are recovered. Beyond that, its changes count as lost.
const MOST_VERSIONS: usize = 500;

/// One object that is not as it was last seen.
pub struct MissedChanges<'a> {
    pub api: &'a Api,
    pub resource: &'a Resource,
    pub last_seen: Option<Arc<Object>>,
    /// The revision up to which nothing was missed.
    pub seen_until: Revision,
    pub current: Option<Arc<Object>>,
    pub listed_at: Revision,
}

/// The changes that were found for one object.
pub struct Recovered {
    /// The changes, oldest first. They always end in the current state.
    pub changes: Vec<(Change, Arc<Object>)>,
    /// Why some are missing, if they are.
    pub lost: Option<String>,
}

impl MissedChanges<'_> {
    /// Reads the missed versions from the store's history. It fails only if the server could not be
    /// asked, and then the whole attempt is worth repeating.
    pub async fn recover(&self) -> Result<Recovered, ApiError> {
        let mut changes = Vec::new();
        let lost = match self.step_back(&mut changes).await {
            Ok(()) => None,
            Err(error) if error.is_transient() || error.code() == Some(403) => return Err(error),
            Err(error) => {
                debug!(kind = %self.resource.kind, error = error.for_log(), "history cannot be read");
                Some(error.to_string())
            }
        };
        Ok(self.conclude(changes, lost))
    }

    /// Goes straight to the current state, and counts what lies between as lost.
    pub fn give_up(&self, why: &str) -> Recovered {
        self.conclude(
            self.current.iter().map(|now| (Change::Modified, now.clone())).collect(),
            Some(why.into()),
        )
    }

    /// Goes straight to the current state, for an object whose history is not needed.
    pub fn skip_history(&self) -> Recovered {
        Recovered { lost: None, ..self.give_up("") }
    }

    /// Puts changes that were found newest first in order, and adds the deletion and creation that
    /// they imply.
    fn conclude(&self, mut changes: Vec<(Change, Arc<Object>)>, lost: Option<String>) -> Recovered {
        changes.reverse();
        if let Some(old) = &self.last_seen
            && self.current.as_ref().is_none_or(|now| now.uid() != old.uid())
            && !changes.iter().any(|(change, _)| *change == Change::Deleted)
        {
            let successor = changes.first().and_then(|(_, object)| object.revision());
            changes.splice(..0, self.deletion(old, successor.unwrap_or(self.listed_at)));
        }
        let mut uid = self.last_seen.as_ref().map(|old| old.uid().to_owned());
        for (change, object) in &mut changes {
            if uid.replace(object.uid().to_owned()).is_none_or(|earlier| earlier != object.uid()) {
                *change = Change::Added;
            }
        }
        Recovered { changes, lost }
    }

    /// Collects the object's versions, from the current one back to the one last seen.
    async fn step_back(&self, changes: &mut Vec<(Change, Arc<Object>)>) -> Result<(), ApiError> {
        let mut state = self.current.clone();
        let mut at = self.listed_at;
        let seen = self.last_seen.as_ref().and_then(|old| old.revision());
        while changes.len() < MOST_VERSIONS {
            match (state, &self.last_seen) {
                (Some(object), _) if object.revision() <= seen => return Ok(()),
                (Some(object), _) => {
                    at = Revision(object.revision().unwrap_or_default().0.saturating_sub(1));
                    changes.push((Change::Modified, object));
                    state = self.state_at(at).await?;
                }
                (None, None) => return Ok(()),
                (None, Some(old)) => {
                    let (last, deleted_at) = self.find_deletion(old, at).await?;
                    changes.extend(self.deletion(&last, deleted_at));
                    state = Some(last);
                }
            }
        }
        Err(ApiError::Refused {
            code: 410,
            message: format!("it changed over {MOST_VERSIONS} times"),
        })
    }

    /// Finds an object's last version and the revision of its deletion, by binary search, since a
    /// deletion leaves no revision behind.
    async fn find_deletion(
        &self,
        old: &Arc<Object>,
        gone_at: Revision,
    ) -> Result<(Arc<Object>, Revision), ApiError> {
        let present_at = self.seen_until.max(old.revision().unwrap_or_default());
        let mut last = old.clone();
        let mut low = present_at.0;
        let mut high = gone_at.0;
        while high > low + 1 {
            let middle = low.midpoint(high);
            match self.state_at(Revision(middle)).await?.filter(|found| found.uid() == old.uid()) {
                Some(found) => {
                    last = found;
                    low = middle;
                }
                None => high = middle,
            }
        }
        Ok((last, Revision(high)))
    }

    /// The change that a watch would have reported for a deletion at this revision.
    fn deletion(&self, last: &Object, at: Revision) -> Option<(Change, Arc<Object>)> {
        let mut json = last.json().clone();
        json["metadata"]["resourceVersion"] = at.to_string().into();
        Some((Change::Deleted, Arc::new(Object::new(json).ok()?)))
    }

    /// The object as it was at exactly this revision, if it existed.
    async fn state_at(&self, revision: Revision) -> Result<Option<Arc<Object>>, ApiError> {
        let Some(object) = self.current.as_ref().or(self.last_seen.as_ref()) else {
            return Ok(None);
        };
        let name = format!("metadata.name={}", object.name());
        let revision = revision.to_string();
        let query = [
            ("fieldSelector", &*name),
            ("resourceVersion", &revision),
            ("resourceVersionMatch", "Exact"),
        ];
        Ok(self.api.objects(self.resource, object.namespace(), &query).await?.pop())
    }
}
