//! Scores one customer and applies the publication, alert and tier rules.

use super::evaluation_context::EvaluationContext;
use super::{alerts, tiers};
use crate::customer::{Day, History, Location};
use crate::engine::context::EngineContext;
use crate::engine::effects::{Effects, OutputRecord};
use crate::engine::message::{AlertEvaluationParams, DelayedLocations, PendingCounts};
use crate::engine::scoring::{Score, Scorer};
use crate::engine::state::{Customer, OutputState, PartitionMetadata, PublishedScore};

/// A score is republished when P(dormant) has changed by this many percentage points.
const REPUBLISH_DORMANCY_POINTS: u8 = 5;
/// A score is republished when CLV has changed by more than this share.
const REPUBLISH_CLV_SHARE: f32 = 0.1;

/// Why a customer is being evaluated.
#[derive(Clone, Copy)]
pub enum EvaluationTrigger<'a> {
    LedgerChanged,
    Rescore { republish: bool, alert_params: Option<&'a AlertEvaluationParams> },
    EmitPending { delayed_locations: &'a DelayedLocations },
    DiscardPending,
}

pub struct CustomerEvaluator<'a> {
    scorer: &'a Scorer,
    metadata: &'a PartitionMetadata,
    trigger: EvaluationTrigger<'a>,
    context: &'a EngineContext,
    scorer_hash: u32,
    history: History,
    pub pending_counts: PendingCounts,
}

impl<'a> CustomerEvaluator<'a> {
    pub fn new(
        scorer: &'a Scorer,
        metadata: &'a PartitionMetadata,
        trigger: EvaluationTrigger<'a>,
        context: &'a EngineContext,
    ) -> Self {
        let version = scorer.model_version().as_str().as_bytes();
        let scorer_hash =
            xxhash_rust::xxh3::xxh3_64_with_seed(version, scorer.as_of().0 as u64) as u32;
        let (history, pending_counts) = Default::default();
        CustomerEvaluator {
            scorer,
            metadata,
            trigger,
            context,
            scorer_hash,
            history,
            pending_counts,
        }
    }

    /// Returns the customer's new output state, or `None` if the trigger does not apply to them.
    #[inline]
    pub fn evaluate_customer(
        &mut self,
        customer: &Customer,
        effects: &mut impl Effects,
    ) -> Option<OutputState> {
        let mut output_state = customer.output_state;
        let has_pending_event =
            output_state.lapse.pending_alert.is_some() || output_state.has_pending_demotion();
        match self.trigger {
            EvaluationTrigger::EmitPending { delayed_locations }
                if !has_pending_event || may_have_delayed_visit(customer, delayed_locations) =>
            {
                return None;
            }
            EvaluationTrigger::DiscardPending if !has_pending_event => return None,
            _ => {}
        }

        customer.ledger.fill_history(self.scorer.as_of(), &mut self.history);
        let Some(score) = self.scorer.score_customer(&customer.id, &self.history) else {
            if output_state.published.take().is_some() {
                effects.publish_output(OutputRecord::ScoreTombstone(&customer.id));
            }
            return Some(output_state);
        };
        let published = self.summarize_score(&score);
        let republish = matches!(self.trigger, EvaluationTrigger::Rescore { republish: true, .. });
        if output_state.published.is_none_or(|last| should_republish(&last, &published, republish))
        {
            effects.publish_output(OutputRecord::Score(&score));
            output_state.published = Some(published);
        }

        let evaluation = EvaluationContext {
            score: &score,
            history: &self.history,
            scorer: self.scorer,
            context: self.context,
        };
        let has_visited = score.last_visit > output_state.lapse.last_visit;
        if !self.metadata.is_backfilling {
            tiers::update_held_tier(&evaluation, &mut output_state.held_tier, has_visited, effects);
        }
        alerts::reset_lapse_on_visit(&evaluation, &mut output_state, self.metadata.paused, effects);
        match self.trigger {
            EvaluationTrigger::Rescore { alert_params: Some(alert_params), .. } => {
                let alert =
                    alerts::evaluate_lapse(&evaluation, &mut output_state.lapse, alert_params);
                let demotion = tiers::evaluate_demotion(
                    &evaluation,
                    &mut output_state.held_tier,
                    alert_params,
                );
                // Customers of a delayed location appear lapsed, and must not trip the circuit
                // breaker.
                if (alert || demotion)
                    && !has_visited_any(customer, &alert_params.delayed_locations.low_volume)
                {
                    self.pending_counts +=
                        PendingCounts { alerts: alert.into(), demotions: demotion.into() };
                }
            }
            EvaluationTrigger::EmitPending { .. } => {
                alerts::emit_pending_alert(&evaluation, &mut output_state, effects);
                tiers::emit_pending_demotion(&evaluation, &mut output_state.held_tier, effects);
            }
            EvaluationTrigger::DiscardPending => {
                output_state.lapse.pending_alert = None;
                tiers::postpone_demotion(&evaluation, &mut output_state.held_tier);
            }
            _ => {}
        }
        Some(output_state)
    }

    #[inline]
    fn summarize_score(&self, score: &Score) -> PublishedScore {
        let mix = |hash: u64, word: i64| {
            (hash.rotate_left(23) ^ word as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        };
        let history_hash = self.history.visits.iter().fold(mix(0, score.spend.0), |hash, visit| {
            let Day(day) = visit.day;
            mix(hash, visit.spend.map_or(-1, |spend| spend.0) << 16 ^ i64::from(day))
        });
        PublishedScore {
            visits: score.visits as u16,
            history_hash: ((history_hash >> 32) as u32).to_le_bytes(),
            scorer_hash: self.scorer_hash.to_le_bytes(),
            percent_dormant: (score.p_dormant * 100.0) as u8,
            clv: score.clv as f32,
            value_at_risk: score.value_at_risk as f32,
            status: score.status,
            tier: score.tier,
            soft_tier: score.soft_tier,
        }
    }
}

#[inline]
fn should_republish(
    previous: &PublishedScore,
    current: &PublishedScore,
    force_republish: bool,
) -> bool {
    let discrete_fields = |score: &PublishedScore| {
        (score.visits, score.history_hash, score.status, score.tier, score.soft_tier)
    };
    discrete_fields(previous) != discrete_fields(current)
        || previous.percent_dormant.abs_diff(current.percent_dormant) >= REPUBLISH_DORMANCY_POINTS
        || (previous.clv - current.clv).abs() > REPUBLISH_CLV_SHARE * previous.clv + 0.01
        || force_republish && previous.scorer_hash != current.scorer_hash
}

fn may_have_delayed_visit(customer: &Customer, delayed_locations: &DelayedLocations) -> bool {
    let last_location = customer.ledger.purchases().rev().find_map(|purchase| purchase.location);
    last_location.is_some_and(|last_location| {
        delayed_locations.without_new_events.binary_search(&last_location).is_ok()
    }) || has_visited_any(customer, &delayed_locations.low_volume)
}

fn has_visited_any(customer: &Customer, locations: &[Location]) -> bool {
    let mut visited = customer.ledger.purchases().filter_map(|purchase| purchase.location);
    !locations.is_empty() && visited.any(|location| locations.binary_search(&location).is_ok())
}
