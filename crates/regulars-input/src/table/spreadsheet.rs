//! Excel workbooks.

use std::fs::File;
use std::io::BufReader;

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use jiff::civil::DateTime;

use super::cells::{CellType, Cells};
use super::column::{ColumnSpec, MAX_TITLE_ROWS, find_header};
use super::input_file::InputFile;
use crate::FileErrorKind;

/// Excel's own limit.
const MAX_COLUMNS: u32 = 16_384;

type XlsxReader = Xlsx<BufReader<File>>;

/// Returns the header of the requested or best-matching sheet, and the rows below it.
pub fn read_sheet(
    file: &InputFile,
    sheet: Option<&str>,
    expected: &[ColumnSpec],
) -> Result<(Vec<String>, Vec<Cells>), FileErrorKind> {
    let mut workbook = XlsxReader::new(BufReader::new(file.open_raw()?)).map_err(|error| {
        FileErrorKind::from_parser(format!("it is a zip archive but not an xlsx workbook: {error}"))
    })?;
    let available = workbook.sheet_names();
    let sheet = match sheet {
        Some(requested) => match available.iter().find(|name| name.eq_ignore_ascii_case(requested))
        {
            Some(name) => name.clone(),
            None => {
                return Err(FileErrorKind::UnknownSheet { requested: requested.into(), available });
            }
        },
        None => select_sheet(&mut workbook, expected)?,
    };
    let mut rows = read_rows(&mut workbook, &sheet, usize::MAX)?;
    let (header_index, _) = find_header(&rows, expected).ok_or(FileErrorKind::Empty)?;
    let header = rows[header_index].to_header();
    rows.drain(..=header_index);
    Ok((header, rows))
}

fn select_sheet(
    workbook: &mut XlsxReader,
    expected: &[ColumnSpec],
) -> Result<String, FileErrorKind> {
    let mut ranked = Vec::new();
    for sheet in workbook.sheets_metadata().to_vec() {
        if sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible {
            let rows = read_rows(workbook, &sheet.name, MAX_TITLE_ROWS + 1)?;
            ranked.extend(find_header(&rows, expected).map(|(_, score)| (score, sheet.name)));
        }
    }
    ranked.sort_by_key(|&(score, _)| std::cmp::Reverse(score));
    match &ranked[..] {
        [] => Err(FileErrorKind::Empty),
        [(best, first), (next, second), ..] if best.matched_count > 0 && best == next => {
            Err(FileErrorKind::AmbiguousSheet(first.clone(), second.clone()))
        }
        [(_, name), ..] => Ok(name.clone()),
    }
}

/// Reads cell by cell: a dense range would allocate every cell up to the most distant one.
fn read_rows(
    workbook: &mut XlsxReader,
    sheet: &str,
    max_rows: usize,
) -> Result<Vec<Cells>, FileErrorKind> {
    let mut reader = workbook.worksheet_cells_reader(sheet).map_err(FileErrorKind::from_parser)?;
    let mut rows: Vec<Cells> = Vec::new();
    while let Some(cell) = reader.next_cell().map_err(FileErrorKind::from_parser)? {
        let (row, column) = cell.get_position();
        let line = u64::from(row) + 1;
        if *cell.get_value() == DataRef::Empty || column >= MAX_COLUMNS {
            continue;
        }
        if rows.last().is_none_or(|last| last.line != line) {
            if rows.len() == max_rows {
                break;
            }
            rows.push(Cells { line, ..Cells::default() });
        }
        let cells = rows.last_mut().expect("a row was pushed for this line");
        (cells.record.len()..column as usize).for_each(|_| cells.push(CellType::Untyped, b""));
        match cell.get_value() {
            DataRef::Int(number) => cells.push_display(CellType::Number, number),
            DataRef::Float(number) => cells.push_float(*number),
            DataRef::SharedString(text) => cells.push(CellType::Untyped, text.as_bytes()),
            DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
                cells.push(CellType::Untyped, text.as_bytes());
            }
            DataRef::Bool(boolean) => cells.push_display(CellType::Text, boolean),
            DataRef::DateTime(serial) => match convert_excel_datetime(serial) {
                Some(datetime) => cells.push_display(CellType::Text, datetime),
                None => cells.push_display(CellType::Other, serial.as_f64()),
            },
            DataRef::Error(error) => cells.push_display(CellType::Other, error),
            DataRef::Empty => {}
        }
    }
    Ok(rows)
}

fn convert_excel_datetime(serial: &ExcelDateTime) -> Option<DateTime> {
    const YEAR_10000: f64 = 2_958_466.0;
    if !serial.is_datetime() || !(0.0..YEAR_10000).contains(&serial.as_f64()) {
        return None;
    }
    let (year, month, day, hour, minute, second, millisecond) = serial.to_ymd_hms_milli();
    let [month, day, hour, minute, second] = [month, day, hour, minute, second].map(|n| n as i8);
    DateTime::new(year as i16, month, day, hour, minute, second, i32::from(millisecond) * 1_000_000)
        .ok()
}
