//! `upgrade` and `scale`.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Checked, Context, Parts, UPGRADE_TIMEOUT, forms::Words, refuse};
use crate::{
    journal::PreflightCheck,
    model::{HumanDuration, KindRef, Role, Selector, kinds},
    plan::{Body, Fleet, Goal, Kubeadm, Part, Size, Subject, Upgrade},
};

const SCALE_TIMEOUT: HumanDuration = HumanDuration::minutes(120);
const ALWAYS_WAITS: &str = "on kind uplevel does the work itself, so it always waits; remove this";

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
    concurrency: Option<NonZeroU32>,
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
    fn subject(&self, context: &Context) -> Checked<Subject> {
        let Some(written) = &self.kind else {
            let given = [
                ("selector", self.selector.is_some()),
                ("namespace", self.namespace.is_some()),
                ("concurrency", self.concurrency.is_some()),
            ];
            return match given.into_iter().find(|(_, given)| *given) {
                Some((key, _)) => refuse(
                    &[key],
                    &format!("`{key}` needs `for: HostedCluster` or `for: NodePool`"),
                ),
                None => context.subject(self.cluster, self.node_pool.clone()),
            };
        };
        let kind = [kinds::HOSTED_CLUSTER, kinds::NODE_POOL]
            .into_iter()
            .find(|kind| written.matches(kind));
        match (kind, self.selector.clone().filter(|selector| *selector != Selector::default())) {
            _ if self.cluster.is_some() || self.node_pool.is_some() => {
                refuse(&["for"], "give one of `cluster`, `nodePool` and `for`")
            }
            (None, _) => refuse(&["for"], "write HostedCluster or NodePool"),
            (_, None) => {
                refuse(&["for"], "add a `selector`, so that nobody else's are upgraded by accident")
            }
            (Some(kind), Some(selector)) => {
                context.role(Some(Role::Hosted))?;
                Ok(Subject::Fleet(Fleet { kind, namespace: self.namespace.clone(), selector }))
            }
        }
    }

    fn refuse_what_cannot_apply(&self, subject: &Subject, context: &Context) -> Checked<()> {
        let pool = matches!(subject, Subject::NodePool(_))
            || matches!(subject, Subject::Fleet(fleet) if fleet.kind == kinds::NODE_POOL);
        let kubeadm = context.by_kubeadm(subject);
        let refusal = self.expect == Some(Expect::Refusal);
        let hasty = self.wait == Some(false);
        let hops = self.to.0.len();
        let channels = self.channel.0.len();
        // A kind hub runs a suite that was written for OpenShift, and passes over what it has none of.
        let plain = kubeadm && !context.hosted;
        let faults = [
            (hops == 0, "to", "there is no version here; set it, or pass --to"),
            (pool && self.force, "force", "a NodePool has no force flag; remove this"),
            (
                (pool || plain) && channels > 0,
                "channel",
                "only an OpenShift control plane has a channel; remove this",
            ),
            (
                channels > 1 && channels != hops,
                "channel",
                "give one channel, or one for each version",
            ),
            (refusal && hasty, "wait", "a refusal has to be waited for; remove `wait: false`"),
            (
                refusal && hops > 1,
                "expect",
                "only one version can be refused; give it a step of its own",
            ),
            (kubeadm && hasty, "wait", ALWAYS_WAITS),
            (kubeadm && refusal, "expect", "kind has no operator that could refuse; remove this"),
            (
                plain && !self.acknowledge.0.is_empty(),
                "acknowledge",
                "a kind cluster has no gates; remove this",
            ),
        ];
        faults
            .into_iter()
            .find(|(found, ..)| *found)
            .map_or(Ok(()), |(_, key, why)| refuse(&[key], why))
    }

    /// A gate is named after the minor that it guards the way out of, and exists only while that runs.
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

    /// One step for each version.
    pub fn check(self, context: &Context) -> Checked<Vec<Parts>> {
        let subject = self.subject(context)?;
        let expects_refusal = self.expect == Some(Expect::Refusal);
        self.refuse_what_cannot_apply(&subject, context)?;
        let name = format!(
            "{} {}",
            if expects_refusal { "fail to upgrade" } else { "upgrade" },
            context.describe(&subject)
        );
        let body = |(hop, goal): (usize, &Goal)| {
            let goal = goal.clone();
            let force = self.force;
            let allow = self.allow.0.clone();
            if context.by_kubeadm(&subject) {
                let part =
                    if matches!(subject, Subject::NodePool(_)) { Part::Workers } else { Part::All };
                return Body::Kubeadm(Kubeadm::Upgrade { goal, part, force, allow });
            }
            Body::Upgrade(Upgrade {
                subject: subject.clone(),
                channel: self.channel.0.get(hop).cloned(),
                concurrency: self.concurrency.map_or(1, |count| count.get() as usize),
                wait: self.wait.unwrap_or(true) || hop + 1 < self.to.0.len(),
                acknowledge: self
                    .acknowledge
                    .0
                    .iter()
                    .filter(|gate| self.hop_of(gate) == hop)
                    .cloned()
                    .collect(),
                goal,
                force,
                allow,
                expects_refusal,
            })
        };
        Ok(self
            .to
            .0
            .iter()
            .enumerate()
            .map(|hop| (body(hop), name.clone(), UPGRADE_TIMEOUT))
            .collect())
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ScaleSpec {
    node_pool: String,
    by: Option<i32>,
    replicas: Option<u32>,
    wait: Option<bool>,
}

impl ScaleSpec {
    pub fn check(self, context: &Context) -> Checked<Parts> {
        let subject = context.subject(None, Some(self.node_pool.clone()))?;
        let size = match (self.by, self.replicas) {
            (Some(0), None) => {
                return refuse(
                    &["by"],
                    "`by: 0` changes nothing; to wait, use `wait: { nodePool: … }`",
                );
            }
            (Some(change), None) => Size::By(change),
            (None, Some(replicas)) => Size::To(replicas),
            _ => return refuse(&[], "give either `by` or `replicas`"),
        };
        let body = match (context.by_kubeadm(&subject), self.wait.unwrap_or(true)) {
            (true, false) => return refuse(&["wait"], ALWAYS_WAITS),
            (true, true) => Body::Kubeadm(Kubeadm::Scale(size)),
            (false, wait) => Body::Scale { pool: self.node_pool, size, wait },
        };
        Ok((body, format!("scale node pool {size}"), SCALE_TIMEOUT))
    }
}
