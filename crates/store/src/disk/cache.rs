//! The latest value of recently read keys, which spares a search through every level of the tree.
//!
//! Commits are numbered, and a snapshot knows the number of its last one. A cached value says from
//! which commit on it has held, and each commit updates the cache before any snapshot can see it.
//! So a value is right for every snapshot from its commit on, and older snapshots pass it by.

use std::sync::{Mutex, MutexGuard};

use quick_cache::{DefaultHashBuilder, Weighter, unsync::Cache};

use crate::Bytes;

/// Many, so that a commit touches few of them and spoils few of the reads that race with it.
const SHARDS: usize = 256;
/// What an entry costs beyond its key and value.
const OVERHEAD_BYTES: u64 = 128;
const TYPICAL_ENTRY_BYTES: u64 = 512;

pub(super) struct ValueCache {
    shards: Vec<Mutex<Shard>>,
    hasher: DefaultHashBuilder,
    /// A large value would push out many small ones, and its search is the least of its cost.
    max_value_bytes: usize,
}

struct Shard {
    values: Cache<Bytes, (u64, Bytes), ByBytes>,
    last_written_in: u64,
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<Bytes, (u64, Bytes)> for ByBytes {
    fn weight(&self, key: &Bytes, (_, value): &(u64, Bytes)) -> u64 {
        OVERHEAD_BYTES + (key.len() + value.len()) as u64
    }
}

impl ValueCache {
    pub fn new(capacity_bytes: u64) -> Self {
        let bytes = capacity_bytes / SHARDS as u64;
        let shard = |_| {
            let values = Cache::with_weighter((bytes / TYPICAL_ENTRY_BYTES) as usize, bytes, ByBytes);
            Mutex::new(Shard { values, last_written_in: 0 })
        };
        Self {
            shards: (0..SHARDS).map(shard).collect(),
            hasher: Default::default(),
            max_value_bytes: bytes as usize / 16,
        }
    }

    fn shard(&self, key: &[u8]) -> MutexGuard<'_, Shard> {
        let shard = &self.shards[self.hasher.hash_one(key) as usize % SHARDS];
        shard.lock().expect("nothing panics while holding a shard")
    }

    /// The value of `key` after commit `as_of`, if that is known.
    pub fn get(&self, key: &[u8], as_of: u64) -> Option<Bytes> {
        self.shard(key).values.get(key).filter(|(since, _)| *since <= as_of).map(|(_, value)| value.clone())
    }

    /// Keeps what a snapshot of commit `as_of` has read, unless a later commit may have changed it.
    pub fn offer(&self, key: &[u8], value: &[u8], as_of: u64) {
        if value.len() > self.max_value_bytes {
            return;
        }
        // Copied, since the value that was read keeps a whole block of its neighbours alive.
        let (owned_key, value) = (Bytes::from(key), Bytes::from(value));
        let mut shard = self.shard(key);
        let since = shard.last_written_in;
        if since <= as_of {
            shard.values.insert(owned_key, (since, value));
        }
    }

    pub fn note_write(&self, key: &[u8], value: Option<&Bytes>, commit: u64) {
        let mut shard = self.shard(key);
        shard.last_written_in = commit;
        match value.filter(|value| value.len() <= self.max_value_bytes) {
            Some(value) => {
                shard.values.get_mut(key).into_iter().for_each(|mut cached| *cached = (commit, value.clone()))
            }
            None => drop(shard.values.remove(key)),
        }
    }
}
