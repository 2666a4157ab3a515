//! Runs blocking calls off the HTTP thread.

use super::error::ApiError;

/// Runs `work` on the blocking thread pool. `permit` is held until `work` returns, even if the
/// request is cancelled, so that cancelled requests count against the concurrency limit.
pub async fn run_blocking<T: Send + 'static>(
    permit: impl Send + 'static,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, ApiError> {
    let task = tokio::task::spawn_blocking(move || {
        let _permit = permit;
        work()
    });
    task.await.map_err(ApiError::service_unavailable)
}
