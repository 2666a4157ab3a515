//! The commit protocol.

use std::time::{Duration, Instant};

use super::session::Session;
use super::shared::SharedResources;
use crate::store::{ChangelogKey, Disk, encode_versioned};
use crate::stream::{Cluster, CommitInfo, ProducerRecord, StreamError, Topic};

impl Session {
    /// Commits the open transaction. After an error, the in-memory state is ahead of Kafka and the
    /// caller must drop the session.
    pub fn commit<C: Cluster, D: Disk>(
        &mut self,
        shared: &mut SharedResources<C, D>,
    ) -> Result<(), StreamError> {
        let SharedResources { output, context, disk, .. } = shared;

        // 1. Score each changed customer once.
        for task in self.tasks.values_mut() {
            let (partition, mut effects) = task.borrow_with_effects(output);
            partition.prepare_commit(context, &mut effects);
        }

        // 2. Store the position of each input partition and send an offset watermark to every state
        // partition. Watermarks always go through the forward topic, so that they cannot overtake a
        // forwarded event.
        for cursor in self.input_cursors.values_mut().filter(|cursor| cursor.has_advanced()) {
            let (input, position) = (&cursor.input, &mut cursor.position);
            position.send_progress(input, context, |partition, message| {
                output.forward_message(partition, message);
            });
            output.write_record(ProducerRecord::with_key(
                Topic::Positions,
                input.to_string().as_bytes(),
                Some(&encode_versioned(position)),
            ));
            cursor.committed_offset = Some(position.offset);
        }

        // 3. Add the changelog records to the same transaction.
        let mut changelog_batches = Vec::new();
        for (&partition_id, task) in &mut self.tasks {
            let records =
                task.changelog_writer.build_commit_records(&task.partition, task.forward_offset);
            for (key, value) in &records {
                output.write_record(ProducerRecord::for_partition(
                    Topic::Changelog.with_partition(partition_id),
                    Some(&key.to_bytes()),
                    value.as_deref(),
                ));
            }
            if !records.is_empty() {
                // The manifest is the last record, and the transaction's marker follows it.
                task.changelog_end += records.len() as i64 + 1;
                changelog_batches.push((partition_id, records, task.changelog_end - 2));
            }
        }
        let first_input_at = self.first_input_at.take();
        self.changed_at = None;
        if std::mem::take(&mut self.has_data) {
            self.data_committed_at = shared.time.elapsed;
        }
        if !output.is_open {
            return Ok(());
        }

        // 4. Commit with the offsets of all assigned partitions, even unchanged ones. The broker
        // checks the group generation with these offsets, which fences a zombie instance.
        let started_at = Instant::now();
        output.send_packs();
        let input_offsets = self
            .input_cursors
            .iter()
            .map(|(&topic_partition, cursor)| (topic_partition, cursor.position.offset));
        let forward_offsets = self.tasks.iter().map(|(&partition_id, task)| {
            (Topic::Forward.with_partition(partition_id), task.forward_offset)
        });
        output.cluster.commit(&input_offsets.chain(forward_offsets).collect::<Vec<_>>())?;
        let (duration, now) = (started_at.elapsed(), context.now());
        let end_to_end_latency = first_input_at
            .map(|timestamp| Duration::from_millis((now - timestamp).max(0) as u64) + duration);
        shared.observer.on_commit(&CommitInfo {
            counters: &output.counters,
            output_events: &output.output_events,
            duration,
            end_to_end_latency,
            now,
        });
        output.clear();

        // 5. Write the local copy last: it may lag behind Kafka, but must never be ahead of it.
        for (partition_id, records, manifest_offset) in changelog_batches {
            for (key, value) in records {
                disk.apply_changelog_record(partition_id, key, value.as_deref())?;
            }
            disk.put_u64(partition_id, ChangelogKey::RESUME_OFFSET, manifest_offset as u64)?;
        }
        Ok(())
    }
}
