//! The model-free difference-in-differences regressions (Tables 3 and 4), and behaviour around a
//! reward (Web Appendix B).

mod matching;
mod outcome;
mod panel;
mod regression;

use rayon::prelude::*;
use serde::Serialize;

pub(super) use self::outcome::OutcomeExtractor;
pub use self::outcome::RegressionOutcome;
pub use self::panel::Specification;
use self::panel::{EFFECT_COLUMN, FIRST_CYCLE_COLUMN, MEMBER_COLUMN, Panel, PanelUnit};
use super::cohort::StudyCohort;
use super::design::{StudyDesign, build_cohort};
use super::{IntervalEstimate, LiftError, LiftSettings, VisitLog};

/// The results of the model-free regressions.
#[derive(Clone, Debug, Serialize)]
pub struct DescriptiveAnalysis {
    /// The regressions whose effect is identified by the data.
    pub regressions: Vec<Regression>,
    /// The number of members that have a control within the caliper.
    pub matched_members: usize,
    /// Behaviour around a reward; empty unless the log marks redemptions.
    pub reward_cycles: Vec<RewardCycle>,
}

/// The result of one regression.
#[derive(Clone, Debug, Serialize)]
pub struct Regression {
    /// The dependent variable.
    pub outcome: RegressionOutcome,
    /// The controls for differences between customers.
    pub specification: Specification,
    /// The coefficient of being an automatic member after the launch.
    pub effect: IntervalEstimate,
    /// The coefficient of being an automatic member; `None` if it is not identified, as with
    /// customer fixed effects.
    pub member: Option<IntervalEstimate>,
    /// The number of visits in the regression.
    pub observations: usize,
    /// R², or McFadden's pseudo-R² for a logit.
    pub r_squared: f64,
    /// The members' post-launch hiatus rate without the effect and with it.
    pub hiatus_rates: Option<[f64; 2]>,
}

/// A regression on the visits around a redeemed reward, with customer and week fixed effects.
#[derive(Clone, Debug, Serialize)]
pub struct RewardCycle {
    /// The dependent variable.
    pub outcome: RegressionOutcome,
    /// The coefficients from two visits before a reward visit to two visits after it.
    pub around_reward: Vec<Option<IntervalEstimate>>,
    /// The coefficient of being an automatic member after the launch.
    pub programme: Option<IntervalEstimate>,
    /// The number of visits in the regression.
    pub observations: usize,
}

impl DescriptiveAnalysis {
    /// Runs only the regressions, without fitting the hidden Markov model.
    pub fn from_log(
        log: &VisitLog,
        settings: &LiftSettings,
    ) -> Result<DescriptiveAnalysis, LiftError> {
        Ok(DescriptiveAnalysis::new(&build_cohort(log, settings, StudyDesign::Main)?, settings))
    }

    pub(super) fn new(cohort: &StudyCohort, settings: &LiftSettings) -> DescriptiveAnalysis {
        use {RegressionOutcome::*, Specification::*};
        let extractor = OutcomeExtractor { cohort, settings };
        let mut units = Vec::new();
        for (segment_index, groups) in cohort.segments.iter().enumerate() {
            units.extend(groups.subjects().enumerate().map(|(index, subject)| PanelUnit {
                subject,
                segment_index,
                is_member: index < groups.members.len(),
                match_count: 0,
            }));
        }
        matching::match_controls(&mut units, extractor);
        let has_rewards =
            units.iter().any(|unit| unit.subject.visits.iter().any(|visit| visit.used_reward));

        let (mut regressions, mut reward_cycles) = (Vec::new(), Vec::new());
        for outcome in [NetSpend, GrossSpend, DaysBetweenVisits, Hiatus] {
            let panel = Panel::new(&units, extractor, outcome);
            let run_regression = |specification| {
                let solution = panel.fit_specification(specification, false)?;
                Some(Regression {
                    outcome,
                    specification,
                    effect: solution.estimates[EFFECT_COLUMN]?,
                    member: solution.estimates[MEMBER_COLUMN],
                    observations: solution.observation_count,
                    r_squared: solution.r_squared,
                    hiatus_rates: solution.treated_rates,
                })
            };
            let specifications = [SegmentEffects, CustomerEffects, Matching].into_par_iter();
            // Few customers have more than one hiatus, so customer effects are not identified.
            let estimable = specifications
                .filter(|&specification| (outcome, specification) != (Hiatus, CustomerEffects));
            regressions.par_extend(estimable.filter_map(run_regression));
            if has_rewards && matches!(outcome, NetSpend | DaysBetweenVisits) {
                reward_cycles.extend(panel.fit_specification(CustomerEffects, true).map(
                    |solution| RewardCycle {
                        outcome,
                        around_reward: solution.estimates[FIRST_CYCLE_COLUMN..].to_vec(),
                        programme: solution.estimates[EFFECT_COLUMN],
                        observations: solution.observation_count,
                    },
                ));
            }
        }
        let matched_members =
            units.iter().filter(|unit| unit.is_member && unit.match_count > 0).count();
        DescriptiveAnalysis { regressions, matched_members, reward_cycles }
    }
}
