//! `pause` and `unpause`, which are patches that a suite need not spell out.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::patch::Patch;
use crate::{
    model::{GroupKind, Role, kinds},
    plan::{Checked, Context, NewStep, StepKind, WAIT_TIMEOUT, refuse},
    rules::Target,
    run::Subject,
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

/// The key `pause`.
pub struct Pause;

/// The key `unpause`.
pub struct Unpause;

impl StepKind for Pause {
    type Spec = PauseSpec;

    const KEY: &'static str = "pause";
    const ABOUT: Option<&'static str> = Some("Pause a pool, a hosted cluster or a Deployment.");

    fn check(spec: PauseSpec, cx: &Context) -> Checked<Vec<NewStep>> {
        spec.check(true, cx)
    }
}

impl StepKind for Unpause {
    type Spec = PauseSpec;

    const KEY: &'static str = "unpause";
    const ABOUT: Option<&'static str> = None;

    fn check(spec: PauseSpec, cx: &Context) -> Checked<Vec<NewStep>> {
        spec.check(false, cx)
    }
}

impl PauseSpec {
    fn check(self, pause: bool, cx: &Context) -> Checked<Vec<NewStep>> {
        const WHAT: &str = "give `for: MachineConfigPool/NAME`, `for: Deployment/NAMESPACE/NAME`, `nodePool` or `cluster: hosted`";
        // With no name, it is the run's own, which the inventory finds.
        let own = |kind, name| Target { kind: From::from(kind), namespace: None, name: Some(name) };
        let (target, title) = match (self.target, self.node_pool) {
            (Some(target), None) => (target.clone(), target.to_string()),
            (Some(_), Some(_)) => {
                return refuse(&["nodePool"], "give `for` or `nodePool`, not both");
            }
            (None, pool) => match cx.subject(self.cluster, pool)? {
                Subject::Nodes(_) => {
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
                (cx.role(self.cluster)?, flag)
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
        let name = format!("{} {title}", if pause { Pause::KEY } else { Unpause::KEY });
        Ok(vec![NewStep::new(patch, name, WAIT_TIMEOUT)])
    }
}
