//! The parts of the Machine Config Operator. Like the real ones, they talk only through pools and
//! the annotations of nodes, so a real controller can take the place of one.

pub mod daemon;
pub mod drain_controller;
mod inputs;
mod node_controller;
pub mod render_controller;

use std::sync::Arc;

use anyhow::Result;
use futures::FutureExt;

use crate::sandbox::{
    resources::Res::*,
    site::{Site, retry_transient},
    unmodelled::Model,
};

/// Starts every part on a cluster that manages its own nodes.
pub async fn start(site: &Arc<Site>) -> Result<()> {
    if site.settings().unmodelled.contains(Model::MachineConfigNode) {
        retry_transient(|| inputs::create(site)).await?;
    }
    site.run_controller(
        "Machine Config render controller",
        &[MachineConfigPool, MachineConfig, ClusterVersion],
        |site| render_controller::reconcile_all(site).boxed(),
    );
    site.run_controller(
        "Machine Config node controller",
        &[MachineConfigPool, Node, ClusterVersion],
        |site| node_controller::reconcile_all(site).boxed(),
    );
    site.run_controller("Machine Config drain controller", &[Node, Pod], |site| {
        drain_controller::reconcile_all(site).boxed()
    });
    site.run_controller(
        "Machine Config daemon",
        &[MachineConfigPool, MachineConfig, Node, ClusterVersion],
        |site| daemon::reconcile_all(site).boxed(),
    );
    Ok(())
}

/// Whether a model is to keep still.
///
/// One that is left out still does the install, because no real controller can run before there is
/// a kubeconfig.
fn handed_over(site: &Site, model: Model) -> bool {
    site.settings().unmodelled.contains(model) && !site.control().setting_up()
}
