//! Model validation and fitting, which the caller runs outside its event loop.

use std::sync::Arc;

use crate::customer::Day;
use crate::engine::scoring::{LedgerSample, ModelSnapshot};
use crate::engine::settings::EngineSettings;
use crate::model::{FitError, Model, ValidationResult, validate_on_holdout};

/// The inputs of one refit. It owns its data, so it can run on another thread.
pub struct FitJob {
    pub(super) scan_id: u64,
    pub(super) as_of: Day,
    pub(super) sample: LedgerSample,
    pub(super) settings: EngineSettings,
    pub(super) current_snapshot: Option<Arc<ModelSnapshot>>,
    pub(super) is_due: bool,
}

/// The result of a [`FitJob`].
pub struct FitOutcome {
    pub(super) scan_id: u64,
    /// `None` if the current snapshot remains in use, or if there is no model.
    pub(super) model_snapshot: Option<Arc<ModelSnapshot>>,
    /// Whether a new model was promoted.
    pub status: RefitStatus,
    /// The holdout validation of the new model, if one was run.
    pub validation: Option<ValidationResult>,
}

impl FitOutcome {
    /// Returns the new model snapshot, if the job produced one.
    pub fn model_snapshot(&self) -> Option<&ModelSnapshot> {
        self.model_snapshot.as_deref()
    }
}

/// Whether a [`FitJob`] replaced the model.
pub enum RefitStatus {
    /// The new model replaces the current one.
    Promoted,
    /// The new model was worse than a naive baseline on the holdout days, so the current one stays.
    Rejected,
    /// Fitting failed, so the current model stays.
    Failed(FitError),
    /// No fit was due.
    Skipped,
}

impl FitJob {
    /// Runs the job. With a `fixed_model`, only the tier cutoffs and closed days are recomputed.
    pub fn run(self, fixed_model: Option<&Model>) -> FitOutcome {
        let FitJob { scan_id, as_of, sample, settings, current_snapshot, is_due } = self;
        let training_set = sample.into_training_set(as_of, &settings);
        let mut outcome = FitOutcome {
            scan_id,
            model_snapshot: None,
            status: RefitStatus::Skipped,
            validation: None,
        };
        let current_model = current_snapshot.as_ref().map(|model_snapshot| &model_snapshot.model);
        let is_due =
            is_due || fixed_model.is_some_and(|fixed_model| Some(fixed_model) != current_model);
        if !is_due
            && current_snapshot
                .as_ref()
                .is_some_and(|model_snapshot| model_snapshot.closed_days == training_set.calendar)
        {
            return outcome;
        }
        let mut fitted_model = None;
        if is_due && fixed_model.is_some() {
            outcome.status = RefitStatus::Promoted;
        } else if is_due {
            outcome.validation = validate_on_holdout(
                &training_set.histories,
                as_of,
                &training_set.calendar,
                &settings.model,
            );
            // A model can be rejected only if there is a current one with the same settings.
            let has_fallback = current_snapshot
                .as_ref()
                .is_some_and(|model_snapshot| model_snapshot.settings == settings.model);
            outcome.status = match outcome.validation.as_ref() {
                Some(validation) if !validation.passed && has_fallback => RefitStatus::Rejected,
                _ => training_set.fit(&settings.model).map_or_else(RefitStatus::Failed, |model| {
                    fitted_model = Some(model);
                    RefitStatus::Promoted
                }),
            };
        }
        let model = fitted_model
            .or_else(|| fixed_model.or(current_model).cloned())
            .filter(|_| training_set.customer_count > 0);
        outcome.model_snapshot =
            model.map(|model| Arc::new(ModelSnapshot::new(model, &training_set, &settings.model)));
        outcome
    }
}
