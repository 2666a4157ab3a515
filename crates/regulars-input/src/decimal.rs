//! Conversions to and from [`Decimal`], so that no amount or epoch count passes through a float.
//!
//! A number outside the range of `Decimal` is still valid input. It saturates, and is then reported
//! as out of range, not as malformed.

use std::num::IntErrorKind;

use compact_str::format_compact;
use regulars_core::customer::Money;
use rust_decimal::{Decimal, RoundingStrategy};

/// Any number of this many characters fits in a `Decimal`.
const MAX_EXACT_LENGTH: usize = 28;
/// Any integer of this many digits fits in an `i128`.
const MAX_MANTISSA_DIGITS: usize = 38;
const MONEY_SCALE: u32 = Money::PER_UNIT.ilog10();

/// Parses a number such as `-12.50`, `.5` or `1.2e3`.
#[inline]
pub fn parse_decimal(text: &str) -> Option<Decimal> {
    // `Decimal` would also accept underscores, and allocates an error for any other character.
    match text.bytes().find(|byte| !matches!(byte, b'0'..=b'9' | b'.' | b'-' | b'+')) {
        None if text.len() <= MAX_EXACT_LENGTH => Decimal::from_str_exact(text).ok(),
        None | Some(b'e' | b'E') => parse_saturating(text),
        Some(_) => None,
    }
}

/// Parses a number that has an exponent or too many digits for `Decimal`.
fn parse_saturating(text: &str) -> Option<Decimal> {
    let (significand, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (integer, fraction) = significand.split_once('.').unwrap_or((significand, ""));
    if !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let integer_digit_count = integer.trim_start_matches(['+', '-', '0']).len();
    let max_fraction_digits = MAX_MANTISSA_DIGITS.saturating_sub(integer_digit_count);
    let fraction = &fraction[..fraction.len().min(max_fraction_digits)];
    let scale = fraction.len() as i32 - i32::from(exponent.parse::<i16>().ok()?);
    match format_compact!("{integer}{fraction}").parse::<i128>() {
        Ok(mantissa) => Some(from_mantissa(mantissa, scale)),
        Err(error) if *error.kind() == IntErrorKind::PosOverflow => Some(Decimal::MAX),
        Err(error) if *error.kind() == IntErrorKind::NegOverflow => Some(Decimal::MIN),
        Err(_) => None,
    }
}

/// Returns `mantissa` divided by ten to the `scale`. It drops excess decimals, and saturates.
#[inline]
pub fn from_mantissa(mut mantissa: i128, mut scale: i32) -> Decimal {
    if scale < 0 {
        mantissa = mantissa.saturating_mul(10_i128.saturating_pow(scale.unsigned_abs()));
        scale = 0;
    }
    loop {
        match Decimal::try_from_i128_with_scale(mantissa, scale as u32) {
            Ok(number) => return number,
            Err(_) if mantissa == 0 => return Decimal::ZERO,
            Err(_) if scale > 0 => (mantissa, scale) = (mantissa / 10, scale - 1),
            Err(_) => return if mantissa < 0 { Decimal::MIN } else { Decimal::MAX },
        }
    }
}

/// Decodes the big-endian two's complement mantissa of a Kafka Connect or Parquet decimal.
pub fn decode_binary_mantissa(bytes: &[u8]) -> Option<i128> {
    let (&first, rest) = bytes.split_first()?;
    rest.iter().try_fold(i128::from(first as i8), |mantissa, &byte| {
        Some(mantissa.checked_mul(256)? + i128::from(byte))
    })
}

/// Returns `number` times ten to the `power`, truncated, or `None` if that overflows.
#[inline]
pub fn to_scaled_integer(number: Decimal, power: i32) -> Option<i64> {
    let (mantissa, exponent) = (number.mantissa(), power - number.scale() as i32);
    let factor = 10_i128.saturating_pow(exponent.unsigned_abs());
    let integer = if exponent < 0 { mantissa / factor } else { mantissa.checked_mul(factor)? };
    integer.try_into().ok()
}

/// Rounds half away from zero. `minor_unit_digits` is 2 if `number` counts cents. Returns `None`
/// beyond [`Money::MAX_AMOUNT`].
#[inline]
pub fn to_money(number: Decimal, minor_unit_digits: u8) -> Option<Money> {
    let scale = number.scale() as i32 + i32::from(minor_unit_digits) - MONEY_SCALE as i32;
    let mut scaled = from_mantissa(number.mantissa(), scale);
    if scale > 0 {
        scaled = scaled.round_dp_with_strategy(0, RoundingStrategy::MidpointAwayFromZero);
    }
    let mantissa = scaled.mantissa();
    (mantissa.abs() <= Money::MAX_AMOUNT.0.into()).then_some(Money(mantissa as i64))
}
