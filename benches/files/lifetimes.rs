//! The same work in the `lifetimes` library, in the same run.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use anyhow::ensure;
use regulars::simulate::Business;
use regulars_core::customer::{BusinessZone, Calendar, History};
use regulars_core::engine::CustomerBase;
use regulars_core::model::{Model, ModelKind, ModelSettings, SpendModelKind};

use crate::cpu::{measure_cpu_seconds, run_timed};
use crate::{build_score_command, write_simulated_log};

const SCRIPT_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/files");

pub fn compare_scoring(python: &Path, directory: &Path) -> anyhow::Result<()> {
    let script = format!("{SCRIPT_DIRECTORY}/lifetimes_score.py");
    println!("\n| rows | model | regulars, s | lifetimes, s | ratio |\n|---|---|---|---|---|");
    for rows in [70_000, 5_000_000] {
        let log = write_simulated_log(rows, directory)?;
        let rows = std::fs::read_to_string(&log)?.lines().count() - 1;
        for model in ["bg-nbd", "pareto-nbd"] {
            let (regulars_seconds, scores) = run_timed(&mut build_score_command(&log, model));
            let (lifetimes_seconds, lifetimes_scores) =
                run_timed(Command::new(python).arg(&script).arg(&log).arg(model));
            ensure!(scores.lines().count() == lifetimes_scores.lines().count(), "customers differ");
            println!(
                "| {rows} | {model} | {regulars_seconds:.3} | {lifetimes_seconds:.1} | {:.1} |",
                lifetimes_seconds / regulars_seconds
            );
        }
    }
    Ok(())
}

/// Pareto/NBD on every one of a million customers, with reading left out on both sides.
pub fn compare_fitting(python: &Path, directory: &Path) -> anyhow::Result<()> {
    let business = Business { customers: 1_000_000, ..Business::default() };
    let events = business.simulate().map_err(anyhow::Error::msg)?.events();
    let as_of = business.last_day();
    let customers =
        CustomerBase::from_events(events, BusinessZone::default()).collect_histories(as_of);
    let histories: Vec<History> = customers.into_iter().map(|(_, history)| history).collect();

    let (kind, spend_model) = (ModelKind::ParetoNbd, SpendModelKind::Mean);
    let settings = ModelSettings { kind, spend_model, ..ModelSettings::default() };
    let (regulars_seconds, model) =
        measure_cpu_seconds(|| Model::fit(&histories, as_of, &Calendar::default(), &settings));

    let table = directory.join("summaries.csv");
    let mut writer = csv::Writer::from_path(&table)?;
    writer.write_record(["frequency", "recency", "T"])?;
    for History { visits, .. } in &histories {
        let weeks = |day| f64::from(day - visits[0].day) / 7.0;
        writer.serialize((visits.len() - 1, weeks(visits[visits.len() - 1].day), weeks(as_of)))?;
    }
    writer.flush()?;
    let script = format!("{SCRIPT_DIRECTORY}/lifetimes_fit.py");
    let (_, stdout) = run_timed(Command::new(python).arg(script).arg(&table));
    let lifetimes_result: BTreeMap<String, f64> = serde_json::from_str(&stdout)?;

    for (name, value) in &model?.estimate().parameters {
        ensure!(
            (lifetimes_result[name] / value - 1.0).abs() < 0.01,
            "{name} is {value}, against {lifetimes_result:?}"
        );
    }
    let lifetimes_seconds = lifetimes_result["seconds"];
    println!(
        "\nPareto/NBD on {} customers: {regulars_seconds:.2} s, lifetimes {lifetimes_seconds:.1} s, ratio {:.0}",
        histories.len(),
        lifetimes_seconds / regulars_seconds
    );
    Ok(())
}
