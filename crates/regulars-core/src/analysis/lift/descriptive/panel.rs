//! The observations of one outcome, stored contiguously because each regression makes many passes
//! over them.

use serde::Serialize;

use super::outcome::{OutcomeExtractor, RegressionOutcome};
use super::regression::{ObservationCluster, RegressionFamily, RegressionFit, RegressionProblem};
use crate::analysis::lift::LoggedVisit;
use crate::analysis::lift::cohort::Subject;
use crate::customer::Day;

/// The number of visits on each side of a reward that have an indicator column.
const CYCLE_RADIUS: usize = 2;
const CYCLE_LENGTH: usize = 2 * CYCLE_RADIUS + 1;

/// Column layout: these, then a pre-launch and a post-launch column per segment, then the weeks.
pub const EFFECT_COLUMN: usize = 0;
pub const MEMBER_COLUMN: usize = 1;
pub const FIRST_CYCLE_COLUMN: usize = 2;
const FIRST_SEGMENT_COLUMN: usize = FIRST_CYCLE_COLUMN + CYCLE_LENGTH;

/// How a regression controls for differences between customers (equations 1 to 3). All
/// specifications have week fixed effects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Specification {
    /// Fixed effects for each segment, before and after the launch.
    SegmentEffects,
    /// Fixed effects for each customer.
    CustomerEffects,
    /// Members and their propensity-matched controls only.
    Matching,
}

/// A customer in a regression.
#[derive(Clone, Copy)]
pub struct PanelUnit<'a> {
    pub subject: &'a Subject<'a>,
    pub segment_index: usize,
    pub is_member: bool,
    /// 1 for a matched member; for a control, the number of members matched to it.
    pub match_count: u32,
}

pub struct Panel<'a> {
    units: &'a [PanelUnit<'a>],
    outcome: RegressionOutcome,
    observations: Vec<PanelObservation>,
    /// The index of each unit's first observation, followed by the total count.
    unit_offsets: Vec<usize>,
    first_week_column: usize,
    column_count: usize,
}

struct PanelObservation {
    value: f64,
    week: u32,
    is_post_launch: bool,
    /// One bit per position in the reward cycle, set if the visit is at that position.
    cycle_bits: u8,
}

impl<'a> Panel<'a> {
    pub fn new(
        units: &'a [PanelUnit<'a>],
        extractor: OutcomeExtractor,
        outcome: RegressionOutcome,
    ) -> Panel<'a> {
        let cohort = extractor.cohort;
        // Weeks are counted from the launch, so that no week spans it.
        let weeks_from_launch = |day: Day| (day - cohort.launch).div_euclid(7);
        let week_index =
            |day| (weeks_from_launch(day) - weeks_from_launch(cohort.first_day)) as u32;
        let (mut observations, mut unit_offsets) = (Vec::new(), vec![0]);
        for PanelUnit { subject, .. } in units {
            let reward_bit = |index| {
                subject
                    .visits
                    .get(index)
                    .map_or(0, |visit: &LoggedVisit| u8::from(visit.used_reward))
            };
            let mut cycle_bits =
                (0..CYCLE_RADIUS).fold(0, |cycle_bits, index| cycle_bits << 1 | reward_bit(index));
            for (index, visit) in subject.visits.iter().enumerate() {
                cycle_bits =
                    (cycle_bits << 1 | reward_bit(index + CYCLE_RADIUS)) % (1 << CYCLE_LENGTH);
                if let Some(value) = extractor.extract_outcome(outcome, subject, index) {
                    let is_post_launch = index >= subject.pre_launch_count;
                    observations.push(PanelObservation {
                        value,
                        week: week_index(visit.day),
                        is_post_launch,
                        cycle_bits,
                    });
                }
            }
            unit_offsets.push(observations.len());
        }
        let first_week_column = FIRST_SEGMENT_COLUMN + 2 * cohort.segments.len();
        let column_count = first_week_column + week_index(cohort.last_day) as usize + 1;
        Panel { units, outcome, observations, unit_offsets, first_week_column, column_count }
    }

    pub fn fit_specification(
        &self,
        specification: Specification,
        with_cycle: bool,
    ) -> Option<RegressionFit> {
        let family = match (self.outcome, specification) {
            (RegressionOutcome::Hiatus, _) => RegressionFamily::Logit,
            (_, Specification::CustomerEffects) => RegressionFamily::Within,
            _ => RegressionFamily::Linear,
        };
        let fill_cluster = |index: usize, cluster: &mut ObservationCluster| {
            let PanelUnit { subject, segment_index, is_member, match_count } = self.units[index];
            cluster.weight = match specification {
                Specification::Matching if match_count == 0 => return,
                Specification::Matching => match_count.into(),
                _ => subject.weight,
            };
            for observation in
                &self.observations[self.unit_offsets[index]..self.unit_offsets[index + 1]]
            {
                cluster.push_term(EFFECT_COLUMN, (is_member && observation.is_post_launch).into());
                cluster.push_term(
                    MEMBER_COLUMN,
                    (is_member && family != RegressionFamily::Within).into(),
                );
                if with_cycle && observation.cycle_bits != 0 {
                    for bit in 0..CYCLE_LENGTH {
                        cluster.push_term(
                            FIRST_CYCLE_COLUMN + bit,
                            (observation.cycle_bits >> bit & 1).into(),
                        );
                    }
                }
                // Segment 0 is the reference category, absorbed by the week effects.
                if specification == Specification::SegmentEffects && segment_index > 0 {
                    cluster.push_term(
                        FIRST_SEGMENT_COLUMN
                            + 2 * segment_index
                            + usize::from(observation.is_post_launch),
                        1.0,
                    );
                }
                cluster.push_term(self.first_week_column + observation.week as usize, 1.0);
                cluster.finish_row(observation.value);
            }
        };
        let reported_column_count =
            if with_cycle { FIRST_SEGMENT_COLUMN } else { FIRST_CYCLE_COLUMN };
        RegressionProblem {
            family,
            column_count: self.column_count,
            reported_column_count,
            cluster_count: self.units.len(),
            fill_cluster,
        }
        .fit()
    }
}
