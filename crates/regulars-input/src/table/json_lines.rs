//! Reads JSON objects as rows, with their top-level keys as columns.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, Read};

use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::cells::{CellType, Cells, RowVisitor};
use super::input_file::{InputFile, is_blank_or_comment};
use crate::json::scan::{JsonScanner, JsonType};
use crate::{FileError, FileErrorKind, MAX_RECORD_BYTES, RecordError};

const KEY_SAMPLE_RECORDS: u64 = 1000;
const MAX_KEYS: usize = 500;

pub fn sample_keys(file: &InputFile) -> Result<Vec<String>, FileError> {
    let mut keys = BTreeSet::new();
    visit_records::<FileError>(file, KEY_SAMPLE_RECORDS, |record, _| {
        let object = serde_json::from_slice::<BTreeMap<String, IgnoredAny>>(record);
        keys.extend(
            object.unwrap_or_default().into_keys().take(MAX_KEYS.saturating_sub(keys.len())),
        );
        Ok(())
    })?;
    Ok(keys.into_iter().collect())
}

pub fn visit_rows<E: From<FileError>>(
    file: &InputFile,
    keys: &[String],
    visitor: RowVisitor<E>,
) -> Result<(), E> {
    let mut scanner = JsonScanner::new();
    let pointer_indexes: Vec<_> = keys.iter().map(|key| scanner.register_pointer([key])).collect();
    let mut cells = Cells::default();
    visit_records(file, u64::MAX, |record, line| {
        cells.clear();
        cells.line = line;
        match scanner.scan_record(record) {
            Ok((json, spans)) => pointer_indexes.iter().for_each(|&pointer_index| {
                let span = spans[pointer_index];
                let cell_type = match span.json_type {
                    JsonType::Number => CellType::Number,
                    JsonType::Object | JsonType::Array => CellType::Other,
                    _ => CellType::Text,
                };
                cells.push(cell_type, span.get_text(json).unwrap_or_default().as_bytes());
            }),
            Err(error) => cells.error = Some(error),
        }
        visitor(&cells)
    })
}

pub fn visit_records<E: From<FileError>>(
    file: &InputFile,
    max_records: u64,
    mut visitor: impl FnMut(&[u8], u64) -> Result<(), E>,
) -> Result<(), E> {
    let wrap_io_error = |error: std::io::Error| file.build_error(error);
    let line_end = file.line_end();
    let first_line = file.content().split(|&byte| byte == line_end).next();
    if matches!(first_line.unwrap_or_default().trim_ascii_end(), [b'[', ..] | [b'{']) {
        let text = file.open_text().and_then(std::io::read_to_string).map_err(wrap_io_error)?;
        let records = split_multiline_records(&text)
            .map_err(|error| file.build_error(FileErrorKind::from_parser(error)))?;
        return (1..=max_records)
            .zip(records)
            .try_for_each(|(number, json)| visitor(json.get().as_bytes(), number));
    }
    let mut text = BufReader::with_capacity(64 << 10, file.open_text().map_err(wrap_io_error)?);
    let mut record = Vec::new();
    for line in 1..=max_records {
        record.clear();
        let mut limited = text.by_ref().take(MAX_RECORD_BYTES as u64 + 1);
        match limited.read_until(line_end, &mut record).map_err(wrap_io_error)? {
            0 => break,
            _ if limited.limit() == 0 => {
                return Err(file.build_error(RecordError::TooLarge).with_line(line).into());
            }
            _ if is_blank_or_comment(&record) => {}
            _ => visitor(&record, line)?,
        }
    }
    Ok(())
}

/// Splits a JSON array or a sequence of pretty-printed objects. Their index is used as the line.
fn split_multiline_records(text: &str) -> serde_json::Result<Vec<&RawValue>> {
    match text.trim_start().starts_with('[') {
        true => serde_json::from_str(text),
        false => serde_json::Deserializer::from_str(text).into_iter().collect(),
    }
}
