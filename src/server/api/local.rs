//! Queries on the partitions that this instance owns. This module never calls another instance, so
//! requests cannot be forwarded in a cycle.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::{Duration, Instant};

use regulars_core::customer::CustomerId;
use tokio::sync::{Mutex as AsyncMutex, Semaphore, oneshot};

use super::blocking::run_blocking;
use super::error::ApiError;
use super::observed_state::ObservedState;
use super::overview::{OverviewQuery, PartialOverview};
use super::profile::{LookupResult, Profile};
use super::recent_alerts::{RecentAlert, is_alert_visible};
use super::summary::{CoordinatorStatus, SummaryTotals};
use crate::stream::{Application, Connection, ServiceHandle, StateView};

/// The delay after a scan, as a multiple of the scan's duration. It limits scans to a quarter of
/// the processing thread's time at any request rate.
const SCAN_COOLDOWN_FACTOR: u32 = 3;
/// Limits the CPU used to compute customer timelines.
const MAX_CONCURRENT_PROFILES: usize = 2;

pub struct LocalApi {
    pub app: Application,
    connection: Connection,
    handle: OnceLock<ServiceHandle>,
    observed_state: Mutex<ObservedState>,
    next_scan_at: AsyncMutex<Instant>,
    alert_reload_lock: Arc<AsyncMutex<()>>,
    profile_permits: Arc<Semaphore>,
}

impl LocalApi {
    pub fn new(connection: Connection, app: Application) -> LocalApi {
        LocalApi {
            app,
            connection,
            handle: OnceLock::new(),
            observed_state: Mutex::default(),
            next_scan_at: AsyncMutex::new(Instant::now()),
            alert_reload_lock: Arc::default(),
            profile_permits: Arc::new(Semaphore::new(MAX_CONCURRENT_PROFILES)),
        }
    }

    pub fn attach_service(&self, handle: ServiceHandle) {
        self.handle.get_or_init(|| handle);
    }

    pub fn lock_observed_state(&self) -> MutexGuard<'_, ObservedState> {
        self.observed_state.lock().expect("the mutex is not poisoned")
    }

    pub fn handle(&self) -> Result<&ServiceHandle, ApiError> {
        self.handle.get().ok_or_else(|| ApiError::service_unavailable("the service is starting"))
    }

    /// `None` if this instance does not own the id.
    pub async fn lookup_customer(
        &self,
        id: &CustomerId,
    ) -> Result<Option<LookupResult<Profile>>, ApiError> {
        let id = id.clone();
        let Some(lookup) = self.query_state(move |view| LookupResult::from_view(view, &id)).await?
        else {
            return Ok(None);
        };
        let permit = self.profile_permits.clone().acquire_owned().await;
        run_blocking(permit, || Some(lookup.compute_profile())).await
    }

    pub async fn get_partial_overview(
        self: &Arc<Self>,
        query: OverviewQuery,
    ) -> Result<PartialOverview, ApiError> {
        if query.alert_limit > 0 {
            self.reload_missing_alerts().await?;
        }
        let local = self.clone();
        if query.at_risk_limit == 0 {
            return self.query_state(move |view| local.build_partial_overview(view, query)).await?;
        }
        let mut next_scan_at = self.next_scan_at.lock().await;
        tokio::time::sleep_until((*next_scan_at).into()).await;
        let scan = move |view: &StateView<'_>| {
            let started_at = Instant::now();
            (local.build_partial_overview(view, query), started_at.elapsed())
        };
        let (partial, scan_duration): (_, Duration) = self.query_state(scan).await?;
        *next_scan_at = Instant::now() + scan_duration * SCAN_COOLDOWN_FACTOR;
        partial
    }

    fn build_partial_overview(
        &self,
        view: &StateView<'_>,
        query: OverviewQuery,
    ) -> Result<PartialOverview, ApiError> {
        let partitions: Vec<_> = view.owned_partitions().collect();
        let mut observed = self.lock_observed_state();
        if observed.status.partitions != partitions {
            return Err(ApiError::service_unavailable("partitions are moving between instances"));
        }
        Ok(PartialOverview {
            partitions,
            totals: SummaryTotals::from_observed_state(&observed),
            coordinator: CoordinatorStatus::from_observed_state(&observed),
            model_snapshot: observed.status.model_snapshot.clone().filter(|_| query.include_model),
            alerts: observed
                .alerts
                .prune_alerts(view)
                .iter()
                .take(query.alert_limit)
                .cloned()
                .collect(),
            at_risk: if query.at_risk_limit > 0 {
                view.list_top_at_risk(query.at_risk_limit)
            } else {
                Vec::new()
            },
        })
    }

    pub fn schedule_alert_pruning(self: &Arc<Self>) {
        if let Some(handle) = self.handle.get() {
            let local = self.clone();
            handle.submit_query(move |view| {
                _ = local.lock_observed_state().alerts.prune_alerts(view)
            });
        }
    }

    /// Loads from the alerts topic what the cache lacks, such as alerts that were published before
    /// a restart or by a previous owner.
    async fn reload_missing_alerts(self: &Arc<Self>) -> Result<(), ApiError> {
        let permit = self.alert_reload_lock.clone().lock_owned().await;
        let owned_partitions = self.lock_observed_state().status.partitions.clone();
        if owned_partitions.is_empty()
            || self.lock_observed_state().alerts.loaded_partitions == owned_partitions
        {
            return Ok(());
        }
        let local = self.clone();
        let read = run_blocking(permit, move || {
            RecentAlert::read_from_topic(&local.connection, &local.app)
        });
        let mut alerts = read.await?.map_err(ApiError::service_unavailable)?;
        alerts.sort_by(RecentAlert::compare_newest_first);
        let local = self.clone();
        self.query_state(move |view| {
            let visible_alerts = alerts.into_iter().filter(|alert| is_alert_visible(alert, view));
            let cache = &mut local.lock_observed_state().alerts;
            cache.insert_alerts(visible_alerts.take(RecentAlert::MAX_COUNT).collect());
            cache.loaded_partitions = view.owned_partitions().collect();
        })
        .await
    }

    async fn query_state<T: Send + 'static>(
        &self,
        query: impl FnOnce(&StateView<'_>) -> T + Send + 'static,
    ) -> Result<T, ApiError> {
        let (sender, receiver) = oneshot::channel();
        self.handle()?.submit_query(move |view| {
            if !sender.is_closed() {
                _ = sender.send(query(view));
            }
        });
        receiver
            .await
            .map_err(|_| ApiError::service_unavailable("the service is overloaded or stopping"))
    }
}
