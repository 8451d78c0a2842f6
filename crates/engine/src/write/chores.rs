//! Background work, done a bounded step at a time at the start of a group: removing what is due,
//! refiling after a change of rules, backfilling indexes, trimming streams and deleting what was
//! dropped.
//!
//! It runs on the committing thread, so it cannot race with a write, and its progress is committed
//! with its effects, so it resumes after a restart.

use std::sync::Arc;

use ebbdb_store::{Bytes, Space};
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{Txn, erasure::Stale, replace::IndexWrites};
use crate::{
    Result, Timestamp,
    catalog::Table,
    layout::{self, Id, Section},
    record::{Filing, Record},
    stream::{Change, RETENTION, Shard, Stream},
    tally::Tally,
};

/// However few its entries, a step ends once it has read this much.
const STEP_BYTES: usize = 2 << 20;
/// The least that one table is given, however many are waiting.
const MIN_SHARE: usize = 8;

/// When to look for work again. Both times may be early.
#[derive(Default)]
pub(super) struct Agenda {
    /// On the database's clock.
    pub tables_at: Timestamp,
    /// On the wall clock.
    pub streams_at: Timestamp,
    /// The oldest removal that the last step left to do.
    pub removal_at: Option<Timestamp>,
    /// Who was served last, so that a large backlog starves nobody.
    last_served: Id,
    /// Only in a cluster.
    pub share: Option<Share>,
}

/// Which of the tables, streams and dropped things are one node's to tend.
#[derive(Clone, Copy)]
pub(super) struct Share {
    pub place: usize,
    pub of: usize,
}

impl Share {
    pub const ALL: Self = Self { place: 0, of: 1 };
}

impl Agenda {
    pub fn tends(&self, id: Id) -> bool {
        // Hashed, since tables that are made alike get ids at even steps.
        self.share.is_none_or(|share| xxh3_64(&id.prefix()) as usize % share.of == share.place)
    }
}

/// A dropped table, index, list or backup whose keys are still being deleted.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Dropped {
    /// Its keys in `Data` go first, and then those in `Queue` or, for a backup, in `Log`.
    data_is_gone: bool,
    #[serde(default)]
    is_backup: bool,
    from: Vec<u8>,
    /// On the wall clock. The time for erasing it runs from then.
    #[serde(default)]
    at: Timestamp,
}

impl Section for Dropped {
    const TAG: u8 = b'd';
}

#[derive(Clone, Copy)]
enum Chore {
    Tend,
    Trim,
    Purge,
}

/// Some entries of a range, and the key of the one after them.
struct Step {
    entries: Vec<(Bytes, Bytes)>,
    next: Option<Vec<u8>>,
}

impl Txn {
    pub(super) fn has_chores(&self) -> bool {
        self.agenda.tables_at <= self.now.trusted || self.agenda.streams_at <= self.wall_time
    }

    pub(super) fn note_new_chores(&mut self) {
        let dropped = self.dropped.changed().map(|_| Timestamp::EPOCH);
        let agenda = &mut self.agenda;
        agenda.tables_at =
            self.tallies.changed().map(Tally::next_chore).chain(dropped).fold(agenda.tables_at, Ord::min);
        agenda.streams_at = self.shards.changed().map(Shard::trim_at).fold(agenda.streams_at, Ord::min);
    }

    pub(super) fn discard(&mut self, id: Id) {
        let is_backup = self.catalog.backups.contains_key(&id);
        *self.dropped.edit(id) =
            Dropped { data_is_gone: is_backup, is_backup, from: id.range().start, at: self.wall_time };
        self.erasure.owe(if is_backup { Stale::Log } else { Stale::Items }, self.wall_time);
    }

    /// Handles about `budget` entries. Nothing may be pending, since scans see only the last commit.
    pub(super) async fn do_chores(&mut self, budget: usize) -> Result<()> {
        let tables = self.tallies.iter().filter(|(_, tally)| tally.next_chore() <= self.now.trusted);
        let shards = self.shards.iter().filter(|(_, shard)| shard.trim_at() <= self.wall_time);
        let mut due: Vec<_> = (tables.map(|(id, _)| (id, Chore::Tend)))
            .chain(shards.map(|(id, _)| (id, Chore::Trim)))
            .chain(self.dropped.iter().map(|(id, _)| (id, Chore::Purge)))
            .filter(|(id, _)| self.agenda.tends(*id))
            .collect();
        due.sort_by_key(|(id, _)| (*id <= self.agenda.last_served, *id));

        let share = (budget / due.len().max(1)).max(MIN_SHARE);
        for (id, chore) in due.into_iter().take(budget.div_ceil(share)) {
            self.agenda.last_served = id;
            match chore {
                Chore::Tend => self.tend(id, share).await?,
                Chore::Trim => self.trim(id, share).await?,
                Chore::Purge => self.purge(id, share).await?,
            }
        }
        self.plan_chores();
        Ok(())
    }

    pub(super) fn plan_chores(&mut self) {
        let tends = |id: &Id| self.agenda.tends(*id);
        let tallies = || self.tallies.iter().filter(|(id, _)| tends(id)).map(|(_, tally)| tally);
        let dropped = self.dropped.iter().filter(|(id, _)| tends(id)).map(|_| Timestamp::EPOCH);
        let trims = self.shards.iter().filter(|(id, _)| tends(id)).map(|(_, shard)| shard.trim_at());
        self.agenda = Agenda {
            tables_at: tallies().map(Tally::next_chore).chain(dropped).fold(Timestamp::NEVER, Ord::min),
            streams_at: trims.fold(Timestamp::NEVER, Ord::min),
            removal_at: tallies().map(Tally::next_due).min(),
            ..self.agenda
        };
    }

    /// Up to `limit` entries of `owner` from the key `from`, for as long as `wanted` accepts them.
    async fn step(
        &self,
        (space, owner): (Space, Id),
        from: &[u8],
        limit: usize,
        wanted: impl Fn(&[u8]) -> bool,
    ) -> Result<Step> {
        let mut scan = self.snapshot.scan(space, from, &owner.range().end, true);
        let (mut entries, mut bytes) = (Vec::new(), 0);
        while let Some((key, value)) = scan.try_next().await? {
            if entries.len() == limit || bytes > STEP_BYTES || !wanted(&key) {
                return Ok(Step { entries, next: Some(key.to_vec()) });
            }
            bytes += value.len();
            entries.push((key, value));
        }
        Ok(Step { entries, next: None })
    }

    /// The records of a step over a table, as earlier chores of this group have left them.
    fn records(&self, entries: Vec<(Bytes, Bytes)>) -> Result<Vec<(Bytes, Record)>> {
        let current = entries.into_iter().filter_map(|(key, committed)| {
            let record = Record::decode(self.batch.get(Space::Data, &key).unwrap_or(Some(&committed))?);
            Some(record.map(|record| (key, record)))
        });
        current.collect()
    }

    async fn tend(&mut self, table_id: Id, limit: usize) -> Result<()> {
        let table = self.catalog.table_by_id(table_id)?.clone();
        let tally = self.tally(&table);
        if let Some(head) = tally.queue_head.as_ref().filter(|_| tally.next_due() <= self.now.trusted) {
            self.reap(&table, head, limit).await?;
        }
        if let Some((index, from)) = tally.backfill_from.first_key_value() {
            self.backfill(&table, *index, from, limit).await?;
        }
        if let Some(from) = &tally.refile_from {
            self.refile(&self.catalog.table_by_id(table_id)?.clone(), from, limit).await?;
        }
        // Under `SHOW`, what the refiling is about to remove would still take up room.
        if let Some(from) = tally.cap_from.as_ref().filter(|_| tally.refile_from.is_none()) {
            let table = self.catalog.table_by_id(table_id)?.clone();
            self.tallies.edit(table_id).cap_from = self.enforce_cap(&table, from, limit).await?;
        }
        Ok(())
    }

    async fn reap(&mut self, table: &Table, head: &[u8], limit: usize) -> Result<()> {
        let is_due = |entry: &[u8]| layout::queue_due(entry) <= self.now.trusted;
        let step = self.step((Space::Queue, table.id), head, limit, is_due).await?;
        self.tallies.edit(table.id).queue_head = step.next;
        let mut entries: Vec<_> = step.entries.into_iter().map(|(entry, _)| entry).collect();
        // Neighbouring records share blocks on disk.
        entries.sort_by(|a, b| layout::queued_item_key(a).cmp(layout::queued_item_key(b)));
        let keys: Vec<_> = entries
            .iter()
            .map(|entry| [&table.id.prefix(), layout::queued_item_key(entry)].concat())
            .collect();
        // Reaping comes first, so the last commit is all there is to know about this table.
        let records = self.snapshot.get_many(Space::Data, &keys).await?;
        for ((entry, key), stored) in entries.into_iter().zip(&keys).zip(records) {
            // The queue is only a hint: the item may have been renewed since it was filed.
            match stored.as_ref().map(Record::decode).transpose()? {
                Some(record) if record.filing.due == layout::queue_due(&entry) => {
                    self.review(table, key, &record, None).await?
                }
                _ => self.batch.delete(Space::Queue, entry),
            }
        }
        Ok(())
    }

    async fn refile(&mut self, table: &Table, from: &[u8], limit: usize) -> Result<()> {
        let step = self.step((Space::Data, table.id), from, limit, |_| true).await?;
        for (key, record) in self.records(step.entries)? {
            self.review(table, &key, &record, Some(record.filing)).await?;
        }
        if step.next.is_none() {
            let mut table = table.clone();
            table.expiry.forget_replaced();
            self.save_table(table);
        }
        self.tallies.edit(table.id).refile_from = step.next;
        Ok(())
    }

    /// Removes the record if its time has come, and otherwise brings its header up to date,
    /// keeping what is still good of the filing `kept`.
    async fn review(
        &mut self,
        table: &Table,
        key: &[u8],
        record: &Record,
        kept: Option<Filing>,
    ) -> Result<()> {
        self.track_list_of(table, &record.item).await?;
        let fate = table.expiry.fate(record);
        if table.expiry.removes_unasked(&fate, self.now) {
            self.expire(table, key, record, &fate);
            return Ok(());
        }
        let filing = table.expiry.filing(&fate, kept, self.now);
        let sealed = fate.sealed.then_some(fate.deadline);
        if (filing, sealed) != (record.filing, record.sealed) {
            self.replace(table, key, Some(record), Some(&Record { filing, sealed, ..record.clone() }));
        }
        Ok(())
    }

    async fn backfill(&mut self, table: &Table, index_id: Id, from: &[u8], limit: usize) -> Result<()> {
        let position = table.indexes.iter().position(|index| index.id == index_id);
        let position = position.expect("a backfill ends when its index is dropped");
        let step = self.step((Space::Data, table.id), from, limit, |_| true).await?;
        for (key, record) in self.records(step.entries)? {
            self.reindex(
                table,
                &table.indexes[position],
                &key,
                (None, Some(&record)),
                &mut IndexWrites::new(),
            );
        }
        let progress = &mut self.tallies.edit(table.id).backfill_from;
        if let Some(next) = step.next {
            progress.insert(index_id, next);
        } else {
            progress.remove(&index_id);
            let mut table = table.clone();
            table.indexes[position].backfilling = false;
            self.save_table(table);
        }
        Ok(())
    }

    async fn trim(&mut self, stream: Id, limit: usize) -> Result<()> {
        let first = self.shards.edit(stream).first;
        let step = self.step((Space::Log, stream), &layout::log_key(stream, first), limit, |_| true).await?;
        let shard = self.shards.edit(stream);
        if step.entries.is_empty() && shard.first == shard.next {
            self.shards.remove(stream);
            Stream::erase(stream, &mut self.batch);
            Arc::make_mut(&mut self.catalog).streams.remove(&stream);
            return Ok(());
        }
        for (key, stored) in step.entries {
            // A change that a wrong clock dated in the future goes with the one before it.
            let written = Change::decode(&stored)?.wall_time;
            shard.oldest = if written <= self.wall_time { written } else { shard.oldest };
            if self.wall_time <= shard.oldest + RETENTION {
                break;
            }
            self.batch.delete(Space::Log, key);
            self.erasure.owe(Stale::Log, self.wall_time);
            shard.first += 1;
        }
        Ok(())
    }

    async fn purge(&mut self, id: Id, limit: usize) -> Result<()> {
        let mut dropped = std::mem::take(self.dropped.edit(id));
        let (space, stale) = match (dropped.is_backup, dropped.data_is_gone) {
            (true, _) => (Space::Log, Stale::Log),
            (false, true) => (Space::Queue, Stale::Items),
            (false, false) => (Space::Data, Stale::Items),
        };
        self.erasure.owe(stale, dropped.at);
        let step = self.step((space, id), &dropped.from, limit, |_| true).await?;
        step.entries.into_iter().for_each(|(key, _)| self.batch.delete(space, key));
        if step.next.is_none() && dropped.data_is_gone {
            self.dropped.remove(id);
        } else {
            dropped.data_is_gone |= step.next.is_none();
            *self.dropped.edit(id) =
                Dropped { from: step.next.unwrap_or_else(|| id.range().start), ..dropped };
        }
        Ok(())
    }
}
