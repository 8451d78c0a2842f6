//! What became of the rows: bad ones as they are found, and a summary at the end.

use std::{
    collections::BTreeMap,
    fmt::Display,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use ebbdb_engine::Suspect;
use ebbdb_model::Item;
use indicatif::ProgressBar;

use super::send::Row;
use crate::transfer::{OWN_DEADLINE, OWN_TTL, Table, counted, progress_bar};

/// A cause may quote a value, which can be as long as an item.
const MAX_MESSAGE_CHARS: usize = 600;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub file: usize,
    pub line: u64,
}

/// What is worth saying about a row that was imported.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Remark {
    Expired,
    Suspect(Suspect),
    NoTtl,
}

pub struct Report<'a> {
    pub progress: ProgressBar,
    table: &'a Table,
    file_names: Vec<String>,
    imported: AtomicU64,
    bad: AtomicU64,
    /// How many rows earned each, and the first of them.
    remarks: Mutex<BTreeMap<Remark, (u64, Place)>>,
}

impl<'a> Report<'a> {
    pub fn new(table: &'a Table, file_names: Vec<String>) -> Self {
        let progress = progress_bar("{msg} {wide_bar} {bytes}, {bytes_per_sec}");
        Self { progress, table, file_names, imported: 0.into(), bad: 0.into(), remarks: Mutex::default() }
    }

    /// Messages quote the input, which must not get to steer the terminal.
    pub fn note(&self, message: impl Display) {
        let message = message.to_string();
        let shown =
            message.chars().take(MAX_MESSAGE_CHARS).map(|c| if c.is_control() { '\u{fffd}' } else { c });
        self.progress.suspend(|| eprintln!("{}", shown.collect::<String>()));
    }

    pub fn bad_row(&self, place: Place, cause: &anyhow::Error) {
        self.bad.fetch_add(1, Relaxed);
        self.note(format_args!("{}: {cause:#}", self.locate(place)));
    }

    pub fn bad_rows(&self) -> u64 {
        self.bad.load(Relaxed)
    }

    pub fn imported(&self, rows: &[Row]) {
        self.imported.fetch_add(rows.len() as u64, Relaxed);
        for row in rows {
            let Some(remark) = self.remark_on(&row.item) else { continue };
            let mut remarks = self.remarks.lock().expect("counting does not panic");
            let (count, first) = remarks.entry(remark).or_insert((0, row.place));
            (*count, *first) = (*count + 1, row.place.min(*first));
        }
    }

    /// An item's own rule decides if it has one, so its TTL attribute then does not matter.
    fn remark_on(&self, item: &Item) -> Option<Remark> {
        let now = self.table.now;
        let expired = |millis: i64| (millis < now.millis() as i64).then_some(Remark::Expired);
        if let Some(deadline) = item.get(OWN_DEADLINE) {
            return expired(deadline.as_number()?.scaled(0)?);
        }
        let name = self.table.ttl_attribute.as_ref().filter(|_| item.get(OWN_TTL).is_none())?;
        let Some(seconds) = item.get(name) else { return Some(Remark::NoTtl) };
        Suspect::of(seconds, now).map(Remark::Suspect).or_else(|| expired(seconds.as_number()?.scaled(3)?))
    }

    pub fn summary(&self, evicted: u64) -> String {
        let remarks = self.remarks.lock().expect("counting does not panic");
        let total = |is_counted: fn(&Remark) -> bool| -> u64 {
            remarks.iter().filter(|(remark, _)| is_counted(remark)).map(|(_, (count, _))| count).sum()
        };
        let imported = self.imported.load(Relaxed);
        let mut lines = vec![format!(
            "Imported {} into {}: {} already expired, {} suspect.",
            counted(imported, "row"),
            self.table.name,
            indicatif::HumanCount(total(|remark| *remark == Remark::Expired)),
            indicatif::HumanCount(total(|remark| matches!(remark, Remark::Suspect(_)))),
        )];
        let ttl = self.table.ttl_attribute.as_deref().unwrap_or_default();
        for (remark, &(count, first)) in remarks.iter() {
            let what = match remark {
                Remark::Expired => "the deadline has passed".into(),
                Remark::Suspect(kind) => format!("{ttl} {}", kind.explanation()),
                Remark::NoTtl => format!("{ttl} is missing"),
            };
            lines.push(format!("  {}: {what} (first at {})", counted(count, "row"), self.locate(first)));
        }
        if self.table.has_max_age && imported > 0 {
            lines.push("The table's max age counts from this import.".into());
        }
        if evicted > 0 {
            lines.push(format!("The table's capped lists evicted {} meanwhile.", counted(evicted, "item")));
        }
        lines.join("\n") + "\n"
    }

    fn locate(&self, place: Place) -> String {
        format!("{}, line {}", self.file_names[place.file], place.line)
    }
}
