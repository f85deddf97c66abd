//! Starts and stops clusters. A run gets a connection to its hub from here and, if that is
//! uplevel's own, its machines.

mod kind;
mod need;
mod own;
mod sandbox;
mod sandbox_machines;
mod scripted;
mod vars;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

pub use self::{need::Need, sandbox::SandboxOptions, scripted::NamedKubeconfig};
use self::{own::Own, scripted::Scripted};
use crate::{
    journal::{Header, ProviderKind, Vars},
    model::TimeScale,
    observe::Api,
    plan::{Draft, Plan, ProviderName},
    report::Console,
    run::Machines,
    sandbox::{Chosen, Model},
};

/// Finds what a provider has and lacks on this machine.
pub async fn examine(provider: ProviderName) -> Vec<Need> {
    match provider {
        ProviderName::Sandbox => sandbox::examine(),
        ProviderName::Kind => kind::examine().await,
    }
}

/// The variables that a provider reads, with their default values.
pub fn defaults(provider: ProviderName) -> Vars {
    let vars = |defaults| serde_json::from_value::<Vars>(defaults).unwrap_or_default();
    let mut defaults = vars(sandbox::defaults());
    if provider == ProviderName::Kind {
        defaults.extend(vars(kind::defaults()));
    }
    defaults
}

/// The variables that only a sandbox would read, and that no suite of this run does.
pub fn sandbox_only(draft: &Draft) -> Vec<String> {
    let names = defaults(ProviderName::Sandbox).into_keys();
    names.filter(|name| name != "hostedCluster" && !draft.uses(name)).collect()
}

/// Checks the settings that would be wrong wherever a profile ran. The sandbox's are not among
/// them, since its profiles serve for real clusters too.
pub fn lint(draft: &Draft, plan: &Plan) -> Result<()> {
    match draft.provider {
        Some(ProviderName::Kind) => kind::KindSettings::of(draft, &plan.steps).map(drop),
        _ => Ok(()),
    }
}

/// Where a run's clusters come from.
pub enum Provider {
    /// Clusters that uplevel starts itself.
    Own(Box<Own>),
    /// A cluster that already exists.
    Kubeconfig(Api),
    /// A cluster that a profile's `setup` makes.
    Scripted(Box<Scripted>),
}

impl Provider {
    /// The profile's provider. It checks the settings, and starts nothing.
    pub fn own(draft: &mut Draft, options: &SandboxOptions, console: &Console) -> Result<Self> {
        if draft.scripts.is_some() {
            ensure!(
                options.fault.is_none(),
                "faults are the sandbox's, and this profile's `setup` provides a real cluster; use --profile hypershift"
            );
            return Self::scripted(draft, None, console);
        }
        let on_kind = draft.provider == Some(ProviderName::Kind);
        if let Some(Chosen { known, .. }) = options.fault.filter(|_| on_kind) {
            bail!(
                "the fault `{}` is the sandbox's, and nothing on kind is modelled; use --profile hypershift",
                known.name
            );
        }
        ensure!(
            !on_kind || !draft.parse::<bool>("installing")?,
            "installing=true: kind hands over only a cluster that is installed; use --profile installing"
        );
        // Only a sandbox by itself shortens time, so a real cluster never inherits its limits.
        let scale = if on_kind { TimeScale::REAL } else { sandbox::time_scale(draft)? };
        let sandbox_settings =
            (!on_kind || draft.hosted).then(|| sandbox::configure(draft, scale, options, console));
        let sandbox_settings = sandbox_settings.transpose()?;
        let kind_settings = on_kind
            .then(|| kind::KindSettings::of(draft, &draft.plan(scale)?.steps))
            .transpose()?;
        let console = console.clone();
        Ok(Self::Own(Box::new(Own {
            scale,
            console,
            sandbox_settings,
            kind_settings,
            sandbox: None,
            machines: None,
            kind: None,
            kubeconfig: None,
        })))
    }

    /// The provider of the cluster that the profile's `setup` makes.
    pub fn scripted(
        draft: &Draft,
        named: Option<NamedKubeconfig>,
        console: &Console,
    ) -> Result<Self> {
        let scripts = draft.scripts.clone().context(
            "a cluster cannot be upgraded twice, so --kubeconfig takes one run; give the profile `setup` and `teardown` commands that make a cluster for each, or choose one run with --from, --to and --suite",
        )?;
        Ok(Self::Scripted(Box::new(Scripted::new(draft, scripts, named, console)?)))
    }

    /// Readies a draft for another run on clusters that have been started.
    pub fn admit(&self, draft: &mut Draft) -> Result<()> {
        draft.start_anywhere();
        let Self::Own(own) = self else { return Ok(()) };
        if let Some(settings) = &own.sandbox_settings {
            draft.hosted = settings.hosted;
            sandbox::configure(
                draft,
                own.scale,
                &SandboxOptions { seed: settings.seed, fault: None },
                &own.console,
            )?;
        }
        own.kind.iter().for_each(|kind| kind.choose_busybox(draft));
        Ok(())
    }

    fn owned(&self) -> Option<&Own> {
        if let Self::Own(own) = self { Some(own) } else { None }
    }

    pub fn time_scale(&self) -> TimeScale {
        self.owned().map_or(TimeScale::REAL, |own| own.scale)
    }

    pub fn kind(&self) -> ProviderKind {
        match self {
            Self::Own(own) if own.kind_settings.is_some() => ProviderKind::Kind,
            Self::Own(_) => ProviderKind::Sandbox,
            Self::Kubeconfig(_) | Self::Scripted(_) => ProviderKind::Kubeconfig,
        }
    }

    /// Where a run would take place, for a dry run to say.
    pub fn place(&self) -> String {
        let Some(settings) = self.owned().and_then(|own| own.kind_settings.as_ref()) else {
            return if self.owned().is_some() {
                "in a sandbox"
            } else {
                "on the cluster that `setup` makes"
            }
            .into();
        };
        let images: Vec<_> = [&settings.first]
            .into_iter()
            .chain(&settings.later)
            .map(|image| image.as_str())
            .collect();
        format!("on kind: {}", images.join(", then "))
    }

    /// Adds what a report must say about where it ran.
    pub fn describe(&self, header: &mut Header) {
        if let Self::Own(own) = self {
            header.modelled = own.modelled();
            header.seed = own.sandbox_settings.as_ref().map(|settings| settings.seed);
        }
    }

    /// The models that the sandbox leaves to the user's own controllers.
    pub fn unmodelled(&self) -> Vec<Model> {
        let settings = self.owned().and_then(|own| own.sandbox_settings.as_ref());
        settings.into_iter().flat_map(|settings| settings.unmodelled.iter()).collect()
    }

    /// Starts the clusters, and connects to the hub. It may be dropped part-way, and [`Self::stop`]
    /// must follow either way.
    pub async fn start(&mut self, draft: &mut Draft) -> Result<Api> {
        match self {
            Self::Kubeconfig(api) => Ok(api.clone()),
            Self::Own(own) => own.start(draft).await,
            Self::Scripted(scripted) => scripted.start().await,
        }
    }

    /// The hub's machines, where they are uplevel's own.
    pub fn machines(&self) -> Option<&dyn Machines> {
        let own = self.owned()?;
        match &own.kind {
            Some(kind) => Some(kind),
            None => Some(own.machines.as_ref()?),
        }
    }

    /// Writes the kubeconfig of the clusters that this provider started, by default beside their
    /// other files. Returns where.
    pub fn export(&self, path: Option<PathBuf>) -> Result<Option<PathBuf>> {
        let (text, beside) = match self {
            Self::Own(own) => {
                let beside =
                    own.sandbox.as_ref().map(|sandbox| sandbox.folder().join("kubeconfig"));
                (
                    own.kubeconfig.clone(),
                    beside.or(own.kind.as_ref().map(|kind| kind.file("kubeconfig"))),
                )
            }
            Self::Scripted(scripted) if path.is_none() => {
                return Ok(scripted.kubeconfig().map(Path::to_owned));
            }
            Self::Scripted(scripted) => {
                (scripted.kubeconfig().map(std::fs::read_to_string).transpose()?, None)
            }
            Self::Kubeconfig(_) => (None, None),
        };
        let Some((text, path)) = text.zip(path.or(beside)) else { return Ok(None) };
        crate::sandbox::write_private(&path, &text)
            .map_err(|error| anyhow!("cannot write {}: {error}", path.display()))?;
        Ok(Some(path))
    }

    /// Saves a kind cluster's commands in the run's folder, and its nodes' logs after a run that
    /// went wrong. Returns where, if there are any.
    pub async fn save_logs(&self, run: &Path, went_wrong: bool) -> Result<Option<PathBuf>> {
        let Some(Own { kind: Some(kind), .. }) = self.owned() else { return Ok(None) };
        let folder = run.join("kind");
        Ok(kind.save_logs(&folder, went_wrong).await?.then_some(folder))
    }

    /// Names the run's folder, for the logs that are written after the run has ended.
    pub fn log_into(&mut self, run: &Path) {
        if let Self::Scripted(scripted) = self {
            scripted.logs = Some(run.to_owned());
        }
    }

    /// Resolves, with the reason, only if the provider itself breaks.
    pub async fn failure(&self) -> String {
        match self.owned().and_then(|own| own.sandbox.as_ref()) {
            Some(sandbox) => format!("the sandbox broke: {}", sandbox.failure().await),
            None => std::future::pending().await,
        }
    }

    /// Stops the clusters. A profile's `teardown`, which may take very long, is cut short once
    /// `give_up` resolves.
    pub async fn stop(self, give_up: impl Future<Output = ()>) {
        let own = match self {
            Self::Own(own) => own,
            Self::Scripted(scripted) => return scripted.stop(give_up).await,
            Self::Kubeconfig(_) => return,
        };
        if let Some(sandbox) = own.sandbox {
            sandbox.stop().await;
        }
        if let Some(kind) = own.kind {
            kind.stop().await;
        }
    }
}
