//! All that comes before a run's first write: checks, the survey, and the question.

use std::io::IsTerminal;

use anyhow::anyhow;

use super::{
    Failure,
    job::{Consent, Job},
    plan_view,
};
use crate::{
    journal::{Ending, ProviderKind},
    model::Role,
    plan::{Body, Plan, Subject},
    provider::Provider,
    report::Console,
    run::{Inventory, InventoryError, LeaseError, find_program},
};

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
    /// Everything up to the first write. The inner error is a run that ends before it begins.
    pub(super) async fn prepare(
        &mut self,
        provider: &mut Provider,
    ) -> Result<Result<Inventory, Ending>, Failure> {
        let draft = &mut self.draft;
        let plan = &self.plan;
        let surveyed = self.interrupts.unless(async {
            let api = provider
                .start(draft)
                .await
                .map_err(|error| format!("the run could not start: {error:#}"))?;
            Ok(Inventory::take(api, draft, plan).await)
        });
        let inventory = match surveyed.await {
            None => return Ok(Err(Ending::Interrupted)),
            Some(Err(why)) => return Ok(Err(Ending::Broken(why))),
            Some(Ok(Err(error @ InventoryError::Unreadable { .. }))) => {
                return Ok(Err(Ending::Broken(error.to_string())));
            }
            Some(Ok(inventory)) => inventory?,
        };
        self.console.clear_status();
        self.plan = self.draft.plan(provider.time_scale())?;
        if let Some(name) = self.guests.stray(&inventory.guests) {
            return Err(anyhow!("--guest-kubeconfig: this run has no hosted cluster `{name}`; give its HostedCluster's name").into());
        }
        if let Some(lease) = self.lease(&inventory).filter(|_| self.consent != Consent::DryRun) {
            match lease.check().await {
                Err(LeaseError::Api(error)) if error.passing() => {
                    return Ok(Err(Ending::Broken(error.to_string())));
                }
                checked => checked?,
            }
        }
        if let Some(past) = &self.past {
            let known =
                past.record.world.clusters().iter().filter_map(|one| one.hosted_by.as_ref());
            if let Some(at) = known.into_iter().find(|at| !inventory.guests.contains_key(at)) {
                return Err(anyhow!(
                    "{at} is no longer among this run's clusters; put it back, or start a new run"
                )
                .into());
            }
            // The rest was settled when the run began, unless it got no further.
            if past.record.world.hub().is_some() {
                return Ok(Ok(inventory));
            }
        }
        let from = self.draft.explicit_from.then(|| self.draft.from()).transpose()?;
        let releases = inventory.precheck(&self.plan, from.as_ref())?;
        if provider.kind() != ProviderKind::Kubeconfig {
            return Ok(Ok(inventory));
        }
        let hosted: String = inventory
            .guests
            .keys()
            .map(|at| format!("hosted cluster  {}/{}\n", at.namespace, at.name))
            .collect();
        let server = inventory.api.server();
        let id = inventory.cluster_id();
        let steps = plan_view::steps(&self.plan, &releases);
        self.console
            .print(&format!("server          {server}\ncluster ID      {id}\n{hosted}{steps}"));
        if self.consent != Consent::Ask || !self.plan.steps.iter().any(|step| step.body.writes()) {
            return Ok(Ok(inventory));
        }
        match self.interrupts.unless(confirm(self.console, &self.plan)).await {
            Some(true) => Ok(Ok(inventory)),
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
