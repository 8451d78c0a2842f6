//! Changes to the catalog, and the background work that each of them sets going.

use std::{collections::BTreeSet, sync::Arc};

use ebbdb_store::Space;

use super::{Txn, erasure::Stale};
use crate::{
    AccessKey, Error, Result,
    api::StreamViewType,
    backup::Backup,
    catalog::Table,
    expiry::Rules,
    index::Index,
    layout::{self, Id, Section},
    list::List,
    stream::Stream,
};

impl Txn {
    pub fn new_id(&mut self) -> Id {
        self.root.last_id.0 += 1;
        self.root.last_id
    }

    pub fn save_table(&mut self, table: Table) -> Arc<Table> {
        table.save(table.id, &mut self.batch);
        let table = Arc::new(table);
        Arc::make_mut(&mut self.catalog).insert(table.clone());
        table
    }

    pub fn save_key(&mut self, key: AccessKey) {
        let id = self.catalog.keys.get(&key.id).map(|(id, _)| *id);
        if id.is_some() {
            self.erasure.owe(Stale::Metadata, self.wall_time);
        }
        let id = id.unwrap_or_else(|| self.new_id());
        key.save(id, &mut self.batch);
        Arc::make_mut(&mut self.catalog).keys.insert(key.id.clone(), (id, Arc::new(key)));
    }

    pub fn save_backup(&mut self, backup: Backup) {
        backup.save(backup.id, &mut self.batch);
        Arc::make_mut(&mut self.catalog).backups.insert(backup.id, Arc::new(backup));
    }

    pub fn put_frame(&mut self, backup: Id, position: u64, frame: &[u8]) {
        self.batch.put(Space::Log, layout::log_key(backup, position), frame);
        self.batch_bytes += frame.len();
    }

    pub fn drop_backup(&mut self, id: Id) {
        self.discard(id);
        Backup::erase(id, &mut self.batch);
        Arc::make_mut(&mut self.catalog).backups.remove(&id);
    }

    /// A node that was taken for dead finds that its transfers have been abandoned.
    pub fn check_transfer(&self, id: Id) -> Result<()> {
        let is_there = self.catalog.backups.contains_key(&id) || self.catalog.table_by_id(id).is_ok();
        if is_there { Ok(()) } else { Err(Error::NotFound("The backup or restore was interrupted".into())) }
    }

    /// Drops those of `transfers` that are unfinished, since whoever began them has stopped.
    pub fn abandon_transfers(&mut self, transfers: &BTreeSet<Id>) {
        let (catalog, abandoned) = (self.catalog.clone(), transfers & &self.catalog.transfers());
        for backup in abandoned.iter().filter_map(|id| catalog.backups.get(id)) {
            tracing::warn!("the backup {} was not finished, and is deleted", backup.name);
            self.drop_backup(backup.id);
        }
        for table in abandoned.iter().flat_map(|id| catalog.table_by_id(*id)) {
            tracing::warn!("the table {} was not fully restored, and is deleted", table.name);
            self.drop_table(table);
        }
    }

    pub fn drop_table(&mut self, table: &Table) {
        let mut table = table.clone();
        self.close_stream(&mut table);
        while let Some(index) = table.indexes.last() {
            self.drop_index(index.id, &mut table);
        }
        self.drop_list(&mut table);
        self.discard(table.id);
        self.tallies.remove(table.id);
        Table::erase(table.id, &mut self.batch);
        Arc::make_mut(&mut self.catalog).remove(&table);
    }

    // The rest change a copy of a table, which the caller then saves.

    pub fn add_index(&mut self, mut index: Index, table: &mut Table) {
        index.id = self.new_id();
        let tally = self.tallies.edit(table.id);
        index.backfilling = tally.stored.items > 0;
        if index.backfilling {
            tally.backfill_from.insert(index.id, table.id.range().start);
        }
        table.indexes.push(index);
    }

    pub fn drop_index(&mut self, id: Id, table: &mut Table) {
        table.indexes.retain(|index| index.id != id);
        let tally = self.tallies.edit(table.id);
        tally.indexes.remove(&id);
        tally.backfill_from.remove(&id);
        self.discard(id);
    }

    pub fn open_stream(&mut self, view_type: StreamViewType, table: &mut Table) {
        let namesakes = self.catalog.streams.values().filter(|stream| stream.table_name == table.name);
        // The creation time is the stream's label, which must tell it from the others.
        let created_at = namesakes.map(|stream| stream.created_at.next()).fold(self.wall_time, Ord::max);
        let id = self.new_id();
        let stream =
            Stream { id, table_name: table.name.clone(), key: table.key.clone(), view_type, created_at };
        stream.save(id, &mut self.batch);
        self.shards.edit(id);
        Arc::make_mut(&mut self.catalog).streams.insert(id, Arc::new(stream));
        (table.stream, table.latest_stream) = (Some(id), Some(id));
    }

    pub fn close_stream(&mut self, table: &mut Table) {
        if let Some(id) = table.stream.take() {
            self.shards.edit(id).closed_at = Some(self.wall_time);
        }
    }

    fn drop_list(&mut self, table: &mut Table) {
        if let Some(list) = table.list.take() {
            self.lists.forget(&list);
            self.discard(list.id);
        }
    }

    /// Starts the counts of a capped list afresh, since they hold only under one set of rules.
    pub fn renew_list(&mut self, table: &mut Table) {
        self.drop_list(table);
        table.list =
            table.expiry.policy().max_items_per_partition.map(|_| List::new(self.new_id(), &table.key));
        let tally = self.tallies.edit(table.id);
        let may_be_over = tally.stored.items > table.expiry.rules.evicts_above();
        tally.cap_from = may_be_over.then(|| table.id.range().start);
    }

    /// Readers go by the new rules at once. The queue and the indexes catch up in the background.
    pub fn change_rules(&mut self, table: &mut Table, edit: impl FnOnce(&mut Rules)) {
        table.expiry = table.expiry.changed(self.now, edit);
        self.renew_list(table);
        let tally = self.tallies.edit(table.id);
        if tally.stored.items == 0 {
            table.expiry.forget_replaced();
        } else {
            tally.refile_from = Some(table.id.range().start);
        }
    }

    /// After the stored time has been set back: nothing may go on waiting for the wrong one.
    pub fn rewind(&mut self) {
        let now = self.now.trusted;
        for mut table in self.catalog.tables().map(|table| (**table).clone()).collect::<Vec<_>>() {
            table.expiry.rewind(now);
            // The rules stay, but the queue has to be refiled.
            self.change_rules(&mut table, |_| {});
            self.save_table(table);
        }
        for id in self.catalog.streams.keys() {
            let shard = self.shards.edit(*id);
            (shard.oldest, shard.closed_at) = (shard.oldest.min(now), shard.closed_at.map(|at| at.min(now)));
        }
        if self.erasure.unerased_since().is_some() {
            self.erasure.owe(Stale::Metadata, now);
        }
        self.store_time();
    }
}
