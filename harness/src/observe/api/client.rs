//! Makes a client from a kubeconfig's cluster and user. kube's own way to do that offers no choice
//! of proxy or of TLS settings, and runs a credential plugin three times.

use std::{sync::Arc, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD};
use http::{HeaderValue, Uri, header::USER_AGENT};
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_timeout::TimeoutConnector;
use hyper_util::{
    client::{
        legacy::connect::{
            HttpConnector,
            proxy::{SocksV5, Tunnel},
        },
        proxy::matcher::Intercept,
    },
    rt::{TokioExecutor, TokioIo, TokioTimer},
};
use kube::{
    client::{Body, ConfigExt},
    config::{AuthInfo, Cluster},
};
use rustls::{ClientConfig, pki_types::ServerName};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tower::{BoxError, ServiceBuilder, ServiceExt, util::BoxCloneSyncService};

use super::{
    ApiError,
    plugin::{Credential, Plugin},
    proxy::{self, ProxyError},
    tls::{self, Identity, TlsError, Trust},
};
use crate::observe::scrub_text;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long an unused connection is kept. A load balancer may drop one after a minute, with no word.
const IDLE_TIMEOUT: Duration = Duration::from_secs(50);

/// Opens a connection to a server, directly or through a proxy.
type Dialler = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;

/// Why a kubeconfig's cluster or user cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    #[error("its {0} is missing or is not an address; write one like https://api.example.com:6443")]
    NotAnAddress(&'static str),
    #[error("its {0}-data is not base64")]
    NotBase64(&'static str),
    #[error("cannot read its {key} {path}: {why}")]
    Unreadable { key: &'static str, path: String, why: std::io::Error },
    #[error("it needs both a client-certificate and a client-key, and has only one")]
    HalfAnIdentity,
    #[error(transparent)]
    Proxy(#[from] ProxyError),
    #[error(transparent)]
    Tls(#[from] TlsError),
}

/// All that is needed to reach one server as one user.
#[derive(Clone)]
pub struct ClientSettings {
    /// For the address, the headers, and the credentials that kube renews by itself.
    config: kube::Config,
    server_name: Option<ServerName<'static>>,
    proxy: Option<Intercept>,
    trust: Trust,
    tls: ClientConfig,
    plugin: Option<Plugin>,
}

/// A client, and the credential that a plugin issued for it.
#[derive(Clone)]
pub struct Client {
    pub kube: kube::Client,
    pub credential: Option<Arc<Credential>>,
}

impl ClientSettings {
    pub fn new(cluster: &Cluster, mut user: AuthInfo) -> Result<Self, SettingsError> {
        let written = cluster.server.as_deref().unwrap_or_default().trim();
        let scheme = if written.contains("://") { "" } else { "https://" };
        let server: Uri = format!("{scheme}{written}")
            .parse()
            .map_err(|_| SettingsError::NotAnAddress("server"))?;
        let proxy =
            proxy::choose(&server, cluster.proxy_url.as_deref(), |name| std::env::var(name).ok())?;
        let server_name = cluster.tls_server_name.clone().filter(|name| !name.is_empty());
        let server_name = server_name.map(ServerName::try_from).transpose();
        let server_name =
            server_name.map_err(|_| SettingsError::NotAnAddress("tls-server-name"))?;

        let authorities = pem(&json!(cluster), "certificate-authority")?;
        let trust = match authorities.clone() {
            _ if cluster.insecure_skip_tls_verify == Some(true) => Trust::Any,
            Some(pem) => Trust::Authorities(pem),
            None => Trust::System,
        };
        let entry = json!(user);
        let identity = match (pem(&entry, "client-certificate")?, pem(&entry, "client-key")?) {
            (Some(certificate), Some(key)) => Some(Identity { certificate, key }),
            (None, None) => None,
            _ => return Err(SettingsError::HalfAnIdentity),
        };
        let tls = tls::client_config(&trust, identity.as_ref())?;

        // As with kubectl, a token in the file wins.
        let exec = user.exec.take().filter(|_| user.token.is_none() && user.token_file.is_none());
        let plugin = exec.map(|exec| Plugin { exec, cluster: cluster_info(cluster, authorities) });
        let mut config = kube::Config::new(server);
        config.auth_info = user;
        let agent = HeaderValue::from_static(concat!("uplevel/", env!("CARGO_PKG_VERSION")));
        config.headers.push((USER_AGENT, agent));
        Ok(Self { config, server_name, proxy, trust, tls, plugin })
    }

    /// The server's address, with no credentials in it.
    pub fn server(&self) -> String {
        scrub_text(self.config.cluster_url.to_string().trim_end_matches('/')).into_owned()
    }

    /// Makes a client, which sends nothing yet. `rejected` is a credential that must not be used again.
    pub async fn open(mut self, rejected: Option<Arc<Credential>>) -> Result<Client, ApiError> {
        let mut credential = None;
        if let Some(plugin) = &self.plugin {
            let issued = plugin.credential(rejected).await.map_err(ApiError::no_credential)?;
            self.config.auth_info.token = issued.token.clone().map(Into::into);
            let pair = issued.client_certificate_data.clone().zip(issued.client_key_data.clone());
            if let Some((certificate, key)) = pair {
                let identity = Identity { certificate: certificate.into(), key: key.into() };
                self.tls = tls::client_config(&self.trust, Some(&identity)).map_err(|why| {
                    ApiError::no_credential(format!(
                        "the credential plugin's certificate is unfit: {why}"
                    ))
                })?;
            }
            credential = Some(issued);
        }
        // An `auth-provider` may run a command.
        let built = tokio::task::spawn_blocking(|| self.build()).await;
        Ok(Client { kube: built.map_err(|error| ApiError::unreachable(&error))??, credential })
    }

    fn build(self) -> Result<kube::Client, ApiError> {
        let dialler = dialler(self.proxy, &self.tls);
        let mut https = HttpsConnectorBuilder::new().with_tls_config(self.tls).https_or_http();
        if let Some(name) = self.server_name {
            https = https.with_server_name_resolver(FixedServerNameResolver::new(name));
        }
        let mut connector = TimeoutConnector::new(https.enable_http1().wrap_connector(dialler));
        connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
        connector.set_write_timeout(self.config.write_timeout);
        let http = hyper_util::client::legacy::Builder::new(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .build::<_, Body>(connector);
        let service = ServiceBuilder::new()
            .layer(self.config.base_uri_layer())
            .option_layer(self.config.auth_layer()?)
            .layer(self.config.extra_headers_layer()?)
            .map_err(BoxError::from)
            .service(http);
        Ok(kube::Client::new(service, self.config.default_namespace))
    }
}

fn dialler(proxy: Option<Intercept>, tls: &ClientConfig) -> Dialler {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    let direct = tcp.clone().map_response(MaybeHttpsStream::Http).map_err(BoxError::from);
    let Some(proxy) = proxy else { return Dialler::new(direct) };
    if proxy.uri().scheme_str().is_some_and(|scheme| scheme.starts_with("socks")) {
        let mut socks = SocksV5::new(proxy.uri().clone(), tcp);
        if let Some((user, password)) = proxy.raw_auth() {
            socks = socks.with_auth(user.into(), password.into());
        }
        return Dialler::new(socks.map_response(MaybeHttpsStream::Http).map_err(BoxError::from));
    }
    let https = HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http();
    let mut tunnel = Tunnel::new(proxy.uri().clone(), https.enable_http1().wrap_connector(tcp));
    if let Some(auth) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(auth.clone());
    }
    Dialler::new(tunnel.map_err(BoxError::from))
}

/// The PEM text that an entry holds under `KEY-data`, or else in the file that `KEY` names.
fn pem(entry: &Value, key: &'static str) -> Result<Option<Vec<u8>>, SettingsError> {
    let text = |key: &str| entry[key].as_str().filter(|text| !text.is_empty());
    if let Some(data) = text(&format!("{key}-data")) {
        let data: String = data.split_whitespace().collect();
        return STANDARD.decode(data).map(Some).map_err(|_| SettingsError::NotBase64(key));
    }
    let read = |path: &str| {
        std::fs::read(path).map_err(|why| SettingsError::Unreadable { key, path: path.into(), why })
    };
    text(key).map(read).transpose()
}

/// What a plugin is told of its cluster.
fn cluster_info(cluster: &Cluster, authorities: Option<Vec<u8>>) -> Value {
    let mut extensions = cluster.extensions.iter().flatten();
    let own = extensions.find(|one| one.name == "client.authentication.k8s.io/exec");
    json!({
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": authorities.map(|pem| STANDARD.encode(pem)),
        "proxy-url": cluster.proxy_url,
        "config": own.map(|one| &one.extension),
    })
}
