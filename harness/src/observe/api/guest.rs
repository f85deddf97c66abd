//! Reaches a hosted cluster through the kubeconfig that its hub keeps in a Secret.

use std::sync::Arc;

use base64::{Engine, engine::general_purpose::STANDARD};
use futures::FutureExt;

use super::{
    Api,
    source::{self, KubeconfigError, KubeconfigSource, LoadedKubeconfig},
    transport::Transport,
};
use crate::{
    journal::Fields,
    model::{ObjectRef, kinds},
};

impl Api {
    /// The guest of one of this cluster's HostedClusters, which may have no kubeconfig yet, or the
    /// cluster whose kubeconfig a Secret holds.
    pub fn guest(&self, cluster: &ObjectRef) -> Self {
        let hub = self.clone();
        let owner = cluster.clone();
        let fetch = Arc::new(move || read_secret(hub.clone(), owner.clone()).boxed());
        Self::on(Transport::new(KubeconfigSource::Guest { cluster: cluster.clone(), fetch }, None))
    }
}

/// The Secret that a HostedCluster names.
async fn secret_of(hub: &Api, cluster: ObjectRef) -> Result<ObjectRef, KubeconfigError> {
    match hub.get(&cluster).await?.text("status.kubeconfig.name") {
        "" => Err(KubeconfigError::NotPublished(Box::new(cluster))),
        name => Ok(ObjectRef::new(&cluster.cluster, &kinds::SECRET, &cluster.namespace, name)),
    }
}

/// Loads the kubeconfig in a Secret, or in that of a HostedCluster.
async fn read_secret(hub: Api, at: ObjectRef) -> Result<LoadedKubeconfig, KubeconfigError> {
    let secret = if at.kind == kinds::SECRET { at } else { secret_of(&hub, at).await? };
    let stored = match hub.get_raw(&secret).await {
        Ok(stored) => stored,
        Err(why) => return Err(KubeconfigError::SecretUnreadable { secret: secret.into(), why }),
    };
    // HyperShift's key, and Cluster API's.
    let held = stored.text("data.kubeconfig").max(stored.text("data.value"));
    let bytes = STANDARD.decode(held).unwrap_or_default();
    load_untrusted(&String::from_utf8_lossy(&bytes)).map_err(|why| why.within(&secret))
}

/// Loads a kubeconfig whose writer must not get to run programs here, or to read files.
fn load_untrusted(text: &str) -> Result<LoadedKubeconfig, KubeconfigError> {
    let kubeconfig = source::parse(text)?;
    let reaches_out = kubeconfig.auth_infos.iter().flat_map(|user| &user.auth_info).any(|user| {
        user.exec.is_some()
            || user.auth_provider.is_some()
            || user.token_file.is_some()
            || user.client_key.is_some()
    });
    if reaches_out {
        return Err(KubeconfigError::Untrusted);
    }
    source::configure(kubeconfig, None)
}
