//! Ordered bytes: consistent snapshots, range scans, and atomic durable commits.
//!
//! A store has one writer and any number of readers, who share the snapshots that its commits
//! return; in a [`Cluster`] each process has a writer. The interface is asynchronous so that a store can be remote, but an embedded store
//! answers with futures that are already complete: no allocation and no other thread.

mod disk;
mod memory;
#[cfg(feature = "mongodb")]
mod mongo;

use std::{
    collections::BTreeMap,
    ops::{Bound, RangeInclusive},
    path::PathBuf,
    sync::Arc,
};

pub use byteview::ByteView as Bytes;
pub use disk::DiskStore;
use futures::{
    future::{BoxFuture, Either, Ready, try_join_all},
    stream::BoxStream,
};
pub use memory::MemoryStore;
#[cfg(feature = "mongodb")]
pub use mongo::MongoStore;

/// Independent key spaces, one for each pattern of use, so that each is compacted on its own.
/// Keys that begin with `ff ff ff ff ff` are the store's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Space {
    /// A few small values, rewritten often.
    Meta,
    /// The bulk of the data, read at random.
    Data,
    /// Small entries, consumed from the front.
    Queue,
    /// Appended to, read in order and trimmed.
    Log,
}

impl Space {
    pub const ALL: [Self; 4] = [Self::Meta, Self::Data, Self::Queue, Self::Log];

    fn name(self) -> &'static str {
        match self {
            Self::Meta => "meta",
            Self::Data => "data",
            Self::Queue => "queue",
            Self::Log => "log",
        }
    }
}

type BySpace<T> = [T; Space::ALL.len()];

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{} is in use by another ebbdb", .0.display())]
    Locked(PathBuf),
    #[error("{} has format version {found:?}, and this ebbdb reads only versions 1 to {expected}", directory.display())]
    UnknownFormat { directory: PathBuf, found: String, expected: u32 },
    #[error("{} is not empty and is not an ebbdb data directory", .0.display())]
    ForeignDirectory(PathBuf),
    #[error("{} is damaged: {problem}", file.display())]
    Damaged { file: PathBuf, problem: String },
    #[error("storage failed: {0}")]
    Failed(Arc<dyn std::error::Error + Send + Sync>),

    // Only from a cluster, which can be used again after any of the last three.
    #[error("cannot use this MongoDB: {0}")]
    Unsuitable(String),
    #[error("another node changed the same data first")]
    Conflict,
    #[error("the store is unavailable, and nothing was changed: {0}")]
    Unavailable(String),
    #[error("the store became unavailable, and this write may or may not have been applied: {0}")]
    InDoubt(String),
}

impl Error {
    pub fn failed(cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::Failed(Arc::new(cause))
    }
}

pub type Result<T> = std::result::Result<T, Error>;

/// An answer that is either at hand or on its way.
pub type Reply<'a, T> = Either<Ready<Result<T>>, BoxFuture<'a, Result<T>>>;

/// A reply that is at hand.
pub fn ready<'a, T>(result: Result<T>) -> Reply<'a, T> {
    Either::Left(futures::future::ready(result))
}

/// Keys and their values, in the order that a scan asked for.
pub type Entries<'a> = BoxStream<'a, Result<(Bytes, Bytes)>>;

/// Everything as it stood after one commit, whatever is committed later.
pub trait Snapshot: Send + Sync {
    fn get(&self, space: Space, key: &[u8]) -> Reply<'_, Option<Bytes>>;

    /// The values of `keys`, in their order, for a caller that is not about to read them again.
    fn get_many<'a>(&'a self, space: Space, keys: &'a [Vec<u8>]) -> Reply<'a, Vec<Option<Bytes>>> {
        Either::Right(Box::pin(try_join_all(keys.iter().map(|key| self.get(space, key)))))
    }

    /// The keys from `start` up to but not including `end`; none if `end` is not above `start`.
    fn scan(&self, space: Space, start: &[u8], end: &[u8], forward: bool) -> Entries<'_>;
}

pub trait Store: Send + 'static {
    /// The state after the latest commit.
    fn snapshot(&mut self) -> Reply<'_, Arc<dyn Snapshot>>;

    /// Applies all of `batch` or none of it. When this succeeds the batch survives a power cut.
    /// When it fails outside a cluster the outcome is unknown, and nothing more may be committed.
    fn commit(&mut self, batch: Batch) -> Reply<'_, ()>;

    /// Has `wake` called whenever old files could be let go if a new snapshot replaced the one in
    /// use. A store without such files never calls it.
    fn on_stale_snapshot(&mut self, _wake: Box<dyn Fn() + Send>) {}

    /// The handle to its files, if it has any of its own.
    fn files(&self) -> Option<Arc<dyn Files>> {
        None
    }

    /// The handle for sharing it, if other processes may.
    fn cluster(&self) -> Option<Arc<dyn Cluster>> {
        None
    }
}

/// What any thread may ask of a store that several processes share.
pub trait Cluster: Send + Sync {
    /// A snapshot with every commit that any process had been told of before this call. It is the
    /// same one as last time if nothing can have changed.
    fn latest(&self) -> Reply<'_, Arc<dyn Snapshot>>;

    /// For the writer: a snapshot that may be a little old, and lasts until its next commit. That
    /// fails with [`Error::Conflict`] if a key that it writes, or that was read here with a get, has
    /// been written or so read by another commit since. Scans are not covered.
    fn begin(&self) -> Reply<'_, Arc<dyn Snapshot>>;

    /// The least and the most that the store's clock can say now, in epoch milliseconds. It fails
    /// if the store has been out of touch for some seconds.
    fn time(&self) -> Result<RangeInclusive<u64>>;
}

/// What any thread may ask about a store's files. It does not keep the store open.
pub trait Files: Send + Sync {
    /// Starts an erasure and returns at once. When `done` is called with success, no file holds a
    /// key or value of `spaces` that a commit before this call deleted or replaced. It waits for
    /// older snapshots to be dropped. If the store is closed first, `done` may never be called.
    fn erase(&self, spaces: &[Space], done: Box<dyn FnOnce(Result<()>) + Send>);

    /// Fails once work in the background has, or a read has met a damaged file.
    fn health(&self) -> Result<()>;

    /// Reads every file, and fails at the first that does not match its checksums. It blocks.
    fn verify(&self) -> Result<()>;

    /// What they take on disk.
    fn bytes(&self) -> u64;
}

/// Writes to commit together. A later write to a key replaces an earlier one.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    spaces: BySpace<BTreeMap<Bytes, Option<Bytes>>>,
}

impl Batch {
    pub fn put(&mut self, space: Space, key: impl Into<Bytes>, value: impl Into<Bytes>) {
        self.spaces[space as usize].insert(key.into(), Some(value.into()));
    }

    pub fn delete(&mut self, space: Space, key: impl Into<Bytes>) {
        self.spaces[space as usize].insert(key.into(), None);
    }

    /// What the batch does to `key`, if anything: `Some(None)` means that it deletes it.
    pub fn get(&self, space: Space, key: &[u8]) -> Option<Option<&Bytes>> {
        self.spaces[space as usize].get(key).map(Option::as_ref)
    }

    /// The writes from `start` up to but not including `end`, in order.
    pub fn range<'a>(
        &'a self,
        space: Space,
        start: &[u8],
        end: &[u8],
    ) -> impl DoubleEndedIterator<Item = (&'a Bytes, Option<&'a Bytes>)> + use<'a> {
        let bounds = (Bound::Included(start), Bound::Excluded(end.max(start)));
        self.spaces[space as usize].range::<[u8], _>(bounds).map(|(key, value)| (key, value.as_ref()))
    }

    pub fn len(&self) -> usize {
        self.spaces.iter().map(BTreeMap::len).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn writes(&self) -> impl Iterator<Item = (Space, &Bytes, Option<&Bytes>)> {
        let spaces = Space::ALL.into_iter().zip(&self.spaces);
        spaces.flat_map(|(space, writes)| writes.iter().map(move |(key, value)| (space, key, value.as_ref())))
    }

    /// The writes in order of space and key, with `None` for a deletion.
    pub fn into_writes(self) -> impl Iterator<Item = (Space, Bytes, Option<Bytes>)> {
        let spaces = Space::ALL.into_iter().zip(self.spaces);
        spaces.flat_map(|(space, writes)| writes.into_iter().map(move |(key, value)| (space, key, value)))
    }
}
