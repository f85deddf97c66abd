//! One cluster's API, as plain JSON. Every call has a deadline, and nothing is retried here.

mod write;

use std::{path::Path, sync::Arc, time::Duration};

use futures::{AsyncBufReadExt, Stream, StreamExt};
use http::{Method, Request, header};
use http_body_util::BodyExt;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::Value;

use super::discovery::{Discovery, Resource};
use crate::{
    journal::{Connection, Fields, Object},
    model::{GroupKind, KindRef, ObjectRef, Revision},
};

const DEADLINE: Duration = Duration::from_secs(60);
const WATCH_SECONDS: u64 = 300;
const JSON: &str = "application/json";
const METADATA: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    #[error("{message}")]
    Refused { code: u16, message: String },
    #[error("{0}")]
    Unreachable(String),
}

impl ApiError {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            Self::Unreachable(_) => None,
        }
    }

    /// Whether the same request may work later, as it will once an API or OAuth server is back.
    pub fn passing(&self) -> bool {
        self.code().is_none_or(|code| matches!(code, 401 | 408 | 429 | 500..))
    }

    pub(super) fn from_status(status: &Value) -> Self {
        let code = status.number("code").try_into().unwrap_or(500);
        Self::Refused { code, message: status.text("message").to_owned() }
    }

    pub(super) fn unreachable(error: &dyn std::error::Error) -> Self {
        let root =
            std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
        Self::Unreachable(super::scrub_text(&root.to_string()).into_owned())
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            // An apply with a value of the wrong type is answered with a 500, and will never do better.
            kube::Error::Api(status)
                if status.message.starts_with("failed to create typed patch") =>
            {
                Self::Refused { code: 422, message: status.message }
            }
            kube::Error::Api(status) => {
                Self::Refused { code: status.code, message: status.message }
            }
            other => Self::unreachable(&other),
        }
    }
}

pub struct Listing {
    pub revision: Revision,
    pub items: Vec<Value>,
}

#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    config: Arc<kube::Config>,
    /// Only the context in use.
    kubeconfig: Arc<str>,
    pub server: String,
    pub(super) discovery: Arc<Discovery>,
}

fn minify(kubeconfig: &Kubeconfig, context: Option<&str>) -> String {
    let mut own = kubeconfig.clone();
    own.current_context = context.map(str::to_owned).or(own.current_context);
    own.contexts.retain(|context| Some(&context.name) == own.current_context.as_ref());
    let used = own.contexts.first().and_then(|named| named.context.clone()).unwrap_or_default();
    own.clusters.retain(|cluster| cluster.name == used.cluster);
    own.auth_infos.retain(|user| Some(&user.name) == used.user.as_ref());
    serde_json::to_string(&own).unwrap_or_default()
}

impl Api {
    pub async fn from_file(path: &Path, context: Option<&str>) -> Result<Self, String> {
        let named = |why: String| format!("{}: {why}", path.display());
        // A parser's error can quote the file, credentials and all.
        let config = Kubeconfig::read_from(path).map_err(|error| match error {
            kube::config::KubeconfigError::ReadConfig(why, _) => {
                named(format!("cannot read it: {why}"))
            }
            _ => named(
                "this is not a kubeconfig; pass the file that `oc login` or the installer wrote"
                    .into(),
            ),
        })?;
        Self::new(config, context).await.map_err(named)
    }

    pub async fn from_text(text: &str) -> Result<Self, String> {
        Self::new(Kubeconfig::from_yaml(text).map_err(|_| "it is not a kubeconfig")?, None).await
    }

    async fn new(kubeconfig: Kubeconfig, context: Option<&str>) -> Result<Self, String> {
        let contexts = || kubeconfig.contexts.iter().map(|context| context.name.as_str());
        match context.or(kubeconfig.current_context.as_deref()) {
            Some(name) if contexts().any(|known| known == name) => {}
            Some(name) => return Err(crate::model::unknown("context", name, contexts())),
            None => return Err("it has no current context; choose one with --context".into()),
        }
        let text = minify(&kubeconfig, context).into();
        let options =
            KubeConfigOptions { context: context.map(str::to_owned), ..Default::default() };
        let mut config = kube::Config::from_custom_kubeconfig(kubeconfig, &options)
            .await
            .map_err(|e| e.to_string())?;
        config.default_retry = false;
        config.connect_timeout = Some(Duration::from_secs(10));
        if matches!(config.cluster_url.host(), Some("127.0.0.1" | "localhost" | "[::1]")) {
            config.proxy_url = None;
        }
        let server =
            super::scrub_text(config.cluster_url.to_string().trim_end_matches('/')).into_owned();
        let client = kube::Client::try_from(config.clone()).map_err(|error| error.to_string())?;
        Ok(Self {
            client,
            config: config.into(),
            kubeconfig: text,
            server,
            discovery: Arc::default(),
        })
    }

    /// For a step's own program. It holds credentials, and must not reach the run's folder.
    pub fn kubeconfig(&self) -> &str {
        &self.kubeconfig
    }

    /// The same cluster, over connections of its own.
    pub(super) fn apart(&self) -> Result<Self, String> {
        let client = kube::Client::try_from((*self.config).clone());
        Ok(Self { client: client.map_err(|error| error.to_string())?, ..self.clone() })
    }

    /// A probe's request, whose deadline is the caller's. Any status is an answer.
    pub(super) async fn sample(
        &self,
        path: &str,
        connection: Connection,
        most_bytes: usize,
    ) -> Result<(http::StatusCode, Vec<u8>), ApiError> {
        let manner = if connection == Connection::New { "close" } else { "keep-alive" };
        let request = Self::request(Method::GET, path, (header::CONNECTION, manner), Vec::new())?;
        let (head, mut frames) = self.client.send(request.map(Into::into)).await?.into_parts();
        let mut body = Vec::new();
        while body.len() < most_bytes
            && let Some(frame) = frames.frame().await
        {
            body.extend(frame?.into_data().unwrap_or_default());
        }
        Ok((head.status, body))
    }

    fn request(
        method: Method,
        path: &str,
        (name, value): (header::HeaderName, &str),
        body: Vec<u8>,
    ) -> Result<Request<Vec<u8>>, ApiError> {
        let request = Request::builder().method(method).uri(path).header(name, value).body(body);
        request.map_err(|_| ApiError::Refused {
            code: 400,
            message: format!("`{path}` is not a valid path"),
        })
    }

    async fn send(&self, request: Request<Vec<u8>>) -> Result<String, ApiError> {
        let answer = tokio::time::timeout(DEADLINE, self.client.request_text(request)).await;
        Ok(answer.map_err(|_| ApiError::Unreachable(format!("no answer in {DEADLINE:?}")))??)
    }

    async fn json(&self, request: Request<Vec<u8>>) -> Result<Value, ApiError> {
        serde_json::from_str(&self.send(request).await?)
            .map_err(|error| ApiError::unreachable(&error))
    }

    pub async fn get_path(&self, path: &str) -> Result<Value, ApiError> {
        self.json(Self::request(Method::GET, path, (header::ACCEPT, JSON), Vec::new())?).await
    }

    /// Whether the server says that it is ready, and says so promptly.
    pub async fn ready(&self) -> bool {
        let asked = self.sample("/readyz", Connection::Reused, usize::MAX);
        let answer = tokio::time::timeout(Duration::from_secs(3), asked).await;
        matches!(answer, Ok(Ok((status, _))) if status.is_success())
    }

    pub async fn pod_log(
        &self,
        pod: &ObjectRef,
        query: &[(&str, &str)],
    ) -> Result<String, ApiError> {
        let (_, path) = self
            .url(&ObjectRef { name: format!("{}/log", pod.name), ..pod.clone() }, query)
            .await?;
        self.send(Self::request(Method::GET, &path, (header::ACCEPT, "*/*"), Vec::new())?).await
    }

    pub async fn version(&self) -> Result<String, ApiError> {
        Ok(self.get_path("/version").await?.text("gitVersion").to_owned())
    }

    /// Lists every page. `query` narrows it; with `metadata_only`, items hold nothing else.
    pub(super) async fn pages(
        &self,
        resource: &Resource,
        namespace: &str,
        query: &[(&str, &str)],
        metadata_only: bool,
    ) -> Result<Listing, ApiError> {
        let mut listing = Listing { revision: Revision::default(), items: Vec::new() };
        let mut next = String::new();
        loop {
            let paging = [("limit", "500"), ("continue", &next)];
            let path = resource.url(namespace, "", &[query, &paging].concat());
            let accept = (header::ACCEPT, if metadata_only { METADATA } else { JSON });
            let mut page =
                self.json(Self::request(Method::GET, &path, accept, Vec::new())?).await?;
            listing.revision =
                Revision::parse(page.text("metadata.resourceVersion")).unwrap_or_default();
            next = page.text("metadata.continue").to_owned();
            if let Some(Value::Array(items)) = page.get_mut("items").map(Value::take) {
                listing.items.extend(items);
            }
            if next.is_empty() {
                return Ok(listing);
            }
        }
    }

    /// The revision that the store behind this kind has reached.
    pub(super) async fn revision(&self, resource: &Resource) -> Result<Revision, ApiError> {
        let path = resource.url("", "", &[("limit", "1")]);
        let page = self
            .json(Self::request(Method::GET, &path, (header::ACCEPT, METADATA), Vec::new())?)
            .await?;
        Ok(Revision::parse(page.text("metadata.resourceVersion")).unwrap_or_default())
    }

    async fn lines(
        &self,
        path: &str,
    ) -> Result<impl Stream<Item = Result<String, ApiError>> + use<>, ApiError> {
        let request = Self::request(Method::GET, path, (header::ACCEPT, JSON), Vec::new())?;
        let started = tokio::time::timeout(DEADLINE, self.client.request_stream(request)).await;
        let body =
            started.map_err(|_| ApiError::Unreachable(format!("no answer in {DEADLINE:?}")))??;
        Ok(body.lines().map(|line| line.map_err(|error| ApiError::unreachable(&error))))
    }

    /// Watch events, until the server ends them. A connection that has gone silent ends too.
    pub(super) async fn watch(
        &self,
        resource: &Resource,
        from: Revision,
    ) -> Result<impl Stream<Item = Result<Value, ApiError>> + use<>, ApiError> {
        let (from, seconds) = (from.to_string(), WATCH_SECONDS.to_string());
        let query = [
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", &from),
            ("timeoutSeconds", &seconds),
        ];
        let lines = self.lines(&resource.url("", "", &query)).await?;
        let events = lines.map(|line| {
            serde_json::from_str(&line?).map_err(|error| ApiError::unreachable(&error))
        });
        Ok(events.take_until(tokio::time::sleep(Duration::from_secs(WATCH_SECONDS + 10))))
    }

    /// A kind that is not served has no objects. An empty namespace means all of them.
    pub async fn list(
        &self,
        kind: &KindRef,
        namespace: &str,
        query: &[(&str, &str)],
    ) -> Result<Vec<Arc<Object>>, ApiError> {
        let Some(resource) = self.resource(kind).await? else { return Ok(Vec::new()) };
        let listing = self.pages(&resource, namespace, query, false).await?;
        Ok(listing.items.into_iter().filter_map(|item| resource.object(item)).collect())
    }

    fn unserved(at: &ObjectRef) -> ApiError {
        ApiError::Refused { code: 404, message: format!("this cluster has no kind {}", at.kind) }
    }

    async fn url(
        &self,
        at: &ObjectRef,
        query: &[(&str, &str)],
    ) -> Result<(Resource, String), ApiError> {
        let resource =
            self.resource(&(&at.kind).into()).await?.ok_or_else(|| Self::unserved(at))?;
        let url = resource.url(&at.namespace, &at.name, query);
        Ok((resource, url))
    }

    /// The object exactly as stored, secrets and all. It must not reach the journal.
    pub async fn get_raw(&self, at: &ObjectRef) -> Result<Value, ApiError> {
        self.get_path(&self.url(at, &[]).await?.1).await
    }

    pub async fn get(&self, at: &ObjectRef) -> Result<Arc<Object>, ApiError> {
        let (resource, url) = self.url(at, &[]).await?;
        Self::expect_object(&resource, self.get_path(&url).await?)
    }

    fn expect_object(resource: &Resource, json: Value) -> Result<Arc<Object>, ApiError> {
        resource
            .object(json)
            .ok_or_else(|| ApiError::Unreachable("the answer was not an object".into()))
    }

    /// The kind that a written one stands for here.
    pub async fn kind(&self, written: &KindRef) -> Result<Option<GroupKind>, ApiError> {
        Ok(self.resource(written).await?.map(|resource| resource.kind))
    }
}
