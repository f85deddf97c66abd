//! The ways to reach a backend, and what counts as an answer.

use std::{sync::Arc, time::Duration};

use crate::{
    journal::{Cluster, Connection, Fields, Object, relations::is_control_plane},
    model::{ClusterName, Json, Selector, kinds},
    observe::{Api, ApiError, Recorder, scrub_text},
    plan::{Answer, ServicePort},
};

/// More of a body than this is not read.
const MOST_BYTES: usize = 1 << 20;

/// Each way has a client for new connections and one for reused ones, which share nothing.
enum Way {
    Api([Api; 2], String),
    Url([reqwest::Client; 2], String),
    NodePort([reqwest::Client; 2], NodePort),
}

struct NodePort {
    recorder: Recorder,
    cluster: ClusterName,
    service: Arc<Object>,
    port: i64,
    scheme: &'static str,
    path: String,
}

#[derive(Clone)]
pub struct Target {
    /// For people, with no credentials in it.
    pub description: String,
    way: Arc<Way>,
    answer: Answer,
}

fn clients(answer: &Answer, direct: bool) -> Result<[reqwest::Client; 2], String> {
    let build = |idle: usize| {
        let builder = reqwest::Client::builder()
            .pool_max_idle_per_host(idle)
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .tls_danger_accept_invalid_certs(answer.insecure);
        let builder = if direct { builder.no_proxy() } else { builder };
        builder.build().map_err(|error| ApiError::unreachable(&error).to_string())
    };
    Ok([build(0)?, build(usize::MAX)?])
}

fn host(address: &str) -> String {
    if address.contains(':') { format!("[{address}]") } else { address.to_owned() }
}

impl Target {
    pub fn api(api: &Api, path: &str, answer: Answer) -> Self {
        let way = Way::Api([api.apart(), api.apart()], path.to_owned());
        Self { description: format!("{}{path}", api.server()), way: way.into(), answer }
    }

    pub fn url(url: &reqwest::Url, answer: Answer) -> Result<Self, String> {
        let local = matches!(url.host_str(), Some("127.0.0.1" | "localhost" | "[::1]"));
        let way = Way::Url(clients(&answer, local)?, url.to_string());
        Ok(Self { description: scrub_text(url.as_str()).into_owned(), way: way.into(), answer })
    }

    /// Goes in as the Service's users do: by its load balancer, or else its node port. Only a
    /// Service with neither is reached through the API server, whose outages it then shares.
    pub fn service(
        (api, recorder, cluster): (&Api, &Recorder, &ClusterName),
        service: &Arc<Object>,
        wanted: &ServicePort,
        answer: Answer,
    ) -> Result<Self, String> {
        let ports = service.items("spec.ports");
        let named = |port: &&Json| {
            wanted.port.as_ref().is_none_or(|wanted| {
                port["name"] == &**wanted || port.number("port").to_string() == *wanted
            })
        };
        let [port] = ports.iter().filter(named).collect::<Vec<_>>()[..] else {
            let all: Vec<_> = ports.iter().map(|port| port.number("port").to_string()).collect();
            return Err(format!("has the ports [{}]; choose one with `port`", all.join(", ")));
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
                Self::url(&url.parse().map_err(|why| format!("{url}: {why}"))?, answer)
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
    pub async fn ask(&self, connection: Connection) -> Result<(), String> {
        let patience: Duration = self.answer.within.duration();
        let (status, body) = tokio::time::timeout(patience, self.fetch(connection))
            .await
            .map_err(|_| format!("no answer in {}", self.answer.within))??;
        match &self.answer.contains {
            // It is this run's credentials that failed, and the next request has fresh ones.
            _ if status == http::StatusCode::UNAUTHORIZED && matches!(*self.way, Way::Api(..)) => {
                Ok(())
            }
            _ if !(status.is_success() || status.is_redirection()) => {
                Err(format!("it answered {status}"))
            }
            Some(text) if !String::from_utf8_lossy(&body).contains(text) => {
                Err(format!("its answer lacks `{text}`"))
            }
            _ => Ok(()),
        }
    }

    async fn fetch(&self, connection: Connection) -> Result<(http::StatusCode, Vec<u8>), String> {
        let (clients, url) = match &*self.way {
            Way::Api(apis, path) => {
                let fetched = apis[connection as usize].sample(path, connection, MOST_BYTES).await;
                return fetched.map_err(|error| error.to_string());
            }
            Way::Url(clients, url) => (clients, url.clone()),
            Way::NodePort(clients, route) => {
                (clients, route.url().ok_or("no node has an address")?)
            }
        };
        let fail = |error: reqwest::Error| ApiError::unreachable(&error).to_string();
        let mut response = clients[connection as usize].get(url).send().await.map_err(fail)?;
        let mut body = Vec::new();
        while body.len() < MOST_BYTES
            && let Some(chunk) = response.chunk().await.map_err(fail)?
        {
            body.extend(chunk);
        }
        Ok((response.status(), body))
    }
}

impl NodePort {
    fn url(&self) -> Option<String> {
        let world = self.recorder.world();
        let address = entrance(world.cluster(&self.cluster)?, &self.service)?;
        Some(format!("{}://{}:{}{}", self.scheme, host(address), self.port, self.path))
    }
}

/// The address of a node that a load balancer would send to: one in service, and among those the
/// one least likely to be taken away.
fn entrance<'a>(cluster: &'a Cluster, service: &Object) -> Option<&'a str> {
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
