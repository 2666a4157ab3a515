//! Chart axes: ranges, tick positions and tick labels.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};
use plotters::coord::types::RangedCoordf64;
use regulars_core::customer::Day;

use crate::report::format;

#[derive(Clone, Debug)]
pub struct Axis {
    pub(super) title: String,
    unit: AxisUnit,
    includes_zero: bool,
}

#[derive(Clone, Debug)]
enum AxisUnit {
    Number,
    Percent,
    Dates,
    Categories(Vec<String>),
}

impl Axis {
    pub fn new_numeric(title: impl Into<String>) -> Axis {
        Axis { title: title.into(), unit: AxisUnit::Number, includes_zero: true }
    }

    /// The value 0.25 is labelled 25%.
    pub fn new_percent(title: impl Into<String>) -> Axis {
        Axis { title: title.into(), unit: AxisUnit::Percent, includes_zero: true }
    }

    /// Values are [`Day`] numbers.
    pub fn new_dates() -> Axis {
        Axis { title: String::new(), unit: AxisUnit::Dates, includes_zero: false }
    }

    /// Values are indexes into `names`.
    pub fn new_categorical(
        title: impl Into<String>,
        names: impl IntoIterator<Item = impl Into<String>>,
    ) -> Axis {
        let unit = AxisUnit::Categories(names.into_iter().map(Into::into).collect());
        Axis { title: title.into(), unit, includes_zero: false }
    }

    /// Limits the range to the data. By default, numeric and percent axes include zero.
    pub fn without_zero(mut self) -> Axis {
        self.includes_zero = false;
        self
    }

    /// Builds a scale that spans `values` and has at most `max_ticks` ticks.
    pub(super) fn build_scale(
        &self,
        values: impl Iterator<Item = f64>,
        max_ticks: usize,
    ) -> AxisScale {
        let values = values.chain(self.includes_zero.then_some(0.0));
        let bounds = values.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let (low, high) = bounds.unwrap_or_default();
        let magnitude = high.abs().max(1.0);
        let high =
            if high - low > 1e-9 * magnitude { high } else { low + (magnitude * 1e-3).max(1.0) };
        match &self.unit {
            AxisUnit::Number => build_numeric_scale(low..high, max_ticks, 1.0, ""),
            AxisUnit::Percent => build_numeric_scale(low..high, max_ticks, 100.0, "%"),
            AxisUnit::Dates => build_date_scale(low..high, max_ticks),
            AxisUnit::Categories(names) => {
                let max_name_length =
                    names.iter().map(|name| name.chars().count()).max().unwrap_or(0);
                // The space for one numeric tick label is about nine characters.
                let stride = (names.len() * (max_name_length + 1)).div_ceil(max_ticks * 9).max(1);
                let ticks = names.iter().enumerate().step_by(stride);
                AxisScale {
                    range: -0.5..names.len().max(1) as f64 - 0.5,
                    ticks: ticks.map(|(index, name)| (index as f64, name.clone())).collect(),
                }
            }
        }
    }
}

fn build_numeric_scale(data: Range<f64>, max_ticks: usize, factor: f64, suffix: &str) -> AxisScale {
    let margin = (data.end - data.start) * 0.04;
    let add_margin = |end: f64, offset: f64| if end == 0.0 { 0.0 } else { end + offset };
    let range = add_margin(data.start, -margin)..add_margin(data.end, margin);
    let ticks = RangedCoordf64::from(range.clone()).key_points(max_ticks);
    let step = if let [first, second, ..] = ticks[..] { second - first } else { margin };
    let (factor, suffix) = match step * factor {
        1e8.. => (1e-9, "bn"),
        1e5.. => (1e-6, "M"),
        1e4.. => (1e-3, "k"),
        _ => (factor, suffix),
    };
    let decimals = (-(step * factor).log10() - 1e-6).ceil().max(0.0) as usize;
    let label = |tick: f64| match tick {
        0.0 if factor <= 1.0 => "0".into(),
        _ => format::format_number(tick * factor, decimals) + suffix,
    };
    AxisScale { range, ticks: ticks.into_iter().map(|tick| (tick, label(tick))).collect() }
}

/// Puts ticks on the first day of each month, or on Mondays if that gives fewer than three ticks.
fn build_date_scale(range: Range<f64>, max_ticks: usize) -> AxisScale {
    let days = Day(range.start.ceil() as i32).iter_through(Day(range.end as i32));
    let months: Vec<Day> = days.clone().filter(|day| day.date().day() == 1).collect();
    let (candidates, pattern) = match months.len() {
        3.. => (months, "%b %Y"),
        _ => (days.filter(|day| day.weekday() == 0).collect(), "%-d %b %Y"),
    };
    let ticks = candidates.iter().step_by(candidates.len().div_ceil(max_ticks).max(1));
    let ticks = ticks.map(|day| (f64::from(day.0), day.date().strftime(pattern).to_string()));
    AxisScale { range, ticks: ticks.collect() }
}

#[derive(Clone)]
pub(super) struct AxisScale {
    range: Range<f64>,
    ticks: Vec<(f64, String)>,
}

impl Ranged for AxisScale {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, pixels: (i32, i32)) -> i32 {
        RangedCoordf64::from(self.range()).map(value, pixels)
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let is_major = !hint.weight().allow_light_points();
        self.ticks.iter().filter(|_| is_major).map(|tick| tick.0).collect()
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl ValueFormatter<f64> for AxisScale {
    fn format_ext(&self, value: &f64) -> String {
        self.ticks.iter().find(|tick| tick.0 == *value).map_or(String::new(), |tick| tick.1.clone())
    }
}
