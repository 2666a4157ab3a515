//! The state machine of a round: wait until all existing input is applied, sample the ledgers, fit,
//! rescore every customer, and emit the pending events.

use std::sync::Arc;

use super::refit::{FitJob, FitOutcome, RefitStatus};
use super::round_state::RoundState;
use super::{Coordinator, CoordinatorRequest, broadcast_message};
use crate::customer::{Day, Millis};
use crate::engine::context::EngineContext;
use crate::engine::effects::{Effects, OutputRecord};
use crate::engine::message::{
    AlertEvaluationParams, EventCounters, InputOffsets, Message, PendingCounts, ScanRequest,
};
use crate::engine::scoring::{LedgerSample, LocationCounts, ModelSnapshot};
use crate::engine::state::{Round, RoundSnapshot};

/// The minimum time between rounds during a backfill or before the first model.
const MIN_ROUND_INTERVAL_MS: Millis = 10_000;
/// How long a round waits for redirected messages. Under load, some are always in flight.
const REDIRECT_TIMEOUT_MS: Millis = 10_000;
/// The interval between rounds while events with locations arrive, so that each location is checked
/// soon after it uploads.
const LOCATION_CHECK_INTERVAL_MS: Millis = 3_600_000;
/// This many backfilled visits count as a bulk backfill, whatever the size of the business.
const MIN_BULK_BACKFILL_VISITS: u64 = 1_000;
/// A round that takes longer than this, for example during an outage, emits nothing and is
/// repeated.
const ROUND_TTL_MS: Millis = 6 * 3_600_000;
const MAX_RETAINED_TOKENS: usize = 64;

impl Coordinator {
    /// Answers [`CoordinatorRequest::InputEndOffsets`].
    pub fn set_input_end_offsets(&mut self, offsets: InputOffsets) {
        if let RoundState::FetchingEndOffsets { end_offsets, .. } = &mut self.round_state {
            *end_offsets = Some(offsets);
        }
    }

    /// Answers [`CoordinatorRequest::Fit`]. The outcome of a superseded job is ignored.
    pub fn set_fit_outcome(&mut self, fit: FitOutcome) {
        if let RoundState::Fitting { round, outcome, .. } = &mut self.round_state
            && round.scan_id == fit.scan_id
        {
            *outcome = Some(fit);
        }
    }

    pub(super) fn merge_sample_part(&mut self, scan_id: u64, part: LedgerSample) {
        if let RoundState::Sampling { round, sample } = &mut self.round_state
            && round.scan_id == scan_id
        {
            sample.merge(part);
        }
    }

    pub(super) fn record_scan_completion(
        &mut self,
        scan_id: u64,
        partition: u32,
        pending_counts: PendingCounts,
    ) {
        if let RoundState::Sampling { round, .. }
        | RoundState::Rescoring(round)
        | RoundState::Emitting(round) = &mut self.round_state
            && round.scan_id == scan_id
        {
            round.completed_partitions.insert(partition);
            round.pending_counts += pending_counts;
        }
    }

    /// Performs and logs every transition, until the round has to wait or needs the caller.
    pub(super) fn advance_round(
        &mut self,
        model_snapshot: Option<&Arc<ModelSnapshot>>,
        context: &EngineContext,
        effects: &mut impl Effects,
    ) -> Option<CoordinatorRequest> {
        let is_scan_complete =
            |round: &Round| round.completed_partitions.len() == context.partition_count as usize;
        let mut request = None;
        while request.is_none() {
            let previous_phase = self.round_state.phase();
            self.round_state = match std::mem::take(&mut self.round_state) {
                RoundState::Idle if self.is_round_due(model_snapshot, context) => {
                    self.state.is_round_requested = false;
                    request = Some(CoordinatorRequest::InputEndOffsets);
                    let catch_up_tokens = self.state.pending_catch_up_tokens.clone();
                    RoundState::FetchingEndOffsets { catch_up_tokens, end_offsets: None }
                }
                RoundState::FetchingEndOffsets {
                    catch_up_tokens,
                    end_offsets: Some(end_offsets),
                } => {
                    self.state.input_counts.retain(|input, _| end_offsets.contains_key(input));
                    let started_at = context.now();
                    RoundState::AwaitingWatermarks { catch_up_tokens, end_offsets, started_at }
                }
                RoundState::AwaitingWatermarks { catch_up_tokens, end_offsets, started_at }
                    if self.is_input_applied(&end_offsets, started_at, context) =>
                {
                    self.start_sampling(catch_up_tokens, started_at, context, effects)
                }
                RoundState::Sampling { round, mut sample } if is_scan_complete(&round) => {
                    let locations = std::mem::take(&mut sample.locations);
                    request = Some(CoordinatorRequest::Fit(Box::new(FitJob {
                        scan_id: round.scan_id,
                        as_of: round.snapshot.event_time_day,
                        sample: *sample,
                        settings: context.settings.clone(),
                        current_snapshot: model_snapshot.cloned(),
                        is_due: self.is_fit_due(&round, model_snapshot, context),
                    })));
                    RoundState::Fitting { round, locations, outcome: None }
                }
                RoundState::Fitting { round, locations, outcome: Some(outcome) } => self
                    .start_rescoring(round, &locations, outcome, model_snapshot, context, effects),
                RoundState::Rescoring(round) | RoundState::Emitting(round)
                    if is_scan_complete(&round) =>
                {
                    self.advance_after_scan(round, model_snapshot, context, effects)
                }
                waiting => {
                    self.round_state = waiting;
                    break;
                }
            };
            effects.log_round_transition(previous_phase, self.round_state.phase());
        }
        request
    }

    fn is_round_due(
        &self,
        model_snapshot: Option<&Arc<ModelSnapshot>>,
        context: &EngineContext,
    ) -> bool {
        let state = &self.state;
        let (Some(event_time_day), Some(last_round)) = (state.event_time_day, state.last_round)
        else {
            return state.event_time_day.is_some() || !state.pending_catch_up_tokens.is_empty();
        };
        let event_counters = self.sum_event_counters();
        let is_backfilling = last_round.is_backfilling
            || is_bulk_backfill(last_round.event_counters, event_counters);
        let has_day_changed = event_time_day != last_round.event_time_day
            || compute_watermark_day(event_time_day, context.now(), context)
                != last_round.watermark_day;
        let is_location_check_due = !self.latest_location_counts.is_empty()
            && event_counters != last_round.event_counters
            && context.now() - last_round.timestamp >= LOCATION_CHECK_INTERVAL_MS;
        let has_interval_elapsed = context.now() - last_round.timestamp >= MIN_ROUND_INTERVAL_MS;
        state.is_round_requested
            || !state.pending_catch_up_tokens.is_empty()
            || (has_day_changed || is_location_check_due) && !is_backfilling
            || has_interval_elapsed
                && (is_backfilling
                    || model_snapshot.is_none() && event_counters != last_round.event_counters)
    }

    fn is_fit_due(
        &self,
        round: &Round,
        model_snapshot: Option<&Arc<ModelSnapshot>>,
        context: &EngineContext,
    ) -> bool {
        let is_recent = |(day, _): (Day, Millis)| {
            (0..context.settings.refit.every.0).contains(&(round.snapshot.event_time_day - day))
        };
        model_snapshot
            .is_none_or(|model_snapshot| model_snapshot.settings != context.settings.model)
            || !self.state.last_fit.is_some_and(is_recent)
            || !round.catch_up_tokens.is_empty()
            || self.state.last_round.is_none_or(|last_round| {
                is_bulk_backfill(last_round.event_counters, round.snapshot.event_counters)
            })
    }

    fn is_input_applied(
        &self,
        end_offsets: &InputOffsets,
        started_at: Millis,
        context: &EngineContext,
    ) -> bool {
        let event_counters = self.sum_event_counters();
        let has_reached_end = |watermarks: &InputOffsets| {
            end_offsets.iter().all(|(input, end)| watermarks.get(input).unwrap_or(&0) >= end)
        };
        self.progress.values().all(|progress| has_reached_end(&progress.watermarks))
            && (event_counters.redirects_sent == event_counters.redirects_received
                || context.now() - started_at >= REDIRECT_TIMEOUT_MS)
    }

    fn start_sampling(
        &mut self,
        catch_up_tokens: Vec<u64>,
        started_at: Millis,
        context: &EngineContext,
        effects: &mut impl Effects,
    ) -> RoundState {
        let Some(event_time_day) = self.state.event_time_day else {
            self.broadcast_caught_up(catch_up_tokens, context, effects);
            return RoundState::Idle;
        };
        let event_counters = self.sum_event_counters();
        let is_backfill = is_bulk_backfill(
            self.state.last_round.map(|last_round| last_round.event_counters).unwrap_or_default(),
            event_counters,
        );
        if is_backfill || event_time_day <= context.backfill_cutoff_day() {
            self.state.alerts_suppressed_through =
                compute_watermark_day(Day::MAX, context.now(), context);
        }
        let snapshot = RoundSnapshot {
            event_time_day,
            watermark_day: compute_watermark_day(event_time_day, started_at, context),
            event_counters,
            // A catch-up command asserts that the backfill is complete.
            is_backfilling: is_backfill && catch_up_tokens.is_empty(),
            timestamp: started_at,
        };
        let (completed_partitions, pending_counts) = Default::default();
        let mut round = Round {
            scan_id: 0,
            snapshot,
            catch_up_tokens,
            alert_params: None,
            completed_partitions,
            pending_counts,
        };
        self.broadcast_scan(
            &mut round,
            ScanRequest::Sample { as_of: event_time_day },
            context,
            effects,
        );
        RoundState::Sampling { round, sample: Box::default() }
    }

    fn start_rescoring(
        &mut self,
        mut round: Round,
        locations: &LocationCounts,
        outcome: FitOutcome,
        current_snapshot: Option<&Arc<ModelSnapshot>>,
        context: &EngineContext,
        effects: &mut impl Effects,
    ) -> RoundState {
        if matches!(outcome.status, RefitStatus::Promoted) {
            self.state.last_fit = Some((round.snapshot.event_time_day, context.now()));
        }
        if let Some(model_snapshot) = outcome
            .model_snapshot
            .as_ref()
            .filter(|&model_snapshot| Some(model_snapshot) != current_snapshot)
        {
            broadcast_message(&Message::ModelSnapshot(model_snapshot.clone()), context, effects);
            effects.publish_output(OutputRecord::ModelSnapshot(model_snapshot));
        }
        let Some(model_snapshot) = outcome.model_snapshot.as_ref().or(current_snapshot) else {
            return self.finish_round(round, context, effects);
        };
        round.alert_params =
            self.compute_alert_params(&round.snapshot, locations, model_snapshot, context);
        if let Some(alert_params) =
            round.alert_params.as_mut().filter(|_| !round.catch_up_tokens.is_empty())
        {
            // A run that is about to exit cannot wait for the next upload.
            alert_params.delayed_locations.without_new_events.clear();
        }
        let is_same_day = |last_round: RoundSnapshot| {
            (last_round.event_time_day, last_round.watermark_day, last_round.is_backfilling)
                == (
                    round.snapshot.event_time_day,
                    round.snapshot.watermark_day,
                    round.snapshot.is_backfilling,
                )
        };
        let is_day_evaluated = self.state.evaluated_day == Some(round.snapshot.watermark_day);
        if outcome.model_snapshot.is_none()
            && is_day_evaluated
            && round.catch_up_tokens.is_empty()
            && self.state.last_round.is_some_and(is_same_day)
        {
            return self.advance_after_scan(round, Some(model_snapshot), context, effects);
        }
        let request = ScanRequest::Rescore {
            is_backfilling: round.snapshot.is_backfilling,
            republish: !round.catch_up_tokens.is_empty(),
            alert_params: round.alert_params.clone(),
        };
        self.broadcast_scan(&mut round, request, context, effects);
        RoundState::Rescoring(round)
    }

    /// Starts the scan that emits or discards pending events after rescoring, or completes the
    /// round.
    fn advance_after_scan(
        &mut self,
        mut round: Round,
        model_snapshot: Option<&Arc<ModelSnapshot>>,
        context: &EngineContext,
        effects: &mut impl Effects,
    ) -> RoundState {
        let (state, alerts) = (&mut self.state, &context.settings.alerts);
        let alert_params = round.alert_params.take();
        if let Some(AlertEvaluationParams { day, alert_after, .. }) = alert_params {
            let day_count = state
                .evaluated_day
                .map_or(alerts.max_age.0, |evaluated_day| day - evaluated_day)
                .min(alerts.max_age.0);
            if alert_after.is_some()
                && (day_count > 0 || round.pending_counts != PendingCounts::default())
            {
                let customer_count =
                    model_snapshot.map_or(0, |model_snapshot| model_snapshot.customers);
                state.breaker.record_daily_counts(
                    round.pending_counts,
                    day_count.max(1) as u64,
                    customer_count,
                    alerts,
                );
            }
            state.evaluated_day = Some(day);
        }
        let request = if std::mem::take(&mut state.is_discard_requested) {
            state.breaker.tripped = false;
            ScanRequest::DiscardPending
        } else if let Some(AlertEvaluationParams { delayed_locations, .. }) =
            alert_params.filter(|_| !state.breaker.tripped)
        {
            ScanRequest::EmitPending {
                delayed_locations,
                expires_at: round.snapshot.timestamp + ROUND_TTL_MS,
            }
        } else {
            return self.finish_round(round, context, effects);
        };
        self.broadcast_scan(&mut round, request, context, effects);
        RoundState::Emitting(round)
    }

    fn finish_round(
        &mut self,
        round: Round,
        context: &EngineContext,
        effects: &mut impl Effects,
    ) -> RoundState {
        self.state.is_round_requested |= context.now() > round.snapshot.timestamp + ROUND_TTL_MS;
        self.state.last_round = Some(RoundSnapshot { timestamp: context.now(), ..round.snapshot });
        self.broadcast_caught_up(round.catch_up_tokens, context, effects);
        RoundState::Idle
    }

    fn broadcast_caught_up(
        &mut self,
        tokens: Vec<u64>,
        context: &EngineContext,
        effects: &mut impl Effects,
    ) {
        if tokens.is_empty() {
            return;
        }
        self.state.pending_catch_up_tokens.retain(|token| !tokens.contains(token));
        let completed_tokens = &mut self.state.completed_catch_up_tokens;
        completed_tokens.drain(..completed_tokens.len().saturating_sub(MAX_RETAINED_TOKENS));
        completed_tokens.extend(tokens);
        broadcast_message(&Message::CaughtUp(completed_tokens.clone()), context, effects);
    }

    fn broadcast_scan(
        &mut self,
        round: &mut Round,
        request: ScanRequest,
        context: &EngineContext,
        effects: &mut impl Effects,
    ) {
        self.state.scan_count += 1;
        round.scan_id = self.state.scan_count;
        (round.completed_partitions, round.pending_counts) = Default::default();
        broadcast_message(&Message::Scan { scan_id: round.scan_id, request }, context, effects);
    }

    fn sum_event_counters(&self) -> EventCounters {
        let mut total = EventCounters::default();
        self.progress.values().for_each(|progress| total += progress.event_counters);
        total
    }
}

/// Returns the last day that is before `event_time_day` and past the allowed lateness.
fn compute_watermark_day(event_time_day: Day, now: Millis, context: &EngineContext) -> Day {
    let allowed_lateness_ms = Millis::from(context.settings.alerts.settle_hours) * 3_600_000;
    context.zone.to_day(now - allowed_lateness_ms).unwrap_or(Day::MIN).min(event_time_day) - 1
}

/// Returns whether the events between `before` and `after` are a bulk backfill rather than a few
/// late visits.
fn is_bulk_backfill(before: EventCounters, after: EventCounters) -> bool {
    let (backfill_count, live_count) = (
        after.backfill_count.saturating_sub(before.backfill_count),
        after.live_count.saturating_sub(before.live_count),
    );
    backfill_count > live_count
        && (backfill_count >= MIN_BULK_BACKFILL_VISITS
            || backfill_count * 100 >= after.backfill_count + after.live_count)
}
