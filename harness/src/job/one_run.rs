//! One run on a provider's clusters: start them, take the inventory, run the steps, report.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use anyhow::anyhow;

use super::{
    error::{JobError, JobResult},
    interrupts::Interrupts,
    output,
    runner::Runner,
    saved_run::SavedRun,
    spec::Consent,
};
use crate::{
    analysis::{Report, Verdict},
    drivers,
    journal::{Ending, Header, Invocation, ProviderKind, View, World},
    model::{ClusterName, Time},
    observe::{Api, redact_vars, scrub_output},
    plan::{Draft, Plan},
    provider::Provider,
    report::Console,
    run::{
        Created, CustomStep, GuestFiles, Inventory, Lease, LeaseGuard, ResumeState, RunCx, Session,
        Supplied, save_evidence,
    },
};

/// One run of a plan, with all that it needs but its clusters.
pub struct Job<'a> {
    pub console: &'a Console,
    pub interrupts: &'a Interrupts,
    pub consent: Consent,
    /// Whether the clusters will be used again, so that what `apply` made must be taken away.
    pub cleans_up: bool,
    pub custom: BTreeMap<String, CustomStep>,
    pub guests: GuestFiles,
    /// How to reach the cluster again, if it is one that exists.
    pub invocation: Option<Invocation>,
    /// The run that this carries on.
    pub past: Option<SavedRun>,
    /// The command that makes this run again.
    pub command: Option<String>,
    pub started: Time,
    pub draft: Draft,
    pub plan: Plan,
}

/// How the preparations for a run ended.
pub enum Prepared {
    /// The steps may begin.
    Ready(Box<Inventory>),
    /// The run ends before its first step.
    Ended(Ending),
}

impl<'a> Job<'a> {
    /// Plans a run that asks nobody, on clusters that are thrown away afterwards.
    pub fn new(
        draft: Draft,
        provider: &Provider,
        console: &'a Console,
        interrupts: &'a Interrupts,
    ) -> JobResult<Self> {
        let plan = draft.plan(provider.time_scale()).map_err(JobError::bad_input)?;
        check_programs(&plan)?;
        // Secret values must be known before anything is printed.
        redact_vars(&mut plan.rules.vars.clone(), &plan.rules.rules);
        Ok(Self {
            console,
            interrupts,
            consent: Consent::Given,
            cleans_up: false,
            custom: BTreeMap::new(),
            guests: GuestFiles::default(),
            invocation: None,
            past: None,
            command: None,
            started: chrono::Utc::now(),
            draft,
            plan,
        })
    }

    /// The journal's header, with no secret in it.
    pub(super) fn header(&self, provider: &Provider) -> Header {
        let mut header = self.plan.header(provider.kind(), self.started);
        provider.describe(&mut header);
        if provider.kind() == ProviderKind::Sandbox {
            header.not_run = self.plan.not_run().into_iter().map(|(_, what)| what).collect();
        }
        redact_vars(&mut header.vars, &header.rules);
        header.steps.iter_mut().for_each(|step| step.name = scrub_output(&step.name));
        Header { invocation: self.invocation.clone(), command: self.command.clone(), ..header }
    }

    /// The Lease that the run must hold. A suite that only reads needs none, and nor do clusters
    /// that nobody else can reach.
    pub(super) fn lease(&self, inventory: &Inventory) -> Option<Lease> {
        self.invocation
            .as_ref()
            .filter(|_| self.plan.writes())
            .map(|run| Lease::new(&inventory.api, &run.run))
    }

    /// Starts the journal, or reopens that of the run which this carries on.
    fn open_session(
        &mut self,
        provider: &Provider,
        folder: &Path,
    ) -> JobResult<(Session, ResumeState)> {
        let console = self.console.clone();
        let opened = match self.past.take() {
            Some(past) => {
                Session::resume(past.record, folder, console).map(|session| (session, past.state))
            }
            None => Session::open(self.header(provider), folder, console)
                .map(|session| (session, ResumeState::default())),
        };
        opened.map_err(JobError::bad_input)
    }

    /// Makes the run, and writes its reports into `folder`. A dry run has no report.
    pub async fn run(
        &mut self,
        provider: &mut Provider,
        folder: &Path,
    ) -> JobResult<Option<Report>> {
        provider.log_into(folder);
        let prepared = self.prepare(provider).await?;
        let mut apis = BTreeMap::new();
        let mut created = Created::default();
        let mut left_standing = Vec::new();
        let mut lease_guard = LeaseGuard::default();
        let (session, ending) = match prepared {
            Prepared::Ready(_) if self.consent == Consent::DryRun => return Ok(None),
            Prepared::Ended(Ending::Broken(why))
                if self.consent == Consent::DryRun || self.past.is_some() =>
            {
                return Err(JobError::CouldNotRun(anyhow!(why)));
            }
            Prepared::Ended(ending) => {
                // Nobody agreed to a run that ends here, so it must not be resumed.
                self.invocation = None;
                (self.open_session(provider, folder)?.0, ending)
            }
            Prepared::Ready(inventory) => {
                let (session, past) = self.open_session(provider, folder)?;
                lease_guard.lease = self.lease(&inventory).map(Arc::new);
                let supplied = Supplied {
                    machines: provider.machines(),
                    custom: &self.custom,
                    lease: lease_guard.lease.clone(),
                };
                let mut runner =
                    Runner::new(&self.plan, RunCx::new(&session, &inventory, &past, supplied));
                let ending = match self
                    .interrupts
                    .unless(self.claim(&inventory, &session, &mut lease_guard))
                    .await
                {
                    Some(Ok(())) => self.run_steps(&mut runner, &mut lease_guard, provider).await,
                    Some(Err(ending)) => ending,
                    None => Ending::Interrupted,
                };
                apis = runner.cx.observers.apis();
                created = runner.cx.writer.created();
                left_standing =
                    drivers::left_standing(&runner.cx.writer, View::of(&session.recorder.world()));
                // A second interrupt gives up on the last entries, but still writes the reports.
                let ending = tokio::select! {
                    biased;
                    () = runner.finish(&ending) => ending,
                    () = self.interrupts.reach(if ending == Ending::Interrupted { 2 } else { 1 }) => Ending::Interrupted,
                };
                (session, ending)
            }
        };
        let world = session.recorder.world();
        let resumable = session.resumable();
        let mut report = session
            .close(ending.clone(), self.interrupts.reach(2))
            .await
            .map_err(JobError::could_not_run)?;
        let written = output::publish_run(&mut report, folder, folder, self.console);
        self.save_diagnostics(&report, &world, &apis, provider, folder).await;
        output::link_saved_files(&mut report, folder, self.console);
        self.interrupts.unless_twice(self.clean_up(&created, &apis, lease_guard)).await;
        if resumable && ending == Ending::Interrupted {
            let folder = folder.display();
            self.console.print(&format!(
                "Any upgrade that was begun goes on. To follow it again: uplevel resume {folder}"
            ));
        }
        left_standing.iter().for_each(|advice| self.console.print(advice));
        written.map(|_| Some(report))
    }

    /// Journals which cluster this is, and takes its Lease.
    async fn claim(
        &self,
        inventory: &Inventory,
        session: &Session,
        lease_guard: &mut LeaseGuard,
    ) -> Result<(), Ending> {
        session.introduce(&inventory.hub, None);
        let id = session.identify(&inventory.hub, &inventory.api).await;
        let id = id.map_err(|error| Ending::Broken(error.to_string()))?;
        lease_guard.begin(id).await.map_err(|error| Ending::Broken(error.to_string()))
    }

    /// Runs the steps and, after an interrupt, what is due of `finally`; but nothing once the
    /// clusters are lost.
    async fn run_steps(
        &self,
        runner: &mut Runner<'_>,
        lease_guard: &mut LeaseGuard,
        provider: &Provider,
    ) -> Ending {
        let steps = async {
            let ending = self.interrupts.unless(runner.run(&self.guests)).await;
            if ending.is_none() {
                runner.cx.session.report_early(Ending::Interrupted);
                self.interrupts.unless_twice(runner.run_finally()).await;
            }
            ending.unwrap_or(Ending::Interrupted)
        };
        tokio::select! {
            ending = steps => ending,
            why = lease_guard.lost() => Ending::Broken(why),
            why = provider.failure() => Ending::Broken(why),
        }
    }

    /// Deletes what the run created, where it should and safely can, and gives back the Lease.
    async fn clean_up(
        &self,
        created: &Created,
        apis: &BTreeMap<ClusterName, Api>,
        lease_guard: LeaseGuard,
    ) {
        let left = if lease_guard.was_lost() {
            created.0.iter().map(|(at, _)| format!("{at}: another run may be using it")).collect()
        } else if self.cleans_up {
            created.delete(apis).await
        } else {
            Vec::new()
        };
        left.iter().for_each(|why| self.console.print(&format!("Left on the cluster: {why}")));
        lease_guard.end().await;
    }

    /// Saves what will help to explain the verdict.
    async fn save_diagnostics(
        &self,
        report: &Report,
        world: &World,
        apis: &BTreeMap<ClusterName, Api>,
        provider: &Provider,
        folder: &Path,
    ) {
        let say = |line: String| self.console.print(&line);
        let evidence = self.interrupts.unless_twice(save_evidence(report, world, apis, folder));
        output::mention_evidence(evidence.await, self.console);
        let went_wrong = matches!(report.verdict, Verdict::Failed | Verdict::Inconclusive);
        match self.interrupts.unless_twice(provider.save_logs(folder, went_wrong)).await {
            Some(Ok(Some(saved))) if went_wrong => {
                say(format!("The logs of kubeadm and of the nodes are in {}", saved.display()))
            }
            Some(Err(error)) => {
                say(format!("The kind cluster's logs could not be saved: {error:#}"))
            }
            _ => {}
        }
    }
}

/// Refuses a plan that runs a program which is not installed, so that this is not found two hours
/// in. The linter does not check it, since it may run on another machine.
fn check_programs(plan: &Plan) -> JobResult<()> {
    let mut after_a_command = false;
    for step in &plan.steps {
        // An earlier command may build one that is named by its path.
        let missing =
            step.body.missing_program().filter(|name| !(after_a_command && name.contains('/')));
        if let Some(program) = missing.filter(|_| step.is_certain()) {
            let message =
                format!("there is no program `{program}`; install it, or correct its name");
            return Err(JobError::bad_input(step.problem(&[step.key], message)));
        }
        after_a_command |= step.facts.is_own_program();
    }
    Ok(())
}
