//! Runs a node on Kafka and a state directory, and provides a handle for other threads.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use regulars_core::customer::Millis;
use regulars_core::engine::{EngineContext, EngineSettings};
use regulars_core::model::Model;
use regulars_input::{Decoder, InputSettings};

use super::kafka::{Admin, KafkaCluster};
use super::preflight::{check_immutable_setting, list_immutable_settings};
use super::{
    Application, Connection, Node, NodeOptions, NodeTime, Observer, ServiceSettings, StateView,
    StreamError, Topic,
};
use crate::store::StateDir;

const RETRY_BACKOFF: Duration = Duration::from_millis(500);
/// mimalloc returns freed memory to the system only when it is called, so an idle service calls it
/// explicitly.
const ALLOCATOR_COLLECT_INTERVAL: Duration = Duration::from_secs(1);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);
/// Further queries are rejected until the node has run the pending ones.
const MAX_PENDING_QUERIES: usize = 64;

pub type WallClock = Arc<dyn Fn() -> Millis + Send + Sync>;

type StateQuery = Box<dyn FnOnce(&StateView<'_>) + Send>;

pub struct ServiceOptions {
    pub connection: Connection,
    pub app: Application,
    pub state_dir: PathBuf,
    pub input: InputSettings,
    pub engine: EngineSettings,
    pub service: ServiceSettings,
    pub fixed_model: Option<Model>,
    pub until_caught_up: bool,
    /// The address at which other instances can reach this instance's HTTP server.
    pub address: Option<String>,
    pub wall_clock: WallClock,
}

pub struct Service {
    node: Node<KafkaCluster, StateDir>,
    wall_clock: WallClock,
    queries: mpsc::Receiver<StateQuery>,
    handle: ServiceHandle,
}

#[derive(Clone)]
pub struct ServiceHandle {
    partition_count: u32,
    stop_requested: Arc<AtomicBool>,
    queries: mpsc::SyncSender<StateQuery>,
    waker: Arc<dyn Fn() + Send + Sync>,
}

impl ServiceHandle {
    /// The application's number of state partitions.
    pub fn partition_count(&self) -> u32 {
        self.partition_count
    }

    /// Asks [`Service::run`] to commit the open transaction and return.
    pub fn stop(&self) {
        self.stop_requested.store(true, Ordering::Relaxed);
        (self.waker)();
    }

    /// Runs `query` on the node's thread as soon as there are no uncommitted changes. Returns
    /// `false` if the query queue is full or the service has stopped.
    pub fn submit_query(&self, query: impl FnOnce(&StateView<'_>) + Send + 'static) -> bool {
        let is_accepted = self.queries.try_send(Box::new(query)).is_ok();
        (self.waker)();
        is_accepted
    }
}

impl Service {
    /// Locks the state directory, creates the application's topics and starts joining its group.
    pub fn start(
        options: ServiceOptions,
        observer: Box<dyn Observer>,
    ) -> Result<Service, StreamError> {
        let ServiceOptions { connection, app, input, service, .. } = options;
        let decoders = app.inputs.iter().map(|topic| Decoder::new(&input, topic));
        let decoders = decoders
            .collect::<Result<_, _>>()
            .map_err(|error| StreamError::Configuration(error.to_string()))?;
        let disk = StateDir::open(&options.state_dir)?;
        let mut admin = Admin::new(&connection, &app)?;
        let partition_count = admin.create_topics(&service)?;

        for (name, value) in list_immutable_settings(partition_count, &input) {
            let stored = admin.get_or_init_setting(name, &value)?;
            check_immutable_setting(&app, name, &value, &stored)?;
        }
        let erasure_key =
            admin.get_or_init_setting("erasure_key", &rand::random::<u128>().to_string())?;
        let erasure_key: u128 = erasure_key.parse().map_err(|_| {
            // The value is a secret, so the message omits it.
            let topic = app.topic_name(Topic::Settings);
            StreamError::Fatal(format!("erasure_key in {topic} is not a 128-bit integer"))
        })?;

        let cluster =
            KafkaCluster::join_group(admin, &connection, &app, &service, disk.instance_id())?;
        let (sender, queries) = mpsc::sync_channel(MAX_PENDING_QUERIES);
        let handle = ServiceHandle {
            partition_count,
            stop_requested: Arc::default(),
            queries: sender,
            waker: cluster.waker(),
        };
        let context = EngineContext::new(
            options.engine,
            input.time_zone,
            partition_count,
            erasure_key.to_le_bytes(),
        );
        let node_options = NodeOptions {
            app,
            decoders,
            fixed_model: options.fixed_model.map(Arc::new),
            commit_interval: service.commit_interval(),
            catch_up_token: options.until_caught_up.then(rand::random),
            address: options.address,
            fit_inline: false,
        };
        let node = Node::new(cluster, disk, context, node_options, observer);
        Ok(Service { node, wall_clock: options.wall_clock, queries, handle })
    }

    pub fn handle(&self) -> ServiceHandle {
        self.handle.clone()
    }

    /// Runs until the service is stopped or has caught up. Returns `true` if it has caught up.
    pub fn run(&mut self) -> Result<bool, StreamError> {
        let started_at = Instant::now();
        let (mut pending_queries, mut collected_at) = (Vec::new(), started_at);
        while !self.handle.stop_requested.load(Ordering::Relaxed) && !self.node.has_caught_up() {
            if self
                .node
                .run_step(NodeTime { wall: (self.wall_clock)(), elapsed: started_at.elapsed() })?
            {
                std::thread::sleep(RETRY_BACKOFF);
            }
            if collected_at.elapsed() >= ALLOCATOR_COLLECT_INTERVAL {
                mimalloc::collect(false);
                collected_at = Instant::now();
            }
            pending_queries
                .extend(self.queries.try_iter().take(MAX_PENDING_QUERIES - pending_queries.len()));
            if !pending_queries.is_empty()
                && let Some(view) = self.node.state_view()
            {
                pending_queries.drain(..).for_each(|query| query(&view));
            }
        }
        let has_caught_up = self.node.has_caught_up();
        self.node.shut_down()?;
        Ok(has_caught_up)
    }

    /// Leaves the group. Unlike `drop`, this returns after `CLOSE_TIMEOUT` if the cluster is
    /// unreachable.
    pub fn close(self) {
        let (close_sender, close_receiver) = mpsc::channel::<()>();
        std::thread::spawn(move || drop((self, close_sender)));
        _ = close_receiver.recv_timeout(CLOSE_TIMEOUT);
    }
}
