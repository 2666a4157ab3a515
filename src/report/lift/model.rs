//! The results of the hidden Markov model: Tables 7 to 11, Figures 3 and 4, and the appendices.

use regulars_core::analysis::lift::{
    HmmParameterEstimates, LiftStudy, ProgrammeEffect, RobustnessCheck, SegmentEffect, Uplift,
};

use super::text::{
    STARS_NOTE, format_horizon, format_mean_and_deviation, format_with_error, format_with_stars,
};
use crate::report::format::{
    format_interval, format_number, format_percent, format_signed, format_signed_percent,
};
use crate::report::{Axis, Chart, Document, ReportTable};

const OVERALL: &str = "All members";
/// A chart with more lines than this is unreadable.
const MAX_CHART_LINES: usize = 6;

pub(super) fn write_value_section(study: &LiftStudy, document: &mut Document) {
    let (overall, segments) = (&study.effects.overall, &study.effects.segments);
    let effects = || {
        let named = segments.iter().map(|segment| (segment.name.as_str(), &segment.effect));
        named.chain([(OVERALL, &overall.effect)])
    };
    let values = |title: &str, select_uplift: fn(&ProgrammeEffect) -> &Uplift| {
        build_value_table(title, effects().map(|(name, effect)| (name, select_uplift(effect))))
    };
    document.add_heading("Who responded").add_paragraph(format!(
        "Customers are grouped by their visits before the launch. Values are per member over {}. \
         One segment is a small sample, so read its interval before its lift. {STARS_NOTE}",
        format_horizon(study)
    ));
    document.add_chart(build_segment_chart(segments)).add_chart(build_horizon_chart(study));

    let header = ["Segment", "With", "Effect", "p"];
    let mut attrition = ReportTable::new("Table 8. The chance of lapsing after a visit", header);
    for (name, ProgrammeEffect { dormancy_rate, dormancy_effect: effect, .. }) in effects() {
        let cells = [
            format_number(*dormancy_rate, 3),
            format_with_stars(*effect, 3),
            format_number(effect.p_value, 3),
        ];
        attrition
            .add_row([name.into()].into_iter().chain(cells))
            .set_last_row_bold(name == OVERALL);
    }
    document.add_table(attrition);
    document.add_table(values("Table 9. Customer value", |effect| &effect.total));
    document
        .add_table(values("Table 10. From fewer lapses alone", |effect| &effect.attrition_only));
    document
        .add_table(values("Table 11. From faster visits alone", |effect| &effect.frequency_only));

    let years = (1..=overall.effect.lift_by_year.len()).map(|years| years.to_string());
    let mut horizons =
        ReportTable::new("Lift by horizon, in years", ["Segment".into()].into_iter().chain(years));
    for (name, effect) in effects() {
        let lifts = effect.lift_by_year.iter().map(|&lift| format_whole_percent(lift));
        horizons.add_row([name.into()].into_iter().chain(lifts)).set_last_row_bold(name == OVERALL);
    }
    document.add_table(horizons);

    if let RobustnessCheck::Done { overall, segments } = &study.checks.mixture {
        let rows = segments.iter().map(|(name, uplift)| (name.as_str(), uplift));
        let title = "Web Appendix A. With two hidden kinds of customer in each segment";
        document.add_table(build_value_table(title, rows.chain([(OVERALL, overall)])));
    }
    let rows = segments.iter().map(|segment| (segment.name.as_str(), &segment.with_segment_spend));
    let rows = rows.chain([(OVERALL, &overall.with_segment_spend)]);
    document.add_table(build_value_table("Web Appendix C. At each segment's own spend", rows));
    let mut spend =
        ReportTable::new("Web Appendix C. Spend per visit", ["Segment", "Mean (deviation)"]);
    for segment in segments {
        spend.add_row([segment.name.clone(), format_mean_and_deviation(segment.spend, 2)]);
    }
    document.add_table(spend);
}

fn build_value_table<'a>(
    title: &str,
    rows: impl Iterator<Item = (&'a str, &'a Uplift)>,
) -> ReportTable {
    let mut table =
        ReportTable::new(title, ["Segment", "Without", "Change", "Lift", "95% interval"]);
    for (name, uplift) in rows {
        table.add_row([
            name.into(),
            format_with_error(uplift.value_without, 0),
            format_with_stars(uplift.change, 0),
            format_signed_percent(uplift.lift),
            format_interval(uplift.lift_interval, format_whole_percent),
        ]);
        table.set_last_row_bold(name == OVERALL);
    }
    table
}

fn format_whole_percent(share: f64) -> String {
    format_signed(share * 100.0, 0) + "%"
}

fn build_segment_chart(segments: &[SegmentEffect]) -> Chart {
    let names = segments.iter().map(|segment| segment.name.split(' ').next().unwrap_or_default());
    let lifts = segments.iter().map(|segment| &segment.effect.total);
    let x = Axis::new_categorical("Visits before the launch", names);
    Chart::new("Lift by segment", x, Axis::new_percent("Lift"))
        .with_bars(
            "",
            (0..).zip(lifts).map(|(x, total)| (f64::from(x), total.lift, total.lift_interval)),
        )
        .with_caption("With 95% intervals.")
}

fn build_horizon_chart(study: &LiftStudy) -> Chart {
    let points = |effect: &ProgrammeEffect| (1..).map(f64::from).zip(effect.lift_by_year.clone());
    let overall = &study.effects.overall.effect;
    let lifts = &overall.lift_by_year;
    let chart = Chart::new(
        "Figure 4. Lift by horizon",
        Axis::new_numeric("Years").without_zero(),
        Axis::new_percent("Lift"),
    )
    .with_line(OVERALL, points(overall))
    .with_caption(format!(
        "From {} over one year to {} over ten. Dashed lines are the segments.",
        format_percent(lifts[0]),
        format_percent(lifts[lifts.len() - 1])
    ));
    study.effects.segments.iter().fold(chart, |chart, s| chart.with_guide("", points(&s.effect)))
}

pub(super) fn write_parameter_section(study: &LiftStudy, document: &mut Document) {
    let segments = &study.effects.segments;
    document.add_heading("The fitted model").add_paragraph(format!(
        "After a visit a customer lapses with chance θAD, and once lapsed returns with chance θDA in \
         each period of {} days. An active one visits with a chance that starts at αp and tends to \
         p, the faster the higher c is. Nobody in a one-visit segment came back before the launch, \
         so it has no such chance then. {STARS_NOTE}",
        study.settings.period.0
    ));
    let title = "Table 7. Members less controls, before the launch";
    let mut balance = ReportTable::new(title, ["Segment", "θAD", "α", "p", "c"])
        .with_note("Differences should be small; the method takes out those that there are.");
    for SegmentEffect { name, balance: difference, .. } in segments {
        let cells = [
            Some(difference.dormancy_rate),
            difference.onset,
            difference.ceiling,
            difference.shape,
        ];
        balance.add_row(
            [name.clone()].into_iter().chain(cells.map(|cell| format_with_stars(cell, 3))),
        );
    }
    document.add_table(balance);
    document.add_table(build_parameter_table("Table A1. Automatic members", segments, |segment| {
        [&segment.members_before, &segment.members_after]
    }));
    document.add_table(build_parameter_table("Table A2. Controls", segments, |segment| {
        [&segment.controls_before, &segment.controls_after]
    }));
    let with_hazards: Vec<_> = segments.iter().filter(|s| s.balance.ceiling.is_some()).collect();
    for chunk in with_hazards.chunks(with_hazards.len().div_ceil(2).clamp(1, MAX_CHART_LINES)) {
        document.add_chart(build_hazard_chart(chunk, study.settings.period.0));
    }
}

fn build_parameter_table(
    title: &str,
    segments: &[SegmentEffect],
    group: fn(&SegmentEffect) -> [&HmmParameterEstimates; 2],
) -> ReportTable {
    let mut table =
        ReportTable::new(title, ["Segment", "", "θDA", "θAD", "α", "p", "c"]).label_columns(2);
    for segment in segments {
        let [before, after] = group(segment);
        let rows = [
            (segment.name.as_str(), "Before", format_with_error(before.return_rate, 4), before),
            ("", "After", String::new(), after),
        ];
        for (name, phase, return_rate, fitted) in rows {
            let cells = [Some(fitted.dormancy_rate), fitted.onset, fitted.ceiling, fitted.shape];
            let cells = cells.map(|cell| format_with_error(cell, 3));
            table.add_row([name.into(), phase.into(), return_rate].into_iter().chain(cells));
        }
    }
    table
}

fn build_hazard_chart(segments: &[&SegmentEffect], period_days: i32) -> Chart {
    let curve = |fitted: HmmParameterEstimates| {
        let weeks = move |duration| f64::from(duration * period_days) / 7.0;
        (1..=112 / period_days)
            .filter_map(move |d| Some((weeks(d), fitted.compute_hazard(d as usize)?)))
    };
    let title = "Figure 3. An active customer's chance of a visit, before the launch";
    let chart = Chart::new(
        title,
        Axis::new_numeric("Weeks since the last"),
        Axis::new_percent("Per period"),
    )
    .with_caption("Solid lines are members, and dashed ones their controls.");
    segments.iter().fold(chart, |chart, segment| {
        let chart = chart.with_line(&segment.name, curve(segment.members_before));
        chart.with_guide("", curve(segment.controls_before))
    })
}
