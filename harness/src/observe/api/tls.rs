//! The TLS settings for an API server. They take what Go's client takes and rustls alone does not:
//! a client certificate of X.509 version 1, and a server whose certificate is its own authority.

use std::sync::Arc;

use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, InconsistentKeys, RootCertStore,
    SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
    sign::{CertifiedKey, SingleCertAndKey},
};

use crate::model::tls::provider;

/// Why a kubeconfig's certificates cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error(
        "its {0} holds no certificate in PEM; give it the text that starts with -----BEGIN CERTIFICATE"
    )]
    NoCertificate(&'static str),
    #[error(
        "its client-key cannot be used; it must be in PEM with no passphrase, and be RSA of 2048 bits or more, P-256, P-384 or Ed25519"
    )]
    BadKey,
    #[error("its client-key is not the key of its client-certificate")]
    WrongKey,
    #[error("it names no certificate-authority, and this machine's cannot be read: {0}")]
    NoSystemRoots(rustls::Error),
    #[error("TLS cannot be set up: {0}")]
    Other(#[from] rustls::Error),
}

/// Which servers are believed.
#[derive(Clone)]
pub enum Trust {
    /// Those that this machine's authorities vouch for.
    System,
    /// Those that the authorities in this PEM text vouch for.
    Authorities(Vec<u8>),
    /// `insecure-skip-tls-verify`.
    Any,
}

/// A client's certificate and its key, in PEM.
#[derive(Clone)]
pub struct Identity {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

pub fn client_config(trust: &Trust, identity: Option<&Identity>) -> Result<ClientConfig, TlsError> {
    let provider = provider();
    let verifier = Arc::new(Verifier::new(trust, &provider)?);
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(verifier);
    let Some(Identity { certificate, key }) = identity else {
        return Ok(builder.with_no_client_auth());
    };
    let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| TlsError::BadKey)?;
    let key = provider.key_provider.load_private_key(key).map_err(|_| TlsError::BadKey)?;
    let certified = CertifiedKey::new(certificates(certificate, "client-certificate")?, key);
    // Any other error means that rustls cannot parse the certificate, which only the server has to.
    if certified.keys_match() == Err(InconsistentKeys::KeyMismatch.into()) {
        return Err(TlsError::WrongKey);
    }
    Ok(builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(certified))))
}

fn certificates(pem: &[u8], key: &'static str) -> Result<Vec<CertificateDer<'static>>, TlsError> {
    let found: Vec<_> = CertificateDer::pem_slice_iter(pem).map_while(Result::ok).collect();
    if found.is_empty() { Err(TlsError::NoCertificate(key)) } else { Ok(found) }
}

/// The usual checks, with one exception.
#[derive(Debug)]
struct Verifier {
    /// `None` where nothing is checked.
    usual: Option<Arc<dyn ServerCertVerifier>>,
    authorities: Vec<CertificateDer<'static>>,
    schemes: Vec<SignatureScheme>,
}

impl Verifier {
    fn new(trust: &Trust, provider: &Arc<CryptoProvider>) -> Result<Self, TlsError> {
        const KEY: &str = "certificate-authority";
        let mut authorities = Vec::new();
        let usual: Option<Arc<dyn ServerCertVerifier>> = match trust {
            Trust::Any => None,
            Trust::System => {
                let system = rustls_platform_verifier::Verifier::new(provider.clone());
                Some(Arc::new(system.map_err(TlsError::NoSystemRoots)?))
            }
            Trust::Authorities(pem) => {
                authorities = certificates(pem, KEY)?;
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(authorities.clone());
                let builder =
                    WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone());
                Some(builder.build().map_err(|_| TlsError::NoCertificate(KEY))?)
            }
        };
        let schemes = provider.signature_verification_algorithms.supported_schemes();
        Ok(Self { usual, authorities, schemes })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(usual) = &self.usual else { return Ok(ServerCertVerified::assertion()) };
        let verdict = usual.verify_server_cert(certificate, chain, name, ocsp, now);
        let Err(rustls::Error::InvalidCertificate(CertificateError::Other(why))) = &verdict else {
            return verdict;
        };
        // webpki has checked the dates by the time that it raises this.
        if !matches!(why.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity)) {
            return verdict;
        }
        if self.authorities.iter().all(|authority| authority[..] != certificate[..]) {
            return Err(rustls::Error::General(
                "the server's certificate is marked as an authority; add it to the kubeconfig's certificate-authority".into(),
            ));
        }
        verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let Some(usual) = &self.usual else { return Ok(HandshakeSignatureValid::assertion()) };
        usual.verify_tls12_signature(message, certificate, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let Some(usual) = &self.usual else { return Ok(HandshakeSignatureValid::assertion()) };
        usual.verify_tls13_signature(message, certificate, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.schemes.clone()
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
    use rstest::rstest;

    use super::*;

    /// A self-signed certificate for `api.example` that is marked as an authority.
    fn own_authority(until_year: i32) -> rcgen::Certificate {
        let mut params = CertificateParams::new(["api.example".to_owned()]).unwrap();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.not_after = rcgen::date_time_ymd(until_year, 1, 1);
        params.self_signed(&KeyPair::generate().unwrap()).unwrap()
    }

    #[rstest]
    #[case::trusted(true, "api.example", 3000, true)]
    #[case::another_certificate(false, "api.example", 3000, false)]
    #[case::another_name(true, "other.example", 3000, false)]
    #[case::expired(true, "api.example", 2001, false)]
    fn a_server_may_be_its_own_authority(
        #[case] in_kubeconfig: bool,
        #[case] name: &str,
        #[case] until_year: i32,
        #[case] believed: bool,
    ) {
        let served = own_authority(until_year);
        let trusted = if in_kubeconfig { served.pem() } else { own_authority(3000).pem() };
        let verifier = Verifier::new(&Trust::Authorities(trusted.into()), &provider()).unwrap();
        let name = name.try_into().unwrap();
        let verdict = verifier.verify_server_cert(served.der(), &[], &name, &[], UnixTime::now());
        assert_eq!(verdict.is_ok(), believed, "{verdict:?}");
    }

    #[test]
    fn a_client_certificate_may_be_of_version_1() {
        use base64::{Engine, engine::general_purpose::STANDARD};
        const VERSION_3: [u8; 5] = [0xa0, 3, 2, 1, 2];
        let made = rcgen::generate_simple_self_signed([]).unwrap();
        let mut der = made.cert.der().to_vec();
        let at = der.windows(5).position(|field| field == VERSION_3).unwrap();
        der[at + 4] = 0;
        assert!(ParsedCertificate::try_from(&der[..].into()).is_err());
        let pem = format!(
            "-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n",
            STANDARD.encode(der)
        );
        let identity =
            Identity { certificate: pem.into(), key: made.signing_key.serialize_pem().into() };
        assert!(
            client_config(&Trust::Any, Some(&identity))
                .unwrap()
                .client_auth_cert_resolver
                .has_certs()
        );
    }

    #[test]
    fn a_key_must_be_its_certificate_s() {
        let certificate = own_authority(3000).pem().into();
        let identity =
            Identity { certificate, key: KeyPair::generate().unwrap().serialize_pem().into() };
        assert!(matches!(client_config(&Trust::Any, Some(&identity)), Err(TlsError::WrongKey)));
    }
}
