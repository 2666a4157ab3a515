//! Dispatches to the reader for a file's format, and looks up columns in its header.

use std::path::Path;

use super::cells::Cells;
use super::column::ColumnSpec;
use super::input_file::{FileFormat, InputFile};
use super::options::TableOptions;
use super::{delimited, json_lines, parquet, spreadsheet};
use crate::error::truncate_for_message;
use crate::{FileError, FileErrorKind};

enum TableBody {
    Delimited(delimited::DelimitedLayout),
    JsonLines,
    Spreadsheet(Vec<Cells>),
    Parquet,
}

/// An open file whose format and header have been detected.
pub struct TableReader {
    file: InputFile,
    header: Vec<String>,
    body: TableBody,
    pub(super) options: TableOptions,
}

impl TableReader {
    /// Opens `path`, or standard input for `-`. The header is the row that matches the most
    /// `expected` columns.
    pub fn open(
        path: &Path,
        options: &TableOptions,
        expected: &[ColumnSpec],
    ) -> Result<TableReader, FileError> {
        let file = InputFile::open(path, options)?;
        let (header, body) = match file.format {
            FileFormat::Delimited => {
                let (header, layout) = delimited::detect_layout(&file, expected)?;
                (header, TableBody::Delimited(layout))
            }
            FileFormat::JsonLines => (json_lines::sample_keys(&file)?, TableBody::JsonLines),
            FileFormat::Spreadsheet => {
                let (header, rows) =
                    spreadsheet::read_sheet(&file, options.sheet.as_deref(), expected)
                        .map_err(|kind| file.build_error(kind))?;
                (header, TableBody::Spreadsheet(rows))
            }
            FileFormat::Parquet => (parquet::read_header(&file)?, TableBody::Parquet),
        };
        Ok(TableReader { file, header, body, options: options.clone() })
    }

    /// The path as given, for messages.
    pub fn name(&self) -> &str {
        &self.file.name
    }

    /// The column names.
    pub(crate) fn header(&self) -> &[String] {
        &self.header
    }

    /// Returns the index of `column`, or `None` if neither its name nor an alias is in the header.
    /// It is an error if two columns match, or if a configured name is missing.
    pub fn find_column(&self, column: &ColumnSpec) -> Result<Option<usize>, FileError> {
        match column.find_candidates(&self.header)[..] {
            [] if column.configured_names.is_empty() => Ok(None),
            [] => Err(self.build_missing_column_error(column)),
            [index] => Ok(Some(index)),
            [first, second, ..] => {
                let (first, second) = (self.header[first].clone(), self.header[second].clone());
                Err(self.build_error(match first == second {
                    true => FileErrorKind::DuplicateColumn(first),
                    false => FileErrorKind::AmbiguousColumn { first, second, flag: column.flag },
                }))
            }
        }
    }

    /// Returns the index of `column`, which must be in the header.
    pub fn require_column(&self, column: &ColumnSpec) -> Result<usize, FileError> {
        self.find_column(column)?.ok_or_else(|| self.build_missing_column_error(column))
    }

    fn build_missing_column_error(&self, column: &ColumnSpec) -> FileError {
        let requested = column.configured_names.first().map_or(column.name, String::as_str);
        let names = self.header.iter().filter(|name| !name.is_empty());
        let available = names.take(40).map(|name| truncate_for_message(name)).collect();
        self.build_error(FileErrorKind::MissingColumn {
            requested: requested.into(),
            available,
            flag: column.flag,
        })
    }

    /// Calls `visitor` for each row below the header. Cells outside `columns` may be left empty.
    pub fn visit_rows<E: From<FileError>>(
        &self,
        columns: &[usize],
        mut visitor: impl FnMut(&Cells) -> Result<(), E>,
    ) -> Result<(), E> {
        match &self.body {
            TableBody::Delimited(layout) => {
                layout.visit_rows(&self.file, self.header.len(), &mut visitor)
            }
            TableBody::JsonLines => json_lines::visit_rows(&self.file, &self.header, &mut visitor),
            TableBody::Spreadsheet(rows) => rows.iter().try_for_each(visitor),
            TableBody::Parquet => parquet::visit_rows(&self.file, columns, &mut visitor),
        }
    }

    pub(crate) fn is_json(&self) -> bool {
        matches!(self.body, TableBody::JsonLines)
    }

    /// Adds `key` as a column of a JSON file, where it may first appear after the sampled records.
    pub(crate) fn add_key(&mut self, key: &str) -> Option<usize> {
        let is_new = self.is_json() && !self.header.iter().any(|known| known == key);
        is_new.then(|| {
            self.header.push(key.into());
            self.header.len() - 1
        })
    }

    /// Calls `visitor` with the bytes and line number of each record of a JSON file.
    pub(crate) fn visit_json_records<E: From<FileError>>(
        &self,
        visitor: impl FnMut(&[u8], u64) -> Result<(), E>,
    ) -> Result<(), E> {
        json_lines::visit_records(&self.file, u64::MAX, visitor)
    }

    pub(crate) fn build_error(&self, kind: impl Into<FileErrorKind>) -> FileError {
        self.file.build_error(kind)
    }
}
