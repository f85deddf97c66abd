//! The connections to one API server. After a failure they are made anew, from a fresh reading of
//! their source: that renews a token, takes up a new authority, and drops a connection gone dead.

use std::{
    collections::HashMap,
    io::Read,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use chrono::TimeDelta;
use flate2::read::MultiGzDecoder;
use http::{Request, Response, StatusCode, header, response::Parts};
use http_body_util::BodyExt;
use kube::client::Body;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use tracing::debug;

use super::{
    ApiError,
    client::Client,
    plugin::Credential,
    request_log::RequestLog,
    source::{KubeconfigSource, LoadedKubeconfig},
};
use crate::{model::backoff::Backoff, observe::scrub_output};

/// The most seconds for which a Retry-After header is obeyed.
const LONGEST_RETRY_AFTER: u64 = 300;
/// What a server says that has yet to load its CRDs. It always asks for five seconds, but needs
/// about one and is not overloaded, so the other four would only go unseen.
const STARTING_MESSAGE: &str = "before all known HTTP paths have been installed";

/// A client, and the token that ends its requests.
#[derive(Clone)]
struct OpenClient {
    client: Client,
    hung_up: CancellationToken,
}

/// What a [`Transport`] remembers between requests.
struct TransportState {
    loaded: Option<LoadedKubeconfig>,
    dialled: Option<Result<OpenClient, ApiError>>,
    failed: bool,
    /// The plugin's credential that the server last refused.
    rejected: Option<Arc<Credential>>,
    /// Spaces out the diallings, since a credential plugin may run at each.
    backoff: Backoff,
    dial_after: Instant,
    /// When each path that was answered with Retry-After may be asked for again.
    retry_after: HashMap<String, Instant>,
    skew: TimeDelta,
}

/// Sends requests to one API server, and connects anew after a failure.
pub struct Transport {
    source: KubeconfigSource,
    state: Mutex<TransportState>,
    dialling: tokio::sync::Mutex<()>,
}

impl Transport {
    /// Makes a transport that connects on first use.
    pub fn new(source: KubeconfigSource, loaded: Option<LoadedKubeconfig>) -> Self {
        let state = TransportState {
            loaded,
            dialled: None,
            failed: false,
            rejected: None,
            backoff: Backoff::new(Duration::from_millis(500), Duration::from_secs(10)),
            dial_after: Instant::now(),
            retry_after: HashMap::new(),
            skew: TimeDelta::zero(),
        };
        Self { source, state: Mutex::new(state), dialling: Default::default() }
    }

    fn state(&self) -> MutexGuard<'_, TransportState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Another transport to the same server, which shares nothing with this one.
    pub fn apart(&self) -> Self {
        Self::new(self.source.clone(), self.loaded())
    }

    pub fn loaded(&self) -> Option<LoadedKubeconfig> {
        self.state().loaded.clone()
    }

    /// Names the server for the log: by its address, or by its source until that is known.
    pub fn name(&self) -> String {
        self.state().loaded.as_ref().map_or_else(|| self.source.name(), LoadedKubeconfig::server)
    }

    /// The source as it is now, or else as it last was.
    pub async fn reread(&self) -> Option<LoadedKubeconfig> {
        let earlier = self.loaded();
        let loaded =
            tokio::time::timeout(Duration::from_secs(5), self.source.load(earlier.as_ref())).await;
        match loaded {
            Ok(Ok(loaded)) => {
                let changed = || earlier.is_none_or(|old| old.kubeconfig != loaded.kubeconfig);
                debug!(source = self.source.name(), changed = changed(), "credentials reloaded");
                Some(loaded)
            }
            Ok(Err(error)) => {
                debug!(
                    source = self.source.name(),
                    error = error.for_log(),
                    "credentials could not be reloaded"
                );
                earlier
            }
            Err(_) => {
                debug!(source = self.source.name(), "credentials could not be reloaded in time");
                earlier
            }
        }
    }

    /// How far the server's clock is ahead of this machine's, to within a second or so.
    pub fn skew(&self) -> TimeDelta {
        self.state().skew
    }

    /// Ends every call under way.
    pub fn hang_up(&self) {
        debug!(server = %self.name(), "ending every request, to connect anew");
        let mut state = self.state();
        if let Some(Ok(dialled)) = &mut state.dialled {
            std::mem::take(&mut dialled.hung_up).cancel();
        }
        state.failed = true;
        state.dial_after = Instant::now();
    }

    /// Has a later request connect anew.
    pub fn note_failure(&self) {
        self.state().failed = true;
    }

    /// Makes a client, unless there is one that has not failed. It sends no request.
    pub async fn connect(&self) -> Result<(), ApiError> {
        self.dialled().await.map(drop)
    }

    /// The client to use: the present one, or a new one if that has failed and the backoff is over.
    async fn dialled(&self) -> Result<OpenClient, ApiError> {
        let _turn = self.dialling.lock().await;
        let redialling = {
            let state = self.state();
            let open = state.dialled.as_ref().and_then(|dialled| dialled.as_ref().ok());
            let credential = open.and_then(|open| open.client.credential.as_ref());
            let unfit = state.failed || credential.is_some_and(|one| one.is_expiring());
            let due = unfit && state.dial_after <= Instant::now();
            if let Some(dialled) = state.dialled.clone().filter(|_| !due) {
                return dialled;
            }
            state.dialled.is_some()
        };
        let loaded = match self.loaded() {
            Some(earlier) if !redialling => Ok(earlier),
            // The file may be half written, or the hub away.
            Some(earlier) => Ok(self.reread().await.unwrap_or(earlier)),
            None => {
                self.source.load(None).await.map_err(|why| ApiError::Unreachable(why.to_string()))
            }
        };
        let rejected = self.state().rejected.clone();
        let client = match loaded.clone() {
            Ok(loaded) => loaded.settings.open(rejected).await,
            Err(error) => Err(error),
        };
        let mut state = self.state();
        // Watches that are older than this dialling must end at a hang-up too.
        let hung_up = state.dialled.take().and_then(Result::ok).map(|old| old.hung_up);
        let dialled =
            client.map(|client| OpenClient { client, hung_up: hung_up.unwrap_or_default() });
        state.loaded = loaded.ok();
        state.dialled = Some(dialled.clone());
        state.failed = dialled.is_err();
        state.dial_after = Instant::now() + state.backoff.delay();
        dialled
    }

    /// Sends a request, and takes any status for an answer. The token tells whoever reads the body
    /// of a hang-up.
    pub async fn send(
        &self,
        request: Request<Vec<u8>>,
        log: &mut RequestLog,
    ) -> Result<(Response<Body>, CancellationToken), ApiError> {
        let OpenClient { client, hung_up } = Box::pin(self.dialled()).await?;
        let sent = hung_up.run_until_cancelled(client.kube.send(request.map(Into::into))).await;
        let answer = sent.ok_or_else(ApiError::hung_up).and_then(|answer| Ok(answer?));
        if let Ok(answer) = &answer {
            log.answered(answer.status());
        }
        let mut state = self.state();
        match &answer {
            Ok(answer) if answer.status() != StatusCode::UNAUTHORIZED => {
                state.backoff.reset();
                let date = answer.headers().get(header::DATE).and_then(|date| date.to_str().ok());
                if let Some(Ok(date)) = date.map(chrono::DateTime::parse_from_rfc2822) {
                    // The header is rounded down to the second.
                    state.skew = date.to_utc() + TimeDelta::milliseconds(500) - chrono::Utc::now();
                }
            }
            Ok(_) => {
                state.failed = true;
                state.rejected = client.credential;
            }
            Err(_) => state.failed = true,
        }
        Ok((answer?, hung_up))
    }

    /// When a request for this path may be sent, by what the server last asked.
    pub fn turn(&self, path: &str) -> Instant {
        self.state().retry_after.get(path).copied().unwrap_or_else(Instant::now)
    }

    /// Waits until then.
    pub async fn await_turn(&self, path: &str) {
        let turn = self.turn(path);
        if turn > Instant::now() {
            sleep_until(turn).await;
        }
    }

    /// Like [`Self::send`], but a status of 400 or more is an error.
    pub async fn ask(
        &self,
        request: Request<Vec<u8>>,
        log: &mut RequestLog,
    ) -> Result<(Response<Body>, CancellationToken), ApiError> {
        let method = request.method().clone();
        let path = request.uri().path().to_owned();
        let (answer, hung_up) = self.send(request, log).await?;
        if answer.status().as_u16() < 400 {
            return Ok((answer, hung_up));
        }
        let (head, body) = answer.into_parts();
        let text = read(&head, body, &hung_up).await.unwrap_or_default();
        let wait = head.headers.get(header::RETRY_AFTER);
        if let Some(seconds) = wait.and_then(|wait| wait.to_str().ok()?.parse::<u64>().ok()) {
            debug!(server = %self.name(), path = scrub_output(&path), seconds, "the server asks for a pause");
            let now = Instant::now();
            let mut state = self.state();
            state.retry_after.retain(|_, turn| *turn > now);
            let seconds =
                seconds.min(if text.contains(STARTING_MESSAGE) { 1 } else { LONGEST_RETRY_AFTER });
            state.retry_after.insert(path.clone(), now + Duration::from_secs(seconds));
        }
        Err(ApiError::from_answer(head.status, &text, &format!("{method} {path}")))
    }
}

/// Reads and unpacks a whole body, unless there is a hang-up first.
pub async fn read(
    head: &Parts,
    body: Body,
    hung_up: &CancellationToken,
) -> Result<String, ApiError> {
    let whole = hung_up
        .run_until_cancelled(body.collect())
        .await
        .ok_or_else(ApiError::hung_up)??
        .to_bytes();
    if head.headers.get(header::CONTENT_ENCODING).is_none_or(|encoding| encoding != "gzip") {
        return Ok(String::from_utf8_lossy(&whole).into_owned());
    }
    let mut bytes = Vec::new();
    let unpacked = MultiGzDecoder::new(&*whole).read_to_end(&mut bytes);
    unpacked.map_err(|error| ApiError::unreachable(&error))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
