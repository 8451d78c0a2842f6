//! Figures and tables as they are printed.

use std::fmt::Display;
use std::time::Duration;

/// Prints a table's heading, after the blank line that Markdown needs before it.
pub fn print_heading(columns: &[impl Display]) {
    println!();
    print_row(columns);
    println!("|{}", "---|".repeat(columns.len()));
}

pub fn print_row(cells: &[impl Display]) {
    let cells: Vec<_> =
        cells.iter().map(|cell| cell.to_string().replace('|', "\\|").replace('\n', " ")).collect();
    println!("| {} |", cells.join(" | "));
}

/// A whole number with its thousands marked.
pub fn count(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

pub fn rate(per_second: f64) -> String {
    count(per_second.round() as u64)
}

pub fn time(duration: Duration) -> String {
    match duration.as_secs_f64() * 1000.0 {
        millis @ ..10.0 => format!("{millis:.2} ms"),
        millis @ ..1000.0 => format!("{millis:.0} ms"),
        millis => format!("{:.1} s", millis / 1000.0),
    }
}

pub fn megabytes(bytes: u64) -> String {
    format!("{} MB", rate(bytes as f64 / 1e6))
}

pub fn verdict(met: bool) -> &'static str {
    if met { "met" } else { "**missed**" }
}
