//! Computes the programme's effect on attrition and value from the fitted models (Tables 7 to 11).
//! Intervals come from draws of the parameters.

use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;
use rayon::prelude::*;
use serde::Serialize;
use statrs::statistics::Statistics;

use super::cohort::{CohortSegment, StudyCohort, Subject};
use super::estimate::weighted_mean;
use super::hmm::{
    DiscountedVisits, PeriodGrid, PrePostClass, PrePostModel, VisitValuation, fit_groups,
};
use super::{IntervalEstimate, LiftError, LiftSettings, LoggedVisit, MeanAndDeviation};
use crate::customer::Days;
use crate::model::HmmParameters;

/// The maximum horizon of the paper's Figure 4.
const MAX_HORIZON_YEARS: i32 = 10;

/// The programme's effect, overall and by segment.
#[derive(Clone, Debug, Serialize)]
pub struct LiftEffects {
    /// The effect over all automatic members in the cohort.
    pub overall: OverallEffect,
    /// The effect in each segment, in order of pre-launch visit count.
    pub segments: Vec<SegmentEffect>,
}

/// The effect over all segments. Values are per automatic member.
#[derive(Clone, Debug, Serialize)]
pub struct OverallEffect {
    /// The effect on value and dormancy, with segments weighted by member count.
    #[serde(flatten)]
    pub effect: ProgrammeEffect,
    /// The mean of the segments' lifts, weighted by member count. This is the paper's main result.
    pub mean_segment_lift: f64,
    /// The 95% interval of `mean_segment_lift`.
    pub mean_segment_lift_interval: [f64; 2],
    /// The revenue of a visit, used for every segment. It is 1 if the log has no amounts, so that
    /// values are visit counts.
    pub spend_per_visit: f64,
    /// The uplift if each segment is valued at its own mean spend (Web Appendix C).
    pub with_segment_spend: Uplift,
}

/// The programme's effect on one segment or on all of them.
#[derive(Clone, Debug, Serialize)]
pub struct ProgrammeEffect {
    /// The total change in value.
    #[serde(flatten)]
    pub total: Uplift,
    /// The change from the effect on dormancy alone (Table 10).
    pub attrition_only: Uplift,
    /// The change from the effect on the visit hazard alone (Table 11).
    pub frequency_only: Uplift,
    /// The members' probability of becoming dormant after a visit, with the programme.
    pub dormancy_rate: f64,
    /// The change in `dormancy_rate` that is due to the programme (Table 8).
    pub dormancy_effect: IntervalEstimate,
    /// The lift for horizons of 1 to 10 years (Figure 4).
    pub lift_by_year: Vec<f64>,
}

/// A change in customer value: the discounted revenue within the horizon, starting just after a
/// visit.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Uplift {
    /// The value without the programme.
    pub value_without: IntervalEstimate,
    /// The value with the programme minus `value_without`.
    pub change: IntervalEstimate,
    /// `change` divided by `value_without`.
    pub lift: f64,
    /// The 95% interval of `lift`.
    pub lift_interval: [f64; 2],
    /// The standard error of `lift`.
    pub lift_standard_error: f64,
}

/// The effect and the fitted parameters of one segment.
#[derive(Clone, Debug, Serialize)]
pub struct SegmentEffect {
    /// A label such as `7-9 visits`.
    pub name: String,
    /// The minimum and maximum pre-launch visit count.
    pub visits_before: [usize; 2],
    /// The number of automatic members.
    pub members: usize,
    /// The number of controls.
    pub controls: usize,
    /// The effect on value and dormancy.
    #[serde(flatten)]
    pub effect: ProgrammeEffect,
    /// The members' post-launch gross spend per period with a visit.
    pub spend: MeanAndDeviation,
    /// The uplift at this segment's own mean spend.
    pub with_segment_spend: Uplift,
    /// The members' pre-launch parameters minus the controls' (Table 7).
    pub balance: HmmParameterEstimates,
    /// The members' pre-launch parameters (Table A1).
    pub members_before: HmmParameterEstimates,
    /// The members' post-launch parameters (Table A1).
    pub members_after: HmmParameterEstimates,
    /// The controls' pre-launch parameters (Table A2).
    pub controls_before: HmmParameterEstimates,
    /// The controls' post-launch parameters (Table A2).
    pub controls_after: HmmParameterEstimates,
}

/// Estimates of [`HmmParameters`]. The hazard parameters are `None` for the one-visit segment
/// before the launch.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct HmmParameterEstimates {
    /// The probability of becoming dormant after a visit (θAD).
    pub dormancy_rate: IntervalEstimate,
    /// The probability per period that a dormant customer becomes active (θDA).
    pub return_rate: IntervalEstimate,
    /// The hazard in the first active period, as a share of `ceiling` (α).
    pub onset: Option<IntervalEstimate>,
    /// The limit of the hazard (p).
    pub ceiling: Option<IntervalEstimate>,
    /// The Weibull shape of the hazard's approach to `ceiling` (c).
    pub shape: Option<IntervalEstimate>,
}

impl HmmParameterEstimates {
    /// Returns the probability of a visit in active period `duration`, at the point estimates.
    pub fn compute_hazard(&self, duration: usize) -> Option<f64> {
        let parameters = HmmParameters {
            dormancy_rate: self.dormancy_rate.estimate,
            return_rate: self.return_rate.estimate,
            onset: self.onset?.estimate,
            ceiling: self.ceiling?.estimate,
            shape: self.shape?.estimate,
        };
        Some(parameters.hazard_at(duration))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum EstimationMode {
    /// The total and its decomposition into attrition and frequency.
    Full,
    /// Only the total, from half as many draws.
    TotalOnly,
    /// Like `TotalOnly`, with two latent classes in each group (Web Appendix A).
    Mixture,
}

/// Every segment's models. Index 0 is the point estimate, and later indices are parameter draws.
pub(super) struct ParameterDraws {
    segments: Vec<SegmentDraws>,
    spend_per_visit: f64,
}

struct SegmentDraws {
    member_count: f64,
    spend: MeanAndDeviation,
    /// For each draw, the members' classes and then the controls'.
    models: Vec<[Vec<PrePostClass>; 2]>,
    discounted_visits: Vec<DiscountedVisits>,
}

impl ParameterDraws {
    pub fn new(
        cohort: &StudyCohort,
        settings: &LiftSettings,
        mode: EstimationMode,
    ) -> Result<ParameterDraws, LiftError> {
        let periods = PeriodGrid::new(cohort, settings.period);
        let valuation =
            VisitValuation::new(settings.period, settings.horizon, settings.discount_rate);
        let draw_count =
            if mode == EstimationMode::Full { settings.draws } else { settings.draws / 2 };
        let draw_segment = |(index, segment): (usize, &CohortSegment)| -> Result<_, LiftError> {
            let fits = fit_groups(segment, periods, mode == EstimationMode::Mixture)
                .ok_or_else(|| LiftError::FitNotConverged { segment: segment.name() })?;
            let mut rng = Pcg64Mcg::seed_from_u64(settings.seed.wrapping_add((index as u64) << 32));
            let mut models = vec![fits.each_ref().map(|fit| fit.point_estimate())];
            models.extend(
                (0..draw_count).map(|_| fits.each_ref().map(|fit| fit.draw_classes(&mut rng))),
            );
            let discounted_visits =
                models.iter().map(|model| compute_class_visits(model, valuation, mode)).collect();
            let spend = MeanAndDeviation::from_values(collect_period_spends(
                segment.members.iter(),
                periods,
                settings,
            ));
            Ok(SegmentDraws {
                member_count: segment.members.len() as f64,
                spend,
                models,
                discounted_visits,
            })
        };
        let segments: Vec<_> = cohort.segments.par_iter().enumerate().map(draw_segment).collect();
        let observed = collect_period_spends(cohort.members(), periods, settings).mean();
        let spend_per_visit =
            settings.spend_per_visit.unwrap_or(if observed > 0.0 { observed } else { 1.0 });
        Ok(ParameterDraws {
            segments: segments.into_iter().collect::<Result<_, _>>()?,
            spend_per_visit,
        })
    }

    pub fn overall_uplift(&self) -> Uplift {
        estimate_uplift(&self.segments, |_| self.spend_per_visit, |visits| visits.with)
    }

    pub fn segment_uplifts(&self) -> impl Iterator<Item = Uplift> {
        let segment_uplift = |single_segment| {
            estimate_uplift(single_segment, |_| self.spend_per_visit, |visits| visits.with)
        };
        self.segments.chunks(1).map(segment_uplift)
    }

    /// Estimates `statistic(with, without)`, a function of the mean member's value with and without
    /// the programme.
    pub fn estimate_statistic(&self, statistic: impl Fn(f64, f64) -> f64) -> IntervalEstimate {
        estimate_value_statistic(
            &self.segments,
            &|_| self.spend_per_visit,
            |visits| visits.with,
            statistic,
        )
    }

    pub fn summarise_effects(&self, cohort: &StudyCohort, settings: &LiftSettings) -> LiftEffects {
        let by_year = |segment: &SegmentDraws| -> Vec<DiscountedVisits> {
            let horizons = (1..=MAX_HORIZON_YEARS).map(|years| Days(years * 52 * 7));
            let valuation =
                |horizon| VisitValuation::new(settings.period, horizon, settings.discount_rate);
            horizons
                .map(|days| {
                    compute_class_visits(
                        &segment.models[0],
                        valuation(days),
                        EstimationMode::TotalOnly,
                    )
                })
                .collect()
        };
        let by_year: Vec<_> = self.segments.iter().map(by_year).collect();
        let segments = cohort.segments.iter().enumerate().map(|(index, segment)| {
            let range = index..=index;
            let draws = &self.segments[index];
            let estimate_parameters = |select: fn([PrePostModel; 2]) -> HmmParameters| {
                let has_hazard = select(draws.homogeneous_models(0)).ceiling > 0.0;
                draws.estimate_parameters(has_hazard, |groups, field| field(select(groups)))
            };
            let members_before = estimate_parameters(|[members, _]| members.before);
            SegmentEffect {
                name: segment.name(),
                visits_before: segment.visit_range(),
                members: segment.members.len(),
                controls: segment.controls.len(),
                effect: self
                    .summarise_effect(&self.segments[range.clone()], &by_year[range.clone()]),
                spend: draws.spend,
                with_segment_spend: self.estimate_uplift_at_segment_spend(&self.segments[range]),
                balance: draws
                    .estimate_parameters(members_before.ceiling.is_some(), |groups, field| {
                        field(groups[0].before) - field(groups[1].before)
                    }),
                members_before,
                members_after: estimate_parameters(|[members, _]| members.after),
                controls_before: estimate_parameters(|[_, controls]| controls.before),
                controls_after: estimate_parameters(|[_, controls]| controls.after),
            }
        });
        let mean_lift = estimate_member_mean(&self.segments, |segment, draw| {
            segment.discounted_visits[draw].with / segment.discounted_visits[draw].without - 1.0
        });
        let overall = OverallEffect {
            effect: self.summarise_effect(&self.segments, &by_year),
            mean_segment_lift: mean_lift.estimate,
            mean_segment_lift_interval: mean_lift.interval,
            spend_per_visit: self.spend_per_visit,
            with_segment_spend: self.estimate_uplift_at_segment_spend(&self.segments),
        };
        LiftEffects { overall, segments: segments.collect() }
    }

    fn summarise_effect(
        &self,
        segments: &[SegmentDraws],
        by_year: &[Vec<DiscountedVisits>],
    ) -> ProgrammeEffect {
        let scenario = |visits| estimate_uplift(segments, |_| self.spend_per_visit, visits);
        let lift_in_year = |year: usize| {
            let total = |scenario: fn(&DiscountedVisits) -> f64| -> f64 {
                segments
                    .iter()
                    .zip(by_year)
                    .map(|(segment, years)| segment.member_count * scenario(&years[year]))
                    .sum()
            };
            total(|visits| visits.with) / total(|visits| visits.without) - 1.0
        };
        let dormancy_rate = estimate_member_mean(segments, |segment, draw| {
            segment.homogeneous_models(draw)[0].after.dormancy_rate
        });
        ProgrammeEffect {
            total: scenario(|visits| visits.with),
            attrition_only: scenario(|visits| visits.attrition_only),
            frequency_only: scenario(|visits| visits.frequency_only),
            dormancy_rate: dormancy_rate.estimate,
            dormancy_effect: estimate_member_mean(segments, |segment, draw| {
                let [members, controls] = segment.homogeneous_models(draw);
                members.dormancy_effect(&controls)
            }),
            lift_by_year: (0..MAX_HORIZON_YEARS as usize).map(lift_in_year).collect(),
        }
    }

    fn estimate_uplift_at_segment_spend(&self, segments: &[SegmentDraws]) -> Uplift {
        let spend = |segment: &SegmentDraws| match segment.spend.mean {
            mean if mean > 0.0 => mean,
            _ => self.spend_per_visit,
        };
        estimate_uplift(segments, spend, |visits| visits.with)
    }
}

type ParameterGetter = fn(HmmParameters) -> f64;

impl SegmentDraws {
    fn homogeneous_models(&self, draw: usize) -> [PrePostModel; 2] {
        self.models[draw].each_ref().map(|classes| classes[0].model)
    }

    fn estimate_parameters(
        &self,
        has_hazard: bool,
        statistic: impl Fn([PrePostModel; 2], ParameterGetter) -> f64,
    ) -> HmmParameterEstimates {
        let estimate = |field: ParameterGetter| {
            IntervalEstimate::from_draws(self.models.len() - 1, |draw| {
                statistic(self.homogeneous_models(draw), field)
            })
        };
        HmmParameterEstimates {
            dormancy_rate: estimate(|parameters| parameters.dormancy_rate),
            return_rate: estimate(|parameters| parameters.return_rate),
            onset: has_hazard.then(|| estimate(|parameters| parameters.onset)),
            ceiling: has_hazard.then(|| estimate(|parameters| parameters.ceiling)),
            shape: has_hazard.then(|| estimate(|parameters| parameters.shape)),
        }
    }
}

/// Each class of members is compared with the same class of controls.
fn compute_class_visits(
    [members, controls]: &[Vec<PrePostClass>; 2],
    valuation: VisitValuation,
    mode: EstimationMode,
) -> DiscountedVisits {
    if mode == EstimationMode::Full {
        return valuation.compute_visits(&members[0].model, &controls[0].model);
    }
    let mut total = DiscountedVisits::default();
    for (members, controls) in members.iter().zip(controls) {
        let visits = valuation.compute_total_visits(&members.model, &controls.model);
        total.with += members.share * visits.with;
        total.without += members.share * visits.without;
    }
    total
}

/// Returns the gross spend of each post-launch period that has a visit with an amount.
fn collect_period_spends<'a>(
    subjects: impl Iterator<Item = &'a Subject<'a>>,
    periods: PeriodGrid,
    settings: &LiftSettings,
) -> Vec<f64> {
    let adjusted_spend = |visit: &LoggedVisit| {
        Some(settings.adjust_to_latest_prices(visit.day, visit.gross_spend()?))
    };
    let spends = subjects.flat_map(|subject| periods.group_by_period(subject.post_launch_visits()));
    spends.filter_map(|run| run.iter().filter_map(adjusted_spend).reduce(|a, b| a + b)).collect()
}

/// Estimates the mean of `statistic(segment, draw)` over segments, weighted by member count.
fn estimate_member_mean(
    segments: &[SegmentDraws],
    statistic: impl Fn(&SegmentDraws, usize) -> f64,
) -> IntervalEstimate {
    IntervalEstimate::from_draws(segments[0].models.len() - 1, |draw| {
        weighted_mean(
            segments.iter().map(|segment| (statistic(segment, draw), segment.member_count)),
        )
    })
}

/// Estimates `statistic` of the mean member's value in `scenario` and without the programme.
fn estimate_value_statistic(
    segments: &[SegmentDraws],
    spend: &dyn Fn(&SegmentDraws) -> f64,
    scenario: fn(&DiscountedVisits) -> f64,
    statistic: impl Fn(f64, f64) -> f64,
) -> IntervalEstimate {
    IntervalEstimate::from_draws(segments[0].models.len() - 1, |draw| {
        let value = |scenario: fn(&DiscountedVisits) -> f64| {
            weighted_mean(segments.iter().map(|segment| {
                (spend(segment) * scenario(&segment.discounted_visits[draw]), segment.member_count)
            }))
        };
        statistic(value(scenario), value(|visits| visits.without))
    })
}

fn estimate_uplift(
    segments: &[SegmentDraws],
    spend: impl Fn(&SegmentDraws) -> f64,
    scenario: fn(&DiscountedVisits) -> f64,
) -> Uplift {
    let lift =
        estimate_value_statistic(segments, &spend, scenario, |with, without| with / without - 1.0);
    Uplift {
        value_without: estimate_value_statistic(segments, &spend, scenario, |_, without| without),
        change: estimate_value_statistic(segments, &spend, scenario, |with, without| {
            with - without
        }),
        lift: lift.estimate,
        lift_interval: lift.interval,
        lift_standard_error: lift.standard_error,
    }
}
