//! Several nodes on one store.
//!
//! Each node runs the same committer as a lone database does, but holds no state between groups: a
//! group loads what it needs, and is run again if another node's commit gets in the way. Each of
//! its commits writes its own [`Node`], and a change to the catalog writes every node's. So commits
//! of different nodes pass each other, while none passes a change of tables, rules or members.
//!
//! `write::member` is the writing half of this, and the [`Follower`] the reading half.

mod follower;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use ebbdb_store::{Batch, Cluster, MemoryStore, Snapshot, Space, Store};
pub(crate) use follower::Follower;
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use crate::{
    Error, Result, Timestamp,
    clock::Clock,
    layout::{self, Id, Root, Section},
    tally::Tally,
};

/// How far a node's clock may be from the store's.
const CLOCK_BOUND: Duration = Duration::from_millis(500);

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Node {
    /// None of its later commits is judged by an earlier time.
    pub time: Timestamp,
    /// It grows while the node is alive.
    pub commits: u64,
    /// The backups and restores that it has begun, which end with it.
    pub transfers: Vec<Id>,
    /// What it has added to each table's counters since the catalog last changed.
    pub stripes: BTreeMap<Id, Tally>,
}

impl Section for Node {
    const TAG: u8 = b'n';
}

#[derive(Clone, Default)]
pub(crate) struct Roster {
    pub root: Root,
    pub nodes: BTreeMap<Id, Node>,
}

impl Roster {
    pub async fn load(meta: &dyn Snapshot) -> Result<Self> {
        let root = layout::load(meta, Id::SYSTEM).await?.unwrap_or_default();
        Ok(Self { root, nodes: layout::load_all(meta).await?.into_iter().collect() })
    }

    /// No commit has been judged by a later time.
    pub fn latest(&self) -> Timestamp {
        self.nodes.values().map(|node| node.time).fold(self.root.time, Ord::max)
    }

    /// No commit to come will be judged by an earlier time.
    pub fn settled(&self) -> Timestamp {
        self.nodes.values().map(|node| node.time).min().unwrap_or(self.root.time)
    }

    /// A table's `stored` tally with every node's stripe added.
    pub fn total(&self, table: Id, stored: Tally) -> Tally {
        self.nodes.values().filter_map(|node| node.stripes.get(&table)).fold(stored, Tally::plus)
    }
}

/// The sections from the tag `first` to the tag `last`, fetched with one scan.
pub(crate) async fn copy_sections(snapshot: &dyn Snapshot, first: u8, last: u8) -> Result<Arc<dyn Snapshot>> {
    let (mut entries, mut batch) =
        (snapshot.scan(Space::Meta, &[first], &[last + 1], true), Batch::default());
    while let Some((key, json)) = entries.try_next().await? {
        batch.put(Space::Meta, key, json);
    }
    let mut copy = MemoryStore::default();
    copy.commit(batch).await?;
    Ok(copy.snapshot().await?)
}

/// The first entry of a table's queue. In a cluster no tally can say, as any node may file one.
pub(crate) async fn queue_head(snapshot: &dyn Snapshot, table: Id, tally: &Tally) -> Result<Option<Vec<u8>>> {
    if tally.stored.items == 0 {
        return Ok(None);
    }
    let range = table.range();
    Ok(snapshot
        .scan(Space::Queue, &range.start, &range.end, true)
        .try_next()
        .await?
        .map(|(key, _)| key.to_vec()))
}

/// Fails if the store is out of touch, or `clock` is certainly too far from its own.
pub(crate) fn check_time(cluster: &dyn Cluster, clock: &Clock) -> Result<()> {
    // Ours is read between two readings of theirs, so that a pause here is not taken for a gap.
    let earliest = Timestamp::from_millis(*cluster.time()?.start());
    let ours = clock.now(Timestamp::EPOCH).at;
    let latest = Timestamp::from_millis(*cluster.time()?.end());
    let gap = ours.since(latest).max(earliest.since(ours));
    if clock.is_test() || gap <= CLOCK_BOUND {
        return Ok(());
    }
    let side = if ours > latest { "ahead of" } else { "behind" };
    Err(unavailable(format!(
        "this node's clock is {gap:?} {side} the store's, and {CLOCK_BOUND:?} is the most"
    )))
}

pub(crate) fn unavailable(cause: impl Into<String>) -> Error {
    ebbdb_store::Error::Unavailable(cause.into()).into()
}
