//! Where a cluster's address and credentials come from. It is asked again whenever they fail.

use std::{
    fmt::Display,
    path::{Path, PathBuf},
    sync::Arc,
};

use futures::future::BoxFuture;
use kube::config::Kubeconfig;

use super::{
    ApiError,
    client::{ClientSettings, SettingsError},
};
use crate::{
    model::{ObjectRef, unknown},
    observe::{scrub::learn_credentials, scrub_output},
};

/// Why a kubeconfig cannot be used, in words that hold no credential.
#[derive(Debug, thiserror::Error)]
pub enum KubeconfigError {
    /// Another of these errors, with the file or Secret that it is about.
    #[error("{place}: {why}")]
    Within { place: String, why: Box<Self> },
    /// The file cannot be read.
    #[error("cannot read it: {0}")]
    Unreadable(std::io::Error),
    /// The file does not parse.
    #[error("this is not a kubeconfig; pass the file that `oc login` or the installer wrote")]
    InvalidFile,
    /// The text does not parse.
    #[error("it is not a kubeconfig")]
    InvalidText,
    /// The context that was asked for is not in it.
    #[error("{}", unknown("context", name, known.iter().map(String::as_str)))]
    UnknownContext { name: String, known: Vec<String> },
    /// No context was asked for, and it has no default.
    #[error("it has no current context; choose one with --context")]
    NoContext,
    /// The context names a cluster that is not in it.
    #[error("its context names the cluster `{0}`, which is not under `clusters`")]
    NoCluster(String),
    /// The context's cluster or user cannot be used.
    #[error(transparent)]
    Settings(#[from] SettingsError),
    /// The file's context has been pointed at another server since it was first read.
    #[error("{} now names another server", .0.display())]
    ServerChanged(PathBuf),
    /// The HostedCluster has yet to publish its kubeconfig.
    #[error("{0} names no kubeconfig")]
    NotPublished(Box<ObjectRef>),
    /// The hub did not hand over the Secret.
    #[error("cannot read {secret}: {why}")]
    SecretUnreadable { secret: Box<ObjectRef>, why: ApiError },
    /// A hosted cluster's kubeconfig would run a program or read a file on this machine.
    #[error("it names a program or a file; to trust it, pass it with --guest-kubeconfig")]
    Untrusted,
    /// The hub did not answer, or no client could be made.
    #[error(transparent)]
    Api(#[from] ApiError),
}

impl KubeconfigError {
    /// Names the file or Secret that the error is about.
    pub(super) fn within(self, place: impl Display) -> Self {
        Self::Within { place: place.to_string(), why: Box::new(self) }
    }

    /// The error without anything that a server said.
    pub(super) fn for_log(&self) -> String {
        match self {
            Self::SecretUnreadable { why, .. } | Self::Api(why) => why.for_log(),
            other => scrub_output(&other.to_string()),
        }
    }
}

/// Reads a kubeconfig afresh at each call.
type Fetch =
    dyn Fn() -> BoxFuture<'static, Result<LoadedKubeconfig, KubeconfigError>> + Send + Sync;

/// Where a kubeconfig is read from.
#[derive(Clone)]
pub enum KubeconfigSource {
    /// A file, and the context to use in place of its current one.
    File { path: PathBuf, context: Option<String> },
    /// A kubeconfig's text.
    Text(String),
    /// The Secret that a HostedCluster names. It is only ever held in memory.
    Guest { cluster: ObjectRef, fetch: Arc<Fetch> },
}

/// One reading of a source.
#[derive(Clone)]
pub struct LoadedKubeconfig {
    pub settings: ClientSettings,
    pub context: String,
    /// The kubeconfig's text, with only the context in use.
    pub kubeconfig: String,
}

impl LoadedKubeconfig {
    /// The server's address, with no credentials in it.
    pub fn server(&self) -> String {
        self.settings.server()
    }
}

impl KubeconfigSource {
    /// Reads the kubeconfig as it is now. `earlier` keeps a file to its context and server,
    /// whatever `oc login` has done to it since.
    pub async fn load(
        &self,
        earlier: Option<&LoadedKubeconfig>,
    ) -> Result<LoadedKubeconfig, KubeconfigError> {
        match self {
            Self::File { path, context } => {
                let context = earlier.map(|one| &*one.context).or(context.as_deref());
                let loaded = read_file(path).and_then(|file| configure(file, context));
                let loaded = loaded.map_err(|why| why.within(path.display()))?;
                if earlier.is_some_and(|old| old.server() != loaded.server()) {
                    return Err(KubeconfigError::ServerChanged(path.clone()));
                }
                Ok(loaded)
            }
            Self::Text(text) => configure(parse(text)?, None),
            Self::Guest { fetch, .. } => fetch().await,
        }
    }

    /// Names the source for the log.
    pub fn name(&self) -> String {
        match self {
            Self::File { path, .. } => path.display().to_string(),
            Self::Text(_) => "memory".into(),
            Self::Guest { cluster, .. } => cluster.to_string(),
        }
    }
}

/// Parses a file. The parser's error is dropped, since it can quote credentials.
fn read_file(path: &Path) -> Result<Kubeconfig, KubeconfigError> {
    Kubeconfig::read_from(path).map_err(|error| match error {
        kube::config::KubeconfigError::ReadConfig(why, _) => KubeconfigError::Unreadable(why),
        _ => KubeconfigError::InvalidFile,
    })
}

/// Parses a text. The parser's error is dropped, since it can quote credentials.
pub fn parse(text: &str) -> Result<Kubeconfig, KubeconfigError> {
    Kubeconfig::from_yaml(text).map_err(|_| KubeconfigError::InvalidText)
}

/// Cuts a kubeconfig down to one context, and makes a client's settings from it.
pub fn configure(
    mut own: Kubeconfig,
    context: Option<&str>,
) -> Result<LoadedKubeconfig, KubeconfigError> {
    let contexts = || own.contexts.iter().map(|context| context.name.as_str());
    let context = match context.or(own.current_context.as_deref()) {
        Some(name) if contexts().any(|known| known == name) => name.to_owned(),
        Some(name) => {
            let known = contexts().map(str::to_owned).collect();
            return Err(KubeconfigError::UnknownContext { name: name.to_owned(), known });
        }
        None => return Err(KubeconfigError::NoContext),
    };
    own.current_context = Some(context.clone());
    own.contexts.retain(|named| named.name == context);
    let used = own.contexts.first().and_then(|named| named.context.clone()).unwrap_or_default();
    own.clusters.retain(|cluster| cluster.name == used.cluster);
    own.auth_infos.retain(|user| Some(&user.name) == used.user.as_ref());
    let kubeconfig = serde_json::to_string(&own).unwrap_or_default();
    let user = own.auth_infos.pop().and_then(|named| named.auth_info).unwrap_or_default();
    learn_credentials(&serde_json::json!(user));
    let cluster = own.clusters.pop().and_then(|named| named.cluster);
    let cluster = cluster.ok_or(KubeconfigError::NoCluster(used.cluster))?;
    Ok(LoadedKubeconfig { settings: ClientSettings::new(&cluster, user)?, context, kubeconfig })
}
