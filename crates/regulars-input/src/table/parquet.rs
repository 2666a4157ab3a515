//! Reads the requested columns of a Parquet file in batches.

use std::fs::File;

use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::ColumnDescriptor;

use super::cells::{CellType, Cells, RowVisitor};
use super::input_file::InputFile;
use crate::decimal::decode_binary_mantissa;
use crate::timestamp::ParsedTimestamp;
use crate::{FileError, FileErrorKind};

const BATCH_ROWS: usize = 4096;

fn open_reader(input_file: &InputFile) -> Result<SerializedFileReader<File>, FileError> {
    let file = input_file.open_raw().map_err(|error| input_file.build_error(error))?;
    SerializedFileReader::new(file)
        .map_err(|error| input_file.build_error(FileErrorKind::from_parser(error)))
}

/// Nested fields are named `group.field`. Repeated fields are unsupported, and get an empty name.
pub fn read_header(input_file: &InputFile) -> Result<Vec<String>, FileError> {
    let file = open_reader(input_file)?;
    let columns = file.metadata().file_metadata().schema_descr().columns().iter();
    let name = |column: &ColumnDescriptor| match column.max_rep_level() {
        0 => column.path().string(),
        _ => String::new(),
    };
    Ok(columns.map(|column| name(column)).collect())
}

pub fn visit_rows<E: From<FileError>>(
    input_file: &InputFile,
    requested: &[usize],
    visitor: RowVisitor<E>,
) -> Result<(), E> {
    let wrap_error =
        |error: ParquetError| input_file.build_error(FileErrorKind::from_parser(error));
    let file = open_reader(input_file)?;
    let schema = file.metadata().file_metadata().schema_descr();
    let width = requested.iter().max().map_or(0, |last| last + 1);
    // Column-major: each element holds one column's cells for the current batch.
    let mut batches = vec![Cells::default(); width];
    let mut cells = Cells::default();
    for group in 0..file.num_row_groups() {
        let group = file.get_row_group(group).map_err(wrap_error)?;
        let mut readers = Vec::new();
        for column in (0..width).filter(|column| requested.contains(column)) {
            readers.push((column, group.get_column_reader(column).map_err(wrap_error)?));
        }
        let total = usize::try_from(group.metadata().num_rows())
            .map_err(|error| wrap_error(error.into()))?;
        for row_count in (0..total).step_by(BATCH_ROWS).map(|start| BATCH_ROWS.min(total - start)) {
            for (column, reader) in &mut readers {
                let batch = ColumnBatch { column: &schema.column(*column), row_count };
                batch.read_cells(reader, &mut batches[*column]).map_err(wrap_error)?;
            }
            for row in 0..row_count {
                cells.clear();
                cells.line += 1;
                for batch in &batches {
                    cells.push(batch.get_type(row), batch.record.get(row).unwrap_or_default());
                }
                visitor(&cells)?;
            }
        }
    }
    Ok(())
}

struct ColumnBatch<'a> {
    column: &'a ColumnDescriptor,
    row_count: usize,
}

impl ColumnBatch<'_> {
    fn read_cells(
        &self,
        reader: &mut ColumnReader,
        output: &mut Cells,
    ) -> Result<(), ParquetError> {
        use ColumnReader::*;
        match reader {
            BoolColumnReader(r) => self.read_values(r, output, |output, boolean| {
                output.push_display(CellType::Text, boolean)
            }),
            Int32ColumnReader(r) => {
                self.read_values(r, output, |output, &n| self.push_integer(output, n.into(), 32))
            }
            Int64ColumnReader(r) => {
                self.read_values(r, output, |output, &n| self.push_integer(output, n, 64))
            }
            Int96ColumnReader(r) => self.read_values(r, output, |output, time| {
                output.push_display(CellType::Text, ParsedTimestamp::Instant(time.to_millis()));
            }),
            FloatColumnReader(r) => {
                self.read_values(r, output, |output, &number| output.push_float(number))
            }
            DoubleColumnReader(r) => {
                self.read_values(r, output, |output, &number| output.push_float(number))
            }
            ByteArrayColumnReader(r) => {
                self.read_values(r, output, |output, b| self.push_binary(output, b.data()))
            }
            FixedLenByteArrayColumnReader(r) => {
                self.read_values(r, output, |output, bytes| self.push_binary(output, bytes.data()))
            }
        }
    }

    fn read_values<T: DataType>(
        &self,
        reader: &mut ColumnReaderImpl<T>,
        output: &mut Cells,
        push: impl Fn(&mut Cells, &T::T),
    ) -> Result<(), ParquetError> {
        let (mut levels, mut values) = (Vec::new(), Vec::new());
        let (row_count, ..) =
            reader.read_records(self.row_count, Some(&mut levels), None, &mut values)?;
        if row_count != self.row_count {
            return Err(ParquetError::EOF(format!("column {} ends early", self.column.path())));
        }
        let mut values = values.iter();
        output.clear();
        for row in 0..row_count {
            let is_null = levels.get(row).is_some_and(|&level| level < self.column.max_def_level());
            match if is_null { None } else { values.next() } {
                Some(value) => push(output, value),
                None => output.push(CellType::Text, b""),
            }
        }
        Ok(())
    }

    fn push_integer(&self, output: &mut Cells, number: i64, bits: u32) {
        let timestamp = match (self.column.logical_type_ref(), self.column.converted_type()) {
            (Some(LogicalType::Timestamp(timestamp_type)), _) => {
                let millis = number.div_euclid(match timestamp_type.unit {
                    TimeUnit::MILLIS => 1,
                    TimeUnit::MICROS => 1_000,
                    TimeUnit::NANOS => 1_000_000,
                });
                if timestamp_type.is_adjusted_to_u_t_c {
                    ParsedTimestamp::Instant(millis)
                } else {
                    ParsedTimestamp::Local(millis)
                }
            }
            (_, ConvertedType::TIMESTAMP_MILLIS) => ParsedTimestamp::Instant(number),
            (_, ConvertedType::TIMESTAMP_MICROS) => {
                ParsedTimestamp::Instant(number.div_euclid(1_000))
            }
            (_, ConvertedType::DATE) => ParsedTimestamp::from_epoch_days(number),
            (_, ConvertedType::DECIMAL) => return self.push_decimal(output, number.into()),
            (_, ConvertedType::UINT_32 | ConvertedType::UINT_64) => {
                return output
                    .push_display(CellType::Number, number as u64 & u64::MAX >> (64 - bits));
            }
            _ => {
                return output
                    .push(CellType::Number, itoa::Buffer::new().format(number).as_bytes());
            }
        };
        output.push_display(CellType::Text, timestamp);
    }

    /// Keeps all 38 digits, because a decimal column may hold ids.
    fn push_decimal(&self, output: &mut Cells, mantissa: i128) {
        match self.column.type_scale() {
            0 => output.push_display(CellType::Number, mantissa),
            scale => output.push_display(CellType::Number, format_args!("{mantissa}e{}", -scale)),
        }
    }

    fn push_binary(&self, output: &mut Cells, bytes: &[u8]) {
        if self.column.converted_type() == ConvertedType::DECIMAL {
            match decode_binary_mantissa(bytes) {
                Some(mantissa) => self.push_decimal(output, mantissa),
                None => output.push(CellType::Other, b"a decimal of more than 38 digits"),
            }
        } else if let (Some(LogicalType::Uuid), Ok(bytes)) =
            (self.column.logical_type_ref(), bytes.try_into())
        {
            let mut uuid = format!("{:032x}", u128::from_be_bytes(bytes));
            [20, 16, 12, 8].into_iter().for_each(|index| uuid.insert(index, '-'));
            output.push(CellType::Text, uuid.as_bytes());
        } else {
            output.push(CellType::Text, bytes);
        }
    }
}
