//! Keeps two runs from driving one cluster, and tells one cluster from another.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use chrono::TimeDelta;
use serde_json::{Value, json};

use crate::{
    journal::{Fields, Object},
    model::{ClusterName, GroupKind, HumanDuration, ObjectRef, Time, kinds},
    observe::{Api, ApiError, retry_briefly},
};

/// How long the Lease lasts without a renewal.
const LIFE: HumanDuration = HumanDuration::seconds(60);
const RENEWAL: Duration = Duration::from_secs(15);

fn on_hub(kind: &GroupKind, namespace: &str, name: &str) -> ObjectRef {
    ObjectRef::new(&ClusterName::HUB.into(), kind, namespace, name)
}

/// The UID of something that lasts as long as the cluster, if any such thing may be read.
pub async fn identity(api: &Api) -> Result<Option<String>, ApiError> {
    for at in
        [on_hub(&kinds::NAMESPACE, "", "default"), on_hub(&kinds::CLUSTER_VERSION, "", "version")]
    {
        match retry_briefly(|| api.get(&at)).await {
            Ok(object) => return Ok(Some(object.uid().to_owned())),
            Err(error) if error.is_transient() => return Err(error),
            Err(_) => {}
        }
    }
    Ok(None)
}

/// Why the Lease cannot be taken.
#[derive(Debug, thiserror::Error)]
pub enum LeaseError {
    #[error("{0}")]
    Held(String),
    #[error("cannot take the cluster's Lease (rbac/drive.yaml allows it): {0}")]
    Api(#[from] ApiError),
}

/// The Lease `default/uplevel`, which a run holds while it may write.
pub struct Lease {
    api: Api,
    at: ObjectRef,
    run: String,
    /// The run, and which of its processes.
    holder: String,
    /// By this machine's clock, which counts the time that it spends asleep.
    renewed: Mutex<Time>,
    /// As it was last written, which saves reading it before the next renewal.
    written: Mutex<Option<Arc<Object>>>,
}

impl Lease {
    /// The Lease for a run, not yet taken.
    pub fn new(api: &Api, run: &str) -> Self {
        let at = on_hub(&kinds::LEASE, "default", "uplevel");
        let holder = format!("{run}.{:08x}", fastrand::u32(..));
        Self {
            api: api.clone(),
            at,
            run: run.to_owned(),
            holder,
            renewed: Mutex::default(),
            written: Mutex::default(),
        }
    }

    async fn read(&self) -> Result<Option<Arc<Object>>, ApiError> {
        match self.api.get(&self.at).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            read => read.map(Some),
        }
    }

    fn is_this_run_s(&self, lease: &Object) -> bool {
        lease.text("spec.holderIdentity").split('.').next() == Some(&self.run)
    }

    /// Fails if another run holds it. Its times are by the cluster's clock, so that two runners' clocks need not agree.
    fn refuse_if_held(&self, lease: &Object) -> Result<(), LeaseError> {
        let holder = lease.text("spec.holderIdentity");
        let now = self.api.now();
        let life = TimeDelta::try_seconds(lease.number("spec.leaseDurationSeconds"));
        let end = lease
            .time("spec.renewTime")
            .zip(life)
            .and_then(|(at, life)| at.checked_add_signed(life));
        match end.filter(|end| *end > now && !holder.is_empty() && !self.is_this_run_s(lease)) {
            None => Ok(()),
            Some(end) => Err(LeaseError::Held(format!(
                "another run is driving this cluster: {} is held by {holder}; wait for it to end or, if it has died, for {}",
                self.at,
                HumanDuration::between(now, end)
            ))),
        }
    }

    /// Fails if another run holds it. This only reads.
    pub async fn check(&self) -> Result<(), LeaseError> {
        retry_briefly(|| self.read()).await?.map_or(Ok(()), |lease| self.refuse_if_held(&lease))
    }

    /// Whether this run holds it still, through any of its processes.
    pub async fn is_held(&self) -> bool {
        retry_briefly(|| self.read())
            .await
            .is_ok_and(|lease| lease.is_some_and(|l| self.is_this_run_s(&l)))
    }

    /// Takes or renews it. This fails with 409 unless the Lease is still as `found`.
    async fn write(&self, found: Option<&Object>) -> Result<(), ApiError> {
        let sent = chrono::Utc::now();
        let now = self.api.now().format("%FT%T%.6fZ").to_string();
        let mut lease = json!({
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {"name": self.at.name},
            "spec": {"holderIdentity": self.holder, "leaseDurationSeconds": LIFE.duration().as_secs(), "renewTime": now},
        });
        if found.is_none_or(|found| found.text("spec.holderIdentity") != self.holder) {
            lease["spec"]["acquireTime"] = now.into();
        }
        match found {
            Some(found) => {
                lease["metadata"]["resourceVersion"] =
                    Value::from(found.at("metadata.resourceVersion"));
                self.api.patch(&self.at, &lease).await
            }
            None => self.api.create(&self.at, &lease).await,
        }
        .map(|written| {
            *self.renewed() = sent;
            *self.written() = Some(written);
        })
    }

    fn written(&self) -> MutexGuard<'_, Option<Arc<Object>>> {
        self.written.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn renewed(&self) -> MutexGuard<'_, Time> {
        self.renewed.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether it was renewed recently enough for a write. After a long outage another run may have
    /// the cluster.
    pub fn is_current(&self) -> bool {
        chrono::Utc::now() < *self.renewed() + LIFE.delta()
    }

    pub async fn take(&self) -> Result<(), LeaseError> {
        let attempt = || async {
            let found = self.read().await?;
            match found.as_deref().map_or(Ok(()), |lease| self.refuse_if_held(lease)) {
                Ok(()) => self.write(found.as_deref()).await.map(Ok),
                held => Ok(held),
            }
        };
        match retry_briefly(attempt).await {
            // Another run was quicker, and the second attempt names it.
            Err(error) if error.code() == Some(409) => retry_briefly(attempt).await?,
            outcome => outcome?,
        }
    }

    /// Renews it through any outage. Resolves only if the cluster is no longer this run's.
    pub async fn keep(&self, cluster: Option<&str>) -> String {
        let mut pause = RENEWAL;
        loop {
            tokio::time::sleep(pause).await;
            let written = self.written().take();
            if written.is_some() && self.write(written.as_deref()).await.is_ok() {
                pause = RENEWAL;
                continue;
            }
            let renewed = match self.read().await {
                Ok(Some(lease)) if lease.text("spec.holderIdentity") != self.holder => {
                    return format!(
                        "{} was taken over by {}",
                        self.at,
                        lease.text("spec.holderIdentity")
                    );
                }
                Ok(Some(lease)) => self.write(Some(&lease)).await,
                Ok(None) => match identity(&self.api).await {
                    Ok(id) if id.as_deref() == cluster => self.write(None).await,
                    Ok(_) => return format!("{} is now another cluster", self.api.server()),
                    Err(error) => Err(error),
                },
                Err(error) => Err(error),
            };
            pause = if renewed.is_ok() { RENEWAL } else { Duration::from_secs(1) };
        }
    }

    /// Gives it back; if that fails, it soon expires. `inherited` is for one that a dead process left.
    pub async fn release(&self, inherited: bool) {
        let ours = |lease: &Object| {
            lease.text("spec.holderIdentity") == self.holder
                || (inherited && self.is_this_run_s(lease))
        };
        let release = || async {
            match self.read().await?.filter(|lease| ours(lease)) {
                Some(lease) => self.api.delete(&self.at, lease.uid()).await,
                None => Ok(()),
            }
        };
        tokio::time::timeout(RENEWAL, retry_briefly(release)).await.ok();
    }
}
