//! Tables, charts and HTML pages.
//!
//! Each analysis builds one [`Document`], which is rendered as terminal text or as HTML. All
//! strings in a document are plain text, and are escaped during rendering.

pub mod backtest;
pub mod campaign;
mod chart;
mod document;
pub mod format;
pub mod history;
mod html;
pub mod lift;
mod score_writer;
mod text;

pub use chart::{Axis, Chart, Point};
pub use document::{Document, ReportTable};
pub use score_writer::{ScoreFormat, ScoreWriter};
