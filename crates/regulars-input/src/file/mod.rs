//! Decodes a file of purchases into rows.

mod columns;
mod orders;
mod sink;

use std::path::Path;

use self::columns::{ColumnMapping, build_header_specs};
use self::sink::RowSink;
use crate::table::{TableOptions, TableReader};
use crate::{
    Decoder, EventRow, FileError, FileErrorKind, InputField, InputSettings, RowCounts,
    SourceSettings, StringList,
};

/// Options for [`read_file`].
#[derive(Clone, Debug)]
pub struct FileOptions {
    /// How cells are parsed.
    pub table: TableOptions,
    /// Overrides of the `[input]` table.
    pub source: SourceSettings,
    /// Rows of one customer with the same value in this column are summed into one purchase.
    pub order_column: Option<String>,
    /// Reading fails if a larger percentage of rows is invalid.
    pub max_bad_percent: f64,
}

impl Default for FileOptions {
    fn default() -> FileOptions {
        FileOptions {
            table: TableOptions::default(),
            source: SourceSettings::default(),
            order_column: None,
            max_bad_percent: 1.0,
        }
    }
}

/// Calls `emit` for each valid row of the file at `path`, and counts the other rows by reason.
///
/// `-` is standard input. Reading stops at the first error from `emit`. Some errors are detected
/// only at the end of the file, after rows have been emitted.
pub fn read_file<E: From<FileError>>(
    path: &Path,
    settings: &InputSettings,
    options: &FileOptions,
    mut emit: impl FnMut(EventRow) -> Result<(), E>,
) -> Result<RowCounts, E> {
    let mut overrides = options.source.clone();
    if let Some(column) = &options.order_column {
        overrides.fields.insert(InputField::Id, StringList(vec![column.clone()]));
    }
    let json_source = settings.resolve_source(Some(&overrides));
    // A nested JSON mapping is meant for topics, so it is not applied to a table's columns.
    let configured = settings.resolve_source(None);
    let column_source = match configured.is_nested() && overrides.preset.is_none() {
        true => SourceSettings { id_prefix: configured.id_prefix, ..SourceSettings::default() }
            .with_overrides(&overrides),
        false => json_source.clone(),
    };
    let mut table = TableReader::open(path, &options.table, &build_header_specs(&column_source))?;
    let is_nested = table.is_json() && json_source.is_nested();
    if !table.is_json() && column_source.root.is_some() {
        return Err(table.build_error(FileErrorKind::PresetRequiresJson).into());
    }

    let has_configured_id = is_nested || column_source.fields.contains_key(&InputField::Id);
    let mut sink =
        RowSink::new(&mut emit, table.name(), options.order_column.is_some(), has_configured_id);
    if is_nested {
        let mut decoder = Decoder::from_source(settings, &json_source)
            .map_err(|error| table.build_error(error))?;
        table.visit_json_records(|json, line| {
            sink.handle_decoded(line, decoder.decode_row(json, sink.build_position(line)))
        })?;
    } else {
        let mapping = ColumnMapping::from_header(&mut table, &column_source)?;
        mapping.read_rows(&table, settings, &column_source, &mut sink)?;
    }
    sink.finish(options.max_bad_percent)
}
