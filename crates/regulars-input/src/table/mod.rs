//! Reads CSV, JSON Lines, Parquet and xlsx files as rows of cells.
//!
//! A table can be read more than once, so the format of an ambiguous date or number is inferred
//! from its whole column instead of being guessed.

mod cells;
mod column;
mod currency_symbols;
mod date_tokens;
mod dates;
mod delimited;
mod input_file;
mod json_lines;
mod numbers;
mod options;
mod parquet;
mod reader;
mod spreadsheet;

pub use encoding_rs::Encoding;

pub use self::cells::{CellValue, Cells};
pub use self::column::ColumnSpec;
pub(crate) use self::currency_symbols::symbol_matches_currency;
pub use self::dates::DateParser;
pub(crate) use self::numbers::NumberParser;
pub use self::options::{DateOrder, DecimalMark, ReaderWrapper, TableOptions};
pub use self::reader::TableReader;
