//! Deadlines as people spell them. Nothing is guessed, since a wrong guess would delete data early.

use anyhow::{Context, Result, bail, ensure};
use jiff::{
    Timestamp,
    civil::{Date, Time},
    fmt::{strtime::BrokenDownTime, temporal::DateTimeParser},
    tz::TimeZone,
};

const EXPECTED: &str = "expected epoch time, never, or a date such as 2030-01-31 14:00:00Z";
/// The longer of two that start alike comes first.
const TIME_FORMATS: [&str; 4] = ["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Order {
    /// Day, month, year
    Dmy,
    /// Month, day, year
    Mdy,
}

pub fn parse_zone(text: &str) -> Result<TimeZone> {
    let upper = text.to_ascii_uppercase();
    let offset = ["UTC", "GMT", "Z"].iter().find_map(|word| upper.strip_prefix(word)).unwrap_or(&upper);
    if offset.is_empty() {
        return Ok(TimeZone::UTC);
    }
    // An abbreviation is no use: CST is three zones.
    let name = if offset.starts_with(['+', '-']) { Some(offset) } else { text.contains('/').then_some(text) };
    name.and_then(|name| DateTimeParser::new().parse_time_zone(name).ok()).with_context(|| {
        format!("the time zone {text:?} is unknown or ambiguous: write UTC, +02:00 or Europe/Berlin, say")
    })
}

/// A date without a time means the midnight that begins it.
pub fn epoch_millis(cell: &str, order: Option<Order>, usual_zone: Option<&TimeZone>) -> Result<i64> {
    if let Ok(exact) = cell.parse::<Timestamp>() {
        return Ok(exact.as_millisecond());
    }
    // Spreadsheets put a no-break space before AM and PM.
    let cell = cell.replace(char::is_whitespace, " ");
    let (date, (time, zone)) = match cell.split_once(':') {
        Some((to_hour, _)) => {
            let date = to_hour.trim_end_matches(|c: char| c.is_ascii_digit());
            (date.strip_suffix('T').unwrap_or(date), read_time(&cell[date.len()..]).context(EXPECTED)?)
        }
        None => (cell.as_str(), (Time::midnight(), "")),
    };
    let local = read_date(date, order)?.to_datetime(time);
    let zone = match zone {
        "" => usual_zone.cloned().context("it names no time zone: give one, such as --time-zone UTC")?,
        named => parse_zone(named)?,
    };
    let moment = zone.to_ambiguous_timestamp(local).unambiguous().ok();
    Ok(moment
        .context("clocks changed then, so it came twice or not at all: write its offset")?
        .as_millisecond())
}

/// The time at the start of `text`, and what follows it.
fn read_time(text: &str) -> Option<(Time, &str)> {
    TIME_FORMATS.iter().find_map(|format| {
        let (parsed, length) = BrokenDownTime::parse_prefix(format, text).ok()?;
        let rest = &text[length..];
        // America/New_York does not start with AM.
        let splits_a_word = format.ends_with("%p") && rest.starts_with(char::is_alphabetic);
        Some((parsed.to_time().ok().filter(|_| !splits_a_word)?, rest.trim()))
    })
}

fn read_date(text: &str, order: Option<Order>) -> Result<Date> {
    let named = |formats: [&str; 2], word: &str| {
        formats.iter().find_map(|format| BrokenDownTime::parse(format, word).ok())
    };
    let month_named = |word: &str| {
        named(["%B", "%b"], if word.eq_ignore_ascii_case("sept") { "sep" } else { word })?.month()
    };
    let number = |word: &str| {
        ["st", "nd", "rd", "th", ""].iter().find_map(|end| word.strip_suffix(end)?.parse::<i8>().ok())
    };

    let is_filler = |word: &str| word.is_empty() || word == "at" || named(["%A", "%a"], word).is_some();
    let words: Vec<_> =
        text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !is_filler(word)).collect();
    let (year, first, second, order) = match words[..] {
        [year, month, day] if year.len() == 4 && year.parse::<i16>().is_ok() => {
            (year, month, day, Some(Order::Mdy))
        }
        [first, second, year] => (year, first, second, order),
        _ => bail!(EXPECTED),
    };
    let (month, day) = match (month_named(first), month_named(second), number(first), number(second)) {
        (Some(month), _, _, Some(day)) | (_, Some(month), Some(day), _) => (month, day),
        (_, _, Some(first), Some(second)) => match order {
            Some(Order::Mdy) => (first, second),
            Some(Order::Dmy) => (second, first),
            None if first > 12 || second > 12 || first == second => (first.min(second), first.max(second)),
            None => bail!("either the day or the month could come first: give --date-order dmy or mdy"),
        },
        _ => bail!(EXPECTED),
    };
    ensure!(year.len() == 4, "the year must have four digits");
    Date::new(year.parse().ok().context(EXPECTED)?, month, day).ok().context("there is no such day")
}
