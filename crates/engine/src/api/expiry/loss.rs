//! What a change of rules would expire or evict at once.

use ebbdb_model::refuse;
use futures::TryStreamExt;

use crate::{
    Database, Result,
    catalog::Table,
    expiry::{Expiry, Fate, Rules},
    layout::Id,
    list::{List, Partition},
    read::View,
    record::Record,
    time::Now,
};

/// Counts the losses among a table's records, which it must be shown in order.
pub(super) struct Loss<'a> {
    before: &'a Expiry,
    after: &'a Expiry,
    now: Now,
    list: List,
    partition: Option<Partition>,
    /// In that partition, of the items that the change leaves live.
    live: u64,
    unpinned: u64,
    pub partitions: u64,
    lost: u64,
}

impl<'a> Loss<'a> {
    pub fn new(table: &'a Table, after: &'a Expiry, now: Now) -> Self {
        let list = List::new(Id::SYSTEM, &table.key);
        Self {
            before: &table.expiry,
            after,
            now,
            list,
            partition: None,
            live: 0,
            unpinned: 0,
            partitions: 0,
            lost: 0,
        }
    }

    /// False if that is ruled out whatever the table holds.
    pub fn is_possible(&self) -> bool {
        let (before, after) = (&self.before.rules, &self.after.rules);
        // Any change brings a list down to its cap, which lifting pins may have left it above.
        let evicts = after.generation != before.generation && after.evicts_above() < u64::MAX;
        evicts || (after.are_stricter_than(before) && !after.held)
    }

    pub fn is_new_partition(&self, key: &[u8]) -> bool {
        self.partition.as_ref().is_none_or(|partition| !partition.holds(key))
    }

    /// Returns the record's fate after the change.
    pub fn see(&mut self, key: &[u8], record: &Record) -> Fate {
        if self.is_new_partition(key) {
            (self.lost, self.live, self.unpinned) = (self.total(), 0, 0);
            self.partition = Some(self.list.partition_of(&record.item));
            self.partitions += 1;
        }
        let after = self.after.fate(record);
        self.lost += u64::from(self.is_lost(&self.before.fate(record), &after));
        if !after.is_hidden(self.now.trusted) && !self.after.removes_unasked(&after, self.now) {
            self.live += 1;
            self.unpinned += u64::from(!record.is_pinned());
        }
        after
    }

    /// Whether an item that could be read is expired, hidden or removed by the change.
    fn is_lost(&self, before: &Fate, after: &Fate) -> bool {
        let now = self.now.at;
        let stage = |fate: &Fate| {
            u8::from(fate.is_expired(now)) + u8::from(fate.is_hidden(now) || now >= fate.removable_at)
        };
        !self.after.rules.held
            && !before.is_hidden(now)
            && (after.is_hidden(now) || stage(after) > stage(before))
    }

    pub fn total(&self) -> u64 {
        self.lost + self.live.saturating_sub(self.after.rules.evicts_above()).min(self.unpinned)
    }
}

/// Reads the whole table, unless no loss is possible.
async fn count_lost(view: &View, table: &Table, after: &Expiry) -> Result<u64> {
    let mut loss = Loss::new(table, after, view.now);
    if loss.is_possible() {
        let mut records = view.records(table);
        while let Some((key, record)) = records.try_next().await? {
            loss.see(&key, &record);
        }
    }
    Ok(loss.total())
}

impl Database {
    /// Gives a table the rules that `propose` makes of its own, unless that is a dry run or loses
    /// items unconfirmed. Returns them, and how many items they lose.
    pub(super) async fn change_rules(
        &self,
        table_name: &str,
        (dry_run, confirm): (Option<bool>, Option<bool>),
        propose: impl Fn(&Table) -> Result<Rules>,
    ) -> Result<(Rules, u64)> {
        loop {
            // The count is made on a snapshot, so that writes go on meanwhile.
            let view = self.view().await?;
            let table = view.catalog().managed_table(table_name)?.clone();
            let (current, wanted) = (&table.expiry.rules, propose(&table)?);
            if (&wanted.policy, wanted.held) == (&current.policy, current.held) {
                return Ok((wanted, 0));
            }
            let evicts = wanted.evicts_above() < u64::MAX;
            let (policy, held) = (wanted.policy.clone(), wanted.held);
            let edit = move |rules: &mut Rules| (rules.policy, rules.held) = (policy.clone(), held);
            let lost = count_lost(&view, &table, &table.expiry.changed(view.now, &edit)).await?;
            drop(view);
            if dry_run == Some(true) {
                return Ok((wanted, lost));
            }
            if lost > 0 && confirm != Some(true) {
                let items = if lost == 1 { "item" } else { "items" };
                let verb = if evicts { "expire or evict" } else { "expire" };
                refuse!(
                    "This change would {verb} {lost} stored {items} at once, and that cannot be undone: send it \
                     again with Confirm set to true"
                );
            }
            let applied = self.write(async move |txn| {
                let mut current = (**txn.catalog.table_by_id(table.id)?).clone();
                let is_as_counted = current.expiry.rules.generation == table.expiry.rules.generation;
                if is_as_counted {
                    txn.change_rules(&mut current, &edit);
                    txn.save_table(current);
                }
                Ok(is_as_counted)
            });
            if applied.await? {
                // Readers can tell what has expired, but not what is yet to be evicted.
                return if evicts { self.settle_after_change().await } else { Ok(()) }
                    .map(|()| (wanted, lost));
            }
            self.catch_up().await?;
        }
    }
}
