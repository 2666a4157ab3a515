//! The content of a report, independent of the output format.

use super::Chart;

#[derive(Clone, Debug)]
pub struct Document {
    pub(super) title: String,
    pub(super) subtitle: String,
    pub(super) blocks: Vec<Block>,
}

#[derive(Clone, Debug)]
pub(super) enum Block {
    Heading(String),
    Paragraph(String),
    Warning(String),
    KeyFigure { label: String, value: String, detail: String },
    Table(ReportTable),
    Chart(Box<Chart>),
}

impl Document {
    pub fn new(title: impl Into<String>, subtitle: impl Into<String>) -> Document {
        Document { title: title.into(), subtitle: subtitle.into(), blocks: Vec::new() }
    }

    pub fn add_heading(&mut self, text: impl Into<String>) -> &mut Document {
        self.push(Block::Heading(text.into()))
    }

    pub fn add_paragraph(&mut self, text: impl Into<String>) -> &mut Document {
        self.push(Block::Paragraph(text.into()))
    }

    /// Adds a highlighted paragraph.
    pub fn add_warning(&mut self, text: impl Into<String>) -> &mut Document {
        self.push(Block::Warning(text.into()))
    }

    /// Adds a headline number. In HTML, consecutive key figures form a row of cards.
    pub fn add_key_figure(
        &mut self,
        label: impl Into<String>,
        value: impl Into<String>,
        detail: impl Into<String>,
    ) -> &mut Document {
        self.push(Block::KeyFigure {
            label: label.into(),
            value: value.into(),
            detail: detail.into(),
        })
    }

    /// In HTML, consecutive tables share a row if they fit.
    pub fn add_table(&mut self, table: ReportTable) -> &mut Document {
        self.push(Block::Table(table))
    }

    /// Charts appear only in HTML, where consecutive charts are laid out two per row.
    pub fn add_chart(&mut self, chart: Chart) -> &mut Document {
        self.push(Block::Chart(Box::new(chart)))
    }

    /// Returns the groups of consecutive blocks of the same variant.
    pub(super) fn block_groups(&self) -> impl Iterator<Item = &[Block]> {
        self.blocks.chunk_by(|a, b| std::mem::discriminant(a) == std::mem::discriminant(b))
    }

    fn push(&mut self, block: Block) -> &mut Document {
        self.blocks.push(block);
        self
    }
}

/// A table with left-aligned label columns followed by right-aligned numeric columns.
#[derive(Clone, Debug)]
pub struct ReportTable {
    pub(super) title: String,
    pub(super) header: Vec<String>,
    pub(super) rows: Vec<ReportRow>,
    pub(super) label_columns: usize,
    pub(super) note: Option<String>,
    pub(super) half: bool,
}

#[derive(Clone, Debug)]
pub(super) struct ReportRow {
    pub cells: Vec<String>,
    pub is_bold: bool,
    /// The background intensity of each cell in HTML, from 0 to 1.
    pub shades: Vec<f64>,
}

impl ReportTable {
    /// `title` may be empty.
    pub fn new(
        title: impl Into<String>,
        header: impl IntoIterator<Item = impl Into<String>>,
    ) -> ReportTable {
        let header = header.into_iter().map(Into::into).collect();
        let (title, rows) = (title.into(), Vec::new());
        ReportTable { title, header, rows, label_columns: 1, note: None, half: false }
    }

    /// Sets the number of label columns. The default is 1.
    pub fn label_columns(mut self, count: usize) -> ReportTable {
        self.label_columns = count;
        self
    }

    /// Limits the table to half the page width in HTML, even if its headings must wrap.
    pub fn with_half_width(mut self) -> ReportTable {
        self.half = true;
        self
    }

    /// Sets the footnote below the table.
    pub fn with_note(mut self, text: impl Into<String>) -> ReportTable {
        self.note = Some(text.into());
        self
    }

    pub fn add_row(
        &mut self,
        cells: impl IntoIterator<Item = impl Into<String>>,
    ) -> &mut ReportTable {
        let cells = cells.into_iter().map(Into::into).collect();
        self.rows.push(ReportRow { cells, is_bold: false, shades: Vec::new() });
        self
    }

    /// Affects only HTML.
    pub fn set_last_row_bold(&mut self, is_bold: bool) -> &mut ReportTable {
        if let Some(row) = self.rows.last_mut() {
            row.is_bold = is_bold;
        }
        self
    }

    /// Sets the background intensity, from 0 to 1, of each numeric cell. Affects only HTML.
    pub fn shade_last_row(&mut self, shares: impl IntoIterator<Item = f64>) -> &mut ReportTable {
        if let Some(row) = self.rows.last_mut() {
            row.shades = std::iter::repeat_n(0.0, self.label_columns).chain(shares).collect();
        }
        self
    }
}
