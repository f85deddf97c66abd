//! What is probed for disruption, and how often.

use super::{Problem, draft::parse_var};
use crate::{
    journal::{Facts, Vars},
    model::{HumanDuration, Role, TimeScale},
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
    /// How long a guest may be out of reach before the run goes on without it.
    pub guest_patience: HumanDuration,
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
            guest_patience: scale.apply(parse_var(vars, "guestPatience")?),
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

    pub(super) fn interval(interval: HumanDuration) -> Result<HumanDuration, String> {
        match interval < SHORTEST_INTERVAL {
            true => Err(format!("that is too often; write {SHORTEST_INTERVAL} or more")),
            false => Ok(interval),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Probe {
    pub cluster: Role,
    pub name: String,
    pub reach: Reach,
    pub interval: HumanDuration,
    pub budget: HumanDuration,
    pub answer: Answer,
}

#[derive(Clone, Debug)]
pub enum Reach {
    Url(reqwest::Url),
    Service(ServicePort),
}

#[derive(Clone, Debug)]
pub struct ServicePort {
    pub namespace: String,
    pub name: String,
    /// A name or a number. It may be left out where there is one port.
    pub port: Option<String>,
    pub https: bool,
    pub path: String,
}

/// What a request must get, besides a status from 200 to 399.
#[derive(Clone, Debug)]
pub struct Answer {
    pub within: HumanDuration,
    pub contains: Option<String>,
    /// Whether any certificate will do.
    pub insecure: bool,
}

impl Default for Answer {
    fn default() -> Self {
        Self { within: HumanDuration::seconds(10), contains: None, insecure: false }
    }
}
