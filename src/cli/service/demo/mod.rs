//! `regulars demo`: runs the real service on an in-process broker with a simulated wall clock.

mod feed;
mod observer;
mod printer;
mod runtime;
mod summary;

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use regulars_core::customer::Days;
use regulars_input::InputSettings;

use self::feed::DemoFeed;
use self::observer::ServiceActivity;
use self::printer::ProgressPrinter;
use self::runtime::DemoRuntime;
use crate::cli::config::{ConfigArgs, FileArgs, FileOptionArgs, ModelArgs};

/// A refit takes longer than a replayed day, so the demo does not refit daily.
const MIN_REFIT_INTERVAL: Days = Days(21);

#[derive(clap::Args)]
pub struct DemoArgs {
    /// Purchases to replay, in any format that `score` reads. [default: a simulated salon]
    file: Option<PathBuf>,
    /// Keep the page and the broker running after the replay, until Ctrl-C.
    #[arg(long)]
    stay: bool,
    /// How many of the last days to replay one at a time. Earlier days are loaded as history.
    #[arg(long, default_value_t = 28, value_parser = clap::value_parser!(u16).range(1..=365))]
    days: u16,
    /// The minimum duration of each replayed day.
    #[arg(long, value_name = "MILLISECONDS", default_value_t = 600)]
    pace: u16,
    /// The page's port on loopback. [default: 9464, or any free one]
    #[arg(long)]
    port: Option<u16>,
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    reading: FileOptionArgs,
    #[command(flatten)]
    config: ConfigArgs,
}

impl DemoArgs {
    pub fn run(self) -> anyhow::Result<()> {
        let mut config = self.config.load_config()?;
        self.model.apply_overrides(&mut config)?;
        config.refit.every = config.refit.every.max(MIN_REFIT_INTERVAL);
        let (feed, input) = match self.file {
            Some(file) => DemoFeed::read_file(&FileArgs { file, reading: self.reading }, &config)?,
            None => (DemoFeed::simulate_salon(), InputSettings::default()),
        };
        let (history, live_days) = feed.split_history(self.days)?;

        let _log_guard = runtime::suppress_logs();
        let listen = self.port.map(|port| (Ipv4Addr::LOCALHOST, port).into());
        let printer = ProgressPrinter::print_header(&feed.name)?;
        let mut runtime = DemoRuntime::new(config.engine_settings(), input, listen)?;
        let mut replay = || {
            printer.print_loading(history, &runtime)?;
            let loaded = runtime.load_history(history, *live_days.start() - 1)?;
            printer.print_loaded(history, &loaded, runtime.status())?;
            let mut total_activity = ServiceActivity::default();
            for day in live_days.start().iter_through(*live_days.end()) {
                let deadline = Instant::now() + Duration::from_millis(self.pace.into());
                let activity = runtime.replay_day(day, feed.records_on(day))?;
                printer.print_day(day, feed.records_on(day).len(), &activity, runtime.status())?;
                total_activity.merge(activity);
                std::thread::sleep(deadline.saturating_duration_since(Instant::now()));
            }
            let at_risk = runtime.query_top_at_risk(summary::LISTED_CUSTOMER_COUNT)?;
            printer.print_summary(
                &summary::build_document(&feed, &live_days, &total_activity, &at_risk),
                self.stay,
                &runtime,
            )?;
            if self.stay {
                runtime.wait_for_shutdown();
            }
            anyhow::Ok(())
        };
        let result = replay();
        runtime.close()?;
        result.or_else(
            |error| if error.is::<runtime::ServiceStopped>() { Ok(()) } else { Err(error) },
        )
    }
}
