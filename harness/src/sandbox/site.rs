//! One cluster of the sandbox: its control plane, its CRDs and its caches.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::{Context, Result};
use futures::future::try_join_all;
use serde_json::json;

use super::{
    Fault, Settings,
    control::Control,
    doc::Doc,
    logs::Logs,
    plane::{self, Plane},
    resources::{self, Res},
    store::{Pass, Shared, Store, Trouble},
};
use crate::model::Version;

/// What every cluster of one sandbox has in common.
pub struct Common {
    pub settings: Settings,
    pub control: Arc<Control>,
    pub folder: PathBuf,
    /// The hub under an empty name, and each guest under its control-plane namespace.
    sites: Mutex<BTreeMap<String, Arc<Site>>>,
}

impl Common {
    pub fn new(settings: Settings, folder: PathBuf) -> Arc<Self> {
        Arc::new(Self {
            control: Control::new(settings.seed),
            settings,
            folder,
            sites: Mutex::default(),
        })
    }

    pub fn sites(&self) -> MutexGuard<'_, BTreeMap<String, Arc<Site>>> {
        self.sites.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Site {
    pub common: Arc<Common>,
    /// For a guest, its control-plane namespace on the hub.
    pub home: String,
    /// An outer hub has its own.
    plane: Option<Plane>,
    pub store: Store,
    pub logs: Logs,
}

/// Repeats a piece of set-up through passing trouble.
pub async fn persist<T, F: Future<Output = Pass<T>>>(work: impl Fn() -> F) -> Result<T> {
    let mut tries = 0;
    loop {
        match work().await {
            Err(Trouble::Passing(_)) if tries < 500 => tries += 1,
            outcome => return Ok(outcome?),
        }
        tokio::time::sleep(Duration::from_millis(40)).await;
    }
}

impl Site {
    /// Returns once the control plane is whole and every cache is filled.
    pub async fn start(common: &Arc<Common>, home: &str, release: &Version) -> Result<Arc<Self>> {
        let Common { settings, control, folder, .. } = &**common;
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
            common: common.clone(),
            home: home.to_owned(),
            store: Store::new(client, control.signals.clone()),
            logs: Logs::bind().await?,
            plane,
        });
        let mut custom = Vec::new();
        if !site.is_outer() {
            custom.extend(resources::GUEST);
            custom.extend(resources::SELF_MANAGED.iter().filter(|_| site.is_hub()));
        }
        custom.extend(resources::HYPERSHIFT.iter().filter(|_| site.is_hub() && settings.hosted));
        let crds = custom.iter().map(|res: &Res| {
            let real = settings.crds.iter().find(|crd| crd.name() == res.crd_name());
            let store = &site.store;
            let crd = real.cloned().unwrap_or_else(|| res.crd());
            persist(move || store.apply(Res::Crd, crd.clone()))
        });
        try_join_all(crds).await?;
        let mut kinds = vec![Res::Namespace, Res::Node, Res::Pod, Res::Secret, Res::ConfigMap];
        kinds.extend([Res::Deployment, Res::DaemonSet, Res::Budget].into_iter().chain(custom));
        for &res in &kinds {
            let site = site.clone();
            control.spawn(async move { site.store.follow(res).await });
        }
        control.signals.until(|| kinds.iter().all(|res| site.store.follows(*res))).await;
        site.plane.iter().try_for_each(Plane::start_controllers)?;
        common.sites().insert(home.to_owned(), site.clone());
        Ok(site)
    }

    pub fn is_hub(&self) -> bool {
        self.home.is_empty()
    }

    /// Whether it is a real cluster that the sandbox was given for its hub.
    pub fn is_outer(&self) -> bool {
        self.plane.is_none()
    }

    pub fn plane(&self) -> Result<&Plane> {
        self.plane.as_ref().context("the hub's control plane is not the sandbox's")
    }

    pub fn settings(&self) -> &Settings {
        &self.common.settings
    }

    pub fn control(&self) -> &Arc<Control> {
        &self.common.control
    }

    pub fn fault(&self) -> Option<Fault> {
        self.settings().fault
    }

    /// Most faults are the hub's alone.
    pub fn hub_fault(&self) -> Option<Fault> {
        self.fault().filter(|_| self.is_hub())
    }

    /// The hub for an empty name, or else the guest of that control-plane namespace.
    pub fn sibling(&self, home: &str) -> Option<Arc<Self>> {
        self.common.sites().get(home).cloned()
    }

    pub fn after(&self, key: std::fmt::Arguments, millis: std::ops::Range<usize>) -> bool {
        self.control().after(format!("{}/{key}", self.home), millis)
    }

    pub fn lasts(&self, key: std::fmt::Arguments, troubled: bool, millis: usize) -> bool {
        self.control().lasts(format!("{}/{key}", self.home), troubled, millis)
    }

    pub fn cluster_version(&self) -> Option<Shared> {
        self.store.get(Res::ClusterVersion, "", "version")
    }

    /// Whether an update has been accepted since the install.
    pub fn has_updated(&self) -> bool {
        self.cluster_version().is_some_and(|version| version.all("/status/history").len() > 1)
    }

    pub fn completed(&self) -> bool {
        self.cluster_version()
            .is_some_and(|version| version.str("/status/history/0/state") == "Completed")
    }

    pub async fn namespace(&self, name: &str) -> Pass {
        self.store.apply(Res::Namespace, json!({"metadata": {"name": name}})).await.map(drop)
    }
}
