//! The commands that connect to Kafka.

mod alerts;
mod check;
mod demo;
mod erase;
mod export;
mod publish;
mod run;
mod signals;

use crate::cli::UsageError;
use crate::stream::StreamError;

#[derive(clap::Subcommand)]
pub enum ServiceCommand {
    /// Run the service on a simulated salon or a file, with an in-process broker.
    #[command(after_help = "Examples:\n  regulars demo\n  regulars demo sales.csv --stay")]
    Demo(Box<demo::DemoArgs>),
    /// Run the service: visits in from Kafka; scores, alerts and tier changes out.
    #[command(after_help = "Example:\n  \
        regulars run --brokers localhost:9092 --topic visits --app-id shop --state-dir state")]
    Run(Box<run::RunArgs>),
    /// Send a file's purchases to a topic. Sending them again changes no score.
    #[command(
        after_help = "Example:\n  regulars publish sales.csv --brokers localhost:9092 --topic visits"
    )]
    Publish(Box<publish::PublishArgs>),
    /// Check the configuration and the cluster, and show how recent records are read. Writes nothing.
    #[command(after_help = "Example:\n  regulars check --config regulars.toml")]
    Check(check::CheckArgs),
    /// Print an app's current scores, most value at risk first.
    #[command(after_help = "Example:\n  \
        regulars export --brokers localhost:9092 --app-id shop --status at_risk > backlog.csv")]
    Export(export::ExportArgs),
    /// Erase a customer, and every id merged with them, and print a receipt.
    #[command(
        after_help = "Example:\n  regulars erase c-1042 --brokers localhost:9092 --app-id shop"
    )]
    Erase(erase::EraseArgs),
    /// Pause or resume an app's alerts, or release or drop those that are held.
    #[command(
        after_help = "Example:\n  regulars alerts release --brokers localhost:9092 --app-id shop"
    )]
    Alerts(alerts::AlertsArgs),
}

impl ServiceCommand {
    pub fn run(self) -> anyhow::Result<()> {
        let result = match self {
            ServiceCommand::Demo(args) => args.run(),
            ServiceCommand::Run(args) => args.run(),
            ServiceCommand::Publish(args) => args.run(),
            ServiceCommand::Check(args) => args.run(),
            ServiceCommand::Export(args) => args.run(),
            ServiceCommand::Erase(args) => args.run(),
            ServiceCommand::Alerts(args) => args.run(),
        };
        result.map_err(|error| match error.downcast_ref() {
            Some(StreamError::Configuration(message)) => UsageError(message.clone()).into(),
            _ => error,
        })
    }
}
