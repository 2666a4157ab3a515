//! The states of a round, with the data that each one needs.

use super::refit::FitOutcome;
use crate::customer::Millis;
use crate::engine::message::InputOffsets;
use crate::engine::round_phase::RoundPhase;
use crate::engine::scoring::{LedgerSample, LocationCounts};
use crate::engine::state::Round;

/// One variant for each [`RoundPhase`]. The caller's answer fills a variant's `Option`.
#[derive(Default)]
pub(super) enum RoundState {
    #[default]
    Idle,
    FetchingEndOffsets {
        catch_up_tokens: Vec<u64>,
        end_offsets: Option<InputOffsets>,
    },
    AwaitingWatermarks {
        catch_up_tokens: Vec<u64>,
        end_offsets: InputOffsets,
        started_at: Millis,
    },
    Sampling {
        round: Round,
        sample: Box<LedgerSample>,
    },
    Fitting {
        round: Round,
        locations: LocationCounts,
        outcome: Option<FitOutcome>,
    },
    Rescoring(Round),
    Emitting(Round),
}

impl RoundState {
    /// The stored format does not distinguish the last two states, which have the same transitions.
    pub fn from_stored_round(round: Option<Round>) -> RoundState {
        round.map_or(RoundState::Idle, RoundState::Rescoring)
    }

    /// Earlier states are not stored, so a restore starts their round again.
    pub fn to_stored_round(&self) -> Option<Round> {
        match self {
            RoundState::Rescoring(round) | RoundState::Emitting(round) => Some(round.clone()),
            _ => None,
        }
    }

    pub fn phase(&self) -> RoundPhase {
        match self {
            RoundState::Idle => RoundPhase::Idle,
            RoundState::FetchingEndOffsets { .. } => RoundPhase::FetchingEndOffsets,
            RoundState::AwaitingWatermarks { .. } => RoundPhase::AwaitingWatermarks,
            RoundState::Sampling { .. } => RoundPhase::Sampling,
            RoundState::Fitting { .. } => RoundPhase::Fitting,
            RoundState::Rescoring(_) => RoundPhase::Rescoring,
            RoundState::Emitting(_) => RoundPhase::Emitting,
        }
    }
}
