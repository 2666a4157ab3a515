//! The visit level of each 14-day block, relative to what the customers' ages predict.
//!
//! The model clock runs faster when the level is high. Otherwise a seasonal peak would raise every
//! customer's estimated frequency, and the trough after it would raise their dormancy.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::grid::{CLASS_COUNT, ClassGrid};
use crate::customer::{Calendar, Day, History};
use crate::model::error::{ModelError, check_range};
use crate::model::mixture::{CohortBins, LatentClass, MixtureFamily, ModelClock};
use crate::model::numeric::vector_ops::add_scaled;
use crate::model::timeline::Timeline;

const BLOCK_DAYS: i32 = 14;
const BLOCKS_PER_YEAR: usize = 26;
const MAX_BLOCK_COUNT: usize = 3 * BLOCKS_PER_YEAR;
/// The mean residual of this many recent blocks is forecast to persist, unless its magnitude is
/// well above [`SPIKE_THRESHOLD`]: small changes tend to be drift, and large ones spikes. The
/// remainder decays with the time constant [`TRANSIENT_DECAY_DAYS`].
const RECENT_BLOCK_COUNT: usize = 3;
const SPIKE_THRESHOLD: f64 = 0.15;
const TRANSIENT_DECAY_DAYS: f64 = 30.0;
const LEVEL_RANGE: std::ops::RangeInclusive<f64> = 0.4..=2.5;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::model) struct Seasonality {
    cohorts: CohortBins,
    last_day: Day,
    /// The level of each block, most recent first, ending at `last_day`. The baseline is 1.
    levels: Vec<f64>,
}

impl Seasonality {
    pub fn new_uniform(histories: &[History], as_of: Day) -> Seasonality {
        let cohorts = CohortBins::new(histories, as_of);
        let blocks = ((as_of - cohorts.log_start) / BLOCK_DAYS + 1) as usize;
        Seasonality { cohorts, last_day: as_of, levels: vec![1.0; blocks.min(MAX_BLOCK_COUNT)] }
    }

    pub fn validate(&self) -> Result<(), ModelError> {
        check_range(
            "season.levels length",
            self.levels.len() as f64,
            1.0..=MAX_BLOCK_COUNT as f64,
        )?;
        for (block, &level) in self.levels.iter().enumerate() {
            check_range(&format!("season.levels[{block}]"), level, LEVEL_RANGE)?;
        }
        Ok(())
    }

    fn block_index(&self, day: Day) -> Option<usize> {
        let block = usize::try_from((self.last_day - day).div_euclid(BLOCK_DAYS)).ok()?;
        (block < self.levels.len()).then_some(block)
    }

    /// The measured level, or after `last_day` a forecast: the level at that time in earlier years,
    /// times what remains of the current residual.
    pub fn level_on(&self, day: Day) -> f64 {
        if day <= self.last_day {
            return self.block_index(day).map_or(1.0, |block| self.levels[block]);
        }
        let residual = |block: usize| {
            let middle = self.last_day - (BLOCK_DAYS * block as i32 + BLOCK_DAYS / 2);
            self.levels[block].ln() - self.ln_yearly_level(middle, 1)
        };
        let recent = self.levels.len().min(RECENT_BLOCK_COUNT);
        let mean_residual = (0..recent).map(residual).sum::<f64>() / recent as f64;
        let persistent = mean_residual / (1.0 + (mean_residual / SPIKE_THRESHOLD).powi(2));
        let days_ahead = day - self.last_day;
        let transient =
            (residual(0) - persistent) * (-f64::from(days_ahead) / TRANSIENT_DECAY_DAYS).exp();
        (self.ln_yearly_level(day, (days_ahead + 363) / 364) + persistent + transient).exp()
    }

    /// The mean log level at this time of year, at least `years_back` years earlier. It is shrunk
    /// towards zero, because a single year's peak may not recur.
    fn ln_yearly_level(&self, day: Day, years_back: i32) -> f64 {
        let blocks = (years_back..).map_while(|years| self.block_index(day - 364 * years));
        let (count, total) = blocks.fold((0.0, 0.0), |(count, total), block| {
            (count + 1.0, total + self.levels[block].ln())
        });
        total / (count + 0.4)
    }

    pub fn build_clock(&self, as_of: Day, calendar: &Calendar) -> ModelClock {
        let first = self.last_day - self.levels.len() as i32 * BLOCK_DAYS;
        let timeline = Timeline::new(first, as_of, calendar, |day| self.level_on(day));
        ModelClock { timeline, cohorts: Some(self.cohorts) }
    }

    /// Multiplies each level by the block's ratio of observed to expected repeat visits.
    pub fn update_levels(
        &mut self,
        unconstrained: &[f64],
        histories: &[History],
        calendar: &Calendar,
    ) {
        let (actual, expected) = self.count_repeat_visits(unconstrained, histories, calendar);
        let baseline: Vec<f64> =
            expected.iter().zip(&self.levels).map(|(expected, level)| expected / level).collect();
        let scale = actual.iter().sum::<f64>() / baseline.iter().sum::<f64>();
        if !(scale > 0.0 && scale.is_finite()) {
            return;
        }
        // Smoothing over neighbouring blocks, and a prior of this many visits, reduce noise.
        let prior_visits = 50.0;
        let smooth = |values: &[f64], block: usize| -> f64 {
            let neighbours = block.saturating_sub(1)..values.len().min(block + 2);
            neighbours
                .map(|other| if other == block { values[other] } else { 0.5 * values[other] })
                .sum()
        };
        for (block, level) in self.levels.iter_mut().enumerate() {
            let ratio = (smooth(&actual, block) + prior_visits)
                / (scale * smooth(&baseline, block) + prior_visits);
            *level = ratio.clamp(*LEVEL_RANGE.start(), *LEVEL_RANGE.end());
        }
    }

    /// The observed and the expected repeat visits on open days, by block.
    fn count_repeat_visits(
        &self,
        unconstrained: &[f64],
        histories: &[History],
        calendar: &Calendar,
    ) -> (Vec<f64>, Vec<f64>) {
        const MAX_AGE_TICKS: usize = 1500;
        let clock = self.build_clock(self.last_day, calendar);
        let tick = |day: Day| clock.timeline.tick_at(day);
        let max_age =
            ((tick(self.last_day) - tick(self.cohorts.log_start)) as usize).clamp(1, MAX_AGE_TICKS);
        let mut actual = vec![0.0; self.levels.len()];
        let mut arrivals = BTreeMap::<(i32, usize), f64>::new();
        for history in histories {
            let [first, repeats @ ..] = &history.visits[..] else { continue };
            let cohort = clock.cohort_index(history);
            *arrivals.entry((tick(first.day), cohort)).or_default() += 1.0;
            let open_day_visits = repeats.iter().filter(|visit| !calendar.is_closed(visit.day));
            open_day_visits
                .filter_map(|visit| self.block_index(visit.day))
                .for_each(|block| actual[block] += 1.0);
        }

        let classes = ClassGrid.build_classes(unconstrained);
        let shares = ClassGrid.compute_shares(unconstrained, &classes);
        let mut by_age = vec![vec![0.0; max_age + 1]; ClassGrid::COHORT_COUNT];
        for class in 0..CLASS_COUNT {
            let probabilities = classes[class].build_table(max_age).visit_probabilities();
            for (visits, shares) in by_age.iter_mut().zip(&shares) {
                add_scaled(&mut visits[1..], shares[class], &probabilities[1..]);
            }
        }
        let expected = |block: i32| -> f64 {
            let end = self.last_day - block * BLOCK_DAYS;
            let ticks = tick(end - BLOCK_DAYS) + 1..=tick(end);
            let expected_from_arrivals = |(&(first, cohort), customers): (&(i32, usize), &f64)| {
                let ages = ticks.clone().map(|tick| (tick - first).clamp(0, max_age as i32));
                customers * ages.map(|age| by_age[cohort][age as usize]).sum::<f64>()
            };
            arrivals.iter().map(expected_from_arrivals).sum()
        };
        (actual, (0..self.levels.len() as i32).map(expected).collect())
    }
}
