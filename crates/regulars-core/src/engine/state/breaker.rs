//! The circuit breaker, which holds back alerts and demotions for the operator when a day has far
//! more than the baseline.

use serde::{Deserialize, Serialize};

use crate::engine::message::PendingCounts;
use crate::engine::settings::AlertSettings;

const BASELINE_DAYS: usize = 28;
/// With fewer recorded days than this, the limit is `INITIAL_LIMIT_SHARE` of all customers.
const MIN_BASELINE_DAYS: usize = 7;
const INITIAL_LIMIT_SHARE: f64 = 0.03;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CircuitBreaker {
    pub tripped: bool,
    /// Counts per evaluated day, oldest first.
    recent_counts: Vec<PendingCounts>,
}

impl CircuitBreaker {
    /// Records the events that became `pending` over `day_count` days, and trips above the limit.
    pub fn record_daily_counts(
        &mut self,
        pending: PendingCounts,
        day_count: u64,
        customer_count: u64,
        settings: &AlertSettings,
    ) {
        let daily = PendingCounts {
            alerts: pending.alerts.div_ceil(day_count),
            demotions: pending.demotions.div_ceil(day_count),
        };
        let is_excessive = |count: fn(&PendingCounts) -> u64| {
            let mut recent_counts: Vec<u64> = self.recent_counts.iter().map(count).collect();
            recent_counts.sort_unstable();
            // The upper quartile allows for a weekly peak, and still ignores a spike.
            let limit = match recent_counts.len() {
                ..MIN_BASELINE_DAYS => INITIAL_LIMIT_SHARE * customer_count as f64,
                day_count => settings.breaker_factor * recent_counts[day_count * 3 / 4] as f64,
            };
            count(&daily) > settings.breaker_floor && count(&daily) as f64 > limit
        };
        self.tripped |=
            is_excessive(|counts| counts.alerts) || is_excessive(|counts| counts.demotions);
        if self.recent_counts.len() == BASELINE_DAYS {
            self.recent_counts.remove(0);
        }
        self.recent_counts.push(daily);
    }
}
