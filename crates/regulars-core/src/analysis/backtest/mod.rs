//! Fits the models up to a cutoff, then evaluates forecasts, alerts and tiers on the holdout.
//!
//! Every forecast comes from the engine's [`Scorer`], as in `score` and in the service.

mod accuracy;
mod alerts;
mod baselines;
mod curves;
mod error;
mod holdout;
mod pareto;
mod tiers;

use serde::Serialize;

use self::accuracy::HoldoutPrediction;
pub use self::accuracy::{ForecastAccuracy, ForecastEvaluation};
pub use self::alerts::{AlertComparison, AlertOutcomes, AlertReplay};
pub use self::curves::{CalibrationBin, FrequencyBin, WeeklyVisits};
pub use self::error::BacktestError;
use self::holdout::HoldoutSplit;
pub use self::pareto::ParetoFit;
pub use self::tiers::{ConfusionMatrix, GroupTiers, TierEvaluation, TierRates, TierShare};
use crate::customer::{Day, Days};
use crate::engine::{CustomerBase, EngineSettings, ModelSnapshot, Score, Scorer};
use crate::model::{FitError, ModelKind, ModelSettings};

/// The dates that split a log into a calibration period and a holdout period.
#[derive(Clone, Copy, Debug)]
pub struct BacktestWindow {
    /// The last day of the calibration period, on which the models are fitted.
    pub cutoff: Day,
    /// The last day of the holdout period.
    pub end: Day,
    /// An alert counts as correct if no visit follows within this duration. The default is half the
    /// holdout, up to 90 days.
    pub follow_up: Option<Days>,
}

/// The result of `regulars backtest`.
#[derive(Debug, Serialize)]
pub struct BacktestReport {
    /// The day of the log's first visit.
    pub first_day: Day,
    /// The last day of the calibration period.
    pub cutoff: Day,
    /// The last day of the holdout period.
    pub end: Day,
    /// The length of the holdout period.
    pub holdout_days: i32,
    /// The model used for `alerts`, `tiers`, `calibration`, `by_frequency` and `weeks`.
    pub model: ModelKind,
    /// The number of customers with a visit up to the cutoff.
    pub known_customers: usize,
    /// The number of customers whose first visit is in the holdout.
    pub new_customers: usize,
    /// The accuracy of each fitted model.
    pub models: Vec<ForecastEvaluation>,
    /// The other models that could not be fitted, each with its error message.
    pub unfitted: Vec<(ModelKind, String)>,
    /// The accuracy of each naive baseline.
    pub baselines: Vec<ForecastEvaluation>,
    /// `None` if the holdout is too short for any follow-up.
    pub alerts: Option<AlertReplay>,
    /// Predicted tiers against actual tiers.
    pub tiers: TierEvaluation,
    /// The calibration curve of `p_visit`, without empty bins.
    pub calibration: Vec<CalibrationBin>,
    /// Holdout visits by the number of repeat visits up to the cutoff, without empty bins.
    pub by_frequency: Vec<FrequencyBin>,
    /// Actual and predicted visits for each whole week.
    pub weeks: Vec<WeeklyVisits>,
    /// `None` if Pareto/NBD could not be fitted.
    pub pareto_nbd: Option<ParetoFit>,
}

impl BacktestReport {
    /// Runs the backtest. `report_progress` is called with the name of each stage as it starts.
    pub fn run(
        base: &CustomerBase,
        settings: &EngineSettings,
        window: BacktestWindow,
        report_progress: &dyn Fn(&str),
    ) -> Result<BacktestReport, BacktestError> {
        let BacktestWindow { cutoff, end, follow_up } = window;
        let holdout = HoldoutSplit::new(base, cutoff, end)?;
        let follow_up_days = match follow_up {
            Some(Days(days)) if (1..holdout.day_count()).contains(&days) => days,
            Some(Days(follow_up_days)) => {
                let holdout_days = holdout.day_count();
                return Err(BacktestError::InvalidFollowUp { follow_up_days, holdout_days });
            }
            None => (holdout.day_count() / 2).min(90),
        };
        let fit_and_score = |kind: ModelKind| {
            report_progress(&format!("fitting {kind}"));
            // CLV is compared with actual revenue, so it has no discount rate and no margin.
            let model = ModelSettings {
                kind,
                horizon: Days(holdout.day_count()),
                discount_rate: 0.0,
                margin: None,
                ..settings.model.clone()
            };
            let snapshot = base.build_model_snapshot(
                cutoff,
                &EngineSettings { model, ..settings.clone() },
                None,
            )?;
            let scores: Vec<_> = base.score_customers(&Scorer::new(&snapshot, cutoff)).collect();
            Ok::<_, FitError>((snapshot, scores))
        };

        let model = settings.model.kind;
        let (snapshot, scores) =
            fit_and_score(model).map_err(|source| BacktestError::Fit { cutoff, source })?;
        let (mut models, mut unfitted, mut pareto_nbd) = (Vec::new(), Vec::new(), None);
        let mut record_model = |kind: ModelKind, snapshot: &ModelSnapshot, scores: &[Score]| {
            let predictions = scores.iter().map(HoldoutPrediction::from).collect();
            models.push(ForecastEvaluation::from_predictions(
                kind.to_string(),
                predictions,
                &holdout.known,
            ));
            if kind == ModelKind::ParetoNbd {
                pareto_nbd = ParetoFit::from_model(&snapshot.model, &holdout);
            }
        };
        for kind in ModelKind::ALL {
            match (kind != model).then(|| fit_and_score(kind)) {
                None => record_model(kind, &snapshot, &scores),
                Some(Ok((snapshot, scores))) => record_model(kind, &snapshot, &scores),
                Some(Err(error)) => unfitted.push((kind, error.to_string())),
            }
        }

        report_progress("replaying alerts");
        let alerts = (follow_up_days > 0).then(|| {
            let closed_days = base.build_calendar(end, settings);
            let scorer = Scorer::new(&ModelSnapshot { closed_days, ..snapshot.clone() }, end);
            AlertReplay::run(&scorer, &holdout, follow_up_days)
        });
        report_progress("evaluating tiers");
        let tiers = TierEvaluation::from_scores(&snapshot, &scores, &holdout);
        report_progress("forecasting weekly visits");
        Ok(BacktestReport {
            first_day: holdout.first_day,
            cutoff,
            end,
            holdout_days: holdout.day_count(),
            model,
            known_customers: holdout.known.len(),
            new_customers: holdout.new.len(),
            models,
            unfitted,
            baselines: baselines::evaluate_baselines(&holdout),
            alerts,
            tiers,
            calibration: curves::compute_calibration_bins(&scores, &holdout.known),
            by_frequency: curves::compute_frequency_bins(&scores, &holdout.known),
            weeks: curves::compute_weekly_visits(&snapshot, &scores, &holdout),
            pareto_nbd,
        })
    }
}
