//! Counters and histograms of the work that this process has committed since it started.

use prometheus::core::Collector;
use prometheus::{Histogram, HistogramOpts, IntCounter, IntCounterVec, Opts, Registry, Result};
use regulars_core::engine::{OutputEvent, RefitStatus};

use crate::stream::{CommitInfo, EventOutcome, RefitInfo};

const REFIT_OUTCOME_LABELS: [&str; 3] = ["promoted", "rejected", "failed"];

#[derive(Clone)]
pub struct CounterMetrics {
    input_records: IntCounter,
    events: IntCounterVec,
    forwarded_events: IntCounter,
    expired_records: IntCounter,
    scores: IntCounter,
    output_events: IntCounterVec,
    holdout_alerts: IntCounter,
    interruptions: IntCounter,
    refits: IntCounterVec,
    commit_duration: Histogram,
    end_to_end_latency: Histogram,
    refit_duration: Histogram,
}

impl CounterMetrics {
    pub fn new() -> Result<CounterMetrics> {
        Ok(CounterMetrics {
            input_records: IntCounter::new("regulars_input_records_total", "Input records read.")?,
            events: create_labelled_counter(
                Opts::new("regulars_events_total", "Events processed, by outcome."),
                "outcome",
                &EventOutcome::ALL.map(|(_, name)| name),
            )?,
            forwarded_events: IntCounter::new(
                "regulars_forwarded_events_total",
                "Events forwarded to the instance that owns their customer.",
            )?,
            expired_records: IntCounter::new(
                "regulars_expired_records_total",
                "Input offsets that the broker deleted before they were read.",
            )?,
            scores: IntCounter::new("regulars_scores_total", "Scores published.")?,
            output_events: create_labelled_counter(
                Opts::new("regulars_notices_total", "Alerts and tier events published."),
                "type",
                &OutputEvent::TYPES.map(strip_type_prefix),
            )?,
            holdout_alerts: IntCounter::new(
                "regulars_holdout_alerts_total",
                "Alerts withheld from the control group.",
            )?,
            interruptions: IntCounter::new(
                "regulars_interruptions_total",
                "Failures after which this instance rolled back to its last commit.",
            )?,
            refits: create_labelled_counter(
                Opts::new("regulars_refits_total", "Model refits, by outcome."),
                "outcome",
                &REFIT_OUTCOME_LABELS,
            )?,
            commit_duration: create_histogram(
                "regulars_commit_duration_seconds",
                "Time to deliver and commit a transaction.",
                &[0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0],
            )?,
            end_to_end_latency: create_histogram(
                "regulars_end_to_end_latency_seconds",
                "Time from the Kafka timestamp of a transaction's first input record to its \
                 commit.",
                &[0.025, 0.05, 0.1, 0.15, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0, 600.0, 3600.0],
            )?,
            refit_duration: create_histogram(
                "regulars_refit_duration_seconds",
                "Time to validate and fit a model.",
                &[0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0],
            )?,
        })
    }

    pub fn register_collectors(&self, registry: &Registry) -> Result<()> {
        let counters = self.clone();
        let collectors: [Box<dyn Collector>; _] = [
            Box::new(counters.input_records),
            Box::new(counters.events),
            Box::new(counters.forwarded_events),
            Box::new(counters.expired_records),
            Box::new(counters.scores),
            Box::new(counters.output_events),
            Box::new(counters.holdout_alerts),
            Box::new(counters.interruptions),
            Box::new(counters.refits),
            Box::new(counters.commit_duration),
            Box::new(counters.end_to_end_latency),
            Box::new(counters.refit_duration),
        ];
        collectors.into_iter().try_for_each(|collector| registry.register(collector))
    }

    pub fn record_commit(&self, commit: &CommitInfo<'_>) {
        let counts = commit.counters;
        self.input_records.inc_by(counts.records);
        for (outcome, name) in EventOutcome::ALL {
            self.events.with_label_values(&[name]).inc_by(counts[outcome]);
        }
        self.forwarded_events.inc_by(counts.forwarded);
        self.expired_records.inc_by(counts.expired_offsets);
        self.scores.inc_by(counts.scores);
        for (name, count) in OutputEvent::TYPES.into_iter().zip(counts.output_events) {
            self.output_events.with_label_values(&[strip_type_prefix(name)]).inc_by(count);
        }
        self.holdout_alerts.inc_by(counts.holdout_alerts);
        self.commit_duration.observe(commit.duration.as_secs_f64());
        if let Some(latency) = commit.end_to_end_latency {
            self.end_to_end_latency.observe(latency.as_secs_f64());
        }
    }

    pub fn record_interruption(&self) {
        self.interruptions.inc();
    }

    pub fn record_refit(&self, refit: &RefitInfo<'_>) {
        let [promoted, rejected, failed] = REFIT_OUTCOME_LABELS;
        let outcome = match refit.decision {
            RefitStatus::Promoted => promoted,
            RefitStatus::Rejected => rejected,
            RefitStatus::Failed(_) => failed,
            RefitStatus::Skipped => return,
        };
        self.refits.with_label_values(&[outcome]).inc();
        self.refit_duration.observe(refit.duration.as_secs_f64());
    }
}

/// Initialises a series at zero for each of `values`, because PromQL's `increase` misses the first
/// increment of a series that did not exist before it.
fn create_labelled_counter(options: Opts, label: &str, values: &[&str]) -> Result<IntCounterVec> {
    let counters = IntCounterVec::new(options, &[label])?;
    values.iter().for_each(|value| counters.with_label_values(&[value]).reset());
    Ok(counters)
}

fn create_histogram(name: &str, help: &str, buckets: &[f64]) -> Result<Histogram> {
    Histogram::with_opts(HistogramOpts::new(name, help).buckets(buckets.into()))
}

fn strip_type_prefix(cloud_events_type: &str) -> &str {
    cloud_events_type.trim_start_matches("regulars.")
}
