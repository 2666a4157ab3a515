//! Calendar days, durations in days, and the time zone that maps timestamps to days.

use std::fmt;
use std::ops::{Add, Range, Sub};
use std::str::FromStr;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Milliseconds since the Unix epoch.
pub type Millis = i64;

const MS_PER_DAY: i64 = 86_400_000;
const EPOCH: Date = Date::constant(1970, 1, 1);

/// A business day, counted from 1970-01-01. Written as an ISO date in text formats.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Day(pub i32);

/// Why a date or timestamp cannot be converted to a [`Day`].
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum DayError {
    /// The date is outside `Day::MIN..=Day::MAX`.
    #[error("the date is outside {} to {}", Day::MIN, Day::MAX)]
    OutOfRange,
    /// This text is not an ISO 8601 date.
    #[error("{0:?} is not a date such as 2026-03-14")]
    NotADate(String),
}

impl Day {
    /// The earliest day that a ledger can store, 1970-01-01.
    pub const MIN: Day = Day(0);
    /// The latest day that a ledger can store. A ledger row holds the day as a `u16`.
    pub const MAX: Day = Day(u16::MAX as i32);

    /// Converts a civil date, which must be in `Day::MIN..=Day::MAX`.
    pub fn from_date(date: Date) -> Result<Day, DayError> {
        let day = Day((date.duration_since(EPOCH).as_hours() / 24) as i32);
        (Day::MIN..=Day::MAX).contains(&day).then_some(day).ok_or(DayError::OutOfRange)
    }

    /// Returns the civil date.
    pub fn date(self) -> Date {
        EPOCH.saturating_add(jiff::SignedDuration::from_hours(i64::from(self.0) * 24))
    }

    /// Returns the day of the week, from 0 for Monday to 6 for Sunday.
    pub fn weekday(self) -> usize {
        (self.0 + 3).rem_euclid(7) as usize
    }

    /// Iterates from this day to `last`, inclusive.
    pub fn iter_through(self, last: Day) -> impl DoubleEndedIterator<Item = Day> + Clone {
        (self.0..=last.0).map(Day)
    }
}

impl Add<i32> for Day {
    type Output = Day;
    fn add(self, days: i32) -> Day {
        Day(self.0 + days)
    }
}

impl Sub<i32> for Day {
    type Output = Day;
    fn sub(self, days: i32) -> Day {
        Day(self.0 - days)
    }
}

impl Sub for Day {
    type Output = i32;
    fn sub(self, earlier: Day) -> i32 {
        self.0 - earlier.0
    }
}

impl fmt::Display for Day {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.date(), f)
    }
}

impl fmt::Debug for Day {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Day {
    type Err = DayError;
    fn from_str(text: &str) -> Result<Day, DayError> {
        Day::from_date(text.parse().map_err(|_| DayError::NotADate(text.into()))?)
    }
}

impl Serialize for Day {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_str(self)
        } else {
            serializer.serialize_i32(self.0)
        }
    }
}

impl<'de> Deserialize<'de> for Day {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Day, D::Error> {
        if deserializer.is_human_readable() {
            String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
        } else {
            i32::deserialize(deserializer).map(Day)
        }
    }
}

/// A duration in whole days, written as `30d` or `52w`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Days(pub i32);

impl Days {
    const MAX_DAYS: u32 = 36_525;
}

/// Text that is not a valid [`Days`].
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0:?} is not a duration such as 30d or 52w, of at most 100 years")]
pub struct ParseDaysError(String);

impl FromStr for Days {
    type Err = ParseDaysError;
    fn from_str(text: &str) -> Result<Days, ParseDaysError> {
        let parse_with_unit =
            |unit, days: u32| text.strip_suffix(unit)?.parse::<u32>().ok()?.checked_mul(days);
        match parse_with_unit('d', 1).or_else(|| parse_with_unit('w', 7)) {
            Some(days) if days <= Days::MAX_DAYS => Ok(Days(days as i32)),
            _ => Err(ParseDaysError(text.into())),
        }
    }
}

impl TryFrom<String> for Days {
    type Error = ParseDaysError;
    fn try_from(text: String) -> Result<Days, ParseDaysError> {
        text.parse()
    }
}

impl fmt::Display for Days {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}d", self.0)
    }
}

impl From<Days> for String {
    fn from(days: Days) -> String {
        days.to_string()
    }
}

/// The time zone that defines where the business's days start and end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct BusinessZone(TimeZone);

impl BusinessZone {
    /// Returns the underlying time zone.
    pub fn time_zone(&self) -> &TimeZone {
        &self.0
    }

    /// Returns the business day that contains `instant`.
    pub fn to_day(&self, instant: Millis) -> Result<Day, DayError> {
        let timestamp = Timestamp::from_millisecond(instant).map_err(|_| DayError::OutOfRange)?;
        let local_ms = instant + i64::from(self.0.to_offset(timestamp).seconds()) * 1000;
        u16::try_from(local_ms.div_euclid(MS_PER_DAY))
            .map(|day| Day(day.into()))
            .map_err(|_| DayError::OutOfRange)
    }

    /// Returns the half-open range of timestamps that belong to `day`.
    pub fn to_time_range(&self, day: Day) -> Range<Millis> {
        let start_of_day = |day: Day| {
            let midnight = day.date().to_zoned_datetime(self.0.clone());
            midnight.map_or(Millis::MAX, |zoned| zoned.timestamp().as_millisecond())
        };
        start_of_day(day)..start_of_day(day + 1)
    }
}

impl Default for BusinessZone {
    fn default() -> Self {
        BusinessZone(TimeZone::UTC)
    }
}

/// A name that is not in the IANA time zone database.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0:?} is not a time zone such as Europe/London")]
pub struct ParseZoneError(String);

impl FromStr for BusinessZone {
    type Err = ParseZoneError;
    fn from_str(name: &str) -> Result<Self, ParseZoneError> {
        TimeZone::get(name).map(BusinessZone).map_err(|_| ParseZoneError(name.into()))
    }
}

impl TryFrom<String> for BusinessZone {
    type Error = ParseZoneError;
    fn try_from(name: String) -> Result<Self, ParseZoneError> {
        name.parse()
    }
}

impl fmt::Display for BusinessZone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.iana_name().unwrap_or("UTC"))
    }
}

impl From<BusinessZone> for String {
    fn from(zone: BusinessZone) -> String {
        zone.to_string()
    }
}
