//! Finding the header, and with it the separator: it is the first row that names the table's key.

use std::{borrow::Cow, collections::HashSet};

use anyhow::{Result, bail, ensure};

use super::{
    Options,
    records::{Record, Records},
};
use crate::{
    import::{Input, input::utf8},
    transfer::{OWN_DEADLINE, OWN_TTL, Table, cell},
};

const SEPARATORS: [u8; 4] = *b",;\t|";
const MAX_TITLE_ROWS: usize = 30;

pub struct Header {
    pub separator: u8,
    line: u64,
    cells: Vec<Vec<u8>>,
    /// The lines above it that hold something.
    titles: Vec<u64>,
    /// A space follows each separator, as in `id, name`, and is no part of the cell.
    is_padded: bool,
}

/// What is left of a name without its case, spaces and punctuation between words.
fn fold(name: &str) -> String {
    name.chars()
        .filter(|&c| !c.is_whitespace() && c != '_' && c != '-')
        .flat_map(char::to_lowercase)
        .collect()
}

/// Excel's way to declare a separator: a first line such as `sep=;`.
fn declared_separator(first_cell: &[u8]) -> Option<&[u8]> {
    first_cell
        .split_at_checked(4)
        .filter(|(word, _)| word.eq_ignore_ascii_case(b"sep="))
        .map(|(_, rest)| rest)
}

fn unpad(cell: &str) -> Cow<'_, str> {
    let cell = cell.strip_prefix(' ').unwrap_or(cell);
    // The parser sees quotes only right after the separator.
    let quoted = cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    quoted.map_or(cell.into(), |text| text.replace("\"\"", "\"").into())
}

fn name_in(cell: &str) -> String {
    cell::guarded(cell).map_or_else(|| unpad(cell.trim()).into(), Into::into)
}

impl Header {
    pub fn find(input: &mut Input, usual_separator: u8, table: &Table) -> Result<Self> {
        // No text has this separator, so the first cell is the whole first line.
        let mut lines = Records::new(input.text()?, 0xff);
        let Some(first) = lines.next()?.and_then(|line| line.cells().next()).map(<[u8]>::to_vec) else {
            bail!("it is empty, without even a header");
        };
        let declared = declared_separator(&first).and_then(|rest| rest.first().copied());
        let (mut best, mut trouble) = (None::<Self>, None);
        for separator in declared.into_iter().chain([usual_separator]).chain(SEPARATORS) {
            match Self::find_with(separator, input, table) {
                Ok(Some(found)) if best.as_ref().is_none_or(|best| found.cells.len() > best.cells.len()) => {
                    best = Some(found);
                }
                Ok(_) => {}
                // The wrong separator can make quotes look unbalanced.
                Err(cause) => trouble = trouble.or(Some(cause)),
            }
        }
        let keys: Vec<_> = table.key.attributes().map(|key| key.name.as_str()).collect();
        match (best, trouble) {
            (Some(header), _) => Ok(header),
            (None, Some(cause)) => Err(cause),
            (None, None) => bail!(
                "it has no header row that names the table's key ({}); it starts with {:?}",
                keys.join(" and "),
                utf8(&first)?.chars().take(80).collect::<String>()
            ),
        }
    }

    fn find_with(separator: u8, input: &mut Input, table: &Table) -> Result<Option<Self>> {
        let (mut records, mut titles) = (Records::new(input.text()?, separator), Vec::new());
        for _ in 0..=MAX_TITLE_ROWS {
            let Some(record) = records.next()? else { break };
            let names: Vec<_> =
                record.cells().map(|cell| fold(&name_in(&String::from_utf8_lossy(cell)))).collect();
            if table.key.attributes().all(|key| names.contains(&fold(&key.name))) {
                let cells: Vec<_> = record.cells().map(<[u8]>::to_vec).collect();
                let is_padded = cells.len() > 1
                    && !cells[0].starts_with(b" ")
                    && cells[1..].iter().all(|cell| cell.starts_with(b" "));
                return Ok(Some(Self { separator, line: record.line, cells, titles, is_padded }));
            }
            if !record.is_blank() && record.cells().next().and_then(declared_separator).is_none() {
                titles.push(record.line);
            }
        }
        Ok(None)
    }

    /// The attribute that each column holds, or `None` if it has no name. A name that the table
    /// knows is recognised however it is cased or spaced, unless a column has it exactly.
    pub fn attribute_names(
        &self,
        table: &Table,
        options: &Options,
        note: impl Fn(String),
    ) -> Result<Vec<Option<String>>> {
        if let Some(first) = self.titles.first() {
            note(format!("skipped from line {first} to the header on line {}", self.line));
        }
        let mut names: Vec<_> =
            self.cells.iter().map(|cell| utf8(cell).map(name_in)).collect::<Result<_>>()?;
        let stated = || options.types.iter().map(|(name, _)| name.as_str());
        let known: Vec<_> = table.known_names().chain([OWN_TTL, OWN_DEADLINE]).chain(stated()).collect();
        for &wanted in &known {
            if names.iter().any(|name| name == wanted) {
                continue;
            }
            for name in
                names.iter_mut().filter(|name| fold(name) == fold(wanted) && !known.contains(&name.as_str()))
            {
                note(format!("the column {name:?} is taken as {wanted}"));
                *name = wanted.into();
            }
        }
        if let Some(missing) = stated().find(|wanted| !names.iter().any(|name| name == wanted)) {
            bail!("--type names {missing:?}, but the columns are {names:?}");
        }
        let mut seen = HashSet::new();
        if let Some(name) = names.iter().find(|name| !name.is_empty() && !seen.insert(*name)) {
            bail!("the header on line {} has two columns for {name:?}", self.line);
        }
        Ok(names.into_iter().map(|name| Some(name).filter(|name| !name.is_empty())).collect())
    }

    /// Goes through the records below the header that hold something.
    pub fn for_each_row(
        &self,
        input: &mut Input,
        mut visit: impl FnMut(&Record) -> Result<()>,
    ) -> Result<()> {
        let mut records = Records::new(input.text()?, self.separator);
        while let Some(record) = records.next()? {
            if record.line > self.line && !record.is_blank() {
                visit(record)?;
            }
        }
        Ok(())
    }

    pub fn cells_of<'a>(&self, record: &'a Record) -> Result<Vec<Cow<'a, str>>> {
        ensure!(self.cells.len() == 1 || !record.cells().eq(&self.cells), "it repeats the header");
        record
            .cells()
            .map(|cell| utf8(cell).map(|cell| if self.is_padded { unpad(cell) } else { cell.into() }))
            .collect()
    }
}
