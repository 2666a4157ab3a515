//! `regulars erase`

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use regulars_core::customer::{Action, CustomerId, Event};
use regulars_core::engine::Message;
use serde_json::json;

use crate::cli::config::{ApplicationArgs, BrokerArgs, ConfigArgs};
use crate::stream::send_to_app;

#[derive(clap::Args)]
pub struct EraseArgs {
    /// The id as it appears in scores, with any prefix.
    #[arg(value_name = "ID")]
    customer: CustomerId,
    #[command(flatten)]
    brokers: BrokerArgs,
    #[command(flatten)]
    app: ApplicationArgs,
    /// How long to wait for the service to confirm.
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    wait: u32,
    #[command(flatten)]
    config: ConfigArgs,
}

impl EraseArgs {
    pub fn run(self) -> anyhow::Result<()> {
        let config = self.config.load_config()?;
        let (connection, app) = (
            self.brokers.resolve_connection(&config)?,
            self.app.resolve_application(&config, &[])?,
        );
        let erased_at = Timestamp::now();
        let event = Event {
            customer: self.customer.clone(),
            timestamp: erased_at.as_millisecond(),
            action: Action::Erase,
        };
        let timeout = Duration::from_secs(self.wait.into());
        let is_applied = send_to_app(
            &connection,
            &app,
            &Message::Event(event),
            |partition_count| self.customer.compute_partition(partition_count),
            timeout,
        )?;

        let format_deadline = |hours| {
            is_applied
                .then(|| format!("{:.0}", Timestamp::now() + SignedDuration::from_hours(hours)))
        };
        let receipt = json!({
            "app_id": app.id,
            "customer_id": self.customer,
            "erased_at": format!("{erased_at:.3}"),
            "status": if is_applied { "applied" } else { "queued" },
            "gone_from_state_directories_by": format_deadline(2),
            "gone_from_state_and_scores_topics_by": format_deadline(27),
            "gone_from_event_topics_by": format_deadline(29 * 24),
        });
        println!("{receipt:#}");
        if !is_applied {
            tracing::warn!(
                "no instance confirmed the erasure within --wait; it is stored, and will be applied \
                 when app {} next runs",
                app.id
            );
        }
        Ok(())
    }
}
