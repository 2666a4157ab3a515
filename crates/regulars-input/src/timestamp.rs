//! Timestamp parsing, and conversion to a business day.

use std::fmt;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use regulars_core::customer::{BusinessZone, Day, Millis};
use rust_decimal::Decimal;
use serde::Deserialize;

use crate::decimal::{parse_decimal, to_scaled_integer};

const MS_PER_DAY: i64 = 86_400_000;

/// A timestamp with or without a UTC offset, in milliseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ParsedTimestamp {
    /// The source gave an offset or an epoch count.
    Instant(Millis),
    /// A civil time in the business's time zone, encoded as if it were UTC.
    Local(Millis),
}

/// The unit of a numeric timestamp, which counts from 1970-01-01.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TimeUnit {
    /// Days, which are dates in the business's time zone.
    Days,
    /// Seconds.
    Seconds,
    /// Milliseconds.
    Milliseconds,
    /// Microseconds.
    Microseconds,
    /// Nanoseconds.
    Nanoseconds,
}

impl ParsedTimestamp {
    /// Parses ISO 8601 text or an epoch count. The unit is inferred if `unit` is `None`.
    #[inline]
    pub fn parse(text: &str, unit: Option<TimeUnit>) -> Option<ParsedTimestamp> {
        if let Some(timestamp) = ParsedTimestamp::parse_iso8601_fast(text.as_bytes()) {
            return Some(timestamp);
        }
        match unit {
            Some(unit) => match parse_decimal(text) {
                Some(count) => Some(ParsedTimestamp::from_epoch_count(count, unit)),
                None => ParsedTimestamp::parse_iso8601(text),
            },
            None => ParsedTimestamp::parse_iso8601(text)
                .or_else(|| ParsedTimestamp::infer_epoch_unit(parse_decimal(text)?)),
        }
    }

    /// Fast path for `YYYY-MM-DD`, optionally followed by `Thh:mm:ss`, `.sss` and `Z`. The general
    /// parser would take a fifth of a record's decoding time.
    #[inline]
    fn parse_iso8601_fast(text: &[u8]) -> Option<ParsedTimestamp> {
        let parse_digits = |digits: &[u8]| {
            let append_digit = |sum, &digit: &u8| {
                digit.is_ascii_digit().then(|| sum * 10 + i16::from(digit - b'0'))
            };
            digits.iter().try_fold(0, append_digit)
        };
        let (date @ [.., b'-', _, _, b'-', _, _], rest) = text.split_first_chunk::<10>()? else {
            return None;
        };
        let (month, day) = (parse_digits(&date[5..7])? as i8, parse_digits(&date[8..])? as i8);
        let day = Day::from_date(Date::new(parse_digits(&date[..4])?, month, day).ok()?).ok()?;
        let (time, rest) = match rest.split_first_chunk::<9>() {
            Some((time @ [b'T' | b' ', _, _, b':', _, _, b':', _, _], rest)) => (time, rest),
            _ => return rest.is_empty().then(|| ParsedTimestamp::from_epoch_days(day.0.into())),
        };
        let (millisecond, rest) = match rest.split_first_chunk::<4>() {
            Some(([b'.', digits @ ..], rest)) => (parse_digits(digits)?, rest),
            _ => (0, rest),
        };
        let (hour, minute, second) =
            (parse_digits(&time[1..3])?, parse_digits(&time[4..6])?, parse_digits(&time[7..])?);
        let seconds = (i64::from(hour) * 60 + i64::from(minute)) * 60 + i64::from(second);
        let millis = i64::from(day.0) * MS_PER_DAY + seconds * 1000 + i64::from(millisecond);
        match rest {
            _ if hour > 23 || minute > 59 || second > 59 => None,
            b"Z" => Some(ParsedTimestamp::Instant(millis)),
            b"" => Some(ParsedTimestamp::Local(millis)),
            _ => None,
        }
    }

    fn parse_iso8601(text: &str) -> Option<ParsedTimestamp> {
        let pieces = Pieces::parse(text).ok()?;
        let datetime = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        match pieces.to_numeric_offset() {
            None if pieces.time_zone_annotation().is_some() => {
                let instant = pieces.to_time_zone().ok()??.to_timestamp(datetime).ok()?;
                Some(ParsedTimestamp::Instant(instant.as_millisecond()))
            }
            offset => Some(ParsedTimestamp::from_datetime(datetime, offset)),
        }
    }

    #[inline]
    pub fn from_datetime(datetime: DateTime, offset: Option<Offset>) -> ParsedTimestamp {
        let timestamp = offset.unwrap_or(Offset::UTC).to_timestamp(datetime);
        let millis = timestamp.map_or(Millis::MAX, Timestamp::as_millisecond);
        if offset.is_some() {
            ParsedTimestamp::Instant(millis)
        } else {
            ParsedTimestamp::Local(millis)
        }
    }

    pub fn from_epoch_days(epoch_days: i64) -> ParsedTimestamp {
        ParsedTimestamp::Local(epoch_days.saturating_mul(MS_PER_DAY))
    }

    fn from_epoch_count(epoch_count: Decimal, unit: TimeUnit) -> ParsedTimestamp {
        let scaled = |power| to_scaled_integer(epoch_count, power).unwrap_or(Millis::MAX);
        match unit {
            TimeUnit::Days => ParsedTimestamp::from_epoch_days(scaled(0)),
            TimeUnit::Seconds => ParsedTimestamp::Instant(scaled(3)),
            TimeUnit::Milliseconds => ParsedTimestamp::Instant(scaled(0)),
            TimeUnit::Microseconds => ParsedTimestamp::Instant(scaled(-3)),
            TimeUnit::Nanoseconds => ParsedTimestamp::Instant(scaled(-6)),
        }
    }

    /// Units differ by a factor of 1,000, so at most one of them puts `count` between 1990 and 2100.
    fn infer_epoch_unit(count: Decimal) -> Option<ParsedTimestamp> {
        [3, 0, -3, -6]
            .into_iter()
            .filter_map(|power| to_scaled_integer(count, power))
            .find(|millis| (631_152_000_000..4_102_444_800_000).contains(millis))
            .map(ParsedTimestamp::Instant)
    }

    /// Returns the instant and its business day, or `None` outside the range that a ledger stores.
    #[inline]
    pub fn resolve_in_zone(self, zone: &BusinessZone) -> Option<(Millis, Day)> {
        match self {
            ParsedTimestamp::Instant(timestamp) => Some((timestamp, zone.to_day(timestamp).ok()?)),
            ParsedTimestamp::Local(local_ms) => {
                let day = u16::try_from(local_ms.div_euclid(MS_PER_DAY)).ok()?;
                // A time in a daylight saving gap or fold keeps the date that the source gave.
                let timestamp = zone.time_zone().to_timestamp(to_civil_datetime(local_ms)?).ok()?;
                Some((timestamp.as_millisecond(), Day(day.into())))
            }
        }
    }
}

fn to_civil_datetime(millis: Millis) -> Option<DateTime> {
    Some(Offset::UTC.to_datetime(Timestamp::from_millisecond(millis).ok()?))
}

/// Formats as ISO 8601, with an offset only if the source gave one.
impl fmt::Display for ParsedTimestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (ParsedTimestamp::Instant(millis) | ParsedTimestamp::Local(millis)) = *self;
        let datetime = to_civil_datetime(millis).unwrap_or(DateTime::MAX);
        match self {
            ParsedTimestamp::Instant(_) => write!(f, "{datetime}Z"),
            ParsedTimestamp::Local(_) if millis % MS_PER_DAY == 0 => {
                write!(f, "{}", datetime.date())
            }
            ParsedTimestamp::Local(_) => write!(f, "{datetime}"),
        }
    }
}
