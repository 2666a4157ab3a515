//! Renders a document as terminal text.

use comfy_table::{CellAlignment, ContentArrangement, LineStyle, TableStyle};

use super::document::{Block, Document, ReportTable};

const PARAGRAPH_WIDTH: u16 = 100;

impl Document {
    pub fn to_text(&self) -> String {
        let mut parts =
            vec![format!("{}\n{}", underline_text(&self.title, "═"), wrap_text(&self.subtitle))];
        for group in self.block_groups() {
            let mut figures = new_borderless_grid();
            for block in group {
                match block {
                    Block::Heading(text) => parts.push(underline_text(text, "═")),
                    Block::Paragraph(text) => parts.push(wrap_text(text)),
                    Block::Warning(text) => parts.push(wrap_text(&format!("Warning: {text}"))),
                    Block::Table(content) => parts.push(render_table(content)),
                    Block::KeyFigure { label, value, detail } => {
                        figures.add_row(
                            [label, value, detail].map(|text| replace_control_characters(text)),
                        );
                    }
                    Block::Chart(_) => {}
                }
            }
            if !figures.is_empty() {
                parts.push(render_grid(figures, |column| column == 1));
            }
        }
        parts.join("\n\n") + "\n"
    }
}

fn render_table(content: &ReportTable) -> String {
    let mut grid = new_borderless_grid();
    grid.load_style(TableStyle::new().header_separator(LineStyle::none().fill('─')));
    grid.set_header(format_header(content));
    for row in &content.rows {
        grid.add_row(row.cells.iter().map(|text| replace_control_characters(text)));
    }
    let title = (!content.title.is_empty()).then(|| wrap_text(&content.title));
    let grid = render_grid(grid, |column| column >= content.label_columns);
    let note = content.note.as_deref().map(wrap_text);
    [title, Some(grid), note].into_iter().flatten().collect::<Vec<_>>().join("\n")
}

/// Splits a heading over two lines if it is much wider than its column's cells.
fn format_header(content: &ReportTable) -> Vec<String> {
    let split_heading = |(column, text): (usize, &String)| {
        let cells = content.rows.iter().filter_map(|row| row.cells.get(column));
        let max_width = cells.map(|cell| cell.chars().count()).max().unwrap_or(0) + 2;
        let halves = text.rsplit_once(' ').filter(|_| text.chars().count() > max_width);
        let (upper, lower) = halves.unwrap_or(("", text));
        (replace_control_characters(upper), replace_control_characters(lower))
    };
    let lines: Vec<_> = content.header.iter().enumerate().map(split_heading).collect();
    let has_two_lines = lines.iter().any(|(upper, _)| !upper.is_empty());
    let join = |(upper, lower)| if has_two_lines { format!("{upper}\n{lower}") } else { lower };
    lines.into_iter().map(join).collect()
}

fn new_borderless_grid() -> comfy_table::Table {
    let mut grid = comfy_table::Table::new();
    grid.load_style(TableStyle::new());
    grid
}

fn render_grid(mut grid: comfy_table::Table, is_right_aligned: impl Fn(usize) -> bool) -> String {
    for (index, column) in grid.column_iter_mut().enumerate() {
        column.set_padding((if index == 0 { 0 } else { 2 }, 0));
        if is_right_aligned(index) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    grid.trim_fmt()
}

/// Wraps `text` at `PARAGRAPH_WIDTH`, by rendering it as a table with one cell.
fn wrap_text(text: &str) -> String {
    let mut grid = new_borderless_grid();
    grid.set_content_arrangement(ContentArrangement::Dynamic).set_width(PARAGRAPH_WIDTH);
    grid.add_row([replace_control_characters(text)]);
    render_grid(grid, |_| false)
}

fn underline_text(text: &str, line: &str) -> String {
    format!("{}\n{}", replace_control_characters(text), line.repeat(text.chars().count()))
}

/// Prevents escape sequences in customer ids or product names from reaching the terminal.
fn replace_control_characters(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}
