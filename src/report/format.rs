//! Formats numbers for display. A missing or non-finite value is formatted as [`MISSING`].

pub const MISSING: &str = "–";

/// `1,234.50`
pub fn format_number(value: impl Into<Option<f64>>, decimals: usize) -> String {
    format_decimal(value.into(), decimals, "", "")
}

/// `+1,234.50`
pub fn format_signed(value: impl Into<Option<f64>>, decimals: usize) -> String {
    format_decimal(value.into(), decimals, "+", "")
}

/// `1,234`
pub fn format_count(value: usize) -> String {
    format_number(value as f64, 0)
}

/// Formats 0.253 as `25.3%`.
pub fn format_percent(share: impl Into<Option<f64>>) -> String {
    format_decimal(share.into().map(|share| share * 100.0), 1, "", "%")
}

/// Formats 0.253 as `+25.3%`.
pub fn format_signed_percent(share: impl Into<Option<f64>>) -> String {
    format_decimal(share.into().map(|share| share * 100.0), 1, "+", "%")
}

/// `+1.0% to +4.2%`, with each bound formatted by `format_bound`.
pub fn format_interval(
    bounds: impl Into<Option<[f64; 2]>>,
    format_bound: impl Fn(f64) -> String,
) -> String {
    bounds.into().map_or(MISSING.into(), |[low, high]| {
        format!("{} to {}", format_bound(low), format_bound(high))
    })
}

fn format_decimal(value: Option<f64>, decimals: usize, positive_sign: &str, unit: &str) -> String {
    let Some(value) = value.filter(|value| value.is_finite()) else { return MISSING.into() };
    let mut digits = format!("{:.decimals$}", value.abs());
    let rounds_to_zero = digits.bytes().all(|digit| matches!(digit, b'0' | b'.'));
    let integer_digit_count = digits.find('.').unwrap_or(digits.len());
    for position in (1..integer_digit_count).rev().skip(2).step_by(3) {
        digits.insert(position, ',');
    }
    let sign = match (rounds_to_zero, value < 0.0) {
        (true, _) => "",
        (false, true) => "-",
        (false, false) => positive_sign,
    };
    format!("{sign}{digits}{unit}")
}
