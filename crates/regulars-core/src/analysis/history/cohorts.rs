//! Active customers by the period of their first visit (Naidu and Putchala, Tables 3 and 4).

use serde::Serialize;

use super::Period;
use crate::analysis::checked_ratio;
use crate::customer::{CustomerId, Day, History, Money};

/// Totals over all cohorts for one calendar period.
#[derive(Debug, Serialize)]
pub struct PeriodTotals {
    /// The period's label, such as `2025-Q3`.
    pub name: String,
    /// False if the period ends after the log does.
    pub complete: bool,
    /// The number of customers with a visit in the period.
    pub active: usize,
    /// The number of customers whose first visit is in the period.
    pub new: usize,
    /// Purchases minus refunds.
    pub revenue: f64,
    /// Active customers of earlier cohorts, divided by the previous period's active customers.
    pub retention: Option<f64>,
}

/// The customers whose first visit is in one calendar period.
#[derive(Debug, Serialize)]
pub struct Cohort {
    /// The label of that period.
    pub name: String,
    /// The number of active customers in each period, from the cohort's first to the log's last.
    pub active: Vec<usize>,
    /// Each element of `active` divided by the previous one. `None` for the first period, for an
    /// incomplete period, and after a period with no active customer.
    pub retention: Vec<Option<f64>>,
}

pub(super) fn tabulate_cohorts(
    histories: &[(CustomerId, History)],
    first_day: Day,
    as_of: Day,
    period: Period,
) -> (Vec<PeriodTotals>, Vec<Cohort>) {
    let first_ordinal = period.ordinal_of(first_day);
    let index_by_day: Vec<usize> = first_day
        .iter_through(as_of)
        .map(|day| (period.ordinal_of(day) - first_ordinal) as usize)
        .collect();
    // A refund can precede `first_day`. It then counts in the first period.
    let period_index_of = |day: Day| index_by_day[(day - first_day).max(0) as usize];
    let period_count = period_index_of(as_of) + 1;
    let mut active = vec![vec![0; period_count]; period_count];
    let mut revenue = vec![Money::ZERO; period_count];
    for (_, history) in histories {
        let Some(cohort) = history.first_visit().map(period_index_of) else { continue };
        for visits in
            history.visits.chunk_by(|a, b| period_index_of(a.day) == period_index_of(b.day))
        {
            let period_index = period_index_of(visits[0].day);
            active[cohort][period_index] += 1;
            revenue[period_index] += visits.iter().filter_map(|visit| visit.spend).sum();
        }
        for &(day, refund) in &history.refunds {
            revenue[period_index_of(day)] += refund;
        }
    }

    let format_name = |period_index: usize| period.format_name(first_ordinal + period_index as i32);
    let is_complete =
        |period_index: usize| first_ordinal + (period_index as i32) < period.ordinal_of(as_of + 1);
    let compute_retention = |cohorts: &[Vec<usize>], period_index: usize| {
        let count_active = |period_index: usize| {
            cohorts.iter().map(|cohort| cohort[period_index]).sum::<usize>() as f64
        };
        checked_ratio(count_active(period_index), count_active(period_index.checked_sub(1)?))
            .filter(|_| is_complete(period_index))
    };
    let periods = (0..period_count).map(|period_index| PeriodTotals {
        name: format_name(period_index),
        complete: is_complete(period_index),
        active: active.iter().map(|cohort| cohort[period_index]).sum(),
        new: active[period_index][period_index],
        revenue: revenue[period_index].units(),
        retention: compute_retention(&active[..period_index], period_index),
    });
    let cohorts = (0..period_count)
        .filter(|&cohort_index| active[cohort_index][cohort_index] > 0)
        .map(|cohort_index| Cohort {
            name: format_name(cohort_index),
            active: active[cohort_index][cohort_index..].to_vec(),
            retention: (cohort_index..period_count)
                .map(|period_index| {
                    compute_retention(&active[cohort_index..=cohort_index], period_index)
                })
                .collect(),
        });
    (periods.collect(), cohorts.collect())
}
