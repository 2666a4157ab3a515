//! Splits the log at the cutoff.

use super::error::BacktestError;
use crate::analysis::observed_outcome::ObservedOutcome;
use crate::customer::{CustomerId, Day, Days, History};
use crate::engine::{CustomerBase, ModelSnapshot, Scorer};

/// The maximum number of scorers built for one curve. Building a scorer takes time proportional to
/// its horizon, so one for each day or week would be quadratic in the holdout's length.
pub(super) const MAX_SCORER_COUNT: i32 = 56;

pub(super) struct HoldoutSplit {
    pub first_day: Day,
    pub cutoff: Day,
    pub end: Day,
    /// Customers with a visit up to the cutoff. Sorted by id, like their scores.
    pub known: Vec<HoldoutCustomer>,
    /// Customers whose first visit is after the cutoff.
    pub new: Vec<HoldoutCustomer>,
}

/// One customer's history, and their observed outcome after `forecast_day`.
pub(super) struct HoldoutCustomer {
    pub id: CustomerId,
    /// Includes the holdout period.
    pub history: History,
    /// The cutoff, or a new customer's first visit.
    pub forecast_day: Day,
    pub prior_visit_count: usize,
    pub actual_visits: f64,
    pub actual_revenue: f64,
}

impl HoldoutSplit {
    pub fn new(base: &CustomerBase, cutoff: Day, end: Day) -> Result<HoldoutSplit, BacktestError> {
        if cutoff >= end {
            return Err(BacktestError::EmptyHoldout { cutoff, end });
        }
        let split_history = |(id, history): (CustomerId, History)| {
            let forecast_day = history.first_visit()?.max(cutoff);
            let ObservedOutcome { visits, revenue } =
                ObservedOutcome::from_history(&history, forecast_day, end);
            let prior_visit_count = history.visits.len() - visits.len();
            let actual_visits = visits.len() as f64;
            Some(HoldoutCustomer {
                id,
                history,
                forecast_day,
                prior_visit_count,
                actual_visits,
                actual_revenue: revenue,
            })
        };
        let mut customers: Vec<HoldoutCustomer> =
            base.collect_histories(end).into_iter().filter_map(split_history).collect();
        customers.sort_unstable_by(|a, b| a.id.cmp(&b.id));
        let first_day = customers.iter().map(HoldoutCustomer::first_visit).min();
        let first_day = first_day.ok_or(BacktestError::NoVisits(end))?;
        if first_day > cutoff {
            return Err(BacktestError::EmptyCalibrationPeriod { cutoff, first_day });
        }
        let (known, new) =
            customers.into_iter().partition(|customer| customer.forecast_day == cutoff);
        Ok(HoldoutSplit { first_day, cutoff, end, known, new })
    }

    pub fn day_count(&self) -> i32 {
        self.end - self.cutoff
    }
}

impl HoldoutCustomer {
    pub fn first_visit(&self) -> Day {
        self.history.visits[0].day
    }

    /// Returns the history up to `forecast_day`, which is all that a forecast may use.
    pub fn known_history(&self) -> History {
        self.history.truncated_to(self.forecast_day)
    }
}

/// Selects at most `max_count` customers, deterministically by a hash of their ids.
pub(super) fn sample_customers<'a>(
    customers: impl Iterator<Item = &'a HoldoutCustomer>,
    max_count: usize,
) -> Vec<&'a HoldoutCustomer> {
    let mut customers: Vec<&HoldoutCustomer> = customers.collect();
    customers.sort_by_cached_key(|customer| customer.id.sample_rank());
    customers.truncate(max_count);
    customers
}

/// Builds a scorer whose horizon is the days after `as_of`, up to and including `end`.
pub(super) fn build_scorer(snapshot: &ModelSnapshot, as_of: Day, end: Day) -> Scorer {
    let mut snapshot = snapshot.clone();
    snapshot.settings.horizon = Days(end - as_of);
    Scorer::new(&snapshot, as_of)
}
