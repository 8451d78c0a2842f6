//! The model's capped lists: it counts a partition afresh whenever it needs to know.

use ebbdb_engine::api::ChangeKind;

use super::{expiry::NEVER, table::Table};
use crate::harness::{
    stream::Event,
    words::{Command, split_key},
};

const PARTITIONS: [&str; 2] = ["p", "q"];

impl Table {
    /// The live keys of a partition, in the order in which they would be evicted.
    fn list(&self, partition: &str) -> Vec<String> {
        let live =
            self.things.keys().filter(|key| split_key(key).0 == partition && self.visible(key).is_some());
        let mut keys: Vec<_> = live.cloned().collect();
        if self.rules.says("WhenFull", "EVICT_HIGHEST") {
            keys.reverse();
        }
        keys
    }

    fn excess(&self, partition: &str) -> usize {
        let cap =
            self.rules.policy.get("MaxItemsPerPartition").map_or(usize::MAX, |cap| cap.parse().unwrap());
        self.list(partition).len().saturating_sub(cap)
    }

    fn evictable(&self, partition: &str) -> impl Iterator<Item = String> {
        let evicts = !self.rules.says("WhenFull", "REJECT");
        self.list(partition).into_iter().filter(move |key| evicts && self.things[key].own != Some(NEVER))
    }

    fn evict(&mut self, key: String) {
        let old = self.things.remove(&key).map(|thing| thing.attributes);
        self.events.push(Event { kind: ChangeKind::Expire, key, old, new: None });
    }

    /// Applies `writes` and what they evict, unless a list has no room for them.
    pub fn apply_with_room(&mut self, writes: &[Command], is_batch: bool) -> Result<(), &'static str> {
        let mut after = self.clone();
        writes.iter().for_each(|write| after.apply(write));
        for partition in PARTITIONS {
            let growth = after.list(partition).len().saturating_sub(self.list(partition).len());
            let excess = if growth > 0 { after.excess(partition) } else { 0 };
            let (mut own, mut victims): (Vec<_>, Vec<_>) =
                after.evictable(partition).partition(|key| writes.iter().any(|write| write.key() == key));
            victims.truncate(excess);
            own.truncate(if is_batch { own.len().saturating_sub(1) } else { 0 });
            let lacking = excess.min(growth).saturating_sub(victims.len());
            victims.extend(own.get(..lacking).ok_or("MaxItemsPerPartition")?.to_vec());
            victims.into_iter().for_each(|key| after.evict(key));
        }
        *self = after;
        Ok(())
    }

    /// Does what background work does after a change of rules. Returns how many items it evicts.
    pub fn catch_up(&mut self) -> usize {
        self.remove_due();
        let over = |partition| self.evictable(partition).take(self.excess(partition)).collect::<Vec<_>>();
        let victims = PARTITIONS.map(over).concat();
        victims.iter().for_each(|key| self.evict(key.clone()));
        victims.len()
    }

    pub fn remove_due(&mut self) {
        let due: Vec<_> = self.things.keys().filter(|key| self.is_due(key)).cloned().collect();
        due.iter().for_each(|key| self.expire(key));
    }
}
