//! All that comes before a run's first write: the inventory, the checks and the question.

use anyhow::anyhow;

use super::{
    confirm::confirm,
    error::{JobError, JobResult},
    inventory,
    one_run::{Job, Prepared},
    plan_view,
    preview::Preview,
    saved_run::SavedRun,
    spec::Consent,
};
use crate::{
    journal::{Ending, ProviderKind},
    model::Release,
    provider::{self, Provider},
    run::{Inventory, InventoryError, LeaseError},
};

impl Job<'_> {
    /// Starts the clusters, and does everything up to the first write.
    pub(super) async fn prepare(&mut self, provider: &mut Provider) -> JobResult<Prepared> {
        let broken = |why: String| Ok(Prepared::Ended(Ending::Broken(why)));
        let taken = self.interrupts.unless(async {
            let api = provider.start(&mut self.draft).await?;
            anyhow::Ok(inventory::take(api, &mut self.draft, &self.plan).await)
        });
        let mut inventory = match taken.await {
            None => return Ok(Prepared::Ended(Ending::Interrupted)),
            Some(Err(error)) => return broken(format!("the run could not start: {error:#}")),
            Some(Ok(Err(error @ InventoryError::Unreadable { .. }))) => {
                return broken(error.to_string());
            }
            Some(Ok(inventory)) => Box::new(inventory.map_err(JobError::bad_input)?),
        };
        self.console.clear_status();
        inventory.default_target =
            self.draft.default_target().filter(|_| self.invocation.is_some());
        self.plan = self.draft.plan(provider.time_scale()).map_err(JobError::bad_input)?;
        if let Some(name) = self.guests.stray(&inventory.guests) {
            return Err(JobError::BadInput(anyhow!(
                "--guest-kubeconfig: this run has no hosted cluster `{name}`; give its HostedCluster's name"
            )));
        }
        if let Some(lease) = self.lease(&inventory).filter(|_| self.consent != Consent::DryRun) {
            match lease.check().await {
                Err(LeaseError::Api(error)) if error.is_transient() => {
                    return broken(error.to_string());
                }
                checked => checked.map_err(JobError::bad_input)?,
            }
        }
        if let Some(past) = &self.past {
            check_guests_remain(past, &inventory)?;
            // The rest was settled when the run began, unless it got no further.
            if past.record.world.hub().is_some() {
                return Ok(Prepared::Ready(inventory));
            }
        }
        let from = self.draft.explicit_from.then(|| self.draft.from());
        let from = from.transpose().map_err(JobError::bad_input)?;
        let releases = inventory::precheck(&inventory, &self.plan, from.as_ref())
            .map_err(JobError::bad_input)?;
        if provider.kind() != ProviderKind::Kubeconfig {
            return Ok(Prepared::Ready(inventory));
        }
        self.show_plan(&inventory, &releases);
        if self.consent == Consent::DryRun {
            let unused = provider::sandbox_only(&self.draft);
            self.console
                .print(&plan_view::values(&self.plan, &unused).map_err(JobError::bad_input)?);
        } else if self.consent == Consent::Given || !self.plan.writes() {
            return Ok(Prepared::Ready(inventory));
        }
        let preview = Preview::take(self, self.header(provider), &inventory);
        let preview = match self.interrupts.unless(preview).await {
            None => return Ok(Prepared::Ended(Ending::Interrupted)),
            Some(Err(error)) => return broken(format!("{error:#}")),
            Some(Ok(preview)) => preview,
        };
        preview.lines().iter().for_each(|line| self.console.print(line));
        if self.consent == Consent::DryRun {
            return preview.verdict().map(|()| Prepared::Ready(inventory));
        }
        match self.interrupts.unless(confirm(self.console, &self.plan)).await {
            Some(true) => Ok(Prepared::Ready(inventory)),
            Some(false) => Err(JobError::BadInput(anyhow!(
                "nothing was changed; answer `yes`, or pass --yes where nobody can be asked"
            ))),
            None => Ok(Prepared::Ended(Ending::Interrupted)),
        }
    }

    /// Prints which clusters the steps would change, and the steps.
    fn show_plan(&self, inventory: &Inventory, releases: &[Option<Release>]) {
        let hosted: String = inventory
            .guests
            .keys()
            .map(|at| format!("hosted cluster  {}/{}\n", at.namespace, at.name))
            .collect();
        let server = inventory.api.server();
        let id = inventory.cluster_id();
        let steps = plan_view::steps(&self.plan, releases);
        self.console
            .print(&format!("server          {server}\ncluster ID      {id}\n{hosted}{steps}"));
    }
}

/// Refuses to resume a run that has lost one of its hosted clusters.
fn check_guests_remain(past: &SavedRun, inventory: &Inventory) -> JobResult<()> {
    let mut known = past.record.world.clusters().filter_map(|one| one.hosted_by.as_ref());
    match known.find(|at| !inventory.guests.contains_key(at)) {
        Some(at) => Err(JobError::BadInput(anyhow!(
            "{at} is no longer among this run's clusters; put it back, or start a new run"
        ))),
        None => Ok(()),
    }
}
