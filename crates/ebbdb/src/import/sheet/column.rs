//! A column's type, and the value that each of its cells has under it.

use anyhow::{Context, Result, bail, ensure};
use ebbdb_engine::{Suspect, Timestamp};
use ebbdb_model::{Kind, Value};

use super::{
    Options, date,
    number::{self, Mark, Readings},
};
use crate::{
    import::lines::binary,
    transfer::{NEVER, OWN_DEADLINE, OWN_TTL, Table, cell},
};

/// Below this lie a spreadsheet's day numbers, dates such as 20300102, and durations.
const LEAST_EPOCH_SECONDS: i64 = 100_000_000;

/// Where a column has its type from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Authority {
    User,
    Table,
    Cells,
}

/// What a column of numbers says about expiry.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Expiry {
    DeadlineSeconds,
    DeadlineMillis,
    TtlMillis,
}

pub struct Column<'a> {
    pub name: String,
    kind: Kind,
    authority: Authority,
    expiry: Option<Expiry>,
    mark: Option<Mark>,
    seen: Seen,
    separator: u8,
    now: Timestamp,
    options: &'a Options,
}

/// What the first pass found. A cell is kept, with its line, where a message may have to show it.
#[derive(Default)]
struct Seen {
    numbers: bool,
    flags: bool,
    points: bool,
    commas: bool,
    /// A number with a comma in it, whatever that stands for.
    any_comma: bool,
    /// A number such as 1,234.5, which can be nothing else.
    amounts: bool,
    text: Option<(String, u64)>,
    number_or_text: Option<(String, u64)>,
}

impl<'a> Column<'a> {
    pub fn new(name: String, separator: u8, table: &Table, options: &'a Options) -> Result<Self> {
        let expiry = match name.as_str() {
            OWN_TTL => Some(Expiry::TtlMillis),
            OWN_DEADLINE => Some(Expiry::DeadlineMillis),
            name => table.is_ttl_attribute(name).then_some(Expiry::DeadlineSeconds),
        };
        let stated = options.types.iter().rfind(|(column, _)| *column == name).map(|&(_, kind)| kind);
        let (kind, authority) = match (stated, table.kind_of(&name)) {
            (Some(stated), Some(kind)) if stated != kind => {
                bail!("{name} is a key of type {kind}, so --type cannot make it {stated}")
            }
            (Some(kind), _) => (kind, Authority::User),
            (None, Some(kind)) => (kind, Authority::Table),
            (None, None) if expiry.is_some() => (Kind::N, Authority::Table),
            (None, None) => (Kind::S, Authority::Cells),
        };
        let expiry = expiry.filter(|_| kind == Kind::N);
        Ok(Self {
            name,
            kind,
            authority,
            expiry,
            mark: None,
            seen: Seen::default(),
            separator,
            now: table.now,
            options,
        })
    }

    pub fn observe(&mut self, cell: &str, line: u64) {
        let (seen, trimmed) = (&mut self.seen, cell.trim());
        let may_be_numbers = self.kind == Kind::N || self.authority == Authority::Cells;
        if !may_be_numbers
            || trimmed.is_empty()
            || (seen.text.is_some() && seen.numbers && self.kind != Kind::N)
        {
            return;
        }
        let example = || (cell.to_owned(), line);
        let readings = Readings::of(trimmed);
        seen.points |= readings.evident_mark() == Some(Mark::Point);
        seen.commas |= readings.evident_mark() == Some(Mark::Comma);
        let numbers = [&readings.point, &readings.comma].map(|it| it.as_ref().filter(|it| !it.is_like_an_id));
        if numbers.iter().any(Option::is_some) {
            seen.numbers = true;
            seen.any_comma |= cell.contains(',');
            seen.amounts |= numbers.iter().flatten().any(|it| it.may_be_text && it.has_fraction);
            // Between commas, "1,5" may as well be a list.
            let commas_are_usual = self.separator != b',' || self.options.decimal_mark.is_some();
            let [by_point, by_comma] = numbers.map(|reading| reading.is_some_and(|it| !it.may_be_text));
            if !(by_point || (by_comma && commas_are_usual)) {
                seen.number_or_text.get_or_insert_with(example);
            }
        } else if cell::flag(trimmed).is_some() {
            seen.flags = true;
        } else if seen.text.is_none() && cell::typed(cell).is_none() {
            seen.text = Some(example());
        }
    }

    /// Decides by all that was observed. Gives a note if the decision may come as a surprise.
    pub fn settle(&mut self) -> Result<Option<String>> {
        let Self { name, seen, .. } = self;
        self.mark = self.options.decimal_mark.or(match (seen.points, seen.commas) {
            (true, false) => Some(Mark::Point),
            (false, true) => Some(Mark::Comma),
            // Semicolons are what a spreadsheet uses where the comma is the decimal mark.
            _ => (self.separator != b';' && !seen.any_comma).then_some(Mark::Point),
        });
        if self.authority != Authority::Cells {
            return Ok(None);
        }
        match (&seen.text, &seen.number_or_text) {
            (Some((cell, line)), _) if seen.numbers || seen.flags => {
                return Ok(Some(format!("{name} is text in every row, because line {line} has {cell:?}")));
            }
            (Some(_), _) => {}
            (None, _) if seen.numbers && seen.flags => {
                return Ok(Some(format!("{name} is text in every row, as it has both numbers and booleans")));
            }
            (None, Some((cell, line))) if !seen.amounts => bail!(
                "{name} is {cell:?} on line {line}, which could be a number or text: give --type {name}=N or \
                 --type {name}=S"
            ),
            _ if seen.numbers => self.kind = Kind::N,
            _ if seen.flags => self.kind = Kind::Bool,
            _ => {}
        }
        Ok(None)
    }

    /// The attribute that the cell makes. An empty one makes none.
    pub fn read(&self, cell: &str) -> Result<Option<(&str, Value)>> {
        if cell.trim().is_empty() {
            return Ok(None);
        }
        if self.expiry.is_some() && cell.trim().eq_ignore_ascii_case(NEVER) {
            return Ok(Some((OWN_TTL, NEVER.into())));
        }
        Ok(Some((&self.name, self.value(cell)?)))
    }

    fn value(&self, cell: &str) -> Result<Value> {
        let must_be_text = self.kind == Kind::S && self.authority != Authority::Cells;
        let guarded = cell::guarded(cell);
        if let Some(text) = guarded.as_deref().filter(|_| self.kind == Kind::S) {
            return Ok(text.into());
        }
        if !must_be_text && let Some(value) = cell::typed(cell) {
            return Ok(value);
        }
        let trimmed = guarded.as_deref().unwrap_or(cell).trim();
        ensure!(
            self.authority == Authority::User || !number::has_lost_digits(trimmed),
            "a spreadsheet seems to have cut its digits off: save the column as text, or give --type {}={} to \
             take it as it is",
            self.name,
            self.kind
        );
        match self.kind {
            Kind::N => self.number(trimmed),
            Kind::B => binary(trimmed),
            Kind::Bool => cell::flag(trimmed).map(Value::from).context("expected true or false"),
            _ if self.authority == Authority::Table && trimmed != cell => {
                bail!(
                    "a key with spaces around it is hard to find again: remove them, or give --type {}=S",
                    self.name
                )
            }
            _ => Ok(cell.into()),
        }
    }

    fn number(&self, cell: &str) -> Result<Value> {
        let deadline = || date::epoch_millis(cell, self.options.date_order, self.options.time_zone.as_ref());
        match (Readings::of(cell).under(self.mark)?, self.expiry) {
            (Some(number), Some(Expiry::DeadlineSeconds)) if self.authority != Authority::User => {
                let seconds = number.view().as_number().and_then(|number| number.scaled(0));
                ensure!(
                    Suspect::of(number.view(), self.now) != Some(Suspect::TooOld)
                        || seconds >= Some(LEAST_EPOCH_SECONDS),
                    "that is too small for epoch seconds, and may be a spreadsheet's day number or a duration: \
                     write a date, or give --type {}=N to take it as it is",
                    self.name
                );
                Ok(number)
            }
            (Some(number), _) => Ok(number),
            (None, Some(Expiry::DeadlineSeconds)) => Ok(Value::number(&format!("{}e-3", deadline()?))?),
            (None, Some(Expiry::DeadlineMillis)) => Ok(deadline()?.into()),
            (None, Some(Expiry::TtlMillis)) => bail!("expected a number of milliseconds, or {NEVER}"),
            (None, None) => match self.mark {
                Some(Mark::Comma) => {
                    bail!("expected a number of up to 38 digits, with a decimal comma if any")
                }
                _ => bail!("expected a number of up to 38 digits, with a decimal point if any"),
            },
        }
    }
}
