//! Metadata that the committer keeps in memory, and writes out at most once for each commit.

use std::collections::{BTreeMap, BTreeSet};

use ebbdb_store::{Batch, Snapshot};

use crate::{
    Result,
    layout::{self, Id, Section},
};

pub(super) struct Ledger<T> {
    entries: BTreeMap<Id, T>,
    changed: BTreeSet<Id>,
}

impl<T: Section> Ledger<T> {
    pub async fn load(snapshot: &dyn Snapshot) -> Result<Self> {
        Ok(Self {
            entries: layout::load_all(snapshot).await?.into_iter().collect(),
            changed: BTreeSet::new(),
        })
    }

    pub fn get(&self, id: Id) -> Option<&T> {
        self.entries.get(&id)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Id, &T)> {
        self.entries.iter().map(|(id, entry)| (*id, entry))
    }

    /// The entries that have changed since the last flush.
    pub fn changed(&self) -> impl Iterator<Item = &T> {
        self.changed.iter().filter_map(|id| self.entries.get(id))
    }

    pub fn edit(&mut self, id: Id) -> &mut T
    where
        T: Default,
    {
        self.changed.insert(id);
        self.entries.entry(id).or_default()
    }

    /// Sets an entry without having it written.
    pub fn preset(&mut self, id: Id, entry: T) {
        self.entries.insert(id, entry);
    }

    /// For a caller that writes them out itself.
    pub fn take_changed(&mut self) -> BTreeSet<Id> {
        std::mem::take(&mut self.changed)
    }

    pub fn remove(&mut self, id: Id) {
        self.changed.insert(id);
        self.entries.remove(&id);
    }

    pub fn flush(&mut self, batch: &mut Batch) {
        while let Some(id) = self.changed.pop_first() {
            match self.entries.get(&id) {
                Some(entry) => entry.save(id, batch),
                None => T::erase(id, batch),
            }
        }
    }
}
