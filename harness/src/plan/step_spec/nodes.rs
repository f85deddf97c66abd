//! `pause`, `unpause`, `drain` and `uncordon`.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Checked, Context, Parts, WAIT_TIMEOUT, refuse};
use crate::{
    model::{GroupKind, Role, Selector, kinds},
    plan::{Body, Drain, Patch, Subject},
    rules::{Selection, Target},
};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct PauseSpec {
    /// Alone, `hosted` means the HostedCluster.
    cluster: Option<Role>,
    node_pool: Option<String>,
    /// A MachineConfigPool, NodePool, HostedCluster or Deployment, as Kind/name or Kind/namespace/name.
    #[serde(rename = "for")]
    target: Option<Target>,
}

impl PauseSpec {
    pub fn check(self, pause: bool, context: &Context) -> Checked<Parts> {
        const WHAT: &str = "give `for: MachineConfigPool/NAME`, `for: Deployment/NAMESPACE/NAME`, `nodePool` or `cluster: hosted`";
        // With no name, it is the run's own, which the survey finds.
        let own = |kind, name| Target { kind: From::from(kind), namespace: None, name: Some(name) };
        let (target, title) = match (self.target, self.node_pool) {
            (Some(target), None) => (target.clone(), target.to_string()),
            (Some(_), Some(_)) => {
                return refuse(&["nodePool"], "give `for` or `nodePool`, not both");
            }
            (None, pool) => match context.subject(self.cluster, pool)? {
                subject if context.by_kubeadm(&subject) => {
                    return refuse(&[], "kind has no operator to pause; remove this step");
                }
                Subject::NodePool(name) => (own(&kinds::NODE_POOL, name), "node pool".into()),
                Subject::Cluster(Role::Hosted) => {
                    (own(&kinds::HOSTED_CLUSTER, String::new()), "hosted".into())
                }
                _ => return refuse(&[], WHAT),
            },
        };
        let is = |kind: &GroupKind| target.kind.matches(kind);
        let flag = json!({"paused": pause});
        let (cluster, spec) = match () {
            () if is(&kinds::NODE_POOL) || is(&kinds::HOSTED_CLUSTER) => {
                (Role::Hub, json!({"pausedUntil": pause.then_some("true")}))
            }
            () if is(&kinds::CONFIG_POOL) && self.cluster == Some(Role::Hosted) => {
                return refuse(
                    &["cluster"],
                    "a hosted cluster has no MachineConfigPool; pause its `nodePool`",
                );
            }
            () if is(&kinds::CONFIG_POOL) => (Role::Hub, flag),
            () if is(&kinds::DEPLOYMENT) && target.namespace.is_some() => {
                (context.role(self.cluster)?, flag)
            }
            () => return refuse(&["for"], WHAT),
        };
        let Target { kind, namespace, name: Some(name) } = target else {
            return refuse(&["for"], WHAT);
        };
        let patch = Patch {
            cluster,
            kind,
            namespace: namespace.unwrap_or_default(),
            name,
            document: json!({"spec": spec}),
        };
        Ok((
            Body::Patch(patch),
            format!("{} {title}", if pause { "pause" } else { "unpause" }),
            WAIT_TIMEOUT,
        ))
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DrainSpec {
    cluster: Option<Role>,
    node: Option<String>,
    /// Every node with these labels, one at a time.
    selector: Option<Selector>,
}

impl DrainSpec {
    pub fn check(self, drain: bool, context: &Context) -> Checked<Parts> {
        let selector = self.selector.filter(|selector| *selector != Selector::default());
        if self.node.is_some() == selector.is_some() {
            return refuse(&[], "give either `node` or `selector`");
        }
        let name = format!(
            "{} {}",
            if drain { "drain" } else { "uncordon" },
            self.node.as_deref().unwrap_or("nodes")
        );
        let target = Target { kind: (&kinds::NODE).into(), namespace: None, name: self.node };
        let nodes = Selection { target, cluster: Some(context.role(self.cluster)?), selector };
        Ok((Body::Drain(Drain { nodes, undo: !drain }), name, WAIT_TIMEOUT))
    }
}
