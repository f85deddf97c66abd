//! `resume`: carries on a run from its journal.

use std::{collections::BTreeSet, path::PathBuf};

use anyhow::{Result, anyhow, ensure};

use super::{
    Failure, Outcome,
    args::{Access, Resume},
    e2e,
    existing::{self, Existing},
    output,
    signals::Interrupts,
    watch,
};
use crate::{
    journal::{Header, Invocation, ProviderKind, Recipe, Task},
    model::ClusterName,
    observe::learn_secret,
    plan::{Draft, Options, RuleFiles},
    provider::{self, Provider},
    report::Console,
    run::{Created, Lease, SavedRun, Session, identity},
};

pub async fn run(args: &Resume, console: &Console) -> Outcome {
    let mut past = SavedRun::read(&std::path::absolute(&args.folder)?)?;
    let invocation = past.record.header.invocation.clone();
    if past.finished {
        console.print("This run had ended, so there is nothing to carry on.");
        let verdict = output::conclude(&past.report(), &past.folder, console);
        if let Some(invocation) = invocation.filter(|run| matches!(run.task, Task::E2e(_))) {
            clear_up(args, &invocation, past, console).await;
        }
        return verdict;
    }
    let invocation = invocation.ok_or_else(|| anyhow!(gone(&past.record.header, args)))?;
    let existing = reach(args, &invocation).await?;
    let interrupts = Interrupts::listen().map_err(|error| Failure::Trouble(error.into()))?;
    let Task::E2e(recipe) = &invocation.task else {
        refuse_another(&existing, &past).await?;
        let session = Session::resume(past.record, &past.folder, console.clone())?;
        return watch::conduct(session, existing, &invocation.task, past.deeds, &interrupts).await;
    };
    let mut draft = Draft::load(&options(recipe, args, &mut past)?)?;
    let mut provider = Provider::Kubeconfig(existing.api.clone());
    let now = existing::sources(&draft, &draft.plan(provider.time_scale())?);
    let names: BTreeSet<_> = now.keys().chain(recipe.sources.keys()).collect();
    if let Some(name) = names.into_iter().find(|name| now.get(*name) != recipe.sources.get(*name)) {
        return Err(anyhow!(
            "{name} has changed since the run began; put it back, or start a new run"
        )
        .into());
    }
    refuse_another(&existing, &past).await?;
    // The first survey found these, and a second would find the cluster further on.
    for key in ["from", "nodePool"] {
        draft
            .vars
            .extend(past.record.header.vars.get(key).map(|value| (key.to_owned(), value.clone())));
    }
    draft.explicit_from = true;
    let mut job = e2e::job(draft, &provider, console, &interrupts)?;
    let folder = past.folder.clone();
    (job.cleans_up, job.guests, job.invocation, job.past) =
        (true, existing.guests, Some(invocation), Some(past));
    let report = job.conduct(&mut provider, &folder).await?;
    report
        .map(|report| report.verdict)
        .ok_or_else(|| Failure::Trouble(anyhow!("the run left no report")))
}

fn gone(header: &Header, args: &Resume) -> String {
    let what = match header.provider {
        ProviderKind::Kind => "kind cluster",
        ProviderKind::Sandbox => "sandbox",
        _ => "way into its cluster",
    };
    let seed = header.seed.map(|seed| format!(" with --seed {seed}")).unwrap_or_default();
    format!(
        "this run's {what} died with it, so it cannot be resumed; `uplevel check {}` judges what was recorded, or run it again{seed}",
        args.folder.display()
    )
}

/// Also moves to the run's working folder, if it is still there, since its paths start from it.
async fn reach(args: &Resume, invocation: &Invocation) -> Result<Existing> {
    let absolute =
        |(name, path): &(String, PathBuf)| Ok((name.clone(), std::path::absolute(path)?));
    let given = args.access.guest_kubeconfig.iter().map(absolute).collect::<Result<Vec<_>>>()?;
    let kubeconfig = args.kubeconfig.as_deref().map(std::path::absolute).transpose()?;
    std::env::set_current_dir(&invocation.folder).ok();
    let mut guest_kubeconfig = invocation.guest_kubeconfigs.clone();
    guest_kubeconfig.retain(|(name, _)| given.iter().all(|(other, _)| other != name));
    guest_kubeconfig.extend(given);
    let context =
        args.access.context.clone().or(kubeconfig.is_none().then(|| invocation.context.clone()));
    let kubeconfig = kubeconfig.unwrap_or(invocation.kubeconfig.clone());
    Existing::open(&kubeconfig, &Access { context, guest_kubeconfig }).await
}

async fn refuse_another(existing: &Existing, past: &SavedRun) -> Result<(), Failure> {
    // A run that never reached its cluster has nothing of it to confuse with another.
    let Some(hub) = past.record.world.hub().filter(|hub| hub.id.is_some() || hub.baselined) else {
        return Ok(());
    };
    let server = existing.api.server();
    let found = identity(&existing.api).await.map_err(|error| {
        Failure::Trouble(anyhow!(
            "cannot read the cluster at {server}: {error}; resume again once it answers"
        ))
    })?;
    match (&hub.id, found) {
        (Some(known), Some(found)) if *known == found => Ok(()),
        (Some(_), Some(_)) => Err(anyhow!("{server} is not the cluster that this run was on; pass that one's --kubeconfig").into()),
        _ => Err(anyhow!("nothing shows that {server} is this run's cluster; a run must be able to get the namespace `default`").into()),
    }
}

/// `--set` gives again what the journal could not keep, and changes nothing else.
fn options(recipe: &Recipe, args: &Resume, past: &mut SavedRun) -> Result<Options> {
    let pairs = &args.settings.pairs;
    let memory = &mut past.deeds.memory;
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
        existing: true,
        custom: Some(Vec::new()),
    })
}

/// The Lease goes last, so a run that still holds it was killed before it had tidied up.
async fn clear_up(args: &Resume, invocation: &Invocation, past: SavedRun, console: &Console) {
    let Ok(Existing { api, guests, .. }) = reach(args, invocation).await else { return };
    let lease = Lease::new(&api, &invocation.run);
    if !lease.is_held().await {
        return;
    }
    let way_in = |name: &ClusterName, hosted_by: Option<_>| match hosted_by {
        Some(at) => guests.api(&api, at, name),
        None => api.clone(),
    };
    let clusters = past.record.world.clusters().iter();
    let apis =
        clusters.map(|one| (one.name.clone(), way_in(&one.name, one.hosted_by.as_ref()))).collect();
    for why in Created(past.deeds.memory.created).delete(&apis).await {
        console.print(&format!("Left on the cluster: {why}"));
    }
    lease.release(true).await;
}
