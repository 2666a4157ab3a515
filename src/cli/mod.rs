//! The command line: parses flags and configuration, and runs a subcommand.

mod analyses;
mod config;
mod error;
mod files;
mod service;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use tracing::Level;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

pub use self::error::UsageError;

/// Score customer dormancy, lifetime value and tiers, from a Kafka stream or a file.
#[derive(Parser)]
#[command(name = "regulars", version)]
struct Cli {
    #[command(subcommand)]
    command: CliCommand,
    /// The format of logs on standard error. REGULARS_LOG sets the log level.
    #[arg(long, global = true, env = "REGULARS_LOG_FORMAT", default_value = "text")]
    log_format: LogFormat,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[derive(clap::Subcommand)]
enum CliCommand {
    #[command(flatten)]
    Service(Box<service::ServiceCommand>),
    #[command(flatten)]
    Files(Box<files::FileCommand>),
    #[command(flatten)]
    Analyses(Box<analyses::AnalysisCommand>),
    /// Print a shell completion script.
    #[command(
        after_help = "Example:\n  regulars completions bash > /etc/bash_completion.d/regulars"
    )]
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    let mut definition = Cli::command();
    let matches = definition.get_matches_mut();
    let cli = Cli::from_arg_matches(&matches)
        .unwrap_or_else(|error| error.format(&mut definition).exit());
    init_logging(cli.log_format);
    config::warn_about_unknown_variables(&definition, matches.subcommand_name());
    let result = match cli.command {
        CliCommand::Service(command) => command.run(),
        CliCommand::Files(command) => command.run(),
        CliCommand::Analyses(command) => command.run(),
        CliCommand::Completions { shell } => {
            clap_complete::generate(shell, &mut Cli::command(), "regulars", &mut io::stdout());
            Ok(())
        }
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(if error.is::<UsageError>() { 2 } else { 1 })
        }
    }
}

/// A closed standard output, as in `regulars score log.csv | head`, is not a failure.
fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

fn init_logging(format: LogFormat) {
    let filter =
        EnvFilter::try_from_env("REGULARS_LOG").unwrap_or_else(|_| "info,sled=error".into());
    let subscriber = tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr);
    // Libraries log whole requests below the info level, including the API token.
    let library_limit =
        Targets::new().with_default(Level::INFO).with_target("regulars", Level::TRACE);
    match format {
        LogFormat::Text => {
            let subscriber = subscriber.with_ansi(io::stderr().is_terminal()).with_target(false);
            subscriber.finish().with(library_limit).init();
        }
        LogFormat::Json => subscriber.json().finish().with(library_limit).init(),
    }
}
