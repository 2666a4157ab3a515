//! The report section on the Pareto/NBD fit.

use regulars_core::analysis::backtest::ParetoFit;
use statrs::distribution::{ContinuousCDF, Gamma};

use super::forecasts::build_repeat_visits_axis;
use crate::report::format::format_number;
use crate::report::{Axis, Chart, Document, ReportTable};

const WEEKS_PER_YEAR: f64 = 365.25 / 7.0;

pub(super) fn add_pareto_fit(document: &mut Document, fit: &ParetoFit) {
    let ParetoFit { r, alpha, s, beta, .. } = *fit;
    let header = ["r", "alpha", "s", "beta", "visit rate", "dropout rate", "log-likelihood"];
    let mut table = ReportTable::new("", header).label_columns(0).with_note("Time is in weeks.");
    let parameters = [r, alpha, s, beta, r / alpha, s / beta].map(|value| match value {
        1e-3..1e6 => format_number(value, 4),
        _ => format!("{value:.2e}"),
    });
    table.add_row(parameters.into_iter().chain([format_number(fit.log_likelihood, 2)]));
    document.add_heading("The Pareto/NBD fit").add_table(table);
    if s / beta * WEEKS_PER_YEAR < 0.01 {
        document.add_paragraph(
            "Pareto/NBD finds next to no dropout here and calls everyone alive. Its forecast of \
             visits may still serve, but its dormancy does not.",
        );
    }
    let counts = |counts: [f64; 8]| (0..).map(f64::from).zip(counts);
    document
        .add_chart(build_rate_histogram(
            "Distribution of the visit rate",
            "visits a year",
            r,
            alpha,
        ))
        .add_chart(build_rate_histogram(
            "Distribution of the dropout rate",
            "dropout rate a year",
            s,
            beta,
        ))
        .add_chart(
            Chart::new(
                "Customers by repeat visits",
                build_repeat_visits_axis(),
                Axis::new_numeric("customers"),
            )
            .with_bars("actual", counts(fit.actual_customers.map(|count| count as f64)))
            .with_bars("pareto-nbd", counts(fit.expected_customers))
            .with_full_width(),
        );
}

/// Plots a gamma distribution as a histogram, because its density is infinite at zero when `shape`
/// is below 1.
fn build_rate_histogram(title: &str, unit: &str, shape: f64, rate_per_week: f64) -> Chart {
    const BIN_COUNT: i32 = 24;
    let chart = Chart::new(title, Axis::new_numeric(unit), Axis::new_percent("customers"));
    let rate = rate_per_week / WEEKS_PER_YEAR;
    let Ok(gamma) = Gamma::new(shape, rate) else { return chart };
    let width = ((shape + 3.0 * shape.sqrt()) / rate).max(0.1) / f64::from(BIN_COUNT);
    let bin = |index: f64| {
        ((index + 0.5) * width, gamma.cdf((index + 1.0) * width) - gamma.cdf(index * width))
    };
    chart.with_bars("", (0..BIN_COUNT).map(f64::from).map(bin))
}
