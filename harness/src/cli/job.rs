//! One run on a provider's clusters: start, survey, run, report.

use std::{collections::BTreeMap, io::IsTerminal, path::Path};

use anyhow::anyhow;

use super::{Failure, output, plan_view, signals::Interrupts};
use crate::{
    journal::{Ending, Header, ProviderKind, World},
    model::{ClusterName, Role, Time},
    observe::{Api, redact_vars},
    plan::{Body, Draft, Plan, Subject},
    provider::Provider,
    report::{Console, Report, Verdict},
    run::{Created, CustomStep, Runner, Session, Survey, SurveyError, find_program, save_evidence},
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
    pub started: Time,
    pub draft: Draft,
    pub plan: Plan,
}

/// A missing program should not be found two hours in. It is not the linter's business, which
/// may run on another machine.
pub fn check_programs(plan: &Plan) -> Result<(), Failure> {
    let commands = plan.steps.iter().filter_map(|step| {
        if let Body::Run(command) = &step.body { Some((step, command)) } else { None }
    });
    for (index, (step, command)) in commands.enumerate() {
        let program = &command.words[0];
        // An earlier command may build it.
        let certain =
            !step.conditional && !step.is_late() && (index == 0 || !program.contains('/'));
        if certain && find_program(command).is_none() {
            return Err(step
                .problem(
                    &["run"],
                    format!("there is no program `{program}`; install it, or correct its name"),
                )
                .into());
        }
    }
    Ok(())
}

impl Job<'_> {
    fn header(&self, provider: &Provider) -> Header {
        let mut header = self.plan.header(provider.kind(), self.started);
        provider.describe(&mut header);
        redact_vars(&mut header);
        header
    }

    /// A dry run has no report.
    pub async fn conduct(
        &mut self,
        provider: &mut Provider,
        folder: &Path,
    ) -> Result<Option<Report>, Failure> {
        let prepared = self.prepare(provider).await?;
        let header = self.header(provider);
        let open = || Session::open(header.clone(), folder, self.console.clone());
        let (mut apis, mut created) = Default::default();
        let (session, ending) = match prepared {
            Ok(_) if self.consent == Consent::DryRun => {
                self.console.print(&plan_view::values(&self.plan)?);
                return Ok(None);
            }
            Err(Ending::Broken(why)) if self.consent == Consent::DryRun => {
                return Err(Failure::Trouble(anyhow!(why)));
            }
            Err(ending) => (open()?, ending),
            Ok(survey) => {
                let session = open()?;
                let mut runner =
                    Runner::new(&self.plan, &survey, &session, provider.machines(), &self.custom);
                let ending = tokio::select! {
                    ending = self.interrupts.unless(runner.run(&header)) => ending.unwrap_or(Ending::Interrupted),
                    why = provider.failure() => Ending::Broken(why),
                };
                if ending == Ending::Interrupted {
                    self.tidy_up(runner.tidy()).await;
                }
                (apis, created) = (runner.apis(), runner.created.take());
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
        let report = session.close(ending).await.map_err(Failure::Trouble)?;
        let written = output::conclude(&report, folder, self.console);
        self.save(&report, (&world, &apis), provider, folder).await;
        if self.cleans_up {
            for why in self.tidy_up(Created::delete(&created, &apis)).await.into_iter().flatten() {
                self.console.print(&format!("Left on the cluster: {why}"));
            }
        }
        written.map(|_| Some(report))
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
        match self.interrupts.unless(save_evidence(report, world, apis, folder)).await {
            Some(Ok(Some(saved))) => say(format!(
                "The objects, events and logs along the chains are in {}",
                saved.display()
            )),
            Some(Err(error)) => say(format!("The evidence could not be saved: {error}")),
            _ => {}
        }
        let went_wrong = matches!(report.verdict, Verdict::Failed | Verdict::Inconclusive);
        match self.tidy_up(provider.save_logs(folder, went_wrong)).await {
            Some(Ok(Some(saved))) if went_wrong => {
                say(format!("The logs of kubeadm and of the nodes are in {}", saved.display()))
            }
            Some(Err(error)) => {
                say(format!("The kind cluster's logs could not be saved: {error:#}"))
            }
            _ => {}
        }
    }

    /// Runs `work` unless there is a second interrupt: tidying up is what the first one asks for.
    async fn tidy_up<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            done = work => Some(done),
            () = self.interrupts.reach(2) => None,
        }
    }

    /// Everything up to the first write. The inner error is a run that ends before it begins.
    async fn prepare(
        &mut self,
        provider: &mut Provider,
    ) -> Result<Result<Survey, Ending>, Failure> {
        let (draft, plan) = (&mut self.draft, &self.plan);
        let surveyed = self.interrupts.unless(async {
            let api = provider
                .start(draft)
                .await
                .map_err(|error| format!("the run could not start: {error:#}"))?;
            Ok(Survey::take(api, draft, plan).await)
        });
        let survey = match surveyed.await {
            None => return Ok(Err(Ending::Interrupted)),
            Some(Err(why)) => return Ok(Err(Ending::Broken(why))),
            Some(Ok(Err(error @ SurveyError::Unreadable { .. }))) => {
                return Ok(Err(Ending::Broken(error.to_string())));
            }
            Some(Ok(survey)) => survey?,
        };
        self.console.clear_status();
        self.plan = self.draft.plan(provider.time_scale())?;
        let from = self.draft.explicit_from.then(|| self.draft.from()).transpose()?;
        let releases = survey.vet(&self.plan, from.as_ref())?;
        if provider.kind() != ProviderKind::Kubeconfig {
            return Ok(Ok(survey));
        }
        let hosted: String = survey
            .guests
            .keys()
            .map(|at| format!("hosted cluster  {}/{}\n", at.namespace, at.name))
            .collect();
        let (server, id, steps) =
            (&survey.api.server, survey.cluster_id(), plan_view::steps(&self.plan, &releases));
        self.console
            .print(&format!("server          {server}\ncluster ID      {id}\n{hosted}{steps}"));
        if self.consent != Consent::Ask || !self.plan.steps.iter().any(|step| step.body.writes()) {
            return Ok(Ok(survey));
        }
        match self.interrupts.unless(confirm(self.console, &self.plan)).await {
            Some(true) => Ok(Ok(survey)),
            Some(false) => Err(anyhow!(
                "nothing was changed; answer `yes`, or pass --yes where nobody can be asked"
            )
            .into()),
            None => Ok(Err(Ending::Interrupted)),
        }
    }
}

async fn confirm(console: &Console, plan: &Plan) -> bool {
    let hub = plan
        .steps
        .iter()
        .any(|step| step.body.writes() && step.body.subject() == Some(Subject::Cluster(Role::Hub)));
    let scope = if hub && plan.hosted { ", the hub included," } else { "" };
    console.print(&format!(
        "This changes the cluster{scope} and an upgrade cannot be undone. Go ahead? [yes/no]"
    ));
    let read = tokio::task::spawn_blocking(|| {
        let mut answer = String::new();
        std::io::stdin().read_line(&mut answer).map(|_| answer)
    });
    // An open pipe that nobody writes to would otherwise hang a CI job.
    let patience =
        std::time::Duration::from_secs(if std::io::stdin().is_terminal() { 3600 } else { 5 });
    let answer = tokio::time::timeout(patience, read).await;
    matches!(answer, Ok(Ok(Ok(answer))) if matches!(&*answer.trim().to_lowercase(), "y" | "yes"))
}
