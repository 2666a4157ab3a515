//! Decodes JSON records into events. The native format is the default mapping.

mod mapping;
pub(crate) mod scan;

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use regulars_core::customer::{Event, PurchaseVersion};
use rust_decimal::Decimal;

use self::mapping::{FieldSelector, RootMapping};
use self::scan::{JsonScanner, JsonType, ValueSpan};
use crate::decimal::{decode_binary_mantissa, from_mantissa, parse_decimal};
use crate::record::{Condition, EventBuilder, FieldAccess, RecordPosition};
use crate::timestamp::ParsedTimestamp;
use crate::{
    DecodeOutcome, EventRow, InputField, InputSettings, MappingError, RecordError, SourceSettings,
    TimeUnit,
};

/// Lists a Kafka record's headers lazily, because few mappings use them. If a name is repeated,
/// the last value is used.
pub type Headers<'r, 'a> = &'r dyn Fn() -> Vec<(&'a str, &'a [u8])>;

/// Decodes the records of one topic.
#[derive(Clone)]
pub struct Decoder {
    event_builder: EventBuilder,
    reader: JsonReader,
}

#[derive(Clone)]
struct JsonReader {
    scanner: JsonScanner,
    mappings: Vec<RootMapping>,
    binary_decimal_scale: Option<u8>,
}

impl Decoder {
    /// Compiles the mapping that `settings` defines for `topic`.
    pub fn new(settings: &InputSettings, topic: &str) -> Result<Decoder, MappingError> {
        Decoder::from_source(settings, &settings.resolve_source(settings.topics.get(topic)))
    }

    pub(crate) fn from_source(
        settings: &InputSettings,
        source: &SourceSettings,
    ) -> Result<Decoder, MappingError> {
        let mut scanner = JsonScanner::new();
        let mappings = RootMapping::compile_all(source, &mut scanner)?;
        Ok(Decoder {
            event_builder: EventBuilder::new(settings, source),
            reader: JsonReader {
                scanner,
                mappings,
                binary_decimal_scale: source.binary_decimal_scale,
            },
        })
    }

    /// Appends the record's events, if the outcome is [`DecodeOutcome::Decoded`].
    ///
    /// `version` has the Kafka record's timestamp and offset. A `payload` of `None` is a tombstone.
    pub fn decode<'a>(
        &mut self,
        payload: Option<&'a [u8]>,
        headers: Headers<'_, 'a>,
        version: PurchaseVersion,
        events: &mut Vec<Event>,
    ) -> Result<DecodeOutcome, RecordError> {
        let Some(payload) = payload else { return Ok(DecodeOutcome::Filtered) };
        let Some(record) = self.reader.read_record(payload, headers)? else {
            return Ok(DecodeOutcome::Filtered);
        };
        let position = RecordPosition { version, fallback_timestamp: version.written_at };
        self.event_builder.build_event(&record, position, |event, _| events.push(event))
    }

    pub(crate) fn decode_row(
        &mut self,
        line: &[u8],
        position: RecordPosition,
    ) -> Result<Result<EventRow, DecodeOutcome>, RecordError> {
        match self.reader.read_record(line, &Vec::new)? {
            Some(record) => self.event_builder.build_row(&record, position),
            None => Ok(Err(DecodeOutcome::Filtered)),
        }
    }
}

impl JsonReader {
    /// Returns `None` if the record has none of the source's roots.
    #[inline]
    fn read_record<'r, 'a>(
        &'r mut self,
        payload: &'a [u8],
        headers: Headers<'r, 'a>,
    ) -> Result<Option<JsonRecord<'r, 'a>>, RecordError> {
        let payload = match payload {
            // A schema registry's serializer puts a zero and the schema's id before the JSON.
            [0, _, _, _, _, json @ ..] | [0xef, 0xbb, 0xbf, json @ ..] => json,
            json => json,
        };
        let (json, spans) = self.scanner.scan_record(payload)?;
        let mapping =
            self.mappings.iter().find(|map| spans[map.root].json_type == JsonType::Object);
        let binary_decimal_scale = self.binary_decimal_scale;
        Ok(mapping.map(|mapping| JsonRecord {
            json,
            spans,
            mapping,
            headers,
            binary_decimal_scale,
        }))
    }
}

struct JsonRecord<'r, 'a> {
    json: &'a str,
    spans: &'r [ValueSpan],
    mapping: &'r RootMapping,
    headers: Headers<'r, 'a>,
    binary_decimal_scale: Option<u8>,
}

impl<'a> JsonRecord<'_, 'a> {
    #[inline(always)]
    fn select_value(&self, selector: &FieldSelector) -> Option<(Cow<'a, str>, JsonType)> {
        match selector {
            FieldSelector::Value(index) => {
                let span = self.spans[*index];
                Some((span.get_text(self.json)?, span.json_type))
            }
            _ => Some((self.select_text(selector)?, JsonType::String)),
        }
    }

    fn select_text(&self, selector: &FieldSelector) -> Option<Cow<'a, str>> {
        match selector {
            FieldSelector::Value(index) => self.spans[*index].get_text(self.json),
            FieldSelector::Header(name) => {
                let (_, value) = (self.headers)().into_iter().rfind(|(key, _)| key == name)?;
                let text = str::from_utf8(value).ok()?.trim_ascii();
                (!text.is_empty()).then_some(text.into())
            }
            FieldSelector::Concatenation(parts) => {
                let parts: Option<Vec<_>> =
                    parts.iter().map(|part| self.select_text(part)).collect();
                Some(parts?.join("\u{1f}").into())
            }
        }
    }

    /// Returns the value of the field's first selector that has one. A later scalar takes precedence
    /// over an object or array: Stripe's `customer` is either an id or an object that contains one.
    #[inline(always)]
    fn select_first_value(&self, field: InputField) -> Option<(Cow<'a, str>, JsonType)> {
        let mut container = None;
        for selector in &self.mapping.fields[field as usize] {
            match self.select_value(selector) {
                Some(value @ (_, JsonType::Object | JsonType::Array)) => container = Some(value),
                Some(value) => return Some(value),
                None => {}
            }
        }
        container
    }
}

impl FieldAccess for JsonRecord<'_, '_> {
    type Selector = FieldSelector;

    #[inline(always)]
    fn may_have(&self, field: InputField) -> bool {
        match self.mapping.fields[field as usize][..] {
            [] => false,
            [FieldSelector::Value(index)] => self.spans[index].json_type != JsonType::Absent,
            _ => true,
        }
    }

    #[inline(always)]
    fn get_text(&self, field: InputField) -> Result<Option<Cow<'_, str>>, RecordError> {
        match self.select_first_value(field) {
            Some((text, JsonType::Object | JsonType::Array | JsonType::Boolean))
                if field != InputField::Reward =>
            {
                Err(RecordError::invalid_field(field, &text, "is not text or a number"))
            }
            value => Ok(value.map(|(text, _)| text)),
        }
    }

    #[inline]
    fn get_decimal(&self, field: InputField) -> Result<Option<Decimal>, RecordError> {
        let Some((text, json_type)) = self.select_first_value(field) else { return Ok(None) };
        let (number, problem) = match (json_type, self.binary_decimal_scale) {
            (JsonType::Object, _) => (parse_variable_scale_decimal(&text), "is not a number"),
            (JsonType::String | JsonType::EscapedString, Some(scale)) => {
                (parse_binary_decimal(&text, scale.into()), "is not a binary decimal in base64")
            }
            _ => (
                parse_decimal(&text),
                "is not a number such as 21.50; for a binary decimal, set input.binary_decimal_scale",
            ),
        };
        number.map(Some).ok_or_else(|| RecordError::invalid_field(field, &text, problem))
    }

    #[inline]
    fn get_timestamp(
        &self,
        field: InputField,
        unit: Option<TimeUnit>,
    ) -> Result<Option<ParsedTimestamp>, RecordError> {
        let Some((text, _)) = self.select_first_value(field) else { return Ok(None) };
        ParsedTimestamp::parse(&text, unit).map(Some).ok_or_else(|| {
            let problem =
                "is not a time such as 2026-03-14T10:22:05Z; for a number, set input.time_unit";
            RecordError::invalid_field(field, &text, problem)
        })
    }

    #[inline]
    fn conditions(&self) -> &[Condition<FieldSelector>] {
        &self.mapping.conditions
    }

    #[inline]
    fn select_condition_text(&self, selector: &FieldSelector) -> Option<Cow<'_, str>> {
        self.select_value(selector).map(|(text, _)| text)
    }
}

fn parse_binary_decimal(base64: &str, scale: i32) -> Option<Decimal> {
    let mut bytes = [0; 18];
    let length = BASE64_STANDARD.decode_slice(base64, &mut bytes).ok()?;
    Some(from_mantissa(decode_binary_mantissa(&bytes[..length])?, scale))
}

/// Parses Debezium's encoding of a numeric column that declares no scale.
fn parse_variable_scale_decimal(json: &str) -> Option<Decimal> {
    #[derive(serde::Deserialize)]
    struct VariableScaleDecimal {
        scale: i32,
        value: String,
    }
    let VariableScaleDecimal { scale, value } = serde_json::from_str(json).ok()?;
    parse_binary_decimal(&value, scale)
}
