//! A kind cluster, on which nothing is modelled.

mod host;
mod janitor;
mod settings;
mod shell;
mod upgrade;
mod workers;

use std::{
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

use anyhow::{Context, Result};
use futures::{FutureExt, future::try_join_all};

pub use self::{
    host::examine,
    settings::{Settings, defaults},
};
use self::{janitor::Janitor, shell::Shell, workers::Template};
use crate::{
    driver::kubeadm::{Command, Machines, Work},
    journal::Fields,
    model::{Image, Release, Version, yaml},
    observe::scrub_output,
    plan::{Draft, Goal},
    report::Console,
    sandbox::{KUBECONFIG_MARK, Scratch},
};

const CLUSTER_LABEL: &str = "io.x-k8s.kind.cluster";
const ROLE_LABEL: &str = "io.x-k8s.kind.role";
const CONTROL_PLANE: &str = "control-plane";
const WORKER: &str = "worker";
const CTR: &str = "ctr --namespace k8s.io images";
/// The busybox that `cargo xtask node-image` builds in, for nodes that can pull nothing.
const BUILT_IN_BUSYBOX: &str = "localhost/httpd:1";

pub struct Kind {
    /// Random, so that deleting it can never hit a cluster of the user's.
    pub name: String,
    pub settings: Settings,
    shell: Shell,
    console: Console,
    janitor: Option<Janitor>,
    template: Option<Template>,
    holds_busybox: bool,
    state: Mutex<State>,
    scratch: Scratch,
}

struct State {
    /// The node image whose Kubernetes the control plane runs.
    current: Image,
    staged: Option<(Image, Version)>,
    added: usize,
    /// Whether a container may be on its way.
    starting: bool,
}

pub struct Started {
    pub kubeconfig: String,
    /// An image that every node holds, and that does nothing.
    pub pause: String,
}

impl Kind {
    /// Starts nothing yet.
    pub fn new(settings: Settings, console: Console) -> Result<Self> {
        let scratch = Scratch::new().context("cannot make a temporary folder; check TMPDIR")?;
        let state =
            State { current: settings.first.clone(), staged: None, added: 0, starting: false };
        Ok(Self {
            name: format!("uplevel-{:06x}", fastrand::u32(..1 << 24)),
            shell: Shell::new(scratch.path()),
            janitor: None,
            template: None,
            holds_busybox: false,
            state: Mutex::new(state),
            settings,
            console,
            scratch,
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    fn donor(&self) -> String {
        format!("{}-donor", self.name)
    }

    /// The first control-plane node, as kind names it.
    fn leader(&self) -> String {
        format!("{}-{CONTROL_PLANE}", self.name)
    }

    async fn containers(&self, role: Option<&str>) -> Result<Vec<String>> {
        let role =
            role.map(|role| format!("--filter label={ROLE_LABEL}={role}")).unwrap_or_default();
        let list = format!(
            "ps --all --format {{{{.Names}}}} --filter label={CLUSTER_LABEL}={} {role}",
            self.name
        );
        let mut names: Vec<_> =
            self.shell.docker(&list).run().await?.lines().map(str::to_owned).collect();
        names.sort();
        Ok(names)
    }

    async fn nodes(&self) -> Result<Vec<String>> {
        Ok([self.containers(Some(CONTROL_PLANE)).await?, self.containers(Some(WORKER)).await?]
            .concat())
    }

    /// It may be dropped part-way, and [`Self::stop`] must follow either way.
    pub async fn start(&mut self, draft: &mut Draft) -> Result<Started> {
        host::check(&self.shell, &self.settings, &self.console).await?;
        self.console
            .say(&format!("creating the kind cluster {} from {}", self.name, self.settings.first));
        self.console.status("kind create cluster");
        self.janitor = Some(Janitor::start(&self.name, &self.donor(), self.scratch.path())?);
        let create = format!(
            "create cluster --retain --config - --name {} --image {} --kubeconfig",
            self.name, self.settings.first
        );
        let create = self
            .shell
            .kind(&create)
            .arg(self.file("kubeconfig"))
            .given(yaml::to_string(&self.settings.config));
        self.starting(create.logged().run()).await?;
        self.template = Some(Template::read(self).await?);
        if !self.settings.images.is_empty() {
            self.shell
                .docker("save")
                .args(&self.settings.images)
                .writing(&self.file("own.tar"))
                .run()
                .await?;
            try_join_all(self.nodes().await?.iter().map(|node| self.load(node, "own.tar"))).await?;
        }
        // Without a network, nothing becomes ready until the suite has applied one.
        if !self.settings.config.flag("networking.disableDefaultCNI") {
            self.console.status("waiting for the nodes and for CoreDNS");
            for wait in [
                "wait nodes --all --for=condition=Ready",
                "--namespace kube-system rollout status deployment/coredns",
            ] {
                let wait =
                    format!("kubectl --kubeconfig /etc/kubernetes/admin.conf {wait} --timeout 10m");
                self.shell.on(&self.leader(), &wait).logged().run().await?;
            }
        }
        let held = self.held(&self.leader()).await?;
        self.holds_busybox = held.iter().any(|name| name == BUILT_IN_BUSYBOX);
        self.choose_busybox(draft);
        let kubeconfig =
            KUBECONFIG_MARK.to_owned() + &std::fs::read_to_string(self.file("kubeconfig"))?;
        Ok(Started { kubeconfig, pause: pause(&held)?.to_owned() })
    }

    pub fn choose_busybox(&self, draft: &mut Draft) {
        if self.holds_busybox && draft.text("busybox").as_deref() == Some(settings::BUSYBOX) {
            draft.vars.insert("busybox".into(), BUILT_IN_BUSYBOX.into());
        }
    }

    async fn starting<T>(&self, start: impl Future<Output = T>) -> T {
        self.state().starting = true;
        let outcome = start.await;
        self.state().starting = false;
        outcome
    }

    /// The names of the images in a container's containerd.
    async fn held(&self, container: &str) -> Result<Vec<String>> {
        let names = self.shell.on(container, CTR).words("list --quiet").run().await?;
        Ok(names.lines().map(str::to_owned).collect())
    }

    /// Left packed, as a node image's own are: containerd unpacks one when a pod first needs it.
    async fn load(&self, node: &str, archive: &str) -> Result<()> {
        self.shell
            .on(node, CTR)
            .words("import --no-unpack -")
            .reading(&self.file(archive))
            .run()
            .await
            .map(drop)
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
            self.shell.kind("export logs --name").arg(&self.name).arg(&raw).run().await.ok();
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

    pub async fn stop(mut self) {
        let Some(janitor) = self.janitor.take() else { return };
        self.console.status("deleting the kind cluster");
        let idle = !self.state().starting;
        janitor.sweep(idle).await;
        if !self.containers(None).await.is_ok_and(|left| left.is_empty()) {
            self.console.print(&format!(
                "The cluster could not be deleted; run: kind delete cluster --name {}",
                self.name
            ));
        }
    }
}

/// containerd's sandbox image, which need not be the pause that kubeadm names.
fn pause(held: &[String]) -> Result<&str> {
    let found = held.iter().find(|name| name.contains("/pause:"));
    found.map(String::as_str).context("the node image holds no pause image")
}

impl Machines for Kind {
    fn release(&self, goal: &Goal) -> Result<Release> {
        self.settings.node_images.release(goal)
    }

    fn stage<'a>(&'a self, image: &'a Image) -> Work<'a, Version> {
        async { Ok(upgrade::stage(self, image).await?) }.boxed()
    }

    fn kubeadm<'a>(&'a self, node: &'a str, command: Command) -> Work<'a> {
        upgrade::kubeadm(self, node, command).boxed()
    }

    fn replace_kubelet<'a>(&'a self, node: &'a str) -> Work<'a> {
        async { Ok(upgrade::replace_kubelet(self, node).await?) }.boxed()
    }

    fn add_worker(&self) -> Work<'_, String> {
        workers::add(self).boxed()
    }

    fn remove_worker<'a>(&'a self, node: &'a str) -> Work<'a> {
        async { Ok(workers::remove(self, node).await?) }.boxed()
    }
}
