//! One run on a provider's clusters: start, survey, run, report.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use anyhow::anyhow;

use super::{Failure, output, plan_view, signals::Interrupts};
use crate::{
    journal::{Ending, Header, Invocation, World},
    model::{ClusterName, Time},
    observe::{Api, redact_vars, scrub_output},
    plan::{Draft, Plan},
    provider::Provider,
    report::{Console, Report, Verdict},
    run::{
        Created, CustomStep, GuestFiles, Inventory, Lease, LeaseGuard, ResumeState, Runner,
        SavedRun, Session, save_evidence,
    },
};

/// What to do before the first write to a cluster that exists.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Consent {
    Ask,
    Given,
    /// Show the plan, and stop.
    DryRun,
}

pub struct Job<'a> {
    pub console: &'a Console,
    pub interrupts: &'a Interrupts,
    pub consent: Consent,
    /// Whether the clusters will be used again, so that what `apply` made must be taken away.
    pub cleans_up: bool,
    pub custom: BTreeMap<String, CustomStep>,
    pub guests: GuestFiles,
    /// On a cluster that exists.
    pub invocation: Option<Invocation>,
    /// The run that this carries on.
    pub past: Option<SavedRun>,
    /// The one that makes this run again.
    pub command: Option<String>,
    pub started: Time,
    pub draft: Draft,
    pub plan: Plan,
}

impl Job<'_> {
    fn header(&self, provider: &Provider) -> Header {
        let mut header = self.plan.header(provider.kind(), self.started);
        provider.describe(&mut header);
        redact_vars(&mut header.vars, &header.rules);
        header.steps.iter_mut().for_each(|step| step.name = scrub_output(&step.name));
        Header { invocation: self.invocation.clone(), command: self.command.clone(), ..header }
    }

    /// A suite that only looks needs none, and nor do clusters that nobody else can reach.
    pub(super) fn lease(&self, inventory: &Inventory) -> Option<Lease> {
        let writes = self.plan.steps.iter().any(|step| step.body.writes());
        self.invocation.as_ref().filter(|_| writes).map(|run| Lease::new(&inventory.api, &run.run))
    }

    fn open(
        &mut self,
        provider: &Provider,
        folder: &Path,
    ) -> Result<(Session, ResumeState), Failure> {
        let console = self.console.clone();
        Ok(match self.past.take() {
            Some(past) => (Session::resume(past.record, folder, console)?, past.deeds),
            None => {
                (Session::open(self.header(provider), folder, console)?, ResumeState::default())
            }
        })
    }

    /// A dry run has no report.
    pub async fn conduct(
        &mut self,
        provider: &mut Provider,
        folder: &Path,
    ) -> Result<Option<Report>, Failure> {
        provider.log_into(folder);
        let prepared = self.prepare(provider).await?;
        let mut apis = BTreeMap::new();
        let mut created = Created::default();
        let mut lease_guard = LeaseGuard::default();
        let (session, ending) = match prepared {
            Ok(_) if self.consent == Consent::DryRun => {
                self.console.print(&plan_view::values(&self.plan)?);
                return Ok(None);
            }
            Err(Ending::Broken(why)) if self.consent == Consent::DryRun || self.past.is_some() => {
                return Err(Failure::Trouble(anyhow!(why)));
            }
            Err(ending) => {
                // Nobody agreed to a run that ends here, so it must not be resumed.
                self.invocation = None;
                (self.open(provider, folder)?.0, ending)
            }
            Ok(inventory) => {
                let (session, past) = self.open(provider, folder)?;
                let mut runner = Runner::new(
                    &self.plan,
                    &inventory,
                    &session,
                    provider.machines(),
                    &self.custom,
                    past,
                );
                runner.lease = self.lease(&inventory).map(Arc::new);
                lease_guard.lease = runner.lease.clone();
                let ending = match self
                    .interrupts
                    .unless(self.claim(&inventory, &session, &mut lease_guard))
                    .await
                {
                    Some(Ok(())) => self.drive(&mut runner, &mut lease_guard, provider).await,
                    Some(Err(why)) => Ending::Broken(why),
                    None => Ending::Interrupted,
                };
                (apis, created) = (runner.clusters.apis(), runner.created.borrow().clone());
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
        let resumable = session.header.invocation.is_some();
        let report = session.close(ending.clone()).await.map_err(Failure::Trouble)?;
        let written = output::conclude(&report, folder, self.console);
        self.save(&report, (&world, &apis), provider, folder).await;
        self.interrupts.unless_twice(self.leave(&created, &apis, lease_guard)).await;
        if resumable && ending == Ending::Interrupted {
            let folder = folder.display();
            self.console.print(&format!(
                "Any upgrade that was begun goes on. To follow it again: uplevel resume {folder}"
            ));
        }
        written.map(|_| Some(report))
    }

    /// Journals which cluster this is, and takes its Lease.
    async fn claim(
        &self,
        inventory: &Inventory,
        session: &Session,
        lease_guard: &mut LeaseGuard,
    ) -> Result<(), String> {
        session.introduce(&inventory.hub, None);
        let id = session.identify(&inventory.hub, &inventory.api).await?;
        lease_guard.begin(id).await.map_err(|error| error.to_string())
    }

    /// Runs the steps and, after an interrupt, what is due of `finally`; but nothing once the
    /// clusters are lost.
    async fn drive(
        &self,
        runner: &mut Runner<'_>,
        lease_guard: &mut LeaseGuard,
        provider: &Provider,
    ) -> Ending {
        let steps = async {
            let ending = self.interrupts.unless(runner.run(&self.guests)).await;
            if ending.is_none() {
                runner.session.report_early(Ending::Interrupted);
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

    async fn leave(
        &self,
        created: &Created,
        apis: &BTreeMap<ClusterName, Api>,
        lease_guard: LeaseGuard,
    ) {
        let left = match lease_guard.was_lost() {
            true => created
                .0
                .iter()
                .map(|(at, _)| format!("{at}: another run may be using it"))
                .collect(),
            false if self.cleans_up => created.delete(apis).await,
            false => Vec::new(),
        };
        left.iter().for_each(|why| self.console.print(&format!("Left on the cluster: {why}")));
        lease_guard.end().await;
    }

    /// Saves what will help to explain the verdict.
    async fn save(
        &self,
        report: &Report,
        (world, apis): (&World, &BTreeMap<ClusterName, Api>),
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
