//! One cluster of the sandbox: its control plane, its CRDs and its caches.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::{Context, Result};
use futures::future::{BoxFuture, try_join_all};
use serde_json::json;

use super::{
    control::Control,
    conversion_webhook::Webhook,
    error::{ReconcileError, Reconciled},
    fault::Fault,
    json_ext::JsonExt,
    logs::Logs,
    plane::{self, Plane},
    resources::{self, Res},
    settings::Settings,
    store::{SharedObject, Store},
};
use crate::model::Version;

/// What every cluster of one sandbox has in common.
pub struct SandboxState {
    pub settings: Settings,
    pub control: Arc<Control>,
    pub folder: PathBuf,
    /// The hub under an empty name, and each guest under its control-plane namespace.
    sites: Mutex<BTreeMap<String, Arc<Site>>>,
}

impl SandboxState {
    /// Makes the state of a sandbox that has no cluster yet.
    pub fn new(settings: Settings, folder: PathBuf) -> Arc<Self> {
        Arc::new(Self {
            control: Control::new(settings.seed),
            settings,
            folder,
            sites: Mutex::default(),
        })
    }

    /// Locks the list of clusters.
    pub fn sites(&self) -> MutexGuard<'_, BTreeMap<String, Arc<Site>>> {
        self.sites.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One running cluster of the sandbox: the hub, or a hosted cluster.
pub struct Site {
    pub sandbox: Arc<SandboxState>,
    /// For a guest, its control-plane namespace on the hub.
    pub home: String,
    /// An outer hub has its own.
    plane: Option<Plane>,
    pub store: Store,
    pub logs: Logs,
}

/// Repeats a piece of set-up for as long as its errors are transient, up to 20 seconds.
pub async fn retry_transient<T, F: Future<Output = Reconciled<T>>>(
    work: impl Fn() -> F,
) -> Result<T> {
    let mut tries = 0;
    loop {
        match work().await {
            Err(ReconcileError::Transient(_)) if tries < 500 => tries += 1,
            outcome => return Ok(outcome?),
        }
        tokio::time::sleep(Duration::from_millis(40)).await;
    }
}

impl Site {
    /// Starts a control plane, installs its CRDs, and waits until every cache is filled.
    pub async fn start(
        sandbox: &Arc<SandboxState>,
        home: &str,
        release: &Version,
    ) -> Result<Arc<Self>> {
        let SandboxState { settings, control, folder, .. } = &**sandbox;
        let name = if home.is_empty() { "hub" } else { home };
        let (client, plane) = match settings.outer_hub.as_ref().filter(|_| home.is_empty()) {
            Some(hub) => (plane::connect(&hub.kubeconfig).await?, None),
            None => {
                let flags = if home.is_empty() { &*settings.api_server_flags } else { "" };
                let plane = Plane::start(
                    name,
                    folder,
                    &settings.binaries,
                    release,
                    settings.node_grace(),
                    flags,
                )
                .await?;
                (plane.client.clone(), Some(plane))
            }
        };
        let site = Arc::new(Self {
            sandbox: sandbox.clone(),
            home: home.to_owned(),
            store: Store::new(client, control.changes.clone()),
            logs: Logs::bind().await?,
            plane,
        });
        let mut custom = Vec::new();
        if !site.is_outer() && !settings.is_plain() {
            custom.extend(resources::GUEST);
            custom.extend(resources::SELF_MANAGED.iter().filter(|_| site.is_hub()));
        }
        custom.extend(resources::HYPERSHIFT.iter().filter(|_| site.is_hub() && settings.hosted));
        let mut webhook = None;
        if site.is_hub() && settings.real_node_pools() {
            custom.extend(resources::NODE_POOL_CONTROLLER);
            webhook = Some(Webhook::start(site.plane().ok(), site.control()).await?);
        }
        let crds = custom.iter().map(|res: &Res| {
            let real = settings.crds.iter().find(|crd| crd.name() == res.crd_name());
            let store = &site.store;
            let mut crd = real.cloned().unwrap_or_else(|| res.crd());
            webhook.iter().for_each(|webhook| webhook.attach(*res, &mut crd));
            retry_transient(move || store.apply(Res::Crd, crd.clone()))
        });
        try_join_all(crds).await?;
        let mut kinds =
            vec![Res::Namespace, Res::Node, Res::Pod, Res::Secret, Res::ConfigMap, Res::Service];
        kinds.extend([Res::Deployment, Res::DaemonSet, Res::Budget].into_iter().chain(custom));
        for &res in &kinds {
            let site = site.clone();
            control.spawn(async move { site.store.follow(res).await });
        }
        control.changes.until(|| kinds.iter().all(|res| site.store.follows(*res))).await;
        site.plane.iter().try_for_each(Plane::start_controllers)?;
        sandbox.sites().insert(home.to_owned(), site.clone());
        Ok(site)
    }

    /// Runs `reconcile` on this cluster now, and again whenever one of `kinds` changes.
    pub fn run_controller(
        self: &Arc<Self>,
        name: &'static str,
        kinds: &'static [Res],
        reconcile: fn(&Self) -> BoxFuture<'_, Reconciled>,
    ) {
        let site = self.clone();
        self.control().controller(name, kinds, move || {
            let site = site.clone();
            async move { reconcile(&site).await }
        });
    }

    /// Whether this is the hub, or the only cluster.
    pub fn is_hub(&self) -> bool {
        self.home.is_empty()
    }

    /// Whether it is a real cluster that the sandbox was given for its hub.
    pub fn is_outer(&self) -> bool {
        self.plane.is_none()
    }

    /// The cluster's servers, if the sandbox runs them.
    pub fn plane(&self) -> Result<&Plane> {
        self.plane.as_ref().context("the hub's control plane is not the sandbox's")
    }

    /// The sandbox's settings.
    pub fn settings(&self) -> &Settings {
        &self.sandbox.settings
    }

    /// The sandbox's tasks and timers.
    pub fn control(&self) -> &Arc<Control> {
        &self.sandbox.control
    }

    /// The sandbox's fault, in whichever cluster it shows.
    pub fn fault(&self) -> Option<Fault> {
        self.settings().fault
    }

    /// The sandbox's fault, if this is the hub. Most faults show only there.
    pub fn hub_fault(&self) -> Option<Fault> {
        self.fault().filter(|_| self.is_hub())
    }

    /// The hub for an empty name, or else the guest of that control-plane namespace.
    pub fn sibling(&self, home: &str) -> Option<Arc<Self>> {
        self.sandbox.sites().get(home).cloned()
    }

    /// [`Control::after`], with a key of this cluster's own.
    pub fn after(&self, key: std::fmt::Arguments, millis: std::ops::Range<usize>) -> bool {
        self.control().after(format!("{}/{key}", self.home), millis)
    }

    /// [`Control::has_lasted`], with a key of this cluster's own.
    pub fn has_lasted(&self, key: std::fmt::Arguments, failing: bool, millis: usize) -> bool {
        self.control().has_lasted(format!("{}/{key}", self.home), failing, millis)
    }

    /// The cluster's ClusterVersion.
    pub fn cluster_version(&self) -> Option<SharedObject> {
        self.store.get(Res::ClusterVersion, "", "version")
    }

    /// Whether an update has been accepted since the install.
    pub fn has_updated(&self) -> bool {
        self.cluster_version().is_some_and(|version| version.all("/status/history").len() > 1)
    }

    /// Whether the newest install or update is complete.
    pub fn completed(&self) -> bool {
        self.cluster_version()
            .is_some_and(|version| version.str("/status/history/0/state") == "Completed")
    }

    /// Creates a namespace, unless it exists.
    pub async fn namespace(&self, name: &str) -> Reconciled {
        self.store.apply(Res::Namespace, json!({"metadata": {"name": name}})).await.map(drop)
    }
}
