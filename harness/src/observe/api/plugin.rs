//! Runs a kubeconfig's credential plugin. What it issues is shared by every connection, until it
//! expires or the server refuses it, since a plugin may be slow or may open a browser.

use std::{
    collections::BTreeMap,
    io::{ErrorKind, IsTerminal},
    sync::{Arc, Mutex, PoisonError},
};

use chrono::TimeDelta;
use kube::config::{ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{model::Time, observe::scrub::learn_credentials};

/// How long before its end a credential is replaced, so that none expires on its way.
const EXPIRY_MARGIN: TimeDelta = TimeDelta::seconds(10);

/// The latest credential of each plugin, by everything that the plugin is told.
static ISSUED: Mutex<BTreeMap<String, Arc<Credential>>> = Mutex::new(BTreeMap::new());

/// Why a plugin gave no credential. Nothing that it printed is quoted, since that may be one.
#[derive(Debug, thiserror::Error)]
pub enum PluginError {
    #[error("the kubeconfig's credential plugin `{command}` is not installed; {hint}")]
    NotInstalled { command: String, hint: String },
    #[error("the kubeconfig's credential plugin `{0}` needs a terminal, and there is none")]
    NeedsTerminal(String),
    #[error("the kubeconfig's credential plugin `{command}` failed ({why}); try it by hand")]
    Failed { command: String, why: String },
}

/// The `status` of an ExecCredential.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Credential {
    pub token: Option<String>,
    pub client_certificate_data: Option<String>,
    pub client_key_data: Option<String>,
    expiration_timestamp: Option<Time>,
}

impl Credential {
    pub fn is_expiring(&self) -> bool {
        self.expiration_timestamp.is_some_and(|end| end - EXPIRY_MARGIN <= chrono::Utc::now())
    }
}

/// A user's `exec`, and the cluster that it is for.
#[derive(Clone)]
pub struct Plugin {
    pub exec: ExecConfig,
    /// The cluster, as `provideClusterInfo` hands it over.
    pub cluster: Value,
}

impl Plugin {
    /// A credential other than the one that the server has `rejected`.
    pub async fn credential(
        &self,
        rejected: Option<Arc<Credential>>,
    ) -> Result<Arc<Credential>, PluginError> {
        // A login can outlast the request that needs it, and must not be begun again for that.
        let plugin = self.clone();
        let issued = tokio::task::spawn_blocking(move || plugin.issue(rejected)).await;
        issued.map_err(|_| self.failed("it was cut short"))?
    }

    fn issue(&self, rejected: Option<Arc<Credential>>) -> Result<Arc<Credential>, PluginError> {
        let key = json!([self.exec, self.cluster]).to_string();
        let mut issued = ISSUED.lock().unwrap_or_else(PoisonError::into_inner);
        let usable = |known: &&Arc<Credential>| {
            !known.is_expiring() && rejected.as_ref().is_none_or(|one| !Arc::ptr_eq(known, one))
        };
        if let Some(known) = issued.get(&key).filter(usable) {
            return Ok(known.clone());
        }
        let credential = Arc::new(self.run()?);
        learn_credentials(&json!({"token": credential.token}));
        issued.insert(key, credential.clone());
        Ok(credential)
    }

    fn command(&self) -> String {
        self.exec.command.clone().unwrap_or_default()
    }

    fn failed(&self, why: impl ToString) -> PluginError {
        PluginError::Failed { command: self.command(), why: why.to_string() }
    }

    fn run(&self) -> Result<Credential, PluginError> {
        let exec = &self.exec;
        let interactive = match (&exec.interactive_mode, std::io::stdin().is_terminal()) {
            (Some(ExecInteractiveMode::Always), false) => {
                return Err(PluginError::NeedsTerminal(self.command()));
            }
            (Some(ExecInteractiveMode::Never), _) => false,
            (_, terminal) => terminal,
        };
        let mut spec = json!({"interactive": interactive});
        if exec.provide_cluster_info {
            spec["cluster"] = self.cluster.clone();
        }
        let info = json!({"apiVersion": exec.api_version, "kind": "ExecCredential", "spec": spec});
        let variables = exec.env.iter().flatten();
        let command = variables.filter_map(|one| one.get("name").zip(one.get("value"))).fold(
            duct::cmd(self.command(), exec.args.iter().flatten()),
            |command, (name, value)| command.env(name, value),
        );
        let command = command.env("KUBERNETES_EXEC_INFO", info.to_string());
        let command = if interactive { command } else { command.stdin_null() };
        // A person may have a link to follow. A CI job's log must not get a secret.
        let command = if std::io::stderr().is_terminal() { command } else { command.stderr_null() };
        let output = command.stdout_capture().unchecked().run().map_err(|error| {
            if error.kind() != ErrorKind::NotFound {
                return self.failed(error);
            }
            let hint = exec.install_hint.as_deref().unwrap_or("install it, or put it on the PATH");
            PluginError::NotInstalled { command: self.command(), hint: hint.trim().to_owned() }
        })?;
        if !output.status.success() {
            return Err(self.failed(output.status));
        }
        let printed: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        let credential = Credential::deserialize(&printed["status"]).ok();
        credential
            .filter(|one| one.token.is_some() || one.client_key_data.is_some())
            .ok_or_else(|| self.failed("it printed no ExecCredential"))
    }
}
