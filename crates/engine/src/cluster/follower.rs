//! Publishes what all nodes have committed. A request waits for a look at the store that began
//! after it did, so it is never answered from the past, and one look serves all that are waiting.

use std::{
    sync::{
        Arc,
        mpsc::{self, Receiver, RecvTimeoutError, Sender},
    },
    thread,
    time::{Duration, Instant},
};

use ebbdb_store::{Cluster, Snapshot};
use futures::executor::block_on;
use tokio::sync::oneshot;

use super::{Node, Roster, check_time, copy_sections, unavailable};
use crate::{
    Error, Result, Timestamp,
    catalog::Catalog,
    database::{Published, Shared},
    layout::{Root, Section},
};

/// With no requests it looks this often, for the sake of the health check.
const IDLE_POLL: Duration = Duration::from_secs(1);
const SETTLING_POLL: Duration = Duration::from_millis(20);
/// Longer than it takes to evict a node that has died.
const PATIENCE: Duration = Duration::from_secs(8);

/// The handle to the thread, which ends when this is dropped.
pub(crate) struct Follower(Sender<Waiter>);

struct Waiter {
    settled: Timestamp,
    since: Instant,
    reply: oneshot::Sender<Result<()>>,
}

impl Follower {
    pub fn start(cluster: Arc<dyn Cluster>, shared: Arc<Shared>) -> Result<Self> {
        let (inbox, arrivals) = mpsc::channel();
        let follow = move || follow(&*cluster, &shared, &arrivals);
        thread::Builder::new()
            .name("ebbdb-follow".into())
            .spawn(follow)
            .map_err(ebbdb_store::Error::failed)?;
        Ok(Self(inbox))
    }

    /// Returns once what is published is no older than this call, and is settled up to `settled`.
    pub async fn catch_up(&self, settled: Timestamp) -> Result<()> {
        let (reply, answer) = oneshot::channel();
        let _ = self.0.send(Waiter { settled, since: Instant::now(), reply });
        answer.await.unwrap_or(Err(Error::Closed))
    }
}

fn follow(cluster: &dyn Cluster, shared: &Shared, arrivals: &Receiver<Waiter>) {
    let mut waiting = Vec::new();
    loop {
        match arrivals.recv_timeout(if waiting.is_empty() { IDLE_POLL } else { SETTLING_POLL }) {
            Err(RecvTimeoutError::Disconnected) => return,
            first => waiting.extend(first.into_iter().chain(arrivals.try_iter())),
        }
        let looked = block_on(look(cluster, shared));
        let settled = shared.published.load().settled;
        let is_over = |waiter: &mut Waiter| {
            looked.is_err() || waiter.settled <= settled || waiter.since.elapsed() > PATIENCE
        };
        for waiter in waiting.extract_if(.., is_over) {
            let is_late = waiter.settled > settled;
            let outcome =
                if is_late { Err(unavailable("another node has stopped committing")) } else { Ok(()) };
            let _ = waiter.reply.send(looked.clone().and(outcome));
        }
    }
}

async fn look(cluster: &dyn Cluster, shared: &Shared) -> Result<()> {
    let (snapshot, known) = (cluster.latest().await?, shared.published.load_full());
    if !Arc::ptr_eq(&snapshot, &known.snapshot) {
        shared.published.store(Arc::new(Published::in_cluster(snapshot, Some(&known)).await?));
    }
    check_time(cluster, &shared.clock)
}

impl Published {
    /// It shares the catalog of `known` if that has not changed.
    pub async fn in_cluster(snapshot: Arc<dyn Snapshot>, known: Option<&Self>) -> Result<Self> {
        let roster = Roster::load(&*copy_sections(&*snapshot, Node::TAG, Root::TAG).await?).await?;
        let is_current =
            |known: &&Self| known.roster.as_ref().is_some_and(|old| old.root.version == roster.root.version);
        let catalog = match known.filter(is_current) {
            Some(known) => known.catalog.clone(),
            None => Arc::new(Catalog::load(&*snapshot).await?),
        };
        let (settled, latest) = (roster.settled(), roster.latest());
        Ok(Self { snapshot, catalog, settled, latest, unerased_since: None, roster: Some(roster) })
    }
}
