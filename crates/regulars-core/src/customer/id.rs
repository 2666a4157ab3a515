//! Customer ids, and the hashes that partition and sample them.

use std::fmt;
use std::str::FromStr;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

/// A non-empty customer id of at most [`CustomerId::MAX_BYTES`] bytes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CustomerId(CompactString);

/// Why a string is not a valid [`CustomerId`].
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum IdError {
    /// The id has no characters.
    #[error("the customer id is empty")]
    Empty,
    /// The id is longer than [`CustomerId::MAX_BYTES`].
    #[error("the customer id is longer than {} bytes", CustomerId::MAX_BYTES)]
    TooLong,
}

impl CustomerId {
    /// The maximum length of an id in UTF-8 bytes.
    pub const MAX_BYTES: usize = 256;

    /// Validates the length of `id`.
    pub fn new(id: impl Into<CompactString>) -> Result<CustomerId, IdError> {
        let id = id.into();
        match id.len() {
            0 => Err(IdError::Empty),
            1..=CustomerId::MAX_BYTES => Ok(CustomerId(id)),
            _ => Err(IdError::TooLong),
        }
    }

    /// Returns the id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Returns the index of the state partition that holds this customer.
    pub fn compute_partition(&self, partition_count: u32) -> u32 {
        compute_key_partition(self.0.as_bytes(), partition_count)
    }

    /// Returns a hash of the id that is independent of its partition. Samples take the customers
    /// with the lowest ranks, and fits process them in rank order.
    pub fn sample_rank(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(self.0.as_bytes())
    }
}

/// Returns the partition that Kafka's default Java partitioner selects for `key`.
#[inline]
pub fn compute_key_partition(key: &[u8], partition_count: u32) -> u32 {
    const KAFKA_SEED: u32 = 0x9747_b28c;
    (murmur2::murmur2(key, KAFKA_SEED) & 0x7fff_ffff) % partition_count
}

impl FromStr for CustomerId {
    type Err = IdError;
    fn from_str(id: &str) -> Result<CustomerId, IdError> {
        CustomerId::new(id)
    }
}

impl fmt::Display for CustomerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
