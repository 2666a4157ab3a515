//! `regulars check`

use std::collections::BTreeMap;

use regulars_core::customer::{Action, Event, PurchaseKind, PurchaseVersion};
use regulars_input::{DecodeOutcome, Decoder};

use crate::cli::UsageError;
use crate::cli::config::{ApplicationArgs, BrokerArgs, ConfigArgs, ModelFileArgs, TopicArgs};
use crate::stream::{StreamError, check_service_settings, read_topic_tail};

/// How many offsets are read from the end of each partition.
const SAMPLED_OFFSET_COUNT: i64 = 100;
const MAX_EXAMPLES_PER_OUTCOME: usize = 3;

#[derive(clap::Args)]
pub struct CheckArgs {
    #[command(flatten)]
    brokers: BrokerArgs,
    #[command(flatten)]
    topics: TopicArgs,
    #[command(flatten)]
    app: ApplicationArgs,
    #[command(flatten)]
    model_file: ModelFileArgs,
    #[command(flatten)]
    config: ConfigArgs,
}

impl CheckArgs {
    pub fn run(self) -> anyhow::Result<()> {
        let config = self.config.load_config()?;
        let (connection, topics) =
            (self.brokers.resolve_connection(&config)?, self.topics.resolve_input_topics(&config)?);
        self.model_file.load_model(&config)?;
        let has_app_id = self.app.app_id.is_some() || config.app_id.is_some();
        let app = has_app_id.then(|| self.app.resolve_application(&config, topics)).transpose()?;
        check_service_settings(&connection, app.as_ref(), &config.input, &config.service)?;
        println!("The configuration is valid.");

        let mut unusable_topics = Vec::new();
        for topic in topics {
            let mut decoder = Decoder::new(&config.input, topic).map_err(UsageError::new)?;
            let mut outcomes = BTreeMap::<&str, Vec<String>>::new();
            read_topic_tail(&connection, topic, SAMPLED_OFFSET_COUNT, |record| {
                let version = PurchaseVersion {
                    updated_at: 0,
                    written_at: record.timestamp,
                    offset: record.offset,
                };
                let mut events = Vec::new();
                let (outcome, detail) = match decoder.decode(
                    record.value,
                    &|| record.headers.clone(),
                    version,
                    &mut events,
                ) {
                    Ok(DecodeOutcome::Decoded) => {
                        ("read", events.iter().map(describe_event).collect::<Vec<_>>().join("; "))
                    }
                    Ok(DecodeOutcome::Anonymous) => ("anonymous", "no customer id".into()),
                    Ok(DecodeOutcome::Filtered) => {
                        ("filtered", "left out by the input's rules".into())
                    }
                    Err(error) => ("refused", error.to_string()),
                };
                let line =
                    format!("partition {}, offset {}: {detail}", record.partition, record.offset);
                outcomes.entry(outcome).or_default().push(line);
                Ok::<_, StreamError>(())
            })?;
            println!(
                "\n{topic}: {} recent records",
                outcomes.values().map(Vec::len).sum::<usize>()
            );
            for (outcome, lines) in &outcomes {
                println!("  {} {outcome}", lines.len());
                lines.iter().take(MAX_EXAMPLES_PER_OUTCOME).for_each(|line| println!("    {line}"));
            }
            if !outcomes.is_empty() && !outcomes.contains_key("read") {
                unusable_topics.push(topic.as_str());
            }
        }
        anyhow::ensure!(
            unusable_topics.is_empty(),
            "no recent record of {} is read as a visit; check the [input] settings",
            unusable_topics.join(" or ")
        );
        Ok(())
    }
}

fn describe_event(event: &Event) -> String {
    let customer = event.customer.as_str();
    match &event.action {
        Action::Erase => format!("erase customer {customer:?}"),
        Action::Merge { into } => format!("merge customer {customer:?} into {:?}", into.as_str()),
        Action::Purchase { purchase, location_name, currency } => {
            let description = match purchase.kind {
                PurchaseKind::Amount(amount) if purchase.is_visit() => format!("spent {amount}"),
                PurchaseKind::Amount(amount) => format!("was refunded {}", -amount),
                PurchaseKind::Unpriced => "visited, with no amount,".into(),
                PurchaseKind::Cancelled => "cancelled a purchase".into(),
            };
            let currency = currency.map(|currency| format!(" {currency}")).unwrap_or_default();
            let location =
                location_name.as_ref().map(|name| format!(" at {name:?}")).unwrap_or_default();
            let id = if purchase.id.is_some() { "with" } else { "without" };
            format!(
                "customer {customer:?} {description}{currency} on {}{location}, {id} a purchase id",
                purchase.day
            )
        }
    }
}
