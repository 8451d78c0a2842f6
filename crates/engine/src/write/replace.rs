//! "This key goes from old to new": the one place that keeps an item, its index entries, its queue
//! entry, the counters and the stream in step.

use ebbdb_store::Space;
use smallvec::SmallVec;

use super::{Txn, erasure::Stale};
use crate::{
    api::StreamViewType,
    catalog::Table,
    expiry::Fate,
    index::Index,
    layout::{self, Id},
    record::Record,
    stream::{Change, ChangeKind},
};

/// The index entries that a write touched: the index, and the size written or deleted there.
pub(crate) type IndexWrites = SmallVec<[(Id, usize); 2]>;

impl Txn {
    /// `old` must be what is stored under `key`, and `new` must have its filing.
    pub(super) fn replace(
        &mut self,
        table: &Table,
        key: &[u8],
        old: Option<&Record>,
        new: Option<&Record>,
    ) -> IndexWrites {
        let kind = match (old, new) {
            (None, None) => return IndexWrites::new(),
            (None, Some(_)) => Some(ChangeKind::Insert),
            (Some(_), None) => Some(ChangeKind::Remove),
            (Some(old), Some(new)) => (old.item != new.item).then_some(ChangeKind::Modify),
        };
        self.transition(table, key, old, new, kind)
    }

    /// Removes an item because it has expired.
    pub(super) fn expire(&mut self, table: &Table, key: &[u8], old: &Record, fate: &Fate) {
        let tally = self.tallies.edit(table.id);
        tally.removed += 1;
        tally.removed_by[fate.deadline.rule as usize] += 1;
        self.transition(table, key, Some(old), None, Some(ChangeKind::Expire));
    }

    /// Removes an item to make room in its list.
    pub(super) fn evict(&mut self, table: &Table, key: &[u8], old: &Record) {
        self.tallies.edit(table.id).evicted += 1;
        self.transition(table, key, Some(old), None, Some(ChangeKind::Expire));
    }

    /// Stores a record from a backup as it was written, under a key that has nothing yet.
    pub fn insert_restored(&mut self, table: &Table, key: &[u8], record: &Record) {
        let filing = table.expiry.filing(&table.expiry.fate(record), None, self.now);
        self.replace(table, key, None, Some(&Record { filing, ..record.clone() }));
    }

    fn transition(
        &mut self,
        table: &Table,
        key: &[u8],
        old: Option<&Record>,
        new: Option<&Record>,
        kind: Option<ChangeKind>,
    ) -> IndexWrites {
        match new {
            Some(new) => self.batch.put(Space::Data, key, new.encode()),
            None => self.batch.delete(Space::Data, key),
        }
        if old.is_some() && kind.is_some() {
            self.erasure.owe(Stale::Items, self.wall_time);
        }
        let size = |record: Option<&Record>| record.map(|record| record.size);
        self.batch_bytes += size(new).max(size(old)).unwrap_or(0) * (1 + table.indexes.len());
        self.tallies.edit(table.id).stored.replace(size(old), size(new));
        self.requeue(table, key, old, new);
        self.recount(table, key, old, new);

        let mut index_writes = IndexWrites::new();
        for index in &table.indexes {
            // The backfill has yet to reach this item, and will index whatever it then finds.
            let unreached =
                self.tallies.edit(table.id).backfill_from.get(&index.id).is_some_and(|from| from[..] <= *key);
            if !unreached {
                self.reindex(table, index, key, (old, new), &mut index_writes);
            }
        }
        if let Some((stream, kind)) = table.stream.zip(kind) {
            self.append(stream, kind, old, new);
        }
        index_writes
    }

    fn requeue(&mut self, table: &Table, key: &[u8], old: Option<&Record>, new: Option<&Record>) {
        let due = |record: Option<&Record>| record.and_then(|record| record.filing.due.unless_never());
        if due(old) == due(new) {
            return;
        }
        if let Some(due) = due(old) {
            self.batch.delete(Space::Queue, layout::queue_key(key, due));
        }
        if let Some(due) = due(new) {
            let entry = layout::queue_key(key, due);
            self.batch.put(Space::Queue, &entry[..], []);
            let head = &mut self.tallies.edit(table.id).queue_head;
            if head.as_ref().is_none_or(|head| entry < *head) {
                *head = Some(entry);
            }
        }
    }

    pub(super) fn reindex(
        &mut self,
        table: &Table,
        index: &Index,
        key: &[u8],
        (old, new): (Option<&Record>, Option<&Record>),
        writes: &mut IndexWrites,
    ) {
        let [old, new] = [old, new].map(|record| index.entry(key, record?, &table.key));
        if old == new {
            return;
        }
        let [old_size, new_size] = [&old, &new].map(|entry| entry.as_ref().map(|(_, entry)| entry.size));
        self.tallies.edit(table.id).indexes.entry(index.id).or_default().replace(old_size, new_size);
        match (old, &new) {
            (Some((old_key, old)), Some((new_key, new))) if old_key == *new_key => {
                // A new guarantee alone is our own bookkeeping, for which no capacity is reported.
                writes.extend((old.item != new.item).then_some((index.id, old.size.max(new.size))));
            }
            (old, _) => {
                writes.extend(old_size.into_iter().chain(new_size).map(|size| (index.id, size)));
                old.into_iter().for_each(|(old_key, _)| self.batch.delete(Space::Data, old_key));
            }
        }
        if let Some((new_key, new)) = new {
            self.batch.put(Space::Data, new_key, new.encode());
        }
    }

    fn append(&mut self, stream: Id, kind: ChangeKind, old: Option<&Record>, new: Option<&Record>) {
        use StreamViewType::{NewAndOldImages, NewImage, OldImage};
        let stream = &self.catalog.streams[&stream];
        let image =
            |record: Option<&Record>, shown: bool| record.filter(|_| shown).map(|record| record.item.clone());
        let change = Change {
            kind,
            time: self.now.at,
            wall_time: self.wall_time,
            keys: new.or(old).map(|record| stream.key.extract(&record.item)).unwrap_or_default(),
            old_image: image(old, matches!(stream.view_type, OldImage | NewAndOldImages)),
            new_image: image(new, matches!(stream.view_type, NewImage | NewAndOldImages)),
        };
        let shard = self.shards.edit(stream.id);
        if shard.first == shard.next {
            shard.oldest = self.wall_time;
        }
        self.batch.put(Space::Log, layout::log_key(stream.id, shard.next), change.encode());
        shard.next += 1;
    }
}
