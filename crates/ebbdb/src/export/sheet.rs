//! CSV and TSV. The header must name every attribute, so items wait in a scratch file until the
//! scan has seen them all.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    io::{self, BufReader, BufWriter, Read, Seek, Write},
};

use anyhow::{Result, ensure};
use ebbdb_engine::Suspect;
use ebbdb_model::{Item, Kind, Name, ValueRef};
use serde_json::value::RawValue;

use super::{Output, Scan, Totals};
use crate::transfer::{Table, cell};

/// As many as a spreadsheet can show.
const MAX_COLUMNS: usize = 16_384;
const BUFFER_BYTES: usize = 1 << 16;

#[derive(Default)]
struct Column {
    position: usize,
    /// The type of its first text, number or boolean.
    kind: Option<Kind>,
    /// An import gives all the bare cells of a column one type, so only text can go bare here.
    is_mixed: bool,
}

#[derive(Default)]
struct Columns(BTreeMap<Name, Column>);

pub fn export(scan: &Scan, separator: u8, output: &mut Output) -> Result<Totals> {
    let (mut columns, mut scratch) = (Columns::default(), BufWriter::new(output.scratch()?));
    let parse =
        |items: &[&RawValue]| items.iter().map(|item| Ok(serde_json::from_str(item.get())?)).collect();
    let totals = scan.run(parse, |items: Vec<Item>| {
        for item in items {
            columns.observe(&item)?;
            scratch.write_all(&item.encoded().len().to_le_bytes())?;
            scratch.write_all(item.encoded())?;
        }
        Ok(())
    })?;
    let mut scratch = BufReader::new(scratch.into_inner()?);
    scratch.rewind()?;

    if output.is_file() {
        // Without a byte-order mark, Excel does not take the file for UTF-8.
        output.write_all("\u{feff}".as_bytes())?;
    }
    let mut sheet = csv::WriterBuilder::new()
        .delimiter(separator)
        .terminator(csv::Terminator::CRLF)
        // Some spreadsheets split at commas, tabs and semicolons alike, except within quotes.
        .quote_style(csv::QuoteStyle::NonNumeric)
        .buffer_capacity(BUFFER_BYTES)
        .from_writer(output);
    let header = columns.arrange(scan.table);
    let mut write_row = |cells: &[Cow<str>]| sheet.write_record(cells.iter().map(|cell| cell.as_bytes()));
    write_row(&header.iter().map(|name| cell::guard(name)).collect::<Vec<_>>()).map_err(io_error)?;
    for _ in 0..totals.items {
        write_row(&columns.row(&read_item(&mut scratch)?, header.len(), scan.table)).map_err(io_error)?;
    }
    sheet.flush()?;
    Ok(totals)
}

fn read_item(scratch: &mut impl Read) -> io::Result<Item> {
    let mut length = [0; size_of::<usize>()];
    scratch.read_exact(&mut length)?;
    let mut encoded = vec![0; usize::from_le_bytes(length)];
    scratch.read_exact(&mut encoded)?;
    Ok(Item::from_encoded(encoded.into()))
}

/// The library's own conversion would hide a broken pipe.
fn io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(cause) => cause,
        other => io::Error::other(format!("{other:?}")),
    }
}

fn attributes(item: &Item) -> impl Iterator<Item = (&str, ValueRef<'_>)> {
    item.attributes().map(|(name, value)| (str::from_utf8(name).expect("names were read from JSON"), value))
}

impl Columns {
    fn entry(&mut self, name: &str) -> &mut Column {
        self.0.entry(name.into()).or_default()
    }

    fn observe(&mut self, item: &Item) -> Result<()> {
        for (name, value) in attributes(item) {
            let column = self.entry(name);
            if matches!(value.kind(), Kind::S | Kind::N | Kind::Bool) {
                column.is_mixed |= *column.kind.get_or_insert(value.kind()) != value.kind();
            }
        }
        ensure!(
            self.0.len() <= MAX_COLUMNS,
            "a sheet cannot have over {MAX_COLUMNS} columns: choose another --format"
        );
        Ok(())
    }

    /// Gives the header. What the table knows comes first, even if no item has it, so that an
    /// import cannot take a column with a similar name for it.
    fn arrange(&mut self, table: &Table) -> Vec<Name> {
        for name in table.known_names() {
            self.entry(name);
        }
        let mut header: Vec<_> = self.0.keys().cloned().collect();
        header.sort_by_key(|name| table.known_names().position(|known| known == name).unwrap_or(usize::MAX));
        for (position, name) in header.iter().enumerate() {
            self.entry(name).position = position;
        }
        header
    }

    fn row<'a>(&self, item: &'a Item, width: usize, table: &Table) -> Vec<Cow<'a, str>> {
        let mut cells = vec![Cow::Borrowed(""); width];
        for (name, value) in attributes(item) {
            let column = &self.0[name];
            // Bare, these would be read back as a date, or refused as none.
            let is_no_deadline = table.is_ttl_attribute(name)
                && table.kind_of(name) != Some(Kind::S)
                && matches!(Suspect::of(value, table.now), Some(Suspect::NotANumber | Suspect::TooOld));
            let bare = column.bare(value).filter(|_| !is_no_deadline);
            cells[column.position] = bare.unwrap_or_else(|| cell::with_type(value).into());
        }
        cells
    }
}

impl Column {
    /// The value without its type, if that can be told from its spelling.
    fn bare<'a>(&self, value: ValueRef<'a>) -> Option<Cow<'a, str>> {
        if let Some(text) = value.as_str() {
            return Some(cell::guard(text));
        }
        let fits =
            |number: &String| number.bytes().filter(u8::is_ascii_digit).count() <= cell::SPREADSHEET_DIGITS;
        let number = value.as_number().map(|number| number.to_string()).filter(fits);
        number.or(value.as_bool().map(|flag| flag.to_string())).filter(|_| !self.is_mixed).map(Cow::Owned)
    }
}
