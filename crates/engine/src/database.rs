//! Opening and closing a database, and the two ways in: reading a view and submitting a write.

use std::{
    borrow::Cow,
    path::Path,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use arc_swap::ArcSwap;
use ebbdb_model::refuse;
use ebbdb_store::{Cluster, DiskStore, Files, MemoryStore, Snapshot, Store};

use crate::{
    Error, ExpiryPolicy, Result, SystemTimeSource, TestClock, TimeSource, Timestamp,
    background::wait_for,
    catalog::Catalog,
    clock::Clock,
    cluster::{Follower, Roster, check_time, unavailable},
    layout::{self, FORMAT_VERSION, Id, Root},
    read::{Read, View},
    write::{Committer, Progress, Txn, Write},
};

/// In a cluster, writes are refused instead of queued behind a commit that has taken this long.
const LONGEST_COMMIT: Duration = Duration::from_secs(5);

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
    /// How long what is deleted or replaced may stay in the files of a database on disk.
    pub erase_within: Duration,
    /// Past this many waiting writes, more are refused with [`Error::Overloaded`].
    pub max_queued_writes: usize,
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
            erase_within: Duration::from_secs(24 * 3600),
            max_queued_writes: usize::MAX,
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
    /// The same, except in a cluster, where some node has committed at this time and others may
    /// not have yet.
    pub latest: Timestamp,
    /// Only in a cluster.
    pub roster: Option<Roster>,
    /// On the wall clock. What was deleted or replaced before it has left the store's files.
    pub unerased_since: Option<Timestamp>,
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
    /// The first damage that a request has met.
    pub damage: OnceLock<Error>,
    pub progress: Progress,
    pub files: Option<Arc<dyn Files>>,
    pub cluster: Option<Arc<dyn Cluster>>,
    /// Time stands still, and there is no background work.
    pub is_stopped: bool,
}

/// A handle to an open database. Dropping the last clone closes it.
#[derive(Clone)]
pub struct Database {
    pub(crate) shared: Arc<Shared>,
    pub(crate) committer: Arc<Committer>,
    /// Only in a cluster.
    follower: Option<Arc<Follower>>,
    /// Whether each operation must first catch up with the other nodes.
    may_be_behind: bool,
}

impl Database {
    /// Opens the database in `directory`, or creates one there.
    pub fn open(directory: impl AsRef<Path>, options: Options) -> Result<Self> {
        Self::on_store(DiskStore::open(directory.as_ref(), FORMAT_VERSION, options.memory_bytes)?, options)
    }

    /// Opens or creates `directory` for looking after it, whichever clock it was made on. Time stands
    /// where it last stood, and nothing is removed.
    pub fn open_stopped(directory: impl AsRef<Path>) -> Result<Self> {
        Self::stopped_on(DiskStore::open(
            directory.as_ref(),
            FORMAT_VERSION,
            Options::default().memory_bytes,
        )?)
    }

    pub fn stopped_on(store: impl Store) -> Result<Self> {
        Self::launch(store, Options::default(), true)
    }

    pub fn in_memory(options: Options) -> Result<Self> {
        Self::on_store(MemoryStore::default(), options)
    }

    pub fn on_store(store: impl Store, options: Options) -> Result<Self> {
        Self::launch(store, options, false)
    }

    fn launch(store: impl Store, options: Options, is_stopped: bool) -> Result<Self> {
        wait_for(async move || Self::start(Box::new(store), options, is_stopped).await)
    }

    async fn start(mut store: Box<dyn Store>, options: Options, is_stopped: bool) -> Result<Self> {
        let snapshot = store.snapshot().await?;
        let mut root: Root = layout::load(&*snapshot, Id::SYSTEM).await?.unwrap_or_default();
        if root.is_being_restored {
            return Err(Error::Damaged(
                "a restore into this store did not finish: empty it and restore again".into(),
            ));
        }
        let stored_time = root.time;
        let clock = if is_stopped {
            Clock::test(options.time_source.clone())
        } else {
            set_clock(&mut root, &options)?
        };
        let is_reset = root.time < stored_time;

        let catalog = Arc::new(Catalog::load(&*snapshot).await?);
        let mut txn = Txn::load(snapshot.clone(), catalog, root).await?;
        let cluster = store.cluster();
        let published = if let Some(cluster) = &cluster {
            if options.reset_clock {
                refuse!("a cluster's clock cannot be reset: its nodes never commit a wrong time");
            }
            check_time(&**cluster, &clock)?;
            Published::in_cluster(snapshot, None).await?
        } else {
            drop(snapshot);
            txn.wall_time = clock.wall();
            txn.abandon_transfers(&txn.catalog.transfers());
            if is_reset {
                tracing::warn!("the stored time is reset to {}", txn.now.at);
                txn.rewind();
            }
            txn.commit(&mut *store).await?;
            txn.published()
        };
        let shared = Arc::new(Shared {
            published: ArcSwap::from_pointee(published),
            clock,
            options,
            is_being_read: false.into(),
            failure: OnceLock::new(),
            damage: OnceLock::new(),
            progress: Progress::default(),
            files: store.files(),
            cluster: cluster.clone(),
            is_stopped,
        });
        let follower =
            cluster.map(|cluster| Follower::start(cluster, shared.clone())).transpose()?.map(Arc::new);
        let committer = Arc::new(Committer::start(store, txn, shared.clone())?);
        let database = Self { shared, committer, may_be_behind: follower.is_some(), follower };
        database.store_time().await?;
        database.catch_up().await.map(|()| database)
    }

    /// A handle for one request. In a cluster it has seen all that any node has acknowledged, keys
    /// included, so its operations need not look again.
    pub async fn caught_up(&self) -> Result<Cow<'_, Self>> {
        if !self.may_be_behind {
            return Ok(Cow::Borrowed(self));
        }
        self.catch_up().await.map(|()| Cow::Owned(Self { may_be_behind: false, ..self.clone() }))
    }

    pub(crate) async fn catch_up(&self) -> Result<()> {
        self.catch_up_to(Timestamp::EPOCH).await
    }

    async fn catch_up_to(&self, settled: Timestamp) -> Result<()> {
        match &self.follower {
            Some(follower) => Box::pin(follower.catch_up(settled)).await,
            None => Ok(()),
        }
    }

    /// What signatures are checked against. A test clock does not move it.
    pub fn real_time(&self) -> Timestamp {
        self.shared.clock.system()
    }

    /// Returns when no removal, refiling, backfill or trimming is due.
    pub async fn settle(&self) -> Result<()> {
        self.committer.settle().await
    }

    /// For a request that has already made its change, and so must not say that it made none.
    pub(crate) async fn settle_after_change(&self) -> Result<()> {
        self.settle().await.map_err(|error| match error {
            Error::Store(ebbdb_store::Error::Unavailable(cause)) => ebbdb_store::Error::InDoubt(cause).into(),
            other => other,
        })
    }

    pub(crate) async fn catalog(&self) -> Result<Arc<Catalog>> {
        if self.may_be_behind {
            self.catch_up().await?;
        }
        Ok(self.shared.published.load().catalog.clone())
    }

    pub(crate) async fn view(&self) -> Result<View> {
        if self.may_be_behind {
            self.catch_up().await?;
        }
        Ok(self.published_view())
    }

    pub(crate) fn published_view(&self) -> View {
        let published = self.shared.published.load_full();
        let now = self.shared.clock.now(published.latest);
        View::new(published, now)
    }

    /// A view of all that has been answered, in which whatever is hidden is hidden for good. If
    /// the writes of a lone database have stopped, it is the last commit.
    pub(crate) async fn settled_view(&self) -> Result<View> {
        match self.settle_time().await {
            Err(failure) if self.follower.is_some() => Err(failure),
            _ => Ok(self.published_view().at_settled_time()),
        }
    }

    /// Runs `job` in turn with all other writes, and answers once what it saw and did is durable.
    /// A job that fails must leave nothing half done, since nothing is rolled back. In a cluster it
    /// may be run again.
    pub(crate) fn write<T, F>(&self, job: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: AsyncFn(&mut Txn) -> Result<T> + Send + 'static,
    {
        self.write_items(Vec::new(), job)
    }

    /// What to give [`Self::write_items`]: nothing, unless the store is remote.
    pub(crate) fn keys_ahead<'a>(&self, writes: impl IntoIterator<Item = &'a Write>) -> Vec<Vec<u8>> {
        if self.follower.is_none() {
            return Vec::new();
        }
        let catalog = &self.shared.published.load().catalog;
        writes.into_iter().flat_map(|write| write.keys_to_read(catalog)).collect()
    }

    /// As [`Self::write`], with `keys` fetched together with those of the rest of the group.
    pub(crate) fn write_items<T, F>(
        &self,
        keys: Vec<Vec<u8>>,
        job: F,
    ) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: AsyncFn(&mut Txn) -> Result<T> + Send + 'static,
    {
        let answer = self.check_room().map(|()| self.committer.submit_naming(keys, job));
        async { answer?.await }
    }

    fn check_room(&self) -> Result<()> {
        let Shared { progress, options, clock, .. } = &*self.shared;
        if self.follower.is_some() && progress.stuck_for(clock.monotonic()) > Some(LONGEST_COMMIT) {
            return Err(unavailable("an earlier commit is still waiting for it"));
        }
        if progress.queued() < options.max_queued_writes { Ok(()) } else { Err(Error::Overloaded) }
    }

    /// Commits the present time, and returns it.
    pub(crate) fn store_time(&self) -> impl Future<Output = Result<Timestamp>> + use<> {
        self.committer.submit(async |txn| {
            txn.store_time();
            Ok(txn.now.trusted)
        })
    }

    /// Returns once the present time is published as settled: in a cluster, once every node has passed it.
    async fn settle_time(&self) -> Result<()> {
        self.catch_up_to(self.store_time().await?).await
    }

    pub(crate) async fn read<R: Read>(&self, request: &R) -> Result<R::Output> {
        if !self.shared.is_being_read.load(Relaxed) {
            self.shared.is_being_read.store(true, Relaxed);
        }
        let mut view = self.view().await?;
        let mut output = request.read(&mut view).await;
        if view.is_unsettled() {
            // An item expired since the last commit. A renewal of it may be on its way to disk, and
            // the time is not stored yet; either could bring it back. One commit rules out both.
            self.settle_time().await?;
            view = self.published_view().at_settled_time();
            output = request.read(&mut view).await;
        }
        let accessed = view.into_accessed();
        if !accessed.is_empty() {
            self.committer.submit(async move |txn| txn.access(&accessed).await).await?;
        }
        output.inspect_err(|error| self.shared.note(error))
    }
}

impl Shared {
    pub fn note(&self, error: &Error) {
        if let Error::Damaged(_) = error {
            self.damage.get_or_init(|| error.clone());
        }
    }
}

/// The clock that `options` ask for, with `root` brought to the time at which it starts.
pub(crate) fn set_clock(root: &mut Root, options: &Options) -> Result<Clock> {
    let (source, wants_test) = (options.time_source.clone(), options.test_clock.is_some());
    let stored = Some(root.time).filter(|time| root.test_clock || *time > Timestamp::EPOCH);
    if stored.is_some() && root.test_clock != wants_test {
        return Err(Error::WrongClock(if wants_test { "real" } else { "test" }));
    }
    root.test_clock = wants_test;
    if let Some(test) = options.test_clock {
        root.time = test.start.max(stored).unwrap_or_else(|| source.wall());
        return Ok(Clock::test(source));
    }
    if options.reset_clock {
        root.time = root.time.min(source.wall());
    }
    Ok(Clock::real(source, root.time))
}
