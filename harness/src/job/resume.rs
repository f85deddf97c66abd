//! `resume`: carries on a run from its journal.

use std::{collections::BTreeSet, path::PathBuf};

use anyhow::{Result, anyhow, ensure};

use super::{
    error::{JobError, JobResult},
    existing::{self, ExistingCluster},
    interrupts::Interrupts,
    one_run::Job,
    output,
    saved_run::SavedRun,
    spec::{ClusterAccess, ResumeSpec},
    watch,
};
use crate::{
    analysis::Verdict,
    journal::{Header, Invocation, ProviderKind, Recipe, Task},
    model::ClusterName,
    observe::learn_secret,
    plan::{Draft, Options, RuleFiles},
    provider::{self, Provider},
    report::Console,
    run::{Created, Lease, Session, identity},
    steps::STEPS,
};

/// Carries on a run or a watch. For one that had ended, it writes the reports again.
pub async fn run(spec: &ResumeSpec, console: &Console) -> JobResult<Verdict> {
    let folder = std::path::absolute(&spec.folder).map_err(JobError::bad_input)?;
    let mut past = SavedRun::read(&folder).map_err(JobError::bad_input)?;
    let invocation = past.record.header.invocation.clone();
    if past.finished {
        console.print("This run had ended, so there is nothing to carry on.");
        let verdict = output::publish_run(&mut past.report(), &past.folder, &past.folder, console);
        if let Some(invocation) = invocation.filter(|run| matches!(run.task, Task::E2e(_))) {
            finish_cleanup(spec, &invocation, past, console).await;
        }
        return verdict;
    }
    let invocation = invocation
        .ok_or_else(|| JobError::BadInput(anyhow!(why_not_resumable(&past.record.header, spec))))?;
    let existing = reconnect(spec, &invocation).await?;
    let interrupts = Interrupts::listen()?;
    let Task::E2e(recipe) = &invocation.task else {
        refuse_another_cluster(&existing, &past).await?;
        let session = Session::resume(past.record, &past.folder, console.clone())
            .map_err(JobError::bad_input)?;
        return watch::follow(session, existing, &invocation.task, past.state, &interrupts).await;
    };
    let options = options(recipe, spec, &mut past).map_err(JobError::BadInput)?;
    let mut draft = Draft::load(&options).map_err(JobError::bad_input)?;
    let mut provider = Provider::Kubeconfig(existing.api.clone());
    let plan = draft.plan(provider.time_scale()).map_err(JobError::bad_input)?;
    let now = existing::sources(&draft, &plan);
    let names: BTreeSet<_> = now.keys().chain(recipe.sources.keys()).collect();
    if let Some(name) = names.into_iter().find(|name| now.get(*name) != recipe.sources.get(*name)) {
        return Err(JobError::BadInput(anyhow!(
            "{name} has changed since the run began; put it back, or start a new run"
        )));
    }
    refuse_another_cluster(&existing, &past).await?;
    // The first inventory found these, and a second would find the cluster further on.
    for key in ["from", "nodePool"] {
        draft
            .vars
            .extend(past.record.header.vars.get(key).map(|value| (key.to_owned(), value.clone())));
    }
    draft.explicit_from = true;
    let mut job = Job::new(draft, &provider, console, &interrupts)?;
    job.cleans_up = true;
    job.guests = existing.guests;
    job.invocation = Some(invocation);
    job.past = Some(past);
    let report = job.run(&mut provider, &folder).await?;
    report
        .map(|report| report.verdict)
        .ok_or_else(|| JobError::CouldNotRun(anyhow!("the run left no report")))
}

/// Explains that a run's clusters are gone, and what can be done instead.
fn why_not_resumable(header: &Header, spec: &ResumeSpec) -> String {
    let what = match header.provider {
        ProviderKind::Kind => "kind cluster",
        ProviderKind::Sandbox => "sandbox",
        _ => "way into its cluster",
    };
    let seed = header.seed.map(|seed| format!(" with --seed {seed}")).unwrap_or_default();
    format!(
        "this run's {what} died with it, so it cannot be resumed; `uplevel check {}` judges what was recorded, or run it again{seed}",
        spec.folder.display()
    )
}

/// Opens the run's cluster again. It also moves to the run's working folder, if that is still
/// there, since the run's paths start from it.
async fn reconnect(spec: &ResumeSpec, invocation: &Invocation) -> JobResult<ExistingCluster> {
    let absolute =
        |(name, path): &(String, PathBuf)| Ok((name.clone(), std::path::absolute(path)?));
    let given = spec.guest_kubeconfigs.iter().map(absolute).collect::<Result<Vec<_>>>();
    let given = given.map_err(JobError::BadInput)?;
    let kubeconfig = spec
        .kubeconfig
        .as_deref()
        .map(std::path::absolute)
        .transpose()
        .map_err(JobError::bad_input)?;
    std::env::set_current_dir(&invocation.folder).ok();
    let mut guest_kubeconfigs = invocation.guest_kubeconfigs.clone();
    guest_kubeconfigs.retain(|(name, _)| given.iter().all(|(other, _)| other != name));
    guest_kubeconfigs.extend(given);
    let context = spec.context.clone().or(kubeconfig.is_none().then(|| invocation.context.clone()));
    let kubeconfig = kubeconfig.unwrap_or(invocation.kubeconfig.clone());
    ExistingCluster::open(&ClusterAccess { kubeconfig, context, guest_kubeconfigs }).await
}

/// Refuses a kubeconfig that does not lead to the cluster which the run was on.
async fn refuse_another_cluster(existing: &ExistingCluster, past: &SavedRun) -> JobResult<()> {
    // A run that never reached its cluster has nothing of it to confuse with another.
    let Some(hub) = past.record.world.hub().filter(|hub| hub.id.is_some() || hub.baselined) else {
        return Ok(());
    };
    let server = existing.api.server();
    let found = identity(&existing.api).await.map_err(|error| {
        JobError::CouldNotRun(anyhow!(
            "cannot read the cluster at {server}: {error}; resume again once it answers"
        ))
    })?;
    match (&hub.id, found) {
        (Some(known), Some(found)) if *known == found => Ok(()),
        (Some(_), Some(_)) => Err(JobError::BadInput(anyhow!(
            "{server} is not the cluster that this run was on; pass that one's --kubeconfig"
        ))),
        _ => Err(JobError::BadInput(anyhow!(
            "nothing shows that {server} is this run's cluster; a run must be able to get the namespace `default`"
        ))),
    }
}

/// What the run's plan was loaded from. `--set` gives again what the journal could not keep, and
/// changes nothing else.
fn options(recipe: &Recipe, spec: &ResumeSpec, past: &mut SavedRun) -> Result<Options> {
    let pairs = &spec.settings;
    let memory = &mut past.state.memory;
    let given = |name: &String| {
        let value = pairs.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.clone());
        let value = value.ok_or_else(|| anyhow!("`{name}` looks like a credential, so it was not kept; give it again with --set {name}=…"))?;
        learn_secret(&value);
        Ok::<_, anyhow::Error>(value)
    };
    for (name, _) in pairs {
        let withheld =
            recipe.settings.contains(&(name.clone(), None)) || memory.withheld.contains(name);
        ensure!(
            withheld,
            "--set {name}: a run keeps the variables that it began with; leave it out"
        );
    }
    for name in &memory.withheld {
        memory.saved.insert(name.clone(), given(name)?.into());
    }
    let settings = recipe
        .settings
        .iter()
        .map(|(name, kept)| Ok((name.clone(), kept.clone().map_or_else(|| given(name), Ok)?)));
    Ok(Options {
        profile: recipe.profile.clone(),
        suites: recipe.suites.clone(),
        rules: RuleFiles { added: recipe.rules.clone(), only: recipe.only_rules.clone() },
        to_image: recipe.to_image.clone(),
        settings: settings.collect::<Result<_>>()?,
        defaults: provider::defaults,
        steps: STEPS,
        existing: true,
        custom: Some(Vec::new()),
    })
}

/// Deletes what a run that had ended left behind. The Lease goes last, so a run that still holds it
/// was killed before it had tidied up.
async fn finish_cleanup(
    spec: &ResumeSpec,
    invocation: &Invocation,
    past: SavedRun,
    console: &Console,
) {
    let Ok(ExistingCluster { api, guests, .. }) = reconnect(spec, invocation).await else { return };
    let lease = Lease::new(&api, &invocation.run);
    if !lease.is_held().await {
        return;
    }
    let way_in = |name: &ClusterName, hosted_by: Option<_>| match hosted_by {
        Some(at) => guests.api(&api, at, name),
        None => api.clone(),
    };
    let clusters = past.record.world.clusters();
    let apis =
        clusters.map(|one| (one.name.clone(), way_in(&one.name, one.hosted_by.as_ref()))).collect();
    for why in Created(past.state.memory.created).delete(&apis).await {
        console.print(&format!("Left on the cluster: {why}"));
    }
    lease.release(true).await;
}
