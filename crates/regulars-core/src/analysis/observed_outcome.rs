//! A customer's observed visits and revenue in a date range.

use crate::customer::{Day, History, Money, Visit};

pub(super) struct ObservedOutcome<'a> {
    pub visits: &'a [Visit],
    /// Purchases minus refunds.
    pub revenue: f64,
}

impl ObservedOutcome<'_> {
    /// Covers the days after `day`, up to and including `end`.
    pub fn from_history(history: &History, day: Day, end: Day) -> ObservedOutcome<'_> {
        let count_visits_through = |day| history.visits.partition_point(|visit| visit.day <= day);
        let visits = &history.visits[count_visits_through(day)..count_visits_through(end)];
        let refunds = history.refunds.iter().filter(|refund| day < refund.0 && refund.0 <= end);
        let amounts =
            visits.iter().filter_map(|visit| visit.spend).chain(refunds.map(|refund| refund.1));
        ObservedOutcome { visits, revenue: amounts.sum::<Money>().units() }
    }
}
