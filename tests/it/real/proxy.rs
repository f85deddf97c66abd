//! A proxy on loopback that ends TLS in front of a real API server, and misbehaves on request.

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::Instant,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use chrono::TimeDelta;
use futures::{StreamExt, TryStreamExt};
use http::{Method, Request, Response, header};
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::body::{Bytes, Frame, Incoming};
use serde_json::{Value, json};
use tokio::{net::TcpListener, runtime::Runtime, sync::watch};
use tokio_util::sync::CancellationToken;

type Error = Box<dyn std::error::Error + Send + Sync>;
type Answer = Result<Response<UnsyncBoxBody<Bytes, Error>>, Error>;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Failure {
    #[default]
    None,
    /// Connections are closed, and new ones too.
    Cut,
    /// Nothing moves, and nothing says so.
    Stall,
    /// Every request gets this status, and a 429 comes with Retry-After.
    Status(u16),
    /// Watches are told that their revision is too old.
    Gone,
}

#[derive(Default)]
pub struct State {
    /// With one, it is the only token that is taken, and stands for the upstream's administrator.
    pub token: Option<String>,
    /// How far the Date header is ahead.
    pub skew: TimeDelta,
    /// Whether the first patch of each body is carried out, and its answer lost.
    pub loses_answers: bool,
    /// For how many more requests for its groups the server seems to have only just started.
    pub starting: usize,
    /// The next request whose address holds one of these is answered 429, once for each.
    pub throttles: Vec<&'static str>,
    /// Each request, with the failure that it met.
    pub requests: Vec<(Instant, String, Failure)>,
    patches: Vec<Bytes>,
    /// As its administrator, and as nobody.
    upstream: Option<[kube::Client; 2]>,
    tls: Option<(tokio_rustls::TlsAcceptor, String)>,
    cut: CancellationToken,
    muted: CancellationToken,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    failure: watch::Sender<Failure>,
    /// The resource whose watches lag.
    lagging: watch::Sender<Option<&'static str>>,
}

pub struct Proxy {
    runtime: Runtime,
    shared: Arc<Shared>,
    pub address: std::net::SocketAddr,
}

impl Proxy {
    /// It is not on 127.0.0.1, for which the environment's proxy is never used.
    pub fn start(kubeconfig: &str) -> Self {
        let runtime = Runtime::new().unwrap();
        let shared = Arc::new(Shared::default());
        let listener = runtime.block_on(TcpListener::bind("127.0.0.2:0")).unwrap();
        let proxy = Self { address: listener.local_addr().unwrap(), runtime, shared };
        proxy.lead_to(kubeconfig);
        proxy.change_authority();
        proxy.runtime.spawn(serve(listener, proxy.shared.clone()));
        proxy
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.shared.state.lock().unwrap()
    }

    pub fn lead_to(&self, kubeconfig: &str) {
        let kubeconfig = kube::config::Kubeconfig::from_yaml(kubeconfig).unwrap();
        self.state().upstream = Some(self.runtime.block_on(async {
            let options = Default::default();
            let mut admin =
                kube::Config::from_custom_kubeconfig(kubeconfig, &options).await.unwrap();
            (admin.proxy_url, admin.default_retry) = (None, false);
            let mut nobody = admin.clone();
            nobody.auth_info = Default::default();
            [admin, nobody].map(|config| config.try_into().unwrap())
        }));
    }

    pub fn change_authority(&self) {
        let made = rcgen::generate_simple_self_signed(["127.0.0.2".to_owned()]).unwrap();
        let key = rustls::pki_types::PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
        let config = rustls::ServerConfig::builder_with_provider(cryptography())
            .with_safe_default_protocol_versions();
        let config = config.unwrap().with_no_client_auth();
        let config = config.with_single_cert(vec![made.cert.der().clone()], key).unwrap();
        self.state().tls = Some((Arc::new(config).into(), made.cert.pem()));
    }

    pub fn kubeconfig(&self, user: Value) -> Value {
        let authority = STANDARD.encode(&self.state().tls.as_ref().unwrap().1);
        let server = format!("https://{}", self.address);
        json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": {"server": server, "certificate-authority-data": authority}}],
            "users": [{"name": "u", "user": user}],
        })
    }

    pub fn set(&self, failure: Failure) {
        self.shared.failure.send_replace(failure);
        if !matches!(failure, Failure::None | Failure::Stall) {
            self.cut();
        }
    }

    pub fn cut(&self) {
        std::mem::take(&mut self.state().cut).cancel();
    }

    /// The watches that are open stay so, and never say anything again.
    pub fn mute_watches(&self) {
        std::mem::take(&mut self.state().muted).cancel();
    }

    /// As if the watch cache of a resource fell behind: the watches that are open get their events
    /// only afterwards, and those that open meanwhile get none.
    pub fn lag(&self, resource: Option<&'static str>) {
        self.shared.lagging.send_replace(resource);
    }
}

#[allow(deprecated, reason = "ring is what kube uses")]
fn cryptography() -> Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

async fn serve(listener: TcpListener, shared: Arc<Shared>) {
    while let Ok((stream, _)) = listener.accept().await {
        let (tls, cut) = {
            let state = shared.state.lock().unwrap();
            (state.tls.clone().unwrap().0, state.cut.clone())
        };
        if *shared.failure.borrow() == Failure::Cut {
            continue;
        }
        stream.set_nodelay(true).ok();
        let shared = shared.clone();
        let service = hyper::service::service_fn(move |request| shared.clone().answer(request));
        tokio::spawn(cut.run_until_cancelled_owned(async move {
            let stream = hyper_util::rt::TokioIo::new(tls.accept(stream).await.ok()?);
            hyper::server::conn::http1::Builder::new().serve_connection(stream, service).await.ok()
        }));
    }
}

fn refusal(code: u16) -> Answer {
    let status =
        json!({"kind": "Status", "code": code, "message": format!("the proxy says {code}")});
    answer(code, status.to_string())
}

fn answer(code: u16, body: String) -> Answer {
    let answer = Response::builder().status(code);
    let answer = if code == 429 { answer.header(header::RETRY_AFTER, 2) } else { answer };
    Ok(answer.body(Full::from(body).map_err(Into::into).boxed_unsync())?)
}

impl Shared {
    async fn unstalled(&self) -> Failure {
        *self.failure.subscribe().wait_for(|now| *now != Failure::Stall).await.unwrap()
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Answer {
        let failure = self.unstalled().await;
        let (mut head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        let watching = head.uri.to_string().contains("watch=true");
        let path = head.uri.path().to_owned();
        let lags = move |now: &Option<&str>| watching && now.is_some_and(|it| path.ends_with(it));
        let opened_lagging = lags(&self.lagging.borrow());
        let (client, muted, skew, lost) = {
            let mut state = self.state.lock().unwrap();
            state.requests.push((Instant::now(), head.uri.to_string(), failure));
            match failure {
                Failure::Status(code) => return refusal(code),
                Failure::Gone if watching => return refusal(410),
                _ => {}
            }
            let address = head.uri.to_string();
            if let Some(at) = state.throttles.iter().position(|part| address.contains(part)) {
                state.throttles.remove(at);
                return refusal(429);
            }
            match head.uri.path() {
                "/apis" if state.starting > 0 => {
                    state.starting -= 1;
                    return answer(200, json!({"kind": "APIGroupList", "groups": []}).to_string());
                }
                "/readyz" if state.starting > 0 => {
                    return answer(500, "[+]ping ok\n[-]autoregister-completion failed".into());
                }
                _ => {}
            }
            if let Some(token) = &state.token
                && head
                    .headers
                    .remove(header::AUTHORIZATION)
                    .is_none_or(|sent| sent != format!("Bearer {token}"))
            {
                return refusal(401);
            }
            let lost = state.loses_answers
                && head.method == Method::PATCH
                && !state.patches.contains(&body)
                && !head.uri.path().contains("leases");
            state.patches.extend(lost.then(|| body.clone()));
            let client =
                state.upstream.as_ref().unwrap()[usize::from(state.token.is_none())].clone();
            (client, state.muted.clone(), state.skew, lost)
        };
        head.headers.remove(header::HOST);
        let request = Request::from_parts(head, body.to_vec().into());
        // A write that has set out arrives, whatever becomes of its sender.
        let (mut head, body) =
            tokio::spawn(async move { client.send(request).await }).await??.into_parts();
        if lost {
            return Err("the answer is lost".into());
        }
        head.headers.insert(
            header::DATE,
            (chrono::Utc::now() + skew).format("%a, %d %b %Y %T GMT").to_string().parse()?,
        );
        let frames =
            body.into_data_stream().map_ok(Frame::data).map_err(Error::from).then(move |frame| {
                let shared = self.clone();
                let (muted, lags) = (muted.clone(), lags.clone());
                async move {
                    shared.unstalled().await;
                    if opened_lagging {
                        return frame.map(|_| Frame::data(Bytes::new()));
                    }
                    shared.lagging.subscribe().wait_for(|now| !lags(now)).await.ok();
                    if watching && muted.is_cancelled() {
                        std::future::pending::<()>().await;
                    }
                    frame
                }
            });
        Ok(Response::from_parts(head, BodyExt::boxed_unsync(StreamBody::new(frames))))
    }
}
