//! Turns a profile's variables into the sandbox's settings. docs/reference/sandbox.md describes each.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::{need::Need, sandbox_machines, vars};
use crate::{
    model::{HumanDuration, Role, TimeScale, Version},
    plan::{Draft, ProviderName},
    report::Console,
    run::Goal,
    sandbox::{self, Binaries, BrokenImages, Chosen, Fate, Model, Releases, Settings},
};

/// The least that a time limit is shortened to. Shorter limits would be missed on a busy machine.
const SHORTEST_LIMIT: HumanDuration = HumanDuration::seconds(10);
/// The most hosted clusters in a sandbox. Each is four more servers on this machine.
const MOST_GUESTS: usize = 10;
/// The most nodes of any one sort.
const MOST_NODES: usize = 100;

/// What varies between two sandboxes of one profile.
pub struct SandboxOptions {
    pub seed: u64,
    pub fault: Option<Chosen>,
}

/// The sandbox's variables, with their default values.
pub fn defaults() -> Value {
    json!({
        "hostedCluster": "", "hostedClusters": 1, "crds": "", "binaries": "", "mirror": "",
        "masters": 3, "workers": 3, "replicas": 2, "spareHosts": 4, "upgradeType": "InPlace",
        "installing": false, "newestHosted": "4.21", "speedup": 180, "apiServerFlags": "",
        "unmodelled": "", "missingImages": "", "crashingImages": "", "failingImages": "",
    })
}

/// How the variable `speedup` shortens time limits.
pub fn time_scale(draft: &Draft) -> Result<TimeScale> {
    Ok(TimeScale {
        factor: draft.parse::<std::num::NonZeroU32>("speedup")?.get(),
        floor: SHORTEST_LIMIT,
    })
}

/// Finds what a sandbox has and lacks on this machine.
pub fn examine() -> Vec<Need> {
    let binaries = match Binaries::of_environment().examine() {
        Ok(found) => Need::Met(found),
        Err(why) => Need::Unmet(format!("{why:#}")),
    };
    let scratch = match sandbox::Scratch::new() {
        Ok(_) => Need::Met("a temporary folder".into()),
        Err(error) => Need::Unmet(format!("no temporary folder can be made ({error}): set TMPDIR")),
    };
    vec![binaries, scratch]
}

/// Refuses a version that the sandbox cannot run.
fn runnable(version: Version) -> Result<Version> {
    ensure!(
        sandbox::supported(&version),
        "the sandbox runs 4.18 to 4.21, not {version}; choose one of those, or use --kubeconfig"
    );
    Ok(version)
}

/// The name of an object that the sandbox creates, which it also hands back to the draft.
fn name(draft: &mut Draft, key: &str, default: &str) -> Result<String> {
    let name = draft.text(key).unwrap_or_else(|| default.to_owned());
    let label = name.len() <= 40
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    ensure!(
        label && name.trim_matches('-') == name,
        "{key}={name}: use up to 40 lower-case letters, digits and inner hyphens"
    );
    draft.vars.insert(key.to_owned(), name.as_str().into());
    Ok(name)
}

/// Checks the variables, and makes the settings. It also gives the draft a pullspec for every
/// version that its steps name.
pub fn configure(
    draft: &mut Draft,
    scale: TimeScale,
    options: &SandboxOptions,
    console: &Console,
) -> Result<Settings> {
    if let Some(Chosen { known, .. }) =
        options.fault.filter(|chosen| chosen.known.needs_hosted && !draft.hosted)
    {
        bail!("the fault `{}` needs a hosted cluster; use --profile hypershift", known.name);
    }
    let hosted_cluster = name(draft, "hostedCluster", "hosted")?;
    let node_pool = name(draft, "nodePool", "workers")?;

    let plain = draft.is_plain();
    let runnable =
        |version| if plain { sandbox_machines::runnable(&version) } else { runnable(version) };
    let unmodelled = draft.text("unmodelled").unwrap_or_default();
    ensure!(
        !plain
            || (options.fault.is_none()
                && unmodelled.is_empty()
                && !draft.parse::<bool>("installing")?),
        "faults, `unmodelled` and `installing` are about OpenShift's operators, and plain Kubernetes has none; use --profile openshift"
    );
    let from = runnable(draft.from()?)?;
    let mut releases = Releases { named: draft.releases.clone(), offered: Vec::new() };
    let plan = draft.plan(scale)?;
    let goals = plan.steps.iter().filter_map(|step| step.goal().cloned());
    for goal in goals.chain(draft.to().ok()) {
        let version = match goal {
            Goal::Version(version) => runnable(version)?,
            // An image that cannot be pulled is a fair thing to test.
            Goal::Image(image) => match releases.pull(image.as_str()) {
                Some(payload) => payload.version,
                None => continue,
            },
        };
        if let Some(image) = releases.of(&version).image.parse().ok().filter(|_| !plain) {
            draft.releases.entry(version.clone()).or_insert(image);
        }
        releases.offered.push(version);
    }
    let count = |key, least| vars::count(draft, key, least..=MOST_NODES);

    let mut images = BrokenImages::default();
    for (key, fate) in [
        ("missingImages", Fate::Missing),
        ("crashingImages", Fate::Crashes),
        ("failingImages", Fate::Fails),
    ] {
        images.add(fate, &draft.text(key).unwrap_or_default());
    }
    let usual = Binaries::of_environment();
    let settings = Settings {
        from,
        releases,
        binaries: Binaries {
            folder: draft.path("binaries").or(usual.folder),
            mirror: draft.text("mirror").or(usual.mirror),
            cache: usual.cache,
            progress: console.bars(),
        },
        crds: draft
            .path("crds")
            .map(|folder| sandbox::read_crds(&folder))
            .transpose()?
            .unwrap_or_default(),
        seed: options.seed,
        fault: options
            .fault
            .filter(|chosen| chosen.strikes(options.seed))
            .map(|chosen| chosen.fault),
        api_outage: plan.api_budget(Role::Hub, false).duration() + Duration::from_secs(3),
        api_server_flags: draft.text("apiServerFlags").unwrap_or_default(),
        outer_hub: None,
        masters: count("masters", 1)?,
        workers: count("workers", 0)?,
        installing: draft.parse("installing")?,
        hosted: draft.hosted,
        hosted_cluster,
        node_pool,
        hosted_clusters: vars::count(draft, "hostedClusters", 1..=MOST_GUESTS)?,
        replicas: count("replicas", 1)?,
        spare_hosts: count("spareHosts", 0)?,
        upgrade_type: draft.parse("upgradeType")?,
        newest_hosted: draft.parse("newestHosted")?,
        unmodelled: unmodelled.parse()?,
        images,
    };
    ensure!(
        !settings.hosted || settings.newest_hosted.minor() >= settings.from.minor(),
        "newestHosted is older than `from`; raise it"
    );
    for model in settings.unmodelled.iter() {
        can_leave_out(model, draft, options.fault)?;
    }
    settings.check()?;
    Ok(settings)
}

/// Refuses to leave out a model that would not run anyway, or that the fault needs.
fn can_leave_out(model: Model, draft: &Draft, fault: Option<Chosen>) -> Result<()> {
    if matches!(model, Model::MachineConfigNode | Model::MachineConfigDrain) {
        ensure!(
            draft.provider != Some(ProviderName::Kind),
            "unmodelled={model}: a kind cluster has no Machine Config Operator; use --profile openshift"
        );
    } else {
        ensure!(
            draft.hosted,
            "unmodelled={model} needs a hosted cluster; use --profile hypershift"
        );
    }
    if let Some(chosen) = fault.filter(|chosen| chosen.fault.played_by() == Some(model)) {
        bail!(
            "the fault `{chosen}` is a mistake of the model `{model}`, which is left out; choose another fault"
        );
    }
    Ok(())
}
