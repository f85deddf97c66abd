//! Where a cluster's address and credentials come from. It is asked again whenever they fail.

use std::{path::PathBuf, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD};
use futures::{FutureExt, future::BoxFuture};
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

use super::Api;
use crate::{
    journal::Fields,
    model::{ObjectRef, kinds, unknown},
    observe::{scrub::learn_credentials, scrub_text},
};

#[derive(Clone)]
pub enum Source {
    File {
        path: PathBuf,
        context: Option<String>,
    },
    Text(String),
    /// The Secret that a HostedCluster names. It is only ever held in memory.
    Guest {
        hub: Api,
        cluster: ObjectRef,
    },
}

/// One reading of a source.
#[derive(Clone)]
pub struct Loaded {
    pub config: kube::Config,
    pub context: String,
    /// Only the context in use.
    pub kubeconfig: String,
}

impl Loaded {
    pub fn server(&self) -> String {
        scrub_text(self.config.cluster_url.to_string().trim_end_matches('/')).into_owned()
    }
}

impl Source {
    /// `earlier` keeps a file to its context and server, whatever `oc login` has done to it since.
    pub fn load<'a>(
        &'a self,
        earlier: Option<&'a Loaded>,
    ) -> BoxFuture<'a, Result<Loaded, String>> {
        async move {
            match self {
                Self::File { path, context } => {
                    let context = earlier.map(|one| &*one.context).or(context.as_deref());
                    let loaded = async { configure(read_file(path)?, context).await }.await;
                    match loaded.map_err(|why| format!("{}: {why}", path.display()))? {
                        new if earlier.is_some_and(|old| old.server() != new.server()) => {
                            Err(format!("{} now names another server", path.display()))
                        }
                        new => Ok(new),
                    }
                }
                Self::Text(text) => configure(parse(text)?, None).await,
                Self::Guest { hub, cluster } => read_secret(hub, cluster).await,
            }
        }
        .boxed()
    }
}

/// A parser's error can quote the file, credentials and all.
fn read_file(path: &std::path::Path) -> Result<Kubeconfig, String> {
    Kubeconfig::read_from(path).map_err(|error| match error {
        KubeconfigError::ReadConfig(why, _) => format!("cannot read it: {why}"),
        _ => {
            "this is not a kubeconfig; pass the file that `oc login` or the installer wrote".into()
        }
    })
}

fn parse(text: &str) -> Result<Kubeconfig, String> {
    Kubeconfig::from_yaml(text).map_err(|_| "it is not a kubeconfig".into())
}

async fn read_secret(hub: &Api, cluster: &ObjectRef) -> Result<Loaded, String> {
    let object = hub.get(cluster).await.map_err(|error| error.to_string())?;
    let name = Some(object.text("status.kubeconfig.name")).filter(|name| !name.is_empty());
    let name = name.ok_or(format!("{cluster} names no kubeconfig"))?;
    let secret = ObjectRef::new(&cluster.cluster, &kinds::SECRET, &cluster.namespace, name);
    let stored =
        hub.get_raw(&secret).await.map_err(|error| format!("cannot read {secret}: {error}"))?;
    let bytes = STANDARD.decode(stored.text("data.kubeconfig")).unwrap_or_default();
    let loaded = async {
        let kubeconfig = parse(&String::from_utf8_lossy(&bytes))?;
        // Whoever can write the Secret must not get to run programs here, or to read files.
        let reaches_out =
            kubeconfig.auth_infos.iter().flat_map(|user| &user.auth_info).any(|user| {
                user.exec.is_some()
                    || user.auth_provider.is_some()
                    || user.token_file.is_some()
                    || user.client_key.is_some()
            });
        if reaches_out {
            return Err(
                "it names a program or a file; to trust it, pass it with --guest-kubeconfig".into(),
            );
        }
        configure(kubeconfig, None).await
    };
    loaded.await.map_err(|why: String| format!("{secret}: {why}"))
}

async fn configure(mut own: Kubeconfig, context: Option<&str>) -> Result<Loaded, String> {
    let contexts = || own.contexts.iter().map(|context| context.name.as_str());
    let context = match context.or(own.current_context.as_deref()) {
        Some(name) if contexts().any(|known| known == name) => name.to_owned(),
        Some(name) => return Err(unknown("context", name, contexts())),
        None => return Err("it has no current context; choose one with --context".into()),
    };
    own.current_context = Some(context.clone());
    own.contexts.retain(|named| named.name == context);
    let used = own.contexts.first().and_then(|named| named.context.clone()).unwrap_or_default();
    own.clusters.retain(|cluster| cluster.name == used.cluster);
    own.auth_infos.retain(|user| Some(&user.name) == used.user.as_ref());
    let kubeconfig = serde_json::to_string(&own).unwrap_or_default();
    learn_credentials(&serde_json::to_value(&own).unwrap_or_default());
    let proxy = own.clusters.first().and_then(|named| named.cluster.as_ref()?.proxy_url.clone());
    let mut config = kube::Config::from_custom_kubeconfig(own, &KubeConfigOptions::default())
        .await
        .map_err(|error| scrub_text(&error.to_string()).into_owned())?;
    config.default_retry = false;
    config.connect_timeout = Some(Duration::from_secs(10));
    // As with kubectl, only the environment's proxy gives way to NO_PROXY and to loopback.
    if let Some(proxy) = proxy.and_then(|proxy| proxy.parse().ok()) {
        config.proxy_url = Some(proxy);
    } else if matches!(config.cluster_url.host(), Some("127.0.0.1" | "localhost" | "[::1]")) {
        config.proxy_url = None;
    }
    Ok(Loaded { config, context, kubeconfig })
}
