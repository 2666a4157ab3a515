//! Decides what must be equal on every partition: the event time, the model, and the day through
//! which alerts are evaluated.

mod alert_params;
mod refit;
mod round;
mod round_state;
mod source_delay;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use refit::{FitJob, FitOutcome, RefitStatus};

use self::round_state::RoundState;
use super::context::EngineContext;
use super::effects::{Edit, Effects};
use super::message::{
    CoordinatorMessage, InputPartition, Message, OperatorCommand, PartitionProgress,
};
use super::round_phase::RoundPhase;
use super::scoring::ModelSnapshot;
use super::state::CoordinatorState;
use crate::customer::{DailyCounts, Day, Location, Millis};

/// Work that the coordinator delegates to its caller.
pub enum CoordinatorRequest {
    /// Fetch the end offset of every input partition, for [`Coordinator::set_input_end_offsets`].
    InputEndOffsets,
    /// Run this job and pass its outcome to [`Coordinator::set_fit_outcome`].
    Fit(Box<FitJob>),
}

/// The coordinator's status, for metrics and the API.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CoordinatorHealth {
    /// What the current round is waiting for.
    pub round_phase: RoundPhase,
    /// The day that scores are computed for.
    pub event_time_day: Option<Day>,
    /// The last day for which alerts were evaluated.
    pub evaluated_day: Option<Day>,
    /// When the last fit was promoted.
    pub fitted_at: Option<Millis>,
    /// Whether the last round detected a backfill.
    pub is_backfilling: bool,
    /// Whether the operator has paused alerts.
    pub paused: bool,
    /// Whether the circuit breaker holds back pending events.
    pub breaker_tripped: bool,
    /// Input partitions that are far below their baseline volume.
    pub delayed_inputs: Vec<InputPartition>,
    /// Names of locations that are far below their baseline volume.
    pub delayed_locations: Vec<String>,
}

/// Advances event time and runs rounds. The state partition with index 0 hosts it.
pub struct Coordinator {
    state: CoordinatorState,
    persisted_state: CoordinatorState,
    has_requested_progress: bool,
    progress: BTreeMap<u32, PartitionProgress>,
    round_state: RoundState,
    /// Each location's latest day and its count, as of the last round.
    latest_location_counts: BTreeMap<Location, (Day, u64)>,
}

impl Coordinator {
    pub(super) fn from_state(persisted_state: CoordinatorState) -> Coordinator {
        Coordinator {
            // The settings may have changed since the last round.
            state: CoordinatorState { is_round_requested: true, ..persisted_state.clone() },
            round_state: RoundState::from_stored_round(persisted_state.round.clone()),
            persisted_state,
            has_requested_progress: false,
            progress: BTreeMap::new(),
            latest_location_counts: BTreeMap::new(),
        }
    }

    pub(super) fn handle_message(
        &mut self,
        message: CoordinatorMessage,
        context: &EngineContext,
        effects: &mut impl Effects,
    ) {
        match message {
            CoordinatorMessage::PartitionProgress { partition, progress } => {
                _ = self.progress.insert(partition, progress)
            }
            CoordinatorMessage::InputCounts { input, daily_counts } => {
                _ = self.state.input_counts.insert(input, daily_counts)
            }
            CoordinatorMessage::SamplePart { scan_id, part } => {
                self.merge_sample_part(scan_id, part)
            }
            CoordinatorMessage::ScanCompleted { scan_id, partition, pending_counts } => {
                self.record_scan_completion(scan_id, partition, pending_counts)
            }
            CoordinatorMessage::OperatorCommand(command) => {
                self.handle_command(command, context, effects)
            }
        }
    }

    fn handle_command(
        &mut self,
        command: OperatorCommand,
        context: &EngineContext,
        effects: &mut impl Effects,
    ) {
        let state = &mut self.state;
        match command {
            OperatorCommand::CatchUp(token) => {
                if !state.pending_catch_up_tokens.contains(&token)
                    && !state.completed_catch_up_tokens.contains(&token)
                {
                    state.pending_catch_up_tokens.push(token);
                }
                return;
            }
            OperatorCommand::Pause | OperatorCommand::Resume => {
                state.paused = command == OperatorCommand::Pause;
                broadcast_message(&Message::Paused(state.paused), context, effects);
            }
            OperatorCommand::Release => state.breaker.tripped = false,
            OperatorCommand::Drop => state.is_discard_requested = true,
        }
        state.is_round_requested = true;
    }

    /// Advances event time and the current round as far as the partitions' reports allow.
    pub(super) fn advance_state(
        &mut self,
        model_snapshot: Option<&Arc<ModelSnapshot>>,
        context: &EngineContext,
        effects: &mut impl Effects,
    ) -> Option<CoordinatorRequest> {
        if !std::mem::replace(&mut self.has_requested_progress, true) {
            broadcast_message(&Message::ProgressRequest, context, effects);
        }
        if self.progress.len() < context.partition_count as usize {
            return None;
        }
        let mut daily_counts = DailyCounts::default();
        self.progress.values().for_each(|progress| daily_counts.merge(&progress.event_time_window));
        if let Some(event_time_day) = daily_counts.compute_event_time_day(context.today())
            && self.state.event_time_day.replace(event_time_day) != Some(event_time_day)
        {
            broadcast_message(&Message::EventTime(event_time_day), context, effects);
        }
        self.advance_round(model_snapshot, context, effects)
    }

    pub(super) fn prepare_commit(&mut self, effects: &mut impl Effects) {
        self.state.round = self.round_state.to_stored_round();
        if self.state != self.persisted_state {
            self.persisted_state = self.state.clone();
            effects.record_edit(&self.to_snapshot_edit());
        }
    }

    pub(super) fn to_snapshot_edit(&self) -> Edit<'_> {
        Edit::CoordinatorState(self.persisted_state.clone().into())
    }

    /// Returns the current status.
    pub fn health(&self) -> CoordinatorHealth {
        let state = &self.state;
        CoordinatorHealth {
            round_phase: self.round_state.phase(),
            event_time_day: state.event_time_day,
            evaluated_day: state.evaluated_day,
            fitted_at: state.last_fit.map(|(_, fitted_at)| fitted_at),
            is_backfilling: state.last_round.is_some_and(|last_round| last_round.is_backfilling),
            paused: state.paused,
            breaker_tripped: state.breaker.tripped,
            delayed_inputs: state.delayed_inputs.clone(),
            delayed_locations: state.delayed_locations.clone(),
        }
    }
}

fn broadcast_message(message: &Message, context: &EngineContext, effects: &mut impl Effects) {
    (0..context.partition_count).for_each(|partition| effects.send_message(partition, message));
}
