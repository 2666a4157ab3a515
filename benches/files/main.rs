//! The CPU time of decoding, of fitting, and of every command that reads a file.
//!
//! `cargo bench --bench files -- [decoder] [formats] [commands] [lifetimes]`; with no filter, all
//! four run. The last needs `LIFETIMES_PYTHON`, a Python that has the `lifetimes` package.

#[path = "../../tests/support/cdnow.rs"]
mod cdnow;
#[path = "../support/cpu.rs"]
mod cpu;

mod commands;
mod decoder;
mod formats;
mod lifetimes;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The simulated salon's average.
const ROWS_PER_CUSTOMER: f64 = 6.4;

fn main() -> anyhow::Result<()> {
    let filters: Vec<_> =
        std::env::args().skip(1).filter(|filter| !filter.starts_with('-')).collect();
    let is_selected =
        |name: &str| filters.is_empty() || filters.iter().any(|filter| filter == name);
    let directory = tempfile::tempdir()?;
    if is_selected("decoder") {
        decoder::benchmark_decoder()?;
    }
    if is_selected("formats") {
        formats::benchmark_formats(directory.path())?;
    }
    if is_selected("commands") {
        commands::benchmark_commands(directory.path())?;
    }
    match std::env::var_os("LIFETIMES_PYTHON") {
        _ if !is_selected("lifetimes") => {}
        Some(python) => {
            lifetimes::compare_scoring(Path::new(&python), directory.path())?;
            lifetimes::compare_fitting(Path::new(&python), directory.path())?;
        }
        None => println!("\nlifetimes: skipped, because LIFETIMES_PYTHON is not set"),
    }
    Ok(())
}

fn build_command() -> Command {
    Command::new(env!("CARGO_BIN_EXE_regulars"))
}

fn build_score_command(file: &Path, model: &str) -> Command {
    let mut command = build_command();
    command.arg("score").arg(file).args(["--model", model, "--spend-model", "gamma-gamma"]);
    command
}

fn write_simulated_log(approximate_row_count: u32, directory: &Path) -> anyhow::Result<PathBuf> {
    let path = directory.join(format!("{approximate_row_count}.csv"));
    let customers = (f64::from(approximate_row_count) / ROWS_PER_CUSTOMER).round().to_string();
    let mut command = build_command();
    command.args(["simulate", "--end", "2025-12-31", "--customers", &customers]);
    cpu::run_timed(command.stdout(File::create(&path)?));
    Ok(path)
}
