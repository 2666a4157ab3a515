//! Detects the days on which the business was closed or its input was lost.

use std::collections::VecDeque;

use crate::customer::{Calendar, DailyCounts, Day};
use crate::engine::settings::ClosureSettings;

/// A weekday's baseline is computed from this many preceding open weeks.
const BASELINE_WEEKS: usize = 8;
/// A closed day has at most this share of its baseline volume.
const MAX_CLOSED_VOLUME_SHARE: f64 = 0.05;
/// A low-volume period with fewer missing visits than this may be random variation.
const MIN_MISSING_VISITS: f64 = 20.0;
/// A longer low-volume period with purchases on most days is a level shift, not a closure.
const MAX_LOW_VOLUME_DAYS: usize = 60;

pub fn build_calendar(
    daily_counts: &DailyCounts,
    as_of: Day,
    settings: &ClosureSettings,
) -> Calendar {
    let declared = settings.declared.iter().flat_map(|[first, last]| first.iter_through(*last));
    let declared = Calendar::from(declared.collect::<Vec<_>>());
    if !settings.detect {
        return declared;
    }
    let mut closed_days = detect_closures(daily_counts, as_of, &declared);
    closed_days.extend(declared.closed_days());
    closed_days.into()
}

/// Never reports `as_of` as closed, because its visits may still be arriving.
fn detect_closures(daily_counts: &DailyCounts, as_of: Day, declared: &Calendar) -> Vec<Day> {
    let mut closed_days = Vec::new();
    let mut baseline = WeeklyBaseline::default();
    let mut day = daily_counts.days().next().map_or(as_of, |(first, _)| first);
    while day < as_of {
        let is_low_volume = |&day: &Day| {
            daily_counts.get_count(day) as f64
                <= MAX_CLOSED_VOLUME_SHARE * baseline.expected_count(day)
        };
        let low_volume_days: Vec<Day> =
            day.iter_through(as_of - 1).take_while(is_low_volume).collect();
        let missing_count: f64 =
            low_volume_days.iter().map(|&day| baseline.expected_count(day)).sum();
        let active_day_count =
            low_volume_days.iter().filter(|&&day| daily_counts.get_count(day) > 0).count();
        let is_level_shift = low_volume_days.len() > MAX_LOW_VOLUME_DAYS
            && active_day_count * 2 > low_volume_days.len();
        let next = day + low_volume_days.len().max(1) as i32;
        if missing_count >= MIN_MISSING_VISITS && !is_level_shift {
            // A regular weekly closing day at either end is not part of the closure.
            let expects_visits = |day: &&Day| baseline.expected_count(**day) > 0.0;
            if let (Some(first), Some(last)) = (
                low_volume_days.iter().find(expects_visits),
                low_volume_days.iter().rfind(expects_visits),
            ) {
                closed_days.extend(first.iter_through(*last));
            }
        } else {
            for open_day in day.iter_through(next - 1).filter(|&day| !declared.is_closed(day)) {
                baseline.record_count(open_day, daily_counts.get_count(open_day));
            }
        }
        day = next;
    }
    closed_days
}

#[derive(Default)]
struct WeeklyBaseline {
    recent_counts: [VecDeque<u64>; 7],
    expected_count: [f64; 7],
}

impl WeeklyBaseline {
    fn expected_count(&self, day: Day) -> f64 {
        self.expected_count[day.weekday()]
    }

    fn record_count(&mut self, day: Day, count: u64) {
        let recent_counts = &mut self.recent_counts[day.weekday()];
        if recent_counts.len() == BASELINE_WEEKS {
            recent_counts.pop_front();
        }
        recent_counts.push_back(count);
        if recent_counts.len() >= 2 {
            let mut counts = Vec::from(recent_counts.clone());
            counts.sort_unstable();
            let mean = counts.iter().sum::<u64>() as f64 / counts.len() as f64;
            // The mean is accurate for small counts; the median limits the effect of a bulk import.
            self.expected_count[day.weekday()] =
                mean.min(counts[(counts.len() - 1) / 2] as f64 + 1.0);
        }
    }
}
