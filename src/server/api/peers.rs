//! Finds the instance that owns a partition, and queries it over HTTP.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::http::header;
use serde::de::DeserializeOwned;
use tokio::sync::{Mutex as AsyncMutex, Semaphore};

use super::blocking::run_blocking;
use super::error::ApiError;
use crate::stream::{Application, Connection, StreamError, Topic, read_topic};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_CONCURRENT_REQUESTS: usize = 64;
const MAX_RESPONSE_BYTES: u64 = 32 * 1024 * 1024;
/// Rate limit on reading the owners topic, which every failed request would otherwise do.
const MIN_OWNER_REFRESH_INTERVAL: Duration = Duration::from_secs(1);

pub struct PeerClient {
    connection: Connection,
    app: Application,
    token: Option<String>,
    agent: ureq::Agent,
    request_permits: Arc<Semaphore>,
    owners: Mutex<BTreeMap<u32, String>>,
    last_refreshed_at: Arc<AsyncMutex<Option<Instant>>>,
}

impl PeerClient {
    pub fn new(connection: Connection, app: Application, token: Option<String>) -> PeerClient {
        // Proxies and redirects are disabled so that only the owner receives the token.
        let config = ureq::Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_global(Some(RESPONSE_TIMEOUT));
        PeerClient {
            connection,
            app,
            token,
            agent: config.build().into(),
            request_permits: Arc::new(Semaphore::new(MAX_CONCURRENT_REQUESTS)),
            owners: Mutex::default(),
            last_refreshed_at: Arc::default(),
        }
    }

    /// Returns the cached address, which may be stale.
    pub fn get_owner_address(&self, partition: u32) -> Result<String, ApiError> {
        let owners = self.owners.lock().expect("the mutex is not poisoned");
        owners.get(&partition).cloned().ok_or_else(|| ApiError::unreachable_partition(partition))
    }

    /// Reloads `ID.owners`. Returns whether the owners may have changed since `request_started_at`.
    pub async fn refresh_owners(
        self: &Arc<Self>,
        request_started_at: Instant,
    ) -> Result<bool, ApiError> {
        let mut last_refreshed_at = self.last_refreshed_at.clone().lock_owned().await;
        if let Some(refreshed_at) = last_refreshed_at
            .filter(|refreshed_at| refreshed_at.elapsed() < MIN_OWNER_REFRESH_INTERVAL)
        {
            return Ok(refreshed_at >= request_started_at);
        }
        let peers = self.clone();
        let refresh = run_blocking((), move || {
            let changed = peers.reload_owners();
            *last_refreshed_at = Some(Instant::now());
            changed
        });
        refresh.await?.map_err(ApiError::service_unavailable)
    }

    fn reload_owners(&self) -> Result<bool, StreamError> {
        let mut addresses = BTreeMap::new();
        read_topic(&self.connection, &self.app.topic_name(Topic::Owners), |record| {
            let [key, address] = [record.key, record.value].map(|part| str::from_utf8(part?).ok());
            if let Some(partition) = key.and_then(|key| key.parse().ok()) {
                addresses.remove(&partition);
                addresses.extend(address.map(|address| (partition, address.to_owned())));
            }
            Ok::<_, StreamError>(())
        })?;
        let mut owners = self.owners.lock().expect("the mutex is not poisoned");
        Ok(std::mem::replace(&mut *owners, addresses) != *owners)
    }

    /// Requests `/internal/v1/{app_id}/{endpoint}` from the instance at `address`.
    pub async fn query_peer<T: DeserializeOwned + Send + 'static>(
        self: Arc<Self>,
        address: String,
        endpoint: &'static str,
        parameters: Vec<(&'static str, String)>,
    ) -> Result<T, ApiError> {
        let permit = self.request_permits.clone().acquire_owned().await;
        run_blocking(permit, move || {
            self.send_request(&address, endpoint, parameters).map_err(|cause| {
                ApiError::service_unavailable(format!(
                    "request to instance {address} failed: {cause}"
                ))
            })
        })
        .await?
    }

    fn send_request<T: DeserializeOwned>(
        &self,
        address: &str,
        endpoint: &str,
        parameters: Vec<(&'static str, String)>,
    ) -> anyhow::Result<T> {
        let url = format!("http://{address}/internal/v1/{}/{endpoint}", self.app.id);
        let mut request = self.agent.get(url).query_pairs(parameters);
        if let Some(token) = &self.token {
            request = request.header(header::AUTHORIZATION, format!("Bearer {token}"));
        }
        let mut response = request.call()?;
        let body = response.body_mut().with_config().limit(MAX_RESPONSE_BYTES).read_to_vec()?;
        if !response.status().is_success() {
            let peer_error = serde_json::from_slice::<ApiError>(&body);
            anyhow::bail!(peer_error.map_or(response.status().to_string(), |error| error.message));
        }
        Ok(serde_json::from_slice(&body)?)
    }
}
