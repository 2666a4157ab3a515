//! The HTTP server for metrics, health probes and the read-only API. It runs on a dedicated thread.

mod access;
mod api;
mod health;
mod metrics;
mod page;

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;

use axum::{Router, middleware};
use tokio::sync::oneshot;

pub use self::access::AccessPolicy;
pub use self::api::Api;
use self::health::Probes;
use self::metrics::Metrics;
use crate::stream::{
    Application, CommitInfo, Connection, NodeStatus, Observer, RefitInfo, ServiceHandle,
};

const DEFAULT_PORT: u16 = 9464;

/// The addresses, token and application of a [`Server`].
pub struct ServerOptions {
    /// Defaults to loopback on port 9464, or on a free port if 9464 is in use.
    pub listen: Option<SocketAddr>,
    /// The `host:port` at which other instances reach this one. Defaults to the listen address.
    pub advertise: Option<String>,
    /// The token that a request must carry to read customer data.
    pub token: Option<String>,
    pub connection: Connection,
    pub app: Application,
}

/// Why the server could not start.
#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error("cannot listen on {0}: {1}; choose another address with --listen")]
    Listen(SocketAddr, io::Error),
    #[error("cannot start the HTTP server: {0}")]
    Start(io::Error),
}

/// A running HTTP server. Dropping it stops the server.
pub struct Server {
    address: SocketAddr,
    advertised_address: String,
    metrics: Metrics,
    probes: Probes,
    api: Api,
    _shutdown_sender: oneshot::Sender<()>,
}

impl Server {
    /// Call this before starting the service, so that probes respond while it connects to Kafka.
    pub fn bind_and_serve(options: ServerOptions) -> Result<Server, ServerError> {
        let listener = bind_listener(options.listen)?;
        Server::spawn_http_thread(listener, options).map_err(ServerError::Start)
    }

    fn spawn_http_thread(listener: TcpListener, options: ServerOptions) -> io::Result<Server> {
        let address = listener.local_addr()?;
        let advertised_address =
            options.advertise.unwrap_or_else(|| derive_advertised_address(address));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let _runtime_guard = runtime.enter();
        listener.set_nonblocking(true)?;
        let listener = tokio::net::TcpListener::from_std(listener)?;

        let probes = Probes::default();
        let metrics = Metrics::new(&options.app.id, probes.clone());
        let ServerOptions { connection, app, token, .. } = options;
        let is_loopback = address.ip().is_loopback();
        if !is_loopback && token.is_none() {
            tracing::warn!(
                "the API and the page are disabled on {address}: set REGULARS_API_TOKEN"
            );
        }
        let api = Api::new(connection, app, token.clone());
        let protected_router = build_protected_router(&api, AccessPolicy { token, is_loopback });
        let router = metrics.build_router().merge(probes.build_router()).merge(protected_router);

        let (shutdown_sender, shutdown_receiver) = oneshot::channel();
        runtime.spawn(axum::serve(listener, router).into_future());
        std::thread::Builder::new().name("http".into()).spawn(move || {
            _ = runtime.block_on(shutdown_receiver);
            runtime.shutdown_background();
        })?;
        tracing::info!("listening on http://{address}");
        Ok(Server {
            address,
            advertised_address,
            metrics,
            probes,
            api,
            _shutdown_sender: shutdown_sender,
        })
    }

    /// The bound socket address.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The `host:port` to publish to the other instances.
    pub fn advertised_address(&self) -> String {
        self.advertised_address.clone()
    }

    /// Returns the observer through which the service updates the probes, metrics and API.
    pub fn create_observer(&self) -> Box<dyn Observer> {
        Box::new(CompositeObserver(vec![
            Box::new(self.probes.clone()),
            Box::new(self.metrics.clone()),
            Box::new(health::AlertHoldLogger::default()),
            Box::new(self.api.create_observer()),
        ]))
    }

    /// Connects the API to the running service. Until then, every query returns 503.
    pub fn attach_service(&self, handle: ServiceHandle) {
        self.metrics.set_partition_count(handle.partition_count());
        self.api.attach_service(handle);
    }
}

/// Builds the routes that serve customer data, which are the API and the page, behind `policy`.
pub fn build_protected_router(api: &Api, policy: AccessPolicy) -> Router {
    let access_layer =
        middleware::from_fn_with_state(Arc::new(policy), access::enforce_access_policy);
    api::build_router(api.app_id())
        .merge(page::build_router())
        .route_layer(access_layer)
        .with_state(api.clone())
}

/// Without a `requested_address`, falls back to a free port, because instances may share a host.
fn bind_listener(requested_address: Option<SocketAddr>) -> Result<TcpListener, ServerError> {
    let address = requested_address.unwrap_or((Ipv4Addr::LOCALHOST, DEFAULT_PORT).into());
    match TcpListener::bind(address) {
        Err(error) if requested_address.is_none() && error.kind() == io::ErrorKind::AddrInUse => {
            tracing::warn!(
                "{address} is in use, falling back to a free port; --listen sets a fixed one"
            );
            TcpListener::bind((address.ip(), 0))
        }
        result => result,
    }
    .map_err(|error| ServerError::Listen(address, error))
}

/// Replaces an unspecified IP such as `0.0.0.0`, which peers cannot connect to, with the hostname.
fn derive_advertised_address(address: SocketAddr) -> String {
    if !address.ip().is_unspecified() {
        return address.to_string();
    }
    format!("{}:{}", gethostname::gethostname().display(), address.port())
}

struct CompositeObserver(Vec<Box<dyn Observer>>);

impl Observer for CompositeObserver {
    fn on_commit(&mut self, commit: &CommitInfo<'_>) {
        self.0.iter_mut().for_each(|observer| observer.on_commit(commit));
    }

    fn on_interruption(&mut self) {
        self.0.iter_mut().for_each(|observer| observer.on_interruption());
    }

    fn on_refit(&mut self, refit: &RefitInfo<'_>) {
        self.0.iter_mut().for_each(|observer| observer.on_refit(refit));
    }

    fn on_status(&mut self, status: &NodeStatus) {
        self.0.iter_mut().for_each(|observer| observer.on_status(status));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn advertised_address_replaces_only_unspecified_ip_with_hostname() {
        let output = std::process::Command::new("uname").arg("-n").output().unwrap();
        let hostname_and_port = format!("{}:80", str::from_utf8(&output.stdout).unwrap().trim());
        for (address, expected) in [
            ("0.0.0.0:80", hostname_and_port.as_str()),
            ("[::]:80", &hostname_and_port),
            ("127.0.0.1:80", "127.0.0.1:80"),
            ("[::1]:80", "[::1]:80"),
        ] {
            assert_eq!(derive_advertised_address(address.parse().unwrap()), expected);
        }
    }
}
