//! What follows from the order of a plan's steps, and the orders that could never work.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Body, Flow, Goal, Kubeadm, Part, Problems, Step, Subject};
use crate::{
    journal::{Fields, PreflightCheck, StepId},
    model::{Role, Version, kinds},
};

/// A kind cluster's upgrade takes its workers along, unless a step of their own follows it.
pub fn leave_workers_to_their_step(steps: &mut [Step]) {
    let mut workers_follow = false;
    for step in steps.iter_mut().rev() {
        if let Body::Kubeadm(Kubeadm::Upgrade { part, .. }) = &mut step.body
            && std::mem::replace(&mut workers_follow, *part == Part::Workers)
            && *part == Part::All
        {
            *part = Part::ControlPlane;
        }
    }
}

/// An upgrade step, whichever provider carries it out.
struct Move<'a> {
    step: &'a Step,
    subject: Subject,
    /// The control plane that it must not get ahead of.
    leader: Option<Subject>,
    to: Option<Version>,
    allow: &'a [PreflightCheck],
    force: bool,
    wait: bool,
}

/// One that expects a refusal moves nothing.
fn as_move(step: &Step) -> Option<Move<'_>> {
    let (subject, leader, allow, force, wait) = match &step.body {
        Body::Upgrade(upgrade) if !upgrade.expects_refusal => {
            let leader = matches!(upgrade.subject, Subject::NodePool(_))
                .then_some(Subject::Cluster(Role::Hosted));
            (upgrade.subject.clone(), leader, &upgrade.allow, upgrade.force, upgrade.wait)
        }
        Body::Kubeadm(Kubeadm::Upgrade { part: Part::Workers, allow, .. }) => (
            Subject::NodePool(String::new()),
            Some(Subject::Cluster(Role::Hub)),
            allow,
            false,
            true,
        ),
        Body::Kubeadm(Kubeadm::Upgrade { allow, force, .. }) => {
            (Subject::Cluster(Role::Hub), None, allow, *force, true)
        }
        _ => return None,
    };
    let to = step.goal().and_then(Goal::version);
    Some(Move { step, subject, leader, to, allow, force, wait })
}

/// Whether a step that is no `upgrade` could change a release all the same.
fn may_upgrade(body: &Body) -> bool {
    let asks = |document: &Value| {
        ["release", "desiredUpdate"].iter().any(|key| document.to_string().contains(key))
    };
    match body {
        Body::Patch(patch) => asks(&patch.document),
        Body::Apply(apply) => apply.objects.iter().any(|object| {
            ["ClusterVersion", "HostedCluster", "NodePool"].contains(&object.text("kind"))
        }),
        _ => body.is_own_program(),
    }
}

/// What the steps so far are certain to have brought about.
#[derive(Default)]
struct Past<'a> {
    latest: BTreeMap<Subject, Move<'a>>,
    unawaited: BTreeSet<Subject>,
    paused: BTreeSet<Subject>,
}

impl Past<'_> {
    fn objection(&self, next: &Move, later: &[Step], start: Option<&Version>) -> Option<String> {
        let allows = |check| next.allow.contains(&check);
        if self.paused.contains(&next.subject) && next.wait {
            return Some(
                "an earlier step paused this, so the upgrade would never end; `unpause` it first"
                    .into(),
            );
        }
        if self.unawaited.contains(&next.subject) && !allows(PreflightCheck::UpdateRunning) {
            return Some("the upgrade before this one is not waited for; add a `wait`, or `allow: [update-running]` to retarget it".into());
        }
        let to = next.to.as_ref()?;
        let last = self.latest.get(&next.subject);
        if let Some((last, from)) = last.and_then(|last| Some((last, last.to.as_ref()?))) {
            let old = from.kubernetes_minor();
            let new = to.kubernetes_minor();
            if last.step.goal() == next.step.goal() {
                return Some(format!(
                    "the step \"{}\" has already gone to {to}; remove this one, or `wait` for that",
                    last.step.name
                ));
            } else if new < old && !next.force {
                return Some(format!(
                    "{to} is an older minor than {from}, which comes before it; reorder them, or add `expect: refusal`"
                ));
            } else if new > old.saturating_add(1)
                && next.leader.is_none()
                && !allows(PreflightCheck::SkippedMinor)
            {
                return Some(format!(
                    "this skips a minor, from {from} to {to}; go through each in turn, as in `to: [A, B]`"
                ));
            }
        }
        let leader = next.leader.as_ref()?;
        let ahead = match self.latest.get(leader).map_or(start, |lead| lead.to.as_ref()) {
            Some(lead) => {
                to.kubernetes_minor() > lead.kubernetes_minor()
                    || (to > lead && !lead.is_prerelease())
            }
            None => later
                .iter()
                .filter_map(as_move)
                .any(|lead| lead.subject == *leader && lead.to.as_ref() == Some(to)),
        };
        ahead.then(|| format!("the nodes would reach {to} before their control plane; upgrade that first, or add `expect: refusal`"))
    }
}

/// `start` is the version that the clusters are certain to start from, if there is one.
pub fn check(steps: &[Step], flow: &Flow, start: Option<&Version>, problems: &mut Problems) {
    let mut past = Past::default();
    let mut start = start;
    let side_by_side =
        flow.steps_where(|flow| Some(flow).filter(|flow| matches!(flow, Flow::Parallel(_))));
    for (index, step) in steps.iter().enumerate() {
        // Another branch may be what unpauses it.
        if side_by_side.contains(&StepId(index)) {
            past.paused.clear();
        }
        if may_upgrade(&step.body) {
            start = None;
            past.latest.values_mut().for_each(|latest| latest.to = None);
        }
        // Which hosted clusters a fleet holds is not known yet.
        if matches!(step.body.subject(), Some(Subject::Fleet(fleet)) if fleet.kind == kinds::HOSTED_CLUSTER)
        {
            past.latest.extend(
                as_move(step).map(|all| (Subject::Cluster(Role::Hosted), Move { to: None, ..all })),
            );
        }
        if let Some(mut next) = as_move(step) {
            if let Some(why) =
                past.objection(&next, &steps[index..], start).filter(|_| !step.conditional)
            {
                problems.push(step.problem(&["upgrade", "to"], why));
            }
            next.to = next.to.filter(|_| !step.conditional);
            past.unawaited.extend((!next.wait && !step.conditional).then(|| next.subject.clone()));
            past.latest.insert(next.subject.clone(), next);
        } else if let Body::Patch(patch) = &step.body {
            let subject = match () {
                () if patch.kind.matches(&kinds::HOSTED_CLUSTER) => Subject::Cluster(Role::Hosted),
                () if patch.kind.matches(&kinds::NODE_POOL) => {
                    Subject::NodePool(patch.name.clone())
                }
                () if patch.kind.matches(&kinds::CONFIG_POOL) && patch.name == "master" => {
                    Subject::Cluster(Role::Hub)
                }
                () => continue,
            };
            let spec = &patch.document["spec"];
            match (spec["paused"] == true || spec["pausedUntil"] == "true") && !step.conditional {
                true => past.paused.insert(subject),
                false => past.paused.remove(&subject),
            };
        } else if !matches!(step.body, Body::Assert(_) | Body::Probe(_) | Body::Apply(_)) {
            // Any other step may take as long as an upgrade does, and a command may do anything.
            past.unawaited.clear();
            past.paused.retain(|_| !step.body.is_own_program());
        }
    }
    races(steps, flow, problems);
}

/// Two branches of one `parallel` cannot both tell one thing what to be.
fn races(steps: &[Step], flow: &Flow, problems: &mut Problems) {
    let parts = flow.parts();
    parts.iter().for_each(|part| races(steps, part, problems));
    let mut taken = BTreeMap::new();
    for (branch, part) in parts.iter().enumerate().filter(|_| matches!(flow, Flow::Parallel(_))) {
        for step in part.steps().into_iter().map(|id| &steps[id.0]).filter(|step| !step.conditional)
        {
            // kubeadm's steps all work the same machines.
            let claim = match &step.body {
                Body::Kubeadm(Kubeadm::Upgrade { .. } | Kubeadm::Scale(_)) => None,
                Body::Upgrade(_) | Body::Scale { .. } => {
                    Some((step.body.action(), step.body.subject()))
                }
                _ => continue,
            };
            let (first, rival) = *taken.entry(claim).or_insert((branch, step));
            if first != branch {
                let why = format!(
                    "this would race with \"{}\" in another branch; put them one after the other",
                    rival.name
                );
                problems.push(step.problem(&[], why));
            }
        }
    }
}
