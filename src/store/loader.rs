//! Restores a partition from its chunks, verifying each against the manifest's hash chain.

use std::collections::VecDeque;
use std::ops::Range;

use postcard::{DecodeError, UnexpectedEnd};
use regulars_core::engine::{Edit, EditReplayer, EngineContext, StatePartition};

use super::changelog_writer::{ChangelogWriter, Frame};
use super::format::{CHUNK_BYTES, ChainPosition, CorruptStateError, Manifest, PostcardError};

pub struct PartitionLoader {
    manifest: Manifest,
    position: ChainPosition,
    /// The first bytes of an edit that continues in the next chunk.
    partial_edit: Vec<u8>,
    frame_bytes: u64,
    frames: VecDeque<Frame>,
    replayer: EditReplayer,
}

impl PartitionLoader {
    /// `manifest` is `None` for a partition that has never been written.
    pub fn new(
        manifest: Option<&[u8]>,
        partition: u32,
        partition_count: u32,
    ) -> Result<PartitionLoader, CorruptStateError> {
        let manifest = manifest
            .map_or(Ok(Manifest::new_empty(partition, partition_count)), Manifest::from_bytes)?;
        if (manifest.partition, manifest.partition_count) != (partition, partition_count) {
            return Err(CorruptStateError::PartitionMismatch(
                manifest.partition,
                manifest.partition_count,
            ));
        }
        let (partial_edit, frame_bytes, frames, replayer) = Default::default();
        Ok(PartitionLoader {
            manifest,
            position: manifest.start,
            partial_edit,
            frame_bytes,
            frames,
            replayer,
        })
    }

    /// Returns the numbers of the chunks that have not been loaded yet.
    pub fn remaining_chunks(&self) -> Range<u64> {
        self.position.next_chunk..self.manifest.end.next_chunk
    }

    pub fn load_chunk(&mut self, chunk: &[u8]) -> Result<(), CorruptStateError> {
        let (frame_end_cursor, payload) = self.position.decode_chunk(chunk)?;
        self.partial_edit.extend_from_slice(payload);
        self.frame_bytes += payload.len() as u64;
        // Every slot has a snapshot entry of more than one byte in the live chunks, which bounds
        // the slot count.
        let chunk_count = self.manifest.end.next_chunk - self.manifest.start.next_chunk;
        let slot_limit = chunk_count.saturating_mul(CHUNK_BYTES as u64);
        let consumed_bytes = replay_edits(&self.partial_edit, slot_limit, &mut self.replayer)?;
        self.partial_edit.drain(..consumed_bytes);
        if let Some(cursor) = frame_end_cursor {
            if !self.partial_edit.is_empty() {
                return Err(PostcardError::Decode(DecodeError::Pop(UnexpectedEnd)).into());
            }
            let bytes = std::mem::take(&mut self.frame_bytes);
            self.frames.push_back(Frame { end: self.position, cursor, bytes });
        }
        Ok(())
    }

    pub fn finish(
        self,
        context: &EngineContext,
    ) -> Result<(StatePartition, ChangelogWriter), CorruptStateError> {
        if self.position != self.manifest.end {
            return Err(CorruptStateError::Chunk(self.position.next_chunk - 1));
        }
        let partition = self.replayer.finish(self.manifest.partition, context);
        Ok((partition, ChangelogWriter::from_manifest(self.manifest, self.frames)))
    }
}

/// Applies the complete edits in `bytes` and returns their total length. Slot indexes must be below
/// `slot_limit`.
pub fn replay_edits(
    bytes: &[u8],
    slot_limit: u64,
    replayer: &mut EditReplayer,
) -> Result<usize, CorruptStateError> {
    let (mut rest, mut failure) = (bytes, None);
    replayer.apply_edits(std::iter::from_fn(|| {
        failure = match postcard::take_from_bytes(rest) {
            Ok((Edit::Slot(slot, _), _)) if u64::from(slot) >= slot_limit => {
                Some(CorruptStateError::Slot(slot))
            }
            Ok((edit, remainder)) => {
                rest = remainder;
                return Some(edit);
            }
            Err(PostcardError::Decode(DecodeError::Pop(UnexpectedEnd))) => None,
            Err(error) => Some(error.into()),
        };
        None
    }));
    failure.map_or(Ok(bytes.len() - rest.len()), Err)
}
