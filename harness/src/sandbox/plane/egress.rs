//! The proxy through which an API server makes every outgoing call. It keeps them on loopback.
//!
//! An API server dials whatever address a webhook, an aggregated API or a node names. A ClusterIP
//! means nothing here, and on the real network it may be somebody else's host.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::{Arc, OnceLock},
    time::Duration,
};

use anyhow::Result;
use http::{Method, Request, Response, StatusCode, Uri};
use hyper::{body::Incoming, ext::ReasonPhrase};
use hyper_util::rt::TokioIo;
use serde_json::json;
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
};
use tokio_rustls::TlsAcceptor;

/// Why a call is not made. The API server quotes it in the error of the request that needed the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    NotLoopback,
    NoEndpoints,
    NotListening,
}

impl Refusal {
    fn response(self) -> http::Result<Response<String>> {
        let (status, why): (_, &[u8]) = match self {
            Self::NotLoopback => (
                StatusCode::FORBIDDEN,
                b"the sandbox calls only 127.0.0.1, and runs no pod behind a Service; use a loopback url, or `start` a process for the Service",
            ),
            Self::NoEndpoints => (StatusCode::BAD_GATEWAY, b"no endpoints available for the service"),
            Self::NotListening => (StatusCode::BAD_GATEWAY, b"connection refused"),
        };
        Response::builder()
            .status(status)
            .extension(ReasonPhrase::from_static(why))
            .body(String::new())
    }
}

/// Gives the loopback port that answers for an address inside the cluster.
type Router = Arc<OnceLock<Box<dyn Fn(SocketAddr) -> Result<u16, Refusal> + Send + Sync>>>;

/// A running proxy. Dropping it stops it.
pub struct Egress {
    port: u16,
    router: Router,
    _task: JoinSet<()>,
}

impl Egress {
    /// Starts to serve the clients that `tls` accepts.
    pub async fn start(tls: TlsAcceptor) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let port = listener.local_addr()?.port();
        let mut task = JoinSet::new();
        let router = Router::default();
        let shared = router.clone();
        task.spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let handshake = tls.accept(socket);
                let router = shared.clone();
                tokio::spawn(async move {
                    let stream = TokioIo::new(handshake.await.ok()?);
                    let server = hyper::server::conn::http1::Builder::new();
                    let service =
                        hyper::service::service_fn(|request| tunnel(request, router.clone()));
                    server.serve_connection(stream, service).with_upgrades().await.ok()
                });
            }
        });
        Ok(Self { port, router, _task: task })
    }

    /// Has calls to Services and pods go to the ports that `router` gives.
    pub fn route(
        &self,
        router: impl Fn(SocketAddr) -> Result<u16, Refusal> + Send + Sync + 'static,
    ) {
        self.router.set(Box::new(router)).ok();
    }

    /// The API server's EgressSelectorConfiguration. It signs in as it does to etcd.
    pub fn configuration(&self) -> String {
        let tls =
            json!({"caBundle": "etcd-ca.crt", "clientCert": "etcd.crt", "clientKey": "etcd.key"});
        let tcp = json!({"url": format!("https://127.0.0.1:{}", self.port), "tlsConfig": tls});
        let connection = json!({"proxyProtocol": "HTTPConnect", "transport": {"tcp": tcp}});
        let selections =
            ["cluster", "controlplane"].map(|name| json!({"name": name, "connection": connection}));
        json!({
            "apiVersion": "apiserver.k8s.io/v1beta1",
            "kind": "EgressSelectorConfiguration",
            "egressSelections": selections,
        })
        .to_string()
    }
}

/// The address that a CONNECT request names, if it is on loopback. No name is looked up, since that
/// would be a call to the network too.
fn loopback_address(target: &Uri) -> Option<SocketAddr> {
    let address = match target.host()? {
        "localhost" => IpAddr::from(Ipv4Addr::LOCALHOST),
        host => host.trim_matches(['[', ']']).parse().ok()?,
    };
    address.is_loopback().then_some(SocketAddr::new(address, target.port_u16()?))
}

/// Connects to the loopback address that a target is, or that answers for it.
async fn dial(target: &Uri, router: &Router) -> Result<TcpStream, Refusal> {
    let route = || {
        let (address, router) =
            target.to_string().parse().ok().zip(router.get()).ok_or(Refusal::NotLoopback)?;
        Ok(SocketAddr::from((Ipv4Addr::LOCALHOST, router(address)?)))
    };
    let mut address = loopback_address(target).map_or_else(route, Ok);
    if address.is_err() {
        // The router reads caches, which can be a moment behind the API server that is calling.
        tokio::time::sleep(Duration::from_millis(250)).await;
        address = route();
    }
    TcpStream::connect(address?).await.map_err(|_| Refusal::NotListening)
}

/// Answers a CONNECT request, and relays its connection.
async fn tunnel(request: Request<Incoming>, router: Router) -> http::Result<Response<String>> {
    if request.method() != Method::CONNECT {
        return Refusal::NotLoopback.response();
    }
    let mut server = match dial(request.uri(), &router).await {
        Ok(server) => server,
        Err(refusal) => return refusal.response(),
    };
    tokio::spawn(async move {
        let mut client = TokioIo::new(hyper::upgrade::on(request).await.ok()?);
        tokio::io::copy_bidirectional(&mut client, &mut server).await.ok()
    });
    Ok(Response::new(String::new()))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case("127.0.0.1:9443", true)]
    #[case("localhost:9443", true)]
    #[case("[::1]:9443", true)]
    #[case("172.30.0.10:443", false)]
    #[case("0.0.0.0:443", false)]
    #[case("127.0.0.1.example.com:443", false)]
    fn only_loopback_is_dialled(#[case] target: http::Uri, #[case] dialled: bool) {
        assert_eq!(super::loopback_address(&target).is_some(), dialled);
    }
}
