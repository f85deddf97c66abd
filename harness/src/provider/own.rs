//! Starts the clusters that are a run's own.

use anyhow::{Result, anyhow};

use super::{
    kind::{self, Kind},
    sandbox_machines::SandboxMachines,
};
use crate::{
    model::TimeScale,
    observe::Api,
    plan::Draft,
    report::Console,
    sandbox::{OuterHub, Sandbox},
};

/// Clusters that the run creates: a sandbox, a kind cluster, or a sandbox with a kind cluster for
/// its hub.
pub struct Own {
    pub(super) scale: TimeScale,
    pub(super) console: Console,
    pub(super) sandbox_settings: Option<crate::sandbox::Settings>,
    pub(super) kind_settings: Option<kind::KindSettings>,
    pub(super) sandbox: Option<Sandbox>,
    pub(super) machines: Option<SandboxMachines>,
    pub(super) kind: Option<Kind>,
    pub(super) kubeconfig: Option<String>,
}

impl Own {
    /// Starts the clusters, the first time, and connects to the hub.
    pub(super) async fn start(&mut self, draft: &mut Draft) -> Result<Api> {
        if let Some(kubeconfig) = &self.kubeconfig {
            return Api::from_text(kubeconfig).await.map_err(|why| anyhow!(why));
        }
        let mut outer_hub = None;
        if let Some(settings) = self.kind_settings.clone() {
            let kind = self.kind.insert(Kind::new(settings, self.console.clone())?);
            let kind::StartedKind { kubeconfig, pause } = kind.start(draft).await?;
            outer_hub = Some(OuterHub { kubeconfig, pause });
        }
        let kubeconfig = match self.sandbox_settings.clone() {
            None => outer_hub.map(|hub| hub.kubeconfig).unwrap_or_default(),
            Some(settings) => {
                let from = &settings.from;
                let seed = settings.seed;
                let modelled = self.modelled().join(", ");
                self.console.say(&format!(
                    "starting a sandbox at {from} (seed {seed}); modelled: {modelled}"
                ));
                self.console.status("starting the control planes");
                let settings = crate::sandbox::Settings { outer_hub, ..settings };
                let sandbox = self.sandbox.insert(Sandbox::new(settings)?);
                self.machines = Some(SandboxMachines::new(sandbox.machines()));
                sandbox.start().await?
            }
        };
        Api::from_text(self.kubeconfig.insert(kubeconfig)).await.map_err(|why| anyhow!(why))
    }

    /// The names of the components that the sandbox models.
    pub(super) fn modelled(&self) -> Vec<String> {
        let modelled = |settings: &crate::sandbox::Settings| {
            crate::sandbox::modelled(settings, self.kind_settings.is_some())
        };
        self.sandbox_settings.as_ref().map(modelled).unwrap_or_default()
    }
}
