//! The two marks by which a cell of a sheet keeps its type, here and in a spreadsheet.
//!
//! ```text
//! '=1+1  '007  'true  '        text that would be taken for something else, behind an apostrophe
//! {"SS":["a"]}  {"NULL":true}  a value that has no plain spelling, in DynamoDB's typed JSON
//! ```

use std::borrow::Cow;

use ebbdb_model::{Kind, Value, ValueRef, json};

/// A spreadsheet keeps no more digits of a number than this.
pub const SPREADSHEET_DIGITS: usize = 15;

const GUARD: char = '\'';
/// Some spreadsheets accept the full-width forms too.
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

pub fn guard(text: &str) -> Cow<'_, str> {
    if hides_a_formula(text) {
        with_type(Value::from(text).view()).into()
    } else if needs_guard(text) {
        format!("{GUARD}{text}").into()
    } else {
        text.into()
    }
}

/// The text of a cell that is marked as text. An apostrophe counts only where [`guard`] would have
/// put one, so `'tis` is left alone.
pub fn guarded(cell: &str) -> Option<Cow<'_, str>> {
    match cell.strip_prefix(GUARD) {
        Some(text) => needs_guard(text).then_some(text.into()),
        None => Some(typed(cell)?.view().as_str()?.to_owned().into()),
    }
}

/// A spreadsheet that expects semicolons, as in much of Europe, loses track of the quotes and
/// starts a new cell in the middle of the text.
fn hides_a_formula(text: &str) -> bool {
    let mut parts = text.split([';', '\t', '\r', '\n']).skip(1);
    parts.any(|part| part.trim_start_matches([' ', '"']).starts_with(FORMULA_STARTS))
}

/// Whether a row that starts with this cell may be a spreadsheet's sum of the others.
pub fn is_label_of_totals(cell: &str) -> bool {
    ["total", "totals", "grand total", "sum"].iter().any(|label| cell.eq_ignore_ascii_case(label))
}

/// Apostrophes of the text's own are looked past, which is what makes guarding reversible.
fn needs_guard(text: &str) -> bool {
    let text = text.trim_start_matches(GUARD);
    let is_numeric = |c: char| c.is_ascii_digit() || c.is_whitespace() || ".,'’+-−eE/:%()$".contains(c);
    text.is_empty()
        || text.starts_with(FORMULA_STARTS)
        || text.starts_with(char::is_control)
        || text.trim() != text
        || (text.chars().map(narrow).all(is_numeric) && text.contains(|c| narrow(c).is_ascii_digit()))
        || flag(text).is_some()
        || looks_typed(text)
        || is_label_of_totals(text)
}

/// The ASCII character of a full-width form, as an East Asian keyboard types it.
pub fn narrow(symbol: char) -> char {
    match symbol {
        '！'..='～' => char::from((symbol as u32 - '！' as u32) as u8 + b'!'),
        other => other,
    }
}

pub fn flag(cell: &str) -> Option<bool> {
    [("true", true), ("false", false)]
        .iter()
        .find(|(word, _)| cell.eq_ignore_ascii_case(word))
        .map(|pair| pair.1)
}

/// It holds no line break, tab or semicolon at which a spreadsheet could split it.
pub fn with_type(value: ValueRef) -> String {
    format!("{value:?}").replace(';', "\\u003b")
}

pub fn typed(cell: &str) -> Option<Value> {
    // The model ignores members that are no type, which here would drop part of a text.
    let is_whole =
        |_: &Value| serde_json::from_str::<super::plain::Fields>(cell).is_ok_and(|all| all.len() == 1);
    looks_typed(cell).then(|| json::decode(cell.as_bytes()).ok()).flatten().filter(is_whole)
}

fn looks_typed(cell: &str) -> bool {
    let name = cell.strip_prefix("{\"").and_then(|rest| rest.split_once("\":"));
    name.is_some_and(|(name, _)| Kind::from_name(name.as_bytes()).is_some())
}
