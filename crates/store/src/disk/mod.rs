//! The embedded store, on fjall's log-structured trees.

mod cache;
mod directory;
mod rotator;
mod sweeper;

use std::{path::Path, sync::Arc, thread};

use fjall::{
    CompressionType, Database, Keyspace, KeyspaceCreateOptions, PersistMode, Readable,
    config::{CompressionPolicy, FilterPolicy, PartitioningPolicy, PinningPolicy, RestartIntervalPolicy},
};

use self::{
    cache::ValueCache,
    rotator::{Nudge, Rotator},
    sweeper::Sweeper,
};
use crate::{Batch, Bytes, Entries, Error, Reply, Result, Snapshot, Space, Store, in_order, ready};

const MIB: u64 = 1 << 20;
const KEYS_WORTH_A_THREAD: usize = 512;

type Keyspaces = Arc<[Keyspace]>;

pub struct DiskStore {
    // In the order in which they must stop.
    sweeper: Sweeper,
    nudge: Nudge,
    _rotator: Rotator,
    keyspaces: Keyspaces,
    database: Database,
    /// Of the `Data` space.
    cache: Arc<ValueCache>,
    /// Since the store was opened.
    commits: u64,
}

impl DiskStore {
    /// Opens `directory`, creating it if need be. `format` is the version of what the caller
    /// stores there, and `memory_bytes` is shared out between the cache and the write buffers.
    pub fn open(directory: &Path, format: u32, memory_bytes: u64) -> Result<Self> {
        let (database, keyspaces) = open_trees(directory, format, memory_bytes)?;
        directory::raise_format(directory, format)?;
        let (rotator, nudge) = Rotator::start(&keyspaces, memory_bytes).map_err(Error::failed)?;
        Ok(Self {
            sweeper: Sweeper::start(keyspaces.clone(), nudge.clone()).map_err(Error::failed)?,
            nudge,
            _rotator: rotator,
            keyspaces,
            database,
            cache: Arc::new(ValueCache::new(memory_bytes / 6)),
            commits: 0,
        })
    }
}

fn open_trees(directory: &Path, format: u32, memory_bytes: u64) -> Result<(Database, Keyspaces)> {
    let database = Database::builder(directory::prepare(directory, format)?)
        .cache_size(memory_bytes / 6)
        // Journals are read at start-up, so this bounds the time to recover.
        .max_journaling_size(128 * MIB)
        // fjall's first worker spins while compactions wait for another, so there are two others.
        .worker_threads(3)
        .journal_compression(CompressionType::None)
        .open()
        .map_err(|error| match error {
            fjall::Error::Locked => Error::Locked(directory.into()),
            other => Error::failed(other),
        })?;
    let keyspaces: Keyspaces = Space::ALL
        .into_iter()
        .map(|space| database.keyspace(name(space), || options(space)).map_err(Error::failed))
        .collect::<Result<_>>()?;
    Ok((database, keyspaces))
}

fn name(space: Space) -> &'static str {
    match space {
        Space::Meta => "meta",
        Space::Data => "data",
        Space::Queue => "queue",
        Space::Log => "log",
    }
}

fn options(space: Space) -> KeyspaceCreateOptions {
    // The two top levels are small and keep their indexes and filters in memory. Those of the rest
    // are cut into pieces that go through the cache, so memory does not grow with the data.
    let (pinned, partitioned) =
        (PinningPolicy::new([true, true, false]), PartitioningPolicy::new([false, false, true]));
    let options = KeyspaceCreateOptions::default()
        // Never reached: the `Rotator` decides.
        .max_memtable_size(u64::MAX)
        .data_block_compression_policy(CompressionPolicy::disabled())
        .index_block_pinning_policy(pinned.clone())
        .filter_block_pinning_policy(pinned)
        .index_block_partitioning_policy(partitioned.clone())
        .filter_block_partitioning_policy(partitioned);
    match space {
        Space::Meta | Space::Data => {
            options.data_block_restart_interval_policy(RestartIntervalPolicy::all(4))
        }
        // These are read by range, where a filter is no help.
        Space::Queue | Space::Log => options.filter_policy(FilterPolicy::disabled()),
    }
}

impl Store for DiskStore {
    // A fjall snapshot taken during a commit can show half of it. `&mut self` rules that out.
    fn snapshot(&mut self) -> Reply<'_, Arc<dyn Snapshot>> {
        ready(Ok(Arc::new(DiskSnapshot {
            snapshot: self.database.snapshot(),
            keyspaces: self.keyspaces.clone(),
            cache: self.cache.clone(),
            commit: self.commits,
        }) as _))
    }

    fn commit(&mut self, batch: Batch) -> Reply<'_, ()> {
        let mut writes = fjall::OwnedWriteBatch::with_capacity(self.database.clone(), batch.len())
            .durability(Some(PersistMode::SyncData));
        let mut deleted = [0; Space::ALL.len()];
        self.commits += 1;
        for (space, key, value) in batch.into_writes() {
            if space == Space::Data {
                self.cache.note_write(&key, value.as_ref(), self.commits);
            }
            let keyspace = &self.keyspaces[space as usize];
            if let Some(value) = value {
                writes.insert(keyspace, key, value);
            } else {
                writes.remove(keyspace, key);
                deleted[space as usize] += 1;
            }
        }
        let committed = writes.commit().map_err(Error::failed);
        self.nudge.send();
        self.sweeper.note_deletions(deleted);
        ready(committed)
    }

    fn on_stale_snapshot(&mut self, wake: Box<dyn Fn() + Send>) {
        self.sweeper.on_stale_snapshot(wake);
    }
}

struct DiskSnapshot {
    snapshot: fjall::Snapshot,
    commit: u64,
    cache: Arc<ValueCache>,
    keyspaces: Keyspaces,
}

impl DiskSnapshot {
    fn read(&self, space: Space, key: &[u8]) -> Result<Option<Bytes>> {
        Ok(self.snapshot.get(&self.keyspaces[space as usize], key).map_err(Error::failed)?.map(Bytes::from))
    }
}

impl Snapshot for DiskSnapshot {
    fn get(&self, space: Space, key: &[u8]) -> Reply<'_, Option<Bytes>> {
        let cache = (space == Space::Data).then_some(&self.cache);
        if let Some(value) = cache.and_then(|cache| cache.get(key, self.commit)) {
            return ready(Ok(Some(value)));
        }
        let value = self.read(space, key);
        if let (Some(cache), Ok(Some(value))) = (cache, &value) {
            cache.offer(key, value, self.commit);
        }
        ready(value)
    }

    fn get_many<'a>(&'a self, space: Space, keys: &'a [Vec<u8>]) -> Reply<'a, Vec<Option<Bytes>>> {
        let read =
            |keys: &[Vec<u8>]| keys.iter().map(|key| self.read(space, key)).collect::<Result<Vec<_>>>();
        if keys.len() < KEYS_WORTH_A_THREAD {
            return ready(read(keys));
        }
        let (near, far) = keys.split_at(keys.len() / 2);
        ready(thread::scope(|scope| {
            let helper = thread::Builder::new().spawn_scoped(scope, || read(far)).map_err(Error::failed)?;
            let mut values = read(near)?;
            values.extend(helper.join().expect("a read does not panic")?);
            Ok(values)
        }))
    }

    fn scan(&self, space: Space, start: &[u8], end: &[u8], forward: bool) -> Entries<'_> {
        let entries =
            self.snapshot.range(&self.keyspaces[space as usize], start..end.max(start)).map(|entry| {
                entry.into_inner().map(|(key, value)| (key.into(), value.into())).map_err(Error::failed)
            });
        in_order(entries, forward)
    }
}
