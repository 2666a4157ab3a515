//! Prometheus metrics. `docs/metrics.md` lists them.

mod counters;
mod gauges;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::Router;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use prometheus::{Registry, TEXT_FORMAT, TextEncoder};

use self::counters::CounterMetrics;
use self::gauges::GaugeSnapshot;
use super::health::Probes;
use crate::stream::{CommitInfo, NodeStage, NodeStatus, Observer, RefitInfo};

#[derive(Clone)]
pub struct Metrics {
    app_id: Arc<str>,
    counters: CounterMetrics,
    snapshot: Arc<Mutex<GaugeSnapshot>>,
    probes: Probes,
}

impl Metrics {
    pub fn new(app_id: &str, probes: Probes) -> Metrics {
        let counters = CounterMetrics::new().expect("metric names are valid");
        Metrics { app_id: app_id.into(), counters, snapshot: Arc::default(), probes }
    }

    pub fn set_partition_count(&self, partition_count: u32) {
        self.lock_snapshot().partition_count = partition_count;
    }

    pub fn build_router(&self) -> Router {
        let scrape = async |metrics: State<Metrics>| {
            let text = metrics.encode_text().expect("metric names are valid and unique");
            ([(CONTENT_TYPE, TEXT_FORMAT)], text)
        };
        Router::new().route("/metrics", get(scrape)).with_state(self.clone())
    }

    /// Builds a new registry for each scrape, so that a gauge without a current value is omitted
    /// and the processing loop does not have to update gauges.
    fn encode_text(&self) -> prometheus::Result<String> {
        let labels = HashMap::from([("app_id".into(), self.app_id.to_string())]);
        let registry = Registry::new_custom(None, Some(labels))?;
        self.counters.register_collectors(&registry)?;
        let snapshot = self.lock_snapshot().clone();
        snapshot.register_gauges(self.probes.read_heartbeat().age, &registry)?;
        #[cfg(target_os = "linux")]
        registry.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
        TextEncoder::new().encode_to_string(&registry.gather())
    }

    fn lock_snapshot(&self) -> MutexGuard<'_, GaugeSnapshot> {
        self.snapshot.lock().expect("the mutex is not poisoned")
    }
}

impl Observer for Metrics {
    fn on_commit(&mut self, commit: &CommitInfo<'_>) {
        self.counters.record_commit(commit);
    }

    fn on_interruption(&mut self) {
        self.counters.record_interruption();
    }

    fn on_refit(&mut self, refit: &RefitInfo<'_>) {
        self.counters.record_refit(refit);
        if let Some(validation) = refit.validation {
            self.lock_snapshot().validation_rmse =
                Some([validation.model_rmse, validation.baseline_rmse]);
        }
    }

    fn on_status(&mut self, status: &NodeStatus) {
        let mut snapshot = self.lock_snapshot();
        if status.stage == NodeStage::Running && status.health.is_none() {
            // The coordinator is on another instance, so this validation result is stale.
            snapshot.validation_rmse = None;
        }
        snapshot.status.clone_from(status);
    }
}
