//! Stream errors, classified by whether a retry can succeed.

use crate::store::DiskError;

#[derive(Debug, thiserror::Error)]
pub enum StreamError {
    /// A retriable Kafka error, or another instance has taken over. The node discards uncommitted
    /// state and restores.
    #[error("{0}")]
    Interrupted(String),
    /// The application's topics contradict each other. A replaced instance or a stale leader can
    /// cause this briefly, so the node retries for a limited time.
    #[error("{0}")]
    Inconsistent(String),
    /// The configuration is incompatible with the cluster or with the existing application.
    #[error("{0}")]
    Configuration(String),
    #[error("{0}")]
    Fatal(String),
    #[error(transparent)]
    Disk(#[from] DiskError),
}
