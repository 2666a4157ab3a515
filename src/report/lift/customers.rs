//! The report's description of the cohort: Tables 1 and 2, and Figure 1.

use regulars_core::analysis::lift::LiftStudy;

use super::text::format_mean_and_deviation;
use crate::report::format::{format_count, format_number, format_percent};
use crate::report::{Axis, Chart, Document, ReportTable};

pub(super) fn write_cohort(study: &LiftStudy, document: &mut Document) {
    document.add_heading("Who was compared");
    document
        .add_table(build_groups_table(study))
        .add_table(build_segments_table(study))
        .add_table(build_balance_table(study));
    let gaps = (1..).zip(&study.summary.gaps_by_week).map(|(week, &n)| (f64::from(week), n as f64));
    let title = "Figure 1. Time between visits";
    document.add_chart(
        Chart::new(title, Axis::new_numeric("Weeks"), Axis::new_numeric("Gaps"))
            .with_bars("", gaps)
            .with_full_width(),
    );
}

fn build_groups_table(study: &LiftStudy) -> ReportTable {
    let header = [
        "",
        "Customers",
        "Share",
        "Visits each",
        "Of visits",
        "Net spend",
        "Gross spend",
        "Days between",
        "Hiatus",
    ];
    let mut table = ReportTable::new(
        "Table 1. The cohort, before and after the launch together",
        header,
    )
    .with_note(
        "Means, with standard deviations in brackets. Spend is per visit. A hiatus is 182 days \
             without a visit; days between visits leave those out.",
    );
    let all = &study.summary.groups[0];
    for group in &study.summary.groups {
        table.add_row([
            group.name.into(),
            format_count(group.customers),
            format_percent(group.customers as f64 / all.customers as f64),
            format_mean_and_deviation(group.visits_per_customer, 1),
            format_percent(group.visits as f64 / all.visits as f64),
            format_mean_and_deviation(group.net_spend, 2),
            format_mean_and_deviation(group.gross_spend, 2),
            format_mean_and_deviation(group.days_between_visits, 1),
            format_percent(group.hiatus_rate),
        ]);
    }
    table
}

fn build_segments_table(study: &LiftStudy) -> ReportTable {
    let header = ["Before the launch", "Automatic members", "Controls"];
    let mut table = ReportTable::new("Table 2. Segments", header)
        .with_note("A segment with too few returning customers is pooled with the next.");
    for segment in &study.effects.segments {
        table.add_row([
            segment.name.clone(),
            format_count(segment.members),
            format_count(segment.controls),
        ]);
    }
    let coverage = &study.summary.coverage;
    table
        .add_row(["All".into(), format_count(coverage.members), format_count(coverage.controls)])
        .set_last_row_bold(true);
    table
}

fn build_balance_table(study: &LiftStudy) -> ReportTable {
    let header = ["Mean days since", "Members", "Controls", "Controls, weighted"];
    let mut table = ReportTable::new("How alike the groups were at the launch", header);
    let summary = &study.summary;
    for (name, means) in
        [("First visit", summary.mean_tenure_days), ("Last visit", summary.mean_recency_days)]
    {
        table.add_row([name.into()].into_iter().chain(means.map(|mean| format_number(mean, 1))));
    }
    table
}
