//! The known failures that the sandbox can reproduce.

use std::str::FromStr;

use sha2::{Digest, Sha256};

use super::unmodelled::Model;
use crate::model::unknown;

/// A failure that the simulated operators can be told to have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    MasterPoolLags(Lag),
    HostsStuckProvisioning,
    HostedNetworkCrashloop,
    HubWaitsOnNetwork,
    MasterNotReady { second_cause: bool },
    InstallOverridesIgnored { restarts_sync: bool },
    PdbBlocksDrain,
    WorkerPoolPaused,
    ReleaseNotAccepted,
    UpgradeGated,
    NodeLeftBehind,
    NodeLeftCordoned,
    NodePoolNeverRolls,
    UpgradeRollsGuests { hosted: bool },
    OperatorFlaps,
    ApiOutage,
}

/// What a suite must do for a fault to show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trigger {
    Install,
    HubUpgrade,
    HubMinorUpgrade,
    HostedUpgrade,
    PoolUpgrade,
    ScaleDown,
}

impl Fault {
    /// What a suite must do for this fault to show.
    pub fn trigger(self) -> Trigger {
        match self {
            Self::InstallOverridesIgnored { .. } => Trigger::Install,
            Self::UpgradeGated | Self::ApiOutage => Trigger::HubMinorUpgrade,
            Self::HostedNetworkCrashloop | Self::UpgradeRollsGuests { hosted: true } => {
                Trigger::HostedUpgrade
            }
            Self::NodePoolNeverRolls => Trigger::PoolUpgrade,
            Self::HostsStuckProvisioning => Trigger::ScaleDown,
            _ => Trigger::HubUpgrade,
        }
    }

    /// The model whose own mistake this fault is, if that model can be left out.
    pub fn played_by(self) -> Option<Model> {
        match self {
            Self::MasterPoolLags(Lag::OneWrite) => Some(Model::MachineConfigNode),
            Self::NodePoolNeverRolls | Self::UpgradeRollsGuests { .. } => Some(Model::NodePool),
            _ => None,
        }
    }
}

/// How late the master pool is when the Cluster Version Operator reports completion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lag {
    Rolling,
    OneWrite,
    NotStarted,
}

/// One entry of the catalogue.
#[derive(Debug)]
pub struct Known {
    pub name: &'static str,
    pub shows: &'static str,
    /// The first is the default.
    pub variants: &'static [(&'static str, Fault)],
    /// The suite that brings it out, where the profile's own would not.
    pub suite: Option<&'static str>,
    pub vars: &'static [(&'static str, &'static str)],
    pub needs_hosted: bool,
}

impl Known {
    /// The variants that can be named. A fault with only one has none.
    fn variant_names(&self) -> impl Iterator<Item = &'static str> + Clone {
        self.variants.iter().map(|(name, _)| *name).filter(|name| !name.is_empty())
    }
}

/// An entry of the catalogue that needs no special suite or cluster.
const fn known(
    name: &'static str,
    variants: &'static [(&'static str, Fault)],
    shows: &'static str,
) -> Known {
    Known { name, shows, variants, suite: None, vars: &[], needs_hosted: false }
}

/// Every fault, as `list faults` shows it.
pub const CATALOGUE: &[Known] = &[
    known(
        "master-pool-lags",
        &[
            ("rolling", Fault::MasterPoolLags(Lag::Rolling)),
            ("one-write", Fault::MasterPoolLags(Lag::OneWrite)),
            ("not-started", Fault::MasterPoolLags(Lag::NotStarted)),
        ],
        "The ClusterVersion reports the new version before the master pool is updated",
    ),
    Known {
        suite: Some("scale-mid-rollout"),
        needs_hosted: true,
        ..known(
            "hosts-stuck-provisioning",
            &[("", Fault::HostsStuckProvisioning)],
            "After a scale-down in mid-rollout, every spare bare-metal host stays in `provisioning`",
        )
    },
    Known {
        needs_hosted: true,
        ..known(
            "hosted-network-crashloop",
            &[("", Fault::HostedNetworkCrashloop)],
            "One ovnkube-node pod of the hosted cluster crash-loops on the new release",
        )
    },
    known(
        "hub-waits-on-network",
        &[("", Fault::HubWaitsOnNetwork)],
        "The hub's network operator stays healthy and on the old version",
    ),
    known(
        "master-not-ready",
        &[
            ("one-cause", Fault::MasterNotReady { second_cause: false }),
            ("second-cause", Fault::MasterNotReady { second_cause: true }),
        ],
        "A master's kubelet stops posting, and four operators suffer",
    ),
    Known {
        suite: Some("install-overrides"),
        vars: &[("installing", "true")],
        ..known(
            "install-overrides-ignored",
            &[
                ("ignored", Fault::InstallOverridesIgnored { restarts_sync: false }),
                ("updating", Fault::InstallOverridesIgnored { restarts_sync: true }),
            ],
            "Overrides cleared during an install take effect only after it, or turn it into an update",
        )
    },
    known(
        "pdb-blocks-drain",
        &[("", Fault::PdbBlocksDrain)],
        "A disruption budget keeps a worker from draining",
    ),
    known(
        "worker-pool-paused",
        &[("", Fault::WorkerPoolPaused)],
        "Somebody pauses the worker pool after the request",
    ),
    known(
        "release-not-accepted",
        &[("", Fault::ReleaseNotAccepted)],
        "The release cannot be verified, and the history never moves",
    ),
    known(
        "upgrade-gated",
        &[("", Fault::UpgradeGated)],
        "An administrator's acknowledgement is due before the next minor",
    ),
    known(
        "node-left-behind",
        &[("", Fault::NodeLeftBehind)],
        "The worker pool reports done while one node runs the old kubelet",
    ),
    known(
        "node-left-cordoned",
        &[("", Fault::NodeLeftCordoned)],
        "One worker stays unschedulable after its update, so its pool never finishes",
    ),
    Known {
        needs_hosted: true,
        ..known(
            "nodepool-never-rolls",
            &[("", Fault::NodePoolNeverRolls)],
            "A NodePool accepts a release and changes no node",
        )
    },
    Known {
        vars: &[("upgradeType", "Replace")],
        needs_hosted: true,
        ..known(
            "hub-upgrade-rolls-guests",
            &[
                ("hub", Fault::UpgradeRollsGuests { hosted: false }),
                ("hosted", Fault::UpgradeRollsGuests { hosted: true }),
            ],
            "Upgrading the hub, or the hosted control plane, replaces the guest's nodes",
        )
    },
    known(
        "operator-flaps",
        &[("", Fault::OperatorFlaps)],
        "An operator turns Degraded on and off, for under a second at a time",
    ),
    Known {
        suite: Some("openshift-upgrade"),
        ..known(
            "api-outage",
            &[("", Fault::ApiOutage)],
            "The hub's API server is away for longer than its budget while a new minor replaces it",
        )
    },
];

/// A fault as the command line names it: `NAME[:VARIANT][@PROBABILITY]`.
#[derive(Clone, Copy, Debug)]
pub struct Chosen {
    pub known: &'static Known,
    pub fault: Fault,
    probability: f64,
}

impl Chosen {
    /// Every variant of a fault.
    pub fn each(known: &'static Known) -> impl Iterator<Item = Self> {
        known.variants.iter().map(move |(_, fault)| Self { known, fault: *fault, probability: 1.0 })
    }

    /// Whether a run on this seed has the fault.
    ///
    /// The seed alone decides, on any machine, and apart from the timing that it also sets.
    pub fn strikes(self, seed: u64) -> bool {
        let hash = Sha256::digest(format!("fault {seed}"));
        f64::from(u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]]))
            < self.probability * (f64::from(u32::MAX) + 1.0)
    }
}

impl std::fmt::Display for Chosen {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self
            .known
            .variants
            .iter()
            .find(|(name, fault)| *fault == self.fault && !name.is_empty())
        {
            Some((variant, _)) => write!(f, "{}:{variant}", self.known.name),
            None => f.write_str(self.known.name),
        }?;
        if self.probability < 1.0 { write!(f, "@{}", self.probability) } else { Ok(()) }
    }
}

/// Why text does not name a fault.
#[derive(Debug, thiserror::Error)]
pub enum ParseFaultError {
    #[error("`{0}` is not a probability; write one like 0.4 or 40%")]
    Probability(String),
    #[error("{}", unknown("fault", .0, CATALOGUE.iter().map(|known| known.name)))]
    Name(String),
    #[error("{}", unknown("variant", .variant, .known.variant_names()))]
    Variant { known: &'static Known, variant: String },
}

impl FromStr for Chosen {
    type Err = ParseFaultError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (text, chance) = text.split_once('@').unwrap_or((text, "1"));
        let (number, whole) =
            chance.strip_suffix('%').map_or((chance, 1.0), |number| (number, 100.0));
        let probability = number
            .parse()
            .ok()
            .map(|number: f64| number / whole)
            .filter(|share| (0.0..=1.0).contains(share));
        let probability =
            probability.ok_or_else(|| ParseFaultError::Probability(chance.to_owned()))?;
        let (name, variant) =
            text.split_once(':').map_or((text, None), |(name, variant)| (name, Some(variant)));
        let known = CATALOGUE.iter().find(|known| known.name == name);
        let known = known.ok_or_else(|| ParseFaultError::Name(name.to_owned()))?;
        let found =
            known.variants.iter().find(|(name, _)| variant.is_none_or(|variant| variant == *name));
        let (_, fault) = found.ok_or_else(|| ParseFaultError::Variant {
            known,
            variant: variant.unwrap_or_default().to_owned(),
        })?;
        Ok(Self { known, fault: *fault, probability })
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case("operator-flaps", 1000..=1000)]
    #[case("operator-flaps@0", 0..=0)]
    #[case("master-pool-lags:one-write@40%", 360..=440)]
    fn strikes_as_often_as_asked(
        #[case] text: &str,
        #[case] times: std::ops::RangeInclusive<usize>,
    ) {
        let chosen: super::Chosen = text.parse().unwrap();
        let again: super::Chosen = chosen.to_string().parse().unwrap();
        assert!(times.contains(
            &(0..1000).filter(|seed| chosen.strikes(*seed) && again.strikes(*seed)).count()
        ));
    }
}
