//! Repeating a call through an API server's absence, and polling for what no watch shows.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::{model::backoff::Backoff, observe::ApiError};

/// Tells a denial that lasts from one by a server that has yet to load its RBAC.
#[derive(Default)]
struct Denials(Option<Instant>);

impl Denials {
    fn may_pass(&mut self, error: &ApiError) -> bool {
        self.0 = self.0.or(Some(Instant::now())).filter(|_| error.denied());
        self.0.is_some_and(|first| first.elapsed() < Duration::from_secs(10))
    }
}

/// Repeats a call whose error may pass, until that error's deadline.
pub(super) async fn repeat<T, F>(
    call: impl Fn() -> F,
    deadline: impl Fn(&ApiError) -> Instant,
    longest_pause: Duration,
    tell: impl Fn(&ApiError),
) -> Result<T, ApiError>
where
    F: Future<Output = Result<T, ApiError>>,
{
    let mut backoff = Backoff::new(Duration::from_millis(100), longest_pause);
    let mut denials = Denials::default();
    loop {
        match call().await {
            Err(error)
                if denials.may_pass(&error)
                    || (error.is_transient() && Instant::now() < deadline(&error)) =>
            {
                tracing::debug!(error = error.for_log(), "retrying");
                tell(&error)
            }
            outcome => return outcome,
        }
        sleep(backoff.delay()).await;
    }
}

/// Repeats a call through a hiccup, where there is no step's time to wait in.
pub async fn retry_briefly<T, F>(call: impl Fn() -> F) -> Result<T, ApiError>
where
    F: Future<Output = Result<T, ApiError>>,
{
    let deadline = Instant::now() + Duration::from_secs(10);
    repeat(call, |_| deadline, Duration::from_secs(1), |_| {}).await
}

/// Tries until an attempt gives a value, pausing for up to `longest_pause` in between. It never
/// gives up: either the attempt does, or the caller runs it under `supervise`.
pub async fn poll_until<T>(
    longest_pause: Duration,
    mut attempt: impl AsyncFnMut() -> Option<T>,
) -> T {
    let mut backoff = Backoff::new(Duration::from_millis(50), longest_pause);
    loop {
        if let Some(value) = attempt().await {
            return value;
        }
        sleep(backoff.delay()).await;
    }
}
