//! Renders a document as one HTML file with no scripts and no external resources.

use maud::{DOCTYPE, Html, html};

use super::document::{Block, Document, ReportRow, ReportTable};

impl Document {
    pub fn to_html(&self) -> String {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy"
                        content="default-src 'none'; style-src 'unsafe-inline'";
                    title { (self.title) }
                    style { (Html::from_already_escaped_const(include_str!("page.css"))) }
                }
                body {
                    header { h1 { (self.title) } p { (self.subtitle) } }
                    main {
                        @for group in self.block_groups() {
                            div class=[select_layout_class(&group[0])] {
                                @for block in group { (render_block(block)) }
                            }
                        }
                    }
                    footer { "regulars " (env!("CARGO_PKG_VERSION")) }
                }
            }
        };
        page.into_string()
    }
}

fn select_layout_class(block: &Block) -> Option<&'static str> {
    match block {
        Block::KeyFigure { .. } => Some("key-figures"),
        Block::Table(_) => Some("tables"),
        Block::Chart(_) => Some("charts"),
        Block::Heading(_) | Block::Paragraph(_) | Block::Warning(_) => None,
    }
}

fn render_block(block: &Block) -> Html {
    html! {
        @match block {
            Block::Heading(text) => h2 { (text) },
            Block::Paragraph(text) => p { (text) },
            Block::Warning(text) => p.warning role="note" { (text) },
            Block::KeyFigure { label, value, detail } => div.card {
                span { (label) } strong { (value) } small { (detail) }
            },
            Block::Table(content) => (render_table(content)),
            Block::Chart(chart) => (chart.to_figure()),
        }
    }
}

fn render_table(table: &ReportTable) -> Html {
    let is_label = |column| column < table.label_columns;
    html! {
        figure.card.half[table.half] {
            @if !table.title.is_empty() { h3 { (table.title) } }
            div.scrolls { table {
                thead { tr {
                    @for (column, text) in table.header.iter().enumerate() {
                        th.label[is_label(column)] scope="col" { (text) }
                    }
                } }
                tbody {
                    @for row in &table.rows {
                        tr.strong[row.is_bold] {
                            @for (column, text) in row.cells.iter().enumerate() {
                                @let background = format_cell_background(row, column);
                                td.label[is_label(column)] style=[background] { (text) }
                            }
                        }
                    }
                }
            } }
            @if let Some(note) = &table.note { figcaption { (note) } }
        }
    }
}

fn format_cell_background(row: &ReportRow, column: usize) -> Option<String> {
    const MAX_OPACITY: f64 = 0.5;
    let share = row.shades.get(column).filter(|&&share| share > 0.0)?;
    Some(format!("background:rgb(37 99 200/{:.2})", share.min(1.0) * MAX_OPACITY))
}
