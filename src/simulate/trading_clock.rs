//! Trading time, which advances faster on busy weekdays and stops during closures.

use regulars_core::customer::Day;

use super::Business;

/// One unit is an average open day.
#[derive(Clone, Debug)]
pub(super) struct TradingClock {
    start: Day,
    /// The start time of each day, then the end time of the last.
    day_start_times: Vec<f64>,
}

impl TradingClock {
    pub fn new(business: &Business) -> TradingClock {
        let average = business.weekday_weights.iter().sum::<f64>() / 7.0;
        let mut day_start_times = vec![0.0];
        for day in business.start.iter_through(business.last_day()) {
            let closed = business.closures.iter().any(|closure| closure.contains(&day));
            let length =
                if closed { 0.0 } else { business.weekday_weights[day.weekday()] / average };
            day_start_times.push(day_start_times[day_start_times.len() - 1] + length);
        }
        TradingClock { start: business.start, day_start_times }
    }

    /// The start time of `day`. Days outside the log are clamped to its start or end.
    pub fn day_start_time(&self, day: Day) -> f64 {
        self.day_start_times
            [((day - self.start).max(0) as usize).min(self.day_start_times.len() - 1)]
    }

    /// The day that contains `time`, and the elapsed fraction of it. `None` after the log's end.
    pub fn find_day(&self, time: f64) -> Option<(Day, f64)> {
        let next = self.day_start_times.partition_point(|&start_time| start_time <= time);
        let (day_end, day_start) =
            (*self.day_start_times.get(next)?, self.day_start_times[next - 1]);
        Some((self.start + (next as i32 - 1), (time - day_start) / (day_end - day_start)))
    }
}
