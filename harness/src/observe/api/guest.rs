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
    /// The guest of one of this cluster's HostedClusters, which may have no kubeconfig yet.
    pub fn guest(&self, cluster: &ObjectRef) -> Self {
        let hub = self.clone();
        let owner = cluster.clone();
        let fetch = Arc::new(move || read_secret(hub.clone(), owner.clone()).boxed());
        Self::on(Transport::new(KubeconfigSource::Guest { cluster: cluster.clone(), fetch }, None))
    }
}

/// Loads the kubeconfig in the Secret that a HostedCluster names.
async fn read_secret(hub: Api, cluster: ObjectRef) -> Result<LoadedKubeconfig, KubeconfigError> {
    let object = hub.get(&cluster).await?;
    let name = object.text("status.kubeconfig.name");
    if name.is_empty() {
        return Err(KubeconfigError::NotPublished(Box::new(cluster)));
    }
    let secret = ObjectRef::new(&cluster.cluster, &kinds::SECRET, &cluster.namespace, name);
    let stored = match hub.get_raw(&secret).await {
        Ok(stored) => stored,
        Err(why) => return Err(KubeconfigError::SecretUnreadable { secret: secret.into(), why }),
    };
    let bytes = STANDARD.decode(stored.text("data.kubeconfig")).unwrap_or_default();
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
