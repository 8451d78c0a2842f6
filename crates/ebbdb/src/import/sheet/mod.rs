//! CSV and TSV. A sheet is read twice: first to give each column one type, then for its rows.

mod column;
mod date;
mod header;
mod number;
mod records;

use std::borrow::Cow;

use anyhow::{Context, Result, anyhow, bail, ensure};
use column::Column;
use ebbdb_model::{Item, Kind};
use header::Header;
use jiff::tz::TimeZone;
use records::Record;

use super::{Input, Report, Rows, input};
use crate::transfer::{Table, cell};

const TOTALS: &str =
    "it looks like a row of totals: if it is an item, put an apostrophe before its first cell";

#[derive(clap::Args)]
pub struct Options {
    /// State a column's type: S (text), N (number), BOOL or B (base64). Can be repeated
    #[arg(long = "type", value_name = "COLUMN=TYPE", value_parser = parse_type)]
    pub types: Vec<(String, Kind)>,

    /// What the mark in 1.234 or 1,234 is, where the column does not show it
    #[arg(long, value_name = "MARK", ignore_case = true)]
    decimal_mark: Option<number::Mark>,

    /// How to read a deadline such as 01/02/2030
    #[arg(long, value_name = "ORDER", ignore_case = true)]
    date_order: Option<date::Order>,

    /// For deadlines that name none: UTC, +02:00 or Europe/Berlin, say
    #[arg(long, value_name = "ZONE", value_parser = date::parse_zone, allow_hyphen_values = true)]
    time_zone: Option<TimeZone>,
}

fn parse_type(text: &str) -> Result<(String, Kind)> {
    let (column, kind) = text.rsplit_once('=').context("expected COLUMN=TYPE, such as zip=S")?;
    let kind = match kind.to_ascii_lowercase().as_str() {
        "s" | "text" | "string" => Kind::S,
        "n" | "number" => Kind::N,
        "bool" | "boolean" => Kind::Bool,
        "b" | "binary" => Kind::B,
        _ => bail!("the type must be S, N, BOOL or B"),
    };
    Ok((column.into(), kind))
}

pub fn read(
    mut input: Input,
    usual_separator: u8,
    options: &Options,
    table: &Table,
    report: &Report,
    mut rows: impl Rows,
) -> Result<()> {
    let file = input::name(input.path);
    let note = |message: String| report.note(format_args!("{file}: {message}"));
    input.make_rereadable()?;
    let header = Header::find(&mut input, usual_separator, table)?;
    let names = header.attribute_names(table, options, note)?;
    let column = |name: Option<String>| name.map(|name| Column::new(name, header.separator, table, options));
    let mut columns: Vec<_> =
        names.into_iter().map(|name| column(name).transpose()).collect::<Result<_>>()?;

    let mut totals = None;
    header.for_each_row(&mut input, |record| {
        // A row that is bad is named in the second pass, and has no say in the types.
        let cells = cells(record, &header, &columns).unwrap_or_default();
        totals = cells.first().filter(|label| cell::is_label_of_totals(label)).map(|_| record.line);
        for (column, cell) in columns.iter_mut().zip(cells) {
            column.iter_mut().for_each(|column| column.observe(&cell, record.line));
        }
        Ok(())
    })?;
    for column in columns.iter_mut().flatten() {
        column.settle()?.map(note);
    }
    header.for_each_row(&mut input, |record| match totals {
        Some(last) if last == record.line => rows(last, Err(anyhow!(TOTALS))),
        _ => rows(record.line, item(record, &header, &columns)),
    })
}

/// The record's cells, if they line up with the header. A column without a name is `None`.
fn cells<'a>(record: &'a Record, header: &Header, columns: &[Option<Column>]) -> Result<Vec<Cow<'a, str>>> {
    let cells = header.cells_of(record)?;
    let named = columns.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
    ensure!(cells.len() >= named, "it has too few cells: {} where the header has {named}", cells.len());
    let is_stray = |at: &usize| columns.get(*at).is_none_or(Option::is_none) && !cells[*at].trim().is_empty();
    if let Some(at) = (0..cells.len()).find(is_stray) {
        bail!(
            "cell {} holds {:?} but has no name in the header: name the column, or put quotes around a value \
             that holds {:?}",
            at + 1,
            cells[at],
            char::from(header.separator)
        );
    }
    Ok(cells)
}

fn item(record: &Record, header: &Header, columns: &[Option<Column>]) -> Result<Item> {
    let cells = cells(record, header, columns)?;
    let attributes = columns.iter().zip(&cells).filter_map(|(column, cell)| {
        let column = column.as_ref()?;
        column.read(cell).with_context(|| format!("{} is {cell:?}", column.name)).transpose()
    });
    attributes.collect()
}
