//! Capped lists: tables that keep only so many live items under each partition key.
//!
//! ```text
//! key    = list-id partition
//! census = count as_of exact_until
//! ```
//!
//! A census saves counting a partition for each write. It is only ever a shortcut: where there is
//! none the partition is counted, and a change of rules starts afresh under a new id.

use ebbdb_model::{
    Item,
    key::{KeyRange, KeySchema},
    varint,
};
use serde::{Deserialize, Serialize};

use crate::{
    Error, Result, Timestamp,
    expiry::Fate,
    layout::{self, Id},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct List {
    pub id: Id,
    /// The table's key without its sort key.
    pub partition_key: KeySchema,
}

/// The key of a partition's census, which also names the partition.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Partition(pub Vec<u8>);

impl List {
    pub fn new(id: Id, table_key: &KeySchema) -> Self {
        Self { id, partition_key: KeySchema { partition: table_key.partition.clone(), sort: Vec::new() } }
    }

    pub fn partition_of(&self, item: &Item) -> Partition {
        let mut key = self.id.start_key();
        // Only a damaged item has no key, and the check reports that.
        let _ = self.partition_key.encode(item, &mut key);
        Partition(key)
    }
}

impl Partition {
    /// Where its records are.
    pub fn range(&self, table: Id) -> KeyRange {
        KeyRange::prefixed(&[&table.prefix(), layout::item_key(&self.0)].concat())
    }

    pub fn holds(&self, record_key: &[u8]) -> bool {
        layout::item_key(record_key).starts_with(layout::item_key(&self.0))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Census {
    /// Of the stored items that were not hidden at `as_of`. No more than that are live.
    pub count: u64,
    pub as_of: Timestamp,
    /// None of them is hidden until after this.
    pub exact_until: Timestamp,
}

impl Census {
    pub fn empty(as_of: Timestamp) -> Self {
        Self { count: 0, as_of, exact_until: Timestamp::NEVER }
    }

    pub fn add(&mut self, fate: &Fate) {
        if !fate.is_hidden(self.as_of) {
            self.count += 1;
            self.exact_until = self.exact_until.min(fate.readable_until);
        }
    }

    pub fn take_away(&mut self, fate: &Fate) {
        self.count = self.count.saturating_sub(u64::from(!fate.is_hidden(self.as_of)));
    }

    pub fn encode(self) -> Vec<u8> {
        let mut out = Vec::with_capacity(16);
        varint::put(&mut out, self.count);
        self.as_of.put(&mut out);
        self.exact_until.put(&mut out);
        out
    }

    pub fn decode(mut stored: &[u8]) -> Result<Self> {
        let input = &mut stored;
        let mut parse = || {
            Some(Self {
                count: varint::take(input)?,
                as_of: Timestamp::take(input)?,
                exact_until: Timestamp::take(input)?,
            })
        };
        parse().ok_or_else(|| Error::Damaged("the count of a capped list cannot be read".into()))
    }
}
