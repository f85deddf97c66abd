//! Drivers: a file for each thing that can be upgraded. A driver asks for a release, and says what is
//! still missing before that is done.
//!
//! Status lags a request, so the obvious sign of "done" is usually the previous upgrade's. Each
//! test here is written to be false until the status speaks of this request.

pub mod ahead;
mod cluster_version;
pub mod command;
mod concerns;
mod driver;
mod gates;
pub mod helm;
mod hosted_cluster;
mod kubeadm;
mod node_pool;
mod preflight;
mod releases;
pub mod rollout;
pub mod settled;
mod spec_driver;
mod stall;
pub mod target;
#[cfg(test)]
mod tests;
mod unmet;
mod withdrawal;

#[cfg(test)]
pub use concerns::Gates;
pub use concerns::{Concern, Drained, Outlook, Purpose, Standing, Weight};
pub use driver::{Driver, DriverKind, Selectable, Unsupported, resolve};
pub use preflight::{Checked, Preflight};
pub use withdrawal::{forget_finished, left_standing, withdraw_if_refused};

use crate::{
    model::{GroupKind, ObjectRef},
    run::{Inventory, Subject},
};

/// Everything that can be upgraded.
pub const DRIVERS: &[DriverKind] = &[
    cluster_version::DRIVER, // A self-managed OpenShift cluster.
    hosted_cluster::DRIVER,  // A hosted control plane.
    node_pool::DRIVER,       // A hosted cluster's nodes.
    kubeadm::DRIVER,         // A kind cluster.
];

/// What upgrades objects of this kind, if anything does.
pub fn kind_of(kind: &GroupKind) -> Option<&'static DriverKind> {
    DRIVERS.iter().find(|driver| driver.kind == *kind)
}

/// The driver of one object.
pub fn of_object(at: &ObjectRef) -> Option<Box<dyn Driver>> {
    kind_of(&at.kind).map(|kind| (kind.new)(at.clone(), None))
}

/// A driver for each object that a subject stands for.
pub fn of_subject(subject: &Subject, inventory: &Inventory) -> Vec<Box<dyn Driver>> {
    let objects = match subject {
        Subject::Fleet(fleet) => {
            inventory.members(fleet).iter().map(|one| one.reference(&inventory.hub)).collect()
        }
        _ => vec![inventory.reference(subject)],
    };
    let driver = |at: ObjectRef| Some((kind_of(&at.kind)?.new)(at, Some(subject)));
    objects.into_iter().filter_map(driver).collect()
}
