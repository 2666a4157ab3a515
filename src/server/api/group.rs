//! Queries across the consumer group, sent to the owner of each partition involved.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use regulars_core::customer::{CustomerId, Ledger};
use tokio::task::JoinSet;

use super::error::ApiError;
use super::local::LocalApi;
use super::observer::ApiObserver;
use super::overview::{Overview, OverviewQuery, PartialOverview, merge_partial_overviews};
use super::peers::PeerClient;
use super::profile::{LookupResult, Profile};
use crate::stream::{Application, Connection, Observer, ServiceHandle};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
/// Bounds alias resolution, because concurrent merges in opposite directions briefly form a cycle.
const MAX_MERGE_HOPS: usize = 32;

/// Answers queries for the whole application. Clones share their state.
#[derive(Clone)]
pub struct Api {
    local: Arc<LocalApi>,
    peers: Arc<PeerClient>,
}

impl Api {
    /// `token` is sent with every request to another instance.
    pub fn new(connection: Connection, app: Application, token: Option<String>) -> Api {
        Api {
            peers: Arc::new(PeerClient::new(connection.clone(), app.clone(), token)),
            local: Arc::new(LocalApi::new(connection, app)),
        }
    }

    pub(crate) fn app_id(&self) -> &str {
        &self.local.app.id
    }

    pub(crate) fn create_observer(&self) -> impl Observer + use<> {
        ApiObserver::new(self.local.clone())
    }

    pub(crate) fn attach_service(&self, handle: ServiceHandle) {
        self.local.attach_service(handle);
    }

    /// If `id` has been merged, returns the profile of the final merge target.
    pub(crate) async fn get_customer_profile(&self, id: &str) -> Result<Profile, ApiError> {
        let id = CustomerId::new(id).map_err(ApiError::bad_request)?;
        with_request_timeout(self.resolve_customer(&id)).await
    }

    async fn resolve_customer(&self, requested_id: &CustomerId) -> Result<Profile, ApiError> {
        let mut id = requested_id.clone();
        for _ in 0..MAX_MERGE_HOPS {
            match self.retry_if_owners_changed(|| self.query_customer_owner(&id)).await? {
                LookupResult::Customer(profile) => return Ok(*profile),
                LookupResult::MergedInto(target_id) => id = target_id,
                LookupResult::Unknown => {
                    return Err(ApiError::not_found(format!(
                        "there is no customer with id {requested_id}"
                    )));
                }
                LookupResult::Pooled => {
                    return Err(ApiError::not_found(format!(
                        "id {requested_id} has over {} purchases, so it is a pooled account with \
                         no score",
                        Ledger::MAX_PURCHASE_COUNT
                    )));
                }
            }
        }
        Err(ApiError::service_unavailable(format!(
            "id {requested_id} is not resolved after following {MAX_MERGE_HOPS} merges"
        )))
    }

    pub(crate) async fn get_overview(&self, query: OverviewQuery) -> Result<Overview, ApiError> {
        query.validate_limits()?;
        let partials = with_request_timeout(async {
            let local_partial = self.local.get_partial_overview(query).await?;
            let mut partials = self
                .retry_if_owners_changed(|| {
                    self.fetch_peer_overviews(&local_partial.partitions, query)
                })
                .await?;
            partials.push(local_partial);
            Ok(partials)
        });
        merge_partial_overviews(partials.await?, query, self.app_id())
    }

    pub(super) async fn get_local_overview(
        &self,
        query: OverviewQuery,
    ) -> Result<PartialOverview, ApiError> {
        query.validate_limits()?;
        with_request_timeout(self.local.get_partial_overview(query)).await
    }

    pub(super) async fn get_local_customer(
        &self,
        id: &str,
    ) -> Result<LookupResult<Profile>, ApiError> {
        let id = CustomerId::new(id).map_err(ApiError::bad_request)?;
        let lookup = with_request_timeout(self.local.lookup_customer(&id)).await?;
        lookup.ok_or_else(|| {
            ApiError::service_unavailable(format!("this instance does not own id {id}"))
        })
    }

    async fn query_customer_owner(
        &self,
        id: &CustomerId,
    ) -> Result<LookupResult<Profile>, ApiError> {
        if let Some(lookup) = self.local.lookup_customer(id).await? {
            return Ok(lookup);
        }
        let owner = self
            .peers
            .get_owner_address(id.compute_partition(self.local.handle()?.partition_count()))?;
        self.peers.clone().query_peer(owner, "customer", vec![("id", id.to_string())]).await
    }

    /// Fails unless the responses cover each partition outside `local_partitions` exactly once.
    async fn fetch_peer_overviews(
        &self,
        local_partitions: &[u32],
        query: OverviewQuery,
    ) -> Result<Vec<PartialOverview>, ApiError> {
        let mut missing: BTreeSet<u32> = (0..self.local.handle()?.partition_count())
            .filter(|partition| !local_partitions.contains(partition))
            .collect();
        let owners = missing.iter().map(|&partition| self.peers.get_owner_address(partition));
        let parameters = vec![
            ("at_risk", query.at_risk_limit.to_string()),
            ("alerts", query.alert_limit.to_string()),
            ("edition", query.include_model.to_string()),
        ];
        let mut requests = JoinSet::new();
        for owner in owners.collect::<Result<BTreeSet<_>, _>>()? {
            requests.spawn(self.peers.clone().query_peer::<PartialOverview>(
                owner,
                "share",
                parameters.clone(),
            ));
        }
        let partials = requests.join_all().await.into_iter().collect::<Result<Vec<_>, _>>()?;
        let mut reported_partitions = partials.iter().flat_map(|partial| &partial.partitions);
        let duplicate_partition = reported_partitions.find(|&partition| !missing.remove(partition));
        match duplicate_partition.or(missing.first()) {
            Some(&partition) => Err(ApiError::unreachable_partition(partition)),
            None => Ok(partials),
        }
    }

    /// If `attempt` fails, refreshes the partition owners and retries once if they have changed.
    async fn retry_if_owners_changed<T, Attempt: Future<Output = Result<T, ApiError>>>(
        &self,
        attempt: impl Fn() -> Attempt,
    ) -> Result<T, ApiError> {
        let started_at = Instant::now();
        match attempt().await {
            Err(_)
                if self.local.handle().is_ok() && self.peers.refresh_owners(started_at).await? =>
            {
                attempt().await
            }
            result => result,
        }
    }
}

async fn with_request_timeout<T>(
    request: impl Future<Output = Result<T, ApiError>>,
) -> Result<T, ApiError> {
    let to_timeout_error = |_| {
        ApiError::service_unavailable(format!(
            "the request timed out after {REQUEST_TIMEOUT:?}: the service or Kafka is busy or down"
        ))
    };
    tokio::time::timeout(REQUEST_TIMEOUT, request).await.map_err(to_timeout_error)?
}
