//! Renders a lift study: the conclusion first, then the supporting tables and figures.

mod conclusion;
mod customers;
mod model;
mod regressions;
mod text;

use regulars_core::analysis::lift::LiftStudy;

use super::Document;
use super::format::format_count;

/// Builds the report of `study`.
pub fn build_document(study: &LiftStudy) -> Document {
    let coverage = &study.summary.coverage;
    let mut document = Document::new(
        "Did the loyalty programme pay?",
        format!(
            "Launched on {}. {} automatic members compared with {} other customers, from {} to {}.",
            study.settings.launch,
            format_count(coverage.members),
            format_count(coverage.controls),
            study.first_day,
            study.last_day
        ),
    );
    conclusion::write_conclusion(study, &mut document);
    model::write_value_section(study, &mut document);
    customers::write_cohort(study, &mut document);
    regressions::write_regressions(study, &mut document);
    model::write_parameter_section(study, &mut document);
    document.add_paragraph(
        "The method, and the numbering of the tables and figures, are those of Gopalakrishnan, Jiang, \
         Nevskaya and Thomadsen, \"Can Non-tiered Customer Loyalty Programs Be Profitable?\".",
    );
    document
}
