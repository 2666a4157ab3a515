//! Encodes a partition's edits as the changelog records of one commit.

use std::collections::VecDeque;

use regulars_core::engine::{Edit, StatePartition};

use super::format::{
    CHUNK_BYTES, ChainPosition, ChangelogKey, ChangelogRecord, Manifest, SnapshotCursor,
    append_encoded,
};

/// Minimum snapshot bytes appended per commit. Without it, small commits would need millions of
/// frames to complete one snapshot pass, and none could be deleted until then.
const MIN_SNAPSHOT_BYTES: i64 = 2 * 1024;
/// Snapshot bytes appended per commit while the whole state is being rewritten.
const REWRITE_SNAPSHOT_BYTES: i64 = 4 * 1024 * 1024;

/// The end position and size of a live frame.
pub(super) struct Frame {
    pub end: ChainPosition,
    pub cursor: SnapshotCursor,
    pub bytes: u64,
}

pub struct ChangelogWriter {
    manifest: Manifest,
    frames: VecDeque<Frame>,
    live_bytes: u64,
    edits: Vec<u8>,
    /// Zero, or minus the bytes by which a large slot exceeded the last snapshot quota.
    snapshot_quota_carryover: i64,
    /// A rewrite is in progress while any chunk before this one is live.
    rewrite_before: u64,
}

impl ChangelogWriter {
    pub(super) fn from_manifest(manifest: Manifest, frames: VecDeque<Frame>) -> ChangelogWriter {
        let live_bytes = frames.iter().map(|frame| frame.bytes).sum();
        ChangelogWriter {
            manifest,
            frames,
            live_bytes,
            edits: Vec::new(),
            snapshot_quota_carryover: 0,
            rewrite_before: 0,
        }
    }

    #[inline]
    pub fn record_edit(&mut self, edit: &Edit<'_>) {
        append_encoded(edit, &mut self.edits);
    }

    pub fn pending_bytes(&self) -> usize {
        self.edits.len()
    }

    pub fn live_bytes(&self) -> u64 {
        self.live_bytes
    }

    pub fn forward_offset(&self) -> i64 {
        self.manifest.forward_offset
    }

    pub fn oldest_live_chunk(&self) -> ChangelogKey {
        ChangelogKey(self.manifest.start.next_chunk)
    }

    /// Returns whether `manifest` is the encoding of this writer's latest manifest.
    pub fn matches_manifest(&self, manifest: &[u8]) -> bool {
        self.manifest.to_bytes() == manifest
    }

    /// Raises the snapshot quota until every chunk written so far is obsolete.
    pub fn begin_rewrite(&mut self) {
        self.rewrite_before = self.manifest.end.next_chunk;
    }

    pub fn is_rewriting(&self) -> bool {
        self.manifest.start.next_chunk < self.rewrite_before
    }

    /// Returns the records that store the current state of `partition`, with the manifest last.
    /// Returns no records if nothing changed.
    pub fn build_commit_records(
        &mut self,
        partition: &StatePartition,
        forward_offset: i64,
    ) -> Vec<ChangelogRecord> {
        let mut records = Vec::new();
        if !self.edits.is_empty() || self.is_rewriting() {
            self.append_snapshot_entries(partition);
            self.append_frame(&mut records);
            self.delete_obsolete_frames(&mut records);
        } else if forward_offset == self.manifest.forward_offset {
            return records;
        }
        self.manifest.forward_offset = forward_offset;
        records.push((ChangelogKey::MANIFEST, Some(self.manifest.to_bytes())));
        records
    }

    fn append_snapshot_entries(&mut self, partition: &StatePartition) {
        let base_quota =
            if self.is_rewriting() { REWRITE_SNAPSHOT_BYTES } else { MIN_SNAPSHOT_BYTES };
        let (start, cursor) = (self.manifest.cursor, &mut self.manifest.cursor);
        let target_len = 2 * self.edits.len() as i64 + base_quota + self.snapshot_quota_carryover;
        while (self.edits.len() as i64) < target_len && *cursor < add_one_generation(start) {
            *cursor = match partition.write_snapshot_entry(cursor.entry_index, |edit| {
                append_encoded(edit, &mut self.edits)
            }) {
                true => SnapshotCursor { entry_index: cursor.entry_index + 1, ..*cursor },
                false => SnapshotCursor {
                    snapshot_generation: cursor.snapshot_generation + 1,
                    entry_index: 0,
                },
            };
        }
        self.snapshot_quota_carryover = (target_len - self.edits.len() as i64).min(0);
    }

    fn append_frame(&mut self, records: &mut Vec<ChangelogRecord>) {
        let Manifest { end, cursor, .. } = &mut self.manifest;
        let mut payloads = self.edits.chunks(CHUNK_BYTES);
        while let Some(payload) = payloads.next() {
            records.push(end.encode_chunk((payloads.len() == 0).then_some(*cursor), payload));
        }
        let bytes = self.edits.len() as u64;
        self.frames.push_back(Frame { end: *end, cursor: *cursor, bytes });
        self.live_bytes += bytes;
        self.edits.clear();
        // Release the large buffer that a backfill allocates.
        self.edits.shrink_to(4 * bytes as usize);
    }

    fn delete_obsolete_frames(&mut self, records: &mut Vec<ChangelogRecord>) {
        let Manifest { start, cursor, .. } = &mut self.manifest;
        while let Some(obsolete) =
            self.frames.pop_front_if(|frame| add_one_generation(frame.cursor) <= *cursor)
        {
            records.extend(
                (start.next_chunk..obsolete.end.next_chunk)
                    .map(|chunk| (ChangelogKey(chunk), None)),
            );
            *start = obsolete.end;
            self.live_bytes -= obsolete.bytes;
        }
    }
}

fn add_one_generation(cursor: SnapshotCursor) -> SnapshotCursor {
    SnapshotCursor { snapshot_generation: cursor.snapshot_generation + 1, ..cursor }
}
