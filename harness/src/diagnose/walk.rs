//! The walk from a finding's objects through their suspects, which builds the chain.

use std::cell::RefCell;

use serde::{Deserialize, Serialize};

use super::{
    context::DiagnosisCx,
    hosted,
    inspection::{Inspection, SharedBlame, Suspect},
    nodes, operators, workloads,
};
use crate::{
    journal::{Fields, Object, Unseen, View},
    judge::Finding,
    model::{ObjectRef, TimeScale, kinds},
};

/// One object on the way from a symptom to a cause.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    #[serde(flatten)]
    pub object: ObjectRef,
    /// The cluster's own words.
    pub says: String,
    /// How many links lie above it. A chain branches where there is more than one cause.
    pub depth: usize,
    /// What to do about it, if it is a cause of a known kind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
}

/// The chain from a finding's objects to their causes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diagnosis {
    pub chain: Vec<Link>,
    /// The causes, the deepest first.
    pub blame: Vec<ObjectRef>,
}

/// Follows each of a finding's objects down to its causes.
pub fn diagnose(finding: &Finding, view: View, scale: TimeScale) -> Diagnosis {
    let mut walk = Walk { view, finding, scale, diagnosis: Diagnosis::default() };
    for object in &finding.objects {
        let symptom = Suspect { object: object.clone(), mention: finding.message.clone() };
        walk.visit(&symptom, &mut Vec::new());
    }
    walk.diagnosis
}

/// A diagnosis that is being built, depth first.
struct Walk<'a> {
    view: View<'a>,
    finding: &'a Finding,
    scale: TimeScale,
    diagnosis: Diagnosis,
}

impl Walk<'_> {
    /// Adds a suspect and all beneath it to the chain. Returns whether it is itself a root cause.
    fn visit(&mut self, suspect: &Suspect, path: &mut Vec<ObjectRef>) -> bool {
        let at = &suspect.object;
        if self.diagnosis.chain.iter().any(|link| link.object == *at) {
            return self.diagnosis.blame.contains(at);
        }
        let Inspection { says, mut suspects, blame } = self.inspect(suspect);
        self.diagnosis.chain.push(Link {
            object: at.clone(),
            says,
            depth: path.len(),
            remedy: None,
        });
        path.push(at.clone());
        suspects.retain(|next| !self.finding.blamed && !path.contains(&next.object));
        let root_causes: Vec<_> = suspects.iter().map(|next| self.visit(next, path)).collect();
        path.pop();
        let shares_blame = blame == SharedBlame::Always
            || (blame == SharedBlame::WithRootCause && root_causes.contains(&true));
        if suspects.is_empty() || shares_blame {
            self.diagnosis.blame.push(at.clone());
        }
        suspects.is_empty()
    }

    /// Inspects a suspect, and adds to its words whatever could not be seen on the way.
    fn inspect(&self, suspect: &Suspect) -> Inspection {
        let at = &suspect.object;
        let unseen = RefCell::default();
        let found = self.view.cluster(&at.cluster).and_then(|here| {
            let object = here.get(&at.kind, &at.namespace, &at.name)?;
            Ok(object.map(|object| (here, object)))
        });
        let mut inspection = match found {
            Ok(Some((here, object))) => {
                let now = self.finding.at;
                let cx =
                    DiagnosisCx { view: self.view, here, now, scale: self.scale, unseen: &unseen };
                inspect_by_kind(cx, object)
            }
            // A step may name an object of any kind, but no chain goes on from the others.
            Err(why) if kinds::RECORDED.contains(&at.kind) => {
                unseen.borrow_mut().push(why);
                Inspection::leaf(&suspect.mention)
            }
            Ok(None) | Err(_) => Inspection::leaf(&suspect.mention),
        };
        for why in unseen.into_inner() {
            inspection.says += &format!("; {}", briefly(&why));
        }
        inspection
    }
}

/// Says what was not seen, without the server's long reason for a denial.
fn briefly(unseen: &Unseen) -> String {
    match unseen {
        Unseen::Denied { cluster, kind, .. } => format!("{kind} cannot be read on {cluster}"),
        other => other.to_string(),
    }
}

/// Hands an object to the function that knows its kind.
fn inspect_by_kind<'a>(cx: DiagnosisCx<'a>, object: &'a Object) -> Inspection {
    match object.kind() {
        kind if *kind == kinds::CLUSTER_VERSION => operators::cluster_version(cx, object),
        kind if *kind == kinds::OPERATOR => operators::operator(cx, object),
        kind if workloads::KINDS.contains(kind) => workloads::workload(cx, object),
        kind if *kind == kinds::POD => workloads::pod(cx, object),
        kind if *kind == kinds::BUDGET => workloads::budget(cx, object),
        kind if *kind == kinds::CONFIG_POOL => nodes::pool(cx, object),
        kind if *kind == kinds::NODE => nodes::node(cx, object),
        kind if *kind == kinds::HOSTED_CLUSTER => hosted::cluster(cx, object),
        kind if *kind == kinds::NODE_POOL => hosted::pool(cx, object),
        kind if *kind == kinds::MACHINE => hosted::machine(cx, object),
        kind if *kind == kinds::AGENT_MACHINE => hosted::agent_machine(cx, object),
        kind if *kind == kinds::AGENT => hosted::agent(cx, object),
        kind if *kind == kinds::HOST => hosted::host(object),
        kind if *kind == kinds::BACKEND => backend(object),
        _ => other_kind(object),
    }
}

/// Inspects a probe's backend, which ends a chain with its latest error.
fn backend(backend: &Object) -> Inspection {
    let errors = ["status.new.error", "status.reused.error"].map(|path| backend.text(path));
    let error = errors.into_iter().find(|error| !error.is_empty()).unwrap_or("no request failed");
    Inspection::leaf(format!("{}: {error}", backend.text("spec.target")))
}

/// Inspects an object of an unknown kind, which ends a chain with its main condition.
fn other_kind(object: &Object) -> Inspection {
    let conditions = ["Ready", "Available"].map(|kind| object.condition(kind));
    let reported = conditions.iter().find(|condition| !condition.is_absent());
    Inspection::leaf(reported.map(ToString::to_string).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use rstest::rstest;
    use serde_json::json;

    use super::*;
    use crate::{
        diagnose::budgets::budgets_blocking,
        journal::{Access, Change, Event, World},
        model::{ClusterName, GroupKind, Role},
        rules::{RuleName, Severity},
    };

    /// A cordoned node whose pod a budget protects. `kind` has `access`, and the rest are watched.
    fn blocked_drain(kind: &GroupKind, access: Option<Access>) -> World {
        let cluster = || ClusterName::from("hub");
        let mut world = World::default();
        world.apply(&Event::Cluster { cluster: cluster(), role: Role::Hub, hosted_by: None });
        for recorded in kinds::RECORDED {
            let access = if recorded == kind { access.clone() } else { Some(Access::Watched) };
            if let Some(access) = access {
                world.apply(&Event::Kind { cluster: cluster(), kind: recorded.into(), access });
            }
        }
        let ready = json!([{"type": "Ready", "status": "True"}]);
        let objects = [
            json!({
                "apiVersion": "v1", "kind": "Node", "metadata": {"name": "w0"},
                "spec": {"unschedulable": true}, "status": {"conditions": ready},
            }),
            json!({
                "apiVersion": "v1", "kind": "Pod",
                "metadata": {"namespace": "shop", "name": "app-1", "labels": {"app": "a"}},
                "spec": {"nodeName": "w0"}, "status": {"phase": "Running", "conditions": ready},
            }),
            json!({
                "apiVersion": "policy/v1", "kind": "PodDisruptionBudget",
                "metadata": {"namespace": "shop", "name": "app"},
                "spec": {"selector": {"matchLabels": {"app": "a"}}},
                "status": {"disruptionsAllowed": 0, "currentHealthy": 1, "desiredHealthy": 1},
            }),
        ];
        for json in objects {
            let object = Arc::new(Object::new(json).unwrap());
            world.apply(&Event::Object { cluster: cluster(), change: Change::Added, object });
        }
        world
    }

    fn node() -> ObjectRef {
        ObjectRef::new(&"hub".into(), &kinds::NODE, "", "w0")
    }

    fn denied() -> Option<Access> {
        Some(Access::Denied("a long reason".into()))
    }

    #[rstest]
    #[case::all_seen(kinds::BUDGET, Some(Access::Watched), &["Ready but cordoned", "allows 0 disruptions: 1 pods are healthy, and it needs 1"])]
    #[case::not_followed(kinds::HOST, denied(), &["Ready but cordoned", "allows 0 disruptions: 1 pods are healthy, and it needs 1"])]
    #[case::denied(kinds::BUDGET, denied(), &["Ready but cordoned; PodDisruptionBudget cannot be read on hub"])]
    #[case::not_recorded(kinds::POD, None, &["Ready but cordoned; Pod was not recorded on hub"])]
    #[case::the_symptom_itself(kinds::NODE, denied(), &["is stuck; Node cannot be read on hub"])]
    fn a_link_says_what_it_could_not_see(
        #[case] kind: GroupKind,
        #[case] access: Option<Access>,
        #[case] expected: &[&str],
    ) {
        let finding = Finding {
            rule: RuleName("drained".into()),
            severity: Severity::Error,
            cluster: "hub".into(),
            step: None,
            at: Default::default(),
            since: Default::default(),
            message: "is stuck".into(),
            objects: vec![node()],
            blamed: false,
            preexisting: false,
            halts: false,
            trigger: None,
            stall: false,
            early: false,
        };
        let world = blocked_drain(&kind, access);
        let chain = diagnose(&finding, View::of(&world), TimeScale::REAL).chain;
        assert_eq!(chain.iter().map(|link| &*link.says).collect::<Vec<_>>(), expected);
    }

    #[rstest]
    #[case::all_seen(kinds::BUDGET, Some(Access::Watched), Some(1))]
    #[case::budgets_denied(kinds::BUDGET, denied(), None)]
    #[case::pods_denied(kinds::POD, denied(), None)]
    fn unseen_budgets_are_not_taken_for_none(
        #[case] kind: GroupKind,
        #[case] access: Option<Access>,
        #[case] expected: Option<usize>,
    ) {
        let world = blocked_drain(&kind, access);
        let view = View::of(&world);
        let blocking = budgets_blocking(view.hub().unwrap(), view.get(&node()).unwrap().unwrap());
        assert_eq!(blocking.ok().map(Iterator::count), expected);
    }
}
