//! The output flags that the analysis commands share.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Context;
use serde::Serialize;

use crate::report::Document;

#[derive(clap::Args)]
pub struct OutputArgs {
    /// The format of standard output.
    #[arg(long, default_value = "table")]
    format: AnalysisFormat,
    /// Also write the tables, with charts, as one self-contained HTML file.
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum AnalysisFormat {
    Table,
    Json,
}

impl OutputArgs {
    /// Prints `result` or `document`, and writes the HTML report. Both are attempted even if one
    /// fails.
    pub fn write(&self, result: &impl Serialize, document: &Document) -> anyhow::Result<()> {
        let report_result = self.report.as_ref().map_or(Ok(()), |path| {
            fs::write(path, document.to_html())
                .with_context(|| format!("cannot write --report {}", path.display()))
        });
        let text = match self.format {
            AnalysisFormat::Table => document.to_text(),
            AnalysisFormat::Json => serde_json::to_string_pretty(result)? + "\n",
        };
        let print_result = io::stdout().write_all(text.as_bytes());
        report_result?;
        Ok(print_result?)
    }
}
