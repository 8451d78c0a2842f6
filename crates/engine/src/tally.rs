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

    pub fn index(&self, id: Id) -> Count {
        self.indexes.get(&id).copied().unwrap_or_default()
    }
}
