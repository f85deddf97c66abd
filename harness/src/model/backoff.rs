//! The one place that uses the `backoff` crate.

use std::time::Duration;

use backoff::{ExponentialBackoff, ExponentialBackoffBuilder, backoff::Backoff as _};

/// Delays that double, with jitter, up to a ceiling. It never gives up: callers own deadlines.
pub struct Backoff(ExponentialBackoff);

impl Backoff {
    pub fn new(first: Duration, ceiling: Duration) -> Self {
        Self(
            ExponentialBackoffBuilder::new()
                .with_initial_interval(first)
                .with_max_interval(ceiling)
                .with_multiplier(2.0)
                .with_randomization_factor(0.2)
                .with_max_elapsed_time(None)
                .build(),
        )
    }

    /// Returns the next delay, and lengthens the one after it.
    pub fn delay(&mut self) -> Duration {
        self.0.next_backoff().unwrap_or(self.0.max_interval)
    }

    /// Whether the delays have grown as long as they will.
    pub fn exhausted(&self) -> bool {
        self.0.current_interval >= self.0.max_interval
    }

    pub fn reset(&mut self) {
        self.0.reset();
    }
}
