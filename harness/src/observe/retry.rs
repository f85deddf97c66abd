//! Repeating a call through an API server's absence.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::ApiError;
use crate::model::backoff::Backoff;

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
pub async fn repeat<T, F>(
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

/// Repeats a read through an outage, for a caller that can do without it. A denial is believed at
/// once, since an account that may not read this is usual, and should cost no wait.
pub async fn retry_optional<T, F>(read: impl Fn() -> F) -> Result<T, ApiError>
where
    F: Future<Output = Result<T, ApiError>>,
{
    let deadline = Instant::now() + Duration::from_secs(30);
    let attempt = || async {
        match read().await {
            Err(error) if error.denied() => Ok(Err(error)),
            outcome => outcome.map(Ok),
        }
    };
    repeat(attempt, |_| deadline, Duration::from_secs(1), |_| {}).await.flatten()
}
