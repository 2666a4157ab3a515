//! Splits a localised date into its three numbers, its time of day and its UTC offset.
//!
//! This is hand-written because the order of day and month must be left open until the whole column
//! has been seen, and because `strptime` formats reject common input such as `Sept`, `GMT+1` and
//! `EDT`. `jiff` validates the resulting dates and times.

use jiff::civil::{Date, Time};
use jiff::tz::Offset;

use super::options::DateOrder;
use crate::timestamp::ParsedTimestamp;

/// A date's three numbers in source order, and its time.
pub struct DateTokens {
    pub parts: [i32; 3],
    /// Set if a month name or a leading four-digit year determines the order.
    pub order: Option<DateOrder>,
    time: Time,
    offset: Option<Offset>,
}

impl DateTokens {
    pub fn parse(text: &str) -> Option<DateTokens> {
        let (mut parts, mut count) = ([0; 3], 0);
        let (mut month_index, mut time, mut offset) = (None, None::<Time>, None);
        let mut rest = text;
        while let Some(next) = rest.chars().next() {
            let mut part = None;
            if next.is_ascii_digit() {
                let (number, after) = split_number(rest)?;
                if after.starts_with(':') && time.is_none() && number < 24 {
                    let (parsed_time, after) = parse_time_of_day(number, after)?;
                    (time, rest) = (Some(parsed_time), after);
                } else {
                    (part, rest) = (Some(number), after);
                }
            } else if next.is_ascii_alphabetic() {
                let end = rest.find(|c: char| !c.is_ascii_alphabetic() && c != '.');
                let (word, after) = rest.split_at(end.unwrap_or(rest.len()));
                rest = after;
                match DateWord::parse(word)? {
                    DateWord::Month(month) => (part, month_index) = (Some(month), Some(count)),
                    DateWord::Meridiem(added) => {
                        time = time?.with().hour(time?.hour() % 12 + added).build().ok();
                    }
                    DateWord::Zone(hours) => offset = Offset::from_hours(hours).ok(),
                    DateWord::Ignored => {}
                }
            } else if matches!(next, '+' | '-') && time.is_some() && count == 3 {
                // What follows an offset is only its name.
                (offset, rest) = (Some(parse_utc_offset(rest)?), "");
            } else if next.is_whitespace() || "/-.,:'年月日".contains(next) {
                rest = &rest[next.len_utf8()..];
            } else {
                return None;
            }
            if let Some(part) = part {
                *parts.get_mut(count)? = part;
                count += 1;
            }
        }
        let order = match month_index {
            _ if parts[0] > 999 => Some(DateOrder::Ymd),
            Some(0) => Some(DateOrder::Mdy),
            Some(1) => Some(DateOrder::Dmy),
            Some(_) => return None,
            None => None,
        };
        (count == 3).then_some(DateTokens { parts, order, time: time.unwrap_or_default(), offset })
    }

    pub fn to_date(&self, order: DateOrder) -> Option<Date> {
        let [year, month, day] = match (order, self.parts) {
            (DateOrder::Dmy, [day, month, year])
            | (DateOrder::Mdy, [month, day, year])
            | (DateOrder::Ymd, [year, month, day]) => [year, month, day],
        };
        let year = match year {
            0..70 => year + 2000,
            70..100 => year + 1900,
            _ => year,
        };
        Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok()
    }

    pub fn to_timestamp(&self, order: DateOrder) -> Option<ParsedTimestamp> {
        Some(ParsedTimestamp::from_datetime(
            self.to_date(order)?.to_datetime(self.time),
            self.offset,
        ))
    }
}

enum DateWord {
    Month(i32),
    /// The hours to add to a 12-hour time: 0 for AM, and 12 for PM.
    Meridiem(i8),
    Zone(i8),
    Ignored,
}

impl DateWord {
    #[rustfmt::skip]
    fn parse(word: &str) -> Option<DateWord> {
        const MONTHS: [&str; 12] = [
            "january", "february", "march", "april", "may", "june", "july", "august", "september",
            "october", "november", "december",
        ];
        const WEEKDAYS: [&str; 7] =
            ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
        let letters = word.chars().filter(|&c| c != '.').map(|c| c.to_ascii_lowercase());
        let word: compact_str::CompactString = letters.collect();
        let find_by_prefix = |names: &[&str]| {
            names.iter().position(|name| word.len() >= 3 && name.starts_with(&*word))
        };
        Some(match &*word {
            "am" => DateWord::Meridiem(0),
            "pm" => DateWord::Meridiem(12),
            // Abbreviations that several zones share, such as CST and IST, are rejected.
            "z" | "utc" | "gmt" => DateWord::Zone(0),
            "cet" => DateWord::Zone(1),
            "cest" => DateWord::Zone(2),
            "edt" => DateWord::Zone(-4),
            "est" => DateWord::Zone(-5),
            "pdt" => DateWord::Zone(-7),
            "pst" => DateWord::Zone(-8),
            "t" | "at" | "of" | "st" | "nd" | "rd" | "th" => DateWord::Ignored,
            _ if find_by_prefix(&WEEKDAYS).is_some() => DateWord::Ignored,
            _ => DateWord::Month(find_by_prefix(&MONTHS)? as i32 + 1),
        })
    }
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

fn split_number(text: &str) -> Option<(i32, &str)> {
    let (digits, rest) = split_digits(text);
    Some((digits.parse().ok()?, rest))
}

/// Reads what follows the hour: `:22`, `:22:05` or `:22:05.120`.
fn parse_time_of_day(hour: i32, text: &str) -> Option<(Time, &str)> {
    let (minute, rest) = split_number(&text[1..])?;
    let (second, rest) = rest.strip_prefix(':').map_or(Some((0, rest)), split_number)?;
    let (fraction, rest) = rest.strip_prefix(['.', ',']).map_or(("", rest), split_digits);
    let millis =
        fraction.bytes().chain(*b"000").take(3).fold(0, |n, d| n * 10 + i32::from(d - b'0'));
    let time =
        Time::new(hour as i8, minute.try_into().ok()?, second.try_into().ok()?, millis * 1_000_000);
    Some((time.ok()?, rest))
}

/// Reads `+1`, `-0500` or `+05:30`.
fn parse_utc_offset(text: &str) -> Option<Offset> {
    let (digits, rest) = split_digits(&text[1..]);
    let number: i32 = digits.parse().ok().filter(|_| digits.len() <= 4)?;
    let (hours, minutes) = match rest.strip_prefix(':') {
        Some(minutes) => (number, split_number(minutes)?.0),
        None if digits.len() > 2 => (number / 100, number % 100),
        None => (number, 0),
    };
    let sign = if text.starts_with('-') { -60 } else { 60 };
    (minutes < 60).then(|| Offset::from_seconds(sign * (hours * 60 + minutes)).ok())?
}
