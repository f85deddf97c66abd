//! The proxy through which an API server makes every outgoing call. It keeps them on loopback.
//!
//! An API server dials whatever address a webhook, an aggregated API or a node names. A ClusterIP
//! means nothing here, and on the real network it may be somebody else's host.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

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

/// The API server quotes this in the error of the request that needed the call.
const NOT_LOOPBACK: &[u8] =
    b"the sandbox calls only 127.0.0.1, and runs no pod behind a Service; use a loopback url";

/// A running proxy. Dropping it stops it.
pub struct Egress {
    port: u16,
    _task: JoinSet<()>,
}

impl Egress {
    /// Starts to serve the clients that `tls` accepts.
    pub async fn start(tls: TlsAcceptor) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let port = listener.local_addr()?.port();
        let mut task = JoinSet::new();
        task.spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let handshake = tls.accept(socket);
                tokio::spawn(async move {
                    let stream = TokioIo::new(handshake.await.ok()?);
                    let server = hyper::server::conn::http1::Builder::new();
                    let service = hyper::service::service_fn(tunnel);
                    server.serve_connection(stream, service).with_upgrades().await.ok()
                });
            }
        });
        Ok(Self { port, _task: task })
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

/// Answers a CONNECT request, and relays its connection.
async fn tunnel(request: Request<Incoming>) -> http::Result<Response<String>> {
    let refuse = |status, why| {
        let response = Response::builder().status(status);
        response.extension(ReasonPhrase::from_static(why)).body(String::new())
    };
    let address = loopback_address(request.uri()).filter(|_| request.method() == Method::CONNECT);
    let Some(address) = address else { return refuse(StatusCode::FORBIDDEN, NOT_LOOPBACK) };
    let Ok(mut server) = TcpStream::connect(address).await else {
        return refuse(StatusCode::BAD_GATEWAY, b"connection refused");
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
