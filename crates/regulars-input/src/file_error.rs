//! Errors that prevent a whole file from being read.

use std::error::Error;
use std::fmt;

use crate::counts::RowCounts;
use crate::error::{MappingError, RecordError};

/// Why a file cannot be read. The message names the file, the line if there is one, and the
/// `regulars` flag that resolves the error if there is one.
#[derive(Debug)]
pub struct FileError {
    file_name: String,
    line: Option<u64>,
    // Boxed because every row is handled by functions that return this error.
    kind: Box<FileErrorKind>,
}

impl FileError {
    #[cold]
    pub(crate) fn new(file_name: &str, kind: impl Into<FileErrorKind>) -> FileError {
        FileError { file_name: file_name.into(), line: None, kind: Box::new(kind.into()) }
    }

    pub(crate) fn with_line(self, line: u64) -> FileError {
        FileError { line: Some(line), ..self }
    }

    /// What went wrong.
    pub fn kind(&self) -> &FileErrorKind {
        &self.kind
    }

    /// The 1-based number of the line that caused the error, if there is one.
    pub fn line(&self) -> Option<u64> {
        self.line
    }

    /// Whether the caller's options are wrong or insufficient, as opposed to the file being invalid.
    pub fn is_usage_error(&self) -> bool {
        use FileErrorKind::*;
        match *self.kind {
            Io(_)
            | Malformed(_)
            | Empty
            | NotText
            | UnsupportedWorkbook
            | UnclosedQuote
            | InvalidRow(_)
            | TooManyInvalidRows { .. }
            | NoPurchases(_) => false,
            UnknownSheet { .. }
            | AmbiguousSheet(..)
            | MissingColumn { .. }
            | DuplicateColumn(_)
            | AmbiguousColumn { .. }
            | AmbiguousAmount { .. }
            | UnpairedQuantityOrPrice
            | PresetRequiresJson
            | InvalidMapping(_)
            | AmbiguousDate { .. }
            | ConflictingDates { .. }
            | AmbiguousNumber(_)
            | MixedCurrencies(..)
            | RepeatedId(_) => true,
        }
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let FileError { file_name, line, kind } = self;
        match (line, &**kind) {
            (Some(line), _) => write!(f, "{file_name}, line {line}: {kind}"),
            (None, FileErrorKind::Io(_) | FileErrorKind::Malformed(_)) => {
                write!(f, "cannot read {file_name}: {kind}")
            }
            (None, _) => write!(f, "{file_name}: {kind}"),
        }
    }
}

impl Error for FileError {}

/// The cause of a [`FileError`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FileErrorKind {
    /// The file cannot be opened, read or decompressed.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The parser of the file's format rejects it.
    #[error(transparent)]
    Malformed(Box<dyn Error + Send + Sync>),
    /// The file, or the selected sheet, has no rows.
    #[error("the file or sheet is empty")]
    Empty,
    /// The file has NUL bytes, and is in no known binary format.
    #[error("the file is not text; for UTF-16 with no byte-order mark, pass --encoding utf-16le")]
    NotText,
    /// The file is an xls workbook, or an encrypted one.
    #[error("the file is an xls or password-protected workbook; save it as xlsx")]
    UnsupportedWorkbook,
    /// A quoted cell runs on over the following rows.
    #[error("a quotation mark is never closed")]
    UnclosedQuote,
    /// A row is invalid, and cannot be skipped.
    #[error(transparent)]
    InvalidRow(#[from] RecordError),
    /// The percentage of invalid rows exceeds the limit.
    #[error(
        "{example} ({invalid_count} of {row_count} rows are invalid; to skip them, raise \
         --max-bad-percent from {max_percent})"
    )]
    TooManyInvalidRows {
        /// The first error of the most frequent kind.
        example: RecordError,
        /// The number of invalid rows.
        invalid_count: u64,
        /// The number of valid and invalid rows.
        row_count: u64,
        /// The limit.
        max_percent: f64,
    },
    /// No row was accepted.
    #[error("the file has no purchases: {0}")]
    NoPurchases(RowCounts),
    /// The requested sheet is not in the workbook.
    #[error("--sheet is {requested:?}, but must be one of {available:?}")]
    UnknownSheet {
        /// The requested name.
        requested: String,
        /// The workbook's sheets.
        available: Vec<String>,
    },
    /// These two sheets match the expected columns equally well.
    #[error("sheets {0:?} and {1:?} both have the expected columns; select one with --sheet")]
    AmbiguousSheet(String, String),
    /// A required or configured column is not in the header.
    #[error("the header has no column {requested:?}; select one of {available:?} with {flag}")]
    MissingColumn {
        /// The name that was looked up.
        requested: String,
        /// The first names in the header.
        available: Vec<String>,
        /// The flag that selects the column.
        flag: &'static str,
    },
    /// The header has this name twice.
    #[error("the header has two columns named {0:?}; rename one")]
    DuplicateColumn(String),
    /// Two columns match one field equally well.
    #[error("the header has both {first:?} and {second:?}; select one with {flag}")]
    AmbiguousColumn {
        /// The first matching name.
        first: String,
        /// The second matching name.
        second: String,
        /// The flag that selects the column.
        flag: &'static str,
    },
    /// A price column could be the price of one unit or of the whole row.
    #[error(
        "the header has a quantity and a price; pass --quantity-column {quantity:?} \
         --price-column {price:?} to multiply them, or --amount-column {price:?}"
    )]
    AmbiguousAmount {
        /// The name of the quantity column.
        quantity: String,
        /// The name of the price column.
        price: String,
    },
    /// Only one of the quantity and price columns is configured.
    #[error("--quantity-column and --price-column must be given together")]
    UnpairedQuantityOrPrice,
    /// A preset was requested for a file that is not JSON.
    #[error("the file is not JSON, so --preset does not apply")]
    PresetRequiresJson,
    /// The JSON mapping is invalid.
    #[error(transparent)]
    InvalidMapping(#[from] MappingError),
    /// No date in the column determines the order of day, month and year.
    #[error(
        "{text:?} could start with the day or the {alternative}; pass --date-order dmy, mdy or ymd"
    )]
    AmbiguousDate {
        /// An ambiguous date.
        text: String,
        /// `month` or `year`.
        alternative: &'static str,
    },
    /// The column has both day-first and month-first dates.
    #[error(
        "{day_first:?} has the day first, but line {month_first_line} has {month_first:?}; \
         pass --date-order dmy, mdy or ymd"
    )]
    ConflictingDates {
        /// A date that is valid only with the day first.
        day_first: String,
        /// A date that is valid only with the month first.
        month_first: String,
        /// The line of `month_first`.
        month_first_line: u64,
    },
    /// The column does not determine whether this number's separator is a decimal mark.
    #[error(
        "{0:?} could have a decimal mark or a thousands separator; \
         pass --decimal-mark point or --decimal-mark comma"
    )]
    AmbiguousNumber(String),
    /// The file has both of these currency codes or symbols.
    #[error(
        "amounts in {1} cannot be added to those in {0}; select one by its code with --currency"
    )]
    MixedCurrencies(String, String),
    /// This value of an auto-detected `id` column repeats as an invoice number would.
    #[error("id {0:?} repeats with a different amount, as line items do; {REPEATED_ID_HINT}")]
    RepeatedId(String),
}

pub(crate) const REPEATED_ID_HINT: &str =
    "pass --order-column id to sum such rows, or --id-column id to keep the last";

impl FileErrorKind {
    /// Wraps a parser's error, so that the parser's types are not part of the public API.
    pub(crate) fn from_parser(error: impl Into<Box<dyn Error + Send + Sync>>) -> FileErrorKind {
        FileErrorKind::Malformed(error.into())
    }
}
