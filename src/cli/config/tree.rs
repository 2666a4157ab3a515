//! Untyped settings: a TOML document with environment variables merged into it.

use serde::de::DeserializeOwned;
use toml::{Table, Value};

#[derive(Debug, thiserror::Error)]
pub enum SettingsTreeError {
    /// Omits the parser's source excerpt, because the line may contain a password.
    #[error("invalid TOML at line {line}, column {column}: {message}")]
    Syntax { line: usize, column: usize, message: String },
    #[error("{key}: {message}")]
    InvalidSetting { key: String, message: String },
    #[error("{0}")]
    InvalidRoot(String),
}

#[derive(Default)]
pub struct SettingsTree(Table);

impl SettingsTree {
    pub fn parse(text: &str) -> Result<SettingsTree, SettingsTreeError> {
        text.parse().map(SettingsTree).map_err(|error| {
            let offset = error.span().map_or(0, |span| text.floor_char_boundary(span.start));
            let mut lines = text[..offset].rsplit('\n');
            SettingsTreeError::Syntax {
                line: lines.clone().count(),
                column: lines.next().map_or(0, |line| line.chars().count()) + 1,
                message: error.message().into(),
            }
        })
    }

    /// Sets the dotted `key`, and creates its parent tables if necessary.
    pub fn insert(&mut self, key: &str, value: Value) {
        let mut parts = key.split('.');
        let name = parts.next_back().unwrap_or(key);
        let mut table = &mut self.0;
        for part in parts {
            let parent = table.entry(part).or_insert(Table::new().into());
            if !parent.is_table() {
                *parent = Table::new().into();
            }
            table = parent.as_table_mut().expect("the parent was replaced with a table");
        }
        table.insert(name.into(), value);
    }

    /// Deserializes the tree. Environment variables are strings, so a string is parsed as a number,
    /// boolean or list wherever `T` rejects its type. Parsing it any earlier would turn the id
    /// `007` into `7`.
    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<T, SettingsTreeError> {
        let mut root = Value::Table(self.0.clone());
        loop {
            let error = match serde_path_to_error::deserialize(root.clone()) {
                Ok(settings) => return Ok(settings),
                Err(error) => error,
            };
            let (path, message) = (error.path(), error.inner().message().to_owned());
            if message.starts_with("invalid type")
                && let Some(value) =
                    path.iter().try_fold(&mut root, |table, key| table.get_mut(key.to_string()))
                && let Some(parsed) = value.as_str().and_then(parse_literal)
            {
                *value = parsed;
            } else if path.iter().next().is_none() {
                return Err(SettingsTreeError::InvalidRoot(message));
            } else {
                return Err(SettingsTreeError::InvalidSetting { key: path.to_string(), message });
            }
        }
    }
}

/// Parses a boolean, a decimal number or a list. The strings in a flat list need no quotes.
pub fn parse_literal(text: &str) -> Option<Value> {
    let text = text.trim();
    if let Some(items) = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        let unquoted_items = items.split(',').map(|item| item.trim().trim_matches('"'));
        let is_flat = !items.contains(['[', ']', '{', '}']);
        return text
            .parse()
            .ok()
            .or_else(|| is_flat.then(|| Vec::from_iter(unquoted_items).into()));
    }
    let float = text.parse().ok().filter(|_| text.contains('.')).map(Value::Float);
    float.or(text.parse().map(Value::Integer).ok()).or(text.parse().map(Value::Boolean).ok())
}
