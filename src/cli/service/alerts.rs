//! `regulars alerts`

use std::time::Duration;

use regulars_core::engine::{Message, OperatorCommand};

use crate::cli::config::{ApplicationArgs, BrokerArgs, ConfigArgs};
use crate::stream::send_to_app;

const CONFIRMATION_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct AlertsArgs {
    action: AlertsAction,
    #[command(flatten)]
    brokers: BrokerArgs,
    #[command(flatten)]
    app: ApplicationArgs,
    #[command(flatten)]
    config: ConfigArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum AlertsAction {
    /// Hold every alert and demotion. Scores and promotions are still published.
    Pause,
    /// End a pause, and publish the held alerts of customers who have not visited since.
    Resume,
    /// Publish the alerts and demotions that the circuit breaker holds.
    Release,
    /// Discard every held alert, and postpone held demotions by 30 days.
    Drop,
}

impl AlertsArgs {
    pub fn run(self) -> anyhow::Result<()> {
        let config = self.config.load_config()?;
        let (connection, app) = (
            self.brokers.resolve_connection(&config)?,
            self.app.resolve_application(&config, &[])?,
        );
        let message = Message::from_command(match self.action {
            AlertsAction::Pause => OperatorCommand::Pause,
            AlertsAction::Resume => OperatorCommand::Resume,
            AlertsAction::Release => OperatorCommand::Release,
            AlertsAction::Drop => OperatorCommand::Drop,
        });
        match send_to_app(
            &connection,
            &app,
            &message,
            |_| Message::COORDINATOR_PARTITION,
            CONFIRMATION_TIMEOUT,
        )? {
            true => println!("applied"),
            false => println!("queued: it applies when app {} next runs", app.id),
        }
        Ok(())
    }
}
