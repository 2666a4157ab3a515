//! Options for reading a table.

use std::fs::File;
use std::io::Read;

use encoding_rs::Encoding;

/// Options for reading a table. The default detects every format from the file.
#[derive(Clone, Debug, Default)]
pub struct TableOptions {
    /// The order of day, month and year in dates such as 03/04/2026.
    pub date_order: Option<DateOrder>,
    /// The decimal separator in numbers such as 1.234.
    pub decimal_mark: Option<DecimalMark>,
    /// The sheet of a workbook to read.
    pub sheet: Option<String>,
    /// The encoding of a text file that is not UTF-8 and has no byte-order mark.
    pub encoding: Option<&'static Encoding>,
    /// Called at the start of each pass over a text file, for example to report progress.
    pub wrap_reader: Option<ReaderWrapper>,
}

/// Takes an open file and its size in bytes, and returns a reader of the same bytes.
pub type ReaderWrapper = fn(File, u64) -> Box<dyn Read>;

/// The order of the three numbers in a date.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DateOrder {
    /// Day, month, year.
    Dmy,
    /// Month, day, year.
    Mdy,
    /// Year, month, day.
    Ymd,
}

/// The separator between the integer part and the fraction of a number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DecimalMark {
    /// As in `1,234.50`.
    Point,
    /// As in `1.234,50`.
    Comma,
}
