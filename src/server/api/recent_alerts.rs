//! A cache of the latest alerts for this instance's customers. It excludes the control group.

use std::cmp::Ordering;

use jiff::Timestamp;
use regulars_core::engine::{AlertKind, CustomerLookup, OutputEvent, Score};
use regulars_core::model::Tier;
use serde::{Deserialize, Serialize};

use crate::output::write_event_json;
use crate::stream::{
    Application, CommitInfo, Connection, StateView, StreamError, Topic, read_topic_tail,
};

/// The fields of an alert's CloudEvent that vary between alerts.
#[derive(Clone, Serialize, Deserialize)]
pub struct RecentAlert {
    pub id: String,
    #[serde(rename = "type")]
    pub event_type: String,
    pub time: Timestamp,
    pub data: RecentAlertData,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RecentAlertData {
    #[serde(flatten)]
    pub score: Score,
    pub days_since_visit: i32,
    pub usual_gap_days: f64,
    pub held_tier: Tier,
}

impl RecentAlert {
    pub const MAX_COUNT: usize = 100;

    pub fn has_kind(&self, kind: AlertKind) -> bool {
        self.event_type == OutputEvent::TYPES[kind as usize]
    }

    pub(super) fn compare_newest_first(a: &RecentAlert, b: &RecentAlert) -> Ordering {
        let by_value = || Score::compare_by_value_at_risk(&a.data.score, &b.data.score);
        b.time.cmp(&a.time).then_with(by_value).then_with(|| a.id.cmp(&b.id))
    }

    /// Reads the last records of each partition of `ID.alerts`. This call blocks.
    pub(super) fn read_from_topic(
        connection: &Connection,
        app: &Application,
    ) -> Result<Vec<Self>, StreamError> {
        let mut alerts = Vec::new();
        // Transaction markers take up to half of the offsets.
        let offset_count = 2 * RecentAlert::MAX_COUNT as i64;
        read_topic_tail(connection, &app.topic_name(Topic::Alerts), offset_count, |record| {
            alerts.extend(record.value.and_then(|value| serde_json::from_slice(value).ok()));
            Ok::<_, StreamError>(())
        })?;
        Ok(alerts)
    }
}

#[derive(Default)]
pub struct RecentAlertCache {
    /// Newest first.
    alerts: Vec<RecentAlert>,
    /// The state partitions whose alerts were loaded from the topic. Cleared if an alert is missed.
    pub loaded_partitions: Vec<u32>,
}

impl RecentAlertCache {
    pub fn record_commit(&mut self, commit: &CommitInfo<'_>) {
        let sent_count = commit.counters.alert_count();
        if sent_count == 0 {
            return;
        }
        let is_alert = |output_event: &&OutputEvent| matches!(output_event, OutputEvent::Alert(_));
        let observed_alerts = commit.output_events.iter().filter(is_alert).map(|output_event| {
            let mut event = Vec::new();
            write_event_json(output_event, "", commit.now, &mut event);
            serde_json::from_slice(&event).expect("an alert deserialises as RecentAlert")
        });
        let observed_alerts: Vec<_> = observed_alerts.collect();
        if (observed_alerts.len() as u64) < sent_count {
            self.loaded_partitions.clear();
        }
        self.insert_alerts(observed_alerts);
    }

    pub fn insert_alerts(&mut self, alerts: Vec<RecentAlert>) {
        self.alerts.extend(alerts);
        self.alerts.sort_by(RecentAlert::compare_newest_first);
        self.alerts.dedup_by(|a, b| a.id == b.id);
        self.alerts.truncate(RecentAlert::MAX_COUNT);
    }

    /// Drops the alerts of customers who have been erased, or whom another instance now owns.
    pub fn prune_alerts(&mut self, view: &StateView<'_>) -> &[RecentAlert] {
        if !view.owned_partitions().eq(self.loaded_partitions.iter().copied()) {
            self.loaded_partitions.clear();
        }
        self.alerts.retain(|alert| is_alert_visible(alert, view));
        &self.alerts
    }
}

pub fn is_alert_visible(alert: &RecentAlert, view: &StateView<'_>) -> bool {
    let score = &alert.data.score;
    match view.find_customer(&score.customer_id) {
        // An id that was erased and then reused has a first purchase later than the alert's.
        Some((CustomerLookup::Customer(customer), _)) => {
            customer.ledger.purchases().next().is_some_and(|first| first.day <= score.first_visit)
        }
        Some((CustomerLookup::MergedInto(_), _)) => true,
        Some((CustomerLookup::Unknown | CustomerLookup::Pooled, _)) | None => false,
    }
}
