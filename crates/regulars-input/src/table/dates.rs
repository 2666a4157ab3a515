//! Parses localised dates: `14/03/2026`, `Mar 14, 2026 3:05 PM`, spreadsheet serial numbers.

use regulars_core::customer::{BusinessZone, Day};
use rust_decimal::Decimal;

use super::cells::{CellValue, Cells};
use super::date_tokens::DateTokens;
use super::options::DateOrder;
use super::reader::TableReader;
use crate::decimal::{parse_decimal, to_scaled_integer};
use crate::timestamp::ParsedTimestamp;
use crate::{FileError, FileErrorKind, TimeUnit};

const DATE_ORDERS: [DateOrder; 3] = [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd];

/// Parses the dates of one column, and caches the date order inferred from it.
pub struct DateParser<'t> {
    table: &'t TableReader,
    column: usize,
    order: Option<DateOrder>,
}

impl<'t> DateParser<'t> {
    /// Creates a parser for the cells of `column`.
    pub fn new(table: &'t TableReader, column: usize) -> DateParser<'t> {
        DateParser { table, column, order: table.options.date_order }
    }

    /// Parses this column's cell as a business day. Fails only if the whole column is ambiguous or
    /// cannot be read.
    pub fn parse_day(
        &mut self,
        cells: &Cells,
        zone: &BusinessZone,
    ) -> Result<CellValue<Day>, FileError> {
        Ok(match self.parse_cell(cells, None)? {
            CellValue::Value(timestamp) => timestamp
                .resolve_in_zone(zone)
                .map_or(CellValue::Invalid, |(_, day)| CellValue::Value(day)),
            CellValue::Empty => CellValue::Empty,
            CellValue::Invalid => CellValue::Invalid,
        })
    }

    #[inline]
    pub(crate) fn parse_cell(
        &mut self,
        cells: &Cells,
        unit: Option<TimeUnit>,
    ) -> Result<CellValue<ParsedTimestamp>, FileError> {
        let Some(bytes) = cells.get_bytes(self.column) else { return Ok(CellValue::Empty) };
        let Ok(text) = str::from_utf8(bytes) else { return Ok(CellValue::Invalid) };
        let timestamp = match ParsedTimestamp::parse(text, unit)
            .or_else(|| parse_spreadsheet_serial(text))
        {
            Some(timestamp) => Some(timestamp),
            None => match DateTokens::parse(&cells.get_halfwidth_text(self.column)) {
                Some(tokens) => {
                    let order =
                        tokens.order.or(self.order).map_or_else(|| self.infer_date_order(), Ok)?;
                    tokens.to_timestamp(order)
                }
                None => None,
            },
        };
        Ok(timestamp.map_or(CellValue::Invalid, CellValue::Value))
    }

    fn infer_date_order(&mut self) -> Result<DateOrder, FileError> {
        let mut evidence = DateOrderEvidence::default();
        self.table.visit_rows::<FileError>(&[self.column], |cells| {
            evidence.record_cell(cells.line, &cells.get_halfwidth_text(self.column));
            Ok(())
        })?;
        let order = evidence
            .infer_order()
            .map_err(|(line, kind)| self.table.build_error(kind).with_line(line))?;
        Ok(*self.order.insert(order))
    }
}

/// Days since 1899-12-30, from 1990 to 2100: as days since 1970 they would all be after 2060.
fn parse_spreadsheet_serial(text: &str) -> Option<ParsedTimestamp> {
    const EPOCH_SERIAL: i64 = 25_569;
    let serial = match text.contains(',') {
        true => parse_decimal(&text.replace(',', "."))?,
        false => parse_decimal(text)?,
    };
    (32_874..73_051).contains(&to_scaled_integer(serial, 0)?).then_some(())?;
    let tenths_of_seconds = to_scaled_integer(serial * Decimal::from(86_400), 1)?;
    Some(ParsedTimestamp::Local(((tenths_of_seconds + 5) / 10 - EPOCH_SERIAL * 86_400) * 1000))
}

/// Statistics of a column's dates, from which their order is inferred.
#[derive(Default)]
struct DateOrderEvidence {
    valid_counts: [usize; DATE_ORDERS.len()],
    only_day_first: Option<(u64, String)>,
    only_month_first: Option<(u64, String)>,
    ambiguous: Option<(u64, String)>,
    /// Bit sets of the values seen in the first and the last position.
    first_part_values: u128,
    last_part_values: u128,
}

impl DateOrderEvidence {
    fn record_cell(&mut self, line: u64, text: &str) {
        let Some(tokens) = DateTokens::parse(text).filter(|date| date.order.is_none()) else {
            return;
        };
        let dates = DATE_ORDERS.map(|order| tokens.to_date(order));
        self.valid_counts
            .iter_mut()
            .zip(dates)
            .for_each(|(n, date)| *n += usize::from(date.is_some()));
        self.first_part_values |= 1 << tokens.parts[0].min(127);
        self.last_part_values |= 1 << tokens.parts[2].min(127);
        let example = match dates {
            [Some(_), None, _] => &mut self.only_day_first,
            [None, Some(_), _] => &mut self.only_month_first,
            [day_first, month_first, _] if day_first != month_first => &mut self.ambiguous,
            _ => return,
        };
        example.get_or_insert_with(|| (line, text.to_owned()));
    }

    fn infer_order(self) -> Result<DateOrder, (u64, FileErrorKind)> {
        let [day_first, month_first, year_first] = self.valid_counts;
        if year_first > day_first.max(month_first) {
            return Ok(DateOrder::Ymd);
        }
        // 26-03-14 is valid in both orders, but a log has more distinct days than distinct years.
        let may_be_year_first = year_first == day_first
            && self.first_part_values.count_ones() < self.last_part_values.count_ones();
        match (self.only_day_first, self.only_month_first, self.ambiguous) {
            (Some((line, day_first)), Some((month_first_line, month_first)), _) => Err((
                line,
                FileErrorKind::ConflictingDates { day_first, month_first, month_first_line },
            )),
            (Some((line, text)), None, _) if may_be_year_first => {
                Err((line, FileErrorKind::AmbiguousDate { text, alternative: "year" }))
            }
            (None, None, Some((line, text))) => {
                Err((line, FileErrorKind::AmbiguousDate { text, alternative: "month" }))
            }
            (None, Some(_), _) => Ok(DateOrder::Mdy),
            _ => Ok(DateOrder::Dmy),
        }
    }
}
