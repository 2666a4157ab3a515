//! The first part of the report: the result, its interval, its assumptions and the robustness
//! checks.

use regulars_core::analysis::lift::{CohortRule, LiftStudy, Profit, RobustnessCheck, Uplift};

use super::text::format_horizon;
use crate::report::format::{
    MISSING, format_count, format_interval, format_number, format_percent, format_signed,
    format_signed_percent,
};
use crate::report::{Axis, Chart, Document, ReportTable};

pub(super) fn write_conclusion(study: &LiftStudy, document: &mut Document) {
    let overall = &study.effects.overall.effect;
    let (total, horizon) = (&overall.total, format_horizon(study));
    let money = |amount| format_signed(amount, 2);
    document.add_paragraph(format_conclusion(study));
    document.add_key_figure(
        format!("Lift in value over {horizon}"),
        format_signed_percent(total.lift),
        format!("95% interval {}", format_interval(total.lift_interval, format_signed_percent)),
    );
    document.add_key_figure(
        "Revenue per member",
        money(total.change.estimate),
        format!("on {} without the programme", format_number(total.value_without.estimate, 2)),
    );
    if let Some(Profit { change, .. }) = study.profit {
        document.add_key_figure(
            profit_label(study),
            money(change.estimate),
            format!("per member; 95% interval {}", format_interval(change.interval, money)),
        );
    }
    document.add_key_figure(
        "Lapses after a visit",
        format_percent(overall.dormancy_rate),
        format!(
            "{} without the programme",
            format_percent((overall.dormancy_rate - overall.dormancy_effect.estimate).max(0.0))
        ),
    );
    for warning in &study.warnings {
        document.add_warning(warning);
    }
    document.add_chart(build_timeline_chart(study)).add_chart(build_decomposition_chart(study));

    document.add_heading("What the answer assumes");
    for assumption in describe_assumptions(study) {
        document.add_paragraph(assumption);
    }
    document.add_heading("Does it hold up?").add_table(build_checks_table(study));
    if let Some(profit) = &study.profit {
        document.add_table(build_profit_table(study, profit));
    }
}

fn profit_label(study: &LiftStudy) -> &'static str {
    match study.settings.reward {
        Some(_) => "Profit after rewards",
        None => "Profit before rewards",
    }
}

fn format_conclusion(study: &LiftStudy) -> String {
    let total = &study.effects.overall.effect.total;
    let (horizon, size) = (format_horizon(study), format_number(100.0 * total.lift.abs(), 0) + "%");
    // In a large log even a negligible drift is significant, so compare it with the lift.
    let has_drift = study.placebo_drift().is_some_and(|drift| drift.abs() > total.lift.abs() / 3.0);
    let cause = if has_drift { "Since the launch" } else { "With the programme" };
    let value = match total.lift_interval {
        [low, _] if low > 0.0 => {
            format!("{cause}, members' value over {horizon} is about {size} higher.")
        }
        [_, high] if high < 0.0 => {
            format!("{cause}, members' value over {horizon} is about {size} lower.")
        }
        bounds => format!(
            "The data cannot tell the effect on members' value over {horizon} from none: it could \
             be anything from {}.",
            format_interval(bounds, format_signed_percent)
        ),
    };
    let profit = study.profit.filter(|_| study.settings.reward.is_some());
    let (opening, closing) = match profit.map(|profit| profit.change.interval) {
        None => ("", " Give --margin and --reward to see whether that covers the rewards."),
        Some([low, _]) if low > 0.0 => (
            if study.lift_under_hidden_selection().is_some() { "Probably. " } else { "Yes. " },
            " That more than covers the rewards.",
        ),
        Some([_, high]) if high < 0.0 => ("No. ", " After the rewards, it loses money."),
        Some(_) => ("Not proven. ", " After the rewards, it may gain or lose money."),
    };
    let opening = if has_drift { "Be careful. " } else { opening };
    format!("{opening}{value}{closing}")
}

fn describe_assumptions(study: &LiftStudy) -> Vec<String> {
    let (settings, coverage) = (&study.settings, &study.summary.coverage);
    let similarity = match settings.cohort {
        CohortRule::All => {
            "as many visits before the launch, as long a tenure and as recent a visit"
        }
        CohortRule::Paper => {
            "as many visits before the launch and a first visit in the same quarter"
        }
    };
    let mut assumptions = vec![
        format!(
            "Without the programme, members would have changed as similar customers did: those with \
             {similarity}. Membership was not random, so no data can prove this; the checks \
             below test it."
        ),
        format!(
            "It speaks for those who were enrolled by the launch and had visited before it: {} of \
             all members, who bring {} of members' revenue and {} of all revenue since then. \
             Customers who joined later ({} here) stay among the controls, because leaving them out \
             invents a lift.",
            format_percent(coverage.share_of_members),
            format_percent(coverage.share_of_member_revenue),
            format_percent(coverage.share_of_all_revenue),
            format_count(coverage.later_joiners)
        ),
        format!(
            "Behaviour in the {} weeks since the launch carries on for {}. Value is the revenue that \
             follows a visit, at {} a visit, discounted by {} a year; a member who has already \
             lapsed is worth less. Any effect on the size of a bill, or on winning back lapsed \
             customers, is left out.",
            (study.last_day - settings.launch + 1) / 7,
            format_horizon(study),
            format_number(study.effects.overall.spend_per_visit, 2),
            format_percent(settings.discount_rate)
        ),
    ];
    if let Some(margin) = settings.margin {
        let rewards = settings.reward.map_or("Rewards are not counted".into(), |rule| {
            format!(
                "Members earn {rule} and use {} of it",
                format_percent(settings.redemption_rate)
            )
        });
        assumptions.push(format!(
            "The margin is {}. {rewards}. The programme's fixed costs are left out.",
            format_percent(margin)
        ));
    }
    assumptions
}

fn build_timeline_chart(study: &LiftStudy) -> Chart {
    let steps = || study.summary.visits_by_four_weeks.iter();
    let midpoint = |first: regulars_core::customer::Day| f64::from(first.0 + 14);
    Chart::new("Visits per customer", Axis::new_dates(), Axis::new_numeric("Visits in four weeks"))
        .with_line("Members", steps().map(|&(day, members, _)| (midpoint(day), members)))
        .with_line(
            "Similar customers",
            steps().map(|&(day, _, controls)| (midpoint(day), controls)),
        )
        .with_marker(study.settings.launch.0.into(), "Launch")
        .with_caption(
            "Counted, not modelled. Nobody new enters either group after the launch, so both lines \
             fall; the space between them is the evidence for a lift.",
        )
}

fn build_decomposition_chart(study: &LiftStudy) -> Chart {
    let overall = &study.effects.overall.effect;
    let names = ["In all", "Fewer lapses alone", "Faster visits alone"];
    let parts = [&overall.total, &overall.attrition_only, &overall.frequency_only];
    let bars = (0..).zip(parts).map(|(x, part)| (f64::from(x), part.lift, part.lift_interval));
    Chart::new(
        "Where the lift comes from",
        Axis::new_categorical("", names),
        Axis::new_percent("Lift"),
    )
    .with_bars("", bars)
    .with_caption(
        "With 95% intervals. The two parts compound, so they need not add up to the whole.",
    )
}

fn build_checks_table(study: &LiftStudy) -> ReportTable {
    let (overall, checks) = (&study.effects.overall, &study.checks);
    let placebo = format!("A pretended launch on {} (should be none)", checks.placebo_launch);
    let variants = [
        (placebo.as_str(), &checks.placebo),
        ("If keener people were likelier to sign up", &checks.hidden_selection),
        ("Two hidden kinds of customer in each segment", &checks.mixture),
        ("Later joiners dropped, as in the paper (overstates)", &checks.without_later_joiners),
    ];
    let skipped = variants.iter().filter_map(|(name, check)| match check {
        RobustnessCheck::Skipped { skipped } => Some(format!("{name}: not run, as {skipped}.")),
        RobustnessCheck::Done { .. } => None,
    });
    let note = skipped.collect::<Vec<_>>().join(" ");
    let mut table =
        ReportTable::new("The lift, measured in other ways", ["", "Lift", "95% interval"]);
    if !note.is_empty() {
        table = table.with_note(note);
    }
    let row = |name: &str, lift, bounds| {
        [name.into(), format_signed_percent(lift), format_interval(bounds, format_signed_percent)]
    };
    let uplift_row = |name: &str, uplift: &Uplift| row(name, uplift.lift, uplift.lift_interval);
    table
        .add_row(uplift_row("The answer: change in total value", &overall.effect.total))
        .set_last_row_bold(true);
    table.add_row(row(
        "Mean of the segments' lifts, as in the paper",
        overall.mean_segment_lift,
        overall.mean_segment_lift_interval,
    ));
    table.add_row(uplift_row(
        "Each segment at its own spend per visit",
        &overall.with_segment_spend,
    ));
    for (name, check) in variants {
        let missing = || [name.into(), MISSING.into(), MISSING.into()];
        table.add_row(check.overall().map_or_else(missing, |uplift| uplift_row(name, uplift)));
    }
    table
}

fn build_profit_table(study: &LiftStudy, profit: &Profit) -> ReportTable {
    let note = profit.break_even_lift.map_or("The rewards take the whole margin.".into(), |lift| {
        format!("It breaks even at a lift of {}.", format_percent(lift))
    });
    let title = format!("Profit per member over {}", format_horizon(study));
    let mut table = ReportTable::new(title, ["", "Amount", "95% interval"]).with_note(note);
    let rows = [
        ("Without the programme", profit.without),
        ("Cost of rewards", profit.reward_cost),
        ("Change in profit", profit.change),
    ];
    for (name, amount) in rows {
        let bounds = format_interval(amount.interval, |end| format_number(end, 2));
        table.add_row([name.into(), format_number(amount.estimate, 2), bounds]);
    }
    table.set_last_row_bold(true);
    table
}
