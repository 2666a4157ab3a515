//! Scores as CSV that is safe to open in a spreadsheet, or as JSON Lines.

use std::io::{self, Write};

use regulars_core::engine::Score;

use crate::output::{SCORE_COLUMNS, write_score_csv, write_score_json};

const FLUSH_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum ScoreFormat {
    Csv,
    Jsonl,
}

/// Buffers its output: call [`ScoreWriter::finish`].
pub struct ScoreWriter<W: Write> {
    output: W,
    format: ScoreFormat,
    buffer: Vec<u8>,
}

impl<W: Write> ScoreWriter<W> {
    pub fn new(output: W, format: ScoreFormat) -> ScoreWriter<W> {
        let buffer = match format {
            ScoreFormat::Csv => (SCORE_COLUMNS.join(",") + "\n").into_bytes(),
            ScoreFormat::Jsonl => Vec::new(),
        };
        ScoreWriter { output, format, buffer }
    }

    pub fn write(&mut self, score: &Score) -> io::Result<()> {
        let buffer = &mut self.buffer;
        match self.format {
            ScoreFormat::Jsonl => write_score_json(score, buffer),
            ScoreFormat::Csv => write_score_csv(score, buffer),
        }
        buffer.push(b'\n');
        if buffer.len() >= FLUSH_BYTES {
            self.output.write_all(buffer)?;
            buffer.clear();
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.output.write_all(&self.buffer)?;
        self.output.flush()
    }
}
