//! One cluster's API, as plain JSON. Every call has a deadline, and nothing is retried here.

mod error;
mod line;
mod source;
mod write;

use std::{path::Path, sync::Arc, time::Duration};

use futures::{AsyncBufReadExt, Stream, StreamExt, TryStreamExt, stream};
use http::{Method, Request, header};
use http_body_util::BodyExt;
use serde_json::Value;

pub use self::error::ApiError;
use self::{line::Line, source::Source};
use super::discovery::{Discovery, Resource};
use crate::{
    journal::{Connection, Fields, Object},
    model::{GroupKind, KindRef, ObjectRef, Revision, Time},
};

const DEADLINE: Duration = Duration::from_secs(60);
const WATCH_SECONDS: u64 = 300;
const JSON: &str = "application/json";
const METADATA: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

pub struct Listing {
    pub revision: Revision,
    pub items: Vec<Value>,
}

#[derive(Clone)]
pub struct Api {
    line: Arc<Line>,
    pub(super) discovery: Arc<Discovery>,
}

impl Api {
    fn on(line: Line) -> Self {
        Self { line: line.into(), discovery: Arc::default() }
    }

    /// Fails only for a kubeconfig that cannot be used. It sends no request.
    async fn open(source: Source) -> Result<Self, String> {
        let loaded = source.load(None).await?;
        let line = Line::new(source, Some(loaded));
        line.connect().await.map_err(|error| error.to_string())?;
        Ok(Self::on(line))
    }

    pub async fn from_file(path: &Path, context: Option<&str>) -> Result<Self, String> {
        Self::open(Source::File { path: path.to_owned(), context: context.map(str::to_owned) })
            .await
    }

    pub async fn from_text(text: &str) -> Result<Self, String> {
        Self::open(Source::Text(text.to_owned())).await
    }

    /// The guest of one of this cluster's HostedClusters, which may have no kubeconfig yet.
    pub fn guest(&self, cluster: &ObjectRef) -> Self {
        Self::on(Line::new(Source::Guest { hub: self.clone(), cluster: cluster.clone() }, None))
    }

    /// Its address, with no credentials in it.
    pub fn server(&self) -> String {
        self.line.loaded().map(|loaded| loaded.server()).unwrap_or_default()
    }

    pub fn context(&self) -> String {
        self.line.loaded().map(|loaded| loaded.context).unwrap_or_default()
    }

    /// For a step's own program. It holds credentials, and must not reach the run's folder.
    pub async fn kubeconfig(&self) -> String {
        self.line.reread().await.map(|loaded| loaded.kubeconfig).unwrap_or_default()
    }

    /// The time by the server's clock.
    pub fn now(&self) -> Time {
        chrono::Utc::now() + self.line.skew()
    }

    /// The same cluster, over connections of its own.
    pub(super) fn apart(&self) -> Self {
        Self { line: self.line.apart().into(), ..self.clone() }
    }

    /// Ends every call under way; the next gets a new connection.
    pub(super) fn hang_up(&self) {
        self.line.hang_up();
    }

    /// Does all the waiting that comes before a request for this path is sent.
    pub(super) async fn prepare(&self, path: &str) -> Result<(), ApiError> {
        self.line.await_turn(path).await;
        self.in_time(self.line.connect()).await
    }

    async fn in_time<T>(
        &self,
        call: impl Future<Output = Result<T, ApiError>>,
    ) -> Result<T, ApiError> {
        tokio::time::timeout(DEADLINE, call).await.unwrap_or_else(|_| {
            self.line.note_failure();
            Err(ApiError::Unreachable(format!("no answer in {DEADLINE:?}")))
        })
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
        let (head, mut frames) = self.line.send(request).await?.0.into_parts();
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
        self.line.await_turn(request.uri().path()).await;
        self.in_time(async {
            let (body, hung_up) = self.line.ask(request).await?;
            line::read(body, &hung_up).await
        })
        .await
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

    /// Whether the server has yet to register all its kinds. One that is unready for some other
    /// reason, which may last, has.
    pub(super) async fn starting(&self) -> Result<bool, ApiError> {
        let (_, checks) =
            self.in_time(self.sample("/readyz", Connection::Reused, usize::MAX)).await?;
        let checks = String::from_utf8_lossy(&checks);
        Ok(["[-]poststarthook/", "[-]autoregister-completion"]
            .iter()
            .any(|check| checks.contains(check)))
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
        self.line.await_turn(request.uri().path()).await;
        let (body, hung_up) = self.in_time(self.line.ask(request)).await?;
        let bytes = body.into_data_stream().map_err(std::io::Error::other).into_async_read();
        let lines = bytes.lines().map(|line| line.map_err(|error| ApiError::unreachable(&error)));
        let ended = hung_up.clone();
        let cut =
            stream::once(async move { ended.is_cancelled().then(ApiError::hung_up).map(Err) });
        Ok(lines.take_until(hung_up.cancelled_owned()).chain(cut.filter_map(std::future::ready)))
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

    /// Finds out whether a kind may be listed and watched. One that is not served need not be.
    pub async fn try_watching(&self, kind: &GroupKind) -> Result<(), ApiError> {
        let Some(resource) = self.lasting_resource(&kind.into()).await? else { return Ok(()) };
        self.watch(&resource, self.revision(&resource).await?).await.map(drop)
    }

    /// A kind that is not served has no objects. An empty namespace means all of them.
    pub async fn list(
        &self,
        kind: &KindRef,
        namespace: &str,
        query: &[(&str, &str)],
    ) -> Result<Vec<Arc<Object>>, ApiError> {
        let list = || async {
            let Some(resource) = self.lasting_resource(kind).await? else { return Ok(Vec::new()) };
            let listing = self.pages(&resource, namespace, query, false).await?;
            Ok(listing.items.into_iter().filter_map(|item| resource.object(item)).collect())
        };
        match list().await {
            // The kind has moved to another version, or the pages outlived their revision.
            Err(ApiError::Refused { code: 404 | 410, .. }) => {
                self.forget_discovery();
                list().await
            }
            listed => listed,
        }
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
            self.lasting_resource(&(&at.kind).into()).await?.ok_or_else(|| Self::unserved(at))?;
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
        Ok(self.lasting_resource(written).await?.map(|resource| resource.kind))
    }
}
