//! The gates that stand before a minor upgrade: those that the cluster shows, and those that it
//! will show in a few minutes.

use super::Checks;
use crate::{
    drivers::{Weight, concerns::Gates},
    journal::{
        ClusterView, Condition, Object, PreflightCheck as Check,
        relations::{UPDATE_IN_PROGRESS, overridden},
    },
    model::kinds,
};

/// What a gate's concern adds when the release's version is unknown.
const UNKNOWN_VERSION: &str =
    "; `force` would waive that for an image of unknown version, so say which it is with --to";

impl<'a> Checks<'a> {
    /// The control plane's condition `gate` must be open, and none may be about to close in
    /// `cluster`.
    pub fn gates(&mut self, object: &Object, gate: &str, cluster: Option<ClusterView>) {
        let outlook = self.outlook;
        let applies = outlook.minors() > Some(0) || outlook.unchecked();
        let hint = if outlook.unchecked() { UNKNOWN_VERSION } else { "" };
        let gate = object.condition(gate);
        if self.is_closed(gate) {
            let says = |text: &str| gate.reason().contains(text) || gate.message().contains(text);
            // Overrides stop even a z-stream.
            let blocks = applies || says("ClusterVersionOverridesSet");
            // Up to 4.15 a rolling pool closes a gate.
            let weight = if blocks && says("PoolUpdating") {
                Weight::BlocksForNow
            } else {
                Weight::blocks_if(blocks)
            };
            self.note(Check::Gates, weight, self.at, format!("has {gate}{hint}"));
        } else if let Some(cluster) = cluster.filter(|_| applies) {
            self.operators_gates(cluster, hint);
        }
        if let Some(Gates { list, due, .. }) = self.due_gates().filter(|_| applies) {
            let what = format!("asks for {}; add that to the step's `acknowledge`", due.join(", "));
            self.note(Check::Gates, Weight::Blocks, list, what + hint);
        }
    }

    /// Whether a gate is closed for a reason that neither time nor the step will remove.
    fn is_closed(&self, gate: Condition) -> bool {
        let acknowledged = self.outlook.gates.as_ref().filter(|gates| gates.due.is_empty());
        let opens = |reason: &str| {
            UPDATE_IN_PROGRESS.contains(&reason)
                || (reason == "AdminAckRequired" && acknowledged.is_some())
        };
        let (heading, items) = gate.message().split_once("\n* ").unwrap_or(("", gate.message()));
        let reasons =
            heading.split_once("multiple reasons: ").map_or(gate.reason(), |(_, all)| all);
        // The newest releases give no list of reasons, so their messages must do.
        let cleared = acknowledged.map_or(&[][..], |gates| &gates.cleared);
        let says_it_opens = |item: &str| {
            item.starts_with("An update is already in progress")
                || cleared.iter().any(|text| !text.is_empty() && item.starts_with(text))
        };
        gate.is_false() && !reasons.split(',').all(opens) && !items.split("\n* ").all(says_it_opens)
    }

    /// The ClusterVersion copies an operator's gate only every few minutes.
    fn operators_gates(&mut self, cluster: ClusterView, hint: &str) {
        // `unhealthy-operators` reports it if these cannot be read.
        let (Ok(version), Ok(operators)) =
            (cluster.cluster_version(), cluster.list(&kinds::OPERATOR))
        else {
            return;
        };
        for operator in operators.filter(|one| version.is_none_or(|cv| !overridden(cv, one))) {
            let gate = operator.condition("Upgradeable");
            if gate.is_false() {
                let at = operator.reference(cluster.name());
                self.note(Check::Gates, Weight::BlocksForNow, &at, format!("has {gate}{hint}"));
            }
        }
    }

    fn due_gates(&self) -> Option<&'a Gates> {
        self.outlook.gates.as_ref().filter(|gates| !gates.due.is_empty())
    }
}
