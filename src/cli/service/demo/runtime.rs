//! Runs the demo's broker, HTTP server and service, and advances their simulated wall clock.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use regulars_core::customer::{BusinessZone, Day, Millis};
use regulars_core::engine::{EngineSettings, Message, OperatorCommand, Score};
use regulars_input::InputSettings;
use tracing::subscriber::{DefaultGuard, NoSubscriber};

use super::feed::FeedRecord;
use super::observer::{ChannelObserver, ServiceActivity, ServiceUpdate};
use crate::cli::service::signals::stop_on_signal;
use crate::server::{Server, ServerOptions};
use crate::stream::{
    Application, MockBroker, NodeStatus, Publisher, Service, ServiceHandle, ServiceOptions,
    ServiceSettings, StreamError, send_to_app,
};

pub const APP_ID: &str = "demo";
pub const TOPIC: &str = "visits";
/// Keeps unread input well below the 5 MiB that the mock broker retains per partition.
const MAX_UNREAD_RECORDS: usize = 25_000;
const HOUR_MS: Millis = 3_600_000;
/// How long the coordinator waits after a backfill before it assigns the first tiers.
const MIN_ROUND_INTERVAL_MS: Millis = 10_000;
const PROGRESS_TIMEOUT: Duration = Duration::from_secs(300);
/// How long to wait for a day's pending alerts, which the service may be holding deliberately.
const HELD_ALERTS_TIMEOUT: Duration = Duration::from_millis(700);

#[derive(Debug, thiserror::Error)]
#[error("the service has stopped")]
pub struct ServiceStopped;

pub struct DemoRuntime {
    server: Server,
    publisher: Publisher,
    handle: ServiceHandle,
    /// Started only after the first chunk of history is published, so that the first model is not
    /// fitted on a few records.
    unstarted_service: Option<Service>,
    service_thread: Option<JoinHandle<Result<bool, StreamError>>>,
    updates: mpsc::Receiver<ServiceUpdate>,
    status: NodeStatus,
    activity: ServiceActivity,
    unread_count: u64,
    wall_clock: Arc<AtomicI64>,
    zone: BusinessZone,
    allowed_lateness_ms: Millis,
    state_directory: tempfile::TempDir,
    broker: MockBroker,
}

impl DemoRuntime {
    pub fn new(
        engine: EngineSettings,
        input: InputSettings,
        listen: Option<SocketAddr>,
    ) -> anyhow::Result<DemoRuntime> {
        let app = demo_application();
        let broker = MockBroker::start_with_topics(&app)?;
        let connection = &broker.connection;
        let server = Server::bind_and_serve(ServerOptions {
            listen,
            advertise: None,
            token: None,
            connection: connection.clone(),
            app: app.clone(),
        })?;

        // The mock broker cannot restore a service, so the session must outlast a stall of the
        // machine.
        let settings = ServiceSettings { session_timeout_ms: 240_000, ..Default::default() };
        let publisher = Publisher::new(connection, TOPIC, 1, &settings)?;
        let (state_directory, wall_clock) = (tempfile::tempdir()?, Arc::new(AtomicI64::new(0)));
        let (zone, allowed_lateness_hours) = (input.time_zone.clone(), engine.alerts.settle_hours);
        let time = wall_clock.clone();
        let options = ServiceOptions {
            connection: connection.clone(),
            app,
            state_dir: state_directory.path().into(),
            input,
            engine,
            service: settings,
            fixed_model: None,
            until_caught_up: false,
            address: Some(server.advertised_address()),
            wall_clock: Arc::new(move || time.load(Ordering::Relaxed)),
        };
        let (observer, updates) = ChannelObserver::wrap_observer(server.create_observer());
        let service = Service::start(options, Box::new(observer))?;
        server.attach_service(service.handle());
        stop_on_signal(service.handle())?;
        Ok(DemoRuntime {
            server,
            publisher,
            handle: service.handle(),
            unstarted_service: Some(service),
            service_thread: None,
            updates,
            status: NodeStatus::default(),
            activity: ServiceActivity::default(),
            unread_count: 0,
            wall_clock,
            zone,
            allowed_lateness_ms: Millis::from(allowed_lateness_hours) * HOUR_MS,
            state_directory,
            broker,
        })
    }

    pub fn page_address(&self) -> SocketAddr {
        self.server.address()
    }

    pub fn brokers(&self) -> &str {
        self.broker.connection.brokers()
    }

    pub fn status(&self) -> &NodeStatus {
        &self.status
    }

    /// Publishes `history`, and returns once there is a model and every customer has a tier.
    pub fn load_history(
        &mut self,
        history: &[FeedRecord],
        last_day: Day,
    ) -> anyhow::Result<ServiceActivity> {
        self.set_clock_to_evening(last_day);
        self.publish_records(history)?;
        let deadline = Instant::now() + PROGRESS_TIMEOUT;
        loop {
            self.wait_for_status()?;
            let is_backfilling =
                self.status.health.as_ref().is_none_or(|health| health.is_backfilling);
            match &self.activity.refit_failure {
                _ if is_backfilling => {
                    _ = self.wall_clock.fetch_add(MIN_ROUND_INTERVAL_MS, Ordering::Relaxed)
                }
                Some(cause) if self.status.model_snapshot.is_none() => bail!("{cause}"),
                _ if self.evaluated_day().is_some() => {
                    return Ok(std::mem::take(&mut self.activity));
                }
                _ => {}
            }
            ensure!(
                Instant::now() < deadline,
                "the service did not load the history within {PROGRESS_TIMEOUT:?}"
            );
        }
    }

    /// Publishes `records` and advances the clock to the evening of `day`. Returns once the day's
    /// alerts have been published.
    pub fn replay_day(
        &mut self,
        day: Day,
        records: &[FeedRecord],
    ) -> anyhow::Result<ServiceActivity> {
        self.publish_records(records)?;
        let evening = self.set_clock_to_evening(day);
        let watermark_day = self.zone.to_day(evening - self.allowed_lateness_ms)?;
        // The clock must not advance while waiting, because a superseded round publishes nothing.
        let is_evaluated = |runtime: &DemoRuntime| {
            let expected_day = runtime
                .status
                .event_time_day
                .map(|event_time_day| watermark_day.min(event_time_day) - 1);
            runtime.status.today == day && runtime.evaluated_day() >= expected_day
        };
        let has_delayed_input = |status: &NodeStatus| {
            status.health.as_ref().is_some_and(|health| !health.delayed_inputs.is_empty())
        };
        let is_tripped = |runtime: &DemoRuntime| {
            runtime.status.health.as_ref().is_some_and(|health| health.breaker_tripped)
        };
        let is_finished = self.wait_until(PROGRESS_TIMEOUT, |runtime| {
            is_evaluated(runtime) || has_delayed_input(&runtime.status)
        })?;
        ensure!(is_finished, "the service did not evaluate {day} within {PROGRESS_TIMEOUT:?}");
        if is_tripped(self) {
            // The input is known to be complete, so release the alerts as an operator would.
            let (release, coordinator) = (Message::from_command(OperatorCommand::Release), |_| {
                Message::COORDINATOR_PARTITION
            });
            send_to_app(
                &self.broker.connection,
                &demo_application(),
                &release,
                coordinator,
                Duration::ZERO,
            )?;
            self.wait_until(PROGRESS_TIMEOUT, |runtime| !is_tripped(runtime))?;
            self.activity.was_released = true;
        }
        self.wait_until(HELD_ALERTS_TIMEOUT, |runtime| {
            let aggregates = &runtime.status.aggregates;
            is_evaluated(runtime)
                && aggregates.pending_alert_count + aggregates.pending_demotion_count == 0
        })?;
        Ok(std::mem::take(&mut self.activity))
    }

    pub fn query_top_at_risk(&self, count: usize) -> anyhow::Result<Vec<Score>> {
        let (sender, receiver) = mpsc::channel();
        self.handle.submit_query(move |view| _ = sender.send(view.list_top_at_risk(count)));
        Ok(receiver.recv().map_err(|_| ServiceStopped)?)
    }

    /// Blocks until the service stops.
    pub fn wait_for_shutdown(&self) {
        self.updates.iter().for_each(drop);
    }

    /// Stops the service and deletes its state directory. Returns the service's error, if it
    /// failed.
    pub fn close(mut self) -> anyhow::Result<()> {
        self.handle.stop();
        let result = self.service_thread.take().map_or(Ok(Ok(false)), JoinHandle::join);
        let state_directory = self.state_directory.path().to_owned();
        // The process is about to exit, and dropping librdkafka's clients can block indefinitely.
        std::mem::forget(self);
        std::fs::remove_dir_all(state_directory)?;
        result.ok().context("the service thread panicked")??;
        Ok(())
    }

    fn publish_records(&mut self, records: &[FeedRecord]) -> anyhow::Result<()> {
        for chunk in records.chunks(MAX_UNREAD_RECORDS) {
            for record in chunk {
                self.publisher.send(record.customer.as_str().as_bytes(), &record.json)?;
            }
            self.publisher.flush()?;
            self.unread_count += chunk.len() as u64;
            if let Some(mut service) = self.unstarted_service.take() {
                self.service_thread = Some(std::thread::spawn(move || {
                    let _log_guard = suppress_logs();
                    let result = service.run();
                    service.close();
                    result
                }));
            }
            while self.unread_count > 0 {
                self.receive_update()?;
            }
        }
        Ok(())
    }

    fn set_clock_to_evening(&self, day: Day) -> Millis {
        let evening = self.zone.to_time_range(day).end - 4 * HOUR_MS;
        self.wall_clock.store(evening, Ordering::Relaxed);
        evening
    }

    fn evaluated_day(&self) -> Option<Day> {
        self.status.health.as_ref()?.evaluated_day
    }

    /// Returns whether `condition` became true within `timeout`.
    fn wait_until(
        &mut self,
        timeout: Duration,
        condition: impl Fn(&DemoRuntime) -> bool,
    ) -> anyhow::Result<bool> {
        let deadline = Instant::now() + timeout;
        while !condition(self) && Instant::now() < deadline {
            self.wait_for_status()?;
        }
        Ok(condition(self))
    }

    fn wait_for_status(&mut self) -> anyhow::Result<()> {
        while !self.receive_update()? {}
        Ok(())
    }

    /// Receives and applies one update. Returns whether it was a status update.
    fn receive_update(&mut self) -> anyhow::Result<bool> {
        match self.updates.recv().map_err(|_| ServiceStopped)? {
            ServiceUpdate::Status(status) => {
                self.status = *status;
                return Ok(true);
            }
            ServiceUpdate::Activity(activity) => {
                self.unread_count = self.unread_count.saturating_sub(activity.record_count);
                self.activity.merge(activity);
            }
            ServiceUpdate::Interrupted => {
                bail!("the in-process broker failed; set REGULARS_LOG=info to see the cause")
            }
        }
        Ok(false)
    }
}

fn demo_application() -> Application {
    Application::new(APP_ID, &[TOPIC.into()]).expect("APP_ID and TOPIC are valid names")
}

/// Suppresses this thread's logs while the guard lives, unless `REGULARS_LOG` is set.
pub fn suppress_logs() -> Option<DefaultGuard> {
    let is_log_filter_unset = std::env::var_os("REGULARS_LOG").is_none();
    is_log_filter_unset.then(|| tracing::subscriber::set_default(NoSubscriber::new()))
}
