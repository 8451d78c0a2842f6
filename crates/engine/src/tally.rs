//! The running state of a table: counters, and how far its background work has come.
//!
//! It is committed with the writes that change it, so it is exact and survives a restart.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, Serializer};

use crate::{
    Timestamp,
    layout::{self, Id, Section},
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub stored: Count,
    pub indexes: BTreeMap<Id, Count>,
    pub removed: u64,
    /// Indexed by `Rule`.
    #[serde(default)]
    pub removed_by: [u64; 4],
    #[serde(default)]
    pub evicted: u64,
    pub late_updates: u64,
    pub suspect_writes: u64,
    /// In a cluster: the commits that have filed a queue entry.
    #[serde(default, skip_serializing_if = "layout::is_zero")]
    pub filings: u64,
    /// No queue entry lies before this key. Seeking from here avoids the tombstones of old ones.
    #[serde(serialize_with = "without_item_key")]
    pub queue_head: Option<Vec<u8>>,
    /// After a change of rules: the record key from which the table is still to be refiled.
    pub refile_from: Option<Vec<u8>>,
    /// After the same: the record key from which lists may still be over their cap.
    pub cap_from: Option<Vec<u8>>,
    /// For each index being built: the record key from which it has no entries yet.
    pub backfill_from: BTreeMap<Id, Vec<u8>>,
}

/// The head may be that of an item which has since been deleted, whose key must not stay on disk.
fn without_item_key<S: Serializer>(head: &Option<Vec<u8>>, json: S) -> Result<S::Ok, S::Error> {
    head.as_ref().map(|head| &head[..head.len() - layout::queued_item_key(head).len()]).serialize(json)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Count {
    pub items: u64,
    pub bytes: u64,
}

impl Count {
    /// Takes the sizes of what was there and of what is there now.
    pub fn replace(&mut self, old: Option<usize>, new: Option<usize>) {
        self.items = (self.items + u64::from(new.is_some())).saturating_sub(u64::from(old.is_some()));
        self.bytes = (self.bytes + new.unwrap_or(0) as u64).saturating_sub(old.unwrap_or(0) as u64);
    }
}

impl Section for Tally {
    const TAG: u8 = b'c';
}

impl Tally {
    pub fn next_due(&self) -> Timestamp {
        self.queue_head.as_deref().map_or(Timestamp::NEVER, layout::queue_due)
    }

    /// When the table next has background work.
    pub fn next_chore(&self) -> Timestamp {
        if self.refile_from.is_some() || self.cap_from.is_some() || !self.backfill_from.is_empty() {
            Timestamp::EPOCH
        } else {
            self.next_due()
        }
    }

    /// How far each pass over the table has come.
    pub fn cursors(&self) -> impl PartialEq {
        (&self.refile_from, &self.cap_from, &self.backfill_from)
    }

    /// Counters wrap, so a node's stripe can be below zero.
    pub fn plus(self, other: &Self) -> Self {
        self.combined(other, u64::wrapping_add)
    }

    pub fn minus(self, other: &Self) -> Self {
        self.combined(other, u64::wrapping_sub)
    }

    fn combined(mut self, other: &Self, combine: fn(u64, u64) -> u64) -> Self {
        let apply = |ours: &mut u64, theirs: u64| *ours = combine(*ours, theirs);
        let apply_count = |ours: &mut Count, theirs: Count| {
            apply(&mut ours.items, theirs.items);
            apply(&mut ours.bytes, theirs.bytes);
        };
        apply_count(&mut self.stored, other.stored);
        other
            .indexes
            .iter()
            .for_each(|(id, count)| apply_count(self.indexes.entry(*id).or_default(), *count));
        self.removed_by.iter_mut().zip(other.removed_by).for_each(|(ours, theirs)| apply(ours, theirs));
        apply(&mut self.removed, other.removed);
        apply(&mut self.evicted, other.evicted);
        apply(&mut self.late_updates, other.late_updates);
        apply(&mut self.suspect_writes, other.suspect_writes);
        apply(&mut self.filings, other.filings);
        self
    }

    pub fn index(&self, id: Id) -> Count {
        self.indexes.get(&id).copied().unwrap_or_default()
    }
}
