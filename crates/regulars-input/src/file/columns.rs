//! Maps fields to table columns, and decodes rows through that mapping.

use std::borrow::Cow;
use std::collections::BTreeSet;

use compact_str::CompactString;
use rust_decimal::Decimal;

use super::sink::RowSink;
use crate::error::truncate_for_message;
use crate::record::{Condition, EventBuilder, FieldAccess, RecordType};
use crate::table::{
    CellValue, Cells, ColumnSpec, DateParser, NumberParser, TableReader, symbol_matches_currency,
};
use crate::timestamp::ParsedTimestamp;
use crate::{
    FileError, FileErrorKind, InputField, InputSettings, RecordError, SourceSettings, TimeUnit,
};

#[rustfmt::skip]
const TIMESTAMP_ALIASES: &[&[&str]] = &[
    &[
        "timestamp", "date", "datetime", "orderdate", "orderdatetime", "ordertimestamp", "orderedat",
        "invoicedate", "purchasedate", "purchasedat", "purchasetimestamp", "transactiondate",
        "transactiondatetime", "transactiontimestamp", "transdate", "txndate", "visitdate",
        "saledate", "salesdate", "appointmentdate", "eventdate", "eventtimestamp", "datum", "fecha",
    ],
    &["createdat", "created", "createddate", "datecreated", "paymentdate", "paidat", "processedat"],
    &["time", "ordertime", "purchasetime", "transactiontime", "visittime", "eventtime", "ts", "day"],
];

#[rustfmt::skip]
const AMOUNT_ALIASES: &[&[&str]] = &[
    &[
        "amount", "total", "revenue", "sales", "spend", "totalamount", "totalprice", "totalsales",
        "ordertotal", "orderamount", "ordervalue", "grandtotal", "linetotal", "invoicetotal",
        "invoiceamount", "purchaseamount", "purchasevalue", "transactionamount", "transactionvalue",
        "saleamount", "salesamount", "netsales", "netamount", "grosssales", "grossamount",
        "amountpaid", "totalpaid", "paymentamount", "amountspent", "totalspent", "monetaryvalue",
        "betrag", "montant", "importe",
    ],
    &["value", "amt", "paid", "spent", "subtotal"],
    &["price", "unitprice"],
];

fn build_column_spec(field: InputField, source: &SourceSettings) -> ColumnSpec {
    let with_flag = |flag| ColumnSpec::new(field.name(), flag);
    let column = match field {
        InputField::CustomerId => ColumnSpec::for_customer_id("--customer-column"),
        InputField::Timestamp => {
            ColumnSpec { aliases: TIMESTAMP_ALIASES, ..with_flag("--time-column") }
        }
        InputField::Amount => {
            ColumnSpec { aliases: AMOUNT_ALIASES, ..with_flag("--amount-column") }
        }
        InputField::Quantity => {
            ColumnSpec { aliases: &[&["quantity", "qty"]], ..with_flag("--quantity-column") }
        }
        InputField::Price => {
            ColumnSpec { aliases: &AMOUNT_ALIASES[2..], ..with_flag("--price-column") }
        }
        InputField::Id => with_flag("--id-column or --order-column"),
        _ => with_flag("--column FIELD=NAME"),
    };
    column.with_configured_names(
        source.fields.get(&field).into_iter().flat_map(|names| names.0.clone()),
    )
}

/// The columns that identify the header row.
pub fn build_header_specs(source: &SourceSettings) -> [ColumnSpec; 3] {
    let amount = if source.fields.contains_key(&InputField::Price) {
        InputField::Price
    } else {
        InputField::Amount
    };
    [InputField::CustomerId, InputField::Timestamp, amount]
        .map(|field| build_column_spec(field, source))
}

pub struct ColumnMapping {
    fields: [Option<usize>; InputField::ALL.len()],
    conditions: Vec<Condition<usize>>,
    /// Point-of-sale exports use a `type` column for unrelated values, such as the payment method.
    /// JSON files are validated as strictly as topics.
    unknown_type_is_visit: bool,
}

impl ColumnMapping {
    pub fn from_header(
        table: &mut TableReader,
        source: &SourceSettings,
    ) -> Result<ColumnMapping, FileError> {
        if source.is_mapped(InputField::Quantity) != source.is_mapped(InputField::Price) {
            return Err(table.build_error(FileErrorKind::UnpairedQuantityOrPrice));
        }
        let mut fields = [None; InputField::ALL.len()];
        for field in InputField::ALL {
            let column = build_column_spec(field, source);
            fields[field as usize] = match field {
                InputField::CustomerId | InputField::Timestamp => {
                    Some(table.require_column(&column)?)
                }
                _ if source.is_mapped(field) => table.find_column(&column)?,
                _ if source.fields.contains_key(&field) || !field.is_native() => None,
                InputField::Amount if source.is_mapped(InputField::Price) => None,
                _ => (table.find_column(&column)?.or_else(|| table.add_key(field.name())))
                    .filter(|index| !fields.contains(&Some(*index))),
            };
        }
        if !source.is_mapped(InputField::Amount) && !source.is_mapped(InputField::Price) {
            check_amount_column(table, source, fields[InputField::Amount as usize])?;
        }
        let conditions = Condition::compile_all(source, |name| {
            let flags = "--keep, --drop, --cancel or --refund";
            table.require_column(
                &ColumnSpec::new("", flags).with_configured_names([name.to_owned()]),
            )
        })?;
        Ok(ColumnMapping { fields, conditions, unknown_type_is_visit: !table.is_json() })
    }

    pub fn read_rows<E: From<FileError>>(
        &self,
        table: &TableReader,
        settings: &InputSettings,
        source: &SourceSettings,
        sink: &mut RowSink<E>,
    ) -> Result<(), E> {
        let event_builder = EventBuilder::new(settings, source);
        let with_column = |field: InputField| Some((field, self.fields[field as usize]?));
        let mut dates: Vec<_> =
            ([InputField::Timestamp, InputField::UpdatedAt].into_iter().filter_map(with_column))
                .map(|(field, column)| (field, DateParser::new(table, column)))
                .collect();
        let amounts = [
            InputField::Amount,
            InputField::Price,
            InputField::Quantity,
            InputField::Refunded,
            InputField::Discount,
        ];
        let mut numbers: Vec<_> = (amounts.into_iter().filter_map(with_column))
            .map(|(field, column)| (field, NumberParser::new(table, column)))
            .collect();
        let condition_columns = self.conditions.iter().map(|condition| condition.selector);
        let used_columns: Vec<_> =
            self.fields.iter().flatten().copied().chain(condition_columns).collect();

        let mut values =
            ParsedValues { timestamps: [CellValue::Empty; _], numbers: [CellValue::Empty; _] };
        let mut first_symbol = CompactString::default();
        let mut unknown_types = BTreeSet::new();
        table.visit_rows(&used_columns, |cells| {
            let line = cells.line;
            if let Some(error) = &cells.error {
                return sink.handle_decoded(line, Err(error.clone()));
            }
            for (field, dates) in &mut dates {
                let unit = source.time_unit.filter(|_| *field == InputField::Timestamp);
                values.timestamps[*field as usize] = dates.parse_cell(cells, unit)?;
            }
            for (field, numbers) in &mut numbers {
                values.numbers[*field as usize] = numbers.parse_cell(cells)?;
            }
            if !matches!(values.timestamps[InputField::Timestamp as usize], CellValue::Value(_))
                && let Some(reason) = self.classify_non_data_row(table, cells)
            {
                sink.counts.record_skip(reason);
                return Ok(());
            }
            let record = TableRecord { columns: self, cells, values: &values };
            let decoded = event_builder.build_row(&record, sink.build_position(line));
            if let (Ok(Ok(_)), Some((_, NumberParser { symbol, .. }))) = (&decoded, numbers.first())
                && !symbol.is_empty()
            {
                match settings.currency {
                    Some(currency) if !symbol_matches_currency(symbol, currency) => {
                        sink.counts.record_skip("other_currency");
                        return Ok(());
                    }
                    None if first_symbol.is_empty() => first_symbol.clone_from(symbol),
                    None if first_symbol != symbol => {
                        return Err(sink
                            .build_mixed_currency_error(line, &first_symbol, symbol)
                            .into());
                    }
                    _ => {}
                }
            }
            if let (Ok(Ok(_)), Some(name)) = (&decoded, record.unknown_type())
                && unknown_types.len() < 5
            {
                unknown_types.insert(truncate_for_message(&name));
            }
            sink.handle_decoded(line, decoded)
        })?;
        if !unknown_types.is_empty() {
            tracing::warn!(
                "rows with types such as {unknown_types:?} are read as visits; to change that, \
                 pass a flag such as --refund type=Return or --drop type=Void"
            );
        }
        Ok(())
    }

    /// Returns the skip reason if a row with no timestamp is blank, a header, a note or a total.
    fn classify_non_data_row(&self, table: &TableReader, cells: &Cells) -> Option<&'static str> {
        let timestamp_column = self.fields[InputField::Timestamp as usize]?;
        let Some(first) = cells.non_empty_columns().next() else { return Some("blank") };
        let label = cells.get_lossy_text(first).to_lowercase();
        let first_word = label.split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
        let is_total = ["total", "totals", "subtotal", "grand", "sum"].contains(&first_word);
        let is_note = label.starts_with('#') || cells.non_empty_columns().count() == 1;
        if cells.get_lossy_text(timestamp_column) == table.header()[timestamp_column] {
            Some("repeated_header")
        } else {
            (!table.is_json() && (is_total || is_note)).then_some("note_or_total")
        }
    }
}

/// Rejects a price column as the amount if the table also has a quantity column.
fn check_amount_column(
    table: &TableReader,
    source: &SourceSettings,
    amount: Option<usize>,
) -> Result<(), FileError> {
    let find_column = |field| table.find_column(&build_column_spec(field, source)).ok().flatten();
    match (amount, find_column(InputField::Price), find_column(InputField::Quantity)) {
        (Some(amount), Some(price), Some(quantity)) if amount == price => {
            let (price, quantity) =
                (table.header()[price].clone(), table.header()[quantity].clone());
            Err(table.build_error(FileErrorKind::AmbiguousAmount { quantity, price }))
        }
        _ => Ok(()),
    }
}

/// The current row's timestamps and numbers, indexed by field. They are parsed first because an
/// ambiguous column fails the whole file, whereas [`FieldAccess`] can only reject one row.
struct ParsedValues {
    timestamps: [CellValue<ParsedTimestamp>; InputField::ALL.len()],
    numbers: [CellValue<Decimal>; InputField::ALL.len()],
}

struct TableRecord<'a> {
    columns: &'a ColumnMapping,
    cells: &'a Cells,
    values: &'a ParsedValues,
}

impl TableRecord<'_> {
    #[inline]
    fn unknown_type(&self) -> Option<Cow<'_, str>> {
        let name = self.select_condition_text(&self.columns.fields[InputField::Type as usize]?)?;
        (self.columns.unknown_type_is_visit && RecordType::from_name(&name).is_none())
            .then_some(name)
    }

    #[inline]
    fn get_parsed_value<T>(
        &self,
        field: InputField,
        cell_value: CellValue<T>,
        problem: &'static str,
    ) -> Result<Option<T>, RecordError> {
        match (cell_value, self.columns.fields[field as usize]) {
            (CellValue::Value(value), _) => Ok(Some(value)),
            (CellValue::Invalid, Some(column)) => {
                Err(RecordError::invalid_field(field, &self.cells.get_lossy_text(column), problem))
            }
            _ => Ok(None),
        }
    }
}

impl FieldAccess for TableRecord<'_> {
    type Selector = usize;

    #[inline]
    fn may_have(&self, field: InputField) -> bool {
        self.columns.fields[field as usize].is_some()
            && (field != InputField::Type || self.unknown_type().is_none())
    }

    #[inline]
    fn get_text(&self, field: InputField) -> Result<Option<Cow<'_, str>>, RecordError> {
        let Some(column) = self.columns.fields[field as usize] else { return Ok(None) };
        Ok(self.cells.get_text(column, field)?.map(Cow::Borrowed))
    }

    #[inline]
    fn get_decimal(&self, field: InputField) -> Result<Option<Decimal>, RecordError> {
        self.get_parsed_value(field, self.values.numbers[field as usize], "is not a number")
    }

    #[inline]
    fn get_timestamp(
        &self,
        field: InputField,
        _: Option<TimeUnit>,
    ) -> Result<Option<ParsedTimestamp>, RecordError> {
        let problem = "is not a date; see --time-column, --date-order and --time-unit";
        self.get_parsed_value(field, self.values.timestamps[field as usize], problem)
    }

    fn conditions(&self) -> &[Condition<usize>] {
        &self.columns.conditions
    }

    fn select_condition_text(&self, &column: &usize) -> Option<Cow<'_, str>> {
        self.cells.get_bytes(column).map(String::from_utf8_lossy)
    }
}
