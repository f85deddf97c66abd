//! The connections to one API server. After a failure they are made anew, from a fresh reading of
//! their source: that renews a token, takes up a new authority, and drops a connection gone dead.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use chrono::TimeDelta;
use http::{Request, Response, StatusCode, header};
use http_body_util::BodyExt;
use kube::client::Body;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::{
    ApiError,
    source::{Loaded, Source},
};
use crate::model::backoff::Backoff;

const LONGEST_RETRY_AFTER: u64 = 300;
/// A server that has yet to load its CRDs always asks for five seconds. It needs about one, and is
/// not overloaded, so the other four would only go unseen.
const STARTING: &str = "before all known HTTP paths have been installed";

#[derive(Clone)]
struct Dialled {
    client: kube::Client,
    hung_up: CancellationToken,
}

struct State {
    loaded: Option<Loaded>,
    dialled: Option<Result<Dialled, ApiError>>,
    failed: bool,
    /// A credential plugin runs at every dialling, so a long outage is not spent on that.
    backoff: Backoff,
    dial_after: Instant,
    /// By path, for those that were answered with Retry-After.
    ask_after: HashMap<String, Instant>,
    skew: TimeDelta,
}

pub struct Transport {
    source: Source,
    state: Mutex<State>,
    dialling: tokio::sync::Mutex<()>,
}

impl Transport {
    /// It connects on first use.
    pub fn new(source: Source, loaded: Option<Loaded>) -> Self {
        let state = State {
            loaded,
            dialled: None,
            failed: false,
            backoff: Backoff::new(Duration::from_millis(500), Duration::from_secs(10)),
            dial_after: Instant::now(),
            ask_after: HashMap::new(),
            skew: TimeDelta::zero(),
        };
        Self { source, state: Mutex::new(state), dialling: Default::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// To the same server, sharing nothing.
    pub fn apart(&self) -> Self {
        Self::new(self.source.clone(), self.loaded())
    }

    pub fn loaded(&self) -> Option<Loaded> {
        self.state().loaded.clone()
    }

    /// The source as it is now, or else as it last was.
    pub async fn reread(&self) -> Option<Loaded> {
        let earlier = self.loaded();
        let loaded =
            tokio::time::timeout(Duration::from_secs(5), self.source.load(earlier.as_ref())).await;
        loaded.ok().and_then(Result::ok).or(earlier)
    }

    /// How far the server's clock is ahead of this machine's, to within a second or so.
    pub fn skew(&self) -> TimeDelta {
        self.state().skew
    }

    /// Ends every call under way.
    pub fn hang_up(&self) {
        let mut state = self.state();
        if let Some(Ok(dialled)) = &mut state.dialled {
            std::mem::take(&mut dialled.hung_up).cancel();
        }
        (state.failed, state.dial_after) = (true, Instant::now());
    }

    pub fn note_failure(&self) {
        self.state().failed = true;
    }

    pub async fn connect(&self) -> Result<(), ApiError> {
        self.dialled().await.map(drop)
    }

    async fn dialled(&self) -> Result<Dialled, ApiError> {
        let _turn = self.dialling.lock().await;
        let (earlier, again) = {
            let state = self.state();
            let due = state.failed && state.dial_after <= Instant::now();
            if let Some(dialled) = state.dialled.clone().filter(|_| !due) {
                return dialled;
            }
            (state.loaded.clone(), state.dialled.is_some())
        };
        let loaded = match earlier {
            Some(earlier) if !again => Ok(earlier),
            // The file may be half written, or the hub away.
            Some(earlier) => Ok(self.reread().await.unwrap_or(earlier)),
            None => self.source.load(None).await.map_err(ApiError::Unreachable),
        };
        let client = match loaded.clone() {
            // A credential plugin blocks.
            Ok(loaded) => tokio::task::spawn_blocking(|| kube::Client::try_from(loaded.config))
                .await
                .map_err(|error| ApiError::unreachable(&error))
                .and_then(|client| Ok(client?)),
            Err(error) => Err(error),
        };
        let mut state = self.state();
        // Watches that are older than this dialling must end at a hang-up too.
        let hung_up = state.dialled.take().and_then(Result::ok).map(|old| old.hung_up);
        let dialled = client.map(|client| Dialled { client, hung_up: hung_up.unwrap_or_default() });
        (state.loaded, state.dialled) = (loaded.ok(), Some(dialled.clone()));
        (state.failed, state.dial_after) =
            (dialled.is_err(), Instant::now() + state.backoff.delay());
        dialled
    }

    /// Any status is an answer. The token tells of a hang-up, for whoever reads the body.
    pub async fn send(
        &self,
        request: Request<Vec<u8>>,
    ) -> Result<(Response<Body>, CancellationToken), ApiError> {
        let Dialled { client, hung_up } = self.dialled().await?;
        let sent = hung_up.run_until_cancelled(client.send(request.map(Into::into))).await;
        let answer = sent.ok_or_else(ApiError::hung_up).and_then(|answer| Ok(answer?));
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
            _ => state.failed = true,
        }
        Ok((answer?, hung_up))
    }

    /// Waits for as long as the server last asked, before a request for this path.
    pub async fn await_turn(&self, path: &str) {
        let turn = self.state().ask_after.get(path).copied();
        if let Some(turn) = turn {
            sleep_until(turn).await;
        }
    }

    /// Like [`Self::send`], but a status of 400 or more is an error.
    pub async fn ask(
        &self,
        request: Request<Vec<u8>>,
    ) -> Result<(Body, CancellationToken), ApiError> {
        let method = request.method().clone();
        let path = request.uri().path().to_owned();
        let (answer, hung_up) = self.send(request).await?;
        let (head, body) = answer.into_parts();
        if head.status.as_u16() < 400 {
            return Ok((body, hung_up));
        }
        let text = read(body, &hung_up).await.unwrap_or_default();
        let wait = head.headers.get(header::RETRY_AFTER);
        if let Some(seconds) = wait.and_then(|wait| wait.to_str().ok()?.parse::<u64>().ok()) {
            let now = Instant::now();
            let mut state = self.state();
            state.ask_after.retain(|_, turn| *turn > now);
            let seconds =
                seconds.min(if text.contains(STARTING) { 1 } else { LONGEST_RETRY_AFTER });
            state.ask_after.insert(path.clone(), now + Duration::from_secs(seconds));
        }
        Err(ApiError::from_answer(head.status, &text, &format!("{method} {path}")))
    }
}

pub async fn read(body: Body, hung_up: &CancellationToken) -> Result<String, ApiError> {
    let whole =
        hung_up.run_until_cancelled(body.collect()).await.ok_or_else(ApiError::hung_up)??;
    Ok(String::from_utf8_lossy(&whole.to_bytes()).into_owned())
}
