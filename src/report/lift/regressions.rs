//! The results of the model-free regressions: Tables 3 and 4, and Web Appendix B.

use regulars_core::analysis::lift::{LiftStudy, RegressionOutcome, RewardCycle, Specification};

use super::text::{STARS_NOTE, format_with_stars};
use crate::report::format::{format_count, format_number, format_percent};
use crate::report::{Document, ReportTable};

pub(super) fn write_regressions(study: &LiftStudy, document: &mut Document) {
    let descriptive = &study.descriptive;
    document.add_heading("What changed at each visit").add_paragraph(format!(
        "Regressions of how much more members changed after the launch than controls did, with week \
         effects and errors clustered by customer. Matching found a control for {} of {} members.",
        format_count(descriptive.matched_members),
        format_count(study.summary.coverage.members)
    ));
    let header = ["Outcome", "Method", "Effect of the programme", "Of membership", "Visits", "R²"];
    let mut table =
        ReportTable::new("Tables 3 and 4. Spend, frequency and hiatus", header).label_columns(2);
    let mut note = STARS_NOTE.to_owned();
    for regression in &descriptive.regressions {
        let method = match regression.specification {
            Specification::SegmentEffects => "Segment effects",
            Specification::CustomerEffects => "Customer effects",
            Specification::Matching => "Matching",
        };
        table.add_row([
            outcome_label(regression.outcome).into(),
            method.into(),
            format_with_stars(regression.effect, 3),
            format_with_stars(regression.member, 3),
            format_count(regression.observations),
            format_number(regression.r_squared, 3),
        ]);
        if let Some([without, with]) =
            regression.hiatus_rates.map(|rates| rates.map(format_percent))
        {
            note += &format!(" {method}: members' hiatus rate goes from {without} to {with}.");
        }
    }
    for change in &study.settings.price_changes {
        note += &format!(" Spend before {} is restated at the later prices.", change.day);
    }
    document.add_table(table.with_note(note));
    if !descriptive.reward_cycles.is_empty() {
        document.add_table(build_reward_cycle_table(&descriptive.reward_cycles));
    }
}

fn outcome_label(outcome: RegressionOutcome) -> &'static str {
    match outcome {
        RegressionOutcome::NetSpend => "Net spend",
        RegressionOutcome::GrossSpend => "Gross spend",
        RegressionOutcome::DaysBetweenVisits => "Days to the next visit",
        RegressionOutcome::Hiatus => "Hiatus (log-odds)",
    }
}

fn build_reward_cycle_table(cycles: &[RewardCycle]) -> ReportTable {
    let header = [""].into_iter().chain(cycles.iter().map(|cycle| outcome_label(cycle.outcome)));
    let mut table = ReportTable::new("Web Appendix B. Around a visit that uses a reward", header)
        .with_note(format!("With customer and week effects. A large bill is likelier to earn a reward, which by itself \
             raises spend on the visit before. {STARS_NOTE}"));
    let mut row = |label: &str, cell: &dyn Fn(&RewardCycle) -> String| {
        table.add_row([label.into()].into_iter().chain(cycles.iter().map(cell)));
    };
    let offset_labels = [
        "2 visits before",
        "1 visit before",
        "The reward visit",
        "1 visit after",
        "2 visits after",
    ];
    for (index, label) in offset_labels.into_iter().enumerate() {
        row(label, &|cycle| format_with_stars(cycle.around_reward[index], 3));
    }
    row("Effect of the programme", &|cycle| format_with_stars(cycle.programme, 3));
    row("Visits", &|cycle| format_count(cycle.observations));
    table
}
