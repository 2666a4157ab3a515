//! Forecast accuracy on a directory of logs: `cargo bench --bench accuracy -- DIRECTORY`.
//!
//! A log with a published split is compared with the best peer library's figures. Every log is also
//! split at other dates, and compared with the best of this crate's classic models on each split.

mod peers;

use std::path::{Path, PathBuf};

use anyhow::Context;
use comfy_table::Table;
use regulars_core::analysis::backtest::{BacktestReport, BacktestWindow};
use regulars_core::customer::{BusinessZone, Day};
use regulars_core::engine::{CustomerBase, CustomerBaseBuilder, EngineSettings};
use regulars_core::model::ModelKind;
use regulars_input::{FileOptions, InputSettings, read_file};

/// The fraction of a log's days that precede each additional cutoff.
const OTHER_CUTOFFS: [f64; 3] = [0.4, 0.6, 0.8];

/// The accuracy of `auto` on one split. A ratio below 1 means that `auto` has the lower error.
struct SplitAccuracy {
    name: String,
    days: BacktestWindow,
    rmse: f64,
    rmse_ratio: f64,
    bias: f64,
    brier: f64,
    pareto_brier: f64,
    revenue_ratio: Option<f64>,
}

fn main() -> anyhow::Result<()> {
    let directory = std::env::args_os()
        .skip(1)
        .find(|argument| argument != "--bench")
        .or_else(|| std::env::var_os("REGULARS_TEST_DATA"))
        .context("missing the log directory: cargo bench --bench accuracy -- DIRECTORY")?;
    let mut logs: Vec<PathBuf> = std::fs::read_dir(&directory)
        .with_context(|| format!("cannot read {}", directory.display()))?
        .map(|entry| Ok(entry?.path()))
        .collect::<std::io::Result<_>>()?;
    logs.retain(|path| path.extension().is_some_and(|extension| extension == "csv"));
    logs.sort();
    anyhow::ensure!(!logs.is_empty(), "{} has no .csv file", directory.display());

    let (mut published, mut others) = (Vec::new(), Vec::new());
    for log in &logs {
        if let Err(error) = evaluate_log(log, &mut published, &mut others) {
            eprintln!("{}: {error:#}", log.display());
        }
    }
    print_summary("At the published cutoffs, against the best peer", &published);
    print_summary("At other cutoffs, against the best of pareto-nbd, bg-nbd and mbg-nbd", &others);
    Ok(())
}

fn evaluate_log(
    path: &Path,
    published: &mut Vec<SplitAccuracy>,
    others: &mut Vec<SplitAccuracy>,
) -> anyhow::Result<()> {
    let name = path.file_stem().unwrap_or_default().to_string_lossy();
    let mut builder = CustomerBaseBuilder::new(BusinessZone::default());
    read_file(path, &InputSettings::default(), &FileOptions::default(), |row| {
        builder.add_event(row.event);
        anyhow::Ok(())
    })?;
    let base = builder.finish();
    if let Some(peer) = peers::BEST_RESULTS.iter().find(|peer| peer.log == name) {
        let (cutoff, end) = (peer.cutoff.parse()?, peer.end.parse()?);
        published.push(evaluate_split(
            &name,
            &base,
            cutoff,
            end,
            Some((peer.rmse, peer.revenue_rmse)),
        )?);
    }
    let end = base.compute_event_time_day(Day::MAX).context("the log has no visits")?;
    let first =
        base.collect_histories(end).iter().filter_map(|(_, history)| history.first_visit()).min();
    for share in OTHER_CUTOFFS {
        let holdout = (1.0 - share) * f64::from(end - first.unwrap_or(end));
        others.push(evaluate_split(&name, &base, end - holdout as i32, end, None)?);
    }
    Ok(())
}

fn evaluate_split(
    name: &str,
    base: &CustomerBase,
    cutoff: Day,
    end: Day,
    peer: Option<(f64, Option<f64>)>,
) -> anyhow::Result<SplitAccuracy> {
    let days = BacktestWindow { cutoff, end, follow_up: None };
    let backtest = BacktestReport::run(base, &EngineSettings::default(), days, &|_| ())?;
    let accuracy_of = |kind: ModelKind| {
        let model = backtest.models.iter().find(|model| model.name == kind.to_string());
        model.map(|model| &model.all).with_context(|| format!("{kind} could not be fitted"))
    };
    let value_or_nan = |value: Option<f64>| value.unwrap_or(f64::NAN);
    let (auto, pareto) = (accuracy_of(ModelKind::Auto)?, accuracy_of(ModelKind::ParetoNbd)?);
    let classics = [pareto, accuracy_of(ModelKind::BgNbd)?, accuracy_of(ModelKind::MbgNbd)?];
    let minimum = |values: [Option<f64>; 3]| values.into_iter().flatten().reduce(f64::min);
    let (best_rmse, best_revenue) = peer.unwrap_or((
        value_or_nan(minimum(classics.map(|model| model.rmse))),
        minimum(classics.map(|model| model.revenue_rmse)),
    ));
    Ok(SplitAccuracy {
        name: name.into(),
        days,
        rmse: value_or_nan(auto.rmse),
        rmse_ratio: value_or_nan(auto.rmse) / best_rmse,
        bias: value_or_nan(auto.bias),
        brier: value_or_nan(auto.brier),
        pareto_brier: value_or_nan(pareto.brier),
        revenue_ratio: auto
            .revenue_rmse
            .zip(best_revenue)
            .map(|(auto_rmse, best)| auto_rmse / best),
    })
}

fn print_summary(title: &str, splits: &[SplitAccuracy]) {
    if splits.is_empty() {
        return;
    }
    let mut table = Table::new();
    table.set_header([
        "log",
        "cutoff",
        "end",
        "RMSE",
        "/ best",
        "bias",
        "Brier",
        "/ Pareto",
        "revenue / best",
    ]);
    for split in splits {
        table.add_row([
            split.name.clone(),
            split.days.cutoff.to_string(),
            split.days.end.to_string(),
            format!("{:.4}", split.rmse),
            format!("{:.4}", split.rmse_ratio),
            format!("{:+.1}%", 100.0 * split.bias),
            format!("{:.4}", split.brier),
            format!("{:.3}", split.brier / split.pareto_brier),
            split.revenue_ratio.map_or(String::new(), |ratio| format!("{ratio:.3}")),
        ]);
    }
    let mean = |metric: fn(&SplitAccuracy) -> Option<f64>| {
        let values: Vec<f64> = splits.iter().filter_map(metric).collect();
        values.iter().sum::<f64>() / values.len() as f64
    };
    let mut biases: Vec<f64> = splits.iter().map(|split| split.bias.abs()).collect();
    biases.sort_by(f64::total_cmp);
    let median_bias = (biases[(splits.len() - 1) / 2] + biases[splits.len() / 2]) / 2.0;
    let win_count = splits.iter().filter(|split| split.rmse_ratio <= 1.0).count();
    println!("{title}\n{table}");
    println!("RMSE at or below the best:     {win_count} of {}", splits.len());
    println!(
        "RMSE / best, geometric mean:   {:.3}",
        mean(|split| Some(split.rmse_ratio.ln())).exp()
    );
    println!(
        "Brier / Pareto/NBD's, mean:    {:.3}",
        mean(|split| Some(split.brier / split.pareto_brier))
    );
    println!("Median absolute bias:          {:.1}%", 100.0 * median_bias);
    println!("Revenue RMSE / best, mean:     {:.3}\n", mean(|split| split.revenue_ratio));
}
