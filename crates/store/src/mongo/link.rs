//! Commands to the database, each with a time limit, on a runtime of the driver's own.

use std::{
    ops::Deref,
    sync::{Arc, LazyLock, mpsc},
    time::Duration,
};

use futures::{FutureExt, future::BoxFuture};
use mongodb::{
    Database,
    bson::{Document, doc},
    error::{ErrorKind, TRANSIENT_TRANSACTION_ERROR},
};
use tokio::runtime::{Builder, Runtime};

use crate::{Error, Result};

/// For any one command, and for finding a server to send it to.
pub(super) const TIMEOUT: Duration = Duration::from_secs(4);

/// The driver needs Tokio, and our callers need not have it.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread().thread_name("ebbdb-mongodb").enable_all().build().expect("threads can start")
});

/// Starts `work` at once. It runs to its end even if its outcome is not awaited.
pub(super) fn detached<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
    work: F,
) -> impl Future<Output = Result<T>> + use<T, F> {
    let task = RUNTIME.spawn(work);
    async { task.await.map_err(Error::failed)? }
}

/// The caller may be inside a runtime, which could not be entered twice.
pub(super) fn block_on<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    let (reply, outcome) = mpsc::channel();
    RUNTIME.spawn(async move { reply.send(work.await).ok() });
    outcome.recv().expect("the work does not panic")
}

/// One of the driver's handles, which start tasks when they are dropped.
pub(super) struct Driven<T>(Option<T>);

impl<T> Driven<T> {
    pub fn new(handle: T) -> Arc<Self> {
        Arc::new(Self(Some(handle)))
    }
}

impl<T> Deref for Driven<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("it is taken only when dropped")
    }
}

impl<T> Drop for Driven<T> {
    fn drop(&mut self) {
        let _runtime = RUNTIME.enter();
        self.0 = None;
    }
}

pub(super) type Link = Arc<Driven<Database>>;

pub(super) fn timely<'a, T>(
    command: impl IntoFuture<Output = mongodb::error::Result<T>, IntoFuture: Send + 'a>,
) -> BoxFuture<'a, Result<T>> {
    let silence = |_| Error::Unavailable(format!("MongoDB gave no answer in {TIMEOUT:?}"));
    tokio::time::timeout(TIMEOUT, command)
        .map(move |outcome| outcome.map_err(silence)?.map_err(explain))
        .boxed()
}

pub(super) fn explain(error: mongodb::error::Error) -> Error {
    const SNAPSHOT_TOO_OLD: i32 = 239;
    let is_transient = error.contains_label(TRANSIENT_TRANSACTION_ERROR);
    Error::Unavailable(match *error.kind {
        ErrorKind::Command(_) if is_transient => return Error::Conflict,
        ErrorKind::Command(refusal) if refusal.code == SNAPSHOT_TOO_OLD => {
            "a read outlasted MongoDB's history: raise minSnapshotHistoryWindowInSeconds on every shard"
                .into()
        }
        // Its message could quote a key.
        ErrorKind::Command(refusal) => format!("MongoDB answered {} ({})", refusal.code_name, refusal.code),
        ErrorKind::ServerSelection { .. } => "no MongoDB server can be reached".into(),
        other => format!("MongoDB: {other}"),
    })
}

pub(super) fn majority() -> Document {
    doc! { "w": "majority", "j": true, "wtimeout": TIMEOUT.as_millis() as i64 }
}

/// A command can succeed while its writes do not.
pub(super) fn written(reply: Document) -> Result<Document> {
    let failure = reply.get_array("writeErrors").ok().and_then(|errors| errors.first());
    match failure.or(reply.get("writeConcernError")).and_then(|failure| failure.as_document()?.get("code")) {
        Some(code) => Err(Error::Unavailable(format!("a write failed with MongoDB's code {code}"))),
        None => Ok(reply),
    }
}
