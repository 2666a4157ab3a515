//! Counts of accepted and skipped rows.

use std::collections::BTreeMap;
use std::fmt;

use crate::RecordError;

/// How many rows of a file were accepted, and why the others were skipped.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RowCounts {
    /// The number of valid rows.
    pub accepted: u64,
    /// The number of skipped rows by reason, including invalid rows.
    pub skipped: BTreeMap<&'static str, u64>,
    /// The line number and error of the first invalid row, by error code.
    pub first_errors: BTreeMap<&'static str, (u64, RecordError)>,
}

impl RowCounts {
    pub(crate) fn record_skip(&mut self, reason: &'static str) {
        *self.skipped.entry(reason).or_default() += 1;
    }

    pub(crate) fn record_error(&mut self, line: u64, error: RecordError) {
        self.record_skip(error.code());
        self.first_errors.entry(error.code()).or_insert((line, error));
    }
}

/// `read 406829 rows, skipped 135080 (no_customer: 135080)`
impl fmt::Display for RowCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "read {} rows", self.accepted)?;
        if !self.skipped.is_empty() {
            let reasons = self.skipped.iter().map(|(reason, count)| format!("{reason}: {count}"));
            let (total, reasons) =
                (self.skipped.values().sum::<u64>(), reasons.collect::<Vec<_>>());
            write!(f, ", skipped {total} ({})", reasons.join(", "))?;
        }
        Ok(())
    }
}
