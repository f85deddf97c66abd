//! Reads a cluster's Prometheus: its alerts, and the queries of the run's rules and steps. What an outage
//! hides is read from its history afterwards.

mod alerts;
mod metrics;
mod server;

use std::time::Duration;

use chrono::TimeDelta;
use futures::{FutureExt, future::BoxFuture};
use tokio::sync::Mutex;

pub use self::server::PrometheusChoice;
use self::{alerts::Alerts, metrics::Metric, server::Server};
use super::{Signal, SignalCx};
use crate::{
    journal::{Access, Event, Header},
    model::{HumanDuration, Role, Time, TimeScale, kinds},
    observe::ApiError,
};

/// How often a cluster that had no Route for it is looked at again.
const SEARCH_PERIOD: TimeDelta = TimeDelta::minutes(5);
/// How far Prometheus looks back for a series' latest sample. A shorter hole in its history does not show.
const LOOKBACK: TimeDelta = TimeDelta::minutes(5);

struct Prometheus {
    cx: SignalCx,
    choice: PrometheusChoice,
    /// Whether a token may be requested, which an audit log would show as a write.
    may_request_token: bool,
    alert_period: Duration,
    state: Mutex<State>,
}

struct State {
    server: Option<Server>,
    searched_at: Option<Time>,
    /// When it was last read, or else when the run began.
    read_until: Time,
    alerts_due: Time,
    /// Why the latest read failed, if it did.
    failure: Option<ApiError>,
    /// Why a query was refused, if one was.
    refusal: Option<String>,
    alerts: Alerts,
    metrics: Vec<Metric>,
}

pub fn start(cx: SignalCx, header: &Header) -> Box<dyn Signal> {
    let is_hub = cx.recorder.world().cluster(&cx.cluster).is_some_and(|one| one.role == Role::Hub);
    let choice = match PrometheusChoice::of(&header.vars) {
        Ok(PrometheusChoice::Named(_)) if !is_hub => PrometheusChoice::Found,
        choice => choice.unwrap_or(PrometheusChoice::Off),
    };
    let scale = TimeScale { floor: HumanDuration::seconds(1), ..header.time_scale };
    let mut metrics = Vec::<Metric>::new();
    for asked in &header.queries {
        let every = scale.apply(asked.every).duration();
        match metrics.iter_mut().find(|one| one.name == asked.name) {
            Some(known) => known.every = known.every.min(every),
            None => metrics.push(Metric {
                name: asked.name.clone(),
                query: asked.query.clone(),
                every,
                read_until: header.started,
                was_read: false,
            }),
        }
    }
    let state = State {
        server: None,
        searched_at: None,
        read_until: header.started,
        alerts_due: header.started,
        failure: None,
        refusal: None,
        alerts: Alerts::new(&cx, header.started),
        metrics,
    };
    Box::new(Prometheus {
        choice,
        may_request_token: !header.is_one_look(),
        alert_period: scale.apply(HumanDuration::seconds(10)).duration(),
        state: Mutex::new(state),
        cx,
    })
}

impl Signal for Prometheus {
    fn follow(&self) -> BoxFuture<'_, ()> {
        async {
            if self.choice == PrometheusChoice::Off {
                return;
            }
            self.cx.baselined().await;
            let periods: Vec<_> =
                self.state.lock().await.metrics.iter().map(|one| one.every).collect();
            let period = periods.into_iter().fold(self.alert_period, Duration::min);
            loop {
                self.read(false).await;
                tokio::time::sleep(period).await;
            }
        }
        .boxed()
    }

    /// A server that is away is left to `follow`, so that it does not hold up every step.
    fn catch_up(&self) -> BoxFuture<'_, ()> {
        async {
            let is_named = matches!(self.choice, PrometheusChoice::Named(_));
            if is_named || self.state.lock().await.failure.is_none() {
                self.read(true).await;
            }
        }
        .boxed()
    }

    fn finish(&self) -> BoxFuture<'_, ()> {
        async {
            self.read(true).await;
            let state = self.state.lock().await;
            let Some(error) = &state.failure else { return };
            let why = match &self.choice {
                PrometheusChoice::Named(url) => {
                    format!("the Prometheus at {url} cannot be read: {error}")
                }
                _ => format!("its Prometheus cannot be read: {error}"),
            };
            self.set_access(&state, &Access::Denied(why));
        }
        .boxed()
    }
}

impl Prometheus {
    fn set_access(&self, state: &State, access: &Access) {
        self.cx.set_access(&kinds::ALERT, access.clone());
        if !state.metrics.is_empty() {
            self.cx.set_access(
                &kinds::METRIC,
                state.refusal.clone().map_or(access.clone(), Access::Denied),
            );
        }
    }

    /// Reads what is due, or with `all` everything. A failure counts for nothing yet, since the history
    /// may make up for it.
    async fn read(&self, all: bool) {
        let state = &mut *self.state.lock().await;
        let Err(error) = self.try_read(state, all).await else { return };
        tracing::debug!(cluster = %self.cx.cluster, why = error.for_log(), "Prometheus cannot be read");
        state.failure = Some(error);
        // Its token may have expired, or its address changed.
        (state.server, state.searched_at) = (None, None);
        state.alerts.note_failure(self.cx.recorder.now());
        state.metrics.iter().for_each(|metric| metric.suspend(&self.cx));
        self.set_access(state, &Access::NotServed);
    }

    async fn try_read(&self, state: &mut State, all: bool) -> Result<(), ApiError> {
        let now = self.cx.recorder.now();
        let server = match state.server.take() {
            Some(server) => server,
            None => match self.find(state, now).await? {
                Some(server) => server,
                None => return Ok(()),
            },
        };
        let was_away = state.failure.is_some();
        if all || was_away || state.alerts_due <= now {
            state.alerts.read(&server, &self.cx).await?;
            state.alerts_due = now + self.alert_period;
        }
        for metric in state.metrics.iter_mut().filter(|one| all || was_away || one.is_due(now)) {
            match metric.read(&server, &self.cx).await {
                Err(error) if matches!(error.code(), Some(400 | 422)) => {
                    state.refusal.get_or_insert(format!(
                        "the query of Metric/{} was refused: {error}",
                        metric.name
                    ));
                    (metric.read_until, metric.was_read) = (now, true);
                }
                outcome => outcome?,
            }
        }
        if was_away && state.read_until + LOOKBACK < now {
            self.check_history(&server, state.read_until..now).await?;
        }
        (state.server, state.failure, state.read_until) = (Some(server), None, now);
        self.set_access(state, &Access::Unordered);
        Ok(())
    }

    async fn find(&self, state: &mut State, now: Time) -> Result<Option<Server>, ApiError> {
        let world = self.cx.recorder.world();
        let Some(cluster) = world.cluster(&self.cx.cluster).filter(|one| one.baselined) else {
            return Ok(None);
        };
        match &self.choice {
            PrometheusChoice::Off => Ok(None),
            PrometheusChoice::Named(url) => Server::named(url).await.map(Some),
            PrometheusChoice::Found if cluster.blind.is_some() => Ok(None),
            PrometheusChoice::Found => {
                let is_due = state.searched_at.is_none_or(|time| time + SEARCH_PERIOD < now);
                if is_due && cluster.cluster_version().is_some() {
                    if let Some(server) =
                        Server::behind_route(&self.cx.api, self.may_request_token).await?
                    {
                        return Ok(Some(server));
                    }
                    (state.searched_at, state.failure) = (Some(now), None);
                }
                Ok(Server::behind_service(&self.cx.api, cluster))
            }
        }
    }

    /// Journals a gap if the server was not only out of reach in a span, but took no samples or has lost them.
    async fn check_history(
        &self,
        server: &Server,
        span: std::ops::Range<Time>,
    ) -> Result<(), ApiError> {
        let found = server.history("absent(up)", span, Duration::from_secs(60)).await?;
        if let Some((time, _)) = found.iter().find_map(|series| series.samples.first()) {
            let why = format!(
                "Prometheus was out of reach, and has no history for {}",
                time.format("%T UTC")
            );
            for kind in [kinds::ALERT, kinds::METRIC] {
                let cluster = self.cx.cluster.clone();
                self.cx.recorder.append(Event::Gap {
                    cluster,
                    kind: Some(kind),
                    object: None,
                    why: why.clone(),
                });
            }
        }
        Ok(())
    }
}
