//! Stops the service on SIGTERM or Ctrl-C.

use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};

use crate::stream::ServiceHandle;

/// Less than Kubernetes' default termination grace period of 30 seconds.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(20);

/// Stops the service on the first signal, and exits the process if it is still running after
/// `SHUTDOWN_TIMEOUT`. No data is lost, because uncommitted input is read again on restart.
pub fn stop_on_signal(handle: ServiceHandle) -> std::io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let (mut terminate, mut interrupt) = {
        let _context = runtime.enter();
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?)
    };
    std::thread::spawn(move || {
        runtime.block_on(async {
            tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        });
        tracing::debug!("stopping");
        handle.stop();
        std::thread::sleep(SHUTDOWN_TIMEOUT);
        tracing::error!(
            "shutdown timed out after {SHUTDOWN_TIMEOUT:?}; exiting without a final commit"
        );
        std::process::exit(1);
    });
    Ok(())
}
