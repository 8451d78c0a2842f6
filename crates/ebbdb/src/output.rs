//! What the commands print: text for people, or the server's reply for programs.

use std::{
    io::{self, Write},
    time::{Duration, UNIX_EPOCH},
};

use anyhow::Result;
use ebbdb_engine::Timestamp;
use serde_json::Value;

#[derive(clap::Args)]
pub struct Output {
    /// Print JSON instead
    #[arg(long, global = true)]
    pub json: bool,
}

impl Output {
    pub fn print(&self, reply: &Value, text: impl FnOnce() -> String) -> Result<()> {
        let shown = if self.json { format!("{reply:#}") } else { text() };
        Ok(writeln!(io::stdout(), "{}", shown.trim_end())?)
    }
}

/// Rows in aligned columns.
pub fn table<const COLUMNS: usize>(rows: impl IntoIterator<Item = [String; COLUMNS]>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; COLUMNS] = std::array::from_fn(width);
    let line = |row: &[String; COLUMNS]| {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        format!("{}\n", cells.join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}

/// As [`table`], under a row of titles.
pub fn titled<const COLUMNS: usize>(
    titles: [&str; COLUMNS],
    rows: impl IntoIterator<Item = [String; COLUMNS]>,
) -> String {
    table([titles.map(String::from)].into_iter().chain(rows))
}

/// A string of a reply, with anything that a terminal would obey spelt out.
pub fn text(value: &Value) -> String {
    harmless(value.as_str().unwrap_or_default())
}

pub fn harmless(text: &str) -> String {
    let is_obeyed = |symbol: char| {
        symbol.is_control() || matches!(symbol, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.chars()
        .map(|symbol| if is_obeyed(symbol) { symbol.escape_default().to_string() } else { symbol.into() })
        .collect()
}

pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// As in `1,234,567`.
pub fn count(value: &Value) -> String {
    indicatif::HumanCount(number(value)).to_string()
}

/// As in `1 item` and `2 items`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(count), if count == 1 { "" } else { "s" })
}

pub fn bytes(value: &Value) -> String {
    indicatif::HumanBytes(number(value)).to_string()
}

/// Epoch milliseconds as a date in UTC.
pub fn time(millis: &Value) -> String {
    Timestamp::from_millis(number(millis)).to_string().replace(".000Z", "Z")
}

/// As in `30d` or `1h 30m`. It leaves out months and years, whose lengths vary.
pub fn span(millis: u64) -> String {
    const DAY: u64 = 86_400_000;
    let rest = humantime::format_duration(Duration::from_millis(millis % DAY));
    match (millis / DAY, millis % DAY) {
        (0, _) => rest.to_string(),
        (days, 0) => format!("{days}d"),
        (days, _) => format!("{days}d {rest}"),
    }
}

/// A key in DynamoDB's JSON, as `name=value` for each attribute.
pub fn key(key: &Value) -> String {
    let attributes = key.as_object().into_iter().flatten().map(|(name, typed)| {
        let value = typed.as_object().and_then(|typed| typed.values().next()).unwrap_or(&Value::Null);
        format!("{}={}", harmless(name), text(value))
    });
    attributes.collect::<Vec<_>>().join(" ")
}

/// Reads a time such as `2027-01-31T12:00:00Z`, as epoch milliseconds.
pub fn parse_time(text: &str) -> Result<u64> {
    let time = humantime::parse_rfc3339(text)
        .map_err(|_| anyhow::anyhow!("expected a time in UTC, such as 2027-01-31T12:00:00Z"))?;
    Ok(time.duration_since(UNIX_EPOCH)?.as_millis().try_into()?)
}

/// Reads a span such as `2h`, as milliseconds.
pub fn parse_span(text: &str) -> Result<u64> {
    Ok(humantime::parse_duration(text)?.as_millis().try_into()?)
}
