//! Gauges. Each instance reports only its own partitions, and only the coordinator's host reports
//! application-wide values, so a sum over instances counts nothing twice.

use std::time::Duration;

use prometheus::{GaugeVec, Opts, Registry, Result};
use regulars_core::customer::Day;
use regulars_core::engine::CoordinatorHealth;
use regulars_core::model::{self, Tier};

use crate::stream::{NodeStage, NodeStatus};

const SECONDS_PER_DAY: f64 = 86_400.0;

#[derive(Clone, Default)]
pub struct GaugeSnapshot {
    pub status: NodeStatus,
    /// Zero until the service has started.
    pub partition_count: u32,
    /// Holdout RMSE of the last validated refit and of its baseline, in that order.
    pub validation_rmse: Option<[f64; 2]>,
}

impl GaugeSnapshot {
    pub fn register_gauges(&self, heartbeat_age: Duration, registry: &Registry) -> Result<()> {
        let gauges = GaugeRegistry(registry);
        self.register_instance_gauges(heartbeat_age, &gauges)?;
        self.register_customer_gauges(&gauges)?;
        let Some(health) = &self.status.health else { return Ok(()) };
        self.register_alerting_gauges(health, &gauges)?;
        self.register_model_gauges(health, &gauges)
    }

    fn register_instance_gauges(
        &self,
        heartbeat_age: Duration,
        gauges: &GaugeRegistry<'_>,
    ) -> Result<()> {
        let status = &self.status;
        let (stage, progress) = match status.stage {
            NodeStage::Joining => ("joining", 0.0),
            NodeStage::Restoring { progress } => ("restoring", progress),
            NodeStage::Running => ("running", 1.0),
        };
        let owned_count = status.partitions.len() as f64;
        gauges.register_labelled(
            "build_info",
            "Always 1, with the version as a label.",
            ["version"],
            [([env!("CARGO_PKG_VERSION")], 1.0)],
        )?;
        gauges.register_labelled(
            "stage",
            "1 for the stage that this instance is in.",
            ["stage"],
            ["joining", "restoring", "running"].map(|name| ([name], (name == stage).into())),
        )?;
        gauges.register_scalar(
            "restore_progress_ratio",
            "Fraction of the state restored.",
            progress,
        )?;
        gauges.register_scalar(
            "heartbeat_age_seconds",
            "Time since the processing loop last reported its status.",
            heartbeat_age.as_secs_f64(),
        )?;
        gauges.register_scalar("partitions", "State partitions being served.", owned_count)?;
        gauges.register_scalar(
            "ownership_ratio",
            "The share of the app's state partitions being served.",
            owned_count / f64::from(self.partition_count.max(1)),
        )?;
        gauges.register_scalar(
            "lag_records",
            "Input and forwarded records not yet read.",
            status.lag as f64,
        )?;
        gauges.register_scalar(
            "state_bytes",
            "Live state, as stored.",
            status.state_bytes as f64,
        )?;
        gauges.register_scalar("disk_bytes", "Size of the state's files.", status.disk_bytes as f64)
    }

    fn register_customer_gauges(&self, gauges: &GaugeRegistry<'_>) -> Result<()> {
        let aggregates = &self.status.aggregates;
        let scored = Tier::ALL.into_iter().flat_map(|tier| {
            model::Status::ALL.map(|status| {
                let count = aggregates.scored_counts[tier as usize][status as usize];
                ([tier.as_str(), status.as_str()], count as f64)
            })
        });
        gauges.register_scalar(
            "customers",
            "Customers, scored or not.",
            aggregates.customer_count as f64,
        )?;
        gauges.register_scalar(
            "pooled_accounts",
            "Ids with too many purchases to be one customer.",
            aggregates.pooled_count as f64,
        )?;
        gauges.register_labelled(
            "scored_customers",
            "Customers by published score.",
            ["tier", "status"],
            scored,
        )?;
        // Rounding errors can make a running sum slightly negative.
        gauges.register_labelled(
            "lifetime_value",
            "Total published CLV, in the input's currency.",
            ["tier"],
            Tier::ALL.map(|tier| ([tier.as_str()], aggregates.clv[tier as usize].max(0.0))),
        )?;
        gauges.register_labelled(
            "value_at_risk",
            "Total published value at risk, in the input's currency.",
            ["status"],
            model::Status::ALL.map(|status| {
                ([status.as_str()], aggregates.value_at_risk[status as usize].max(0.0))
            }),
        )?;
        gauges.register_labelled(
            "held_notices",
            "Alerts and demotions that are due but not yet sent.",
            ["kind"],
            [
                (["alert"], aggregates.pending_alert_count as f64),
                (["demotion"], aggregates.pending_demotion_count as f64),
            ],
        )
    }

    fn register_alerting_gauges(
        &self,
        health: &CoordinatorHealth,
        gauges: &GaugeRegistry<'_>,
    ) -> Result<()> {
        if let Some(event_time_day) = health.event_time_day {
            let help = "Open days since the last day with events, in seconds.";
            gauges.register_scalar(
                "clock_delay_seconds",
                help,
                self.count_open_seconds_since(event_time_day),
            )?;
        }
        if let Some(evaluated_day) = health.evaluated_day {
            let help = "Open days since the last day evaluated for alerts, in seconds.";
            gauges.register_scalar(
                "judgement_delay_seconds",
                help,
                self.count_open_seconds_since(evaluated_day),
            )?;
        }
        gauges.register_scalar(
            "loading_history",
            "1 while history is being loaded.",
            health.is_backfilling.into(),
        )?;
        gauges.register_scalar(
            "alerts_paused",
            "1 while the operator pauses alerts.",
            health.paused.into(),
        )?;
        gauges.register_scalar(
            "breaker_tripped",
            "1 while the circuit breaker waits for the operator.",
            health.breaker_tripped.into(),
        )?;
        gauges.register_labelled(
            "silent_sources",
            "Input partitions and locations whose volume is far below their usual volume.",
            ["kind"],
            [
                (["input"], health.delayed_inputs.len() as f64),
                (["location"], health.delayed_locations.len() as f64),
            ],
        )
    }

    fn register_model_gauges(
        &self,
        health: &CoordinatorHealth,
        gauges: &GaugeRegistry<'_>,
    ) -> Result<()> {
        let has_model = self.status.model_snapshot.is_some();
        gauges.register_scalar(
            "model_available",
            "1 once there is a model to score with.",
            has_model.into(),
        )?;
        if let Some(fitted_at) = health.fitted_at.filter(|_| has_model) {
            let model_age_seconds = (self.status.now - fitted_at).max(0) as f64 / 1000.0;
            gauges.register_scalar(
                "model_age_seconds",
                "Time since the model in use was fitted.",
                model_age_seconds,
            )?;
        }
        let Some([model_rmse, baseline_rmse]) = self.validation_rmse else { return Ok(()) };
        gauges.register_labelled(
            "forecast_error_visits",
            "Root mean squared error of the last refit on the days held out from it.",
            ["forecast"],
            [(["model"], model_rmse), (["baseline"], baseline_rmse)],
        )
    }

    /// Excludes closed days, so that a declared closure does not trigger a monitoring alert.
    fn count_open_seconds_since(&self, day: Day) -> f64 {
        let NodeStatus { today, model_snapshot, .. } = &self.status;
        let open_day_count = model_snapshot
            .as_ref()
            .map(|model_snapshot| model_snapshot.closed_days.count_open_days_between(day, *today));
        f64::from(open_day_count.unwrap_or(*today - day).max(0)) * SECONDS_PER_DAY
    }
}

struct GaugeRegistry<'a>(&'a Registry);

impl GaugeRegistry<'_> {
    fn register_scalar(&self, name: &str, help: &str, value: f64) -> Result<()> {
        self.register_labelled(name, help, [], [([], value)])
    }

    fn register_labelled<const N: usize>(
        &self,
        name: &str,
        help: &str,
        labels: [&str; N],
        series: impl IntoIterator<Item = ([&'static str; N], f64)>,
    ) -> Result<()> {
        let gauges = GaugeVec::new(Opts::new(name, help).namespace("regulars"), &labels)?;
        for (values, value) in series {
            gauges.with_label_values(&values).set(value);
        }
        self.0.register(Box::new(gauges))
    }
}
