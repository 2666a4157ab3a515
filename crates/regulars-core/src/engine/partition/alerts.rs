//! The alert state machine. A lapse is evaluated on the watermark day, and its alert stays pending
//! until the coordinator requests that it be emitted.

use super::evaluation_context::EvaluationContext;
use crate::engine::effects::{Effects, OutputRecord};
use crate::engine::message::AlertEvaluationParams;
use crate::engine::output_event::{Alert, AlertKind, OutputEvent};
use crate::engine::state::{LapseState, OutputState};
use crate::model::Status;

/// Starts a new lapse if the day of the last visit has changed.
#[inline]
pub fn reset_lapse_on_visit(
    evaluation: &EvaluationContext<'_>,
    output_state: &mut OutputState,
    paused: bool,
    effects: &mut impl Effects,
) {
    let (previous_lapse, last_visit) = (output_state.lapse, evaluation.score.last_visit);
    if last_visit == previous_lapse.last_visit {
        return;
    }
    let needs_reactivation_alert =
        previous_lapse.alerted || previous_lapse.pending_alert == Some(AlertKind::Reactivated);
    let has_returned = needs_reactivation_alert
        && last_visit > previous_lapse.last_visit
        && last_visit > evaluation.context.backfill_cutoff_day();
    output_state.lapse = LapseState {
        last_visit,
        pending_alert: has_returned.then_some(AlertKind::Reactivated),
        // Cancelling a visit reopens an earlier lapse, whose alerts may already have been emitted.
        backfilled: previous_lapse.backfilled || last_visit < previous_lapse.last_visit,
        ..LapseState::default()
    };
    if !paused {
        emit_pending_alert(evaluation, output_state, effects);
    }
}

/// Records the status on `alert_params.day`. Returns whether an alert became pending.
#[inline]
pub fn evaluate_lapse(
    evaluation: &EvaluationContext<'_>,
    lapse: &mut LapseState,
    alert_params: &AlertEvaluationParams,
) -> bool {
    let is_backfilled = std::mem::take(&mut lapse.backfilled);
    if evaluation.score.status <= lapse.evaluated_status {
        return false;
    }
    let status_on = |day| match day > lapse.last_visit {
        true => evaluation.scorer.estimate_dormancy(evaluation.history, day).status,
        false => Status::Active,
    };
    let status = status_on(alert_params.day).min(evaluation.score.status);
    if status <= lapse.evaluated_status {
        return false;
    }
    let should_alert =
        !is_backfilled && alert_params.alert_after.is_some_and(|day| status_on(day) < status);
    lapse.evaluated_status = status;
    if should_alert {
        lapse.pending_alert =
            Some(if status == Status::Dormant { AlertKind::Dormant } else { AlertKind::AtRisk });
    }
    should_alert
}

/// Emits the pending alert, if there is one and the current score still supports it.
pub fn emit_pending_alert(
    evaluation: &EvaluationContext<'_>,
    output_state: &mut OutputState,
    effects: &mut impl Effects,
) {
    let (lapse, score) = (&mut output_state.lapse, evaluation.score);
    let Some(kind) = lapse.pending_alert.take() else { return };
    if kind != AlertKind::Reactivated {
        if score.status < lapse.evaluated_status {
            // A newer model gives a better status. Any earlier alert in this lapse was `at_risk`.
            lapse.evaluated_status = if lapse.alerted { Status::AtRisk } else { Status::Active };
            return;
        }
        lapse.alerted = true;
    }
    let dormancy = evaluation.scorer.estimate_dormancy(evaluation.history, score.as_of);
    let alert = Alert {
        kind,
        holdout: evaluation.context.settings.alerts.is_in_holdout(&score.customer_id),
        score: score.clone(),
        days_since_visit: score.as_of - score.last_visit,
        usual_gap_days: (dormancy.usual_gap_days * 10.0).round() / 10.0,
        held_tier: output_state.held_tier.map_or(score.tier, |held| held.tier_at_last_visit),
    };
    effects.publish_output(OutputRecord::Event(&OutputEvent::Alert(alert)));
}
