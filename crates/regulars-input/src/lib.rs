//! Decodes JSON records and files of purchases into the events that `regulars-core` scores.
//!
//! - [`Decoder`] decodes the JSON records of one topic.
//! - [`read_file`] decodes a CSV, JSON Lines, Parquet or xlsx file.
//! - [`InputSettings`] configures both: the time zone, the currency, a preset or a field mapping.
//! - [`table`] reads files that hold something other than purchases, such as a list of members.
//!
//! Records and file rows are validated by the same code, so a topic and a file that hold the same
//! purchases produce the same events.
//!
//! ```
//! use regulars_core::customer::PurchaseVersion;
//! use regulars_input::{DecodeOutcome, Decoder, InputSettings};
//!
//! let mut decoder = Decoder::new(&InputSettings::default(), "orders")?;
//! let record = br#"{"customer_id": "c-1042", "timestamp": "2026-03-14", "amount": 21.00}"#;
//! let (headers, mut events) = (Vec::new, Vec::new());
//! let outcome = decoder.decode(Some(record), &headers, PurchaseVersion::default(), &mut events)?;
//! assert_eq!(outcome, DecodeOutcome::Decoded);
//! assert_eq!(events[0].customer.as_str(), "c-1042");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod counts;
mod decimal;
mod error;
mod field;
mod file;
mod file_error;
mod ids;
mod json;
mod limits;
mod record;
mod row;
mod settings;
pub mod table;
mod timestamp;

pub use counts::RowCounts;
pub use error::{DecodeOutcome, MappingError, RecordError};
pub use field::InputField;
pub use file::{FileOptions, read_file};
pub use file_error::{FileError, FileErrorKind};
pub use json::{Decoder, Headers};
pub use limits::{MAX_NESTING_DEPTH, MAX_RECORD_BYTES};
pub use row::{EventRow, RowIdGenerator};
pub use settings::{AmountUnit, InputSettings, Preset, SourceSettings, StringList};
pub use timestamp::TimeUnit;
