//! One-line descriptions of the parts of a report.

use super::{text::versions, versions::kubelets};
use crate::{
    analysis::{BackendResult, ObjectChange, cluster::ClusterSummary, plain},
    journal::{Backend, Change, Tally},
};

/// A part of a report that can be described in one line.
pub trait Outline {
    fn outline(&self) -> String;
}

impl Outline for BackendResult {
    fn outline(&self) -> String {
        let Backend { cluster, name, budget, new, reused, .. } = &self.totals;
        let sum = |count: fn(&Tally) -> u64| count(new) + count(reused);
        let failed = sum(|tally| tally.failed);
        let requests = sum(|tally| tally.requests);
        match failed {
            0 => format!("[{cluster}] {name}: none of {requests} requests failed"),
            _ => format!(
                "[{cluster}] {name}: down {:.1}s on new and {:.1}s on reused connections, of {budget} allowed; {failed} of {requests} requests failed",
                new.down_seconds, reused.down_seconds
            ),
        }
    }
}

impl Outline for ClusterSummary {
    fn outline(&self) -> String {
        let mut line = format!("{}, {}", versions(&self.from, &self.to), self.phase);
        if self.plain {
            line += &format!("; kubelets: {}", kubelets(&self.kubelets));
        } else if self.kubernetes.to.is_some() {
            line +=
                &format!("; API server {}", versions(&self.kubernetes.from, &self.kubernetes.to));
        }
        plain(&line, 300)
    }
}

impl Outline for ObjectChange {
    /// A heading for its fields.
    fn outline(&self) -> String {
        let what = match self.change {
            Change::Added => "was created",
            Change::Modified => "changed",
            Change::Deleted => "was deleted",
        };
        let when = if self.last_progress { "The last progress was" } else { "It began" };
        let at = self.at.format("%T%.3f UTC");
        plain(
            &format!("{when} at {at}, when [{}] {} {what}", self.object.cluster, self.object),
            400,
        )
    }
}
