//! The handle to the committing thread, through which writes are submitted and answered.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
        mpsc::{self, Sender},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use arc_swap::ArcSwapOption;
use ebbdb_store::Store;
use futures::{executor::block_on, future::LocalBoxFuture};
use tokio::sync::oneshot;

use super::{Txn, worker::Worker};
use crate::{Error, Result, Timestamp, database::Shared};

pub(super) type Waiter = oneshot::Sender<Result<()>>;

pub(super) enum Message {
    Write(Box<dyn Job>),
    Settle(Waiter),
    /// Erase now what is owed, and answer when that is done.
    Erase(Waiter),
    Erased(Result<()>),
    /// The store would like a new snapshot to be published.
    Refresh,
    Close,
}

pub(super) trait Job: Send {
    fn run<'a>(&'a mut self, txn: &'a mut Txn) -> LocalBoxFuture<'a, ()>;

    fn keys(&self) -> &[Vec<u8>];

    fn error(&self) -> Option<&Error>;

    fn answer(self: Box<Self>, committed: Result<()>);
}

struct Waiting<F, T> {
    job: F,
    /// Those that it is expected to read, for a remote store to fetch ahead.
    keys: Vec<Vec<u8>>,
    outcome: Result<T>,
    reply: oneshot::Sender<Result<T>>,
}

impl<F: AsyncFn(&mut Txn) -> Result<T> + Send, T: Send> Job for Waiting<F, T> {
    fn run<'a>(&'a mut self, txn: &'a mut Txn) -> LocalBoxFuture<'a, ()> {
        Box::pin(async { self.outcome = (self.job)(txn).await })
    }

    fn keys(&self) -> &[Vec<u8>] {
        &self.keys
    }

    fn error(&self) -> Option<&Error> {
        self.outcome.as_ref().err()
    }

    fn answer(self: Box<Self>, committed: Result<()>) {
        // The caller may have gone; the write stands all the same.
        let _ = self.reply.send(committed.and(self.outcome));
    }
}

/// How the thread is getting on, for others to see.
#[derive(Default)]
pub(crate) struct Progress {
    /// Writes that are submitted and not yet answered.
    pub(super) queued: AtomicUsize,
    /// Monotonic milliseconds plus one, or 0 between groups.
    pub(super) group_began: AtomicU64,
    /// No removal that background work has come across was due before this.
    pub next_removal: ArcSwapOption<Timestamp>,
    /// In a cluster: why the last group failed.
    pub setback: ArcSwapOption<Error>,
}

impl Progress {
    pub fn queued(&self) -> usize {
        self.queued.load(Relaxed)
    }

    /// How long the present group has been under way.
    pub fn stuck_for(&self, monotonic: Duration) -> Option<Duration> {
        Some(monotonic.saturating_sub(Duration::from_millis(self.group_began.load(Relaxed).checked_sub(1)?)))
    }
}

/// The handle to the thread. Dropping it commits what was submitted and closes the store.
pub(crate) struct Committer {
    inbox: Sender<Message>,
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

impl Committer {
    pub fn start(mut store: Box<dyn Store>, txn: Txn, shared: Arc<Shared>) -> Result<Self> {
        let (inbox, messages) = mpsc::channel();
        let refresh = inbox.clone();
        store.on_stale_snapshot(Box::new(move || drop(refresh.send(Message::Refresh))));
        let worker = Worker::new(txn, store, shared.clone(), (inbox.clone(), messages))?;
        let thread = thread::Builder::new().name("ebbdb-commit".into()).spawn(|| block_on(worker.run()));
        Ok(Self { inbox, shared, thread: Some(thread.map_err(ebbdb_store::Error::failed)?) })
    }

    pub fn submit<T, F>(&self, job: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: AsyncFn(&mut Txn) -> Result<T> + Send + 'static,
    {
        self.submit_naming(Vec::new(), job)
    }

    pub fn submit_naming<T, F>(
        &self,
        keys: Vec<Vec<u8>>,
        job: F,
    ) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: AsyncFn(&mut Txn) -> Result<T> + Send + 'static,
    {
        let (reply, answer) = oneshot::channel();
        self.shared.progress.queued.fetch_add(1, Relaxed);
        self.send(Message::Write(Box::new(Waiting { job, keys, outcome: Err(Error::Closed), reply })));
        received(answer)
    }

    pub async fn settle(&self) -> Result<()> {
        self.ask(Message::Settle).await
    }

    pub async fn erase(&self) -> Result<()> {
        self.ask(Message::Erase).await
    }

    async fn ask(&self, message: fn(Waiter) -> Message) -> Result<()> {
        let (reply, answer) = oneshot::channel();
        self.send(message(reply));
        received(answer).await
    }

    fn send(&self, message: Message) {
        // If the thread has gone, the message is dropped and its sender hears `Closed`.
        let _ = self.inbox.send(message);
    }
}

async fn received<T>(answer: oneshot::Receiver<Result<T>>) -> Result<T> {
    answer.await.unwrap_or(Err(Error::Closed))
}

impl Drop for Committer {
    fn drop(&mut self) {
        self.send(Message::Close);
        if self.thread.take().is_some_and(|thread| thread.join().is_err()) {
            tracing::error!("the committing thread panicked");
        }
    }
}
