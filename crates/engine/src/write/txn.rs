//! The state that writes work on: the last commit, with the pending writes of a group over it.

use std::sync::Arc;

use ebbdb_store::{Batch, Snapshot, Space, Store};

use super::{
    chores::{Agenda, Dropped},
    erasure::Erasure,
    ledger::Ledger,
    lists::Lists,
    notices::Notices,
};
use crate::{
    Removal, Result, Timestamp,
    catalog::{Catalog, Table},
    clock::Clock,
    database::Published,
    expiry::Fate,
    layout::{Id, Root, Section},
    record::Record,
    stream::Shard,
    tally::Tally,
    time::Now,
};

pub(crate) struct Txn {
    pub now: Now,
    /// For what stays on real time under a test clock.
    pub wall_time: Timestamp,
    pub catalog: Arc<Catalog>,
    pub(super) snapshot: Arc<dyn Snapshot>,
    pub(super) batch: Batch,
    /// Of the values in `batch`, roughly.
    pub(super) batch_bytes: usize,
    pub root: Root,
    pub(super) tallies: Ledger<Tally>,
    pub(super) shards: Ledger<Shard>,
    pub(super) dropped: Ledger<Dropped>,
    pub(super) lists: Lists,
    pub(super) notices: Notices,
    pub(super) erasure: Erasure,
    pub(super) agenda: Agenda,
    /// An answer depends on the time, so the group must be committed even if it wrote nothing.
    must_store_time: bool,
}

/// A record as a write finds it.
pub(super) struct Found {
    pub record: Record,
    pub fate: Fate,
    pub hidden: bool,
}

impl Txn {
    pub async fn load(snapshot: Arc<dyn Snapshot>, catalog: Arc<Catalog>, root: Root) -> Result<Self> {
        Ok(Self {
            now: root.time.into(),
            wall_time: Timestamp::EPOCH,
            catalog,
            tallies: Ledger::load(&*snapshot).await?,
            shards: Ledger::load(&*snapshot).await?,
            dropped: Ledger::load(&*snapshot).await?,
            erasure: Erasure::load(&*snapshot, root.last_id == Id::SYSTEM).await?,
            lists: Lists::default(),
            notices: Notices::default(),
            agenda: Agenda::default(),
            batch: Batch::default(),
            batch_bytes: 0,
            must_store_time: false,
            snapshot,
            root,
        })
    }

    pub fn published(&self) -> Published {
        Published {
            snapshot: self.snapshot.clone(),
            catalog: self.catalog.clone(),
            settled: self.root.time,
            latest: self.root.time,
            roster: None,
            unerased_since: self.erasure.unerased_since(),
        }
    }

    pub fn read_clock(&mut self, clock: &Clock) {
        (self.now, self.wall_time) = (clock.now(self.root.time), clock.wall());
    }

    pub fn store_time(&mut self) {
        self.must_store_time = true;
    }

    pub fn tally(&self, table: &Table) -> Tally {
        self.tallies.get(table.id).cloned().unwrap_or_default()
    }

    /// The record under `key`, expired or not.
    async fn stored(&self, key: &[u8]) -> Result<Option<Record>> {
        let stored = match self.batch.get(Space::Data, key) {
            Some(pending) => pending.cloned(),
            None => self.snapshot.get(Space::Data, key).await?,
        };
        stored.map(|stored| Record::decode(&stored)).transpose()
    }

    /// The record under `key`, judged.
    pub(super) async fn find(&mut self, table: &Table, key: &[u8]) -> Result<Option<Found>> {
        let Some(record) = self.stored(key).await? else { return Ok(None) };
        let fate = table.expiry.fate(&record);
        let hidden = fate.is_hidden(self.now.at);
        self.must_store_time |= hidden && !fate.is_hidden(self.root.time);
        Ok(Some(Found { record, fate, hidden }))
    }

    /// Removes the expired items among `keys` that have been waiting to be accessed.
    pub async fn access(&mut self, keys: &[(Id, Vec<u8>)]) -> Result<()> {
        for (table_id, key) in keys {
            let Ok(table) = self.catalog.table_by_id(*table_id).cloned() else { continue };
            if table.expiry.policy().removal == Removal::OnAccess
                && let Some(found) = self.find(&table, key).await?
                && table.expiry.removes_on_access(&found.fate, self.now)
            {
                self.track_list_of(&table, &found.record.item).await?;
                self.expire(&table, key, &found.record, &found.fate);
            }
        }
        Ok(())
    }

    /// Makes the pending writes durable, and moves on to a snapshot that has them. Says whether
    /// there was anything to commit.
    pub async fn commit(&mut self, store: &mut dyn Store) -> Result<bool> {
        self.note_new_chores();
        self.tallies.flush(&mut self.batch);
        self.shards.flush(&mut self.batch);
        self.dropped.flush(&mut self.batch);
        self.lists.flush(&mut self.batch);
        self.erasure.flush(&mut self.batch);
        if self.batch.is_empty() && !self.must_store_time {
            return Ok(false);
        }
        self.root.time = self.now.trusted;
        self.root.save(Id::SYSTEM, &mut self.batch);
        (self.must_store_time, self.batch_bytes) = (false, 0);
        store.commit(std::mem::take(&mut self.batch)).await?;
        self.renew_snapshot(store).await.map(|()| true)
    }

    pub(super) async fn renew_snapshot(&mut self, store: &mut dyn Store) -> Result<()> {
        self.snapshot = store.snapshot().await?;
        Ok(())
    }
}
