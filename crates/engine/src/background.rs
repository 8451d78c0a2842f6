//! Running a future on a thread of its own, whatever executor the caller is in.

use std::{panic, thread};

use futures::executor::block_on;
use tokio::sync::oneshot;

use crate::{Error, Result};

/// Blocks until `work` is done. The caller may be inside an executor that cannot nest.
pub(crate) fn wait_for<T: Send>(work: impl AsyncFnOnce() -> T + Send) -> T {
    let outcome = thread::scope(|scope| scope.spawn(|| block_on(work())).join());
    outcome.unwrap_or_else(|panic| panic::resume_unwind(panic))
}

/// Starts `work`, which goes on even if nobody awaits its outcome.
pub(crate) fn detach<T, F>(work: F) -> impl Future<Output = Result<T>> + use<T, F>
where
    T: Send + 'static,
    F: AsyncFnOnce() -> Result<T> + Send + 'static,
{
    let (reply, outcome) = oneshot::channel();
    let started =
        thread::Builder::new().name("ebbdb-task".into()).spawn(|| drop(reply.send(block_on(work()))));
    async {
        started.map_err(ebbdb_store::Error::failed)?;
        outcome.await.unwrap_or(Err(Error::Closed))
    }
}
