//! Polling for what no watch shows.

use std::time::Duration;

use tokio::time::sleep;

use crate::model::backoff::Backoff;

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
