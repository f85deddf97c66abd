//! An HTTP proxy that answers some requests with 429, as an API server under load does.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use http::{Request, Response, StatusCode, header};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use kube::client::Body;
use serde_json::json;
use tokio::{net::TcpListener, task::JoinHandle};

use super::client::Client;

pub const REFUSED_PERCENT: u8 = 5;

struct Tally {
    random: fastrand::Rng,
    requests: usize,
    refused: usize,
}

pub struct Throttle {
    pub url: String,
    tally: Arc<Mutex<Tally>>,
    task: JoinHandle<()>,
}

fn refuses(tally: &Mutex<Tally>) -> bool {
    let mut tally = tally.lock().unwrap_or_else(PoisonError::into_inner);
    let refused = tally.random.u8(..100) < REFUSED_PERCENT;
    tally.requests += 1;
    tally.refused += usize::from(refused);
    refused
}

fn refusal() -> Result<Response<Body>> {
    let status = json!({
        "apiVersion": "v1", "kind": "Status", "status": "Failure", "code": 429, "reason": "TooManyRequests",
        "message": "Too many requests, please try again later.", "details": {"retryAfterSeconds": 1},
    });
    let response = Response::builder()
        .status(StatusCode::TOO_MANY_REQUESTS)
        .header(header::RETRY_AFTER, "1")
        .header(header::CONTENT_TYPE, "application/json");
    Ok(response.body(status.to_string().into_bytes().into())?)
}

/// Headers go both ways as they are, and the answer's body is streamed.
async fn answer(
    request: Request<Incoming>,
    server: Client,
    refused: bool,
) -> Result<Response<Body>> {
    if refused {
        return refusal();
    }
    // `watch` only reads, so no request has a body.
    let mut request = request.map(|_| Body::empty());
    request.headers_mut().remove(header::HOST);
    Ok(server.inner.send(request).await?)
}

impl Throttle {
    /// It listens on loopback without TLS, and passes requests on with the client's credentials.
    pub async fn start(server: &Client) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let random = fastrand::Rng::with_seed(1);
        let tally = Arc::new(Mutex::new(Tally { random, requests: 0, refused: 0 }));
        let (server, shared) = (server.clone(), tally.clone());
        let task = tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                stream.set_nodelay(true).ok();
                let (server, tally) = (server.clone(), shared.clone());
                let service =
                    service_fn(move |request| answer(request, server.clone(), refuses(&tally)));
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
        });
        Ok(Self { url, tally, task })
    }

    /// How many requests it has refused, and how many it has had.
    pub fn counts(&self) -> [usize; 2] {
        let tally = self.tally.lock().unwrap_or_else(PoisonError::into_inner);
        [tally.refused, tally.requests]
    }
}

impl Drop for Throttle {
    fn drop(&mut self) {
        self.task.abort();
    }
}
