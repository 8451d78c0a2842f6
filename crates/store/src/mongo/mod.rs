//! A store that several processes share: a replicated, and perhaps sharded, MongoDB database.
//!
//! Readers use [`snapshot`]s at a cluster time, and a writer's [`attempt`] is one transaction.
//! Beside the [`document`]s that hold the data there is one [`control`] document, through which
//! processes learn the time, take turns, and clear up after each other.

mod attempt;
mod control;
mod document;
mod link;
mod setup;
mod snapshot;

use std::{ops::RangeInclusive, sync::Arc};

use futures::future::Either;
use parking_lot::Mutex;
use tokio::task::AbortHandle;

use self::{
    attempt::{Attempt, Session},
    control::Control,
    link::{Link, detached},
    snapshot::{AtTime, Reader},
};
use crate::{Batch, Cluster, Reply, Result, Snapshot, Store};

pub struct MongoStore {
    shared: Arc<Shared>,
    pulse: AbortHandle,
}

struct Shared {
    link: Link,
    control: Arc<Control>,
    session: Session,
    attempt: Mutex<Option<Arc<Attempt>>>,
    latest: Mutex<Option<Arc<Reader<AtTime>>>>,
}

impl MongoStore {
    /// Connects to the database that `url` names, and sets it up if it is new. `format` is the
    /// version of what the caller stores there.
    pub fn open(url: &str, format: u32) -> Result<Self> {
        let url = url.to_owned();
        link::block_on(async move {
            let link = setup::connect(&url, format).await?;
            let session = Session::start(&link).await?;
            let control = Arc::new(Control::new(link.clone(), session.id()));
            control.beat().await?;
            let pulse = tokio::spawn(control.clone().pulse()).abort_handle();
            let (attempt, latest) = Default::default();
            Ok(Self { shared: Arc::new(Shared { link, control, session, attempt, latest }), pulse })
        })
    }
}

impl Drop for MongoStore {
    fn drop(&mut self) {
        self.pulse.abort();
    }
}

impl Shared {
    async fn new_attempt(&self) -> Result<Arc<Attempt>> {
        let (control, session) = (self.control.clone(), self.session.clone());
        detached(async move { Attempt::begin(control, session).await }).await.map(Arc::new)
    }
}

impl Cluster for Shared {
    fn latest(&self) -> Reply<'_, Arc<dyn Snapshot>> {
        Either::Right(Box::pin(async {
            let control = self.control.clone();
            let time = detached(async move { control.latest_commit().await }).await?;
            let mut latest = self.latest.lock();
            latest.take_if(|known| known.source.time < time);
            Ok(latest.get_or_insert_with(|| Arc::new(Reader::at(self.link.clone(), time))).clone() as _)
        }))
    }

    fn begin(&self) -> Reply<'_, Arc<dyn Snapshot>> {
        Either::Right(Box::pin(async {
            let attempt = self.new_attempt().await?;
            *self.attempt.lock() = Some(attempt.clone());
            Ok(Arc::new(Reader { source: attempt }) as _)
        }))
    }

    fn time(&self) -> Result<RangeInclusive<u64>> {
        self.control.time()
    }
}

impl Store for MongoStore {
    fn snapshot(&mut self) -> Reply<'_, Arc<dyn Snapshot>> {
        self.shared.latest()
    }

    fn commit(&mut self, batch: Batch) -> Reply<'_, ()> {
        Either::Right(Box::pin(async {
            let begun = self.shared.attempt.lock().take();
            let attempt = match begun {
                Some(attempt) => attempt,
                None => self.shared.new_attempt().await?,
            };
            detached(async move { attempt.commit(batch).await }).await
        }))
    }

    fn cluster(&self) -> Option<Arc<dyn Cluster>> {
        Some(self.shared.clone())
    }
}
