//! The state machine of the tier that a customer holds. Promotion is immediate; demotion follows a
//! warning and a grace period.
//!
//! Soft tiers provide hysteresis: a held tier changes only when CLV leaves the band around a
//! cutoff.

use super::evaluation_context::EvaluationContext;
use crate::customer::Day;
use crate::engine::effects::{Effects, OutputRecord};
use crate::engine::message::AlertEvaluationParams;
use crate::engine::output_event::{OutputEvent, TierEvent, TierEventKind, TierReason};
use crate::engine::state::{DemotionState, HeldTier};
use crate::model::Tier;

/// How long a discarded warning or demotion is postponed.
const POSTPONEMENT_DAYS: i32 = 30;

/// Assigns the initial tier, promotes, or cancels a demotion, according to the new score.
#[inline]
pub fn update_held_tier(
    evaluation: &EvaluationContext<'_>,
    held: &mut Option<HeldTier>,
    has_visited: bool,
    effects: &mut impl Effects,
) {
    let score = evaluation.score;
    let Some(held) = held else {
        // There is no score from the last visit, so use the tier of the CLV conditional on being
        // active.
        let tier_at_last_visit =
            evaluation.scorer.cutoffs().assign_tier(score.clv + score.value_at_risk);
        let initial = HeldTier {
            tier: score.tier,
            tier_at_last_visit,
            demotion: DemotionState::None,
            grace_end_day: Day(0),
            event_count: 0,
        };
        let kind = TierEventKind::Changed(TierReason::Initial);
        return emit_tier_event(evaluation, held.insert(initial), kind, score.tier, effects);
    };
    if score.soft_tier.lower_tier() > held.tier {
        let kind = TierEventKind::Changed(TierReason::Promotion);
        emit_tier_event(evaluation, held, kind, score.soft_tier.lower_tier(), effects);
    } else if held.demotion != DemotionState::None && score.tier >= held.tier {
        if matches!(held.demotion, DemotionState::Warned | DemotionState::DemotionPending) {
            emit_tier_event(evaluation, held, TierEventKind::Retained, held.tier, effects);
        }
        held.demotion = DemotionState::None;
    }
    held.tier_at_last_visit =
        if has_visited { held.tier } else { held.tier_at_last_visit.max(held.tier) };
}

/// Returns whether a warning or a demotion became pending.
#[inline]
pub fn evaluate_demotion(
    evaluation: &EvaluationContext<'_>,
    held: &mut Option<HeldTier>,
    alert_params: &AlertEvaluationParams,
) -> bool {
    let Some(held) = held.as_mut().filter(|held| is_below_held_tier(evaluation, held)) else {
        return false;
    };
    let has_grace_ended = alert_params.day >= { held.grace_end_day };
    held.demotion = match held.demotion {
        _ if alert_params.alert_after.is_none() => return false,
        DemotionState::None => DemotionState::WarningPending,
        DemotionState::Postponed if has_grace_ended => DemotionState::WarningPending,
        DemotionState::Warned if has_grace_ended => DemotionState::DemotionPending,
        _ => return false,
    };
    true
}

/// Emits the pending warning or demotion, if the score is still below the held tier.
pub fn emit_pending_demotion(
    evaluation: &EvaluationContext<'_>,
    held: &mut Option<HeldTier>,
    effects: &mut impl Effects,
) {
    let Some(held) = held else { return };
    let to = evaluation.score.soft_tier.upper_tier();
    match (held.demotion, is_below_held_tier(evaluation, held)) {
        (DemotionState::WarningPending, true) => {
            held.grace_end_day = evaluation.score.as_of + evaluation.context.settings.tiers.grace.0;
            held.demotion = DemotionState::Warned;
            emit_tier_event(
                evaluation,
                held,
                TierEventKind::Warning { effective: held.grace_end_day },
                to,
                effects,
            );
        }
        (DemotionState::DemotionPending, true) => {
            emit_tier_event(
                evaluation,
                held,
                TierEventKind::Changed(TierReason::Demotion),
                to,
                effects,
            );
        }
        (DemotionState::WarningPending, false) => held.demotion = DemotionState::None,
        (DemotionState::DemotionPending, false) => held.demotion = DemotionState::Warned,
        _ => {}
    }
}

/// Postpones a pending warning or demotion that the operator has discarded.
pub fn postpone_demotion(evaluation: &EvaluationContext<'_>, held: &mut Option<HeldTier>) {
    let Some(held) = held else { return };
    held.demotion = match held.demotion {
        DemotionState::WarningPending => DemotionState::Postponed,
        DemotionState::DemotionPending => DemotionState::Warned,
        _ => return,
    };
    held.grace_end_day = evaluation.score.as_of + POSTPONEMENT_DAYS;
}

fn is_below_held_tier(evaluation: &EvaluationContext<'_>, held: &HeldTier) -> bool {
    evaluation.score.soft_tier.upper_tier() < held.tier
}

fn emit_tier_event(
    evaluation: &EvaluationContext<'_>,
    held: &mut HeldTier,
    kind: TierEventKind,
    to: Tier,
    effects: &mut impl Effects,
) {
    let from = (kind != TierEventKind::Changed(TierReason::Initial)).then_some(held.tier);
    let event =
        TierEvent { kind, sequence: held.event_count, from, to, score: evaluation.score.clone() };
    effects.publish_output(OutputRecord::Event(&OutputEvent::Tier(event)));
    held.event_count = held.event_count.wrapping_add(1);
    if let TierEventKind::Changed(_) = kind {
        held.tier = to;
        held.demotion = DemotionState::None;
    }
}
