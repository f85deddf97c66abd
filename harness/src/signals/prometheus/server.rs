//! Finds a cluster's Prometheus, and asks it.

use std::time::Duration;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use crate::{
    journal::{Cluster, Fields, Object, Vars},
    model::{Json, Time, kinds},
    observe::{Api, ApiError, learn_secret, series::Labels},
};

/// The environment variable with a bearer token for Prometheus.
const TOKEN: &str = "UPLEVEL_PROMETHEUS_TOKEN";
const MONITORING: &str = "openshift-monitoring";
const TIMEOUT: Duration = Duration::from_secs(15);

/// What the variable `prometheus` says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PrometheusChoice {
    /// Whichever the cluster has.
    Found,
    Off,
    Named(reqwest::Url),
}

/// A value of `prometheus` that is none of those.
#[derive(Debug, thiserror::Error)]
pub enum BadChoice {
    #[error("--prometheus: write a whole URL, such as http://localhost:9090, or `none`")]
    NotAUrl,
    #[error(
        "--prometheus: the run would record the credentials in that URL; put a bearer token in {TOKEN}"
    )]
    Credentials,
}

impl PrometheusChoice {
    pub const VARIABLE: &str = "prometheus";

    pub fn of(vars: &Vars) -> Result<Self, BadChoice> {
        let Some(value) = vars.get(Self::VARIABLE).filter(|value| !value.is_null()) else {
            return Ok(Self::Found);
        };
        match value.as_str().ok_or(BadChoice::NotAUrl)?.trim() {
            "" => Ok(Self::Found),
            "none" => Ok(Self::Off),
            text => match reqwest::Url::parse(text) {
                Ok(url) if !url.username().is_empty() || url.password().is_some() => {
                    Err(BadChoice::Credentials)
                }
                Ok(url) if ["http", "https"].contains(&url.scheme()) && url.query().is_none() => {
                    Ok(Self::Named(url))
                }
                _ => Err(BadChoice::NotAUrl),
            },
        }
    }
}

/// One series of a query's result, with its samples in order of time.
pub struct Series {
    pub labels: Labels,
    pub samples: Vec<(Time, f64)>,
}

/// A way to a Prometheus.
pub struct Server {
    api: Api,
    /// What comes before `/api/v1`.
    prefix: String,
}

fn own_token() -> Option<String> {
    let token = std::env::var(TOKEN).ok()?.trim().to_owned();
    learn_secret(&token);
    Some(token).filter(|token| !token.is_empty())
}

/// Whether a Service is that of kube-prometheus, or of its Helm chart.
fn is_kube_prometheus(service: &Object) -> bool {
    (service.name() == "prometheus-k8s" && service.namespace() != MONITORING)
        || service.label("app") == Some("kube-prometheus-stack-prometheus")
}

impl Server {
    /// A client with a kubeconfig's cluster and user, so that proxies and credential plugins work as
    /// they do for an API server.
    async fn at(cluster: Value, user: Value) -> Result<Self, ApiError> {
        let kubeconfig = json!({
            "current-context": "it",
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "clusters": [{"name": "it", "cluster": cluster}],
            "users": [{"name": "it", "user": user}],
        });
        let api = Api::from_text(&kubeconfig.to_string()).await;
        Ok(Self {
            api: api.map_err(|why| ApiError::Unreachable(why.to_string()))?,
            prefix: String::new(),
        })
    }

    /// The server that the user named. It never gets the cluster's credentials.
    pub async fn named(url: &reqwest::Url) -> Result<Self, ApiError> {
        let base = url.as_str().trim_end_matches('/').trim_end_matches("/api/v1");
        Self::at(json!({"server": base}), json!({"token": own_token()})).await
    }

    /// kube-prometheus's, through the API server's proxy.
    pub fn behind_service(api: &Api, cluster: &Cluster) -> Option<Self> {
        let service = cluster.list(&kinds::SERVICE).find(|one| is_kube_prometheus(one))?;
        let ports = service.items("spec.ports");
        let port = ports.iter().find(|port| port["name"] == "web" || port["name"] == "http-web");
        let port = port.or(ports.first())?.number("port");
        let prefix = format!(
            "/api/v1/namespaces/{}/services/{}:{port}/proxy",
            service.namespace(),
            service.name()
        );
        Some(Self { api: api.clone(), prefix })
    }

    /// OpenShift's, through its Route. That takes only a bearer token, which an installer's kubeconfig
    /// lacks; with `may_request`, the API server is then asked for one.
    pub async fn behind_route(api: &Api, may_request: bool) -> Result<Option<Self>, ApiError> {
        let urls = match api.route_urls(MONITORING, "thanos-querier").await {
            Err(error) if error.code() == Some(404) => return Ok(None),
            urls => urls?,
        };
        let own: Value = serde_json::from_str(&api.kubeconfig().await).unwrap_or_default();
        let user = own.at("users.0.user");
        let keys = ["token", "tokenFile", "exec", "auth-provider"].into_iter();
        let bearer: Value = keys
            .filter_map(|key| Some((key, user.get(key).filter(|one| !one.is_null())?.clone())))
            .collect();
        let user = match own_token() {
            Some(token) => json!({"token": token}),
            None if bearer != json!({}) => bearer,
            None if may_request => {
                json!({"token": api.request_token(MONITORING, "prometheus-k8s").await?})
            }
            None => {
                let why = format!(
                    "its Route takes only a bearer token; use the kubeconfig of `oc login`, or set {TOKEN}"
                );
                return Err(ApiError::Unreachable(why));
            }
        };
        let authorities = api.ingress_authorities().await.map(|pem| STANDARD.encode(pem));
        let mut failure = ApiError::Unreachable("no router serves its Route over TLS".into());
        for url in urls.iter().filter(|url| url.starts_with("https:")) {
            let cluster = json!({
                "server": url.trim_end_matches("/api"),
                "certificate-authority-data": authorities,
                "proxy-url": own.at("clusters.0.cluster")["proxy-url"],
            });
            let server = Self::at(cluster, user.clone()).await?;
            match server.query("1").await {
                Ok(_) => return Ok(Some(server)),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    /// The answer of one endpoint under `/api/v1`.
    pub async fn get(&self, endpoint: &str, query: &[(&str, &str)]) -> Result<Json, ApiError> {
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
        let path = format!("{}/api/v1/{endpoint}?{query}", self.prefix);
        let answer = tokio::time::timeout(TIMEOUT, self.api.get_path(&path)).await;
        let answer =
            answer.map_err(|_| ApiError::Unreachable(format!("no answer in {TIMEOUT:?}")))??;
        if answer["status"] == "success" {
            Ok(answer)
        } else {
            Err(ApiError::Unreachable("it does not answer as Prometheus does".into()))
        }
    }

    /// What a query gives now.
    pub async fn query(&self, query: &str) -> Result<Vec<Series>, ApiError> {
        Ok(series(&self.get("query", &[("query", query)]).await?))
    }

    /// What it gave at each step of a span of time.
    pub async fn history(
        &self,
        query: &str,
        span: std::ops::Range<Time>,
        step: Duration,
    ) -> Result<Vec<Series>, ApiError> {
        /// Prometheus refuses more than 11,000.
        const MOST_STEPS: u32 = 10_000;
        let step = step.max((span.end - span.start).to_std().unwrap_or_default() / MOST_STEPS);
        let [start, end] = [span.start, span.end].map(|time| time.to_rfc3339());
        let step = format!("{}ms", step.as_millis());
        let parameters = [("query", query), ("start", &start), ("end", &end), ("step", &step)];
        Ok(series(&self.get("query_range", &parameters).await?))
    }
}

/// The series in an answer. A sample that is not a number counts as absent.
fn series(answer: &Json) -> Vec<Series> {
    let sample = |pair: &Json| {
        let seconds: f64 = pair[0].to_string().parse().ok()?;
        let value = pair.text("1").parse().ok().filter(|value: &f64| !value.is_nan())?;
        Some((Time::from_timestamp_millis((seconds * 1000.0).round() as i64)?, value))
    };
    let result = answer.at("data.result");
    if answer.text("data.resultType") == "scalar" {
        return vec![Series { labels: Labels::default(), samples: Vec::from_iter(sample(result)) }];
    }
    let read = |one: &Json| Series {
        labels: Labels::of(one.at("metric")),
        samples: one.items("values").iter().chain(one.get("value")).filter_map(sample).collect(),
    };
    answer.items("data.result").iter().map(read).collect()
}
