//! Preflight ahead of the run, for `--dry-run` and before the confirmation. It only reads.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow};

use super::{
    error::{JobError, JobResult},
    one_run::Job,
    runner::Runner,
};
use crate::{
    analysis::plain,
    journal::{Action, Header, PreflightCheck, PreflightEffect, PreflightFinding},
    model::HumanDuration,
    observe::scrub_output,
    report::Console,
    run::{Inventory, ResumeState, RunCx, Session, Supplied},
};

/// The most characters of one finding that are shown.
const LONGEST_FINDING: usize = 1000;

/// What one step's preflight finds.
struct StepPreview {
    number: usize,
    name: String,
    /// Whether an earlier step might remove what was found.
    provisional: bool,
    found: Result<Vec<PreflightFinding>, String>,
}

/// What preflight finds for the first upgrade of each object. Later hops depend on that one.
pub struct Preview(Vec<StepPreview>);

impl Preview {
    /// Observes the clusters as the run would, into a journal that is thrown away.
    pub async fn take(job: &Job<'_>, header: Header, inventory: &Inventory) -> Result<Self> {
        let steps = &job.plan.steps;
        if steps.iter().all(|step| step.facts.action != Action::Upgrade) {
            return Ok(Self(Vec::new()));
        }
        let folder = tempfile::tempdir().context("cannot make a temporary folder; check TMPDIR")?;
        let header = Header { invocation: None, ..header };
        let session = Session::open(header, folder.path(), Console::silent())?;
        session.introduce(&inventory.hub, None);
        let past = ResumeState::default();
        let supplied = Supplied { machines: None, custom: &job.custom, lease: None };
        let mut runner = Runner::new(&job.plan, RunCx::new(&session, inventory, &past, supplied));
        runner.observe(&job.guests).await?;
        let reader = runner.cx.reader(runner.cx.deadline(HumanDuration::ZERO));

        let mut previews = Vec::new();
        let mut upgraded = BTreeSet::new();
        let mut changed = false;
        for (index, step) in steps.iter().enumerate() {
            let object =
                inventory.object_of(&step.facts).filter(|_| step.facts.action == Action::Upgrade);
            if object.is_some_and(|one| upgraded.insert(one)) && !step.is_late() {
                let mut found = step.body.preflight(reader).await.map_err(|why| why.to_string());
                if let Ok(found) = &mut found {
                    found.retain(|one| {
                        one.check != PreflightCheck::DEFAULT_TARGET || previews.is_empty()
                    });
                }
                let provisional = changed || !step.is_certain();
                previews.push(StepPreview {
                    number: index + 1,
                    name: step.name.clone(),
                    provisional,
                    found,
                });
            }
            changed |=
                !matches!(step.facts.action, Action::Upgrade | Action::Assert | Action::Probe)
                    || step.facts.object.is_some();
        }
        Ok(Self(previews))
    }

    /// The lines that follow the plan.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::from_iter((!self.0.is_empty()).then(|| "preflight".to_owned()));
        for StepPreview { number, name, provisional, found } in &self.0 {
            let outcome = match found.as_deref() {
                Ok([]) => ": nothing is in the way".into(),
                Ok(_) if *provisional => ", unless an earlier step changes this:".into(),
                Ok(_) => ":".into(),
                Err(why) => format!(": could not be checked: {why}"),
            };
            lines.push(format!("  {number}. {name}{outcome}"));
            for PreflightFinding { check, effect, missing, .. } in found.iter().flatten() {
                let effect = match effect {
                    PreflightEffect::Warns => "warning",
                    PreflightEffect::Allowed => "allowed",
                    PreflightEffect::Unseen => "unknown",
                    PreflightEffect::Blocks => "blocked",
                };
                let what = plain(&missing.to_string(), LONGEST_FINDING);
                lines.push(format!("     {effect} [{check}] {what}"));
            }
        }
        lines.iter().map(|line| scrub_output(line)).collect()
    }

    /// Fails as the run would, if preflight is sure to stop a step as things stand.
    pub fn verdict(&self) -> JobResult<()> {
        let certain = || self.0.iter().filter(|step| !step.provisional);
        let has = |step: &StepPreview, effect| {
            step.found.iter().flatten().any(|one| one.effect == effect)
        };
        if let Some(step) = certain().find(|step| has(step, PreflightEffect::Blocks)) {
            return Err(JobError::Blocked(anyhow!(
                "preflight would stop step {}; remove what is in the way, or add its check to the step's `allow`",
                step.number
            )));
        }
        match certain().find(|step| step.found.is_err() || has(step, PreflightEffect::Unseen)) {
            Some(step) => Err(JobError::CouldNotRun(anyhow!(
                "preflight could not check step {}",
                step.number
            ))),
            None => Ok(()),
        }
    }
}
