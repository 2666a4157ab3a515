//! The `backtest`, `history`, `campaign` and `lift` commands.

mod backtest;
mod campaign;
mod history;
mod lift;
mod members;
mod output;

use self::output::OutputArgs;

#[derive(clap::Subcommand)]
pub enum AnalysisCommand {
    Backtest(backtest::BacktestArgs),
    History(history::HistoryArgs),
    Campaign(campaign::CampaignArgs),
    Lift(lift::LiftArgs),
}

impl AnalysisCommand {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            AnalysisCommand::Backtest(args) => args.run(),
            AnalysisCommand::History(args) => args.run(),
            AnalysisCommand::Campaign(args) => args.run(),
            AnalysisCommand::Lift(args) => args.run(),
        }
    }
}
