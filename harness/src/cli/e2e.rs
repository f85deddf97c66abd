//! `e2e`: plan, start, survey, run, report.

use std::{io::IsTerminal, path::Path};

use anyhow::anyhow;

use super::{Failure, Outcome, args::E2e, output, plan_view, signals::Interrupts};
use crate::{
    journal::{Ending, Header, ProviderKind},
    model::{Role, Time},
    plan::{Draft, Goal, Plan, Subject},
    provider::Provider,
    report::{Console, Verdict},
    run::{Created, Runner, Session, Survey, SurveyError, save_evidence},
};

struct Job<'a> {
    args: &'a E2e,
    console: &'a Console,
    interrupts: Interrupts,
    started: Time,
    draft: Draft,
    plan: Plan,
}

pub async fn run(args: E2e, console: &Console) -> Outcome {
    let existing = args.kubeconfig.is_some();
    let mut draft =
        Draft::load(&args.clusters.options(&args.suite, args.judging.files(), existing))?;
    let mut provider = match &args.kubeconfig {
        Some(path) => Provider::kubeconfig(path, args.context.as_deref()).await?,
        None => Provider::own(&mut draft, &args.clusters.sandbox(), console)?,
    };
    let plan = draft.plan(provider.time_scale())?;
    let folder = output::folder(args.judging.artifacts.as_deref(), &plan.profile)?;
    if !existing {
        refuse_standstill(&draft, &plan)?;
        if args.dry_run {
            console.print(&format!(
                "profile {}, {}\n{}\n{}",
                plan.profile,
                provider.place(),
                plan_view::steps(&plan, &[]),
                plan_view::values(&plan)?
            ));
            return Ok(Verdict::Passed);
        }
    }
    let interrupts = Interrupts::listen().map_err(|error| Failure::Trouble(error.into()))?;
    let mut job =
        Job { args: &args, console, interrupts, started: chrono::Utc::now(), draft, plan };
    let outcome = job.conduct(&mut provider, &folder).await;
    if let Some(path) =
        provider.export(None).ok().flatten().filter(|_| args.keep && outcome.is_ok())
    {
        console
            .print(&format!("It all stays up until Ctrl-C: export KUBECONFIG={}", path.display()));
        job.interrupts.unless(provider.failure()).await;
    }
    provider.stop().await;
    outcome
}

/// The survey would find this too, but only after the clusters had started.
fn refuse_standstill(draft: &Draft, plan: &Plan) -> Result<(), Failure> {
    let from = draft.from()?;
    match plan.steps.iter().find_map(|step| step.body.goal()) {
        Some(Goal::Version(to)) if *to == from => {
            Err(anyhow!("the cluster starts at {from}, so there is nothing to upgrade; choose another --from or --to").into())
        }
        _ => Ok(()),
    }
}

impl Job<'_> {
    fn header(&self, provider: &Provider) -> Header {
        let mut header = self.plan.header(provider.kind(), self.started);
        provider.describe(&mut header);
        header
    }

    async fn conduct(&mut self, provider: &mut Provider, folder: &Path) -> Outcome {
        let prepared = self.prepare(provider).await?;
        let header = self.header(provider);
        let open = || Session::open(header.clone(), folder, self.console.clone());
        let (mut apis, mut created) = Default::default();
        let (session, ending) = match prepared {
            Ok(_) if self.args.dry_run => {
                self.console.print(&plan_view::values(&self.plan)?);
                return Ok(Verdict::Passed);
            }
            Err(Ending::Broken(why)) if self.args.dry_run => {
                return Err(Failure::Trouble(anyhow!(why)));
            }
            Err(ending) => (open()?, ending),
            Ok(survey) => {
                let session = open()?;
                let mut runner = Runner::new(&self.plan, &survey, &session, provider.machines());
                let ending = tokio::select! {
                    ending = self.interrupts.unless(runner.run(&header)) => ending.unwrap_or(Ending::Interrupted),
                    why = provider.failure() => Ending::Broken(why),
                };
                (apis, created) = (runner.apis(), std::mem::take(&mut runner.created));
                // A second interrupt gives up on the last entries, but still writes the reports.
                let ending = tokio::select! {
                    () = runner.finish(&ending) => ending,
                    () = self.interrupts.reach(if ending == Ending::Interrupted { 2 } else { 1 }) => Ending::Interrupted,
                };
                (session, ending)
            }
        };
        let world = session.recorder.world();
        let report = session.close(ending).await.map_err(Failure::Trouble)?;
        let outcome = output::conclude(&report, folder, self.console);
        match self.interrupts.unless(save_evidence(&report, &world, &apis, folder)).await {
            Some(Ok(Some(saved))) => self.console.print(&format!(
                "The objects, events and logs along the chains are in {}",
                saved.display()
            )),
            Some(Err(error)) => {
                self.console.print(&format!("The evidence could not be saved: {error}"))
            }
            _ => {}
        }
        let went_wrong = matches!(report.verdict, Verdict::Failed | Verdict::Inconclusive);
        match self.tidy_up(provider.save_logs(folder, went_wrong)).await {
            Some(Ok(Some(saved))) if went_wrong => self
                .console
                .print(&format!("The logs of kubeadm and of the nodes are in {}", saved.display())),
            Some(Err(error)) => self
                .console
                .print(&format!("The kind cluster's logs could not be saved: {error:#}")),
            _ => {}
        }
        // The run's own clusters are about to go, or are kept to be looked at.
        if provider.kind() == ProviderKind::Kubeconfig {
            let left = self.tidy_up(Created::delete(&created, &apis)).await;
            for why in left.into_iter().flatten() {
                self.console.print(&format!("Left on the cluster: {why}"));
            }
        }
        outcome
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
        let hosted = survey
            .hosted_cluster
            .as_ref()
            .map(|cluster| format!("hosted cluster  {}/{}\n", cluster.namespace, cluster.name));
        let (server, id, steps) =
            (&survey.api.server, survey.cluster_id(), plan_view::steps(&self.plan, &releases));
        self.console.print(&format!(
            "server          {server}\ncluster ID      {id}\n{}{steps}",
            hosted.unwrap_or_default()
        ));
        if self.args.yes
            || self.args.dry_run
            || !self.plan.steps.iter().any(|step| step.body.writes())
        {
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
