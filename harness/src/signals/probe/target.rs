//! The ways to reach a backend, and what counts as an answer.

use std::sync::Arc;

use crate::{
    journal::{Cluster, Connection, Fields, Object, relations::is_control_plane},
    model::{ClusterName, HumanDuration, Json, Selector, kinds},
    observe::{Api, ApiError, MediaType, Recorder, scrub_text},
};

/// More of a body than this is not read.
const MOST_BYTES: usize = 1 << 20;

/// It is read from etcd, so that a server that has lost its store counts as down.
const API_PATH: &str = "/api/v1/namespaces/default";

/// The Service that a probe names.
#[derive(Clone, Debug)]
pub struct ServicePort {
    pub namespace: String,
    pub name: String,
    /// A name or a number. It may be left out where there is one port.
    pub port: Option<String>,
    pub https: bool,
    pub path: String,
}

/// What a request must get, besides a status from 200 to 399.
#[derive(Clone, Debug)]
pub struct Answer {
    pub within: HumanDuration,
    /// Texts of which the body must have one, if there are any.
    pub contains: Vec<String>,
    /// Further certificates to trust, in PEM.
    pub authorities: Option<String>,
    /// Whether any certificate will do.
    pub insecure: bool,
}

impl Default for Answer {
    fn default() -> Self {
        Self {
            within: HumanDuration::seconds(10),
            contains: Vec::new(),
            authorities: None,
            insecure: false,
        }
    }
}

/// Why a backend cannot be reached, or what was wrong with its answer.
#[derive(Debug, thiserror::Error)]
pub enum TargetError {
    #[error("has the ports [{}]; choose one with `port`", .0.join(", "))]
    AmbiguousPort(Vec<String>),
    #[error("{url}: {why}")]
    BadAddress { url: String, why: String },
    #[error("no router has admitted it")]
    NotAdmitted,
    #[error("no node has an address")]
    NoNode,
    #[error(transparent)]
    Request(#[from] ApiError),
    #[error("no answer in {0}")]
    TimedOut(HumanDuration),
    #[error("it answered {0}")]
    Status(http::StatusCode),
    #[error("its answer lacks `{0}`")]
    Lacks(String),
}

impl From<reqwest::Error> for TargetError {
    fn from(error: reqwest::Error) -> Self {
        ApiError::unreachable(&error).into()
    }
}

/// How requests get to a backend. Each way has a client for new connections and one for reused ones, which share nothing.
enum Way {
    Api { apis: [Api; 2], path: String, media: MediaType },
    Url([reqwest::Client; 2], String),
    NodePort([reqwest::Client; 2], NodePort),
}

/// A Service's node port, on whichever node is fit to answer at the time.
struct NodePort {
    recorder: Recorder,
    cluster: ClusterName,
    service: Arc<Object>,
    port: i64,
    scheme: &'static str,
    path: String,
}

/// A backend that can be asked.
#[derive(Clone)]
pub struct Target {
    /// For people, with no credentials in it.
    pub description: String,
    way: Arc<Way>,
    answer: Answer,
}

fn clients(answer: &Answer, direct: bool) -> Result<[reqwest::Client; 2], TargetError> {
    let build = |idle: usize| {
        let builder = reqwest::Client::builder()
            .pool_max_idle_per_host(idle)
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .tls_danger_accept_invalid_certs(answer.insecure);
        let pem = answer.authorities.as_deref().unwrap_or_default();
        let builder =
            builder.tls_certs_merge(reqwest::Certificate::from_pem_bundle(pem.as_bytes())?);
        let builder = if direct { builder.no_proxy() } else { builder };
        builder.build()
    };
    Ok([build(0)?, build(usize::MAX)?])
}

fn host(address: &str) -> String {
    if address.contains(':') { format!("[{address}]") } else { address.to_owned() }
}

impl Target {
    /// A cluster's own API server. An account that may not read a namespace asks for the version.
    pub async fn kube_api(api: &Api) -> Self {
        let denied = api.get_path(API_PATH).await.is_err_and(|error| !error.is_transient());
        let path = if denied { "/version" } else { API_PATH };
        Self::api_in(MediaType::Protobuf, api, path, Answer::default())
    }

    pub(super) fn api(api: &Api, path: &str, answer: Answer) -> Self {
        Self::api_in(MediaType::Any, api, path, answer)
    }

    fn api_in(media: MediaType, api: &Api, path: &str, answer: Answer) -> Self {
        let way = Way::Api { apis: [api.apart(), api.apart()], path: path.to_owned(), media };
        Self { description: format!("{}{path}", api.server()), way: way.into(), answer }
    }

    pub fn url(url: &reqwest::Url, answer: Answer) -> Result<Self, TargetError> {
        let local = matches!(url.host_str(), Some("127.0.0.1" | "localhost" | "[::1]"));
        let way = Way::Url(clients(&answer, local)?, url.to_string());
        Ok(Self { description: scrub_text(url.as_str()).into_owned(), way: way.into(), answer })
    }

    /// A Route, at the first router that has admitted it.
    pub async fn route(
        api: &Api,
        namespace: &str,
        name: &str,
        path: &str,
        mut answer: Answer,
    ) -> Result<Self, TargetError> {
        let urls = api.route_urls(namespace, name).await?;
        let url = format!("{}{path}", urls.first().ok_or(TargetError::NotAdmitted)?);
        if !answer.insecure {
            answer.authorities = api.ingress_authorities().await;
        }
        let parsed = reqwest::Url::parse(&url);
        Self::url(
            &parsed.map_err(|why| TargetError::BadAddress { url, why: why.to_string() })?,
            answer,
        )
    }

    /// A Service. It goes in as the Service's users do: by its load balancer, or else its node port. Only a
    /// Service with neither is reached through the API server, whose outages it then shares.
    pub fn service(
        api: &Api,
        recorder: &Recorder,
        cluster: &ClusterName,
        service: &Arc<Object>,
        wanted: &ServicePort,
        answer: Answer,
    ) -> Result<Self, TargetError> {
        let ports = service.items("spec.ports");
        let named = |port: &&Json| {
            wanted.port.as_ref().is_none_or(|wanted| {
                port["name"] == &**wanted || port.number("port").to_string() == *wanted
            })
        };
        let [port] = ports.iter().filter(named).collect::<Vec<_>>()[..] else {
            let all: Vec<_> = ports.iter().map(|port| port.number("port").to_string()).collect();
            return Err(TargetError::AmbiguousPort(all));
        };
        let scheme = if wanted.https { "https" } else { "http" };
        let path = &wanted.path;
        let balancer = ["hostname", "ip"]
            .map(|key| service.at("status.loadBalancer.ingress.0").text(key))
            .into_iter()
            .find(|address| !address.is_empty());
        let name = service.reference(cluster);
        match (balancer, port.number("nodePort")) {
            (Some(address), _) => {
                let url = format!("{scheme}://{}:{}{path}", host(address), port["port"]);
                let parsed = reqwest::Url::parse(&url);
                Self::url(
                    &parsed.map_err(|why| TargetError::BadAddress { url, why: why.to_string() })?,
                    answer,
                )
            }
            (None, 0) => {
                let path = format!(
                    "/api/v1/namespaces/{}/services/{scheme}:{}:{}/proxy{path}",
                    name.namespace, name.name, port["port"]
                );
                let description = format!("{name}, through the API server");
                Ok(Self { description, ..Self::api(api, &path, answer) })
            }
            (None, port) => {
                let recorder = recorder.clone();
                let cluster = cluster.clone();
                let service = service.clone();
                let route =
                    NodePort { recorder, cluster, service, port, scheme, path: path.clone() };
                let way = Way::NodePort(clients(&answer, true)?, route).into();
                Ok(Self { description: format!("{name}, on node port {port}"), way, answer })
            }
        }
    }

    /// One request. The error says what was wrong with its answer.
    pub async fn ask(&self, connection: Connection) -> Result<(), TargetError> {
        let (status, body) =
            tokio::time::timeout(self.answer.within.duration(), self.fetch(connection))
                .await
                .map_err(|_| TargetError::TimedOut(self.answer.within))??;
        let holds = |text: &String| String::from_utf8_lossy(&body).contains(text);
        match &self.answer.contains[..] {
            // It is this run's credentials that failed, and the next request has fresh ones.
            _ if status == http::StatusCode::UNAUTHORIZED
                && matches!(*self.way, Way::Api { .. }) =>
            {
                Ok(())
            }
            _ if !(status.is_success() || status.is_redirection()) => {
                Err(TargetError::Status(status))
            }
            texts @ [first, ..] if !texts.iter().any(holds) => {
                Err(TargetError::Lacks(first.clone()))
            }
            _ => Ok(()),
        }
    }

    async fn fetch(
        &self,
        connection: Connection,
    ) -> Result<(http::StatusCode, Vec<u8>), TargetError> {
        let (clients, url) = match &*self.way {
            Way::Api { apis, path, media } => {
                let fetched =
                    apis[connection as usize].sample(path, *media, connection, MOST_BYTES).await;
                return Ok(fetched?);
            }
            Way::Url(clients, url) => (clients, url.clone()),
            Way::NodePort(clients, route) => (clients, route.url().ok_or(TargetError::NoNode)?),
        };
        let mut response = clients[connection as usize].get(url).send().await?;
        let mut body = Vec::new();
        while body.len() < MOST_BYTES
            && let Some(chunk) = response.chunk().await?
        {
            body.extend(chunk);
        }
        Ok((response.status(), body))
    }
}

impl NodePort {
    fn url(&self) -> Option<String> {
        let world = self.recorder.world();
        let address = node_address(world.cluster(&self.cluster)?, &self.service)?;
        Some(format!("{}://{}:{}{}", self.scheme, host(address), self.port, self.path))
    }
}

/// The address of a node that a load balancer would send to: one in service, and among those the
/// one least likely to be taken away.
fn node_address<'a>(cluster: &'a Cluster, service: &Object) -> Option<&'a str> {
    let local = service.text("spec.externalTrafficPolicy") == "Local";
    let selector = Selector::from_json(service.at("spec.selector"));
    let serves = |node: &Object| {
        cluster.list_in(&kinds::POD, service.namespace()).any(|pod| {
            pod.text("spec.nodeName") == node.name()
                && pod.condition("Ready").is_true()
                && !pod.deleting()
                && selector.as_ref().is_some_and(|selector| selector.matches(pod.labels()))
        })
    };
    let node = cluster.list(&kinds::NODE).min_by_key(|node| {
        let out = node.flag("spec.unschedulable") || !node.condition("Ready").is_true();
        let age = node.text("metadata.creationTimestamp");
        (local && !serves(node), out, !is_control_plane(node), age)
    })?;
    ["ExternalIP", "InternalIP"].into_iter().find_map(|kind| {
        let found = node.items("status.addresses").iter().find(|address| address["type"] == kind);
        found.map(|address| address.text("address"))
    })
}
