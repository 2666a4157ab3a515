//! Calendar months, quarters and years.

use jiff::civil::Date;
use serde::Serialize;

use crate::customer::Day;

/// The length of a cohort period.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Period {
    /// A calendar month.
    Month,
    /// A calendar quarter.
    Quarter,
    /// A calendar year.
    Year,
}

impl Period {
    /// Selects the shortest period that gives at most 14 cohorts, or else `Year`.
    pub(super) fn select_for_range(first: Day, last: Day) -> Period {
        let count_periods = |period: Period| period.ordinal_of(last) - period.ordinal_of(first) + 1;
        match (count_periods(Period::Month), count_periods(Period::Quarter)) {
            (..=14, _) => Period::Month,
            (_, ..=14) => Period::Quarter,
            _ => Period::Year,
        }
    }

    /// Returns the name used in flags and JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Period::Month => "month",
            Period::Quarter => "quarter",
            Period::Year => "year",
        }
    }

    pub(super) fn periods_per_year(self) -> i32 {
        match self {
            Period::Month => 12,
            Period::Quarter => 4,
            Period::Year => 1,
        }
    }

    /// Returns the ordinal of the period that contains `day`. Consecutive periods differ by 1.
    pub(super) fn ordinal_of(self, day: Day) -> i32 {
        to_month_ordinal(day.date()) * self.periods_per_year() / 12
    }

    pub(super) fn format_name(self, ordinal: i32) -> String {
        let (year, period_of_year) =
            (ordinal / self.periods_per_year(), ordinal % self.periods_per_year() + 1);
        match self {
            Period::Month => format!("{year}-{period_of_year:02}"),
            Period::Quarter => format!("{year}-Q{period_of_year}"),
            Period::Year => year.to_string(),
        }
    }
}

/// Returns the months from `first` to `last`, rounded up, and at least 1.
pub(super) fn count_started_months(first: Day, last: Day) -> i32 {
    let (first, last) = (first.date(), last.date());
    (to_month_ordinal(last) - to_month_ordinal(first) + i32::from(last.day() > first.day())).max(1)
}

fn to_month_ordinal(date: Date) -> i32 {
    i32::from(date.year()) * 12 + i32::from(date.month()) - 1
}
