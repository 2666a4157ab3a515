//! The protocol of one instance: join the group, restore the assigned partitions, process records
//! and commit.

mod commit;
mod consume;
mod input_cursor;
mod maintenance;
mod output_buffer;
mod restore;
mod session;
mod shared;
mod task;

use std::collections::BTreeMap;
use std::time::Duration;

use regulars_core::engine::EngineContext;

use self::maintenance::Maintenance;
use self::output_buffer::OutputBuffer;
use self::restore::Restore;
use self::session::Session;
use self::shared::SharedResources;
pub use self::shared::{NodeOptions, NodeTime};
use self::task::StreamTask;
use super::{
    Cluster, NodeStage, NodeStatus, Observer, RebalanceEvent, StateView, StreamError,
    TopicPartition,
};
use crate::store::Disk;

/// How long an inconsistent restore is retried. A replaced instance or a leader that is cut off
/// from the cluster also causes one, and this outlasts a failover and several metadata
/// refreshes.
const INCONSISTENCY_RETRY_TIMEOUT: Duration = Duration::from_mins(1);

pub struct Node<C: Cluster, D: Disk> {
    shared: SharedResources<C, D>,
    assignment: Option<Vec<TopicPartition>>,
    state: NodeState,
    /// Committed tasks from before a rebalance, reused if their partitions are reassigned
    /// unchanged.
    suspended_tasks: BTreeMap<u32, StreamTask>,
    inconsistent_since: Option<Duration>,
    maintenance: Maintenance,
}

enum NodeState {
    /// No state is loaded. The node waits for an assignment, or is about to restore the current
    /// one.
    Idle,
    Restoring(Box<Restore>),
    Running(Box<Session>),
}

impl<C: Cluster, D: Disk> Node<C, D> {
    pub fn new(
        cluster: C,
        disk: D,
        context: EngineContext,
        options: NodeOptions,
        observer: Box<dyn Observer>,
    ) -> Self {
        let output = OutputBuffer::new(cluster, &options.app, context.partition_count);
        let time = NodeTime::default();
        Node {
            shared: SharedResources {
                output,
                disk,
                context,
                options,
                observer,
                time,
                currency: None,
                needs_reset: true,
            },
            assignment: None,
            state: NodeState::Idle,
            suspended_tasks: BTreeMap::new(),
            inconsistent_since: None,
            maintenance: Maintenance::default(),
        }
    }

    /// Performs a bounded amount of work, or waits briefly for records.
    ///
    /// Returns `true` after a retriable failure, in which case the caller should back off. An `Err`
    /// is fatal.
    pub fn run_step(&mut self, time: NodeTime) -> Result<bool, StreamError> {
        self.shared.time = time;
        self.shared.context.set_time(time.wall);
        self.shared.output.now = time.wall;
        let result = self.handle_rebalance().and_then(|()| self.advance_state());
        self.recover_from(result)
    }

    fn handle_rebalance(&mut self) -> Result<(), StreamError> {
        match self.shared.output.cluster.poll_rebalance()? {
            None => Ok(()),
            Some(RebalanceEvent::Assigned(assignment)) => {
                tracing::debug!(lanes = ?assignment, "assigned");
                self.assignment = Some(assignment);
                Ok(())
            }
            Some(RebalanceEvent::Revoked { lost }) => {
                self.assignment = None;
                self.inconsistent_since = None;
                let result = match std::mem::replace(&mut self.state, NodeState::Idle) {
                    NodeState::Running(_) if lost => Err(StreamError::Interrupted(
                        "the consumer group has reassigned this instance's partitions".into(),
                    )),
                    NodeState::Running(mut session) => session
                        .commit(&mut self.shared)
                        .map(|()| self.suspended_tasks = session.tasks),
                    _ => Ok(()),
                };
                let cluster = &mut self.shared.output.cluster;
                cluster.complete_revocation().and(result).and_then(|()| cluster.read_from(&[]))
            }
        }
    }

    fn advance_state(&mut self) -> Result<(), StreamError> {
        let shared = &mut self.shared;
        if shared.needs_reset {
            shared.output.reset_transactions()?;
            shared.needs_reset = false;
        }
        match (&mut self.state, &self.assignment) {
            (NodeState::Idle, None) => drop(shared.output.cluster.poll(Duration::from_millis(20))?),
            (NodeState::Idle, Some(assignment)) => {
                self.state = NodeState::Restoring(Box::new(Restore::new(
                    assignment,
                    std::mem::take(&mut self.suspended_tasks),
                )));
            }
            (NodeState::Restoring(restore), _) => {
                if let Some(session) = restore.run_step(shared)? {
                    self.state = NodeState::Running(Box::new(session));
                    self.inconsistent_since = None;
                }
            }
            (NodeState::Running(session), _) => session.run_step(shared)?,
        }
        let (stage, session) = match &mut self.state {
            NodeState::Idle => (NodeStage::Joining, None),
            NodeState::Restoring(restore) => {
                (NodeStage::Restoring { progress: restore.progress() }, None)
            }
            NodeState::Running(session) => (NodeStage::Running, Some(&mut **session)),
        };
        self.maintenance.run_due_jobs(stage, session, shared)
    }

    /// Handles a retriable error by discarding the in-memory state, which cannot be rolled back.
    /// The next step restores it from the last commit.
    fn recover_from(&mut self, result: Result<(), StreamError>) -> Result<bool, StreamError> {
        let elapsed = self.shared.time.elapsed;
        let cause = match result {
            Ok(()) => return Ok(false),
            Err(StreamError::Interrupted(cause)) => cause,
            Err(StreamError::Inconsistent(cause))
                if elapsed - *self.inconsistent_since.get_or_insert(elapsed)
                    < INCONSISTENCY_RETRY_TIMEOUT =>
            {
                cause
            }
            Err(fatal) => return Err(fatal),
        };
        tracing::warn!("{cause}; going back to the last commit");
        self.state = NodeState::Idle;
        self.shared.needs_reset = true;
        self.shared.observer.on_interruption();
        let (now, today) = (self.shared.context.now(), self.shared.context.today());
        self.shared.observer.on_status(&NodeStatus { now, today, ..NodeStatus::default() });
        Ok(true)
    }

    /// Whether the requested catch-up has completed and all erased data has been purged from disk.
    pub fn has_caught_up(&self) -> bool {
        matches!(&self.state, NodeState::Running(session)
            if session.has_caught_up(&self.shared) && session.tasks.values().all(StreamTask::is_disk_purged))
    }

    /// Returns `None` while there are uncommitted changes, which is at most until the next commit.
    pub fn state_view(&mut self) -> Option<StateView<'_>> {
        let context = &mut self.shared.context;
        let mut view = StateView {
            owned_partitions: BTreeMap::new(),
            partition_count: context.partition_count,
            alert_settings: context.settings.alerts.clone(),
        };
        if let NodeState::Running(session) = &mut self.state {
            if !session.is_committed() {
                return None;
            }
            for (&partition_id, task) in &mut session.tasks {
                let scorer = task.partition.get_or_build_scorer(context);
                view.owned_partitions.insert(partition_id, (&task.partition, scorer));
            }
        }
        Some(view)
    }

    /// Commits the open transaction and flushes the disk.
    pub fn shut_down(&mut self) -> Result<(), StreamError> {
        if let NodeState::Running(session) = &mut self.state {
            let result = session
                .commit(&mut self.shared)
                .map(|()| maintenance::trim_forward_topic(session, &mut self.shared));
            self.recover_from(result)?;
        }
        Ok(self.shared.disk.flush()?)
    }
}
