//! `upgrade` as it is written.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    drivers::{self, DRIVERS, Selectable},
    journal::PreflightCheck,
    model::{GroupKind, KindRef, Role, Selector},
    plan::{Checked, Context, Words, refuse},
    run::{Fleet, Goal, Subject, UpgradeRequest},
};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct UpgradeSpec {
    cluster: Option<Role>,
    node_pool: Option<String>,
    /// HostedCluster or NodePool, to upgrade every one that `selector` matches.
    #[serde(rename = "for")]
    kind: Option<KindRef>,
    selector: Option<Selector>,
    namespace: Option<String>,
    /// How many of those at a time. The default is 1.
    pub concurrency: Option<NonZeroU32>,
    /// A version or a pullspec, or a list of them to go through in turn.
    to: Words<Goal>,
    /// The update channel to switch to first, or one for each version.
    #[serde(default)]
    channel: Words<String>,
    /// The cluster's own force flag. It skips no preflight check.
    #[serde(default)]
    force: bool,
    /// `false` only asks.
    wait: Option<bool>,
    /// Preflight checks to go past.
    #[serde(default)]
    allow: Words<PreflightCheck>,
    /// Administrators' gates to acknowledge.
    #[serde(default)]
    acknowledge: Words<String>,
    expect: Option<Expect>,
}

#[derive(Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Expect {
    Success,
    Refusal,
}

impl UpgradeSpec {
    /// What the step upgrades.
    pub fn subject(&self, cx: &Context) -> Checked<Subject> {
        let Some(written) = &self.kind else {
            let given = [
                ("selector", self.selector.is_some()),
                ("namespace", self.namespace.is_some()),
                ("concurrency", self.concurrency.is_some()),
            ];
            return match given.into_iter().find(|(_, given)| *given) {
                Some((key, _)) => refuse(
                    &[key],
                    &format!("`{key}` needs {}", selectable_kinds(|kind| format!("`for: {kind}`"))),
                ),
                None => cx.subject(self.cluster, self.node_pool.clone()),
            };
        };
        let kind = selectable().find(|(kind, _)| written.matches(kind));
        match (kind, self.selector.clone().filter(|selector| *selector != Selector::default())) {
            _ if self.cluster.is_some() || self.node_pool.is_some() => {
                refuse(&["for"], "give one of `cluster`, `nodePool` and `for`")
            }
            (None, _) => {
                refuse(&["for"], &format!("write {}", selectable_kinds(GroupKind::to_string)))
            }
            (_, None) => {
                refuse(&["for"], "add a `selector`, so that nobody else's are upgraded by accident")
            }
            (Some((kind, picked)), Some(selector)) => {
                if picked.needs_hosted {
                    cx.role(Some(Role::Hosted))?;
                }
                let kind = kind.clone();
                Ok(Subject::Fleet(Fleet { kind, namespace: self.namespace.clone(), selector }))
            }
        }
    }

    /// The default name of each of its steps.
    pub fn name(&self, subject: &Subject, cx: &Context) -> String {
        let verb = if self.expects_refusal() { "fail to upgrade" } else { "upgrade" };
        let fleet = matches!(subject, Subject::Fleet(_));
        let picked = selectable().find(|(kind, _)| fleet && **kind == subject.kind());
        let noun = picked.map_or_else(|| cx.describe(subject), |(_, picked)| picked.plural.into());
        format!("{verb} {noun}")
    }

    /// A request for each version, in turn.
    pub fn requests(&self, subject: &Subject, cx: &Context) -> Checked<Vec<UpgradeRequest>> {
        self.refuse_contradictions()?;
        let hops = self.to.0.len();
        let request = |(hop, goal): (usize, &Goal)| {
            let gates = self.acknowledge.0.iter().filter(|gate| self.hop_of(gate) == hop);
            UpgradeRequest {
                goal: goal.clone(),
                channel: self.channel.0.get(hop).cloned(),
                force: self.force,
                wait: self.wait.unwrap_or(true) || hop + 1 < hops,
                allow: self.allow.0.clone(),
                acknowledge: gates.cloned().collect(),
                expects_refusal: self.expects_refusal(),
                in_fleet: matches!(subject, Subject::Fleet(_)),
            }
        };
        let requests: Vec<_> = self.to.0.iter().enumerate().map(request).collect();
        let driver = drivers::kind_of(&subject.kind());
        let unsupported = |request| (driver?.unsupported)(request, subject, cx.hosted);
        if let Some(option) = requests.iter().find_map(unsupported) {
            return refuse(&[option.key], option.why);
        }
        Ok(requests)
    }

    fn expects_refusal(&self) -> bool {
        self.expect == Some(Expect::Refusal)
    }

    /// Refuses the options that no driver could honour together.
    fn refuse_contradictions(&self) -> Checked<()> {
        let hops = self.to.0.len();
        let channels = self.channel.0.len();
        if hops == 0 {
            refuse(&["to"], "there is no version here; set it, or pass --to")
        } else if channels > 1 && channels != hops {
            refuse(&["channel"], "give one channel, or one for each version")
        } else if self.expects_refusal() && self.wait == Some(false) {
            refuse(&["wait"], "a refusal has to be waited for; remove `wait: false`")
        } else if self.expects_refusal() && hops > 1 {
            refuse(&["expect"], "only one version can be refused; give it a step of its own")
        } else {
            Ok(())
        }
    }

    /// The hop before which a gate is acknowledged. A gate is named after the minor that it guards the
    /// way out of, and exists only while that runs.
    fn hop_of(&self, gate: &str) -> usize {
        let leaves = |goal: &Goal| {
            goal.version().is_some_and(|from| {
                gate.starts_with(&format!("ack-{}.{}-", from.major(), from.minor()))
            })
        };
        self.to
            .0
            .split_last()
            .and_then(|(_, earlier)| earlier.iter().rposition(leaves))
            .map_or(0, |hop| hop + 1)
    }
}

/// The kinds that `for` can name.
fn selectable() -> impl Iterator<Item = (&'static GroupKind, &'static Selectable)> {
    DRIVERS.iter().filter_map(|driver| Some((&driver.kind, driver.selectable.as_ref()?)))
}

fn selectable_kinds(word: fn(&GroupKind) -> String) -> String {
    selectable().map(|(kind, _)| word(kind)).collect::<Vec<_>>().join(" or ")
}
