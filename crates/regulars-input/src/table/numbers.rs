//! Parses localised amounts: `1.234,50 €`, `($12.00)`, `1'000`.

use compact_str::CompactString;
use rust_decimal::Decimal;

use super::cells::{CellType, CellValue, Cells};
use super::currency_symbols::is_currency_symbol;
use super::options::DecimalMark;
use super::reader::TableReader;
use crate::decimal::parse_decimal;
use crate::{FileError, FileErrorKind};

/// Parses the numbers of one column, and caches the decimal mark inferred from it.
pub struct NumberParser<'t> {
    table: &'t TableReader,
    column: usize,
    /// For cells such as 1.234, which are valid with either mark.
    inferred_mark: Option<DecimalMark>,
    /// The currency symbol or code in the most recently parsed cell.
    pub symbol: CompactString,
}

impl<'t> NumberParser<'t> {
    pub fn new(table: &'t TableReader, column: usize) -> NumberParser<'t> {
        NumberParser { table, column, inferred_mark: None, symbol: CompactString::default() }
    }

    #[inline]
    pub fn parse_cell(&mut self, cells: &Cells) -> Result<CellValue<Decimal>, FileError> {
        self.symbol.clear();
        let Some(bytes) = cells.get_bytes(self.column) else { return Ok(CellValue::Empty) };
        let declared = self.table.options.decimal_mark;
        let has_three_decimals = matches!(bytes, [.., b'.', _, _, _]);
        let is_plain = cells.get_type(self.column) == CellType::Number
            || declared.or(self.inferred_mark) == Some(DecimalMark::Point)
            || declared.is_none() && !has_three_decimals;
        if is_plain && let Some(number) = str::from_utf8(bytes).ok().and_then(parse_decimal) {
            return Ok(CellValue::Value(number));
        }
        let text = cells.get_halfwidth_text(self.column);
        let Some(tokens) = NumberTokens::parse(&text) else { return Ok(CellValue::Invalid) };
        self.symbol.push_str(tokens.symbol);
        let number = match (declared, tokens.parse_with_both_marks()) {
            (Some(mark), _) => tokens.parse_with_mark(mark),
            (None, [Some(point), Some(comma)]) if point != comma => {
                tokens.parse_with_mark(self.infer_decimal_mark(cells.line, &text)?)
            }
            (None, [point, comma]) => point.or(comma),
        };
        Ok(number.map_or(CellValue::Invalid, CellValue::Value))
    }

    fn infer_decimal_mark(
        &mut self,
        line: u64,
        ambiguous_text: &str,
    ) -> Result<DecimalMark, FileError> {
        if let Some(mark) = self.inferred_mark {
            return Ok(mark);
        }
        let (mut has_point, mut has_comma) = (false, false);
        self.table.visit_rows::<FileError>(&[self.column], |cells| {
            if cells.get_type(self.column) != CellType::Number {
                match NumberTokens::parse(&cells.get_halfwidth_text(self.column))
                    .map(|cell| cell.parse_with_both_marks())
                {
                    Some([Some(_), None]) => has_point = true,
                    Some([None, Some(_)]) => has_comma = true,
                    _ => {}
                }
            }
            Ok(())
        })?;
        if has_point == has_comma {
            let kind = FileErrorKind::AmbiguousNumber(ambiguous_text.into());
            return Err(self.table.build_error(kind).with_line(line));
        }
        let mark = if has_point { DecimalMark::Point } else { DecimalMark::Comma };
        Ok(*self.inferred_mark.insert(mark))
    }
}

struct NumberTokens<'a> {
    is_negative: bool,
    /// From the first digit or mark to the last digit.
    digits: &'a str,
    symbol: &'a str,
}

impl<'a> NumberTokens<'a> {
    fn parse(text: &'a str) -> Option<NumberTokens<'a>> {
        let mut start = text.find(|c: char| c.is_ascii_digit())?;
        let end = text.rfind(|c: char| c.is_ascii_digit())? + 1;
        // The point in ".50" is a decimal mark; the one in "Rs.50" is not.
        if let Some(before) = text[..start].strip_suffix(['.', ','])
            && !before.ends_with(char::is_alphabetic)
        {
            start -= 1;
        }
        let (before, after) = (&text[..start], &text[end..]);
        // "12,-" is a whole amount, where "12-" is a negative one.
        let after = after.strip_prefix(",-").or(after.strip_prefix(".-")).unwrap_or(after);
        let is_minus = |c| matches!(c, '-' | '−' | '–');
        let is_negative = before.contains(is_minus)
            || after.contains(is_minus)
            || before.contains('(') && after.contains(')');
        let trim_punctuation = |side: &'a str| {
            side.trim_matches(|c: char| c.is_whitespace() || is_minus(c) || "()+.'".contains(c))
        };
        let symbol = match (trim_punctuation(before), trim_punctuation(after)) {
            ("", symbol) | (symbol, "") => symbol,
            // "$12.00 CAD"
            (prefix, code) if is_currency_symbol(prefix) => code,
            _ => return None,
        };
        let tokens = NumberTokens { is_negative, digits: &text[start..end], symbol };
        (symbol.is_empty() || is_currency_symbol(symbol)).then_some(tokens)
    }

    fn parse_with_both_marks(&self) -> [Option<Decimal>; 2] {
        [DecimalMark::Point, DecimalMark::Comma].map(|mark| self.parse_with_mark(mark))
    }

    fn parse_with_mark(&self, mark: DecimalMark) -> Option<Decimal> {
        let (mark, other) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
        let (integer_part, fraction) = self.digits.split_once(mark).unwrap_or((self.digits, ""));
        let is_separator = |c: char| c == other || c.is_whitespace() || c == '\'' || c == '’';
        let mut normalized = CompactString::new(if self.is_negative { "-" } else { "" });
        let last_index = integer_part.matches(is_separator).count();
        for (index, group) in integer_part.split(is_separator).enumerate() {
            let is_valid_group = match index {
                0 => last_index == 0 || (1..=3).contains(&group.len()) && !group.starts_with('0'),
                // The Indian numbering system has two-digit groups.
                _ => group.len() == 3 || group.len() == 2 && index < last_index,
            };
            if !is_valid_group {
                return None;
            }
            normalized.push_str(group);
        }
        normalized.push('.');
        normalized.push_str(fraction);
        parse_decimal(&normalized)
    }
}
