//! The embedded store: a log-structured tree of lsm-tree's tables.
//!
//! A commit goes to the [`journal`] and to a [`buffer`] in memory. The [`flusher`] turns a full
//! buffer into a sorted [`run`] of tables for each space, and the [`compactor`] [`fold`]s newer runs
//! into older ones. The [`manifest`] names the files in use. A snapshot is a [`view`] of buffers and
//! runs, which keeps them alive, and the number of the last commit that it may see.
//!
//! fjall would do all this over the same tables, but it cannot keep the promises of [`Files`]. It
//! lets go of a journal only past 64 MB, compacts on demand only a whole keyspace at once, and cuts a
//! damaged journal off without a word.

mod buffer;
mod cache;
mod compactor;
mod directory;
mod erasure;
mod fault;
mod flusher;
mod fold;
mod journal;
mod legacy;
mod manifest;
mod recovery;
mod run;
mod shared;
mod sweeper;
mod table;
mod view;

use std::{
    path::Path,
    sync::Arc,
    thread::{self, JoinHandle},
};

use self::{cache::ValueCache, directory::Directory, shared::Shared, table::Tables, view::View};
use crate::{Batch, Bytes, Entries, Error, Files, Reply, Result, Snapshot, Space, Store, ready};

/// A buffer's journal is read at start-up, so this bounds the time to recover.
const MAX_BUFFER_BYTES: u64 = 128 << 20;
const KEYS_WORTH_A_THREAD: usize = 512;

pub struct DiskStore {
    shared: Arc<Shared>,
    /// Of the `Data` space.
    cache: Arc<ValueCache>,
    last_commit: u64,
    threads: Vec<JoinHandle<()>>,
    _directory: Directory,
}

impl DiskStore {
    /// Opens `directory`, creating it if need be. `format` is the version of what the caller
    /// stores there: an older directory is raised to it, and a newer one refused. `memory_bytes` is
    /// shared out between the caches and the write buffers.
    pub fn open(directory: &Path, format: u32, memory_bytes: u64) -> Result<Self> {
        let directory = Directory::lock(directory, format)?;
        let tables = Tables::new(directory.store(), memory_bytes);
        let recovered = recovery::recover(&directory, format, &tables)?;
        let mut store = Self {
            last_commit: recovered.head.last_commit,
            shared: Arc::new(Shared::new(tables, recovered, MAX_BUFFER_BYTES.min(memory_bytes / 10))),
            cache: Arc::new(ValueCache::new(memory_bytes / 6)),
            threads: Vec::new(),
            _directory: directory,
        };
        store.spawn("ebbdb-flush", flusher::run)?;
        store.spawn("ebbdb-compact", compactor::run)?;
        Ok(store)
    }

    fn spawn(&mut self, name: &str, work: fn(&Shared) -> Result<()>) -> Result<()> {
        let shared = self.shared.clone();
        let work = move || work(&shared).unwrap_or_else(|error| shared.stop(&error));
        self.threads.push(thread::Builder::new().name(name.into()).spawn(work).map_err(Error::failed)?);
        Ok(())
    }
}

impl Drop for DiskStore {
    fn drop(&mut self) {
        let shared = &self.shared;
        shared.close();
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
        // A handle to the files may outlive the store, and should not keep its buffers.
        let closed = shared.vouch_for_commits().and_then(|()| {
            shared.change_view(|view| *view = View::default());
            shared.erasures.release(&shared.tables)
        });
        if let Err(error) = closed {
            shared.health.fail(&error);
        }
    }
}

impl Store for DiskStore {
    fn snapshot(&mut self) -> Reply<'_, Arc<dyn Snapshot>> {
        ready(Ok(Arc::new(DiskSnapshot {
            view: self.shared.view(),
            commit: self.last_commit,
            cache: self.cache.clone(),
            shared: self.shared.clone(),
        }) as _))
    }

    fn commit(&mut self, batch: Batch) -> Reply<'_, ()> {
        if batch.is_empty() {
            return ready(self.shared.health.writable());
        }
        self.shared.note_use();
        let commit = self.last_commit + 1;
        for (_, key, value) in batch.writes().filter(|(space, ..)| *space == Space::Data) {
            self.cache.note_write(key, value, commit);
        }
        // If it fails, no snapshot ever gets this number, so none sees what the cache was told.
        let committed = self.shared.commit(commit, batch).inspect_err(|error| self.shared.stop(error));
        ready(committed.map(|()| self.last_commit = commit))
    }

    fn on_stale_snapshot(&mut self, wake: Box<dyn Fn() + Send>) {
        *self.shared.on_stale_snapshot.lock() = Some(wake);
    }

    fn files(&self) -> Option<Arc<dyn Files>> {
        Some(self.shared.clone())
    }
}

struct DiskSnapshot {
    view: Arc<View>,
    commit: u64,
    cache: Arc<ValueCache>,
    shared: Arc<Shared>,
}

impl DiskSnapshot {
    fn read(&self, space: Space, key: &[u8]) -> Result<Option<Bytes>> {
        self.view.get(space, key, self.commit).inspect_err(|error| self.shared.health.observe(error))
    }
}

impl Snapshot for DiskSnapshot {
    fn get(&self, space: Space, key: &[u8]) -> Reply<'_, Option<Bytes>> {
        self.shared.note_use();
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
        self.shared.note_use();
        let entries = self.view.scan(space, start, end, forward, self.commit);
        Box::pin(futures::stream::iter(
            entries.map(|entry| entry.inspect_err(|error| self.shared.health.observe(error))),
        ))
    }
}
