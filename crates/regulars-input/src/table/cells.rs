//! One row of a table.

use std::borrow::Cow;
use std::fmt;

use compact_str::format_compact;

use crate::ids::normalize_id;
use crate::{InputField, RecordError};

#[derive(Clone, Copy, PartialEq)]
pub enum CellType {
    /// Text in a format with no types, which may hold a localised value or a null marker.
    Untyped,
    /// A string in a format that also has nulls, so `NA` is only text.
    Text,
    /// A number in a format that has numbers, so its decimal mark is a point.
    Number,
    /// An object, an array or a spreadsheet error.
    Other,
}

/// The cells of one row.
#[derive(Clone, Default)]
pub struct Cells {
    /// The 1-based line number, counting title rows and the header.
    pub line: u64,
    /// Why the row could not be split into cells.
    pub error: Option<RecordError>,
    pub(super) record: csv::ByteRecord,
    /// Empty in a format that has only text.
    pub(super) cell_types: Vec<CellType>,
}

pub type RowVisitor<'a, E> = &'a mut dyn FnMut(&Cells) -> Result<(), E>;

/// The result of parsing one cell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CellValue<T> {
    /// The cell is empty or holds a null marker such as `NA`.
    Empty,
    /// The parsed value.
    Value(T),
    /// The cell's text cannot be parsed.
    Invalid,
}

impl Cells {
    /// Returns the trimmed cell, or `None` if it is empty or a null marker.
    #[inline]
    pub(crate) fn get_bytes(&self, column: usize) -> Option<&[u8]> {
        let cell = self.record.get(column)?.trim_ascii();
        if self.get_type(column) != CellType::Untyped {
            return (!cell.is_empty()).then_some(cell);
        }
        match cell {
            []
            | b"NA"
            | b"N/A"
            | b"n/a"
            | b"#N/A"
            | b"<NA>"
            | b"NaN"
            | b"nan"
            | b"NaT"
            | b"NULL"
            | b"null"
            | b"None"
            | b"\\N"
            | b"-"
            | b"\"\""
            | b"=\"\"" => None,
            // CSV keeps quotes that follow a space, and exports write ="007" to keep leading zeros.
            [b'"', inner @ .., b'"'] | [b'=', b'"', inner @ .., b'"'] => Some(inner),
            _ => Some(cell),
        }
    }

    /// Replaces invalid UTF-8. For messages, and for values that are compared but not stored.
    pub(crate) fn get_lossy_text(&self, column: usize) -> Cow<'_, str> {
        String::from_utf8_lossy(self.get_bytes(column).unwrap_or_default())
    }

    /// Converts full-width digits and punctuation (U+FF01 to U+FF5E) to ASCII.
    pub(super) fn get_halfwidth_text(&self, column: usize) -> Cow<'_, str> {
        let to_halfwidth = |c| match c {
            '！'..='～' => char::from((u32::from(c) - 0xfee0) as u8),
            _ => c,
        };
        match self.get_lossy_text(column) {
            text if text.is_ascii() => text,
            text => text.chars().map(to_halfwidth).collect(),
        }
    }

    #[inline]
    pub(crate) fn get_text(
        &self,
        column: usize,
        field: InputField,
    ) -> Result<Option<&str>, RecordError> {
        let Some(bytes) = self.get_bytes(column) else { return Ok(None) };
        let problem = match str::from_utf8(bytes) {
            Ok(_) if self.get_type(column) == CellType::Other => "is not text or a number",
            Ok(text) => return Ok(Some(text.trim()).filter(|text| !text.is_empty())),
            Err(_) => "is not UTF-8; name the file's encoding, as in --encoding windows-1252",
        };
        Err(RecordError::invalid_field(field, &self.get_lossy_text(column), problem))
    }

    /// Returns the customer id in `column`, normalised as in a file of purchases, with no prefix.
    pub fn get_customer_id(&self, column: usize) -> Result<Option<&str>, RecordError> {
        self.get_text(column, InputField::CustomerId)?
            .map(|id| normalize_id(id, InputField::CustomerId))
            .transpose()
    }

    /// The indexes of the non-empty cells.
    pub(crate) fn non_empty_columns(&self) -> impl Iterator<Item = usize> {
        (0..self.record.len()).filter(|&column| self.get_bytes(column).is_some())
    }

    #[inline]
    pub(super) fn get_type(&self, column: usize) -> CellType {
        self.cell_types.get(column).copied().unwrap_or(CellType::Untyped)
    }

    pub(super) fn to_header(&self) -> Vec<String> {
        (0..self.record.len()).map(|column| self.get_lossy_text(column).trim().to_owned()).collect()
    }

    pub(super) fn clear(&mut self) {
        self.error = None;
        self.record.clear();
        self.cell_types.clear();
    }

    #[inline]
    pub(super) fn push(&mut self, cell_type: CellType, bytes: &[u8]) {
        self.record.push_field(bytes);
        self.cell_types.push(cell_type);
    }

    pub(super) fn push_display(&mut self, cell_type: CellType, value: impl fmt::Display) {
        self.push(cell_type, format_compact!("{value}").as_bytes());
    }

    /// A float of 16 or more digits may be inexact. It is written with an exponent, so that it is
    /// rejected as an id.
    pub(super) fn push_float(&mut self, number: impl zmij::Float + Into<f64>) {
        match number.into() {
            value if value.is_nan() => self.push(CellType::Number, b""),
            value if value.abs() >= 1e15 => {
                self.push_display(CellType::Number, format!("{value:e}").replace('e', "e+"));
            }
            _ => {
                let mut buffer = zmij::Buffer::new();
                let text = buffer.format(number);
                self.push(CellType::Number, text.strip_suffix(".0").unwrap_or(text).as_bytes());
            }
        }
    }
}
