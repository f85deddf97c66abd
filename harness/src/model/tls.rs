//! The cryptography that every TLS client and server uses.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;

/// The process's cryptography. Call it before any client is built: rustls has none by default.
// ring is deprecated for lacking post-quantum key exchange, but it is what kube and rcgen use.
#[allow(deprecated)]
pub fn provider() -> Arc<CryptoProvider> {
    // Failure means that one is installed already.
    rustls::crypto::ring::default_provider().install_default().ok();
    CryptoProvider::get_default()
        .cloned()
        .unwrap_or_else(|| Arc::new(rustls::crypto::ring::default_provider()))
}
