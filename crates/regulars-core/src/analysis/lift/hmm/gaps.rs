//! The likelihood of gaps between visits: before the launch, after it, and across it.

use hashbrown::HashMap;

use super::parameters::{PrePostModel, tabulate_hazards};
use crate::analysis::lift::LoggedVisit;
use crate::analysis::lift::cohort::{StudyCohort, Subject};
use crate::customer::{Calendar, Day, Days};
use crate::model::GapTable;

/// Periods of open days, numbered from 0 at the launch.
#[derive(Clone, Copy)]
pub struct PeriodGrid<'a> {
    calendar: &'a Calendar,
    launch: Day,
    period_days: i32,
    /// The index of the last period that the log covers completely.
    last_period: i32,
}

impl<'a> PeriodGrid<'a> {
    pub fn new(cohort: &StudyCohort<'a>, Days(period_days): Days) -> PeriodGrid<'a> {
        let (calendar, launch) = (cohort.calendar, cohort.launch);
        let last_period =
            calendar.count_open_days_between(launch - 1, cohort.last_day) / period_days - 1;
        PeriodGrid { calendar, launch, period_days, last_period }
    }

    /// Returns the same grid, ending at the launch.
    pub fn truncate_at_launch(self) -> PeriodGrid<'a> {
        PeriodGrid { last_period: -1, ..self }
    }

    fn period_index(&self, day: Day) -> i32 {
        let open_days = self.calendar.count_open_days_between(self.launch - 1, day) - 1;
        // A visit on a closed day must not move to the other side of the launch.
        (if day < self.launch { open_days } else { open_days.max(0) }).div_euclid(self.period_days)
    }

    /// Groups consecutive visits that fall in the same period.
    pub fn group_by_period<'v>(
        &self,
        visits: &'v [LoggedVisit],
    ) -> impl Iterator<Item = &'v [LoggedVisit]> {
        visits.chunk_by(|a, b| self.period_index(a.day) == self.period_index(b.day))
    }

    fn extract_gaps(&self, visits: &[LoggedVisit]) -> impl Iterator<Item = InterVisitGap> {
        let periods = self.group_by_period(visits).map(|run| self.period_index(run[0].day));
        let mut periods = periods.take_while(|&period| period <= self.last_period).peekable();
        std::iter::from_fn(move || {
            let (start, end) = (periods.next()?, periods.peek().copied());
            let (is_completed, end) = (end.is_some(), end.unwrap_or(self.last_period));
            let (phase, periods, pre_launch_periods) = match (start < 0, end < 0) {
                (true, true) => (LaunchPhase::Before, end - start, 0),
                (true, false) => (LaunchPhase::Across, end + 1, -1 - start),
                (false, _) => (LaunchPhase::After, end - start, 0),
            };
            Some(InterVisitGap {
                phase,
                periods: periods as usize,
                pre_launch_periods: pre_launch_periods as usize,
                is_completed,
            })
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum LaunchPhase {
    Before,
    After,
    Across,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct InterVisitGap {
    phase: LaunchPhase,
    /// The gap's length. For a gap across the launch, only the periods from the launch on.
    periods: usize,
    /// `true` if a visit ended the gap, `false` if it is censored by the end of the log.
    is_completed: bool,
    /// For a gap across the launch, the periods before the launch; otherwise 0.
    pre_launch_periods: usize,
}

/// The gaps of a group of customers, deduplicated so that each probability is computed once.
pub struct GapSet {
    /// Sorted.
    distinct: Vec<InterVisitGap>,
    /// Each customer's weight and the indices of their gaps in `distinct`.
    pub customers: Vec<(f64, Vec<u32>)>,
    /// The maximum number of periods that a gap has before the launch, and after it.
    max_periods: [usize; 2],
}

impl GapSet {
    /// Weights are scaled to sum to the effective sample size, so that unequal weights increase the
    /// standard errors.
    pub fn new<'a>(subjects: impl Iterator<Item = &'a Subject<'a>>, periods: PeriodGrid) -> GapSet {
        let mut id_by_gap: HashMap<InterVisitGap, u32> = HashMap::new();
        let mut customers = Vec::new();
        for subject in subjects {
            let gap_id = |gap| {
                let next_id = id_by_gap.len() as u32;
                *id_by_gap.entry(gap).or_insert(next_id)
            };
            let gap_ids: Vec<u32> = periods.extract_gaps(subject.visits).map(gap_id).collect();
            customers.push((subject.weight, gap_ids));
        }
        let mut distinct: Vec<InterVisitGap> = id_by_gap.keys().copied().collect();
        distinct.sort_unstable();
        let mut gap_indices = vec![0; distinct.len()];
        distinct
            .iter()
            .zip(0..)
            .for_each(|(gap, gap_index)| gap_indices[id_by_gap[gap] as usize] = gap_index);

        let sum_weight_powers =
            |exponent| customers.iter().map(|(weight, _)| weight.powi(exponent)).sum::<f64>();
        let scale = sum_weight_powers(1) / sum_weight_powers(2);
        for (weight, gap_ids) in &mut customers {
            *weight *= scale;
            gap_ids.iter_mut().for_each(|gap_id| *gap_id = gap_indices[*gap_id as usize]);
        }
        let max_periods = distinct.iter().fold([0, 0], |[before, after], gap| match gap.phase {
            LaunchPhase::Before => [before.max(gap.periods), after],
            _ => [before.max(gap.pre_launch_periods), after.max(gap.periods)],
        });
        GapSet { distinct, customers, max_periods }
    }

    pub fn distinct_count(&self) -> usize {
        self.distinct.len()
    }

    /// Returns the total weight of each distinct gap.
    pub fn histogram(&self) -> Vec<f64> {
        let mut histogram = vec![0.0; self.distinct.len()];
        for (weight, gap_indices) in &self.customers {
            gap_indices.iter().for_each(|&gap_index| histogram[gap_index as usize] += weight);
        }
        histogram
    }

    pub fn has_pre_launch_gaps(&self) -> bool {
        self.distinct.iter().any(|gap| gap.phase == LaunchPhase::Before)
    }

    /// The median of the completed gaps that began after the launch, or 4 without any.
    pub fn median_gap_periods(&self) -> f64 {
        let weighted = self.distinct.iter().zip(self.histogram());
        let completed_gaps: Vec<_> = weighted
            .filter(|(gap, _)| gap.phase == LaunchPhase::After && gap.is_completed)
            .collect();
        let mut remaining_weight =
            completed_gaps.iter().map(|(_, weight)| weight).sum::<f64>() / 2.0;
        let median = completed_gaps.iter().find(|(_, weight)| {
            remaining_weight -= weight;
            remaining_weight <= 0.0
        });
        median.map_or(4.0, |(gap, _)| gap.periods as f64)
    }

    /// Returns the log probability of each distinct gap.
    pub fn compute_log_probabilities(
        &self,
        PrePostModel { before, after }: &PrePostModel,
    ) -> Vec<f64> {
        let [max_before, max_after] = self.max_periods;
        let hazards_before = tabulate_hazards(before, max_before);
        let hazards_after = tabulate_hazards(after, max_before + max_after + 1);
        let build_table = |dormancy_rate, hazards: &[f64], periods| {
            GapTable::new(dormancy_rate, after.return_rate, |duration| hazards[duration], periods)
        };
        let table_before = build_table(before.dormancy_rate, &hazards_before, max_before);
        let table_after = build_table(after.dormancy_rate, &hazards_after, max_after);

        let first_across = self.distinct.partition_point(|gap| gap.phase < LaunchPhase::Across);
        let (within, across) = self.distinct.split_at(first_across);
        let mut probabilities = Vec::with_capacity(self.distinct.len());
        probabilities.extend(within.iter().map(|gap| {
            let table = if gap.phase == LaunchPhase::Before { &table_before } else { &table_after };
            gap_probability(table, gap.periods, gap.is_completed)
        }));

        let never_dormant = build_table(0.0, &hazards_before, max_before);
        let mut crossing = LaunchCrossing {
            dormancy_rate: before.dormancy_rate,
            return_rate: after.return_rate,
            hazards: &hazards_after,
            from_dormant: build_table(1.0, &hazards_after, max_after + 1),
            survival: (0..=max_before).map(|d| never_dormant.survival_at(d)).collect(),
            elapsed_periods: 0,
        };
        for gaps in
            across.chunk_by(|a, b| (a.periods, a.is_completed) == (b.periods, b.is_completed))
        {
            crossing.push_probabilities(gaps, &mut probabilities);
        }
        probabilities
            .iter_mut()
            .for_each(|probability| *probability = probability.max(f64::MIN_POSITIVE).ln());
        probabilities
    }
}

fn gap_probability(table: &GapTable, periods: usize, is_completed: bool) -> f64 {
    if is_completed { table.mass_at(periods) } else { table.survival_at(periods) }
}

/// Computes the probabilities of gaps across the launch. The visit that starts such a gap uses the
/// pre-launch dormancy rate. At the launch the hazard function changes, and the active duration
/// continues. The sum over the period in which a dormant customer became active is a first-order
/// recurrence in `pre_launch_periods`.
struct LaunchCrossing<'a> {
    dormancy_rate: f64,
    return_rate: f64,
    hazards: &'a [f64],
    /// The gap distribution of a customer who is dormant in the first period.
    from_dormant: GapTable,
    /// Indexed by active duration at the launch: the probability of no visit in the first
    /// `elapsed_periods` after it.
    survival: Vec<f64>,
    elapsed_periods: usize,
}

impl LaunchCrossing<'_> {
    /// `gaps` must differ only in `pre_launch_periods`, and end no earlier than those of the
    /// previous call.
    fn push_probabilities(&mut self, gaps: &[InterVisitGap], probabilities: &mut Vec<f64>) {
        let InterVisitGap { periods, is_completed, .. } = gaps[0];
        while self.elapsed_periods + 1 < periods {
            self.elapsed_periods += 1;
            let hazards = &self.hazards[self.elapsed_periods..];
            self.survival
                .iter_mut()
                .zip(hazards)
                .for_each(|(probability, hazard)| *probability *= 1.0 - hazard);
        }
        let if_active = |duration: usize| {
            let hazard = self.hazards[duration + periods];
            self.survival[duration] * if is_completed { hazard } else { 1.0 - hazard }
        };
        let (mut pre_launch_periods, mut if_dormant) =
            (1, gap_probability(&self.from_dormant, periods + 1, is_completed));
        for gap in gaps {
            while pre_launch_periods < gap.pre_launch_periods {
                if_dormant = (1.0 - self.return_rate) * if_dormant
                    + self.return_rate * if_active(pre_launch_periods);
                pre_launch_periods += 1;
            }
            let if_dormant = match gap.pre_launch_periods {
                0 => gap_probability(&self.from_dormant, periods, is_completed),
                _ => if_dormant,
            };
            let stays_active = 1.0 - self.dormancy_rate;
            probabilities.push(
                stays_active * if_active(gap.pre_launch_periods) + self.dormancy_rate * if_dormant,
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::HmmParameters;

    /// The paper's equation 4, summed over every allowed path.
    fn enumerate_paths(model: &PrePostModel, gap: InterVisitGap) -> f64 {
        let total = gap.pre_launch_periods + gap.periods;
        let (dormancy_rate, return_rate) = (model.before.dormancy_rate, model.after.return_rate);
        let path = |dormant_periods: usize| {
            let entry = match dormant_periods {
                0 => 1.0 - dormancy_rate,
                n if n == total => {
                    dormancy_rate
                        * (1.0 - return_rate).powi(n as i32 - 1)
                        * f64::from(!gap.is_completed)
                }
                n => dormancy_rate * (1.0 - return_rate).powi(n as i32 - 1) * return_rate,
            };
            (dormant_periods + 1..=total).fold(entry, |probability, period| {
                let phase_parameters =
                    if period <= gap.pre_launch_periods { model.before } else { model.after };
                let hazard = phase_parameters.hazard_at(period - dormant_periods);
                probability
                    * if period == total && gap.is_completed { hazard } else { 1.0 - hazard }
            })
        };
        (0..=total).map(path).sum()
    }

    #[test]
    fn launch_crossing_probabilities_match_path_enumeration() {
        let phase_parameters = |dormancy_rate, onset, ceiling, shape| HmmParameters {
            dormancy_rate,
            return_rate: 0.07,
            onset,
            ceiling,
            shape,
        };
        let mut distinct = Vec::new();
        for periods in [1, 2, 5, 19] {
            for is_completed in [false, true] {
                let gap = |pre_launch_periods| InterVisitGap {
                    phase: LaunchPhase::Across,
                    periods,
                    is_completed,
                    pre_launch_periods,
                };
                distinct.extend([0, 1, 2, 7, 12].map(gap));
            }
        }
        let gaps = GapSet { distinct, customers: Vec::new(), max_periods: [12, 19] };
        for ceiling in [0.0, 0.3] {
            let (before, after) =
                (phase_parameters(0.4, 0.02, ceiling, 3.0), phase_parameters(0.1, 0.1, 0.2, 1.7));
            let model = PrePostModel { before, after };
            for (&gap, actual) in gaps.distinct.iter().zip(gaps.compute_log_probabilities(&model)) {
                assert!((actual - enumerate_paths(&model, gap).ln()).abs() < 1e-12, "{gap:?}");
            }
        }
    }
}
