//! Formats decoded events as short strings, so that test cases can be written as tables.

use std::collections::BTreeMap;
use std::io::Write;

use regulars_core::customer::{Action, Event, Ledger, Purchase, PurchaseKind, PurchaseVersion};
use regulars_input::{
    DecodeOutcome, Decoder, EventRow, FileError, FileOptions, InputSettings, RowCounts, read_file,
};
use tempfile::NamedTempFile;

/// 2026-03-20T00:00:00Z
pub const WRITTEN_AT: i64 = 1_773_964_800_000;

pub fn parse_settings(toml: &str) -> InputSettings {
    toml::from_str(toml).unwrap()
}

pub fn write_temp_file(bytes: impl AsRef<[u8]>) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes.as_ref()).unwrap();
    file
}

pub fn read_rows(
    bytes: impl AsRef<[u8]>,
    settings: &InputSettings,
    options: &FileOptions,
) -> Result<(Vec<EventRow>, RowCounts), FileError> {
    let mut rows = Vec::new();
    let counts = read_file::<FileError>(write_temp_file(bytes).path(), settings, options, |row| {
        rows.push(row);
        Ok(())
    })?;
    Ok((rows, counts))
}

/// The rows as `a 2026-03-14 21.00; b ...`, or the error.
pub fn read_and_format(bytes: impl AsRef<[u8]>, toml: &str, options: &FileOptions) -> String {
    match read_rows(bytes, &parse_settings(toml), options) {
        Ok((rows, _)) => {
            rows.iter().map(|row| format_event(&row.event)).collect::<Vec<_>>().join("; ")
        }
        Err(error) => format!("error: {error}"),
    }
}

pub fn format_event(event: &Event) -> String {
    let Event { customer, timestamp, action } = event;
    match action {
        Action::Purchase { purchase, .. } => format!("{customer} {}", format_purchase(purchase)),
        Action::Erase => format!("{customer} erased at {timestamp}"),
        Action::Merge { into } => format!("{customer} merged into {into} at {timestamp}"),
    }
}

fn format_purchase(Purchase { day, kind, .. }: &Purchase) -> String {
    match kind {
        PurchaseKind::Amount(amount) => format!("{day} {amount}"),
        PurchaseKind::Unpriced => format!("{day} unpriced"),
        PurchaseKind::Cancelled => format!("{day} cancelled"),
    }
}

/// Decodes records as one topic, and applies them to ledgers.
pub struct DecodedTopic {
    decoder: Decoder,
    offset: i64,
    ledgers: BTreeMap<String, Ledger>,
}

impl DecodedTopic {
    pub fn new(toml: &str) -> DecodedTopic {
        let decoder = Decoder::new(&parse_settings(toml), "orders").unwrap();
        DecodedTopic { decoder, offset: 0, ledgers: BTreeMap::new() }
    }

    pub fn send(&mut self, record: impl ToString) -> String {
        self.send_with_headers(Some(record.to_string().as_bytes()), &[])
    }

    /// Returns the formatted event, the outcome or the error code.
    pub fn send_with_headers(
        &mut self,
        payload: Option<&[u8]>,
        headers: &[(&str, &str)],
    ) -> String {
        self.offset += 1;
        let version =
            PurchaseVersion { updated_at: 0, written_at: WRITTEN_AT, offset: self.offset };
        let headers = || headers.iter().map(|&(name, value)| (name, value.as_bytes())).collect();
        let mut events = Vec::new();
        match (self.decoder.decode(payload, &headers, version, &mut events), &events[..]) {
            (Ok(DecodeOutcome::Decoded), [event]) => {
                if let Action::Purchase { purchase, .. } = event.action {
                    self.ledgers
                        .entry(event.customer.to_string())
                        .or_default()
                        .record_purchase(purchase);
                }
                format_event(event)
            }
            (Ok(DecodeOutcome::Anonymous), []) => "anonymous".into(),
            (Ok(DecodeOutcome::Filtered), []) => "filtered".into(),
            (Err(error), []) => error.code().into(),
            other => panic!("the outcome and the events disagree: {other:?}"),
        }
    }

    pub fn format_ledger(&self, customer: &str) -> Vec<String> {
        self.ledgers[customer].purchases().map(|purchase| format_purchase(&purchase)).collect()
    }
}
