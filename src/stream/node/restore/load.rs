//! Loads state partitions from disk in parallel.

use std::ops::Range;

use regulars_core::engine::EngineContext;

use super::{PartitionRestore, Restore};
use crate::store::{Bytes, ChangelogKey, CorruptStateError, Disk, DiskError, PartitionLoader};
use crate::stream::node::shared::SharedResources;
use crate::stream::node::task::StreamTask;
use crate::stream::{Cluster, StreamError, Topic};

/// The bytes read from each partition in one step.
const READ_BYTES_PER_STEP: usize = 4 * 1024 * 1024;
const PARTITIONS_PER_THREAD: usize = 2;

#[derive(Debug, thiserror::Error)]
pub(super) enum LoadError {
    #[error(transparent)]
    Corrupt(#[from] CorruptStateError),
    #[error(transparent)]
    Disk(#[from] DiskError),
    #[error("the changelog has no manifest at or after the local copy's resume offset")]
    LocalStateAhead,
}

impl Restore {
    /// Reads the next chunks of each partition on this thread, while rayon workers replay the
    /// chunks from the previous step.
    pub(super) fn load_partitions<C: Cluster, D: Disk>(
        &mut self,
        shared: &mut SharedResources<C, D>,
    ) -> Result<(), StreamError> {
        let (disk, context) = (&mut shared.disk, &shared.context);
        let max_concurrent = PARTITIONS_PER_THREAD * rayon::current_num_threads();
        let mut outcomes: Vec<_> = self
            .pending
            .keys()
            .take(max_concurrent)
            .map(|&partition_id| (partition_id, Ok(None)))
            .collect();
        let reads = rayon::in_place_scope(|scope| {
            let mut read_requests = Vec::new();
            for (pending, (partition_id, outcome)) in self.pending.values_mut().zip(&mut outcomes) {
                let mut unread_chunks = 0..0;
                if let Some(suspended_task) = self
                    .suspended_tasks
                    .remove(partition_id)
                    .filter(|suspended_task| pending.matches_task(suspended_task))
                {
                    *outcome = Ok(Some(suspended_task));
                } else {
                    match pending.unread_chunk_range(*partition_id, context.partition_count) {
                        Ok(chunks) => {
                            unread_chunks = chunks;
                            scope.spawn(move |_| *outcome = pending.replay_chunks(context));
                        }
                        Err(cause) => *outcome = Err(cause),
                    }
                }
                read_requests.push((*partition_id, unread_chunks));
            }
            let serve_request =
                |(partition_id, unread_chunks)| read_chunks(disk, partition_id, unread_chunks);
            read_requests.into_iter().map(serve_request).collect::<Vec<_>>()
        });
        for ((partition_id, replayed), read_result) in outcomes.into_iter().zip(reads) {
            let outcome = replayed.and_then(|task| match task {
                Some(task) => self.finish_partition(partition_id, task, &mut shared.disk),
                None => {
                    self.pending
                        .get_mut(&partition_id)
                        .expect("a partition being loaded should be pending")
                        .read_ahead = read_result?;
                    Ok(())
                }
            });
            if let Err(cause) = outcome {
                self.handle_load_error(partition_id, cause, shared)?;
            }
        }
        Ok(())
    }

    fn finish_partition(
        &mut self,
        partition_id: u32,
        mut task: StreamTask,
        disk: &mut impl Disk,
    ) -> Result<(), LoadError> {
        let pending = &self.pending[&partition_id];
        // An outdated local copy may have missed tombstones that Kafka has since removed.
        disk.discard_before(partition_id, task.changelog_writer.oldest_live_chunk())?;
        task.changelog_end = pending.changelog_range.end;
        task.purged_erasure_count =
            disk.get_u64(partition_id, ChangelogKey::PURGED_ERASURE_COUNT)?.unwrap_or(0);
        if let Some((offset, _)) = pending.manifest {
            disk.put_u64(partition_id, ChangelogKey::RESUME_OFFSET, offset as u64)?;
        }
        self.pending.remove(&partition_id);
        self.tasks.insert(partition_id, task);
        Ok(())
    }

    /// Deletes the local copy and restarts the partition's restore from the beginning of the
    /// changelog. Returns the error instead if the restore had already started there.
    pub(super) fn handle_load_error<C: Cluster, D: Disk>(
        &mut self,
        partition_id: u32,
        cause: LoadError,
        shared: &mut SharedResources<C, D>,
    ) -> Result<(), StreamError> {
        let pending = self
            .pending
            .get_mut(&partition_id)
            .expect("a partition that failed to load should be pending");
        let changelog = shared.options.app.topic_name(Topic::Changelog);
        let format_error =
            |cause| format!("cannot restore from {changelog}/{partition_id}: {cause}");
        match cause {
            LoadError::Corrupt(
                cause @ (CorruptStateError::Version(_) | CorruptStateError::PartitionMismatch(..)),
            ) => {
                return Err(StreamError::Fatal(format_error(cause)));
            }
            LoadError::Corrupt(cause) if pending.is_full_copy => {
                return Err(StreamError::Inconsistent(format_error(cause)));
            }
            LoadError::Disk(cause) if pending.is_full_copy => return Err(cause.into()),
            cause => tracing::warn!(
                "rebuilding partition {partition_id} from the changelog; its local copy is unusable: {cause}"
            ),
        }
        shared.disk.delete_partition(partition_id)?;
        *pending = PartitionRestore {
            changelog_range: pending.changelog_range.clone(),
            is_full_copy: true,
            ..PartitionRestore::default()
        };
        self.remaining_ranges
            .insert(Topic::Changelog.with_partition(partition_id), pending.changelog_range.clone());
        self.read_remaining_ranges(shared)
    }
}

impl PartitionRestore {
    fn matches_task(&self, suspended_task: &StreamTask) -> bool {
        self.manifest
            .as_ref()
            .is_some_and(|(_, manifest)| suspended_task.changelog_writer.matches_manifest(manifest))
    }

    /// The sequence numbers of the chunks that have not yet been read from disk.
    fn unread_chunk_range(
        &mut self,
        partition_id: u32,
        partition_count: u32,
    ) -> Result<Range<u64>, LoadError> {
        let manifest = self.manifest.as_ref().map(|(_, bytes)| bytes.as_slice());
        let loader = match &mut self.loader {
            Some(loader) => loader,
            None if manifest.is_none() && !self.is_full_copy => {
                return Err(LoadError::LocalStateAhead);
            }
            none => none.insert(PartitionLoader::new(manifest, partition_id, partition_count)?),
        };
        Ok(loader.remaining_chunks().start + self.read_ahead.len() as u64
            ..loader.remaining_chunks().end)
    }

    /// Replays the read-ahead chunks. Returns the task once the last chunk has been replayed.
    fn replay_chunks(&mut self, context: &EngineContext) -> Result<Option<StreamTask>, LoadError> {
        let loader =
            self.loader.as_mut().expect("unread_chunk_range should have created the loader");
        self.read_ahead.drain(..).try_for_each(|chunk| loader.load_chunk(&chunk))?;
        let Some(complete_loader) =
            self.loader.take_if(|loader| loader.remaining_chunks().is_empty())
        else {
            return Ok(None);
        };
        let (partition, changelog_writer) = complete_loader.finish(context)?;
        Ok(Some(StreamTask::new(partition, changelog_writer)))
    }
}

fn read_chunks(
    disk: &mut impl Disk,
    partition_id: u32,
    keys: Range<u64>,
) -> Result<Vec<Bytes>, LoadError> {
    let (mut chunks, mut total_bytes) = (Vec::new(), 0);
    for key in keys {
        let chunk = disk
            .get_value(partition_id, ChangelogKey(key))?
            .ok_or(CorruptStateError::Chunk(key))?;
        total_bytes += chunk.len();
        chunks.push(chunk);
        if total_bytes >= READ_BYTES_PER_STEP {
            break;
        }
    }
    Ok(chunks)
}
