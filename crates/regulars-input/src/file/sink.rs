//! Counts and emits decoded rows, and runs the checks that span several rows.

use regulars_core::customer::{Action, Currency, Millis, PurchaseVersion};

use super::orders::{OrderAggregator, RepeatedIdDetector};
use crate::record::RecordPosition;
use crate::{DecodeOutcome, EventRow, FileError, FileErrorKind, RecordError, RowCounts};

pub struct RowSink<'a, E> {
    emit: &'a mut dyn FnMut(EventRow) -> Result<(), E>,
    file_name: String,
    pub counts: RowCounts,
    currency: Option<Currency>,
    max_timestamp: Millis,
    orders: Option<OrderAggregator>,
    repeated_ids: Option<RepeatedIdDetector>,
}

impl<'a, E: From<FileError>> RowSink<'a, E> {
    /// With `sums_orders`, rows that share an id are summed, and are emitted only by `finish`.
    pub fn new(
        emit: &'a mut dyn FnMut(EventRow) -> Result<(), E>,
        file_name: &str,
        sums_orders: bool,
        has_configured_id: bool,
    ) -> Self {
        RowSink {
            emit,
            file_name: file_name.into(),
            counts: RowCounts::default(),
            currency: None,
            max_timestamp: 0,
            orders: sums_orders.then(OrderAggregator::default),
            repeated_ids: (!has_configured_id).then(RepeatedIdDetector::default),
        }
    }

    pub fn build_position(&self, line: u64) -> RecordPosition {
        RecordPosition {
            version: PurchaseVersion { offset: line as i64, ..PurchaseVersion::default() },
            fallback_timestamp: self.max_timestamp,
        }
    }

    #[inline]
    pub fn handle_decoded(
        &mut self,
        line: u64,
        decoded: Result<Result<EventRow, DecodeOutcome>, RecordError>,
    ) -> Result<(), E> {
        match decoded {
            Ok(Ok(row)) => return self.accept_row(row),
            Ok(Err(DecodeOutcome::Anonymous)) => self.counts.record_skip("no_customer"),
            Ok(Err(_)) => self.counts.record_skip("filtered"),
            Err(error @ RecordError::OtherCurrency { .. }) => self.counts.record_skip(error.code()),
            Err(error) => self.counts.record_error(line, error),
        }
        Ok(())
    }

    #[inline]
    fn accept_row(&mut self, row: EventRow) -> Result<(), E> {
        if let Action::Purchase { currency: Some(currency), .. } = row.event.action {
            let first = *self.currency.get_or_insert(currency);
            if first != currency {
                return Err(self.build_mixed_currency_error(row.line, first, currency).into());
            }
        }
        self.counts.accepted += 1;
        self.max_timestamp = self.max_timestamp.max(row.event.timestamp);
        if let Some(repeated_ids) = &mut self.repeated_ids {
            repeated_ids.record_row(&row);
        }
        match &mut self.orders {
            Some(orders) => Ok(orders.add_line(row, &self.file_name)?),
            None => (self.emit)(row),
        }
    }

    pub fn build_mixed_currency_error(
        &self,
        line: u64,
        first: impl ToString,
        other: impl ToString,
    ) -> FileError {
        let kind = FileErrorKind::MixedCurrencies(first.to_string(), other.to_string());
        FileError::new(&self.file_name, kind).with_line(line)
    }

    pub fn finish(self, max_bad_percent: f64) -> Result<RowCounts, E> {
        self.check_error_rate(max_bad_percent)?;
        if self.counts.accepted == 0 {
            return Err(
                FileError::new(&self.file_name, FileErrorKind::NoPurchases(self.counts)).into()
            );
        }
        if let Some(repeated_ids) = self.repeated_ids {
            repeated_ids.check_conflicts(&self.file_name)?;
        }
        self.orders.into_iter().flat_map(OrderAggregator::into_rows).try_for_each(self.emit)?;
        Ok(self.counts)
    }

    /// Fails if too many rows are invalid, which usually means a wrong column or format option.
    fn check_error_rate(&self, max_percent: f64) -> Result<(), FileError> {
        let RowCounts { accepted, skipped, first_errors } = &self.counts;
        let invalid_count: u64 = first_errors.keys().map(|code| skipped[code]).sum();
        let row_count = invalid_count + accepted;
        match first_errors.iter().max_by_key(|(code, _)| skipped[*code]) {
            Some((_, (line, error)))
                if invalid_count as f64 * 100.0 > row_count as f64 * max_percent =>
            {
                let kind = FileErrorKind::TooManyInvalidRows {
                    example: error.clone(),
                    invalid_count,
                    row_count,
                    max_percent,
                };
                Err(FileError::new(&self.file_name, kind).with_line(*line))
            }
            _ => Ok(()),
        }
    }
}
