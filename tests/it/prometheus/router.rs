//! A stand-in for OpenShift's router and the proxy before its Prometheus: TLS, and a bearer token.

use std::{
    io::{self, BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
};

use rustls::{ServerConfig, ServerConnection, StreamOwned, pki_types::PrivatePkcs8KeyDer};
use serde_json::json;

use crate::support::{Api, until};

#[derive(Default)]
struct State {
    /// Whether Prometheus is out of reach.
    away: bool,
    token: String,
}

pub struct Router {
    port: u16,
    certificate: String,
    state: Arc<Mutex<State>>,
}

/// Answers one request.
fn serve(
    stream: &mut (impl io::Read + Write),
    state: &Mutex<State>,
    prometheus: u16,
) -> io::Result<()> {
    let lines = BufReader::new(&mut *stream).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
    let token = head.iter().find_map(|line| line.strip_prefix("authorization: Bearer "));
    let is_away = state.lock().unwrap().away;
    let status = match token {
        _ if path == "/healthz" => "200 OK",
        None => "401 Unauthorized",
        Some(_) if is_away => "503 Service Unavailable",
        Some(token) => {
            state.lock().unwrap().token = token.into();
            let mut behind = TcpStream::connect(("127.0.0.1", prometheus))?;
            write!(behind, "GET {path} HTTP/1.0\r\n\r\n")?;
            return io::copy(&mut behind, stream).map(drop);
        }
    };
    write!(stream, "HTTP/1.0 {status}\r\ncontent-length: 3\r\n\r\nOKD")
}

impl Router {
    // ring lacks post-quantum key exchange, but it is what uplevel itself uses.
    #[allow(deprecated)]
    pub fn start(prometheus: u16) -> Self {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
        let config =
            ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let config =
            Arc::new(config.with_single_cert(vec![made.cert.der().clone()], key.into()).unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let mut stream =
                    StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket);
                let state = shared.clone();
                std::thread::spawn(move || {
                    serve(&mut stream, &state, prometheus)?;
                    stream.conn.send_close_notify();
                    stream.flush()
                });
            }
        });
        Self { port, certificate: made.cert.pem(), state }
    }

    /// Gives a cluster these Routes to it, and its certificate as the ingress CA.
    pub fn admit(&self, api: &Api, routes: &[&str]) {
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let spec = json!({
            "group": "route.openshift.io", "scope": "Namespaced", "names": {"kind": "Route", "plural": "routes"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        });
        let crd = json!({"metadata": {"name": "routes.route.openshift.io"}, "spec": spec});
        api.send("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd);
        let create = |root: &str, namespace: &str, resource: &str, object| {
            api.try_send("POST", "/api/v1/namespaces", &json!({"metadata": {"name": namespace}}));
            until(resource, || {
                api.try_send("POST", &format!("{root}/namespaces/{namespace}/{resource}"), &object)
            });
        };
        for (namespace, name) in routes.iter().filter_map(|route| route.split_once('/')) {
            let route = json!({
                "apiVersion": "route.openshift.io/v1", "kind": "Route", "metadata": {"name": name},
                "spec": {"tls": {}}, "status": {"ingress": [{"host": format!("127.0.0.1:{}", self.port)}]},
            });
            create("/apis/route.openshift.io/v1", namespace, "routes", route);
        }
        let authority = json!({"metadata": {"name": "default-ingress-cert"}, "data": {"ca-bundle.crt": self.certificate}});
        create("/api/v1", "openshift-config-managed", "configmaps", authority);
    }

    pub fn set_serving(&self, serving: bool) {
        self.state.lock().unwrap().away = !serving;
    }

    /// The last bearer token that it was shown.
    pub fn token(&self) -> String {
        self.state.lock().unwrap().token.clone()
    }
}
