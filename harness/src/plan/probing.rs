//! What is probed for disruption, and how often.

use super::{Problem, vars::parse_var};
use crate::{
    journal::{Facts, Vars},
    model::{HumanDuration, TimeScale},
};

const SHORTEST_INTERVAL: HumanDuration = HumanDuration::millis(50);
/// However much a sandbox shortens time, its API servers take real seconds to replace.
const LEAST_API_BUDGET: HumanDuration = HumanDuration::seconds(20);

/// The settings that rules/disruption.yaml declares. Budgets are the ones in force.
#[derive(Clone, Copy, Debug)]
pub struct Probing {
    pub interval: HumanDuration,
    /// Whether each cluster's API is probed.
    pub apis: bool,
    pub api_budget: HumanDuration,
    pub single_node_api_budget: HumanDuration,
    /// How long a hosted cluster may be out of reach before the run goes on without it.
    pub hosted_timeout: HumanDuration,
}

impl Probing {
    pub fn of(vars: &Vars, scale: TimeScale) -> Result<Self, Problem> {
        let scale = TimeScale { floor: scale.floor.max(LEAST_API_BUDGET), ..scale };
        let interval = parse_var(vars, "probeInterval")?;
        Ok(Self {
            interval: Self::interval(interval)
                .map_err(|why| Problem::new(format!("probeInterval={interval}: {why}")))?,
            apis: parse_var(vars, "probeApis")?,
            api_budget: scale.apply(parse_var(vars, "apiBudget")?),
            single_node_api_budget: scale.apply(parse_var(vars, "singleNodeApiBudget")?),
            hosted_timeout: scale.apply(parse_var(vars, "guestPatience")?),
        })
    }

    /// How long a cluster's API may be away, over so many upgrades of its control plane.
    pub fn budget(&self, cluster: &Facts, upgrades: usize) -> HumanDuration {
        self.budget_for(cluster.topology == "SingleReplica", upgrades)
    }

    pub(super) fn budget_for(&self, single_node: bool, upgrades: usize) -> HumanDuration {
        let each = if single_node { self.single_node_api_budget } else { self.api_budget };
        each.times(upgrades.max(1).try_into().unwrap_or(u32::MAX))
    }

    /// Checks how often a probe is to ask.
    pub fn interval(interval: HumanDuration) -> Result<HumanDuration, TooOften> {
        if interval < SHORTEST_INTERVAL { Err(TooOften) } else { Ok(interval) }
    }
}

/// A probe's interval that is too short.
#[derive(Debug, thiserror::Error)]
#[error("that is too often; write {SHORTEST_INTERVAL} or more")]
pub struct TooOften;
