//! The sufficient statistics of a customer's history for the classic models.

use crate::customer::{Day, History};

pub(super) const DAYS_PER_WEEK: f64 = 7.0;

/// A customer's sufficient statistics for these models. Times are measured from the first visit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RecencyFrequency {
    /// The number of visits after the first (x).
    pub repeats: f64,
    /// The time of the last visit (t_x).
    pub last_visit_weeks: f64,
    /// The length of the observation period (T).
    pub age_weeks: f64,
}

/// A [`RecencyFrequency`] in whole days, so that customers with equal values can be grouped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::model) struct RecencyFrequencyDays {
    pub repeats: u16,
    pub last_visit: u16,
    pub age: u16,
}

impl RecencyFrequencyDays {
    pub(super) fn from_history(history: &History, as_of: Day) -> Option<RecencyFrequencyDays> {
        let (first, last) = (history.first_visit()?, history.last_visit()?);
        let since_first = |day: Day| u16::try_from(day - first).unwrap_or(u16::MAX);
        Some(RecencyFrequencyDays {
            repeats: (history.visits.len() - 1) as u16,
            last_visit: since_first(last),
            age: since_first(as_of.max(last)),
        })
    }

    pub fn to_weeks(self) -> RecencyFrequency {
        RecencyFrequency {
            repeats: self.repeats.into(),
            last_visit_weeks: days_to_weeks(self.last_visit),
            age_weeks: days_to_weeks(self.age),
        }
    }

    /// The distinct rows in ascending order, each with its customer count.
    pub(super) fn count_distinct(
        mut rows: Vec<RecencyFrequencyDays>,
    ) -> Vec<(RecencyFrequencyDays, f64)> {
        rows.sort_unstable_by_key(|row| {
            u64::from(row.repeats) << 32 | u64::from(row.last_visit) << 16 | u64::from(row.age)
        });
        rows.chunk_by(RecencyFrequencyDays::eq)
            .map(|equal_rows| (equal_rows[0], equal_rows.len() as f64))
            .collect()
    }
}

pub(super) fn days_to_weeks(day_count: u16) -> f64 {
    f64::from(day_count) / DAYS_PER_WEEK
}

/// The pooled mean gap between visits, which sets the optimiser's initial point.
pub(super) fn mean_gap_weeks(rows: &[RecencyFrequencyDays]) -> f64 {
    let total = |field: fn(&RecencyFrequencyDays) -> f64| rows.iter().map(field).sum::<f64>();
    (1.0 + total(|row| days_to_weeks(row.last_visit))) / (1.0 + total(|row| row.repeats.into()))
}
