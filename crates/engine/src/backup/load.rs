//! Builds a table from the frames of a backup, through the one write path, with its expiry held.

use std::sync::Arc;

use ebbdb_model::varint;

use super::{Restore, frame::damaged};
use crate::{
    Database, Error, Result, Timestamp, api::StreamViewType, catalog::Table, layout::Id, record::Record,
    write::Txn,
};

pub(crate) struct Loader {
    pub table: Arc<Table>,
    /// The time by which items count as overdue.
    now: Timestamp,
    last_key: Vec<u8>,
    pub items_overdue: u64,
}

/// The stored form of each record of a frame.
pub(super) fn records_in(mut payload: &[u8]) -> impl Iterator<Item = Result<&[u8]>> {
    std::iter::from_fn(move || {
        (!payload.is_empty())
            .then(|| varint::take_bytes(&mut payload).ok_or_else(|| damaged("a record is cut short")))
    })
}

impl Txn {
    /// Makes an empty table like `model`, which nobody can use until its [`Loader`] has finished.
    pub fn begin_restore(&mut self, model: &Table, restore: Restore) -> Result<Arc<Table>> {
        if self.catalog.has_table(&model.name) {
            return Err(Error::TableExists(model.name.clone()));
        }
        let mut table = Table {
            id: self.new_id(),
            indexes: Vec::new(),
            expiry: model.expiry.held(),
            stream: None,
            latest_stream: None,
            list: None,
            restore: Some(Restore { in_progress: true, ..restore }),
            ..model.clone()
        };
        model.indexes.iter().for_each(|index| self.add_index(index.clone(), &mut table));
        Ok(self.save_table(table))
    }
}

impl Loader {
    pub fn new(table: Arc<Table>, now: Timestamp) -> Self {
        Self { table, now, last_key: Vec::new(), items_overdue: 0 }
    }

    pub async fn add(&mut self, database: &Database, payload: &[u8]) -> Result<()> {
        let mut records = Vec::new();
        for stored in records_in(payload) {
            let record = Record::decode(&stored?.into())?;
            let key = self.table.record_key_of(&record.item).ok().filter(|key| *key > self.last_key);
            let key = key.ok_or_else(|| damaged("its items are out of order"))?;
            self.last_key.clone_from(&key);
            self.items_overdue += u64::from(self.table.expiry.fate(&record).is_expired(self.now));
            records.push((key, record));
        }
        let table = self.table.clone();
        let added = database.committer.submit(async move |txn| {
            txn.check_transfer(table.id)?;
            records.iter().for_each(|(key, record)| txn.insert_restored(&table, key, record));
            Ok(())
        });
        added.await
    }

    /// Opens the table for use. A stream starts only now, so it does not repeat the items.
    pub async fn finish(&self, database: &Database, stream: Option<StreamViewType>) -> Result<()> {
        let (table, items_overdue) = (self.table.clone(), self.items_overdue);
        if table.id == Id::SYSTEM {
            return Ok(());
        }
        let finished = database.committer.submit(async move |txn| {
            txn.check_transfer(table.id)?;
            let mut table = (*table).clone();
            table.restore =
                table.restore.map(|restore| Restore { in_progress: false, items_overdue, ..restore });
            stream.iter().for_each(|view_type| txn.open_stream(view_type.clone(), &mut table));
            txn.renew_list(&mut table);
            txn.save_table(table);
            Ok(())
        });
        finished.await
    }
}
