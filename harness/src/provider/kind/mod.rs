//! A kind cluster, on which nothing is modelled.

mod archive;
mod cluster;
mod engine;
mod host;
mod images;
mod janitor;
mod restart;
mod settings;
mod shell;
mod trial;
mod upgrade;
mod workers;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use futures::FutureExt;

use self::{
    archive::Archive,
    cluster::{KindCluster, pause},
    janitor::Janitor,
    shell::CommandError,
    workers::WorkerTemplate,
};
pub use self::{
    host::examine,
    settings::{KindSettings, defaults},
};
use crate::{
    journal::Fields,
    model::{Image, Release, Version, yaml},
    observe::scrub_output,
    plan::Draft,
    report::Console,
    run::Goal,
    run::{KubeadmCommand, MachineFuture, Machines},
    sandbox::KUBECONFIG_MARK,
};

/// The busybox that `cargo xtask node-image` builds in, for nodes that can pull nothing.
const BUILT_IN_BUSYBOX: &str = "localhost/httpd:1";

/// The provider of a kind cluster: it creates the cluster, works its nodes and deletes it.
pub struct Kind {
    console: Console,
    janitor: Option<Janitor>,
    template: Option<WorkerTemplate>,
    holds_busybox: bool,
    cluster: KindCluster,
}

/// What others need of a kind cluster that is up.
pub struct StartedKind {
    pub kubeconfig: String,
    /// An image that every node holds, and that does nothing.
    pub pause: String,
}

impl Kind {
    /// Starts nothing yet.
    pub fn new(settings: KindSettings, console: Console) -> Result<Self> {
        let cluster = KindCluster::new(settings)?;
        Ok(Self { console, janitor: None, template: None, holds_busybox: false, cluster })
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.cluster.file(name)
    }

    /// Creates the cluster, and waits until it is ready. It may be dropped part-way, and
    /// [`Self::stop`] must follow either way.
    pub async fn start(&mut self, draft: &mut Draft) -> Result<StartedKind> {
        host::check(&self.cluster.shell, &self.cluster.settings, &self.console).await?;
        self.console.say(&format!(
            "creating the kind cluster {} from {}",
            self.cluster.name, self.cluster.settings.first
        ));
        self.console.status("kind create cluster");
        self.janitor = Some(Janitor::start(
            &self.cluster.name,
            &self.cluster.donor(),
            self.cluster.scratch.path(),
        )?);
        let create = format!(
            "create cluster --retain --config - --name {} --image {} --kubeconfig",
            self.cluster.name, self.cluster.settings.first
        );
        let create = self
            .cluster
            .shell
            .kind(&create)
            .arg(self.file("kubeconfig"))
            .given(yaml::to_string(&self.cluster.settings.config));
        self.cluster.starting(create.logged().run()).await.map_err(|error| {
            let words = CommandError::words_of(&error);
            anyhow!("kind could not create the cluster: {words}{}", trial::remedy(&words))
        })?;
        self.console.say(&format!(
            "while it is up, its kubeconfig is {}",
            self.file("kubeconfig").display()
        ));
        let template = self.template.insert(WorkerTemplate::read(&self.cluster).await?);
        let pause = pause(&template.built_in)?.to_owned();
        self.holds_busybox = template.built_in.iter().any(|name| name == BUILT_IN_BUSYBOX);
        self.choose_busybox(draft);
        self.preload(draft).await?;
        // Without a network, nothing becomes ready until the suite has applied one.
        if !self.cluster.settings.config.flag("networking.disableDefaultCNI") {
            self.console.status("waiting for the nodes and for CoreDNS");
            for wait in [
                "wait nodes --all --for=condition=Ready",
                "--namespace kube-system rollout status deployment/coredns",
            ] {
                let wait =
                    format!("kubectl --kubeconfig /etc/kubernetes/admin.conf {wait} --timeout 10m");
                self.cluster.shell.on(&self.cluster.leader(), &wait).logged().run().await?;
            }
        }
        let kubeconfig =
            KUBECONFIG_MARK.to_owned() + &std::fs::read_to_string(self.file("kubeconfig"))?;
        Ok(StartedKind { kubeconfig, pause })
    }

    /// Puts the user's images on the nodes, and busybox if a suite runs it and they lack it.
    async fn preload(&self, draft: &Draft) -> Result<()> {
        let own = &self.cluster.settings.images;
        if !own.is_empty() {
            images::preload(&self.cluster, own, Archive::Own).await?;
        }
        if let Some(busybox) = draft.text("busybox")
            && draft.uses("busybox")
            && busybox != BUILT_IN_BUSYBOX
            && !own.contains(&busybox)
        {
            images::preload_busybox(&self.cluster, &busybox, &self.console).await;
        }
        Ok(())
    }

    /// Has the draft use the built-in busybox, where the nodes hold it and no other was chosen.
    pub fn choose_busybox(&self, draft: &mut Draft) {
        if self.holds_busybox && draft.text("busybox").as_deref() == Some(settings::BUSYBOX) {
            draft.vars.insert("busybox".into(), BUILT_IN_BUSYBOX.into());
        }
    }

    /// Saves what kind and kubeadm said and, if `nodes`, every node's logs. Returns whether
    /// there was a cluster to save them from.
    pub async fn save_logs(&self, folder: &Path, nodes: bool) -> Result<bool> {
        if self.janitor.is_none() {
            return Ok(false);
        }
        std::fs::create_dir_all(folder)?;
        if nodes {
            let raw = self.file("exported");
            // It fails over any one file that a node lacks, having saved the rest.
            self.cluster
                .shell
                .kind("export logs --name")
                .arg(&self.cluster.name)
                .arg(&raw)
                .run()
                .await
                .ok();
            for file in walkdir::WalkDir::new(&raw)
                .into_iter()
                .flatten()
                .filter(|one| one.file_type().is_file())
            {
                let kept = folder.join(file.path().strip_prefix(&raw)?);
                kept.parent().map_or(Ok(()), std::fs::create_dir_all)?;
                std::fs::write(
                    kept,
                    scrub_output(&String::from_utf8_lossy(&std::fs::read(file.path())?)),
                )?;
            }
        }
        std::fs::copy(self.file(shell::LOG), folder.join(shell::LOG))?;
        Ok(true)
    }

    /// Deletes the cluster, and says so if that fails.
    pub async fn stop(mut self) {
        let Some(janitor) = self.janitor.take() else { return };
        self.console.status("deleting the kind cluster");
        let idle = !self.cluster.state().starting;
        janitor.sweep(idle).await;
        if !self.cluster.containers(None).await.is_ok_and(|left| left.is_empty()) {
            self.console.print(&format!(
                "The cluster could not be deleted; run: kind delete cluster --name {}",
                self.cluster.name
            ));
        }
    }
}

impl Machines for Kind {
    fn release(&self, goal: &Goal) -> Result<Release> {
        self.cluster.settings.node_images.release(goal)
    }

    fn stage<'a>(&'a self, image: &'a Image) -> MachineFuture<'a, Version> {
        async { Ok(upgrade::stage(&self.cluster, image).await?) }.boxed()
    }

    fn kubeadm<'a>(&'a self, node: &'a str, command: KubeadmCommand) -> MachineFuture<'a> {
        upgrade::kubeadm(&self.cluster, node, command).boxed()
    }

    fn replace_kubelet<'a>(&'a self, node: &'a str) -> MachineFuture<'a> {
        async { Ok(upgrade::replace_kubelet(&self.cluster, node).await?) }.boxed()
    }

    fn has_static_pods(&self) -> bool {
        true
    }

    fn restart_api_server(&self) -> MachineFuture<'_> {
        async { Ok(restart::api_servers(&self.cluster).await?) }.boxed()
    }

    fn reboot<'a>(&'a self, node: &'a str) -> MachineFuture<'a> {
        async { Ok(restart::node(&self.cluster, node).await?) }.boxed()
    }

    fn add_worker(&self) -> MachineFuture<'_, String> {
        async {
            let template = self.template.as_ref().context("the cluster has not started")?;
            workers::add(&self.cluster, template).await
        }
        .boxed()
    }

    fn remove_worker<'a>(&'a self, node: &'a str) -> MachineFuture<'a> {
        async { Ok(workers::remove(&self.cluster, node).await?) }.boxed()
    }
}
