//! The `score`, `fit` and `simulate` commands.

mod fit;
mod score;
mod simulate;

#[derive(clap::Subcommand)]
pub enum FileCommand {
    /// Print each customer's dormancy, lifetime value and tier, from a file of purchases.
    #[command(after_help = "Examples:\n  regulars score sales.csv > scores.csv\n  \
        regulars score lines.xlsx --quantity-column Qty --price-column Price --horizon 26w")]
    Score(score::ScoreArgs),
    /// Fit a model to a file of purchases and print it as JSON.
    #[command(after_help = "Example:\n  regulars fit sales.csv --model pareto-nbd > model.json")]
    Fit(fit::FitArgs),
    Simulate(simulate::SimulateArgs),
}

impl FileCommand {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            FileCommand::Score(args) => args.run(),
            FileCommand::Fit(args) => args.run(),
            FileCommand::Simulate(args) => args.run(),
        }
    }
}
