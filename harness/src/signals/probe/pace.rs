//! When a probe opens a new connection. A TLS handshake is most of what a probe costs its server,
//! and a `watch` of a fleet may wait for days before anything happens.

use tokio_util::sync::CancellationToken;

use crate::journal::Backend;

/// The most ticks from one new connection to the next.
const LONGEST_STRIDE: u64 = 10;
/// The time between two new connections is at most the budget divided by this, since an outage can
/// be undercounted by that much.
const STRIDES_IN_BUDGET: u128 = 30;

/// How often a probe uses a new connection. It uses the reused one on every tick.
#[derive(Clone, Debug)]
pub enum Pace {
    EveryTick,
    /// On only some ticks, until this is cancelled or a request fails.
    SlowUntil(CancellationToken),
}

impl Pace {
    /// Whether this tick, counted from 0, has a request on a new connection.
    pub(super) fn connects_at(&self, tick: u64, backend: &Backend) -> bool {
        let Self::SlowUntil(upgrade_seen) = self else { return true };
        let spare = backend.budget.duration().as_millis() / STRIDES_IN_BUDGET;
        let stride = spare / backend.interval.duration().as_millis().max(1);
        let stride = u64::try_from(stride).unwrap_or(u64::MAX).clamp(1, LONGEST_STRIDE);
        upgrade_seen.is_cancelled()
            || backend.new.failed + backend.reused.failed > 0
            || tick.is_multiple_of(stride)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::{journal::Tally, model::HumanDuration};

    #[rstest]
    #[case::at_rest(300, false, [0, 0], 3)]
    #[case::a_larger_budget_is_no_slower(3600, false, [0, 0], 3)]
    #[case::a_smaller_budget(90, false, [0, 0], 10)]
    #[case::a_tight_budget(59, false, [0, 0], 30)]
    #[case::no_budget(0, false, [0, 0], 30)]
    #[case::an_upgrade(300, true, [0, 0], 30)]
    #[case::a_new_connection_failed(300, false, [1, 0], 30)]
    #[case::the_reused_connection_failed(300, false, [0, 1], 30)]
    fn new_connections_in_thirty_ticks(
        #[case] budget: u64,
        #[case] upgrading: bool,
        #[case] failed: [u64; 2],
        #[case] wanted: usize,
    ) {
        let [new, reused] = failed.map(|failed| Tally { failed, ..Tally::default() });
        let backend = Backend {
            cluster: "hub".into(),
            name: Backend::API.into(),
            target: String::new(),
            interval: HumanDuration::seconds(1),
            budget: HumanDuration::seconds(budget),
            new,
            reused,
        };
        let upgrade_seen = CancellationToken::new();
        if upgrading {
            upgrade_seen.cancel();
        }
        let count = |pace: Pace| (0..30).filter(|tick| pace.connects_at(*tick, &backend)).count();
        assert_eq!(count(Pace::SlowUntil(upgrade_seen)), wanted);
        assert_eq!(count(Pace::EveryTick), 30);
    }
}
