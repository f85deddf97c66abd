//! A real control plane on loopback: etcd, API server, controller manager and scheduler.

mod archive;
mod binaries;
mod egress;
mod pki;
mod process;
mod scratch;

use std::{
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use kube::config::{KubeConfigOptions, Kubeconfig};

pub use self::{
    binaries::{Binaries, ETCD, Package},
    egress::Refusal,
    pki::{Authority, KUBECONFIG_MARK},
    scratch::{Scratch, write_private},
};
use self::{
    egress::Egress,
    process::{Port, Process},
};
use crate::model::Version;

/// The group that may do anything.
const MASTERS: Option<&str> = Some("system:masters");
/// The controllers that the controller manager runs.
const CONTROLLERS: &str = "deployment,replicaset,daemonset,statefulset,job,disruption,nodelifecycle,\
                           taint-eviction-controller,garbagecollector,podgc,serviceaccount,namespace,\
                           resourcequota,persistentvolume-binder,pvc-protection,pv-protection,endpoint,\
                           endpointslice,cronjob,ttl-after-finished,clusterrole-aggregation";

/// One cluster's servers. Dropping it ends them.
pub struct Plane {
    name: String,
    folder: PathBuf,
    binaries: Binaries,
    pub authority: Authority,
    pub client: kube::Client,
    /// How long a node may be silent before the controller manager gives up on it.
    node_grace: Duration,
    api_server_flags: String,
    api_port: Port,
    etcd_ports: [Port; 2],
    running: Mutex<Running>,
    /// It is held while the servers are being stopped and started again.
    restarting: tokio::sync::Mutex<()>,
    pub egress: Egress,
}

/// The processes of a control plane, and the package that they come from.
#[derive(Default)]
struct Running {
    /// In the order of starting: etcd, then the API server, then those that need it.
    processes: Vec<Process>,
    servers: Option<(Package, PathBuf)>,
    stopped: bool,
}

/// Splits a command line at its white space.
fn flags(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}

impl Plane {
    /// Starts etcd and the API server. The rest wait for [`Self::start_controllers`], because the
    /// garbage collector is slow to notice CRDs that are created after it starts.
    pub async fn start(
        name: &str,
        parent: &Path,
        binaries: &Binaries,
        release: &Version,
        node_grace: Duration,
        api_server_flags: &str,
    ) -> Result<Self> {
        let folder = parent.join(name);
        let authority = Authority::new(&rcgen::PKCS_ECDSA_P256_SHA256)?;
        let api_port = Port::reserve()?;
        std::fs::create_dir_all(&folder)?;
        let config = |user, group| authority.kubeconfig(name, &api_port.url(), user, group);
        let server = authority.issue("kube-apiserver", None)?;
        let accounts = rcgen::KeyPair::generate()?;
        // etcd trusts any certificate of its authority, so users' must not come from that one.
        // An API server opens a connection for each kind, and this etcd is slow at ECDSA.
        let store = Authority::new(&rcgen::PKCS_ED25519)?;
        let member = store.issue("etcd", None)?;
        let egress = Egress::start(store.acceptor("egress")?).await?;
        for (file, text) in [
            ("egress.json", egress.configuration()),
            ("ca.crt", authority.pem()),
            ("server.crt", server.certificate),
            ("server.key", server.key),
            ("etcd-ca.crt", store.pem()),
            ("etcd.crt", member.certificate),
            ("etcd.key", member.key),
            ("accounts.key", accounts.serialize_pem()),
            ("accounts.pub", accounts.public_key_pem()),
            ("manager.kubeconfig", config("system:kube-controller-manager", MASTERS)?),
            ("scheduler.kubeconfig", config("system:kube-scheduler", None)?),
        ] {
            write_private(&folder.join(file), &text)?;
        }
        let client = connect(&config("modelled-operators", MASTERS)?).await?;
        let plane = Self {
            name: name.to_owned(),
            folder,
            binaries: binaries.clone(),
            authority,
            client,
            node_grace,
            api_server_flags: api_server_flags.to_owned(),
            api_port,
            etcd_ports: [Port::reserve()?, Port::reserve()?],
            running: Mutex::default(),
            restarting: Default::default(),
            egress,
        };
        let servers = plane.servers_for(release).await?;
        plane.running().servers = Some(servers);
        plane.start_etcd(&binaries.fetch(ETCD).await?).await?;
        plane.start_api_server().await?;
        Ok(plane)
    }

    /// Locks the list of processes.
    fn running(&self) -> MutexGuard<'_, Running> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The API server's address.
    pub fn url(&self) -> String {
        self.api_port.url()
    }

    /// A new kubeconfig for an administrator.
    pub fn admin_kubeconfig(&self) -> Result<String> {
        self.authority.kubeconfig(&self.name, &self.url(), "admin", MASTERS)
    }

    /// The package of a release's servers, and the folder that holds them.
    async fn servers_for(&self, release: &Version) -> Result<(Package, PathBuf)> {
        let package = Package::for_release(release)
            .with_context(|| format!("the sandbox cannot run {release}"))?;
        Ok((package, self.binaries.fetch(package).await?))
    }

    /// Starts one server.
    ///
    /// Without `bin`, the program is one of the Kubernetes servers.
    fn spawn(&self, bin: Option<&Path>, name: &str, args: &str) -> Result<()> {
        let mut running = self.running();
        ensure!(!running.stopped, "the sandbox is stopping");
        let bin = bin
            .or(running.servers.as_ref().map(|(_, bin)| &**bin))
            .context("no servers were chosen")?;
        let process = Process::start(bin, name, &flags(args), &self.folder)?;
        running.processes.push(process);
        Ok(())
    }

    /// Starts etcd, and waits until it listens.
    async fn start_etcd(&self, bin: &Path) -> Result<()> {
        let [clients, peers] = self.etcd_ports.each_ref().map(Port::url);
        let args = format!(
            "--data-dir=etcd --unsafe-no-fsync --logger=zap --log-level=warn --enable-grpc-gateway=false
             --listen-client-urls={clients} --advertise-client-urls={clients}
             --listen-peer-urls={peers} --initial-advertise-peer-urls={peers} --initial-cluster=default={peers}
             --cert-file=etcd.crt --key-file=etcd.key --trusted-ca-file=etcd-ca.crt --client-cert-auth
             --peer-cert-file=etcd.crt --peer-key-file=etcd.key --peer-trusted-ca-file=etcd-ca.crt --peer-client-cert-auth"
        );
        self.spawn(Some(bin), "etcd", &args)?;
        // An API server that finds etcd closed backs off for a second.
        let address = ("127.0.0.1", self.etcd_ports[0].number);
        self.until("etcd", || async move { tokio::net::TcpStream::connect(address).await.is_ok() })
            .await
    }

    /// Starts the API server, and waits until it is ready.
    async fn start_api_server(&self) -> Result<()> {
        let port = self.api_port.number;
        let etcd = self.etcd_ports[0].url();
        let args = format!(
            "--bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port} --endpoint-reconciler-type=none
             --etcd-servers={etcd} --etcd-cafile=etcd-ca.crt --etcd-certfile=etcd.crt --etcd-keyfile=etcd.key
             --tls-cert-file=server.crt --tls-private-key-file=server.key --client-ca-file=ca.crt
             --authorization-mode=RBAC --service-cluster-ip-range=172.30.0.0/16 --allow-privileged --profiling=false
             --egress-selector-config-file=egress.json
             --service-account-issuer=https://kubernetes.default.svc
             --service-account-key-file=accounts.pub --service-account-signing-key-file=accounts.key
             --kubelet-certificate-authority=ca.crt --kubelet-preferred-address-types=InternalIP
             --kubelet-client-certificate=server.crt --kubelet-client-key=server.key {}",
            self.api_server_flags
        );
        self.spawn(None, "kube-apiserver", &args)?;
        self.until("the API server", || async {
            let Ok(request) = http::Request::get("/readyz").body(Vec::new()) else { return false };
            tokio::time::timeout(Duration::from_secs(5), self.client.request_text(request))
                .await
                .is_ok_and(|r| r.is_ok())
        })
        .await
    }

    /// Waits until a server is ready. Fails if a process ends first.
    async fn until<F: Future<Output = bool>>(
        &self,
        what: &str,
        ready: impl Fn() -> F,
    ) -> Result<()> {
        let deadline = Instant::now() + Duration::from_secs(120);
        while !ready().await {
            self.check()?;
            if Instant::now() > deadline {
                bail!("{what} of `{}` was not ready in two minutes", self.name);
            }
            tokio::time::sleep(Duration::from_millis(40)).await;
        }
        Ok(())
    }

    /// Starts the controller manager and the scheduler.
    pub fn start_controllers(&self) -> Result<()> {
        // With leader election, each replacement would wait out its predecessor's lease.
        let common = "--leader-elect=false --secure-port=0 --kube-api-qps=500 --kube-api-burst=500";
        let manager = format!(
            "{common} --kubeconfig=manager.kubeconfig --controllers={CONTROLLERS} --flex-volume-plugin-dir=plugins
             --node-monitor-period=500ms --node-monitor-grace-period={}s",
            self.node_grace.as_secs()
        );
        self.spawn(None, "kube-controller-manager", &manager)?;
        self.spawn(None, "kube-scheduler", &format!("{common} --kubeconfig=scheduler.kubeconfig"))
    }

    /// Swaps in the servers of another Kubernetes minor, over the same etcd data, after a time `away`.
    pub async fn move_to(&self, release: &Version, away: Duration) -> Result<()> {
        let servers = self.servers_for(release).await?;
        if self
            .running()
            .servers
            .as_ref()
            .is_some_and(|(now, _)| now.version() == servers.0.version())
        {
            return Ok(());
        }
        self.running().servers = Some(servers);
        self.restart(away).await
    }

    /// The Kubernetes version of the servers.
    pub fn version(&self) -> Option<Version> {
        self.running().servers.as_ref()?.0.version().parse().ok()
    }

    /// Stops all but etcd, and starts them again after a time `away`.
    pub async fn restart(&self, away: Duration) -> Result<()> {
        let _alone = self.restarting.lock().await;
        // The controller manager goes first and comes back last: left running without an API
        // server, it takes healthy nodes for dead.
        self.stop_down_to(1);
        tokio::time::sleep(away).await;
        self.start_api_server().await?;
        self.start_controllers()
    }

    /// Ends the newest processes, until this many are left.
    fn stop_down_to(&self, count: usize) {
        let mut running = self.running();
        while running.processes.len() > count {
            running.processes.pop();
        }
    }

    /// Ends every process, and lets no other start.
    pub fn stop(&self) {
        self.running().stopped = true;
        self.stop_down_to(0);
    }

    /// Fails if one of the processes has ended by itself.
    pub fn check(&self) -> Result<()> {
        self.running()
            .processes
            .iter()
            .try_for_each(Process::check)
            .with_context(|| format!("in `{}`", self.name))
    }
}

/// A client for this kubeconfig, with no proxy and no retries.
pub async fn connect(kubeconfig: &str) -> Result<kube::Client> {
    let kubeconfig = Kubeconfig::from_yaml(kubeconfig)?;
    let mut config =
        kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    config.proxy_url = None;
    config.default_retry = false;
    Ok(config.try_into()?)
}
