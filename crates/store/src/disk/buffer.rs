//! The commits of one journal, sorted in memory. Every version is kept, for the sake of snapshots.

use std::{
    cmp::Reverse,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use crossbeam_skiplist::{SkipMap, map::Entry};
use lsm_tree::{InternalValue, Slice, ValueType};

use crate::{Batch, BySpace, Space};

/// What an entry costs beyond its key and value.
const OVERHEAD_BYTES: usize = 96;

/// A key, and the commit that wrote it.
type Version = (Slice, Reverse<u64>);

#[derive(Default)]
pub(super) struct Buffer {
    /// `None` is a tombstone.
    spaces: BySpace<SkipMap<Version, Option<Slice>>>,
    tombstones: BySpace<AtomicU64>,
    bytes: AtomicU64,
}

impl Buffer {
    pub fn insert(&self, commit: u64, batch: Batch) {
        let mut bytes = 0;
        for (space, key, value) in batch.into_writes() {
            bytes += OVERHEAD_BYTES + key.len() + value.as_ref().map_or(0, |value| value.len());
            if value.is_none() {
                self.tombstones[space as usize].fetch_add(1, Relaxed);
            }
            self.spaces[space as usize].insert((key.into(), Reverse(commit)), value.map(Slice::from));
        }
        self.bytes.fetch_add(bytes as u64, Relaxed);
    }

    /// The last write to `key` up to commit `as_of`, if any: `Some(None)` means that it deleted it.
    pub fn get(&self, space: Space, key: &Slice, as_of: u64) -> Option<Option<Slice>> {
        let sought = (key.clone(), Reverse(as_of));
        let entry = self.spaces[space as usize].lower_bound(std::ops::Bound::Included(&sought))?;
        (entry.key().0 == *key).then(|| entry.value().clone())
    }

    /// The writes up to commit `as_of`, from `start` up to but not including `end`.
    pub fn range(
        &self,
        space: Space,
        start: &Slice,
        end: &Slice,
        as_of: u64,
    ) -> impl DoubleEndedIterator<Item = InternalValue> + use<'_> {
        let [start, end] = [start, end].map(|key| (key.clone(), Reverse(u64::MAX)));
        let entries = self.spaces[space as usize].range(start..end);
        entries.filter(move |entry| entry.key().1.0 <= as_of).map(|entry| to_write(&entry))
    }

    pub fn all(&self, space: Space) -> impl DoubleEndedIterator<Item = InternalValue> {
        self.spaces[space as usize].iter().map(|entry| to_write(&entry))
    }

    pub fn entries(&self, space: Space) -> u64 {
        self.spaces[space as usize].len() as u64
    }

    pub fn tombstones(&self, space: Space) -> u64 {
        self.tombstones[space as usize].load(Relaxed)
    }

    pub fn bytes(&self) -> u64 {
        self.bytes.load(Relaxed)
    }
}

fn to_write(entry: &Entry<'_, Version, Option<Slice>>) -> InternalValue {
    let (key, Reverse(commit)) = entry.key().clone();
    match entry.value() {
        Some(value) => InternalValue::from_components(key, value.clone(), commit, ValueType::Value),
        None => InternalValue::new_tombstone(key, commit),
    }
}
