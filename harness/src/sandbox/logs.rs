//! The part of a kubelet that serves container logs, which the real API server proxies to.

use std::{convert::Infallible, io, sync::Arc};

use anyhow::Result;
use futures::StreamExt;
use http_body_util::StreamBody;
use hyper::body::{Bytes, Frame};
use hyper_util::rt::TokioIo;
use rustls::{
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::WebPkiClientVerifier,
};
use tokio::{net::TcpListener, sync::watch};

use super::{doc::Doc, plane::Identity, resources::Res, site::Site};

pub const VERSION_OPERATOR: &str = "cluster-version-operator";

pub struct Logs {
    listener: TcpListener,
    pub port: u16,
    /// The Cluster Version Operator's lines, each with its time. No other model keeps a log.
    lines: watch::Sender<Vec<(String, String)>>,
}

impl Logs {
    pub async fn bind() -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        Ok(Self { port: listener.local_addr()?.port(), listener, lines: watch::Sender::default() })
    }

    /// In klog's layout. A line that would repeat the last one is dropped.
    pub fn write(&self, text: &str) {
        let now = chrono::Utc::now();
        self.lines.send_if_modified(|lines| {
            let new = !lines.last().is_some_and(|(_, last)| last.ends_with(text));
            let line =
                format!("I{}       1 sync_worker.go:1] {text}", now.format("%m%d %H:%M:%S%.6f"));
            lines.extend(
                new.then(|| (now.to_rfc3339_opts(chrono::SecondsFormat::Nanos, true), line)),
            );
            new
        });
    }
}

pub fn serve(site: &Arc<Site>) -> Result<()> {
    let authority = &site.plane()?.authority;
    let Identity { certificate, key } = authority.issue("kubelet", None)?;
    let mut roots = rustls::RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(authority.pem().as_bytes())?)?;
    let crypto = crate::model::tls::provider();
    let config = rustls::ServerConfig::builder_with_provider(crypto.clone())
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(
            WebPkiClientVerifier::builder_with_provider(roots.into(), crypto).build()?,
        )
        .with_single_cert(
            vec![CertificateDer::from_pem_slice(certificate.as_bytes())?],
            PrivateKeyDer::from_pem_slice(key.as_bytes())?,
        )?;
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config));
    let site = site.clone();
    site.control().clone().spawn(async move {
        while let Ok((socket, _)) = site.logs.listener.accept().await {
            let handshake = acceptor.accept(socket);
            let site = site.clone();
            site.control().clone().spawn(async move {
                let Ok(stream) = handshake.await else { return };
                let service = hyper::service::service_fn(|request: http::Request<_>| {
                    let lines = log(&site, request.uri())
                        .map(|line| Ok::<_, Infallible>(Frame::data(Bytes::from(line))));
                    std::future::ready(Ok::<_, Infallible>(http::Response::new(StreamBody::new(
                        lines,
                    ))))
                });
                hyper::server::conn::http1::Builder::new()
                    .serve_connection(TokioIo::new(stream), service)
                    .await
                    .ok();
            });
        }
    });
    Ok(())
}

fn log(site: &Site, uri: &http::Uri) -> futures::stream::BoxStream<'static, String> {
    let ["", "containerLogs", namespace, pod, container] =
        uri.path().split('/').collect::<Vec<_>>()[..]
    else {
        return futures::stream::empty().boxed();
    };
    let asked =
        |flag: &str| uri.query().is_some_and(|query| query.contains(&format!("{flag}=true")));
    if container != VERSION_OPERATOR {
        let pod = site.store.get(Res::Pod, namespace, pod).unwrap_or_default();
        let status =
            pod.all("/status/containerStatuses").iter().find(|status| status["name"] == container);
        let words = status.map_or("", |status| status.str("/lastState/terminated/message"));
        let words =
            if words.is_empty() { "this container is modelled, and runs nothing" } else { words };
        return futures::stream::iter([format!("{words}\n")]).boxed();
    }
    let follow = asked("follow");
    let stamped = asked("timestamps");
    let next = move |(mut lines, index): (watch::Receiver<Vec<(String, String)>>, usize)| async move {
        let (time, line) =
            lines.wait_for(|lines| !follow || lines.len() > index).await.ok()?.get(index)?.clone();
        Some((
            if stamped { format!("{time} {line}\n") } else { format!("{line}\n") },
            (lines, index + 1),
        ))
    };
    futures::stream::unfold((site.logs.lines.subscribe(), 0), next).boxed()
}
