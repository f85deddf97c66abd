//! Asks a cluster for a change, and says what is still missing before the change is done.
//!
//! Status lags a request, so the obvious sign of "done" is usually the previous upgrade's. Each
//! test here is written to be false until the status speaks of this request.

mod cluster_version;
mod hosted_cluster;
pub mod kubeadm;
mod node_pool;
pub mod preflight;
pub mod rest;

use serde_json::Value;

pub use self::{
    cluster_version::ClusterVersion, hosted_cluster::HostedCluster, node_pool::NodePool,
};
pub use crate::journal::Asked;
use crate::{
    journal::{Cluster, Fields, Missing, Object, World},
    model::{GroupKind, Json, ObjectRef, Release, Role, kinds},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    Done,
    Waiting(Vec<Missing>),
    /// The cluster says no. It may yet relent: a registry's hiccup looks the same.
    Refused(Vec<Missing>),
    /// Somebody else has changed this field of the spec, so it can no longer be done.
    Overruled {
        missing: Box<Missing>,
        field: &'static str,
    },
}

impl From<Vec<Missing>> for Progress {
    fn from(missing: Vec<Missing>) -> Self {
        if missing.is_empty() { Self::Done } else { Self::Waiting(missing) }
    }
}

/// Something that can be upgraded.
pub trait Driver: Send + Sync {
    /// The object that takes the request.
    fn object(&self) -> &ObjectRef;

    /// The kinds that [`Self::progress`] reads.
    fn reads(&self) -> Vec<(Role, GroupKind)>;

    /// What it runs, or is on its way to.
    fn current(&self, object: &Object) -> Option<Release>;

    /// What its spec asks for.
    fn wanted(&self, object: &Object) -> Option<Release>;

    /// Where it is bound without a request from this run.
    fn standing(&self, world: &World, object: &Object) -> Option<Release> {
        let mut offers = self.offers(world).into_iter();
        match (self.wanted(object), object.text("spec.desiredUpdate.version").parse().ok()) {
            (Some(wanted), _) => {
                let tagged = Release {
                    version: wanted.version.clone().or(wanted.image.tagged_version()),
                    ..wanted
                };
                Some(offers.find(|offer| offer.image == tagged.image).unwrap_or(tagged))
            }
            (None, Some(version)) => offers.find(|offer| offer.version.as_ref() == Some(&version)),
            (None, None) => self.current(object),
        }
    }

    /// The releases whose pullspecs the cluster itself knows.
    fn offers(&self, world: &World) -> Vec<Release>;

    /// The merge patch that asks for a release.
    fn request(&self, release: &Release, force: bool) -> Value;

    /// Whether it has started on a release since it was as `earlier`.
    fn began(&self, now: &Object, earlier: &Object) -> bool {
        self.current(now) != self.current(earlier)
    }

    /// The merge patch that takes a request back.
    fn withdrawal(&self, earlier: &Object) -> Value {
        serde_json::json!({"spec": {"release": earlier.at("spec.release")}})
    }

    fn progress(&self, world: &World, asked: &Asked) -> Progress;
}

/// The driver for a ClusterVersion, a HostedCluster or a NodePool.
pub fn driver_of(at: ObjectRef) -> Box<dyn Driver> {
    match &at.kind {
        kind if *kind == kinds::NODE_POOL => Box::new(NodePool(at)),
        kind if *kind == kinds::HOSTED_CLUSTER => Box::new(HostedCluster(at)),
        _ => Box::new(ClusterVersion::of(&at.cluster)),
    }
}

/// Reads a history entry or an available update.
fn release(entry: &Json) -> Option<Release> {
    Some(Release {
        version: entry.text("version").parse().ok(),
        image: entry.text("image").parse().ok()?,
    })
}

/// Conditional updates are left out: they carry risks that somebody has to accept.
fn offered(status: &Json) -> Vec<Release> {
    status
        .items("availableUpdates")
        .iter()
        .chain(status.items("history"))
        .filter_map(release)
        .collect()
}

/// The parts of "done" that are not there yet.
#[derive(Default)]
struct Unmet(Vec<Missing>);

impl Unmet {
    fn note(&mut self, object: &ObjectRef, what: String) {
        self.0.push(Missing { object: object.clone(), what });
    }

    fn unless(&mut self, there: bool, object: &ObjectRef, what: impl FnOnce() -> String) {
        if !there {
            self.note(object, what());
        }
    }

    fn condition(&mut self, at: &ObjectRef, object: &Object, kind: &str, wanted: bool) {
        let condition = object.condition(kind);
        let there = if wanted { condition.is_true() } else { !condition.is_true() };
        self.unless(there, at, || match condition.is_absent() {
            true => format!("does not report {kind}"),
            false => format!("has {condition}"),
        });
    }

    /// A node that is in service.
    fn serving(&mut self, at: &ObjectRef, node: &Object) {
        self.condition(at, node, "Ready", true);
        self.unless(!node.flag("spec.unschedulable"), at, || "is cordoned".into());
    }
}

/// Finds the object, once its state is at least as new as the request.
fn locate<'w>(
    world: &'w World,
    at: &ObjectRef,
    generation: i64,
) -> Result<(&'w Cluster, &'w Object), Progress> {
    let missing = |what: String| Missing { object: at.clone(), what };
    let cluster = world
        .cluster(&at.cluster)
        .ok_or_else(|| Progress::Waiting(vec![missing("has not been read".into())]))?;
    match (&cluster.blind, world.get(at)) {
        (Some(why), _) => Err(Progress::Waiting(vec![missing(format!("cannot be seen: {why}"))])),
        (_, None) => Err(Progress::Waiting(vec![missing("is not there".into())])),
        (_, Some(object)) if object.generation() < generation => {
            Err(Progress::Waiting(vec![missing("does not show the request yet".into())]))
        }
        (_, Some(object)) => Ok((cluster, object)),
    }
}

/// Fails the step if the spec no longer holds this run's request.
fn still_ours(driver: &dyn Driver, object: &Object, asked: &Asked) -> Result<(), Progress> {
    let wanted = driver.wanted(object).map(|wanted| wanted.image);
    // A ClusterVersion can be asked by version alone.
    let by_version = wanted.is_none()
        && object
            .text("spec.desiredUpdate.version")
            .parse()
            .ok()
            .is_some_and(|v| asked.release.version == Some(v));
    if asked.earlier.is_none() || by_version || wanted.as_ref() == Some(&asked.release.image) {
        return Ok(());
    }
    let now = wanted.map_or("nothing".into(), |image| image.to_string());
    let what = format!("was changed by somebody else, from {} to {now}", asked.release.image);
    let field = if *object.kind() == kinds::CLUSTER_VERSION { "desiredUpdate" } else { "release" };
    Err(Progress::Overruled {
        missing: Missing { object: driver.object().clone(), what }.into(),
        field,
    })
}
