//! `upgrade` and `scale`.

use serde::Deserialize;

use super::{Checked, Context, Parts, UPGRADE_TIMEOUT, Words, refuse};
use crate::{
    journal::PreflightCheck,
    model::{Role, Span},
    plan::{Body, Goal, Kubeadm, Part, Size, Subject, Upgrade},
};

const SCALE_TIMEOUT: Span = Span::minutes(120);
const ALWAYS_WAITS: &str = "on kind uplevel does the work itself, so it always waits; remove this";

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct UpgradeSpec {
    cluster: Option<Role>,
    node_pool: Option<String>,
    to: Goal,
    #[serde(default)]
    force: bool,
    wait: Option<bool>,
    #[serde(default)]
    allow: Words<PreflightCheck>,
    #[serde(default)]
    acknowledge: Words<String>,
    expect: Option<Expect>,
}

#[derive(Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Expect {
    Success,
    Refusal,
}

impl UpgradeSpec {
    pub fn check(self, context: &Context) -> Checked<Parts> {
        let subject = context.subject(self.cluster, self.node_pool)?;
        if self.force && matches!(subject, Subject::NodePool(_)) {
            return refuse(&["force"], "a NodePool has no force flag; remove this");
        }
        let expects_refusal = self.expect == Some(Expect::Refusal);
        if expects_refusal && self.wait == Some(false) {
            return refuse(&["wait"], "a refusal has to be waited for; remove `wait: false`");
        }
        let name = format!(
            "{} {}",
            if expects_refusal { "fail to upgrade" } else { "upgrade" },
            context.describe(&subject)
        );
        if context.by_kubeadm(&subject) {
            if self.wait == Some(false) {
                return refuse(&["wait"], ALWAYS_WAITS);
            }
            if expects_refusal {
                return refuse(&["expect"], "kind has no operator that could refuse; remove this");
            }
            if !self.acknowledge.0.is_empty() && !context.hosted {
                return refuse(&["acknowledge"], "a kind cluster has no gates; remove this");
            }
            let part =
                if matches!(subject, Subject::NodePool(_)) { Part::Workers } else { Part::All };
            let (goal, force, allow) = (self.to, self.force, self.allow.0);
            let upgrade = Kubeadm::Upgrade { goal, part, force, allow };
            return Ok((Body::Kubeadm(upgrade), name, UPGRADE_TIMEOUT));
        }
        let upgrade = Upgrade {
            subject,
            goal: self.to,
            force: self.force,
            wait: self.wait.unwrap_or(true),
            allow: self.allow.0,
            acknowledge: self.acknowledge.0,
            expects_refusal,
        };
        Ok((Body::Upgrade(upgrade), name, UPGRADE_TIMEOUT))
    }
}

#[derive(Debug, Deserialize)]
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
