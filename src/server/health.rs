//! Liveness and readiness probes, and logging of the conditions that hold alerts.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use regulars_core::engine::CoordinatorHealth;

use crate::stream::{NodeStage, NodeStatus, Observer};

/// Exceeds the slowest iteration of a healthy processing loop: a delivery and then a commit, each
/// of which can block for the maximum configurable transaction timeout of 160 seconds.
const LIVENESS_TIMEOUT: Duration = Duration::from_mins(6);

/// The time and stage of the processing loop's last status report. The loop also reports during
/// restores and broker outages, so only a missing report indicates that it is blocked.
#[derive(Clone, Default)]
pub struct Probes(Arc<Mutex<Option<(Instant, NodeStage)>>>);

/// The age and stage of the processing loop's last status report.
#[derive(Clone, Copy, Default)]
pub struct Heartbeat {
    pub age: Duration,
    stage: NodeStage,
}

type ProbeResponse = (StatusCode, String);

impl Probes {
    pub fn build_router(&self) -> Router {
        Router::new()
            .route(
                "/healthz",
                get(async |probes: State<Probes>| probes.read_heartbeat().check_liveness()),
            )
            .route(
                "/readyz",
                get(async |probes: State<Probes>| probes.read_heartbeat().check_readiness()),
            )
            .with_state(self.clone())
    }

    /// The age is zero before the first report: the service is still connecting to the broker, and
    /// a restart would not help.
    pub fn read_heartbeat(&self) -> Heartbeat {
        let last_report = *self.0.lock().expect("the mutex is not poisoned");
        last_report
            .map(|(reported_at, stage)| Heartbeat { age: reported_at.elapsed(), stage })
            .unwrap_or_default()
    }
}

impl Observer for Probes {
    fn on_status(&mut self, status: &NodeStatus) {
        *self.0.lock().expect("the mutex is not poisoned") = Some((Instant::now(), status.stage));
    }
}

impl Heartbeat {
    fn check_liveness(self) -> ProbeResponse {
        match self.age {
            age if age < LIVENESS_TIMEOUT => (StatusCode::OK, "ok\n".into()),
            age => build_unavailable_response(format!("stuck for {} s\n", age.as_secs())),
        }
    }

    fn check_readiness(self) -> ProbeResponse {
        match self.stage {
            NodeStage::Joining => build_unavailable_response("joining\n".into()),
            NodeStage::Restoring { progress } => {
                build_unavailable_response(format!("restoring, {:.0}% done\n", progress * 100.0))
            }
            NodeStage::Running => self.check_liveness(),
        }
    }
}

fn build_unavailable_response(reason: String) -> ProbeResponse {
    (StatusCode::SERVICE_UNAVAILABLE, reason)
}

/// Logs each change in the conditions that hold alerts. It names the silent sources, which the
/// metrics only count.
#[derive(Default)]
pub struct AlertHoldLogger(CoordinatorHealth);

impl Observer for AlertHoldLogger {
    fn on_status(&mut self, status: &NodeStatus) {
        let Some(current) = status.health.as_ref().filter(|&current| *current != self.0) else {
            return;
        };
        let previous = std::mem::replace(&mut self.0, current.clone());
        match (previous.breaker_tripped, current.breaker_tripped) {
            (false, true) => tracing::warn!(
                "the circuit breaker holds alerts and demotions until \
                 `regulars alerts release` or `drop`"
            ),
            (true, false) => tracing::info!("the circuit breaker is reset"),
            _ => {}
        }
        match (previous.paused, current.paused) {
            (false, true) => tracing::warn!("alerts are paused until `regulars alerts resume`"),
            (true, false) => tracing::info!("alerts are resumed"),
            _ => {}
        }
        let list_silent_sources = |health: &CoordinatorHealth| {
            let inputs = health.delayed_inputs.iter().map(ToString::to_string);
            (inputs.collect::<Vec<_>>(), health.delayed_locations.clone())
        };
        match list_silent_sources(current) {
            unchanged if unchanged == list_silent_sources(&previous) => {}
            (inputs, locations) if inputs.is_empty() && locations.is_empty() => {
                tracing::info!("no source is silent any more");
            }
            (inputs, locations) => {
                tracing::warn!(?inputs, ?locations, "silent sources hold alerts");
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn liveness_depends_on_heartbeat_age_and_readiness_also_on_stage() {
        let restoring = NodeStage::Restoring { progress: 0.5 };
        for (stage, seconds, expected) in [
            (NodeStage::Joining, 1, [200, 503]),
            (restoring, 1, [200, 503]),
            (NodeStage::Running, 1, [200, 200]),
            (NodeStage::Running, 320, [200, 200]),
            (NodeStage::Running, 361, [503, 503]),
            (restoring, 361, [503, 503]),
        ] {
            let heartbeat = Heartbeat { age: Duration::from_secs(seconds), stage };
            let codes = [heartbeat.check_liveness(), heartbeat.check_readiness()]
                .map(|(code, _)| code.as_u16());
            assert_eq!(codes, expected, "{stage:?} after {seconds} s");
        }
    }
}
