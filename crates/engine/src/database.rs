//! Opening and closing a database, and the two ways in: reading a view and submitting a write.

use std::{
    path::Path,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use arc_swap::ArcSwap;
use ebbdb_store::{DiskStore, MemoryStore, Snapshot, Store};
use futures::executor::block_on;

use crate::{
    Error, ExpiryPolicy, Result, SystemTimeSource, TestClock, TimeSource, Timestamp,
    catalog::Catalog,
    clock::Clock,
    layout::{self, FORMAT_VERSION, Id, Root},
    read::{Read, View},
    write::{Committer, Txn},
};

#[derive(Clone)]
pub struct Options {
    pub test_clock: Option<TestClock>,
    /// Forget a stored time that is ahead of the real clock, because it came from a wrong one.
    pub reset_clock: bool,
    pub time_source: Arc<dyn TimeSource>,
    /// The policy of new tables.
    pub default_expiry_policy: ExpiryPolicy,
    /// How long items that are overdue when TTL is enabled can still be brought back.
    pub ttl_undo_window: Duration,
    /// The budget for the cache and write buffers of a database on disk.
    pub memory_bytes: u64,
    /// The region that ARNs and stream records name.
    pub region: String,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            test_clock: None,
            reset_clock: false,
            time_source: Arc::new(SystemTimeSource::default()),
            default_expiry_policy: ExpiryPolicy::default(),
            ttl_undo_window: Duration::from_secs(3600),
            memory_bytes: 512 << 20,
            region: "us-east-1".into(),
        }
    }
}

/// What one commit left, and all that a reader needs.
pub(crate) struct Published {
    pub snapshot: Arc<dyn Snapshot>,
    pub catalog: Arc<Catalog>,
    /// The commit's time. It is stored, and no later write is judged by an earlier one, so a
    /// deadline before it has passed for good.
    pub settled: Timestamp,
}

/// What readers and the committer both use.
pub(crate) struct Shared {
    pub published: ArcSwap<Published>,
    pub clock: Clock,
    pub options: Options,
    /// Set by reads of items and cleared by the committer, which yields to them.
    pub is_being_read: AtomicBool,
    /// Why writes have stopped.
    pub failure: OnceLock<Error>,
}

/// A handle to an open database. Dropping the last clone closes it.
#[derive(Clone)]
pub struct Database {
    pub(crate) shared: Arc<Shared>,
    committer: Arc<Committer>,
}

impl Database {
    /// Opens the database in `directory`, or creates one there.
    pub fn open(directory: impl AsRef<Path>, options: Options) -> Result<Self> {
        Self::on_store(DiskStore::open(directory.as_ref(), FORMAT_VERSION, options.memory_bytes)?, options)
    }

    pub fn in_memory(options: Options) -> Result<Self> {
        Self::on_store(MemoryStore::default(), options)
    }

    pub fn on_store(store: impl Store, options: Options) -> Result<Self> {
        // A thread of its own, because the caller may be inside an executor that cannot nest.
        let opened = std::thread::spawn(|| block_on(Self::start(Box::new(store), options))).join();
        opened.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    async fn start(mut store: Box<dyn Store>, options: Options) -> Result<Self> {
        let snapshot = store.snapshot().await?;
        let stored: Option<Root> = layout::load(&*snapshot, Id::SYSTEM).await?;
        let test_clock = options.test_clock.is_some();
        if stored.as_ref().is_some_and(|root| root.test_clock != test_clock) {
            return Err(Error::WrongClock(if test_clock { "real" } else { "test" }));
        }
        let (stored_time, source) = (stored.as_ref().map(|root| root.time), options.time_source.clone());
        let reset_to = Some(source.wall())
            .filter(|wall| options.reset_clock && !test_clock && Some(*wall) < stored_time);
        let stored_time = reset_to.or(stored_time);
        let (time, clock) = match options.test_clock {
            Some(test) => (test.start.max(stored_time).unwrap_or_else(|| source.wall()), Clock::test(source)),
            None => (stored_time.unwrap_or_default(), Clock::real(source, stored_time.unwrap_or_default())),
        };
        let root = Root { test_clock, time, last_id: stored.map_or(Id::SYSTEM, |root| root.last_id) };

        let mut txn = Txn::load(snapshot, root).await?;
        if let Some(now) = reset_to {
            tracing::warn!("the stored time is reset to {now}");
            txn.rewind();
            txn.commit(&mut *store).await?;
        }
        let published = ArcSwap::from_pointee(txn.published());
        let shared = Arc::new(Shared {
            published,
            clock,
            options,
            is_being_read: false.into(),
            failure: OnceLock::new(),
        });
        let database = Self { committer: Arc::new(Committer::start(store, txn, shared.clone())?), shared };
        database.store_time().await?;
        Ok(database)
    }

    /// Fails once the store has, after which no write is accepted.
    pub fn health(&self) -> Result<()> {
        self.shared.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Returns when no removal, refiling, backfill or trimming is due.
    pub async fn settle(&self) -> Result<()> {
        self.committer.settle().await
    }

    pub(crate) fn catalog(&self) -> Arc<Catalog> {
        self.shared.published.load().catalog.clone()
    }

    pub(crate) fn view(&self) -> View {
        let published = self.shared.published.load_full();
        let now = self.shared.clock.now(published.settled);
        View::new(published, now)
    }

    /// Runs `job` in turn with all other writes, and answers once what it saw and did is durable.
    /// A job that fails must leave nothing half done, since nothing is rolled back.
    pub(crate) fn write<T, F>(&self, job: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: AsyncFn(&mut Txn) -> Result<T> + Send + 'static,
    {
        self.committer.submit(job)
    }

    fn store_time(&self) -> impl Future<Output = Result<()>> + use<> {
        self.write(async |txn| {
            txn.store_time();
            Ok(())
        })
    }

    pub(crate) async fn read<R: Read>(&self, request: &R) -> Result<R::Output> {
        if !self.shared.is_being_read.load(Relaxed) {
            self.shared.is_being_read.store(true, Relaxed);
        }
        let mut view = self.view();
        let mut output = request.read(&mut view).await;
        if view.is_unsettled() {
            // An item expired since the last commit. A renewal of it may be on its way to disk, and
            // the time is not stored yet; either could bring it back. One commit rules out both.
            self.store_time().await?;
            view = self.view().at_settled_time();
            output = request.read(&mut view).await;
        }
        let accessed = view.into_accessed();
        if !accessed.is_empty() {
            self.write(async move |txn| txn.access(&accessed).await).await?;
        }
        output
    }
}
