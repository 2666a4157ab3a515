//! Each command with its defaults, at three customer counts.

use std::fs::File;
use std::path::Path;

use crate::cpu::run_timed;
use crate::{build_command, cdnow};

const CUSTOMER_COUNTS: [u32; 3] = [5_000, 50_000, 500_000];
const PROGRAMME_FLAGS: &str = "--members members.csv --launch 2025-01-01";

pub fn benchmark_commands(directory: &Path) -> anyhow::Result<()> {
    let lines = [
        format!("simulate --start 2024-01-01 --join-chance 0.02 {PROGRAMME_FLAGS}"),
        "score visits.csv".into(),
        "fit visits.csv".into(),
        "history visits.csv --report report.html".into(),
        "backtest visits.csv --cutoff 2025-09-30 --report report.html".into(),
        format!(
            "lift visits.csv {PROGRAMME_FLAGS} --margin 0.6 --reward 5/100 --report report.html"
        ),
    ];
    let mut table: Vec<_> =
        lines.iter().map(|line| format!("| {} |", line.split(' ').next().unwrap())).collect();
    for customers in CUSTOMER_COUNTS {
        for (line, row) in lines.iter().zip(&mut table) {
            let mut command = build_command();
            command.current_dir(directory).args(line.split(' '));
            if line.starts_with("simulate") {
                command.args(["--customers", &customers.to_string()]);
                command.stdout(File::create(directory.join("visits.csv"))?);
            }
            *row += &format!(" {:.2} |", run_timed(&mut command).0);
        }
    }
    let [small, medium, large] = CUSTOMER_COUNTS;
    println!("\n| command, s | {small} customers | {medium} | {large} |\n|---|---|---|---|");
    println!("{}", table.join("\n"));
    println!(
        "\nscore on CDNOW's sample: {:.2} s",
        run_timed(build_command().arg("score").arg(cdnow::get_path())).0
    );
    Ok(())
}
