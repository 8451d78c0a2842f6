//! Numbers as spreadsheets and people spell them.

use anyhow::{Result, bail};
use ebbdb_model::Value;

use crate::transfer::cell::SPREADSHEET_DIGITS;

/// What stands between the whole part and the fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Mark {
    Point,
    Comma,
}

/// What a cell means under one decimal mark.
#[derive(Clone, PartialEq)]
pub struct Reading {
    pub value: Value,
    /// Its digits are set apart in threes, as those of a telephone number or an address can be.
    pub is_grouped: bool,
    pub has_fraction: bool,
    /// Something that may matter would be lost: a plus sign, leading zeros, or to a spreadsheet the
    /// last digits of a long id.
    pub is_like_an_id: bool,
}

/// What a cell means under either mark.
pub struct Readings {
    pub point: Option<Reading>,
    pub comma: Option<Reading>,
}

impl Readings {
    pub fn of(cell: &str) -> Self {
        let point = read(cell, '.', ',');
        let comma = if cell.contains(['.', ',']) { read(cell, ',', '.') } else { point.clone() };
        Self { point, comma }
    }

    /// The mark, if the cell is a number under only one.
    pub fn evident_mark(&self) -> Option<Mark> {
        match (&self.point, &self.comma) {
            (Some(_), None) => Some(Mark::Point),
            (None, Some(_)) => Some(Mark::Comma),
            _ => None,
        }
    }

    /// `None` if the cell is no number. An error if it takes a mark to tell which one it is.
    pub fn under(self, mark: Option<Mark>) -> Result<Option<Value>> {
        let reading = match (mark, self.point, self.comma) {
            (Some(Mark::Point), reading, _) | (Some(Mark::Comma), _, reading) => reading,
            (None, Some(point), Some(comma)) if point.value != comma.value => {
                bail!(
                    "that mark could start a fraction or group thousands: give --decimal-mark point or comma"
                )
            }
            (None, point, comma) => point.or(comma),
        };
        Ok(reading.map(|reading| reading.value))
    }
}

fn read(cell: &str, mark: char, other_mark: char) -> Option<Reading> {
    let unsigned = cell.strip_prefix(['-', '−', '+']).unwrap_or(cell);
    let (mantissa, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let (whole, fraction) = mantissa.split_once(mark).unwrap_or((mantissa, ""));
    let group_marks = [other_mark, ' ', '\u{a0}', '\u{202f}', '\'', '’'];
    let mut groups = whole.split(group_marks);
    let first = groups.next()?;
    let is_grouped = first.len() < whole.len();
    let is_well_grouped =
        (1..=3).contains(&first.len()) && !first.starts_with('0') && groups.all(|group| group.len() == 3);
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let mut digits = String::with_capacity(cell.len() + 1);
    digits.extend(whole.split(group_marks));
    if (is_grouped && !is_well_grouped) || !is_digits(&digits) || !is_digits(fraction) {
        return None;
    }
    // Programs sign their exponents, so 12e3 is more likely hexadecimal.
    let is_like_an_id = cell.starts_with('+')
        || (digits.len() > 1 && digits.starts_with('0'))
        || digits.len() > SPREADSHEET_DIGITS
        || (!exponent.is_empty() && !exponent.contains(['+', '-']));
    let sign = if cell.starts_with(['-', '−']) { "-" } else { "" };
    let value = Value::number(&[sign, &digits, ".", fraction, exponent].concat()).ok()?;
    Some(Reading { value, is_grouped, has_fraction: !fraction.is_empty(), is_like_an_id })
}

/// Whether the cell is like 1.23457E+15, which is what a spreadsheet saves of a long run of digits.
pub fn has_lost_digits(cell: &str) -> bool {
    let Some((mantissa, exponent)) = cell.split_once("E+").or_else(|| cell.split_once("e+")) else {
        return false;
    };
    let (whole, fraction) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
    whole.parse::<i8>().is_ok()
        && fraction.bytes().all(|byte| byte.is_ascii_digit())
        && exponent.parse().is_ok_and(|exponent: usize| exponent > fraction.len())
}
