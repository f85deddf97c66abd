//! The ways in which a simulated operator's work can fail.

/// The outcome of a controller's pass, or of one of its writes.
pub type Reconciled<T = ()> = Result<T, ReconcileError>;

/// Why a controller's pass ended early.
#[derive(Debug, thiserror::Error)]
pub enum ReconcileError {
    /// A conflict, or an API server that is away. The next pass tries again.
    #[error(transparent)]
    Transient(#[from] TransientError),
    /// A mistake in the simulation, such as a write that a real schema rejects.
    #[error("{0:#}")]
    Fatal(#[from] anyhow::Error),
}

/// A failure that a later attempt may not meet.
#[derive(Debug, thiserror::Error)]
pub enum TransientError {
    #[error("{url}: {error}")]
    Request { url: String, error: Box<kube::Error> },
    #[error("{url}: no answer")]
    NoAnswer { url: String },
    #[error("the cache of {kind} is behind")]
    StaleCache { kind: String },
}
