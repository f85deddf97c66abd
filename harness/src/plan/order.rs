//! What follows from the order of a plan's steps, and the orders that could never work.

use std::collections::{BTreeMap, BTreeSet};

use super::{Flow, PlanStep, Problem, Problems};
use crate::{
    journal::{Action, PreflightCheck, StepId},
    model::{Role, Version, kinds},
    run::{Goal, Handle, NodeGroup, Pause, Subject, UpgradeRequest},
};

/// An upgrade that is meant to go through.
struct Move<'a> {
    step: &'a PlanStep,
    subject: Subject,
    /// The control plane that it must not get ahead of.
    leader: Option<Subject>,
    to: Option<Version>,
    request: &'a UpgradeRequest,
}

/// The step as a move, if it is one. One that expects a refusal moves nothing.
fn as_move(step: &PlanStep) -> Option<Move<'_>> {
    let request = step.facts.upgrade.as_ref().filter(|request| !request.expects_refusal)?;
    let subject = match step.facts.subject.clone()? {
        Subject::Nodes(NodeGroup::ControlPlane | NodeGroup::All) => Subject::Cluster(Role::Hub),
        subject => subject,
    };
    let leader = subject.follows().map(Subject::Cluster);
    Some(Move { step, subject, leader, to: step.goal().and_then(Goal::version), request })
}

/// What the steps so far are certain to have brought about.
#[derive(Default)]
struct SoFar<'a> {
    latest: BTreeMap<Subject, Move<'a>>,
    unawaited: BTreeSet<Subject>,
    paused: BTreeSet<Subject>,
}

impl SoFar<'_> {
    /// Why the next upgrade could not work, if it could not.
    fn objection(
        &self,
        next: &Move,
        later: &[PlanStep],
        start: Option<&Version>,
    ) -> Option<String> {
        let allows = |check| next.request.allow.contains(&check);
        if self.paused.contains(&next.subject) && next.request.wait {
            return Some(
                "an earlier step paused this, so the upgrade would never end; `unpause` it first"
                    .into(),
            );
        }
        if self.unawaited.contains(&next.subject) && !allows(PreflightCheck::UPDATE_RUNNING) {
            return Some("the upgrade before this one is not waited for; add a `wait`, or `allow: [update-running]` to retarget it".into());
        }
        let to = next.to.as_ref()?;
        let last = self.latest.get(&next.subject);
        if let Some((last, from)) = last.and_then(|last| Some((last, last.to.as_ref()?))) {
            let old = from.kubernetes_minor();
            let new = to.kubernetes_minor();
            let is_of = |one: &Move, group| one.step.facts.subject == Some(Subject::Nodes(group));
            let nodes_follow = is_of(last, NodeGroup::ControlPlane) && is_of(next, NodeGroup::All);
            if last.step.goal() == next.step.goal() && !nodes_follow {
                return Some(format!(
                    "the step \"{}\" has already gone to {to}; remove this one, or `wait` for that",
                    last.step.name
                ));
            } else if new < old && !next.request.force {
                return Some(format!(
                    "{to} is an older minor than {from}, which comes before it; reorder them, or add `expect: refusal`"
                ));
            } else if new > old.saturating_add(1)
                && next.leader.is_none()
                && !allows(PreflightCheck::SKIPPED_MINOR)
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

/// Notes each order that could never work. `start` is the version that the clusters are certain to start from, if there is one.
pub fn check(steps: &[PlanStep], flow: &Flow, start: Option<&Version>, problems: &mut Problems) {
    let mut so_far = SoFar::default();
    let mut start = start;
    let side_by_side =
        flow.steps_where(|flow| Some(flow).filter(|flow| matches!(flow, Flow::Parallel(_))));
    for (index, step) in steps.iter().enumerate() {
        // Another branch may be what unpauses it.
        if side_by_side.contains(&StepId(index)) {
            so_far.paused.clear();
        }
        let facts = &step.facts;
        if let Some(handle) = facts.uses.as_ref().filter(|_| !step.is_late()) {
            problems.note(made_earlier(handle, step, &steps[..index]));
        }
        if facts.may_upgrade {
            start = None;
            so_far.latest.values_mut().for_each(|latest| latest.to = None);
        }
        // Which hosted clusters a fleet holds is not known yet.
        if matches!(&facts.subject, Some(Subject::Fleet(fleet)) if fleet.kind == kinds::HOSTED_CLUSTER)
        {
            so_far.latest.extend(
                as_move(step).map(|all| (Subject::Cluster(Role::Hosted), Move { to: None, ..all })),
            );
        }
        if let Some(mut next) = as_move(step) {
            if let Some(why) =
                so_far.objection(&next, &steps[index..], start).filter(|_| !step.conditional)
            {
                problems.push(step.problem(&[step.key, "to"], why));
            }
            next.to = next.to.filter(|_| !step.conditional);
            so_far
                .unawaited
                .extend((!next.request.wait && !step.conditional).then(|| next.subject.clone()));
            so_far.latest.insert(next.subject.clone(), next);
        } else if let Some(Pause { subject, paused }) = &facts.pause {
            if *paused && !step.conditional {
                so_far.paused.insert(subject.clone());
            } else {
                so_far.paused.remove(subject);
            }
        } else if !facts.brief {
            // It may take as long as an upgrade does, and a command may do anything.
            so_far.unawaited.clear();
            so_far.paused.retain(|_| !facts.is_own_program());
        }
    }
    races(steps, flow, problems);
}

/// Refuses a name that no earlier step has given to a snapshot or a process.
fn made_earlier(handle: &Handle, step: &PlanStep, earlier: &[PlanStep]) -> Result<(), Problem> {
    if earlier
        .iter()
        .any(|one| one.facts.makes.as_ref().is_some_and(|made| made == handle || one.is_late()))
    {
        return Ok(());
    }
    let (key, name) = match handle {
        Handle::Snapshot(name) => ("snapshot", name),
        Handle::Process(name) => ("start", name),
    };
    Err(step.problem(
        &[step.key],
        format!("no `{key}` step before this one has the name `{name}`; correct it, or add one"),
    ))
}

/// Two branches of one `parallel` cannot both tell one thing what to be.
fn races(steps: &[PlanStep], flow: &Flow, problems: &mut Problems) {
    let parts = flow.parts();
    parts.iter().for_each(|part| races(steps, part, problems));
    let mut taken = BTreeMap::new();
    for (branch, part) in parts.iter().enumerate().filter(|_| matches!(flow, Flow::Parallel(_))) {
        for step in part.steps().into_iter().map(|id| &steps[id.0]).filter(|step| !step.conditional)
        {
            let claim = match (step.facts.action, &step.facts.subject) {
                // These all work the same machines.
                (Action::Upgrade | Action::Scale, Some(Subject::Nodes(_))) => None,
                (action @ (Action::Upgrade | Action::Scale), subject) => {
                    Some((action, subject, &step.facts.object))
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
