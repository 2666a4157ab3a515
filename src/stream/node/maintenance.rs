//! Periodic work between commits: status reports, trimming the forward topic, and purging erased
//! data from disk.

use std::collections::BTreeMap;
use std::time::Duration;

use super::session::Session;
use super::shared::SharedResources;
use crate::store::{ChangelogKey, Disk};
use crate::stream::{Cluster, NodeStage, NodeStatus, StreamError, Topic};

const STATUS_INTERVAL: Duration = Duration::from_millis(250);
const FLUSH_INTERVAL: Duration = Duration::from_secs(5);
const TRIM_INTERVAL: Duration = Duration::from_mins(1);
/// A purge rewrites the whole partition, so all erasures in this interval share one.
const PURGE_INTERVAL: Duration = Duration::from_hours(1);
/// How long the files of a revoked partition are kept, so that they survive a rolling restart.
const UNOWNED_STATE_RETENTION: Duration = Duration::from_mins(10);

#[derive(Default)]
pub struct Maintenance {
    stage: NodeStage,
    status_timer: IntervalTimer,
    flush_timer: IntervalTimer,
    trim_timer: IntervalTimer,
    purge_timers: BTreeMap<u32, IntervalTimer>,
    unowned_since: BTreeMap<u32, Duration>,
}

/// Fires on the first call, and then once per period.
#[derive(Default)]
struct IntervalTimer(Option<Duration>);

impl IntervalTimer {
    fn fire_if_due(&mut self, now: Duration, period: Duration) -> bool {
        let is_due = self.0.is_none_or(|last| now >= last + period);
        if is_due {
            self.0 = Some(now);
        }
        is_due
    }
}

impl Maintenance {
    pub fn run_due_jobs<C: Cluster, D: Disk>(
        &mut self,
        stage: NodeStage,
        mut session: Option<&mut Session>,
        shared: &mut SharedResources<C, D>,
    ) -> Result<(), StreamError> {
        let now = shared.time.elapsed;
        if let Some(session) = &mut session {
            if !session.is_committed() {
                return Ok(());
            }
            if self.flush_timer.fire_if_due(now, FLUSH_INTERVAL) {
                shared.disk.flush()?;
                self.delete_unowned_state(session, shared)?;
            }
            if self.trim_timer.fire_if_due(now, TRIM_INTERVAL) {
                trim_forward_topic(session, shared);
            }
            self.purge_erased_data(session, shared)?;
        }
        let has_stage_changed =
            std::mem::discriminant(&stage) != std::mem::discriminant(&self.stage);
        self.stage = stage;
        if self.status_timer.fire_if_due(now, STATUS_INTERVAL) || has_stage_changed {
            let status = self.build_status(session.as_deref(), shared);
            shared.observer.on_status(&status);
        }
        Ok(())
    }

    /// Deletes the files of partitions with new erasures, because sled does not guarantee that a
    /// deleted value is overwritten. The changelog writer then rewrites the whole partition.
    fn purge_erased_data<C: Cluster, D: Disk>(
        &mut self,
        session: &mut Session,
        shared: &mut SharedResources<C, D>,
    ) -> Result<(), StreamError> {
        let is_exiting = session.has_caught_up(shared);
        for (&partition_id, task) in
            session.tasks.iter_mut().filter(|(_, task)| !task.changelog_writer.is_rewriting())
        {
            let erasure_count = task.partition.erasure_count();
            let timer = self.purge_timers.entry(partition_id).or_default();
            if erasure_count != task.purged_erasure_count
                && (timer.fire_if_due(shared.time.elapsed, PURGE_INTERVAL) || is_exiting)
            {
                shared.disk.delete_partition(partition_id)?;
                shared.disk.put_u64(
                    partition_id,
                    ChangelogKey::PURGED_ERASURE_COUNT,
                    erasure_count,
                )?;
                task.purged_erasure_count = erasure_count;
                task.changelog_writer.begin_rewrite();
            }
        }
        Ok(())
    }

    /// Deletes local copies of partitions owned elsewhere, which would otherwise retain customers
    /// that the new owner erases.
    fn delete_unowned_state<C: Cluster, D: Disk>(
        &mut self,
        session: &Session,
        shared: &mut SharedResources<C, D>,
    ) -> Result<(), StreamError> {
        let now = shared.time.elapsed;
        for partition_id in 0..shared.context.partition_count {
            if session.tasks.contains_key(&partition_id) {
                self.unowned_since.remove(&partition_id);
            } else if now
                >= *self.unowned_since.entry(partition_id).or_insert(now) + UNOWNED_STATE_RETENTION
            {
                shared.disk.delete_partition(partition_id)?;
            }
        }
        Ok(())
    }

    fn build_status<C: Cluster, D: Disk>(
        &self,
        session: Option<&Session>,
        shared: &SharedResources<C, D>,
    ) -> NodeStatus {
        let (now, today) = (shared.context.now(), shared.context.today());
        let mut status = NodeStatus { stage: self.stage, now, today, ..NodeStatus::default() };
        let Some(session) = session else { return status };
        let cluster = &shared.output.cluster;
        status.lag = session.input_lag(cluster);
        for (&partition_id, task) in &session.tasks {
            let partition = &task.partition;
            status.partitions.push(partition_id);
            status.aggregates.add(partition.aggregates());
            // The last offset is a transaction marker, which does not count as lag.
            status.lag += cluster
                .cached_lag(Topic::Forward.with_partition(partition_id), task.forward_offset + 1);
            status.state_bytes += task.changelog_writer.live_bytes();
            status.disk_bytes += shared.disk.get_size_bytes(partition_id);
            status.event_time_day = status.event_time_day.or(partition.event_time_day());
            status.model_snapshot =
                status.model_snapshot.or_else(|| partition.model_snapshot().cloned());
            status.health = status.health.or_else(|| Some(partition.coordinator()?.health()));
        }
        status
    }
}

/// Deletes the forwarded records whose effects are in the committed state.
pub fn trim_forward_topic<C: Cluster, D: Disk>(
    session: &Session,
    shared: &mut SharedResources<C, D>,
) {
    let applied_offsets = session.tasks.iter().map(|(&partition_id, task)| {
        (Topic::Forward.with_partition(partition_id), task.changelog_writer.forward_offset())
    });
    shared
        .output
        .cluster
        .delete_records(&applied_offsets.filter(|(_, offset)| *offset > 0).collect::<Vec<_>>());
}
