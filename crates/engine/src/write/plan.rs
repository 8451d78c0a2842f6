//! One write to one item: a put, update, delete or bare check, under an optional condition.
//!
//! Planning reads and may fail. Applying only writes and cannot fail. So a transaction plans all
//! its writes before it applies any, and nothing ever has to be rolled back.

use std::sync::Arc;

use ebbdb_model::{
    Invalid, Item, MAX_ITEM_BYTES,
    expression::{Condition, Update},
    key::KeyFault,
    refuse,
};

use super::{NoRoom, Together, Txn, replace::IndexWrites, txn::Found};
use crate::{
    Error, Result, Timestamp,
    api::ReturnValues,
    catalog::{Catalog, Table},
    expiry::reserved::{self, TtlName},
    index::Index,
    layout::Id,
    list::Partition,
    record::{Filing, Record},
    tally::Tally,
};

pub(crate) enum Change {
    Put(Item),
    /// Without an update, only the key is written.
    Update {
        key: Item,
        update: Option<Update>,
    },
    Delete(Item),
    Check(Item),
}

impl Change {
    /// The item or the key that it names.
    fn subject(&self) -> &Item {
        let (Self::Put(item) | Self::Update { key: item, .. } | Self::Delete(item) | Self::Check(item)) =
            self;
        item
    }
}

/// A write that is valid as far as can be told without the stored item.
pub(crate) struct Write {
    pub table_id: Id,
    pub key: Vec<u8>,
    change: Change,
    /// Of the item that a put stores, or else of the key.
    pub size: usize,
    condition: Option<Condition>,
    ttl_name: Option<TtlName>,
    names_reserved: bool,
    pub return_values: ReturnValues,
    pub return_item_on_failure: bool,
    /// A failed condition means that the key is taken.
    pub is_insert: bool,
}

pub(crate) struct Plan<'a> {
    write: &'a Write,
    pub(super) table: Arc<Table>,
    found: Option<Found>,
    new: Option<Record>,
    returned: Option<Item>,
}

pub(crate) struct Outcome {
    pub table: Arc<Table>,
    /// What `ReturnValues` asked for.
    pub returned: Option<Item>,
    /// The larger of the item before and after.
    pub size: usize,
    pub index_writes: IndexWrites,
    /// If the table has local indexes: the partition key, and a bound on its collection's bytes.
    pub collection: Option<(Item, u64)>,
}

impl Write {
    pub fn new(table: &Table, change: Change, condition: Option<Condition>) -> Result<Self> {
        let mut names_reserved = reserved::are_named(condition.iter().flat_map(Condition::paths))?;
        let (key, size, ttl_name) = match &change {
            Change::Put(item) => {
                let ttl_name = TtlName::among(item.attributes().map(|(name, _)| name))?;
                let size = if ttl_name.is_some() { reserved::strip(item).size() } else { item.size() };
                let key = table.record_key_of(item)?;
                if size > MAX_ITEM_BYTES {
                    refuse!("Item size has exceeded the maximum allowed size");
                }
                for index in &table.indexes {
                    let mut faults = index.key.faults(item).map(|(_, fault)| fault);
                    if let Some(fault @ KeyFault::Empty(_)) = faults.next() {
                        return Err(bad_index_key(index, fault, false).into());
                    }
                }
                (key, size, ttl_name)
            }
            Change::Update { key, update: Some(update) } => {
                let record_key = table.record_key(key)?;
                let targets = || update.targets().iter().map(|path| &path.attribute);
                if let Some(name) = targets().find(|name| table.key.contains(name.as_bytes())) {
                    refuse!(parameter: "Cannot update attribute {name}. This attribute is part of the key");
                }
                check_index_constants(table, update)?;
                names_reserved |= reserved::are_named(update.paths())?;
                (record_key, key.size(), TtlName::among(targets().map(|name| name.as_bytes()))?)
            }
            Change::Update { key, .. } | Change::Delete(key) | Change::Check(key) => {
                (table.record_key(key)?, key.size(), None)
            }
        };
        Ok(Self {
            table_id: table.id,
            key,
            change,
            size,
            condition,
            ttl_name,
            names_reserved,
            return_values: ReturnValues::None,
            return_item_on_failure: false,
            is_insert: false,
        })
    }

    /// Plans and applies the write by itself.
    pub async fn run(&self, txn: &mut Txn) -> Result<Outcome> {
        let refusal = match self.plan(txn).await {
            Ok(plan) if plan.table.list.is_none() => return Ok(plan.apply(txn)),
            Ok(plan) => {
                let plans = vec![plan];
                match txn.find_room(&plans, Together::Transaction).await? {
                    Ok(room) => return Ok(txn.apply_all(plans, room).remove(0)),
                    Err(NoRoom(_, refusal)) => refusal,
                }
            }
            Err(refusal) => refusal,
        };
        txn.access(&[self.target()]).await.and(Err(refusal))
    }

    /// Its record's key, and that of its list's census.
    pub fn keys_to_read(&self, catalog: &Catalog) -> impl Iterator<Item = Vec<u8>> + use<> {
        let list = catalog.table_by_id(self.table_id).ok().and_then(|table| table.list.as_ref());
        [self.key.clone()].into_iter().chain(list.map(|list| list.partition_of(self.change.subject()).0))
    }

    pub fn target(&self) -> (Id, Vec<u8>) {
        (self.table_id, self.key.clone())
    }

    pub async fn plan(&self, txn: &mut Txn) -> Result<Plan<'_>> {
        let table = txn.catalog.table_by_id(self.table_id)?.clone();
        let now = txn.now.at;
        let found = txn.find(&table, &self.key).await?;
        txn.track_list_of(&table, self.change.subject()).await?;
        let live = found.as_ref().filter(|found| !found.hidden);
        let old = live.map(|found| &found.record);
        let seen = live.map(|Found { record, fate, .. }| match self.names_reserved {
            true => reserved::overlay(&record.item, record, fate, now),
            false => record.item.clone(),
        });
        // A write that could never succeed is refused whatever its condition says.
        let put = match &self.change {
            Change::Put(item) => Some(self.record(&table, item, None, now)?),
            Change::Update { update: Some(update), .. } => update.check_given_size().map(|()| None)?,
            _ => None,
        };
        if self
            .condition
            .as_ref()
            .is_some_and(|condition| !condition.holds(&seen.clone().unwrap_or_default()))
        {
            let shown = old.filter(|_| self.return_item_on_failure).map(|old| old.item.clone());
            return Err(if self.is_insert { Error::DuplicateItem } else { Error::ConditionFailed(shown) });
        }

        let is_in_doubt =
            found.as_ref().is_some_and(|found| found.hidden && !found.fate.is_hidden(txn.now.trusted));
        if is_in_doubt && self.relies_on_absence() {
            return Err(Error::ClockInDoubt);
        }

        let mut returned =
            old.filter(|_| self.return_values == ReturnValues::AllOld).map(|old| old.item.clone());
        let new = match &self.change {
            Change::Update { update: Some(update), .. } if old.is_none() && update.only_takes_away() => None,
            Change::Update { key, update } => {
                let before = seen.as_ref().unwrap_or(key);
                let updated = update.as_ref().map(|update| update.apply(before)).transpose()?;
                let after = updated.as_ref().unwrap_or(before);
                let record = self.record(&table, after, old, now)?;
                returned = match self.return_values {
                    ReturnValues::AllNew => Some(record.item.clone()),
                    ReturnValues::UpdatedNew => update.as_ref().map(|update| update.targeted(after)),
                    ReturnValues::UpdatedOld => update.as_ref().map(|update| update.targeted(before)),
                    _ => returned,
                };
                Some(record)
            }
            _ => put,
        };
        Ok(Plan { write: self, table, found, new, returned: returned.filter(|item| !item.is_empty()) })
    }

    /// Whether it could discard contents that it would have kept had the item been live.
    fn relies_on_absence(&self) -> bool {
        match self.change {
            Change::Update { .. } => true,
            Change::Put(_) | Change::Delete(_) => self.condition.is_some(),
            Change::Check(_) => false,
        }
    }

    /// The record for `written`, which may still have reserved attributes. An update passes the
    /// record that it `continues`.
    fn record(
        &self,
        table: &Table,
        written: &Item,
        continues: Option<&Record>,
        now: Timestamp,
    ) -> Result<Record> {
        let is_update = matches!(self.change, Change::Update { .. });
        let own = match self.ttl_name {
            Some(name) => name.deadline(written, table.expiry.policy(), now)?,
            None => continues.and_then(|old| old.own),
        };
        let item = if self.names_reserved || self.ttl_name.is_some() {
            reserved::strip(written)
        } else {
            written.clone()
        };
        let size = if is_update { item.size() } else { self.size };
        if size > MAX_ITEM_BYTES {
            refuse!("Item size to update has exceeded the maximum allowed size");
        }
        // An item from before an index may have a bad key for it, and can still be updated.
        let is_new = |name: &str| continues.is_none_or(|old| old.item.get(name) != item.get(name));
        let faults = table.indexes.iter().filter_map(|index| {
            Some((index, index.key.faults(&item).find(|(attribute, _)| is_new(&attribute.name))?.1))
        });
        if let Some((index, fault)) = faults.min_by_key(|(index, _)| &index.name) {
            return Err(bad_index_key(index, fault, is_update).into());
        }
        let written_in = table.expiry.rules.generation;
        Ok(Record { item, size, modified_at: now, written_in, own, sealed: None, filing: Filing::NONE })
    }
}

/// An index key that the request itself gives is judged before any item is read.
fn check_index_constants(table: &Table, update: &Update) -> Result<()> {
    for index in &table.indexes {
        match update.constants().find_map(|(name, value)| index.key.fault_of(name, value.view())) {
            Some(fault @ KeyFault::Empty(_)) => return Err(bad_index_key(index, fault, true).into()),
            Some(fault) => return Err(Error::KeyMismatch(bad_index_key(index, fault, true))),
            None => {}
        }
    }
    Ok(())
}

fn bad_index_key(index: &Index, fault: KeyFault, is_update: bool) -> Invalid {
    let cannot_be_empty =
        |noun| format!("The AttributeValue for a key attribute cannot contain an empty {noun} value.");
    match fault {
        KeyFault::WrongKind(key, actual) => Invalid::parameter(format_args!(
            "Type mismatch for Index Key {} Expected: {} Actual: {actual} IndexName: {}",
            key.name, key.kind, index.name
        )),
        KeyFault::Empty(key) if is_update => Invalid(format!(
            "One or more parameter values are not valid. The update expression attempted to update a secondary \
             index key to a value that is not supported. {}",
            cannot_be_empty(key.empty_noun())
        )),
        KeyFault::Empty(key) => Invalid(format!(
            "One or more parameter values are not valid. A value specified for a secondary index key is not \
             supported. {} IndexName: {}, IndexKey: {}",
            cannot_be_empty(key.empty_noun()),
            index.name,
            key.name
        )),
        other => Invalid(format!("{} IndexName: {}", Invalid::from(other), index.name)),
    }
}

impl Plan<'_> {
    /// The live item that the write found.
    pub fn old_item(&self) -> Option<&Item> {
        self.found.as_ref().filter(|found| !found.hidden).map(|found| &found.record.item)
    }

    pub fn written_bytes(&self) -> usize {
        self.new.as_ref().map_or(self.write.size, |new| new.size)
    }

    pub(super) fn key(&self) -> &[u8] {
        &self.write.key
    }

    /// The capped list that it concerns.
    pub(super) fn partition(&self) -> Option<Partition> {
        self.table.list.as_ref().map(|list| list.partition_of(self.write.change.subject()))
    }

    fn live_new(&self, now: Timestamp) -> Option<&Record> {
        self.new.as_ref().filter(|new| !self.table.expiry.fate(new).is_hidden(now))
    }

    /// By how much it changes the number of live items.
    pub(super) fn growth(&self, now: Timestamp) -> i64 {
        let was_live = self.found.as_ref().is_some_and(|found| !found.fate.is_hidden(now));
        match self.write.change {
            Change::Check(_) => 0,
            _ => i64::from(self.live_new(now).is_some()) - i64::from(was_live),
        }
    }

    pub(super) fn writes_evictable(&self, now: Timestamp) -> bool {
        self.live_new(now).is_some_and(|new| !new.is_pinned())
    }

    pub(super) fn apply(self, txn: &mut Txn) -> Outcome {
        let Self { write, table, found, mut new, returned } = self;
        let is_check = matches!(write.change, Change::Check(_));
        let old = match found {
            Some(found) if found.hidden => {
                if !is_check || table.expiry.removes_on_access(&found.fate, txn.now) {
                    txn.expire(&table, &write.key, &found.record, &found.fate);
                }
                if matches!(write.change, Change::Update { .. }) {
                    txn.note_late_update(&table);
                }
                None
            }
            live => live.map(|found| found.record),
        };
        if let Some(new) = &mut new {
            let expiry = &table.expiry;
            new.filing = expiry.filing(&expiry.fate(new), old.as_ref().map(|old| old.filing), txn.now);
            if let Some(suspect) = expiry.rules.attribute.as_ref().and_then(|attribute| attribute.read(new).1)
            {
                txn.note_suspect_write(&table, suspect);
            }
        }
        let index_writes = if is_check {
            IndexWrites::new()
        } else {
            txn.replace(&table, &write.key, old.as_ref(), new.as_ref())
        };
        let size = old.iter().chain(&new).map(|record| record.size).max().unwrap_or(0);
        let collection = (!is_check).then(|| collection(txn, &table, &write.change)).flatten();
        Outcome { table, returned, size, index_writes, collection }
    }
}

/// Collections are not measured one by one, but none is larger than all of them together.
fn collection(txn: &Txn, table: &Table, change: &Change) -> Option<(Item, u64)> {
    let mut local = table.indexes.iter().filter(|index| !index.global).peekable();
    local.peek()?;
    let index_bytes = |tally: &Tally| local.map(|index| tally.index(index.id).bytes).sum::<u64>();
    let bytes = txn.tallies.get(table.id).map_or(0, |tally| tally.stored.bytes + index_bytes(tally));
    Some((change.subject().retain(|name| name == table.key.partition[0].name.as_bytes()), bytes))
}
