//! One control plane's certificate authority.

use std::sync::Arc;

use anyhow::Result;
use base64::{Engine, engine::general_purpose::STANDARD};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType,
    ExtendedKeyUsagePurpose, IsCa, KeyPair, KeyUsagePurpose, SignatureAlgorithm,
};
use rustls::{
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::WebPkiClientVerifier,
};
use serde_json::json;
use tokio_rustls::TlsAcceptor;

use crate::model::yaml;

/// The first line of every kubeconfig that the sandbox writes.
pub const KUBECONFIG_MARK: &str = "# An uplevel sandbox. It works only while that sandbox runs.\n";

/// A certificate authority, with its key.
pub struct Authority(CertifiedIssuer<'static, KeyPair>);

/// A certificate and its key, in PEM.
pub struct Identity {
    pub certificate: String,
    pub key: String,
}

/// The parameters of a certificate for this user, which is also valid for loopback.
fn named(user: &str, group: Option<&str>) -> Result<CertificateParams> {
    let mut params = CertificateParams::new(["127.0.0.1".to_owned(), "localhost".to_owned()])?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, user);
    if let Some(group) = group {
        params.distinguished_name.push(DnType::OrganizationName, group);
    }
    Ok(params)
}

impl Authority {
    /// Makes a self-signed authority.
    ///
    /// Every key that it issues is of the same algorithm as its own.
    pub fn new(algorithm: &'static SignatureAlgorithm) -> Result<Self> {
        let mut params = named("uplevel-sandbox", None)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
        Ok(Self(CertifiedIssuer::self_signed(params, KeyPair::generate_for(algorithm)?)?))
    }

    /// The authority's own certificate.
    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// Issues a certificate that can both serve on loopback and sign in as `user`.
    pub fn issue(&self, user: &str, group: Option<&str>) -> Result<Identity> {
        let mut params = named(user, group)?;
        let key = KeyPair::generate_for(self.0.key().algorithm())?;
        params.extended_key_usages =
            vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
        params.use_authority_key_identifier_extension = true;
        Ok(Identity {
            certificate: params.signed_by(&key, &self.0)?.pem(),
            key: key.serialize_pem(),
        })
    }

    /// The TLS side of a server, which lets in only the holders of this authority's certificates.
    pub fn acceptor(&self, name: &str) -> Result<TlsAcceptor> {
        let Identity { certificate, key } = self.issue(name, None)?;
        let mut roots = rustls::RootCertStore::empty();
        roots.add(self.0.der().clone())?;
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
        Ok(Arc::new(config).into())
    }

    /// A kubeconfig with a new certificate for `user`.
    pub fn kubeconfig(
        &self,
        cluster: &str,
        server: &str,
        user: &str,
        group: Option<&str>,
    ) -> Result<String> {
        let identity = self.issue(user, group)?;
        Ok(KUBECONFIG_MARK.to_owned()
            + &yaml::to_string(&json!({
                "apiVersion": "v1",
                "kind": "Config",
                "current-context": cluster,
                "contexts": [{"name": cluster, "context": {"cluster": cluster, "user": user}}],
                "clusters": [{"name": cluster, "cluster": {
                    "server": server,
                    "certificate-authority-data": STANDARD.encode(self.pem()),
                }}],
                "users": [{"name": user, "user": {
                    "client-certificate-data": STANDARD.encode(identity.certificate),
                    "client-key-data": STANDARD.encode(identity.key),
                }}],
            })))
    }
}
