//! Pure functions from a sample of ledgers to a model snapshot, and from a snapshot to scores.

mod closures;
mod model_snapshot;
mod model_version;
mod sample;
mod score;

pub use closures::build_calendar;
pub use model_snapshot::{ModelSnapshot, Scorer, as_json};
pub use model_version::ModelVersion;
pub use sample::{LedgerSample, LocationCounts, TOP_SPENDER_COUNT, compute_volume_window_days};
pub use score::{Score, round_to_fixed_point};
