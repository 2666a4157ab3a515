//! `regulars export`

use std::collections::HashMap;
use std::io;

use anyhow::Context;
use regulars_core::engine::Score;
use regulars_core::model::{Status, Tier};
use serde::de::{DeserializeOwned, IntoDeserializer};

use crate::cli::config::{ApplicationArgs, BrokerArgs, ConfigArgs};
use crate::report::{ScoreFormat, ScoreWriter};
use crate::stream::{Topic, read_topic};

#[derive(clap::Args)]
pub struct ExportArgs {
    #[command(flatten)]
    brokers: BrokerArgs,
    #[command(flatten)]
    app: ApplicationArgs,
    /// Only these statuses: active, at_risk, dormant.
    #[arg(long, value_delimiter = ',', value_parser = parse_variant::<Status>)]
    status: Vec<Status>,
    /// Only these tiers: gold, silver, bronze.
    #[arg(long, value_delimiter = ',', value_parser = parse_variant::<Tier>)]
    tier: Vec<Tier>,
    /// Include the control group of `alerts.holdout_share`, which must not be contacted.
    #[arg(long)]
    include_holdout: bool,
    /// The output format.
    #[arg(long, default_value = "csv")]
    format: ScoreFormat,
    #[command(flatten)]
    config: ConfigArgs,
}

impl ExportArgs {
    pub fn run(self) -> anyhow::Result<()> {
        let config = self.config.load_config()?;
        let topic = self.app.resolve_application(&config, &[])?.topic_name(Topic::Scores);
        let is_selected = |score: &Score| {
            (self.status.is_empty() || self.status.contains(&score.status))
                && (self.tier.is_empty() || self.tier.contains(&score.tier))
                && (self.include_holdout || !config.alerts.is_in_holdout(&score.customer_id))
        };
        let mut latest_scores = HashMap::new();
        read_topic(&self.brokers.resolve_connection(&config)?, &topic, |record| {
            let score = record.value.map(serde_json::from_slice::<Score>).transpose();
            let score = score.with_context(|| {
                format!(
                    "{topic}/{} at offset {} is not a valid score",
                    record.partition, record.offset
                )
            })?;
            let key = record.key.unwrap_or_default();
            match score.filter(is_selected) {
                Some(score) => latest_scores.insert(key.to_vec(), score),
                None => latest_scores.remove(key),
            };
            anyhow::Ok(())
        })?;

        let mut scores: Vec<_> = latest_scores.values().collect();
        scores.sort_unstable_by(|a, b| Score::compare_by_value_at_risk(a, b));
        let mut writer = ScoreWriter::new(io::stdout().lock(), self.format);
        scores.into_iter().try_for_each(|score| writer.write(score))?;
        Ok(writer.finish()?)
    }
}

fn parse_variant<T: DeserializeOwned>(name: &str) -> Result<T, serde::de::value::Error> {
    T::deserialize(name.into_deserializer())
}
