//! Detects a location or input partition whose volume is far below its own baseline.

use crate::customer::{Calendar, DailyCounts, Day};

/// A day with less than this share of the source's baseline volume is not a normal day.
const MIN_NORMAL_VOLUME_SHARE: f64 = 0.2;
const BASELINE_DAYS: i32 = 56;

pub struct SourceVolume<'a> {
    pub daily_counts: &'a DailyCounts,
    pub calendar: &'a Calendar,
    pub grace_days: i32,
}

impl SourceVolume<'_> {
    /// A delayed location affects only its own customers' alerts, so one missing visit is enough.
    pub fn is_location_delayed(&self, day: Day) -> bool {
        self.find_last_normal_day(day)
            .is_some_and(|last_normal_day| self.estimate_missing_count(last_normal_day, day) >= 1.0)
    }

    /// The threshold is higher than for a location: a delayed input partition affects all alerts,
    /// and producers without keys write to partitions in bursts.
    pub fn is_input_delayed(&self, day: Day) -> bool {
        self.find_last_normal_day(day).is_some_and(|last_normal_day| {
            self.estimate_missing_count(last_normal_day, day) >= 10.0
                && self.calendar.count_open_days_between(last_normal_day, day)
                    > self.estimate_baseline_gap(last_normal_day)
        })
    }

    /// Returns `None` if there is no normal day within `grace_days` up to `day`.
    fn find_last_normal_day(&self, day: Day) -> Option<Day> {
        (day - self.grace_days).iter_through(day).rev().find(|&day| {
            let count = self.daily_counts.get_count(day) as f64;
            count > 0.0
                && count
                    >= MIN_NORMAL_VOLUME_SHARE
                        * self.estimate_baseline_count(day.weekday(), day - 1)
        })
    }

    fn estimate_missing_count(&self, last_normal_day: Day, day: Day) -> f64 {
        let open_days =
            (last_normal_day + 1).iter_through(day).filter(|&day| !self.calendar.is_closed(day));
        open_days
            .map(|day| {
                self.estimate_baseline_count(day.weekday(), last_normal_day)
                    - self.daily_counts.get_count(day) as f64
            })
            .sum()
    }

    /// Returns the mean count on `weekday` through `until`, or the mean of all days if fewer than
    /// two such weekdays were observed.
    fn estimate_baseline_count(&self, weekday: usize, until: Day) -> f64 {
        let mean = |days: &mut dyn Iterator<Item = Day>| {
            let (sum, count) = days.fold((0, 0), |(sum, count), day| {
                (sum + self.daily_counts.get_count(day), count + 1)
            });
            (sum as f64 / f64::from(count.max(1)), count)
        };
        match mean(&mut self.iter_baseline_days(until).filter(|day| day.weekday() == weekday)) {
            (weekday_mean, 2..) => weekday_mean,
            _ => mean(&mut self.iter_baseline_days(until)).0,
        }
    }

    /// Returns the second longest run of open days without purchases. The longest is ignored
    /// because it may have been an outage.
    fn estimate_baseline_gap(&self, until: Day) -> i32 {
        let active_days: Vec<Day> = self
            .iter_baseline_days(until)
            .filter(|&day| self.daily_counts.get_count(day) > 0)
            .collect();
        let gaps = active_days
            .windows(2)
            .map(|pair| self.calendar.count_open_days_between(pair[0], pair[1]) - 1);
        let mut gaps: Vec<i32> = gaps.collect();
        gaps.sort_unstable();
        gaps.into_iter().rev().nth(1).unwrap_or(0)
    }

    fn iter_baseline_days(&self, until: Day) -> impl Iterator<Item = Day> {
        let first = self.daily_counts.days().next().map_or(until, |(first, _)| first);
        first
            .max(until - (BASELINE_DAYS - 1))
            .iter_through(until)
            .filter(|&day| !self.calendar.is_closed(day))
    }
}
