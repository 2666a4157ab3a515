//! Maps days to model time in ticks. Closed days take no ticks, and busy days may take more than
//! one.

use crate::customer::{Calendar, Day};

/// Outside its table it advances one tick per day, so the default is calendar time.
#[derive(Clone, Debug)]
pub(super) struct Timeline {
    first_day: Day,
    ticks: Vec<i32>,
}

impl Default for Timeline {
    fn default() -> Timeline {
        Timeline { first_day: Day::MIN, ticks: vec![0] }
    }
}

impl Timeline {
    /// Each open day from `first` to `last` lasts `ticks_per_day(day)` ticks.
    pub fn new(
        first: Day,
        last: Day,
        calendar: &Calendar,
        ticks_per_day: impl Fn(Day) -> f64,
    ) -> Timeline {
        let closed = calendar.closed_days();
        let first = closed.first().map_or(first, |&day| first.min(day)) - 1;
        let last = closed.last().map_or(last, |&day| last.max(day)).max(first);
        let mut elapsed = 0.0;
        let tick = |day| {
            elapsed += if calendar.is_closed(day) { 0.0 } else { ticks_per_day(day) };
            (elapsed + 0.5) as i32
        };
        Timeline { first_day: first, ticks: first.iter_through(last).map(tick).collect() }
    }

    pub fn from_open_days(calendar: &Calendar) -> Timeline {
        let first = calendar.closed_days().first().copied().unwrap_or_default();
        Timeline::new(first, first, calendar, |_| 1.0)
    }

    #[inline]
    pub fn tick_at(&self, day: Day) -> i32 {
        let offset = day - self.first_day;
        let index = offset.clamp(0, self.ticks.len() as i32 - 1);
        self.ticks[index as usize] + offset - index
    }
}
