//! An idempotent alert consumer: it reads only committed alerts, and handles each alert id once.
//!
//! ```sh
//! cargo run --example act_on_alerts -- localhost:9092 shop.alerts handled.txt
//! ```

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, bail};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{ClientConfig, Message};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct ReceivedAlert {
    pub id: String,
    #[serde(rename = "type")]
    pub event_type: String,
    /// The customer id.
    pub subject: String,
}

/// The ids of the alerts that have been handled, persisted in an append-only file.
pub struct HandledAlerts {
    ids: HashSet<String>,
    file: File,
}

impl HandledAlerts {
    pub fn open(path: &Path) -> io::Result<HandledAlerts> {
        let file = File::options().read(true).append(true).create(true).open(path)?;
        let ids = io::read_to_string(&file)?.lines().map(String::from).collect();
        Ok(HandledAlerts { ids, file })
    }

    /// Runs `action` unless the alert's id has been recorded. A crash between `action` and the file
    /// write repeats that alert. To prevent this, pass the id to your mail service as its
    /// idempotency key.
    pub fn handle_once(
        &mut self,
        message: &impl Message,
        action: impl FnOnce(&ReceivedAlert) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        let alert: ReceivedAlert = serde_json::from_slice(message.payload().unwrap_or_default())
            .with_context(|| format!("offset {} is not an alert", message.offset()))?;
        if !self.ids.contains(&alert.id) {
            action(&alert)?;
            writeln!(self.file, "{}", alert.id)?;
            self.file.sync_data()?;
            self.ids.insert(alert.id);
        }
        Ok(())
    }
}

pub fn create_consumer(brokers: &str, topic: &str) -> anyhow::Result<BaseConsumer> {
    let consumer: BaseConsumer = ClientConfig::new()
        .set("bootstrap.servers", brokers)
        .set("group.id", format!("act-on-{topic}"))
        // Java clients default to read_uncommitted, which also delivers alerts that were aborted.
        .set("isolation.level", "read_committed")
        .set("auto.offset.reset", "earliest")
        // An offset is stored only after its alert has been handled.
        .set("enable.auto.offset.store", "false")
        .create()?;
    consumer.subscribe(&[topic])?;
    Ok(consumer)
}

fn main() -> anyhow::Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [brokers, topic, handled] = &arguments[..] else {
        bail!("usage: act_on_alerts BROKERS TOPIC FILE_OF_HANDLED_IDS");
    };
    let mut handled = HandledAlerts::open(Path::new(handled))?;
    let consumer = create_consumer(brokers, topic)?;
    for message in &consumer {
        // The client reconnects by itself.
        let Ok(message) = message.inspect_err(|error| eprintln!("{error}")) else { continue };
        handled.handle_once(&message, |alert| {
            writeln!(io::stdout(), "{} {}", alert.event_type, alert.subject)
        })?;
        consumer.store_offset_from_message(&message)?;
    }
    Ok(())
}
