//! Numbers as spreadsheets and people spell them.

use std::borrow::Cow;

use anyhow::{Result, bail};
use ebbdb_model::Value;

use crate::transfer::cell::{SPREADSHEET_DIGITS, narrow};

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
    /// It has digits in threes, as a telephone number can, or brackets or the like, as a label can.
    pub may_be_text: bool,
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
        let plain = plainly(cell);
        let read = |mark, other_mark| {
            let reading = read(&plain, mark, other_mark)?;
            Some(Reading { may_be_text: reading.may_be_text || plain != cell, ..reading })
        };
        let point = read('.', ',');
        let comma = if plain.contains(['.', ',']) { read(',', '.') } else { point.clone() };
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

/// With ASCII for full-width forms, and a leading minus for the accountant's `(7.25)` and `7.25-`.
fn plainly(cell: &str) -> Cow<'_, str> {
    let cell: Cow<str> = if cell.is_ascii() { cell.into() } else { cell.chars().map(narrow).collect() };
    let bracketed = cell.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    match bracketed.or(cell.strip_suffix('-')) {
        Some(magnitude) => format!("-{magnitude}").into(),
        None => cell,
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
    Some(Reading { value, may_be_text: is_grouped, has_fraction: !fraction.is_empty(), is_like_an_id })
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
