//! Keeps each capped list's census in step with its items, and finds which of them to evict.

use std::{cmp::Ordering, collections::HashMap, ops::ControlFlow};

use ebbdb_model::{Item, key::KeyRange};
use ebbdb_store::{Batch, Bytes, Space};
use futures::TryStreamExt;

use super::Txn;
use crate::{
    Removal, Result, WhenFull,
    catalog::Table,
    list::{Census, List, Partition},
    record::Record,
};

/// Past this many bytes of edges, all are forgotten.
const EDGES_BYTES: usize = 8 << 20;
const EDGE_OVERHEAD_BYTES: usize = 128;

#[derive(Default)]
pub(super) struct Lists {
    /// Those that the present group has looked at.
    censuses: HashMap<Partition, Tracked>,
    /// Nothing evictable lies beyond this key, at the end that is evicted from. Starting there
    /// avoids the tombstones of earlier evictions. They are not stored, as they outlive their items.
    edges: HashMap<Partition, Vec<u8>>,
    edges_bytes: usize,
}

struct Tracked {
    stored: Option<Census>,
    current: Option<Census>,
}

impl Lists {
    pub fn flush(&mut self, batch: &mut Batch) {
        for (Partition(key), Tracked { stored, current }) in self.censuses.drain() {
            match current.filter(|census| census.count > 0) {
                unchanged if unchanged == stored => {}
                Some(census) => batch.put(Space::Data, key, census.encode()),
                None => batch.delete(Space::Data, key),
            }
        }
    }

    /// Forgets what the present group knows of a list that is being discarded.
    pub fn forget(&mut self, list: &List) {
        self.censuses.retain(|partition, _| !partition.0.starts_with(&list.id.prefix()));
    }

    fn set_edge(&mut self, partition: &Partition, key: &[u8]) {
        if let Some(edge) = self.edges.get_mut(partition) {
            return key.clone_into(edge);
        }
        self.edges_bytes += EDGE_OVERHEAD_BYTES + partition.0.len() + key.len();
        if self.edges_bytes > EDGES_BYTES {
            (self.edges, self.edges_bytes) = Default::default();
        }
        self.edges.insert(partition.clone(), key.into());
    }
}

fn evicts_lowest(table: &Table) -> bool {
    table.expiry.policy().when_full != WhenFull::EvictHighest
}

impl Txn {
    /// Must come before any change to an item of a capped list, since changes cannot wait for a read.
    pub(super) async fn track_list_of(&mut self, table: &Table, item: &Item) -> Result<()> {
        match &table.list {
            Some(list) => self.tracked(&list.partition_of(item)).await.map(drop),
            None => Ok(()),
        }
    }

    async fn tracked(&mut self, partition: &Partition) -> Result<&mut Tracked> {
        if !self.lists.censuses.contains_key(partition) {
            let stored = self.snapshot.get(Space::Data, &partition.0).await?;
            let stored = stored.map(|stored| Census::decode(&stored)).transpose()?;
            self.lists.censuses.insert(partition.clone(), Tracked { stored, current: stored });
        }
        Ok(self.lists.censuses.get_mut(partition).expect("it has just been made sure of"))
    }

    pub(super) fn recount(&mut self, table: &Table, key: &[u8], old: Option<&Record>, new: Option<&Record>) {
        let Some((list, record)) = table.list.as_ref().zip(new.or(old)) else { return };
        let partition = list.partition_of(&record.item);
        let tracked =
            self.lists.censuses.get_mut(&partition).expect("a list is tracked before it is changed");
        if let Some(census) = &mut tracked.current {
            old.inspect(|old| census.take_away(&table.expiry.fate(old)));
            new.inspect(|new| census.add(&table.expiry.fate(new)));
        }
        if let Some(edge) = self.lists.edges.get_mut(&partition)
            && new.is_some()
            && (*key < edge[..]) == evicts_lowest(table)
        {
            key.clone_into(edge);
        }
    }

    /// By how many live items the partition would exceed its cap if it gained `growth` more.
    pub(super) async fn excess(&mut self, table: &Table, partition: &Partition, growth: u64) -> Result<u64> {
        let cap = table.expiry.policy().max_items_per_partition.unwrap_or(u64::MAX);
        // A leap of the clock may be put right, so what only it hides still takes up room.
        let now = self.now.trusted;
        let known = self.tracked(partition).await?.current;
        let is_enough = |census: &Census| {
            census.count + growth <= cap || now <= census.exact_until || self.stores_only_live_items(table)
        };
        let census = match known.filter(is_enough) {
            Some(census) => census,
            None => {
                let mut census = Census::empty(now);
                let count = |_: Bytes, record: Record| {
                    census.add(&table.expiry.fate(&record));
                    ControlFlow::Continue(())
                };
                self.visit(&partition.range(table.id), true, count).await?;
                *self.tracked(partition).await?.current.insert(census)
            }
        };
        Ok((census.count + growth).saturating_sub(cap))
    }

    /// True if the reaper takes items at their deadlines, and is not behind.
    fn stores_only_live_items(&self, table: &Table) -> bool {
        let (rules, now) = (&table.expiry.rules, self.now.trusted);
        // In a cluster, another node may have filed an entry that this one has not seen.
        self.agenda.share.is_none()
            && rules.policy.removal == Removal::Active
            && rules.policy.removal_delay_seconds == 0
            && rules.attribute.as_ref().is_none_or(|attribute| attribute.undo_until <= now)
            && self
                .tallies
                .get(table.id)
                .is_none_or(|tally| tally.refile_from.is_none() && tally.next_due() > now)
    }

    /// Up to `wanted` live items that are neither pinned nor `spared`, in the order of eviction.
    pub(super) async fn victims(
        &mut self,
        table: &Table,
        partition: &Partition,
        wanted: usize,
        spared: impl Fn(&[u8]) -> bool,
    ) -> Result<Vec<(Bytes, Record)>> {
        let (mut range, forward) = (partition.range(table.id), evicts_lowest(table));
        match self.lists.edges.get(partition) {
            Some(edge) if forward => range.start.clone_from(edge),
            Some(edge) => range.end = [edge, &[0][..]].concat(),
            None => {}
        }
        let (mut victims, mut edge) = (Vec::new(), None);
        let choose = |key: Bytes, record: Record| {
            let is_evictable = !record.is_pinned() && !table.expiry.fate(&record).is_hidden(self.now.trusted);
            if victims.is_empty() && edge.as_ref().is_none_or(|(_, was_evictable)| !was_evictable) {
                edge = Some((key.clone(), is_evictable));
            }
            if is_evictable && !spared(&key) {
                victims.push((key, record));
            }
            if victims.len() < wanted { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        self.visit(&range, forward, choose).await?;
        if let Some((key, _)) = edge {
            self.lists.set_edge(partition, &key);
        }
        Ok(victims)
    }

    /// Evicts what a lower cap leaves no room for, from the partition at `from` on. Returns where
    /// to go on from after about `limit` items.
    pub(super) async fn enforce_cap(
        &mut self,
        table: &Table,
        from: &[u8],
        limit: usize,
    ) -> Result<Option<Vec<u8>>> {
        let list = table.list.as_ref().expect("the pass ends when the cap is lifted");
        let (mut rest, mut handled) = (KeyRange { start: from.into(), end: table.id.range().end }, 0);
        while handled < limit {
            let mut next = None;
            let first = |_: Bytes, record: Record| {
                next = Some(list.partition_of(&record.item));
                ControlFlow::Break(())
            };
            self.visit(&rest, true, first).await?;
            let Some(partition) = next else { return Ok(None) };
            let excess = self.excess(table, &partition, 0).await? as usize;
            let wanted = excess.min(limit);
            let victims = if wanted > 0 {
                self.victims(table, &partition, wanted, |_| false).await?
            } else {
                Vec::new()
            };
            victims.iter().for_each(|(key, record)| self.evict(table, key, record));
            let range = partition.range(table.id);
            rest.start = match victims.last().filter(|_| wanted < excess && victims.len() == wanted) {
                // Not from its start again, which would step over every tombstone so far.
                Some((key, _)) if evicts_lowest(table) => key.to_vec(),
                Some(_) => range.start,
                None => range.end,
            };
            handled += 1
                + victims.len()
                + self.tracked(&partition).await?.current.map_or(0, |left| left.count as usize);
        }
        Ok(Some(rest.start))
    }

    /// Shows `each` the records of `range` as the pending writes have left them.
    async fn visit(
        &self,
        range: &KeyRange,
        forward: bool,
        mut each: impl FnMut(Bytes, Record) -> ControlFlow<()>,
    ) -> Result<()> {
        let mut writes = self.batch.range(Space::Data, &range.start, &range.end);
        let mut next_write = || if forward { writes.next() } else { writes.next_back() };
        let mut entries = self.snapshot.scan(Space::Data, &range.start, &range.end, forward);
        let (mut write, mut entry) = (next_write(), entries.try_next().await?);
        loop {
            let order = match (write, &entry) {
                (None, None) => return Ok(()),
                (Some(_), None) => Ordering::Less,
                (None, Some(_)) => Ordering::Greater,
                (Some((written, _)), Some((committed, _))) if forward => written.cmp(committed),
                (Some((written, _)), Some((committed, _))) => committed.cmp(written),
            };
            let current = match write.filter(|_| order.is_le()) {
                Some((key, value)) => value.map(|value| (key.clone(), value.clone())),
                None => entry.take(),
            };
            if let Some((key, stored)) = current
                && each(key, Record::decode(&stored)?).is_break()
            {
                return Ok(());
            }
            if order.is_le() {
                write = next_write();
            }
            if order.is_ge() {
                entry = entries.try_next().await?;
            }
        }
    }
}
