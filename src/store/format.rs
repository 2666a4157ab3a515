//! The encoding of changelog keys, chunks, the manifest, and message batches.

use std::convert::Infallible;

use regulars_core::engine::Message;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// The first byte of every manifest, message batch and input position. It covers every type that
/// the engine marks as part of the stored format.
pub const FORMAT_VERSION: u8 = 2;

/// The maximum payload of a chunk, well below Kafka's default record size limit.
pub const CHUNK_BYTES: usize = 256 * 1024;

/// A chunk number, or one of the reserved constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ChangelogKey(pub u64);

impl ChangelogKey {
    pub const MANIFEST: ChangelogKey = ChangelogKey(0);
    /// Local only: the changelog offset from which to resume copying.
    pub const RESUME_OFFSET: ChangelogKey = ChangelogKey(u64::MAX);
    /// Local only: the partition's erasure count when these files were created.
    pub const PURGED_ERASURE_COUNT: ChangelogKey = ChangelogKey(u64::MAX - 1);

    pub(super) const END_OF_CHUNKS: ChangelogKey = ChangelogKey::PURGED_ERASURE_COUNT;

    pub fn is_chunk(self) -> bool {
        ChangelogKey::MANIFEST < self && self < ChangelogKey::END_OF_CHUNKS
    }

    pub fn to_bytes(self) -> [u8; 8] {
        self.0.to_be_bytes()
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<ChangelogKey> {
        Some(ChangelogKey(u64::from_be_bytes(bytes.try_into().ok()?)))
    }
}

/// A key and its value, or `None` to delete it.
pub type ChangelogRecord = (ChangelogKey, Option<Vec<u8>>);

pub(super) type PostcardError = postcard::DeserializerError<postcard::UnexpectedEnd, Infallible>;

/// Why stored bytes cannot be loaded.
#[derive(Debug, thiserror::Error)]
pub enum CorruptStateError {
    #[error("it has format version {0}, but this release reads only version {FORMAT_VERSION}")]
    Version(u8),
    #[error("its manifest does not match its checksum")]
    Manifest,
    #[error(
        "it was written as partition {0} of {1}; the partition counts of the internal topics must \
         not change"
    )]
    PartitionMismatch(u32, u32),
    #[error("chunk {0} is missing or does not match the hash chain")]
    Chunk(u64),
    #[error("slot index {0} is too large for the size of the changelog")]
    Slot(u32),
    #[error("a record cannot be decoded: {0:?}")]
    Encoding(#[from] PostcardError),
}

/// The position of the incremental snapshot: completed passes, and the next entry to write.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SnapshotCursor {
    pub snapshot_generation: u64,
    pub entry_index: u32,
}

/// A position in the hash chain of chunks. Each hash covers all earlier chunks, so equal positions
/// imply equal state.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChainPosition {
    pub next_chunk: u64,
    pub hash: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub partition: u32,
    pub partition_count: u32,
    pub start: ChainPosition,
    pub end: ChainPosition,
    pub cursor: SnapshotCursor,
    /// The next offset of the partition's forward topic.
    pub forward_offset: i64,
}

impl Manifest {
    pub fn new_empty(partition: u32, partition_count: u32) -> Manifest {
        let origin = ChainPosition { next_chunk: 1, hash: 0 };
        Manifest {
            partition,
            partition_count,
            start: origin,
            end: origin,
            cursor: SnapshotCursor::default(),
            forward_offset: 0,
        }
    }

    pub fn to_bytes(self) -> Vec<u8> {
        let mut bytes = encode_versioned(&self);
        bytes.extend(xxh3_64(&bytes).to_le_bytes());
        bytes
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Manifest, CorruptStateError> {
        match bytes.split_last_chunk() {
            Some((body, &hash)) if xxh3_64(body) == u64::from_le_bytes(hash) => {
                decode_versioned(body)
            }
            _ => Err(CorruptStateError::Manifest),
        }
    }
}

impl ChainPosition {
    /// Encodes the next chunk. The last chunk of a frame carries the cursor after that frame.
    pub fn encode_chunk(
        &mut self,
        frame_end_cursor: Option<SnapshotCursor>,
        payload: &[u8],
    ) -> ChangelogRecord {
        let mut chunk = Vec::with_capacity(payload.len() + 32);
        append_encoded(&frame_end_cursor, &mut chunk);
        chunk.extend_from_slice(payload);
        let key = ChangelogKey(self.next_chunk);
        *self = self.advance_past(&chunk);
        chunk.extend(self.hash.to_le_bytes());
        (key, Some(chunk))
    }

    /// Decodes the next chunk.
    pub fn decode_chunk<'a>(
        &mut self,
        chunk: &'a [u8],
    ) -> Result<(Option<SnapshotCursor>, &'a [u8]), CorruptStateError> {
        let error = CorruptStateError::Chunk(self.next_chunk);
        let Some((body, &hash)) = chunk.split_last_chunk() else { return Err(error) };
        *self = self.advance_past(body);
        if self.hash != u64::from_le_bytes(hash) {
            return Err(error);
        }
        Ok(postcard::take_from_bytes(body)?)
    }

    fn advance_past(self, body: &[u8]) -> ChainPosition {
        ChainPosition { next_chunk: self.next_chunk + 1, hash: xxh3_64_with_seed(body, self.hash) }
    }
}

/// Appends `message` to a batch, which is one record of the forward topic.
pub fn append_message(message: &Message, batch: &mut Vec<u8>) {
    if batch.is_empty() {
        batch.push(FORMAT_VERSION);
    }
    append_encoded(message, batch);
}

pub fn decode_messages(
    batch: &[u8],
    mut on_message: impl FnMut(Message),
) -> Result<(), CorruptStateError> {
    let mut rest = strip_version(batch)?;
    while !rest.is_empty() {
        let message;
        (message, rest) = postcard::take_from_bytes(rest)?;
        on_message(message);
    }
    Ok(())
}

pub fn encode_versioned(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = vec![FORMAT_VERSION];
    append_encoded(value, &mut bytes);
    bytes
}

pub fn decode_versioned<T: serde::de::DeserializeOwned>(
    bytes: &[u8],
) -> Result<T, CorruptStateError> {
    Ok(postcard::from_bytes(strip_version(bytes)?)?)
}

fn strip_version(bytes: &[u8]) -> Result<&[u8], CorruptStateError> {
    match bytes {
        [FORMAT_VERSION, rest @ ..] => Ok(rest),
        _ => Err(CorruptStateError::Version(bytes.first().copied().unwrap_or(0))),
    }
}

#[inline]
pub fn append_encoded(value: &impl Serialize, bytes: &mut Vec<u8>) {
    postcard::to_extend(value, bytes).expect("stored types serialize with postcard");
}
