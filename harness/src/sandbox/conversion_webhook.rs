//! Cluster API's conversion webhook, on loopback. It runs only for a real NodePool controller,
//! since the models all speak `v1beta2`.

use std::{net::Ipv4Addr, sync::Arc};

use anyhow::{Context, Result};
use base64::{Engine, engine::general_purpose::STANDARD};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use super::{
    control::Control,
    conversion::{OLD, convert},
    json_ext::JsonExt,
    plane::Plane,
    resources::Res,
};

/// The most bytes that one request may have.
const LARGEST_REVIEW: usize = 16 << 20;

/// A running webhook, as a CRD's `spec.conversion` names it.
pub struct Webhook(Value);

impl Webhook {
    /// Serves until the sandbox stops.
    ///
    /// An API server shows a webhook no certificate. This one only rewrites what it is sent.
    pub async fn start(hub: Option<&Plane>, control: &Arc<Control>) -> Result<Self> {
        let remedy = "unmodelled=node-pool needs the sandbox's own hub; use --profile hypershift";
        let authority = &hub.context(remedy)?.authority;
        let identity = authority.issue("cluster-api", None)?;
        let config = rustls::ServerConfig::builder_with_provider(crate::model::tls::provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(
                vec![CertificateDer::from_pem_slice(identity.certificate.as_bytes())?],
                PrivateKeyDer::from_pem_slice(identity.key.as_bytes())?,
            )?;
        let tls = TlsAcceptor::from(Arc::new(config));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("https://{}/convert", listener.local_addr()?);
        let control = control.clone();
        control.clone().spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                socket.set_nodelay(true).ok();
                let handshake = tls.accept(socket);
                control.spawn(async move {
                    let Ok(stream) = handshake.await else { return };
                    let server = hyper::server::conn::http1::Builder::new();
                    let service = hyper::service::service_fn(answer);
                    server.serve_connection(TokioIo::new(stream), service).await.ok();
                });
            }
        });
        let client = json!({"url": url, "caBundle": STANDARD.encode(authority.pem())});
        let webhook = json!({"clientConfig": client, "conversionReviewVersions": ["v1"]});
        Ok(Self(json!({"strategy": "Webhook", "webhook": webhook})))
    }

    /// Makes the CRD of a Cluster API kind serve `v1beta1` too.
    pub fn attach(&self, res: Res, crd: &mut Value) {
        if !matches!(res, Res::MachineDeployment | Res::MachineSet | Res::Machine) {
            return;
        }
        crd["spec"]["conversion"] = self.0.clone();
        if let Some(versions) = crd["spec"]["versions"].as_array_mut()
            && let [only] = &versions[..]
        {
            let mut old = only.clone();
            old["name"] = OLD.into();
            old["storage"] = false.into();
            versions.push(old);
        }
    }
}

/// Answers one ConversionReview.
async fn answer(request: http::Request<Incoming>) -> Result<http::Response<String>> {
    let body = Limited::new(request.into_body(), LARGEST_REVIEW).collect().await;
    let review: Value = serde_json::from_slice(&body.map_err(anyhow::Error::msg)?.to_bytes())?;
    let version = review.str("/request/desiredAPIVersion");
    let objects = review.all("/request/objects").iter();
    let converted: Vec<_> = objects.map(|object| convert(object.clone(), version)).collect();
    let answer = json!({
        "apiVersion": review["apiVersion"], "kind": review["kind"],
        "response": {"uid": review["request"]["uid"], "result": {"status": "Success"}, "convertedObjects": converted},
    });
    let response = http::Response::builder().header("content-type", "application/json");
    Ok(response.body(answer.to_string())?)
}
