//! One decoded row of a file, and its encoding as a native JSON record.

use std::io::Write;

use compact_str::{CompactString, format_compact};
use hashbrown::HashMap;
use regulars_core::customer::{Action, Event, Money, PurchaseKind};
use xxhash_rust::xxh3::xxh3_64;

use crate::field::InputField;
use crate::ids::hash_purchase_id;
use crate::timestamp::ParsedTimestamp;

/// An event, plus the fields that only file commands use.
#[derive(Clone, Debug, PartialEq)]
pub struct EventRow {
    /// The decoded event.
    pub event: Event,
    /// The purchase id before hashing.
    pub id: Option<CompactString>,
    /// The discount, if the row has a valid one.
    pub discount: Option<Money>,
    /// Whether a reward was redeemed.
    pub reward: bool,
    /// The product name.
    pub product: Option<CompactString>,
    /// The 1-based line number in the file, or zero if the row is not from a file.
    pub line: u64,
    pub(crate) source_values: SourceValues,
}

/// Source values that the event does not retain, and that re-encoding the row needs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SourceValues {
    /// A timestamp without an offset is encoded without one, so it keeps its date in any time zone.
    pub timestamp: ParsedTimestamp,
    /// For a cancellation, the sign selects whether a purchase or a refund is cancelled.
    pub amount: Option<Money>,
}

impl EventRow {
    /// Creates a row for an event that is not from a file. Set `id` if the purchase has one.
    pub fn new(event: Event) -> EventRow {
        let amount = match &event.action {
            Action::Purchase { purchase, .. } => match purchase.kind {
                PurchaseKind::Amount(amount) => Some(amount),
                PurchaseKind::Unpriced | PurchaseKind::Cancelled => None,
            },
            Action::Erase | Action::Merge { .. } => None,
        };
        let timestamp = ParsedTimestamp::Instant(event.timestamp);
        EventRow::with_source_values(event, SourceValues { timestamp, amount }, 0)
    }

    pub(crate) fn with_source_values(
        event: Event,
        source_values: SourceValues,
        line: u64,
    ) -> EventRow {
        EventRow {
            event,
            id: None,
            discount: None,
            reward: false,
            product: None,
            line,
            source_values,
        }
    }

    /// The amount in the source row, even if the purchase is cancelled.
    pub fn amount(&self) -> Option<Money> {
        self.source_values.amount
    }

    /// Appends the row to `output` as a native JSON record, with no trailing newline.
    pub fn write_json(&self, output: &mut Vec<u8>) {
        let mut object = JsonObjectWriter { output, separator: b'{' };
        object.write_string(InputField::CustomerId, self.event.customer.as_str());
        object
            .write_raw(InputField::Timestamp, format_args!("\"{}\"", self.source_values.timestamp));
        match &self.event.action {
            Action::Erase => object.write_string(InputField::Type, "erase"),
            Action::Merge { into } => {
                object.write_string(InputField::Type, "merge");
                object.write_string(InputField::Into, into.as_str());
            }
            Action::Purchase { purchase, location_name, currency } => {
                if purchase.kind == PurchaseKind::Cancelled {
                    object.write_string(InputField::Type, "cancel");
                }
                for (field, money) in [
                    (InputField::Amount, self.source_values.amount),
                    (InputField::Discount, self.discount),
                ] {
                    money.inspect(|money| object.write_raw(field, money));
                }
                if purchase.version.updated_at != 0 {
                    let timestamp = ParsedTimestamp::Instant(purchase.version.updated_at);
                    object.write_raw(InputField::UpdatedAt, format_args!("\"{timestamp}\""));
                }
                if self.reward {
                    object.write_raw(InputField::Reward, true);
                }
                for (field, text) in [
                    (InputField::Currency, &currency.map(CompactString::from)),
                    (InputField::Location, location_name),
                    (InputField::Product, &self.product),
                    (InputField::Id, &self.id),
                ] {
                    text.as_deref().inspect(|text| object.write_string(field, text));
                }
            }
        }
        output.push(b'}');
    }
}

struct JsonObjectWriter<'a> {
    output: &'a mut Vec<u8>,
    separator: u8,
}

impl JsonObjectWriter<'_> {
    fn write_key(&mut self, field: InputField) {
        self.output.extend([std::mem::replace(&mut self.separator, b','), b'"']);
        self.output.extend(field.name().as_bytes());
        self.output.extend(b"\":");
    }

    fn write_raw(&mut self, field: InputField, value: impl std::fmt::Display) {
        self.write_key(field);
        write!(self.output, "{value}").expect("writing to a Vec cannot fail");
    }

    fn write_string(&mut self, field: InputField, text: &str) {
        self.write_key(field);
        serde_json::to_writer(&mut *self.output, text).expect("writing to a Vec cannot fail");
    }
}

/// Generates deterministic ids for the purchases of one file that have none, so that publishing
/// the file again, or an overlapping export, changes no score.
#[derive(Default)]
pub struct RowIdGenerator {
    occurrence_counts: HashMap<u64, u32>,
    record: Vec<u8>,
}

impl RowIdGenerator {
    /// Gives a purchase without an id the id `HASH-N`: the hash of its native record, and its
    /// 1-based index among identical rows.
    pub fn assign_id(&mut self, row: &mut EventRow) {
        if row.id.is_some() {
            return;
        }
        // Published ids are hashes of these bytes, so the encoding must never change.
        self.record.clear();
        row.write_json(&mut self.record);
        if let Action::Purchase { purchase, .. } = &mut row.event.action {
            let hash = xxh3_64(&self.record);
            let occurrence =
                self.occurrence_counts.entry(hash).and_modify(|count| *count += 1).or_insert(1);
            let id = format_compact!("{hash:016x}-{occurrence}");
            purchase.id = Some(hash_purchase_id(&id, row.source_values.amount));
            row.id = Some(id);
        }
    }
}
