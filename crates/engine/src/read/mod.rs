//! The read path. Every read works on one published snapshot at one time, with no global lock.

mod page;

use std::{sync::Arc, task::Poll};

use ebbdb_model::{
    Item,
    expression::{Condition, Path, Projection},
    key::KeyRange,
    partiql::Columns,
    refuse,
};
use ebbdb_store::{Bytes, Snapshot, Space};
use futures::{Stream, StreamExt};
use page::ENTRIES_PER_TURN;
pub(crate) use page::{Page, PageRequest, Source};

use crate::{
    Error, Result, Timestamp,
    api::ReturnExpiry,
    catalog::{Catalog, Table},
    cluster::queue_head,
    database::Published,
    expiry::{Fate, reserved},
    layout::{self, Id},
    record::Record,
    tally::Tally,
    time::Now,
};

/// A request that only reads. It may be run a second time on a later view.
pub(crate) trait Read: Sync {
    type Output: Send;

    fn read(&self, view: &mut View) -> impl Future<Output = Result<Self::Output>> + Send;
}

pub(crate) struct View {
    published: Arc<Published>,
    pub now: Now,
    unsettled: bool,
    /// Expired items that were named by key, in tables that remove on access.
    accessed: Vec<(Id, Vec<u8>)>,
}

impl View {
    pub fn new(published: Arc<Published>, now: Now) -> Self {
        Self { published, now, unsettled: false, accessed: Vec::new() }
    }

    /// The same view at the time of its commit, at which nothing can be unsettled.
    pub fn at_settled_time(self) -> Self {
        let settled = self.published.settled;
        let at = if self.now.at == self.now.trusted { settled } else { self.now.at };
        Self::new(self.published, Now { at, trusted: settled })
    }

    /// The same view at the latest time by which anything in it was written.
    pub fn at_latest_time(self) -> Self {
        let latest = self.published.latest;
        Self::new(self.published, latest.into())
    }

    /// Whether an item was hidden whose deadline passed after this view's commit.
    pub fn is_unsettled(&self) -> bool {
        self.unsettled
    }

    pub fn into_accessed(self) -> Vec<(Id, Vec<u8>)> {
        self.accessed
    }

    pub fn catalog(&self) -> &Catalog {
        &self.published.catalog
    }

    pub fn snapshot(&self) -> &Arc<dyn Snapshot> {
        &self.published.snapshot
    }

    pub async fn tally(&self, table: &Table) -> Result<Tally> {
        let stored = layout::load(&**self.snapshot(), table.id).await?.unwrap_or_default();
        let Some(roster) = &self.published.roster else { return Ok(stored) };
        let total = roster.total(table.id, stored);
        Ok(Tally { queue_head: queue_head(&**self.snapshot(), table.id, &total).await?, ..total })
    }

    /// The record under `key`, expired or not.
    pub async fn stored(&self, key: &[u8]) -> Result<Option<Record>> {
        self.snapshot().get(Space::Data, key).await?.map(|stored| Record::decode(&stored)).transpose()
    }

    /// All of a range, however long. Other requests get their turns meanwhile.
    pub fn entries<'a>(
        &'a self,
        space: Space,
        range: &KeyRange,
    ) -> impl Stream<Item = Result<(Bytes, Bytes)>> + Unpin + use<'a> {
        let (mut entries, mut polls) = (self.snapshot().scan(space, &range.start, &range.end, true), 0);
        futures::stream::poll_fn(move |context| {
            polls += 1;
            if polls % ENTRIES_PER_TURN == 0 {
                // It has asked to be woken by the time that it is dropped.
                let _ = std::pin::pin!(tokio::task::yield_now()).poll(context);
                return Poll::Pending;
            }
            entries.poll_next_unpin(context).map_err(Error::from)
        })
    }

    /// All the records of a table, expired or not.
    pub fn records<'a>(
        &'a self,
        table: &Table,
    ) -> impl Stream<Item = Result<(Bytes, Record)>> + Unpin + use<'a> {
        self.entries(Space::Data, &table.id.range())
            .map(|entry| entry.and_then(|(key, stored)| Ok((key, Record::decode(&stored)?))))
    }

    /// The record's fate, noting whether it rests on a time that is not yet settled.
    #[inline]
    pub fn judge(&mut self, table: &Table, record: &Record) -> Fate {
        let fate = table.expiry.fate(record);
        self.unsettled |= fate.is_hidden(self.now.trusted) && !fate.is_hidden(self.published.settled);
        fate
    }

    /// What `selection` returns of the live item under `key`, and the size of the item read.
    pub async fn get(
        &mut self,
        table: &Table,
        key: &[u8],
        selection: &Selection,
    ) -> Result<(Option<Item>, usize)> {
        let Some(mut record) = self.stored(key).await? else { return Ok((None, 0)) };
        let fate = self.judge(table, &record);
        if fate.is_hidden(self.now.at) {
            if table.expiry.removes_on_access(&fate, self.now) {
                self.accessed.push((table.id, key.to_vec()));
            }
            return Ok((None, 0));
        }
        let overlaid =
            selection.names_reserved.then(|| reserved::overlay(&record.item, &record, &fate, self.now.at));
        let whole = selection.whole(std::mem::take(&mut record.item), &record, &fate, self.now.at);
        Ok((selection.apply(overlaid.as_ref(), whole), record.size))
    }
}

/// Which parts of an item a read returns.
#[derive(Default)]
pub(crate) enum Shape {
    #[default]
    Whole,
    Projected(Projection),
    Columns(Columns),
}

/// Which items a read keeps, and what it returns of them.
#[derive(Default)]
pub(crate) struct Selection {
    filter: Option<Condition>,
    shape: Shape,
    names_reserved: bool,
    expiry: Option<ReturnExpiry>,
}

impl Selection {
    pub fn new(filter: Option<Condition>, shape: Shape) -> Result<Self> {
        let mut selection = Self { filter, shape, names_reserved: false, expiry: None };
        selection.names_reserved =
            reserved::are_named(selection.filtered_paths().into_iter().chain(selection.returned_paths()))?;
        Ok(selection)
    }

    pub fn returning(self, expiry: &Option<ReturnExpiry>) -> Result<Self> {
        if expiry.is_some() && !matches!(self.shape, Shape::Whole) {
            refuse!("ReturnExpiry is for whole items: name the ebb: attributes in the projection instead");
        }
        Ok(Self { expiry: expiry.clone(), ..self })
    }

    /// Whether an index entry alone is not enough.
    fn needs_record(&self) -> bool {
        self.names_reserved || self.expiry.is_some()
    }

    /// `item`, which is all or part of the record's, as it is returned without a projection.
    #[inline]
    fn whole(&self, item: Item, record: &Record, fate: &Fate, now: Timestamp) -> Item {
        match &self.expiry {
            Some(wanted) => reserved::with_expiry(&item, wanted, record, fate, now),
            None => item,
        }
    }

    pub fn filter(&self) -> Option<&Condition> {
        self.filter.as_ref()
    }

    pub fn filtered_paths(&self) -> Vec<&Path> {
        self.filter.as_ref().map(Condition::paths).unwrap_or_default()
    }

    /// None if the whole item is returned.
    pub fn returned_paths(&self) -> &[Path] {
        match &self.shape {
            Shape::Whole => &[],
            Shape::Projected(projection) => projection.paths(),
            Shape::Columns(columns) => columns.paths(),
        }
    }

    /// Expressions see `wider`, if there is more to see than the `whole` that is returned by default.
    #[inline]
    fn apply(&self, wider: Option<&Item>, whole: Item) -> Option<Item> {
        let seen = wider.unwrap_or(&whole);
        if self.filter.as_ref().is_some_and(|filter| !filter.holds(seen)) {
            return None;
        }
        Some(match &self.shape {
            Shape::Whole => whole,
            Shape::Projected(projection) => projection.apply(seen),
            Shape::Columns(columns) => columns.apply(seen),
        })
    }
}
