//! Verifies that items, indexes, the queue, counters, streams and backups agree, on one snapshot.
//!
//! Everything is read once and in order. The entries that the records call for, and those that are
//! there, are each summed into a digest that no order affects, so memory stays level.

use std::collections::BTreeSet;

use ebbdb_model::key::KeyRange;
use ebbdb_store::{Bytes, Space};
use futures::TryStreamExt;
use serde::Serialize;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use crate::{
    Database, Error, Removal, Result,
    api::NoParameters,
    background::detach,
    backup::StoredFrames,
    catalog::Table,
    layout::{self, Id},
    list::{Census, Partition},
    read::View,
    record::Record,
    stream::{Change, Shard, Stream},
    tally::{Count, Tally},
    write::Dropped,
};

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct CheckReport {
    pub tables: u64,
    pub items: u64,
    pub index_entries: u64,
    pub queue_entries: u64,
    pub stream_records: u64,
    /// Empty if all is well. They name tables and files, but quote no item.
    pub problems: BTreeSet<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Digest {
    entries: u64,
    sum: u128,
}

impl Digest {
    fn add(&mut self, key: &[u8], value: &[u8]) {
        self.entries += 1;
        self.sum = self.sum.wrapping_add(xxh3_128_with_seed(value, xxh3_64(key)));
    }
}

struct Checker<'a> {
    view: &'a View,
    report: CheckReport,
}

impl Database {
    /// Reads all that is stored, while other requests go on.
    pub async fn check(&self, _: NoParameters) -> Result<CheckReport> {
        let view = self.view().await?.at_latest_time();
        let mut checker = Checker { view: &view, report: CheckReport::default() };
        if let Some(files) = self.shared.files.clone() {
            checker.note("the files", detach(async move || Ok(files.verify()?)).await)?;
        }
        let catalog = view.catalog();
        for table in catalog.tables().chain([catalog.table_by_id(Id::SYSTEM)?]) {
            let checked = checker.table(table).await;
            checker.note(&subject(table), checked)?;
        }
        for stream in catalog.streams.values() {
            let checked = checker.stream(stream).await;
            checker.note(&format!("the stream of {}", stream.table_name), checked)?;
        }
        for backup in catalog.backups.values().filter(|backup| backup.size_bytes.is_some()) {
            let checked = checker.backup(backup.id).await;
            checker.note(&format!("the backup {}", backup.name), checked)?;
        }
        let checked = checker.owners().await;
        checker.note("the store", checked)?;
        if let Some(problem) = checker.report.problems.first() {
            self.shared.note(&Error::Damaged("a check has found problems".into()));
            tracing::error!("a check has found problems, such as: {problem}");
        }
        Ok(CheckReport { tables: catalog.tables().count() as u64, ..checker.report })
    }
}

fn subject(table: &Table) -> String {
    if table.id == Id::SYSTEM { "transaction tokens".into() } else { format!("table {}", table.name) }
}

impl Checker<'_> {
    fn note(&mut self, subject: &str, outcome: Result<()>) -> Result<()> {
        match outcome {
            Err(problem) if !problem.is_unavailable() => {
                self.report.problems.insert(format!("{subject}: {problem}"));
                Ok(())
            }
            other => other,
        }
    }

    fn demand(&mut self, table: &Table, holds: bool, problem: impl std::fmt::Display) {
        self.report.problems.extend((!holds).then(|| format!("{}: {problem}", subject(table))));
    }

    async fn table(&mut self, table: &Table) -> Result<()> {
        let tally = self.view.tally(table).await?;
        let (mut stored, mut queue) = (Count::default(), Digest::default());
        let mut indexes = vec![(Count::default(), Digest::default()); table.indexes.len()];
        let mut records = self.view.records(table);
        while let Some((key, record)) = records.try_next().await? {
            self.record(table, &tally, &key, &record);
            stored.replace(None, Some(record.size));
            if let Some(due) = record.filing.due.unless_never() {
                queue.add(&layout::queue_key(&key, due), &[]);
            }
            for (index, (count, digest)) in table.indexes.iter().zip(&mut indexes) {
                let is_reached = tally.backfill_from.get(&index.id).is_none_or(|from| key[..] < from[..]);
                if let Some((entry_key, entry)) =
                    index.entry(&key, &record, &table.key).filter(|_| is_reached)
                {
                    count.replace(None, Some(entry.size));
                    digest.add(&entry_key, &entry.encode());
                }
            }
        }
        self.report.items += if table.id == Id::SYSTEM { 0 } else { stored.items };
        self.compare_counts(table, "it", tally.stored, stored);

        for (index, (count, expected)) in table.indexes.iter().zip(indexes) {
            let name = format!("the index {}", index.name);
            self.report.index_entries +=
                self.compare_entries(table, &name, (Space::Data, index.id), expected).await?;
            self.compare_counts(table, &name, tally.index(index.id), count);
        }
        self.report.queue_entries +=
            self.compare_entries(table, "the expiry queue", (Space::Queue, table.id), queue).await?;
        let first = self.view.entries(Space::Queue, &table.id.range()).try_next().await?;
        let is_in_view =
            first.is_none_or(|(first, _)| tally.queue_head.is_some_and(|head| head[..] <= first[..]));
        self.demand(table, is_in_view, "the reaper has passed over an entry of the expiry queue");
        self.censuses(table).await
    }

    fn record(&mut self, table: &Table, tally: &Tally, key: &Bytes, record: &Record) {
        let is_in_place = table.record_key_of(&record.item).is_ok_and(|own| own[..] == key[..]);
        self.demand(table, is_in_place, "an item is stored under a key that is not its own");
        self.demand(table, record.size == record.item.size(), "an item's recorded size is wrong");

        let (fate, filing) = (table.expiry.fate(record), record.filing);
        let is_honoured = table.expiry.honours(filing.guarantee, fate.readable_until.next());
        self.demand(
            table,
            !is_honoured || fate.readable_until.unless_never().is_none(),
            "an index would show an item after its deadline",
        );
        let is_filed = tally.refile_from.as_ref().is_none_or(|from| key[..] < from[..]);
        let is_late = table.expiry.policy().removal == Removal::Active
            && filing.due > fate.removable_at.max(self.view.now.trusted);
        self.demand(table, !(is_filed && is_late), "an item is queued for later than its deadline");
    }

    fn compare_counts(&mut self, table: &Table, name: &str, counted: Count, found: Count) {
        let problem = format_args!(
            "{name} is counted as {} items of {} bytes, but should be {} of {}",
            counted.items, counted.bytes, found.items, found.bytes
        );
        self.demand(table, counted == found, problem);
    }

    /// Returns how many entries there are.
    async fn compare_entries(
        &mut self,
        table: &Table,
        name: &str,
        (space, owner): (Space, Id),
        expected: Digest,
    ) -> Result<u64> {
        let (mut entries, mut found) = (self.view.entries(space, &owner.range()), Digest::default());
        while let Some((key, value)) = entries.try_next().await? {
            found.add(&key, &value);
        }
        let problem = format_args!(
            "{name} does not match the items: it has {} entries, and they call for {}",
            found.entries, expected.entries
        );
        self.demand(table, found == expected, problem);
        Ok(found.entries)
    }

    async fn censuses(&mut self, table: &Table) -> Result<()> {
        let Some(list) = &table.list else { return Ok(()) };
        let mut censuses = self.view.entries(Space::Data, &list.id.range());
        while let Some((key, stored)) = censuses.try_next().await? {
            let stored = Census::decode(&stored)?;
            let mut found = Census::empty(stored.as_of);
            let mut records = self.view.entries(Space::Data, &Partition(key.to_vec()).range(table.id));
            while let Some((_, record)) = records.try_next().await? {
                found.add(&table.expiry.fate(&Record::decode(&record)?));
            }
            let is_right = stored.count == found.count && stored.exact_until <= found.exact_until;
            self.demand(table, is_right, "the count of a capped list is wrong");
        }
        Ok(())
    }

    async fn stream(&mut self, stream: &Stream) -> Result<()> {
        let shard: Option<Shard> = layout::load(&**self.view.snapshot(), stream.id).await?;
        let Shard { first, next, .. } = shard.ok_or_else(|| Error::Damaged("it has no shard".into()))?;
        let (mut changes, mut position) = (self.view.entries(Space::Log, &stream.id.range()), first);
        let broken =
            |position| Error::Damaged(format!("it has a gap or a stray record at position {position}"));
        while let Some((key, stored)) = changes.try_next().await? {
            Change::decode(&stored)?;
            if key[..] != layout::log_key(stream.id, position) {
                return Err(broken(position));
            }
            position += 1;
        }
        self.report.stream_records += position - first;
        if position == next { Ok(()) } else { Err(broken(position)) }
    }

    async fn backup(&self, id: Id) -> Result<()> {
        let mut frames = StoredFrames::new(self.view.snapshot().clone(), id);
        while frames.next_records().await?.is_some() {
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    /// Every key must belong to something that exists or is being deleted.
    async fn owners(&mut self) -> Result<()> {
        let catalog = self.view.catalog();
        let dropped = layout::load_all::<Dropped>(&**self.view.snapshot()).await?;
        let of_tables = catalog.tables().flat_map(|table| {
            table
                .indexes
                .iter()
                .map(|index| index.id)
                .chain(table.list.as_ref().map(|list| list.id))
                .chain([table.id])
        });
        let mut known: BTreeSet<_> = of_tables.chain(dropped.into_iter().map(|(id, _)| id)).collect();
        known.extend(catalog.streams.keys().chain(catalog.backups.keys()).chain([&Id::SYSTEM]));
        for space in [Space::Data, Space::Queue, Space::Log] {
            let mut rest = KeyRange { start: Vec::new(), end: Id(u32::MAX).prefix().into() };
            while let Some((key, _)) = self.view.entries(space, &rest).try_next().await? {
                match layout::owner(&key).filter(|owner| known.contains(owner)) {
                    Some(owner) => rest.start = owner.range().end,
                    None => return Err(Error::Damaged("there are keys that belong to nothing".into())),
                }
            }
        }
        Ok(())
    }
}
