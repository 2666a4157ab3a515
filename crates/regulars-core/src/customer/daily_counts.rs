//! Purchase counts per day, and the event time that is derived from them.

use serde::{Deserialize, Serialize};

use super::Day;

/// Purchase counts per day, oldest first. Days without purchases have no entry.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DailyCounts(Vec<(Day, u64)>);

/// The number of most recent days with purchases that event time depends on.
const EVENT_TIME_WINDOW_DAYS: usize = 64;
/// Outlier dates must follow the preceding day with purchases by more than this many days.
const MIN_OUTLIER_GAP_DAYS: i32 = 7;
/// The gap before outlier dates must exceed the mean gap by this factor, and the earlier purchases
/// must outnumber the outliers by the same factor.
const OUTLIER_RATIO: u64 = 5;
/// The maximum number of outlier purchases, unless 1% of the mean daily count is larger.
const MAX_OUTLIER_PURCHASES: u64 = 5;

impl DailyCounts {
    /// Adds `count` purchases on `day`.
    pub fn add(&mut self, day: Day, count: u64) {
        match self.search_day(day) {
            Ok(index) => self.0[index].1 += count,
            Err(index) => self.0.insert(index, (day, count)),
        }
    }

    /// Subtracts one purchase on `day`, if there is any.
    pub(crate) fn remove_one(&mut self, day: Day) {
        if let Ok(index) = self.search_day(day) {
            self.0[index].1 -= 1;
            if self.0[index].1 == 0 {
                self.0.remove(index);
            }
        }
    }

    /// Adds all counts of `other`.
    pub fn merge(&mut self, other: &DailyCounts) {
        other.days().for_each(|(day, count)| self.add(day, count));
    }

    /// Returns the number of purchases on `day`.
    pub fn get_count(&self, day: Day) -> u64 {
        self.search_day(day).map_or(0, |index| self.0[index].1)
    }

    /// Iterates over the days with purchases and their counts, oldest first.
    pub fn days(&self) -> impl DoubleEndedIterator<Item = (Day, u64)> + ExactSizeIterator {
        self.0.iter().copied()
    }

    /// Returns the sum of all counts.
    pub fn total(&self) -> u64 {
        self.days().map(|(_, count)| count).sum()
    }

    /// Copies the last `day_count` days with purchases, up to and including `today`.
    pub fn copy_latest_days(&self, today: Day, day_count: usize) -> DailyCounts {
        let end = self.0.partition_point(|&(day, _)| day <= today);
        DailyCounts(self.0[end.saturating_sub(day_count)..end].to_vec())
    }

    /// Copies the days that [`DailyCounts::compute_event_time_day`] reads. Merging the windows of
    /// all partitions gives the same event time as merging their full counts.
    pub(crate) fn copy_event_time_window(&self, today: Day) -> DailyCounts {
        self.copy_latest_days(today, EVENT_TIME_WINDOW_DAYS)
    }

    /// Returns the last day with purchases that is not after `today`, ignoring a small number of
    /// outlier dates far after all others.
    pub fn compute_event_time_day(&self, today: Day) -> Option<Day> {
        let days = self.copy_event_time_window(today).0;
        let first_outlier_index = (1..days.len()).find(|&split| {
            let (head, tail) = days.split_at(split);
            let sum = |days: &[(Day, u64)]| days.iter().map(|day| day.1).sum::<u64>();
            let (first, last) = (head[0].0, head[split - 1].0);
            let gap = tail[0].0 - last;
            gap > MIN_OUTLIER_GAP_DAYS
                && gap as u64 * (split as u64 - 1) > OUTLIER_RATIO * (last - first) as u64
                && sum(head) > OUTLIER_RATIO * sum(tail)
                && sum(tail) <= MAX_OUTLIER_PURCHASES.max(sum(head) / split as u64 / 100)
        });
        days[..first_outlier_index.unwrap_or(days.len())].last().map(|day| day.0)
    }

    fn search_day(&self, day: Day) -> Result<usize, usize> {
        match self.0.last() {
            Some(last) if last.0 == day => Ok(self.0.len() - 1),
            _ => self.0.binary_search_by_key(&day, |entry| entry.0),
        }
    }
}
