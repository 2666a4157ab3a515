//! Publishes a simulated business's sales day by day, with control over when each one reaches
//! Kafka.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use regulars::simulate::{Business, Sale, Simulation, customer_id};
use regulars::stream::Topic;
use regulars_core::customer::{BusinessZone, Day, Millis};
use regulars_core::engine::CustomerBase;

use super::environment::{
    HOUR_MS, PublishedEvent, SimulationConfig, SimulationEnvironment, midnight_timestamp,
};

pub const HISTORY_DAYS: i32 = 420;

pub struct BusinessScenario {
    pub environment: SimulationEnvironment,
    pub simulation: Simulation,
    /// The next day to simulate.
    pub today: Day,
    /// Every customer's visit days, whether or not they have arrived.
    pub visits: BTreeMap<String, BTreeSet<Day>>,
    /// Sales that have not been published, in descending order of arrival time.
    undelivered: Vec<(Millis, Sale)>,
}

pub fn build_business(customer_count: u32, live_days: i32) -> Business {
    Business { customers: customer_count, days: HISTORY_DAYS + live_days, ..Business::default() }
}

pub fn compute_first_live_day() -> Day {
    Business::default().start + HISTORY_DAYS
}

/// The times of `day` at which a scenario publishes the sales that have arrived.
pub fn list_step_times(day: Day) -> [Millis; 3] {
    [4, 13, 23].map(|hour| midnight_timestamp(day) + hour * HOUR_MS)
}

/// Fits the default model once on the history, so that the test needs no daily refit.
pub fn config_with_fixed_model(business: &Business) -> SimulationConfig {
    let base =
        CustomerBase::from_events(business.simulate().unwrap().events(), BusinessZone::default());
    let config = SimulationConfig::default();
    let model = base
        .build_model_snapshot(compute_first_live_day() - 1, &config.settings, None)
        .unwrap()
        .model;
    SimulationConfig { fixed_model: Some(Arc::new(model)), ..config }
}

impl BusinessScenario {
    /// Publishes the history. `arrival_time` returns when a sale reaches Kafka, or `None` to drop
    /// it.
    pub fn start(
        business: &Business,
        config: SimulationConfig,
        arrival_time: impl Fn(&Sale) -> Option<Millis>,
    ) -> BusinessScenario {
        let simulation = business.simulate().unwrap();
        let mut visits = BTreeMap::<_, BTreeSet<_>>::new();
        let mut undelivered = Vec::new();
        for sale in simulation.sales() {
            visits.entry(customer_id(sale.customer).to_string()).or_default().insert(sale.day);
            undelivered.extend(arrival_time(&sale).map(|arrives_at| (arrives_at, sale)));
        }
        undelivered.sort_by_key(|(arrives_at, sale)| std::cmp::Reverse((*arrives_at, sale.number)));
        let today = compute_first_live_day();
        let mut scenario = BusinessScenario {
            environment: SimulationEnvironment::new(config, midnight_timestamp(today)),
            simulation,
            today,
            visits,
            undelivered,
        };
        scenario.advance_to(midnight_timestamp(today));
        scenario
    }

    pub fn run_days(&mut self, day_count: i32) {
        for _ in 0..day_count {
            for now in list_step_times(self.today) {
                self.advance_to(now);
            }
            self.today = self.today + 1;
        }
    }

    fn advance_to(&mut self, now: Millis) {
        self.environment.set_time(now);
        let (topic_partitions, mut writer, mut record) =
            (self.environment.list_input_partitions(), self.simulation.writer(), Vec::new());
        while let Some((_, sale)) = self.undelivered.pop_if(|(arrives_at, _)| *arrives_at <= now) {
            record.clear();
            writer.write_json(&sale, &mut record);
            self.environment.publish_to(
                topic_partitions[sale.customer as usize % topic_partitions.len()],
                &record,
            );
        }
        self.environment.run_until_idle();
    }

    /// `at_risk` and `dormant` alerts.
    pub fn read_lapse_alerts(&self) -> Vec<PublishedEvent> {
        self.environment
            .read_events(Topic::Alerts)
            .into_iter()
            .filter(|alert| alert.kind != "reactivated")
            .collect()
    }

    pub fn count_alerts_sent(&self, first_day: Day, day_count: i32) -> usize {
        self.read_lapse_alerts()
            .iter()
            .filter(|alert| (first_day..first_day + day_count).contains(&alert.sent_on))
            .count()
    }

    /// Returns the alerts whose customer had visited again, on a day that ended at least
    /// `tolerance_hours` before the alert was sent.
    pub fn find_false_alerts(&self, tolerance_hours: i64) -> Vec<PublishedEvent> {
        let has_returned = |alert: &PublishedEvent| {
            let mut later_visits = self.visits[&alert.customer].range(alert.last_visit + 1..);
            later_visits.any(|&day| {
                midnight_timestamp(day + 1) + tolerance_hours * HOUR_MS <= alert.sent_at
            })
        };
        self.read_lapse_alerts().into_iter().filter(has_returned).collect()
    }
}
