//! `probe`: measures the outages of a URL, a Service or a Route, for the rest of the run.

use std::{cell::RefCell, time::Duration};

use futures::{FutureExt, future::try_join};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    journal::{Action, Backend, Connection, Missing},
    model::{HumanDuration, ObjectRef, Release, Role, kinds},
    observe::ApiError,
    plan::{Checked, Context, NewStep, Probing, SpecError, StepKind, refuse},
    run::{Containers, Outputs, Step, StepCx, StepError, StepFacts, StepFuture, poll_until},
    signals::{Answer, Pace, ProbeSettings, ServicePort, Target, TargetError},
};

/// The default limit for the backend's first good answer.
const PROBE_TIMEOUT: HumanDuration = HumanDuration::minutes(5);

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ProbeSpec {
    cluster: Option<Role>,
    name: Option<String>,
    url: Option<String>,
    service: Option<String>,
    /// An OpenShift Route, as NAMESPACE/NAME.
    route: Option<String>,
    port: Option<String>,
    path: Option<String>,
    https: Option<bool>,
    interval: Option<HumanDuration>,
    budget: Option<HumanDuration>,
    request_timeout: Option<HumanDuration>,
    contains: Option<String>,
    #[serde(default)]
    insecure: bool,
}

impl ProbeSpec {
    /// The way in, and the name that it suggests.
    fn reach(&self) -> Checked<(Reach, String)> {
        match (&self.url, &self.service, &self.route) {
            (Some(url), None, None) => {
                let given = [
                    ("port", self.port.is_some()),
                    ("path", self.path.is_some()),
                    ("https", self.https.is_some()),
                ];
                if let Some((key, _)) = given.into_iter().find(|(_, given)| *given) {
                    return refuse(&[key], "this goes with `service`; put it in the `url`");
                }
                match reqwest::Url::parse(url) {
                    Ok(url) if matches!(url.scheme(), "http" | "https") => {
                        let name = url.host_str().unwrap_or_default().to_owned();
                        Ok((Reach::Url(url), name))
                    }
                    _ => refuse(&["url"], "write a whole URL, starting with http:// or https://"),
                }
            }
            (None, Some(service), None) => {
                let (namespace, name) = namespaced(service, "service", "Service")?;
                let (port, https) = (self.port.clone(), self.https.unwrap_or_default());
                let port =
                    ServicePort { namespace, name: name.clone(), port, https, path: self.path()? };
                Ok((Reach::Service(port), name))
            }
            (None, None, Some(_)) if self.port.is_some() || self.https.is_some() => refuse(
                &["route"],
                "the Route says which port and scheme; remove `port` and `https`",
            ),
            (None, None, Some(route)) => {
                let (namespace, name) = namespaced(route, "route", "Route")?;
                Ok((Reach::Route { namespace, name: name.clone(), path: self.path()? }, name))
            }
            _ => refuse(&[], "give either `url` or `service` or `route`"),
        }
    }

    fn path(&self) -> Checked<String> {
        let path = self.path.clone().unwrap_or_else(|| "/".into());
        if !path.starts_with('/') || path.parse::<http::uri::PathAndQuery>().is_err() {
            return refuse(&["path"], "write a path like /healthz, with no spaces in it");
        }
        Ok(path)
    }
}

/// Splits the `NAMESPACE/NAME` under a key.
fn namespaced(text: &str, key: &str, kind: &str) -> Checked<(String, String)> {
    let is_name = |part: &str| {
        !part.is_empty()
            && part
                .chars()
                .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c))
    };
    match text.split_once('/').filter(|(namespace, name)| is_name(namespace) && is_name(name)) {
        Some((namespace, name)) => Ok((namespace.to_owned(), name.to_owned())),
        None => refuse(&[key], &format!("write the {kind} as NAMESPACE/NAME")),
    }
}

/// A probe that has yet to start.
#[derive(Debug)]
pub struct Probe {
    cluster: Role,
    settings: ProbeSettings,
    reach: Reach,
    answer: Answer,
}

/// How the suite names the backend.
#[derive(Debug)]
enum Reach {
    Url(reqwest::Url),
    Service(ServicePort),
    Route { namespace: String, name: String, path: String },
}

/// Why the backend has given no good answer yet.
#[derive(Debug, thiserror::Error)]
enum NoAnswer {
    #[error(transparent)]
    Cluster(#[from] StepError),
    #[error(transparent)]
    Client(#[from] TargetError),
    #[error("at {0}: {1}")]
    ServiceUnread(ObjectRef, ApiError),
    #[error("at {0}: it {1}")]
    ServiceUnfit(ObjectRef, TargetError),
    #[error("at {0}: {1}")]
    Request(String, TargetError),
}

impl StepKind for Probe {
    type Spec = ProbeSpec;

    const KEY: &'static str = "probe";
    const ABOUT: Option<&'static str> =
        Some("Measure the outages of a URL, a Service or a Route from here on.");
    const LEAVES_ORDER_ALONE: bool = true;

    fn check(spec: ProbeSpec, cx: &Context) -> Checked<Vec<NewStep>> {
        let (reach, suggested) = spec.reach()?;
        let name = spec.name.unwrap_or(suggested);
        if name == Backend::API || name.is_empty() || name.contains('/') {
            let why = format!("choose another name: one with no slash, and not `{}`", Backend::API);
            return refuse(&["name"], &why);
        }
        if spec.request_timeout == Some(HumanDuration::ZERO) {
            return refuse(&["requestTimeout"], "no request could pass; allow some time");
        }
        let interval = Probing::interval(spec.interval.unwrap_or(cx.probing.interval));
        let probe = Probe {
            // A URL is reached from here, whichever cluster it is filed under.
            cluster: match (&reach, spec.cluster) {
                (Reach::Url(_), None) => Role::Hub,
                (_, cluster) => cx.role(cluster)?,
            },
            settings: ProbeSettings {
                name: name.clone(),
                interval: interval.map_err(|why| SpecError::at(&["interval"], why))?,
                budget: cx.scale.apply(spec.budget.unwrap_or_default()),
                pace: Pace::EveryTick,
            },
            answer: Answer {
                within: spec.request_timeout.unwrap_or(Answer::default().within),
                contains: Vec::from_iter(spec.contains),
                authorities: None,
                insecure: spec.insecure,
            },
            reach,
        };
        Ok(vec![NewStep::new(probe, format!("probe {name}"), PROBE_TIMEOUT)])
    }
}

impl Step for Probe {
    fn facts(&self) -> StepFacts {
        let starts = Some(self.settings.name.clone());
        let containers = match &self.reach {
            Reach::Service(ServicePort { namespace, name, .. }) => {
                vec![Containers::Serve(format!("{namespace}/{name}"))]
            }
            Reach::Url(_) | Reach::Route { .. } => Vec::new(),
        };
        StepFacts { brief: true, starts, containers, ..StepFacts::new(Action::Probe, self.cluster) }
    }

    fn describe(&self, _: Option<&Release>) -> String {
        format!("every {}, with a budget of {}", self.settings.interval, self.settings.budget)
    }

    fn run<'a>(&'a self, cx: &'a StepCx<'a>) -> StepFuture<'a, Outputs> {
        self.start(cx).map(|started| started.map(|()| Outputs::default())).boxed_local()
    }

    fn restore<'a>(&'a self, cx: &'a StepCx<'a>) -> StepFuture<'a> {
        self.start(cx).boxed_local()
    }
}

impl Probe {
    /// Starts measuring at the first good answer, so that a start-up is not taken for an outage.
    async fn start(&self, cx: &StepCx<'_>) -> Result<(), StepError> {
        let cluster = cx.inventory.name(self.cluster);
        let object = ObjectRef::new(&cluster, &kinds::BACKEND, "", &self.settings.name);
        let missing = |what: String| vec![Missing { object: object.clone(), what }];
        let last_error = RefCell::new(None);
        let answered = poll_until(Duration::from_millis(250), async || {
            self.try_once(cx).await.map_err(|error| last_error.replace(Some(error))).ok()
        });
        let outcome = cx.supervise(missing("has not answered".into()), answered).await;
        let target = match (outcome, last_error.take()) {
            (Err(error), Some(why)) if error.halted_by().is_none() => {
                let what = format!("no good answer in {}", cx.deadline.length);
                return Err(StepError::failed(what, missing(why.to_string())));
            }
            (outcome, _) => outcome?,
        };
        cx.observers.probe(&cluster, self.settings.clone(), target).await;
        Ok(())
    }

    /// Finds the backend, and asks it once on each kind of connection.
    async fn try_once(&self, cx: &StepCx<'_>) -> Result<Target, NoAnswer> {
        let answer = self.answer.clone();
        let target = match &self.reach {
            Reach::Url(url) => Target::url(url, answer)?,
            Reach::Route { namespace, name, path } => {
                let found =
                    Target::route(cx.api(self.cluster)?, namespace, name, path, answer).await;
                found.map_err(|error| {
                    NoAnswer::Request(format!("Route/{namespace}/{name}"), error)
                })?
            }
            Reach::Service(port) => {
                let api = cx.api(self.cluster)?;
                let cluster = cx.inventory.name(self.cluster);
                let at = ObjectRef::new(&cluster, &kinds::SERVICE, &port.namespace, &port.name);
                let service = api.get(&at).await;
                let service =
                    service.map_err(|error| NoAnswer::ServiceUnread(at.clone(), error))?;
                Target::service(api, &cx.session.recorder, &cluster, &service, port, answer)
                    .map_err(|error| NoAnswer::ServiceUnfit(at, error))?
            }
        };
        let asked = try_join(target.ask(Connection::New), target.ask(Connection::Reused)).await;
        asked.map_err(|error| NoAnswer::Request(target.description.clone(), error))?;
        Ok(target)
    }
}
