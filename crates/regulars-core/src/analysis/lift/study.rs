//! Runs a complete study: the main estimate, the robustness checks and the warnings.

use serde::Serialize;

use super::cohort::StudyCohort;
use super::design::{StudyDesign, build_cohort};
use super::effects::{EstimationMode, ParameterDraws};
use super::{
    CohortSummary, DescriptiveAnalysis, LiftEffects, LiftError, LiftSettings, Profit, Uplift,
    VisitLog,
};
use crate::customer::Day;

const YEAR_DAYS: i32 = 52 * 7;

/// The complete result of a lift study. It serialises to the output of `lift --format json`.
#[derive(Clone, Debug, Serialize)]
pub struct LiftStudy {
    /// The settings that were used.
    pub settings: LiftSettings,
    /// The day of the cohort's first visit.
    pub first_day: Day,
    /// The last day of the log.
    pub last_day: Day,
    /// The main estimate.
    #[serde(flatten)]
    pub effects: LiftEffects,
    /// The effect on profit; `None` unless the settings have a margin.
    pub profit: Option<Profit>,
    /// The lift under other assumptions.
    pub checks: RobustnessChecks,
    /// Limitations of this result, as sentences for the report.
    pub warnings: Vec<String>,
    /// Summary statistics of the cohort.
    pub summary: CohortSummary,
    /// The model-free regressions.
    pub descriptive: DescriptiveAnalysis,
}

/// Estimates of the lift under other assumptions.
#[derive(Clone, Debug, Serialize)]
pub struct RobustnessChecks {
    /// With the paper's controls, which overestimates the lift if customers join during a visit.
    pub without_later_joiners: RobustnessCheck,
    /// Assuming that customers with a higher latent visit rate were more likely to be members.
    pub hidden_selection: RobustnessCheck,
    /// With two latent classes in each group of each segment (Web Appendix A).
    pub mixture: RobustnessCheck,
    /// With a placebo launch before the real one. The lift should be zero.
    pub placebo: RobustnessCheck,
    /// The day of the placebo launch.
    pub placebo_launch: Day,
}

/// The result of one robustness check.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum RobustnessCheck {
    /// The check was run.
    Done {
        /// The uplift over all segments.
        #[serde(flatten)]
        overall: Uplift,
        /// Each segment's name and uplift.
        segments: Vec<(String, Uplift)>,
    },
    /// The check could not be run on this log.
    Skipped {
        /// The reason.
        skipped: String,
    },
}

impl RobustnessCheck {
    /// Returns the uplift over all segments, or `None` if the check was skipped.
    pub fn overall(&self) -> Option<&Uplift> {
        match self {
            RobustnessCheck::Done { overall, .. } => Some(overall),
            RobustnessCheck::Skipped { .. } => None,
        }
    }

    fn run(
        cohort: &StudyCohort,
        settings: &LiftSettings,
        mode: EstimationMode,
    ) -> Result<RobustnessCheck, LiftError> {
        let draws = ParameterDraws::new(cohort, settings, mode)?;
        let names = cohort.segments.iter().map(|segment| segment.name());
        Ok(RobustnessCheck::Done {
            overall: draws.overall_uplift(),
            segments: names.zip(draws.segment_uplifts()).collect(),
        })
    }
}

/// Computes only the main estimate, without the regressions and checks of a [`LiftStudy`].
pub fn estimate_effects(log: &VisitLog, settings: &LiftSettings) -> Result<LiftEffects, LiftError> {
    settings.validate()?;
    let cohort = build_cohort(log, settings, StudyDesign::Main)?;
    Ok(ParameterDraws::new(&cohort, settings, EstimationMode::Full)?
        .summarise_effects(&cohort, settings))
}

impl LiftStudy {
    /// Runs the study. `on_stage` is called with a description of each stage as it starts.
    pub fn new(
        log: &VisitLog,
        settings: &LiftSettings,
        mut on_stage: impl FnMut(&'static str),
    ) -> Result<LiftStudy, LiftError> {
        settings.validate()?;
        on_stage("fitting the model");
        let cohort = build_cohort(log, settings, StudyDesign::Main)?;
        let draws = ParameterDraws::new(&cohort, settings, EstimationMode::Full)?;
        on_stage("running the regressions");
        let summary = CohortSummary::new(log, &cohort, settings);
        let descriptive = DescriptiveAnalysis::new(&cohort, settings);
        on_stage("running the robustness checks");
        let mut study = LiftStudy {
            settings: settings.clone(),
            first_day: cohort.first_day,
            last_day: cohort.last_day,
            effects: draws.summarise_effects(&cohort, settings),
            profit: Profit::new(&draws, settings),
            checks: RobustnessChecks::new(log, &cohort, settings),
            warnings: Vec::new(),
            summary,
            descriptive,
        };
        study.warnings = study.collect_warnings();
        Ok(study)
    }

    /// Returns the placebo lift if its 95% interval excludes zero.
    pub fn placebo_drift(&self) -> Option<f64> {
        let placebo = self.checks.placebo.overall()?;
        placebo.change.excludes_zero().then_some(placebo.lift)
    }

    /// Returns the lift under hidden selection if the main lift is significantly positive and that
    /// one is not.
    pub fn lift_under_hidden_selection(&self) -> Option<f64> {
        let other = self.checks.hidden_selection.overall()?;
        let is_gain = |uplift: &Uplift| uplift.lift_interval[0] > 0.0;
        (is_gain(&self.effects.overall.effect.total) && !is_gain(other)).then_some(other.lift)
    }

    fn collect_warnings(&self) -> Vec<String> {
        let percent = |share: f64| format!("{:.0}%", share * 100.0);
        let coverage = &self.summary.coverage;
        let mut warnings = Vec::new();
        if let Some(drift) = self.placebo_drift() {
            warnings.push(format!(
                "The groups were already drifting apart: a pretended launch on {} shows a lift of \
                 {}. That much of the result may not be the programme's doing.",
                self.checks.placebo_launch,
                percent(drift)
            ));
        }
        if let Some(lift) = self.lift_under_hidden_selection() {
            warnings.push(format!(
                "The gain is not clear on every reading. If keener people were likelier to sign up, \
                 the lift is nearer {}, and may be none.",
                percent(lift)
            ));
        }
        let days_since = self.last_day - self.settings.launch + 1;
        if days_since < YEAR_DAYS {
            warnings.push(format!(
                "Only {} weeks have passed since the launch, so most of the value is projected, \
                 and a slower customer is hard to tell from a dormant one.",
                days_since / 7
            ));
        }
        if coverage.control_visits_as_members > 0.1 {
            warnings.push(format!(
                "{} of the controls' visits since the launch were made after they too had joined. \
                 If the programme works for them, the lift is understated.",
                percent(coverage.control_visits_as_members)
            ));
        }
        if coverage.visits_merged > 0.2 {
            warnings.push(format!(
                "{} of members' visits share a period with another and count once, which hides \
                 part of any change in frequency. Use a shorter --period.",
                percent(coverage.visits_merged)
            ));
        }
        if coverage.unmatched_members > coverage.members / 10 {
            warnings.push(format!(
                "{} ids in the member list match no customer. If they are in the log under other \
                 ids, they are being counted as controls.",
                coverage.unmatched_members
            ));
        }
        if self.summary.groups[0].net_spend.mean.is_nan() && self.settings.spend_per_visit.is_none()
        {
            warnings.push(
                "The log has no amounts, so values are in visits. Give --spend-per-visit for money."
                    .into(),
            );
        }
        warnings
    }
}

impl RobustnessChecks {
    fn new(log: &VisitLog, cohort: &StudyCohort, settings: &LiftSettings) -> RobustnessChecks {
        let skipped = |error: LiftError| RobustnessCheck::Skipped { skipped: error.to_string() };
        let with_design = |design| {
            let cohort = build_cohort(log, settings, design);
            let check = cohort.and_then(|cohort| {
                RobustnessCheck::run(&cohort, settings, EstimationMode::TotalOnly)
            });
            check.unwrap_or_else(skipped)
        };
        let halfway = (cohort.launch - cohort.first_day) / 2;
        let placebo_launch = settings.placebo.unwrap_or(cohort.launch - halfway.min(YEAR_DAYS));
        RobustnessChecks {
            without_later_joiners: match cohort.controls().any(|control| control.joined.is_some()) {
                true => with_design(StudyDesign::WithoutLaterJoiners),
                false => {
                    RobustnessCheck::Skipped { skipped: "nobody in the cohort joined later".into() }
                }
            },
            hidden_selection: with_design(StudyDesign::HiddenSelection),
            mixture: RobustnessCheck::run(cohort, settings, EstimationMode::Mixture)
                .unwrap_or_else(skipped),
            placebo: with_design(StudyDesign::Placebo(placebo_launch)),
            placebo_launch,
        }
    }
}
