//! The identifier of a model snapshot.

use std::fmt;

use compact_str::{CompactString, format_compact};
use serde::{Deserialize, Serialize};

/// A hash of a model snapshot's contents, as 12 hexadecimal digits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelVersion(CompactString);

impl ModelVersion {
    pub(super) fn from_contents(contents: &[u8]) -> ModelVersion {
        ModelVersion(format_compact!("{:012x}", xxhash_rust::xxh3::xxh3_64(contents) >> 16))
    }

    /// Returns the version as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for ModelVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
