//! Compiles a source's field selectors to the scanner's pointer indexes.

use super::scan::{JsonScanner, PointerIndex};
use crate::record::Condition;
use crate::{InputField, MappingError, SourceSettings};

#[derive(Clone)]
pub enum FieldSelector {
    Value(PointerIndex),
    Header(String),
    Concatenation(Vec<FieldSelector>),
}

/// The selectors for records that have one of the source's roots.
#[derive(Clone)]
pub struct RootMapping {
    pub root: PointerIndex,
    pub fields: [Vec<FieldSelector>; InputField::ALL.len()],
    pub conditions: Vec<Condition<FieldSelector>>,
}

impl RootMapping {
    /// Returns one mapping for each root, in configuration order.
    pub fn compile_all(
        source: &SourceSettings,
        scanner: &mut JsonScanner,
    ) -> Result<Vec<RootMapping>, MappingError> {
        if source.is_mapped(InputField::Quantity) != source.is_mapped(InputField::Price) {
            return Err(MappingError::UnpairedQuantityOrPrice);
        }
        match source.root.as_ref().filter(|roots| !roots.0.is_empty()) {
            Some(roots) => {
                roots.0.iter().map(|root| RootMapping::new(source, root, scanner)).collect()
            }
            None => Ok(vec![RootMapping::new(source, "", scanner)?]),
        }
    }

    fn new(
        source: &SourceSettings,
        root: &str,
        scanner: &mut JsonScanner,
    ) -> Result<RootMapping, MappingError> {
        if !root.is_empty() && !root.starts_with('/') {
            return Err(MappingError::InvalidRoot(root.into()));
        }
        let mut fields: [Vec<FieldSelector>; _] = Default::default();
        for field in InputField::ALL {
            let mut compile_selector = |text: &str| {
                FieldSelector::parse(text, root, scanner)
                    .ok_or_else(|| MappingError::InvalidFieldSelector(field, text.into()))
            };
            fields[field as usize] = match source.fields.get(&field) {
                Some(selectors) => selectors
                    .0
                    .iter()
                    .map(|text| compile_selector(text))
                    .collect::<Result<_, _>>()?,
                None if field.is_native() => vec![compile_selector(field.name())?],
                None => Vec::new(),
            };
        }
        let conditions = Condition::compile_all(source, |text| {
            FieldSelector::parse(text, root, scanner)
                .ok_or_else(|| MappingError::InvalidConditionSelector(text.into()))
        })?;
        Ok(RootMapping { root: scanner.register_pointer(split_pointer(root)), fields, conditions })
    }
}

impl FieldSelector {
    /// Returns `None` if `text`, or a part of it, is empty or is a JSONPath.
    fn parse(text: &str, root: &str, scanner: &mut JsonScanner) -> Option<FieldSelector> {
        if text.contains(" + ") {
            let parts =
                text.split(" + ").map(|part| FieldSelector::parse(part.trim(), root, scanner));
            parts.collect::<Option<_>>().map(FieldSelector::Concatenation)
        } else if let Some(name) = text.strip_prefix("header:") {
            Some(FieldSelector::Header(name.into()))
        } else if text.is_empty() || text.starts_with("$.") {
            None
        } else {
            let pointer = if text.starts_with('/') { text } else { &format!("{root}/{text}") };
            Some(FieldSelector::Value(scanner.register_pointer(split_pointer(pointer))))
        }
    }
}

/// Splits an RFC 6901 pointer into unescaped keys.
fn split_pointer(pointer: &str) -> impl Iterator<Item = String> {
    pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~"))
}
