//! The releases that a control plane's version status lists.

use std::fmt;

use crate::{
    journal::Fields,
    model::{Json, Release, Version},
};

/// Reads a history entry or an available update.
pub fn release(entry: &Json) -> Option<Release> {
    Some(Release {
        version: entry.text("version").parse().ok(),
        image: entry.text("image").parse().ok()?,
    })
}

/// The releases that are on offer, or that the cluster has run. Conditional updates are left out:
/// they carry risks that somebody has to accept.
pub fn offered(status: &Json) -> Vec<Release> {
    let entries = status.items("availableUpdates").iter().chain(status.items("history"));
    entries.filter_map(release).collect()
}

/// The newest version in the history other than the present one, or empty text.
pub fn previous(status: &Json, present: Option<&Version>) -> String {
    let history = status.items("history").iter();
    let mut versions = history.filter_map(|entry| entry.text("version").parse::<Version>().ok());
    versions.find(|one| Some(one) != present).map(|one| one.to_string()).unwrap_or_default()
}

/// A conditional update that the cluster advises against.
#[derive(Clone, Debug)]
pub struct NotRecommended {
    pub release: Release,
    /// The cluster's own words.
    risk: String,
}

/// It reads after the name of the object.
impl fmt::Display for NotRecommended {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.release.version {
            Some(version) => write!(f, "does not recommend {version}: {}", self.risk),
            None => write!(f, "does not recommend {}: {}", self.release.image, self.risk),
        }
    }
}

/// The conditional updates whose risks apply to this cluster, or could not be ruled out.
pub fn not_recommended(status: &Json) -> Vec<NotRecommended> {
    let read = |update: &Json| {
        let mut conditions = update.items("conditions").iter();
        let verdict = conditions.find(|condition| condition["type"] == "Recommended");
        let risks = match verdict {
            Some(verdict) if verdict["status"] == "True" => return None,
            Some(verdict) => {
                vec![format!("{} ({})", verdict.text("message"), verdict.text("reason"))]
            }
            None => (update.items("risks").iter())
                .map(|risk| format!("{} ({})", risk.text("message"), risk.text("name")))
                .collect(),
        };
        Some(NotRecommended { release: release(update.at("release"))?, risk: risks.join("; ") })
    };
    status.items("conditionalUpdates").iter().filter_map(read).collect()
}
