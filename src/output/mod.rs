//! The text formats of scores and events: JSON on topics and in files, and CSV.

mod event;
mod field;
mod score;

pub use event::write_event_json;
pub use score::{SCORE_COLUMNS, write_score_csv, write_score_json};
