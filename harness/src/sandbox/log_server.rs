//! The part of a kubelet that serves container logs, which the real API server proxies to.

use std::{convert::Infallible, sync::Arc};

use anyhow::Result;
use futures::StreamExt;
use http_body_util::StreamBody;
use hyper::body::{Bytes, Frame};
use hyper_util::rt::TokioIo;

use super::{
    json_ext::JsonExt,
    logs::{LogLine, VERSION_OPERATOR},
    resources::Res,
    site::Site,
};

/// Starts serving this cluster's container logs.
pub fn serve(site: &Arc<Site>) -> Result<()> {
    let acceptor = site.plane()?.authority.acceptor("kubelet")?;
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

/// The lines that answer one request for a log.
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
        let message = status.map_or("", |status| status.str("/lastState/terminated/message"));
        let message = if message.is_empty() {
            "this container is modelled, and runs nothing"
        } else {
            message
        };
        return futures::stream::iter([format!("{message}\n")]).boxed();
    }
    let follow = asked("follow");
    let stamped = asked("timestamps");
    let lines = site.logs.lines.subscribe();
    let next = move |index: usize| {
        let mut lines = lines.clone();
        async move {
            let LogLine { time, text } = lines
                .wait_for(|lines| !follow || lines.len() > index)
                .await
                .ok()?
                .get(index)?
                .clone();
            let line = if stamped { format!("{time} {text}\n") } else { format!("{text}\n") };
            Some((line, index + 1))
        }
    };
    futures::stream::unfold(0, next).boxed()
}
