//! Rows that share an id: the lines of one order, or its revisions.

use hashbrown::HashMap;
use regulars_core::customer::{
    Action, CustomerId, Millis, Money, PurchaseId, PurchaseKind, PurchaseVersion,
};

use crate::file_error::REPEATED_ID_HINT;
use crate::ids::hash_purchase_id;
use crate::{EventRow, FileError, FileErrorKind, RecordError};

/// Sums the lines of each order into one row, with the timestamp of the earliest line.
#[derive(Default)]
pub struct OrderAggregator {
    rows: Vec<EventRow>,
    order_indexes: HashMap<(CustomerId, PurchaseId), usize>,
}

impl OrderAggregator {
    pub fn add_line(&mut self, mut line: EventRow, file_name: &str) -> Result<(), FileError> {
        let index = match (&line.id, &line.event.action) {
            (Some(_), Action::Purchase { purchase, .. })
                if purchase.kind == PurchaseKind::Cancelled =>
            {
                None
            }
            (Some(id), _) => {
                let key =
                    (line.event.customer.clone(), PurchaseId::from_purchase_id(id.as_bytes()));
                Some(*self.order_indexes.entry(key).or_insert(self.rows.len()))
            }
            (None, _) => None,
        };
        let Some(order) = index.and_then(|index| self.rows.get_mut(index)) else {
            self.rows.push(line);
            return Ok(());
        };
        if line.event.timestamp < order.event.timestamp {
            std::mem::swap(order, &mut line);
        }
        let sum = |a: Option<Money>, b: Option<Money>| a.into_iter().chain(b).reduce(|a, b| a + b);
        let total = sum(order.source_values.amount, line.source_values.amount);
        if total.is_some_and(|total| total.0.abs() > Money::MAX_AMOUNT.0) {
            return Err(
                FileError::new(file_name, RecordError::AmountOutOfRange).with_line(line.line)
            );
        }
        order.source_values.amount = total;
        order.discount = sum(order.discount, line.discount);
        order.reward |= line.reward;
        if let Action::Purchase { purchase, .. } = &mut order.event.action {
            purchase.kind = total.map_or(PurchaseKind::Unpriced, PurchaseKind::Amount);
            purchase.id = order.id.as_deref().map(|id| hash_purchase_id(id, total));
        }
        Ok(())
    }

    pub fn into_rows(self) -> Vec<EventRow> {
        self.rows
    }
}

/// Detects an auto-detected `id` column that holds invoice numbers. If its rows were treated as
/// revisions, all but the last line of each order would be lost.
#[derive(Default)]
pub struct RepeatedIdDetector {
    amounts: HashMap<(u64, PurchaseId, Millis, Millis), (PurchaseKind, u64)>,
    row_count: u64,
    /// Rows with the same customer, id and timestamps as an earlier row, but a different amount.
    conflict_count: u64,
    /// Conflicts in which the earlier row is the immediately preceding one.
    adjacent_conflict_count: u64,
    first_conflict: Option<(u64, String)>,
}

impl RepeatedIdDetector {
    const MAX_SAMPLED_ROWS: u64 = 100_000;

    #[inline]
    pub fn record_row(&mut self, row: &EventRow) {
        let Action::Purchase { purchase, .. } = &row.event.action else { return };
        let (Some(id), PurchaseVersion { updated_at, .. }) = (purchase.id, purchase.version) else {
            return;
        };
        if self.row_count == RepeatedIdDetector::MAX_SAMPLED_ROWS
            || purchase.kind == PurchaseKind::Cancelled
        {
            return;
        }
        self.row_count += 1;
        let key = (row.event.customer.sample_rank(), id, row.event.timestamp, updated_at);
        if let Some((kind, previous_row)) =
            self.amounts.insert(key, (purchase.kind, self.row_count))
            && kind != purchase.kind
        {
            self.conflict_count += 1;
            self.adjacent_conflict_count += u64::from(previous_row + 1 == self.row_count);
            let id = row.id.as_deref().unwrap_or_default();
            self.first_conflict.get_or_insert_with(|| (row.line, id.to_owned()));
        }
    }

    pub fn check_conflicts(self, file_name: &str) -> Result<(), FileError> {
        let Some((line, id)) = self.first_conflict else { return Ok(()) };
        if self.conflict_count > 1
            && (self.adjacent_conflict_count * 20 > self.row_count
                || self.conflict_count * 3 > self.row_count)
        {
            return Err(FileError::new(file_name, FileErrorKind::RepeatedId(id)).with_line(line));
        }
        tracing::warn!(
            "{file_name}, line {line}: id {id:?} repeats with a different amount, which is read as \
             a revision; {REPEATED_ID_HINT}"
        );
        Ok(())
    }
}
