//! One cluster's API, as plain JSON. Every call has a deadline. Only a read that is throttled, and
//! a later page of a list, are repeated here.

mod client;
mod error;
mod guest;
mod list;
mod plugin;
mod proxy;
mod request_log;
mod source;
mod tls;
mod transport;
mod write;

use std::{path::Path, sync::Arc, time::Duration};

use http::{HeaderValue, Method, Request, header};
use http_body_util::BodyExt;
use tokio::time::{Instant, sleep_until};
use tracing::debug;

pub use self::{
    error::ApiError,
    list::{LONGEST_WATCH, usual_watch_length},
    source::KubeconfigError,
    write::Applied,
};
use self::{
    request_log::{Purpose, RequestLog},
    source::KubeconfigSource,
    transport::Transport,
};
use super::discovery::{DiscoveryCache, Resource};
use crate::{
    journal::{Connection, Fields, Object},
    model::{GroupKind, Json, KindRef, ObjectRef, Time, backoff::Backoff},
};

/// How long one request may take.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);

/// For how long a read is repeated, before the caller is told of its error.
const READ_RETRIES: Duration = Duration::from_secs(30);

/// The media type of JSON.
const JSON: &str = "application/json";

/// The form in which a probe asks to be answered.
#[derive(Clone, Copy, Debug)]
pub enum MediaType {
    Any,
    /// Where the server offers it. It is the smallest, for a body that nothing reads.
    Protobuf,
}

/// A client of one cluster's API server. Its clones share their connections.
#[derive(Clone)]
pub struct Api {
    pub(super) transport: Arc<Transport>,
    pub(super) discovery: Arc<DiscoveryCache>,
}

impl Api {
    fn on(transport: Transport) -> Self {
        Self { transport: transport.into(), discovery: Arc::default() }
    }

    /// Makes a client, and sends no request. It fails only for a kubeconfig that cannot be used.
    async fn open(source: KubeconfigSource) -> Result<Self, KubeconfigError> {
        let loaded = source.load(None).await?;
        let transport = Transport::new(source, Some(loaded));
        transport.connect().await?;
        debug!(server = %transport.name(), "kubeconfig loaded");
        Ok(Self::on(transport))
    }

    /// Makes a client from a kubeconfig file, in the given context or else its current one.
    pub async fn from_kubeconfig(
        path: &Path,
        context: Option<&str>,
    ) -> Result<Self, KubeconfigError> {
        Self::open(KubeconfigSource::File {
            path: path.to_owned(),
            context: context.map(str::to_owned),
        })
        .await
    }

    /// Makes a client from a kubeconfig's text.
    pub async fn from_text(text: &str) -> Result<Self, KubeconfigError> {
        Self::open(KubeconfigSource::Text(text.to_owned())).await
    }

    /// Its address, with no credentials in it.
    pub fn server(&self) -> String {
        self.transport.loaded().map(|loaded| loaded.server()).unwrap_or_default()
    }

    pub fn context(&self) -> String {
        self.transport.loaded().map(|loaded| loaded.context).unwrap_or_default()
    }

    /// The kubeconfig's text as it is now, for a step's own program. It holds credentials, and must
    /// not reach the run's folder.
    pub async fn kubeconfig(&self) -> String {
        self.transport.reread().await.map(|loaded| loaded.kubeconfig).unwrap_or_default()
    }

    /// The time by the server's clock.
    pub fn now(&self) -> Time {
        chrono::Utc::now() + self.transport.skew()
    }

    /// The same cluster, over connections of its own.
    pub fn apart(&self) -> Self {
        Self { transport: self.transport.apart().into(), ..self.clone() }
    }

    /// Ends every call under way; the next gets a new connection.
    pub(super) fn hang_up(&self) {
        self.transport.hang_up();
    }

    /// Does all the waiting that comes before a request for this path is sent.
    pub(super) async fn prepare(&self, path: &str) -> Result<(), ApiError> {
        self.transport.await_turn(path).await;
        self.in_time(self.transport.connect()).await
    }

    /// Ends a call that takes longer than [`REQUEST_TIMEOUT`].
    async fn in_time<T>(
        &self,
        call: impl Future<Output = Result<T, ApiError>>,
    ) -> Result<T, ApiError> {
        tokio::time::timeout(REQUEST_TIMEOUT, call).await.unwrap_or_else(|_| {
            self.transport.note_failure();
            Err(ApiError::Unreachable(format!("no answer in {REQUEST_TIMEOUT:?}")))
        })
    }

    /// A probe's request, whose deadline is the caller's. Any status is an answer.
    pub async fn sample(
        &self,
        path: &str,
        media: MediaType,
        connection: Connection,
        most_bytes: usize,
    ) -> Result<(http::StatusCode, Vec<u8>), ApiError> {
        let accepted = match media {
            MediaType::Any => "*/*",
            MediaType::Protobuf => "application/vnd.kubernetes.protobuf, */*",
        };
        let mut request = Self::request(Method::GET, path, header::ACCEPT, accepted, Vec::new())?;
        if connection == Connection::New {
            request.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        self.fetch(request, most_bytes, Purpose::Probe).await
    }

    /// The status and the body of `/readyz`, with no deadline.
    async fn readiness(&self) -> Result<(http::StatusCode, Vec<u8>), ApiError> {
        let request = Self::request(Method::GET, "/readyz", header::ACCEPT, "*/*", Vec::new())?;
        self.fetch(request, usize::MAX, Purpose::Ordinary).await
    }

    /// The status and the start of the body that a request gets. Any status is an answer.
    async fn fetch(
        &self,
        request: Request<Vec<u8>>,
        most_bytes: usize,
        purpose: Purpose,
    ) -> Result<(http::StatusCode, Vec<u8>), ApiError> {
        let mut log = self.log(&request, purpose);
        let answer = async {
            let (head, mut frames) = self.transport.send(request, &mut log).await?.0.into_parts();
            let mut body = Vec::new();
            while body.len() < most_bytes
                && let Some(frame) = frames.frame().await
            {
                body.extend(frame?.into_data().unwrap_or_default());
            }
            Ok((head.status, body))
        }
        .await;
        log.finish(answer)
    }

    /// Starts a request's line in the log.
    fn log(&self, request: &Request<Vec<u8>>, purpose: Purpose) -> RequestLog {
        RequestLog::start(request, purpose, || self.transport.name())
    }

    /// Builds a request with one header.
    fn request(
        method: Method,
        path: &str,
        header: header::HeaderName,
        value: &str,
        body: Vec<u8>,
    ) -> Result<Request<Vec<u8>>, ApiError> {
        let request = Request::builder().method(method).uri(path).header(header, value).body(body);
        request.map_err(|_| ApiError::Refused {
            code: 400,
            message: format!("`{path}` is not a valid path"),
        })
    }

    /// Sends a request when its turn comes, and returns the answer's text.
    async fn send(&self, request: Request<Vec<u8>>) -> Result<String, ApiError> {
        Ok(self.exchange(request).await?.into_body())
    }

    /// The same, with the answer's headers.
    async fn exchange(
        &self,
        mut request: Request<Vec<u8>>,
    ) -> Result<http::Response<String>, ApiError> {
        request.headers_mut().insert(header::ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
        self.transport.await_turn(request.uri().path()).await;
        let mut log = self.log(&request, Purpose::Ordinary);
        let text = self
            .in_time(async {
                let (answer, hung_up) = self.transport.ask(request, &mut log).await?;
                let (head, body) = answer.into_parts();
                let text = transport::read(&head, body, &hung_up).await?;
                Ok(http::Response::from_parts(head, text))
            })
            .await;
        log.finish(text)
    }

    /// Sends a request, and parses the answer.
    async fn json(&self, request: Request<Vec<u8>>) -> Result<Json, ApiError> {
        serde_json::from_str(&self.send(request).await?)
            .map_err(|error| ApiError::unreachable(&error))
    }

    /// Repeats a read of a path for a while, as client-go does, if its error `may_pass`.
    async fn persist<T, F>(
        &self,
        path: &str,
        may_pass: fn(&ApiError) -> bool,
        read: impl Fn() -> F,
    ) -> Result<T, ApiError>
    where
        F: Future<Output = Result<T, ApiError>>,
    {
        let deadline = Instant::now() + READ_RETRIES;
        let path = path.split('?').next().unwrap_or_default();
        let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(2));
        loop {
            let outcome = read().await;
            let next = (Instant::now() + backoff.delay()).max(self.transport.turn(path));
            match outcome {
                Err(error) if may_pass(&error) && next < deadline => sleep_until(next).await,
                outcome => return outcome,
            }
        }
    }

    /// The JSON at a path in the form that `accept` asks for, with no second try.
    async fn get_once(&self, path: &str, accept: &str) -> Result<Json, ApiError> {
        let request = Self::request(Method::GET, path, header::ACCEPT, accept, Vec::new())?;
        // A request's future is large, and each caller up to a watch's task would hold a copy.
        Box::pin(self.json(request)).await
    }

    /// The JSON at a path, exactly as it is served.
    pub async fn get_path(&self, path: &str) -> Result<Json, ApiError> {
        self.persist(path, ApiError::is_throttled, || self.get_once(path, JSON)).await
    }

    /// The text at a path, such as `/metrics`.
    pub async fn get_text(&self, path: &str) -> Result<String, ApiError> {
        self.send(Self::request(Method::GET, path, header::ACCEPT, "text/plain", Vec::new())?).await
    }

    /// Whether the server says that it is ready, and says so promptly.
    pub async fn ready(&self) -> bool {
        let asked = Box::pin(self.readiness());
        let answer = tokio::time::timeout(Duration::from_secs(3), asked).await;
        matches!(answer, Ok(Ok((status, _))) if status.is_success())
    }

    /// Whether the server has yet to register all its kinds. One that is unready for some other
    /// reason, which may last, has.
    pub(super) async fn starting(&self) -> Result<bool, ApiError> {
        let (_, checks) = self.in_time(self.readiness()).await?;
        let checks = String::from_utf8_lossy(&checks);
        Ok(["[-]poststarthook/", "[-]autoregister-completion"]
            .iter()
            .any(|check| checks.contains(check)))
    }

    /// The text of a pod's log, which has not been scrubbed.
    pub async fn pod_log(
        &self,
        pod: &ObjectRef,
        query: &[(&str, &str)],
    ) -> Result<String, ApiError> {
        let (_, path) = self
            .url(&ObjectRef { name: format!("{}/log", pod.name), ..pod.clone() }, query)
            .await?;
        self.send(Self::request(Method::GET, &path, header::ACCEPT, "*/*", Vec::new())?).await
    }

    pub async fn version(&self) -> Result<String, ApiError> {
        Ok(self.get_path("/version").await?.text("gitVersion").to_owned())
    }

    /// The same with no second try, for a caller that is timing the server.
    pub(super) async fn version_now(&self) -> Result<String, ApiError> {
        Ok(self.get_once("/version", JSON).await?.text("gitVersion").to_owned())
    }

    /// The error for an object whose kind the cluster does not have.
    fn unserved(at: &ObjectRef) -> ApiError {
        ApiError::Refused { code: 404, message: format!("this cluster has no kind {}", at.kind) }
    }

    /// Where an object's kind is served, and the object's URL there.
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
    pub async fn get_raw(&self, at: &ObjectRef) -> Result<Json, ApiError> {
        self.get_path(&self.url(at, &[]).await?.1).await
    }

    /// One object, with its secrets redacted.
    pub async fn get(&self, at: &ObjectRef) -> Result<Arc<Object>, ApiError> {
        let (resource, url) = self.url(at, &[]).await?;
        Self::expect_object(&resource, self.get_path(&url).await?)
    }

    fn expect_object(resource: &Resource, json: Json) -> Result<Arc<Object>, ApiError> {
        resource
            .object(json)
            .ok_or_else(|| ApiError::Unreachable("the answer was not an object".into()))
    }

    /// The kind that a written one stands for here.
    pub async fn kind(&self, written: &KindRef) -> Result<Option<GroupKind>, ApiError> {
        Ok(self.lasting_resource(written).await?.map(|resource| resource.kind))
    }
}
