//! Finds the values at a fixed set of JSON pointers in one pass of the `jiter` pull parser.
//!
//! Values are not copied or converted, so numbers keep all their digits and unmapped fields are
//! only skipped.

use std::borrow::Cow;

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};

use crate::error::RecordError;
use crate::limits::{MAX_NESTING_DEPTH, MAX_RECORD_BYTES};

/// The index that [`JsonScanner::register_pointer`] assigns to a pointer.
pub type PointerIndex = usize;

/// An object key or array index, and the index of the pointer that ends with it.
type PointerChild = (Box<[u8]>, PointerIndex);

#[derive(Clone, Copy, Default, PartialEq)]
pub enum JsonType {
    #[default]
    Absent,
    Null,
    /// `true` or `false`.
    Boolean,
    Number,
    String,
    EscapedString,
    Array,
    Object,
}

#[derive(Clone, Copy, Default)]
pub struct ValueSpan {
    pub json_type: JsonType,
    start: u32,
    end: u32,
}

impl ValueSpan {
    /// A string's contents, trimmed, or any other value as written. `None` if null or empty.
    #[inline(always)]
    pub fn get_text(self, json: &str) -> Option<Cow<'_, str>> {
        let (start, end) = (self.start as usize, self.end as usize);
        let text = match self.json_type {
            JsonType::Absent | JsonType::Null => return None,
            JsonType::String => json[start + 1..end - 1].trim_ascii(),
            JsonType::EscapedString => return trim_owned(unescape_string(&json[start..end])),
            _ => &json[start..end],
        };
        if text.is_empty() { None } else { Some(Cow::Borrowed(text)) }
    }
}

#[cold]
fn trim_owned(text: String) -> Option<Cow<'static, str>> {
    Some(text.trim_ascii()).filter(|text| !text.is_empty()).map(|text| text.to_owned().into())
}

/// A string with an unpaired surrogate is not valid Unicode, so it is returned still escaped.
#[cold]
fn unescape_string(quoted: &str) -> String {
    serde_json::from_str(quoted).unwrap_or_else(|_| quoted[1..quoted.len() - 1].to_owned())
}

/// A trie of the registered pointers' keys. Index 0 is the whole record.
#[derive(Clone)]
pub struct JsonScanner {
    children: Vec<Vec<PointerChild>>,
    spans: Vec<ValueSpan>,
}

impl JsonScanner {
    pub fn new() -> JsonScanner {
        JsonScanner { children: vec![Vec::new()], spans: vec![ValueSpan::default()] }
    }

    /// Registers the pointer made of `keys`, and returns its index.
    pub fn register_pointer(
        &mut self,
        keys: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> PointerIndex {
        keys.into_iter().fold(0, |parent, key| {
            let key = key.as_ref().as_bytes();
            find_child(&self.children[parent], key).unwrap_or_else(|| {
                let pointer_index = self.children.len();
                self.children[parent].push((key.into(), pointer_index));
                self.children.push(Vec::new());
                self.spans.push(ValueSpan::default());
                pointer_index
            })
        })
    }

    /// Returns the record as text, and the span of each registered pointer's value.
    #[inline]
    pub fn scan_record<'a>(
        &mut self,
        record: &'a [u8],
    ) -> Result<(&'a str, &[ValueSpan]), RecordError> {
        if record.len() > MAX_RECORD_BYTES {
            return Err(RecordError::TooLarge);
        }
        let json = str::from_utf8(record).map_err(|error| RecordError::NotJson {
            problem: "it is not UTF-8 text",
            byte_offset: error.valid_up_to(),
        })?;
        self.scan_document(json).or_else(|error| self.retry_without_surrogates(json, error))?;
        Ok((json, &self.spans))
    }

    fn scan_document(&mut self, json: &str) -> ScanResult<()> {
        self.spans.fill(ValueSpan::default());
        let parser = Jiter::new(json.as_bytes());
        let mut cursor = ScanCursor { parser, children: &self.children, spans: &mut self.spans };
        if cursor.parser.peek()? != Peek::Object {
            return Err(cursor.build_syntax_error("unexpected character"));
        }
        cursor.scan_value(Peek::Object, Some(0), 0)?;
        Ok(cursor.parser.finish()?)
    }

    /// JSON allows an unpaired surrogate escape, which JavaScript writes when it truncates an emoji,
    /// but `jiter` rejects it. This scans a copy in which surrogate escapes are replaced by ordinary
    /// ones of the same length, so the spans also apply to `json`.
    #[cold]
    fn retry_without_surrogates(
        &mut self,
        json: &str,
        error: ScanError,
    ) -> Result<(), RecordError> {
        if !json.contains("\\ud") && !json.contains("\\uD") {
            return Err(*error.0);
        }
        let copy = json.replace("\\ud", "\\u0").replace("\\uD", "\\u0");
        self.scan_document(&copy).map_err(|error| *error.0)
    }
}

#[inline]
fn find_child(children: &[PointerChild], key: &[u8]) -> Option<PointerIndex> {
    // Comparing first bytes avoids most calls to `memcmp`.
    let is_key =
        |name: &[u8]| name.len() == key.len() && name.first() == key.first() && name == key;
    children.iter().find(|(name, _)| is_key(name)).map(|&(_, pointer_index)| pointer_index)
}

/// Boxed, so that the result of each parsing step fits in registers.
struct ScanError(Box<RecordError>);

type ScanResult<T> = Result<T, ScanError>;

impl From<JiterError> for ScanError {
    #[cold]
    fn from(error: JiterError) -> ScanError {
        use JsonErrorType::*;
        let problem = match error.error_type {
            JiterErrorType::JsonError(
                EofWhileParsingList
                | EofWhileParsingObject
                | EofWhileParsingString
                | EofWhileParsingValue,
            ) => "it ends early",
            _ => "unexpected character",
        };
        ScanError(Box::new(RecordError::NotJson { problem, byte_offset: error.index }))
    }
}

struct ScanCursor<'a> {
    parser: Jiter<'a>,
    children: &'a [Vec<PointerChild>],
    spans: &'a mut [ValueSpan],
}

impl ScanCursor<'_> {
    /// Consumes the value that starts with `peek`, and records its span if it has a `pointer_index`.
    #[inline(always)]
    fn scan_value(
        &mut self,
        peek: Peek,
        pointer_index: Option<PointerIndex>,
        depth: usize,
    ) -> ScanResult<()> {
        let start = self.parser.current_index() as u32;
        let json_type = match peek {
            Peek::String => match self.parser.known_bytes()? {
                text if pointer_index.is_some() && text.contains(&b'\\') => JsonType::EscapedString,
                _ => JsonType::String,
            },
            Peek::Object | Peek::Array => self.scan_container(peek, pointer_index, depth + 1)?,
            Peek::True | Peek::False => self.parser.known_bool(peek).map(|_| JsonType::Boolean)?,
            Peek::Null => self.parser.known_null().map(|()| JsonType::Null)?,
            _ => self.parser.known_number_bytes(peek).map(|_| JsonType::Number)?,
        };
        if let Some(index) = pointer_index {
            if self.spans[index].json_type != JsonType::Absent {
                return Err(self.build_syntax_error("a key is repeated"));
            }
            self.spans[index] =
                ValueSpan { json_type, start, end: self.parser.current_index() as u32 };
        }
        Ok(())
    }

    /// Also descends into containers that hold no registered pointer, to enforce the depth limit.
    fn scan_container(
        &mut self,
        peek: Peek,
        pointer_index: Option<PointerIndex>,
        depth: usize,
    ) -> ScanResult<JsonType> {
        if depth > MAX_NESTING_DEPTH {
            return Err(ScanError(Box::new(RecordError::TooDeep)));
        }
        let children = pointer_index.map_or(&[][..], |index| &self.children[index]);
        if peek == Peek::Object {
            let mut next_key = self.parser.known_object()?;
            while let Some(key) = next_key {
                let child = find_child(children, key.as_bytes());
                let peek = self.parser.peek()?;
                self.scan_value(peek, child, depth)?;
                next_key = self.parser.next_key()?;
            }
            return Ok(JsonType::Object);
        }
        let (mut next_element, mut index) = (self.parser.known_array()?, 0_usize);
        while let Some(peek) = next_element {
            let child = match children {
                [] => None,
                _ => find_child(children, itoa::Buffer::new().format(index).as_bytes()),
            };
            self.scan_value(peek, child, depth)?;
            (next_element, index) = (self.parser.array_step()?, index + 1);
        }
        Ok(JsonType::Array)
    }

    #[cold]
    fn build_syntax_error(&self, problem: &'static str) -> ScanError {
        let byte_offset = self.parser.current_index();
        ScanError(Box::new(RecordError::NotJson { problem, byte_offset }))
    }
}
