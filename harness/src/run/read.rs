//! Reading the clusters, within a time limit.

use std::{collections::BTreeMap, io::Write, sync::Arc, time::Duration};

use tempfile::NamedTempFile;
use tokio::time::Instant;

use super::{
    CustomStep, Deadline, Inventory, Lease, Machines, Observers, Session, StepError,
    upgrades::Upgrades,
};
use crate::{
    journal::{Object, World},
    model::{ClusterName, GroupKind, HumanDuration, KindRef, ObjectRef, Role},
    observe::{Api, ApiError, repeat},
    rules::Target,
};

/// How long a conversion webhook may be down, as it is while its pod is replaced.
const UNCONVERTED_GRACE: HumanDuration = HumanDuration::minutes(2);

/// The objects that a wait reads, each with the clusters that they are read in.
pub type Reads = Vec<(Role, Target)>;

/// What only the caller of a run can give its steps.
pub struct Supplied<'a> {
    /// The nodes' machines, which only a kind cluster has.
    pub machines: Option<&'a dyn Machines>,
    /// A Rust test's own steps, by name.
    pub custom: &'a BTreeMap<String, CustomStep>,
    /// The cluster's Lease, where other runs could reach it.
    pub lease: Option<Arc<Lease>>,
}

/// All of a run that is needed to look and to wait. Nothing here changes a cluster.
#[derive(Clone, Copy)]
pub struct ReadCx<'a> {
    pub session: &'a Session,
    pub inventory: &'a Inventory,
    pub observers: &'a Observers<'a>,
    pub upgrades: &'a Upgrades,
    pub deadline: Deadline,
    pub supplied: &'a Supplied<'a>,
}

impl<'a> ReadCx<'a> {
    /// The same, with at most `length` left.
    pub fn within(&self, length: HumanDuration) -> Self {
        Self { deadline: self.deadline.at_most(length), ..*self }
    }

    /// A length of time as this run has it: a sandbox shortens them.
    pub fn scaled(&self, length: HumanDuration) -> HumanDuration {
        self.session.header.time_scale.apply(length)
    }

    /// The latest state that the watches have delivered.
    pub fn world(&self) -> World {
        self.session.recorder.world()
    }

    /// The connection to the cluster that a step's `cluster` means.
    pub fn api(&self, role: Role) -> Result<&'a Api, StepError> {
        self.api_of(&self.inventory.name(role))
    }

    pub fn api_of(&self, cluster: &ClusterName) -> Result<&'a Api, StepError> {
        self.observers.api(cluster).ok_or_else(|| {
            StepError::inconclusive(format!("the cluster `{cluster}` could not be reached"))
        })
    }

    /// Repeats a call while the API server is away, or the Lease may have expired. Returns the last
    /// error once time is up.
    pub async fn retry<T, F>(&self, call: impl Fn() -> F) -> Result<T, ApiError>
    where
        F: Future<Output = Result<T, ApiError>>,
    {
        // Even a step with no time to wait must outlast a server that is being replaced.
        let least = Instant::now() + Duration::from_secs(60);
        // A token that is refused for longer than that has expired.
        let deadline = |error: &ApiError| {
            if error.code() == Some(401) { least } else { self.deadline.ends.max(least) }
        };
        let attempt = || async {
            self.check_lease()?;
            call().await
        };
        let tell = |error: &ApiError| self.session.console.status(&format!("retrying: {error}"));
        repeat(attempt, deadline, Duration::from_secs(5), tell).await
    }

    /// Repeats a read as [`Self::retry`] does. If the server is there and keeps failing to serve the
    /// objects, as it does without their conversion webhook, the step fails.
    pub async fn retry_read<T, F>(&self, read: impl Fn() -> F) -> Result<T, StepError>
    where
        F: Future<Output = Result<T, ApiError>>,
    {
        let grace = Instant::now() + self.scaled(UNCONVERTED_GRACE).duration();
        let attempt = || async {
            match read().await {
                Err(error) if error.is_failed_conversion() && grace <= Instant::now() => {
                    Ok(Err(error))
                }
                outcome => outcome.map(Ok),
            }
        };
        let outcome = self.retry(attempt).await.flatten();
        outcome.map_err(|error| {
            if error.is_failed_conversion() {
                StepError::failed(format!("the objects cannot be read: {error}"), Vec::new())
            } else {
                StepError::inconclusive(error)
            }
        })
    }

    /// A kubeconfig for the user's own code, in a file that only its owner can read.
    pub async fn kubeconfig(&self, role: Role) -> Result<NamedTempFile, StepError> {
        let text = self.api(role)?.kubeconfig().await;
        let written = NamedTempFile::with_prefix("uplevel-kubeconfig-")
            .and_then(|mut file| file.write_all(text.as_bytes()).map(|()| file));
        written.map_err(|error| {
            StepError::inconclusive(format!(
                "cannot write the step's kubeconfig: {error}; check TMPDIR"
            ))
        })
    }

    /// Fails while another run may have taken the cluster.
    pub(super) fn check_lease(&self) -> Result<(), ApiError> {
        if self.supplied.lease.as_deref().is_none_or(Lease::is_current) {
            Ok(())
        } else {
            Err(ApiError::Unreachable("the cluster's Lease has yet to be renewed".into()))
        }
    }

    /// Reads something on the hub that a step is about to act on, which must be the run's own.
    pub async fn read(&self, at: &ObjectRef) -> Result<Arc<Object>, StepError> {
        let read = self.retry(|| self.inventory.api.get(at)).await;
        let object =
            read.map_err(|error| StepError::inconclusive(format!("cannot read {at}: {error}")))?;
        if self.inventory.focus().admits(&object) {
            Ok(object)
        } else {
            Err(StepError::foreign(at))
        }
    }

    /// The kind that a written one stands for. `None` says that there is no such object, which a
    /// bare name cannot be trusted to: it may be a slip.
    pub async fn served(&self, role: Role, kind: &KindRef) -> Result<Option<GroupKind>, StepError> {
        let api = self.api(role)?;
        match self.retry(|| api.kind(kind)).await.map_err(StepError::inconclusive)? {
            None if kind.group().is_none() => Err(StepError::inconclusive(format!(
                "this cluster has no kind {kind}; correct it or, if that may be so, write {kind}.GROUP"
            ))),
            served => Ok(served),
        }
    }

    /// The latest state, with these objects read afresh.
    pub async fn poll(&self, reads: &Reads) -> Result<World, ApiError> {
        let mut world = self.world();
        for (name, observer) in self.observers.iter() {
            let here = reads.iter().filter(|(role, _)| *role == self.inventory.role(name));
            let targets: Vec<_> = here.map(|(_, target)| target.clone()).collect();
            // A hosted cluster that was given up would fail the poll of the hub with it.
            if !targets.is_empty() && world.cluster(name).is_none_or(|one| !one.given_up) {
                observer.poll(&targets, &mut world).await?;
            }
        }
        Ok(world)
    }
}
