//! Reads text delimited by commas, semicolons, tabs or vertical bars.

use std::io::Read;

use super::cells::{Cells, RowVisitor};
use super::column::{ColumnSpec, MAX_TITLE_ROWS, find_header};
use super::input_file::InputFile;
use crate::{FileError, FileErrorKind, MAX_RECORD_BYTES, RecordError};

/// A quoted cell may span lines. A row with more lines than this is treated as an unclosed quote.
const MAX_LINES_PER_ROW: usize = 200;

#[derive(Clone, Copy)]
pub struct DelimitedLayout {
    delimiter: u8,
    line_end: u8,
    /// The number of title rows, plus one for the header.
    leading_rows: usize,
}

/// Selects the delimiter that gives the highest header score, and returns that header.
pub fn detect_layout(
    file: &InputFile,
    expected: &[ColumnSpec],
) -> Result<(Vec<String>, DelimitedLayout), FileError> {
    let line_end = file.line_end();
    let candidates = b"|\t;,".iter().filter_map(|&delimiter| {
        let layout = DelimitedLayout { delimiter, line_end, leading_rows: 0 };
        let records = layout.build_reader(&file.head[..]).into_byte_records().map_while(Result::ok);
        let rows =
            records.take(MAX_TITLE_ROWS + 1).map(|record| Cells { record, ..Cells::default() });
        let rows: Vec<_> = rows.collect();
        let (header_index, score) = find_header(&rows, expected)?;
        Some((
            score,
            rows[header_index].to_header(),
            DelimitedLayout { leading_rows: header_index + 1, ..layout },
        ))
    });
    let (_, header, layout) = candidates
        .max_by_key(|candidate| candidate.0)
        .ok_or_else(|| file.build_error(FileErrorKind::Empty))?;
    Ok((header, layout))
}

impl DelimitedLayout {
    fn build_reader<R: Read>(self, text: R) -> csv::Reader<R> {
        // A one-byte terminator keeps line numbers correct. The CR of a CRLF is trimmed later.
        csv::ReaderBuilder::new()
            .delimiter(self.delimiter)
            .terminator(csv::Terminator::Any(self.line_end))
            .has_headers(false)
            .flexible(true)
            .buffer_capacity(64 << 10)
            .from_reader(text)
    }

    pub fn visit_rows<E: From<FileError>>(
        self,
        file: &InputFile,
        width: usize,
        visitor: RowVisitor<E>,
    ) -> Result<(), E> {
        let text = file.open_text().map_err(|error| file.build_error(error))?;
        let mut reader = self.build_reader(text.take(0));
        let mut cells = Cells::default();
        for row in 0.. {
            reader.get_mut().set_limit(MAX_RECORD_BYTES as u64);
            // With flexible rows of bytes, the only possible errors are those of the reader.
            let has_row = reader.read_byte_record(&mut cells.record);
            if !has_row.map_err(|error| file.build_error(std::io::Error::from(error)))? {
                break;
            }
            let first_line = cells.line + 1;
            cells.line = (reader.position().line() - 1).max(first_line);
            if reader.get_ref().limit() == 0 {
                return Err(file.build_error(RecordError::TooLarge).with_line(first_line).into());
            }
            if cells.line > first_line && has_open_quote(&cells, width) {
                return Err(file
                    .build_error(FileErrorKind::UnclosedQuote)
                    .with_line(first_line)
                    .into());
            }
            let has_extra_cells =
                (width..cells.record.len()).any(|extra| cells.get_bytes(extra).is_some());
            cells.error = has_extra_cells.then_some(RecordError::ExtraCells);
            if row >= self.leading_rows {
                visitor(&cells)?;
            }
        }
        Ok(())
    }
}

fn has_open_quote(cells: &Cells, width: usize) -> bool {
    let newline_count = cells.record.as_slice().iter().filter(|&&byte| byte == b'\n').count();
    let reaches_end_of_file = cells.record.as_slice().ends_with(b"\n") && newline_count > 1;
    newline_count > MAX_LINES_PER_ROW || reaches_end_of_file && cells.record.len() <= width
}
