//! The text of one field of a score.
//!
//! Decimals are rounded to a fixed-point integer and formatted by `itoa`. A shortest-representation
//! float formatter would write small probabilities with an exponent.

use std::cell::Cell;

use regulars_core::customer::{Day, Money};
use regulars_core::engine::round_to_fixed_point;

/// The value of one field, by how it is formatted.
#[derive(Clone, Copy, Debug)]
pub enum ScoreField<'a> {
    /// Text from the input, which may need escaping.
    Text(&'a str),
    /// An enum variant's name or a hash, which never needs escaping.
    Identifier(&'a str),
    Day(Day),
    Count(u32),
    /// An integer in units of 0.0001.
    FourDecimals(i64),
    /// An integer in units of 0.000001.
    SixDecimals(i64),
    /// A missing value, NaN or an infinity.
    Null,
}

impl ScoreField<'_> {
    #[inline(always)]
    pub fn from_money(money: Money) -> Self {
        ScoreField::FourDecimals(money.0)
    }

    /// Rounds a forecast amount of money.
    #[inline(always)]
    pub fn from_amount(amount: f64) -> Self {
        round_to_fixed_point::<4>(amount).map_or(ScoreField::Null, ScoreField::FourDecimals)
    }

    /// Rounds a probability or an expected count.
    #[inline(always)]
    pub fn from_rate(rate: f64) -> Self {
        round_to_fixed_point::<6>(rate).map_or(ScoreField::Null, ScoreField::SixDecimals)
    }

    /// Appends the value without quotes or escaping. `Null` appends nothing.
    #[inline(always)]
    pub fn write_unquoted(self, output: &mut Vec<u8>) {
        match self {
            ScoreField::Text(text) | ScoreField::Identifier(text) => {
                output.extend_from_slice(text.as_bytes());
            }
            ScoreField::Day(day) => output.extend_from_slice(&get_date_text(day)),
            ScoreField::Count(count) => write_integer(count.into(), output),
            ScoreField::FourDecimals(scaled) => write_decimal::<4>(scaled, output),
            ScoreField::SixDecimals(scaled) => write_decimal::<6>(scaled, output),
            ScoreField::Null => {}
        }
    }

    /// Appends the value as JSON.
    #[inline(always)]
    pub fn write_json(self, output: &mut Vec<u8>) {
        match self {
            ScoreField::Text(text) => {
                serde_json::to_writer(output, text).expect("writing to a Vec cannot fail");
            }
            ScoreField::Null => output.extend_from_slice(b"null"),
            ScoreField::Identifier(_) | ScoreField::Day(_) => {
                output.push(b'"');
                self.write_unquoted(output);
                output.push(b'"');
            }
            _ => self.write_unquoted(output),
        }
    }
}

/// A date as `YYYY-MM-DD`.
type DateText = [u8; 10];

/// Formats `day` through a direct-mapped cache. A score has four dates, and nearly all dates are
/// within a few years of each other.
#[inline(always)]
fn get_date_text(day: Day) -> DateText {
    const CACHE_SIZE: usize = 1_024;
    thread_local! {
        static CACHE: [Cell<Option<(Day, DateText)>>; CACHE_SIZE] =
            const { [const { Cell::new(None) }; CACHE_SIZE] };
    }
    CACHE.with(|cache| {
        let entry = &cache[day.0 as usize % CACHE_SIZE];
        match entry.get() {
            Some((cached_day, text)) if cached_day == day => text,
            _ => {
                let text = format_date(day);
                entry.set(Some((day, text)));
                text
            }
        }
    })
}

#[cold]
fn format_date(day: Day) -> DateText {
    let mut text = DateText::default();
    let printer = jiff::fmt::temporal::DateTimePrinter::new();
    printer
        .print_date(&day.date(), jiff::fmt::StdIoWrite(text.as_mut_slice()))
        .expect("a score's dates have four-digit years");
    text
}

/// Appends `scaled / 10^DECIMALS`, without trailing zeros after the second decimal.
#[inline(always)]
fn write_decimal<const DECIMALS: usize>(scaled: i64, output: &mut Vec<u8>) {
    let one = 10_u32.pow(DECIMALS as u32);
    if scaled < 0 {
        output.push(b'-');
    }
    write_integer(scaled.unsigned_abs() / u64::from(one), output);
    // Adding `one` keeps the fraction's leading zeros. The extra leading digit is skipped.
    let fraction = (scaled.unsigned_abs() % u64::from(one)) as u32;
    let mut buffer = itoa::Buffer::new();
    let digits = &buffer.format(one + fraction).as_bytes()[1..=DECIMALS];
    let zero_count = (1..=DECIMALS as u32 - 2)
        .filter(|&exponent| fraction.is_multiple_of(10_u32.pow(exponent)))
        .count();
    output.push(b'.');
    output.extend_from_slice(digits);
    output.truncate(output.len() - zero_count);
}

#[inline(always)]
fn write_integer(value: u64, output: &mut Vec<u8>) {
    // Most counts, and the integer part of every probability, have one digit.
    match value {
        ..10 => output.push(b'0' + value as u8),
        _ => output.extend_from_slice(itoa::Buffer::new().format(value).as_bytes()),
    }
}
