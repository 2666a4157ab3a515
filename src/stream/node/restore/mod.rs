//! Restores the state and input positions of an assignment, in steps short enough to keep the group
//! membership alive.
//!
//! The changelog is copied to disk, starting at the last offset that the disk has, and the state is
//! then loaded from disk. The manifest is always read from Kafka and its hash covers every chunk,
//! so a stale or corrupt local copy is detected.

mod load;
mod resume;

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use super::session::Session;
use super::shared::SharedResources;
use super::task::StreamTask;
use crate::store::{Bytes, ChangelogKey, Disk, DiskError, PartitionLoader};
use crate::stream::{
    Cluster, ConsumerRecord, PollBatch, PollEvent, StreamError, Topic, TopicPartition,
};

const POSITIONS: TopicPartition = TopicPartition { topic: Topic::Positions, partition: 0 };
/// How long copying may make no progress before the log says what it waits for.
const STALL_WARNING_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Restore {
    assignment: Vec<TopicPartition>,
    /// The group's offsets, once no earlier owner's transaction can still commit.
    committed_offsets: Option<BTreeMap<TopicPartition, Option<i64>>>,
    /// The offsets that remain to be copied from each partition.
    remaining_ranges: BTreeMap<TopicPartition, Range<i64>>,
    /// When copying last advanced, or last warned that it had not.
    progressed_at: Duration,
    pending: BTreeMap<u32, PartitionRestore>,
    positions: BTreeMap<Vec<u8>, Vec<u8>>,
    suspended_tasks: BTreeMap<u32, StreamTask>,
    tasks: BTreeMap<u32, StreamTask>,
}

#[derive(Default)]
struct PartitionRestore {
    changelog_range: Range<i64>,
    is_full_copy: bool,
    manifest: Option<(i64, Vec<u8>)>,
    loader: Option<PartitionLoader>,
    /// Chunks that have been read from the disk, for the next step to replay.
    read_ahead: Vec<Bytes>,
}

impl Restore {
    pub fn new(
        assignment: &[TopicPartition],
        mut suspended_tasks: BTreeMap<u32, StreamTask>,
    ) -> Restore {
        suspended_tasks.retain(|&partition_id, _| {
            assignment.contains(&Topic::Forward.with_partition(partition_id))
        });
        Restore { assignment: assignment.to_vec(), suspended_tasks, ..Restore::default() }
    }

    /// Progress from 0 to 1. Copying and loading each account for half.
    pub fn progress(&self) -> f64 {
        let pending = self.pending.iter().map(|(&partition_id, pending)| {
            let remaining = self
                .remaining_ranges
                .get(&Topic::Changelog.with_partition(partition_id))
                .map_or(0, |remaining| remaining.end - remaining.start);
            0.5 - 0.5 * remaining as f64
                / (pending.changelog_range.end - pending.changelog_range.start).max(1) as f64
        });
        (pending.sum::<f64>() + self.tasks.len() as f64)
            / (self.pending.len() + self.tasks.len()).max(1) as f64
    }

    pub fn run_step<C: Cluster, D: Disk>(
        &mut self,
        shared: &mut SharedResources<C, D>,
    ) -> Result<Option<Session>, StreamError> {
        if self.committed_offsets.is_none() {
            self.begin_restore(shared)?;
        } else if !self.remaining_ranges.is_empty() {
            self.copy_records(shared)?;
        } else if !self.pending.is_empty() {
            self.load_partitions(shared)?;
        } else {
            return self.start_session(shared).map(Some);
        }
        Ok(None)
    }

    /// Waits for stable group offsets and then writes the barriers. A previous owner can only
    /// commit a transaction that already includes offsets for the assigned partitions, so once
    /// those are stable, all of its records lie before the barriers.
    fn begin_restore<C: Cluster, D: Disk>(
        &mut self,
        shared: &mut SharedResources<C, D>,
    ) -> Result<(), StreamError> {
        let cluster = &mut shared.output.cluster;
        let Some(offsets) = cluster.fetch_stable_offsets(&self.assignment)? else { return Ok(()) };
        self.committed_offsets = Some(self.assignment.iter().copied().zip(offsets).collect());
        let changelogs = self
            .assignment
            .iter()
            .filter(|topic_partition| topic_partition.topic == Topic::Forward);
        let changelogs = changelogs
            .map(|topic_partition| Topic::Changelog.with_partition(topic_partition.partition));
        let sources: Vec<_> = changelogs.chain([POSITIONS]).collect();
        let end_offsets = cluster.write_barriers(&sources)?;
        self.progressed_at = shared.time.elapsed;
        for (topic_partition, end_offset) in sources.into_iter().zip(end_offsets) {
            let offsets = cluster.fetch_offset_range(topic_partition)?.start..end_offset;
            if topic_partition == POSITIONS {
                self.remaining_ranges.insert(topic_partition, offsets);
                continue;
            }
            let (partition_id, changelog_range) = (topic_partition.partition, offsets);
            let resume_offset = shared
                .disk
                .get_u64(partition_id, ChangelogKey::RESUME_OFFSET)
                .unwrap_or_else(|cause| {
                    tracing::warn!(
                        "{cause}; rebuilding partition {partition_id} from the changelog"
                    );
                    None
                });
            let resume_offset = resume_offset
                .map(|offset| offset as i64)
                .filter(|offset| changelog_range.contains(offset));
            if resume_offset.is_none() {
                shared.disk.delete_partition(partition_id)?;
            }
            self.remaining_ranges.insert(
                topic_partition,
                resume_offset.unwrap_or(changelog_range.start)..changelog_range.end,
            );
            let pending = PartitionRestore {
                changelog_range,
                is_full_copy: resume_offset.is_none(),
                ..PartitionRestore::default()
            };
            self.pending.insert(partition_id, pending);
        }
        self.read_remaining_ranges(shared)
    }

    fn read_remaining_ranges<C: Cluster, D: Disk>(
        &mut self,
        shared: &mut SharedResources<C, D>,
    ) -> Result<(), StreamError> {
        self.remaining_ranges.retain(|_, remaining| !remaining.is_empty());
        let start_offsets: Vec<_> = self
            .remaining_ranges
            .iter()
            .map(|(&topic_partition, remaining)| (topic_partition, remaining.start))
            .collect();
        shared.output.cluster.read_from(&start_offsets)
    }

    fn copy_records<C: Cluster, D: Disk>(
        &mut self,
        shared: &mut SharedResources<C, D>,
    ) -> Result<(), StreamError> {
        let mut disk_failure = None;
        shared.output.cluster.poll(Duration::from_millis(100))?.try_for_each(|poll_event| {
            let (topic_partition, next_offset) = match &poll_event {
                PollEvent::Record(record) => (record.topic_partition, record.offset + 1),
                PollEvent::PartitionEof(topic_partition, offset) => (*topic_partition, *offset),
            };
            let Some(remaining) = self.remaining_ranges.get_mut(&topic_partition) else {
                return Ok(());
            };
            let end = remaining.end;
            if next_offset > remaining.start {
                self.progressed_at = shared.time.elapsed;
            }
            remaining.start = next_offset;
            if next_offset >= end {
                self.remaining_ranges.remove(&topic_partition);
            }
            if let PollEvent::Record(record) = poll_event
                && record.offset < end
                && let Err(cause) = self.store_record(&record, &mut shared.disk)
            {
                disk_failure.get_or_insert((topic_partition.partition, cause));
            }
            Ok(())
        })?;
        self.warn_if_stalled(shared);
        match disk_failure {
            Some((partition_id, cause)) => {
                self.handle_load_error(partition_id, cause.into(), shared)
            }
            // Unassign the changelog: a long-polling fetch would delay later requests on its
            // connection.
            None if self.remaining_ranges.is_empty() => self.read_remaining_ranges(shared),
            None => Ok(()),
        }
    }

    fn warn_if_stalled<C: Cluster, D: Disk>(&mut self, shared: &SharedResources<C, D>) {
        if shared.time.elapsed >= self.progressed_at + STALL_WARNING_INTERVAL
            && let Some((topic_partition, remaining)) = self.remaining_ranges.first_key_value()
        {
            self.progressed_at = shared.time.elapsed;
            tracing::warn!(
                "restore is waiting for offsets {remaining:?} of {}/{}: either a transaction is still \
                 open, or the broker that serves the partition is behind the rest of the cluster",
                shared.options.app.topic_name(topic_partition.topic),
                topic_partition.partition
            );
        }
    }

    fn store_record(
        &mut self,
        record: &ConsumerRecord<'_>,
        disk: &mut impl Disk,
    ) -> Result<(), DiskError> {
        let (partition_id, key) =
            (record.topic_partition.partition, record.key.unwrap_or_default());
        match (record.topic_partition.topic, ChangelogKey::from_bytes(key), record.value) {
            (Topic::Positions, _, Some(value)) => {
                _ = self.positions.insert(key.to_vec(), value.to_vec())
            }
            (Topic::Changelog, Some(ChangelogKey::MANIFEST), Some(value)) => {
                let pending = self
                    .pending
                    .get_mut(&partition_id)
                    .expect("a partition being copied should be pending");
                pending.manifest = Some((record.offset, value.to_vec()));
            }
            (Topic::Changelog, Some(key), value) => {
                disk.apply_changelog_record(partition_id, key, value)?
            }
            _ => {}
        }
        Ok(())
    }
}
