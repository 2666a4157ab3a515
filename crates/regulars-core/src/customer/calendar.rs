//! The business calendar.

use serde::{Deserialize, Serialize};

use super::Day;

/// The days on which the business was closed or its input was lost. They do not count towards any
/// customer's time since the last visit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<Day>", into = "Vec<Day>")]
pub struct Calendar {
    closed_days: Vec<Day>,
}

impl Calendar {
    /// Returns the closed days, sorted and without duplicates.
    pub fn closed_days(&self) -> &[Day] {
        &self.closed_days
    }

    /// Returns whether `day` is closed.
    pub fn is_closed(&self, day: Day) -> bool {
        self.closed_days.binary_search(&day).is_ok()
    }

    /// Returns the index of `day` on a time axis that omits closed days. A closed day has the index
    /// of the preceding open day.
    #[inline]
    pub(crate) fn to_open_day_index(&self, day: Day) -> i32 {
        day.0 - self.closed_days.partition_point(|&closed| closed <= day) as i32
    }

    /// Counts the open days after `from`, up to and including `to`.
    pub fn count_open_days_between(&self, from: Day, to: Day) -> i32 {
        self.to_open_day_index(to) - self.to_open_day_index(from)
    }
}

impl From<Vec<Day>> for Calendar {
    fn from(mut closed: Vec<Day>) -> Calendar {
        closed.sort_unstable();
        closed.dedup();
        Calendar { closed_days: closed }
    }
}

impl From<Calendar> for Vec<Day> {
    fn from(calendar: Calendar) -> Vec<Day> {
        calendar.closed_days
    }
}
