//! The inputs that the alert rules and the tier rules share.

use crate::customer::History;
use crate::engine::context::EngineContext;
use crate::engine::scoring::{Score, Scorer};

/// The inputs of the alert and tier rules for one customer.
pub struct EvaluationContext<'a> {
    pub score: &'a Score,
    pub history: &'a History,
    pub scorer: &'a Scorer,
    pub context: &'a EngineContext,
}
