//! How a group begins and is committed on a node of a [cluster](crate::cluster).
//!
//! A node's place among the members is its lease: it decides which tables the node tends, and is
//! lost by not committing. Losing it changes the catalog's version, which fences the node. Two nodes
//! that tend one table waste work and harm nothing, since the second to commit conflicts.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    sync::Arc,
    time::{Duration, Instant},
};

use ebbdb_store::{Cluster, Space, Store};

use super::{Txn, chores::Share};
use crate::{
    Result,
    catalog::Catalog,
    cluster::{Node, Roster, check_time, copy_sections, queue_head},
    database::{Shared, set_clock},
    layout::{Id, Root, Section},
    tally::Tally,
};

/// A node commits at least this often. A read that finds a newly expired item waits for that.
const BEAT: Duration = Duration::from_millis(250);
/// A node that has not committed for this long is evicted.
const LEASE: Duration = Duration::from_secs(4);
const FIRST_REACH: usize = 64;

pub(super) struct Member {
    cluster: Arc<dyn Cluster>,
    shared: Arc<Shared>,
    id: Id,
    has_joined: bool,
    /// With the root's version that it belongs to.
    catalog: Option<(u64, Arc<Catalog>)>,
    /// Of the queues that it tends.
    heads: BTreeMap<Id, Head>,
    heads_sought: Instant,
    /// Each node's count of commits, and since when it has stood there.
    heard: BTreeMap<Id, (u64, Instant)>,
    last_look: Instant,
    last_attempt: Instant,
    /// How many keys the writes of a group may name, and how many entries its chores may handle.
    pub reach: usize,
}

/// No entry lay before `key` when the table had had this many filings.
struct Head {
    key: Option<Vec<u8>>,
    filings: u64,
}

/// What a group found when it began.
pub(super) struct Before {
    roster: Roster,
    catalog: Arc<Catalog>,
    /// Without the nodes' stripes.
    tallies: BTreeMap<Id, Tally>,
    /// Who is to go with this commit.
    leaving: Vec<Id>,
}

impl Member {
    pub fn new(cluster: Arc<dyn Cluster>, shared: Arc<Shared>) -> Result<Self> {
        Ok(Self {
            cluster,
            shared,
            id: Id(getrandom::u32().map_err(ebbdb_store::Error::failed)?),
            has_joined: false,
            catalog: None,
            heads: BTreeMap::new(),
            heads_sought: Instant::now(),
            heard: BTreeMap::new(),
            last_look: Instant::now(),
            last_attempt: Instant::now(),
            reach: FIRST_REACH,
        })
    }

    pub fn until_next_beat(&self) -> Duration {
        BEAT.saturating_sub(self.last_attempt.elapsed())
    }

    /// Sets `txn` to the store's present state. With `tends_all` it takes on every node's chores.
    pub async fn begin(&mut self, txn: &mut Txn, tends_all: bool) -> Result<Before> {
        self.last_attempt = Instant::now();
        let snapshot = self.cluster.begin().await?;
        let meta = copy_sections(&*snapshot, Tally::TAG, Root::TAG).await?;
        let roster = Roster::load(&*meta).await?;
        let catalog = match self.catalog.take().filter(|(version, _)| *version == roster.root.version) {
            Some((_, known)) => known,
            None => Arc::new(Catalog::load(&*snapshot).await?),
        };
        self.catalog = Some((roster.root.version, catalog.clone()));

        let mut root = Root { time: roster.latest(), ..roster.root.clone() };
        if !self.has_joined && !self.shared.is_stopped {
            set_clock(&mut root, &self.shared.options)?;
        }
        let earlier = mem::replace(txn, Txn::load(meta, catalog.clone(), root).await?);
        (txn.snapshot, txn.notices) = (snapshot, earlier.notices);
        txn.agenda = earlier.agenda;
        txn.read_clock(&self.shared.clock);
        // Only afterwards, or a step in between would be committed and could never be taken back.
        check_time(&*self.cluster, &self.shared.clock)?;

        let leaving = self.silent_nodes(&roster);
        let staying: BTreeSet<_> =
            roster.nodes.keys().filter(|id| !leaving.contains(id)).chain([&self.id]).collect();
        let share = Share { place: staying.range::<&Id, _>(..&self.id).count(), of: staying.len() };
        txn.agenda.share = Some(if tends_all { Share::ALL } else { share });

        let tallies = txn.tallies.iter().map(|(id, tally)| (id, tally.clone())).collect();
        let before = Before { roster, catalog, tallies, leaving };
        self.total_tallies(txn, &before, tends_all).await?;
        txn.plan_chores();
        Ok(before)
    }

    fn silent_nodes(&mut self, roster: &Roster) -> Vec<Id> {
        // Whatever has kept this node from the store may have kept the others from it too.
        if mem::replace(&mut self.last_look, Instant::now()).elapsed() > LEASE * 3 / 4 {
            self.heard.clear();
        }
        self.heard
            .retain(|id, (commits, _)| roster.nodes.get(id).is_some_and(|node| node.commits == *commits));
        for (id, node) in &roster.nodes {
            self.heard.entry(*id).or_insert((node.commits, Instant::now()));
        }
        let silent = self.heard.iter().filter(|(id, (_, since))| **id != self.id && since.elapsed() > LEASE);
        silent.map(|(id, _)| *id).collect()
    }

    async fn total_tallies(&mut self, txn: &mut Txn, before: &Before, is_urgent: bool) -> Result<()> {
        // Others may be filing entries all the time, and each look at a queue is a round trip.
        let may_seek = is_urgent || self.heads_sought.elapsed() >= BEAT;
        if may_seek {
            self.heads_sought = Instant::now();
        }
        let striped = before.roster.nodes.values().flat_map(|node| node.stripes.keys());
        let tables: BTreeSet<_> = before.tallies.keys().chain(striped).copied().collect();
        self.heads.retain(|id, _| tables.contains(id) && txn.agenda.tends(*id));
        for id in tables {
            let mut total = before.total(id);
            if txn.agenda.tends(id) {
                if self.heads.get(&id).is_none_or(|head| may_seek && head.filings != total.filings) {
                    let key = queue_head(&*txn.snapshot, id, &total).await?;
                    self.heads.insert(id, Head { key, filings: total.filings });
                }
                total.queue_head.clone_from(&self.heads[&id].key);
            }
            txn.tallies.preset(id, total);
        }
        Ok(())
    }

    /// With `is_leaving`, this node is no member afterwards.
    pub async fn commit(
        &mut self,
        txn: &mut Txn,
        mut before: Before,
        store: &mut dyn Store,
        is_leaving: bool,
    ) -> Result<()> {
        let (evicted, mut nodes) = (before.leaving.len(), before.roster.nodes.clone());
        let own = nodes.entry(self.id).or_default();
        (own.time, own.commits) = (txn.now.trusted, own.commits + 1);
        let were_under_way = before.catalog.transfers();
        own.transfers.extend(txn.catalog.transfers().difference(&were_under_way));
        before.leaving.extend(is_leaving.then_some(self.id));
        for id in &before.leaving {
            txn.abandon_transfers(&nodes.remove(id).unwrap_or_default().transfers.into_iter().collect());
            Node::erase(*id, &mut txn.batch);
        }

        let changed = txn.tallies.take_changed();
        let filed_in: Vec<_> = changed.iter().copied().filter(|id| txn.has_filed_in(*id)).collect();
        filed_in.iter().for_each(|id| txn.tallies.edit(*id).filings += 1);

        let (root, old) = (&txn.root, &before.roster.root);
        let concerns_all = is_leaving
            || !Arc::ptr_eq(&txn.catalog, &before.catalog)
            || !nodes.keys().eq(before.roster.nodes.keys())
            || (root.test_clock, root.is_being_restored) != (old.test_clock, old.is_being_restored)
            || (self.shared.clock.is_test() && txn.now.trusted > before.roster.latest());
        if concerns_all {
            write_for_all(txn, &before, changed, nodes);
        } else {
            let own = nodes.get_mut(&self.id).expect("a node that leaves concerns all");
            write_stripes(txn, &before, changed, own).await?;
            own.save(self.id, &mut txn.batch);
        }
        txn.shards.flush(&mut txn.batch);
        txn.dropped.flush(&mut txn.batch);
        txn.lists.flush(&mut txn.batch);
        store.commit(mem::take(&mut txn.batch)).await?;

        if evicted > 0 {
            tracing::warn!("took over from {evicted} node(s) that had not committed for {LEASE:?}");
        }
        (self.has_joined, self.catalog) = (true, Some((txn.root.version, txn.catalog.clone())));
        for (id, head) in &mut self.heads {
            head.key = txn.tallies.get(*id).and_then(|tally| tally.queue_head.clone());
            head.filings += u64::from(filed_in.contains(id));
        }
        txn.plan_chores();
        Ok(())
    }
}

impl Before {
    fn stored(&self, table: Id) -> Tally {
        self.tallies.get(&table).cloned().unwrap_or_default()
    }

    fn total(&self, table: Id) -> Tally {
        self.roster.total(table, self.stored(table))
    }
}

impl Txn {
    fn has_filed_in(&self, table: Id) -> bool {
        let range = table.range();
        let mut entries = self.batch.range(Space::Queue, &range.start, &range.end);
        // The same group may have gone on to drop the table.
        self.tallies.get(table).is_some() && entries.any(|(_, entry)| entry.is_some())
    }
}

/// Writes every node, and so conflicts with whatever any of them is doing. That is also the chance
/// to fold their stripes into the tallies.
fn write_for_all(txn: &mut Txn, before: &Before, mut tables: BTreeSet<Id>, nodes: BTreeMap<Id, Node>) {
    tables.extend(before.roster.nodes.values().flat_map(|node| node.stripes.keys()));
    for id in tables {
        match txn.tallies.get(id) {
            Some(total) => Tally { queue_head: None, ..total.clone() }.save(id, &mut txn.batch),
            None => Tally::erase(id, &mut txn.batch),
        }
    }
    let under_way = txn.catalog.transfers();
    for (id, mut node) in nodes {
        node.transfers.retain(|transfer| under_way.contains(transfer));
        Node { time: txn.now.trusted, stripes: BTreeMap::new(), ..node }.save(id, &mut txn.batch);
    }
    (txn.root.time, txn.root.version) = (txn.now.trusted, txn.root.version + 1);
    txn.root.save(Id::SYSTEM, &mut txn.batch);
}

/// Counts go to the node's own stripes, and only the progress of a chore to the shared tally.
async fn write_stripes(txn: &mut Txn, before: &Before, tables: BTreeSet<Id>, own: &mut Node) -> Result<()> {
    for id in tables {
        let (total, stored) =
            (txn.tallies.get(id).expect("dropping a table concerns all"), before.stored(id));
        let stripe = own.stripes.entry(id).or_default();
        *stripe = mem::take(stripe).plus(total).minus(&before.total(id));
        if total.cursors() != stored.cursors() {
            let Tally { refile_from, cap_from, backfill_from, .. } = total.clone();
            Tally { refile_from, cap_from, backfill_from, ..stored }.save(id, &mut txn.batch);
        } else if !total.backfill_from.is_empty() {
            // What was indexed depended on how far the backfill had come, so that must not have moved.
            txn.snapshot.get(Space::Meta, &Tally::key(id)).await?;
        }
    }
    Ok(())
}
