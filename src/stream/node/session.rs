//! The running state of one assignment.

use std::collections::BTreeMap;
use std::time::Duration;

use regulars_core::customer::Millis;

use super::input_cursor::InputCursor;
use super::shared::SharedResources;
use super::task::StreamTask;
use crate::store::Disk;
use crate::stream::{Cluster, PollBatch, StreamError, TopicPartition};

/// Customers scanned between two polls, which takes a few milliseconds.
const SLOTS_PER_STEP: u32 = 4_096;
/// Forces a commit when this many changelog bytes are pending, to bound a transaction's memory.
const MAX_PENDING_BYTES: usize = 16 * 1024 * 1024;
const IDLE_POLL_TIMEOUT: Duration = Duration::from_millis(200);
const FIT_POLL_TIMEOUT: Duration = Duration::from_millis(10);

/// The tasks and input cursors of one assignment, and the state of their open transaction.
pub struct Session {
    pub tasks: BTreeMap<u32, StreamTask>,
    pub input_cursors: BTreeMap<TopicPartition, InputCursor>,
    /// When the first uncommitted change was made.
    pub changed_at: Option<Duration>,
    /// When the last commit that contained customer data began.
    pub data_committed_at: Duration,
    /// The record timestamp of the first input in the transaction.
    pub first_input_at: Option<Millis>,
    /// Whether the transaction contains customer data, as opposed to only control messages.
    pub has_data: bool,
}

impl Session {
    pub fn run_step<C: Cluster, D: Disk>(
        &mut self,
        shared: &mut SharedResources<C, D>,
    ) -> Result<(), StreamError> {
        let now = shared.time.elapsed;
        let timeout = match self.next_commit_time(shared) {
            _ if self.is_busy() => Duration::ZERO,
            Some(due) => due.saturating_sub(now),
            None if self.tasks.values().any(|task| task.fit_receiver.is_some()) => FIT_POLL_TIMEOUT,
            None => IDLE_POLL_TIMEOUT,
        };
        let batch = shared.output.cluster.poll(timeout)?;
        let mut events = Vec::new();
        batch.try_for_each(|poll_event| self.handle_poll_event(poll_event, &mut events, shared))?;
        drop(batch);
        self.tasks.values_mut().for_each(|task| task.apply_pending_events(shared));

        if let Some(task) = self.tasks.values_mut().find(|task| task.partition.is_scanning()) {
            let (partition, mut effects) = task.borrow_with_effects(&mut shared.output);
            partition.advance_scan(SLOTS_PER_STEP, &mut shared.context, &mut effects);
            self.has_data |= partition.is_scanning();
        }
        self.tasks.values_mut().try_for_each(|task| task.run_coordinator(shared))?;

        self.changed_at.get_or_insert(now);
        let pending_bytes: usize =
            self.tasks.values().map(|task| task.changelog_writer.pending_bytes()).sum();
        // Control messages are committed immediately, because a round needs many of them in
        // sequence.
        if !self.has_data
            || self.next_commit_time(shared).is_some_and(|due| due <= now)
            || pending_bytes >= MAX_PENDING_BYTES
        {
            self.commit(shared)?;
        }
        Ok(())
    }

    /// With a backlog, the interval starts at the first uncommitted change, so that slow commits
    /// cannot starve processing. Without one, it starts at the previous commit, to minimise
    /// latency.
    fn next_commit_time<C: Cluster, D: Disk>(
        &self,
        shared: &SharedResources<C, D>,
    ) -> Option<Duration> {
        let changed_at = self.changed_at?;
        let has_backlog = self.is_busy() || self.input_lag(&shared.output.cluster) > 0;
        let interval_start = if has_backlog { changed_at } else { self.data_committed_at };
        Some(interval_start + shared.options.commit_interval)
    }

    fn is_busy(&self) -> bool {
        self.tasks
            .values()
            .any(|task| task.partition.is_scanning() || task.changelog_writer.is_rewriting())
    }

    /// Input records that are known to be unread.
    pub fn input_lag(&self, cluster: &impl Cluster) -> u64 {
        self.input_cursors
            .iter()
            .map(|(&topic_partition, cursor)| {
                cluster.cached_lag(topic_partition, cursor.position.offset)
            })
            .sum()
    }

    pub fn is_committed(&self) -> bool {
        self.changed_at.is_none()
    }

    pub fn has_caught_up<C: Cluster, D: Disk>(&self, shared: &SharedResources<C, D>) -> bool {
        let is_acknowledged =
            |token| self.tasks.values().any(|task| task.partition.has_caught_up(token));
        self.is_committed() && shared.options.catch_up_token.is_some_and(is_acknowledged)
    }
}
