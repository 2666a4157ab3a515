//! `regulars campaign`

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::Context;
use encoding_rs_io::DecodeReaderBytes;
use regulars_core::analysis::campaign::{CampaignGroup, CampaignReport, FirstAlerts};
use regulars_core::customer::Days;

use super::OutputArgs;
use crate::cli::UsageError;
use crate::cli::config::{ApplicationArgs, AsOfArgs, BrokerArgs, Config, ConfigArgs, FileArgs};
use crate::report;
use crate::stream::{Topic, read_topic};

/// Measure the effect of acting on alerts, by comparison with the holdout group.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  regulars campaign visits.csv --brokers localhost:9092 --app-id salon
  regulars campaign visits.csv --alerts alerts.jsonl --holdout holdout.jsonl --window 8w")]
pub struct CampaignArgs {
    #[command(flatten)]
    file: FileArgs,
    /// A file with the records of ID.alerts, one per line. Replaces --brokers and --app-id.
    #[arg(long, value_name = "FILE", requires = "holdout", conflicts_with_all = ["brokers", "app_id"])]
    alerts: Option<PathBuf>,
    /// A file with the records of ID.holdout, one per line.
    #[arg(long, value_name = "FILE", requires = "alerts")]
    holdout: Option<PathBuf>,
    #[command(flatten)]
    brokers: BrokerArgs,
    #[command(flatten)]
    app: ApplicationArgs,
    /// The length of the follow-up window after each customer's first alert.
    #[arg(long, value_name = "DURATION", default_value = "30d")]
    window: Days,
    #[command(flatten)]
    as_of: AsOfArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    config: ConfigArgs,
}

impl CampaignArgs {
    pub fn run(self) -> anyhow::Result<()> {
        let config = self.config.load_config()?;
        if self.window == Days(0) {
            return Err(UsageError("--window is 0d, but must be at least 1d".into()).into());
        }
        let mut alerts = FirstAlerts::default();
        match (&self.alerts, &self.holdout) {
            (Some(treated), Some(holdout)) => {
                read_alert_file(treated, CampaignGroup::Treated, &mut alerts)?;
                read_alert_file(holdout, CampaignGroup::Holdout, &mut alerts)?;
            }
            _ => self.read_topics(&config, &mut alerts)?,
        }
        let base = self.file.load_customers(&config)?;
        let as_of =
            self.as_of.resolve_day(&base, &self.file.resolve_settings(&config).time_zone)?;
        let campaign = CampaignReport::from_alerts(
            &alerts,
            &base.collect_histories(as_of),
            as_of,
            self.window,
        );
        self.output.write(&campaign, &report::campaign::build_document(&campaign))
    }

    fn read_topics(&self, config: &Config, alerts: &mut FirstAlerts) -> anyhow::Result<()> {
        if self.brokers.brokers.is_none() && config.brokers.is_none() {
            let usage = "either --brokers and --app-id, or --alerts and --holdout, are required";
            return Err(UsageError(usage.into()).into());
        }
        let (connection, app) =
            (self.brokers.resolve_connection(config)?, self.app.resolve_application(config, &[])?);
        for (topic, group) in
            [(Topic::Alerts, CampaignGroup::Treated), (Topic::Holdout, CampaignGroup::Holdout)]
        {
            let topic = app.topic_name(topic);
            read_topic(&connection, &topic, |record| {
                record.value.map_or(Ok(()), |event| alerts.insert_json(event, group)).with_context(
                    || format!("{topic}, partition {}, offset {}", record.partition, record.offset),
                )
            })?;
        }
        Ok(())
    }
}

fn read_alert_file(
    path: &Path,
    group: CampaignGroup,
    alerts: &mut FirstAlerts,
) -> anyhow::Result<()> {
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    for (line_number, line) in (1..).zip(BufReader::new(DecodeReaderBytes::new(file)).lines()) {
        let describe_position = || format!("{}, line {line_number}", path.display());
        let line = line.with_context(describe_position)?;
        if !line.trim().is_empty() {
            alerts.insert_json(line.as_bytes(), group).with_context(describe_position)?;
        }
    }
    Ok(())
}
