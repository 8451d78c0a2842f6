//! Reads one page from ranges of a table or an index, for Query, Scan and PartiQL alike.

use ebbdb_model::{
    Invalid, Item,
    expression::Path,
    key::{KeyRange, KeySchema},
    refuse,
};
use ebbdb_store::{Bytes, Space};
use futures::TryStreamExt;

use super::{Selection, View};
use crate::{
    Error, Result,
    catalog::Table,
    expiry::reserved,
    index::{Entry, Index},
    layout::Id,
    record::Record,
};

const PAGE_BYTES: usize = 1 << 20;
/// A page ends after passing over this many expired items, so that its cost stays bounded.
const MAX_SKIPPED: usize = 100_000;
/// A long page lets other requests run after this many entries.
pub(super) const ENTRIES_PER_TURN: usize = 512;

/// A table, or one of its indexes.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub table: &'a Table,
    pub index: Option<&'a Index>,
}

impl<'a> Source<'a> {
    pub fn new(table: &'a Table, index_name: Option<&str>) -> Result<Self> {
        let Some(name) = index_name else { return Ok(Self { table, index: None }) };
        match table.index(name) {
            None => refuse!("The table does not have the specified index: {name}"),
            Some(index) if index.backfilling => {
                refuse!("Cannot read from backfilling global secondary index: {name}")
            }
            index => Ok(Self { table, index }),
        }
    }

    pub fn id(&self) -> Id {
        self.index.map_or(self.table.id, |index| index.id)
    }

    pub fn key(&self) -> &'a KeySchema {
        self.index.map_or(&self.table.key, |index| &index.key)
    }

    pub fn global_index(&self) -> Option<&'a Index> {
        self.index.filter(|index| index.global)
    }

    /// The attributes among `paths` that only the table has.
    fn unprojected<'p>(&self, paths: impl IntoIterator<Item = &'p Path>) -> Vec<&'p str> {
        let Some(index) = self.index else { return Vec::new() };
        let names = paths.into_iter().map(|path| path.attribute.as_str());
        let mut missing: Vec<_> = names
            .filter(|name| {
                !reserved::is_reserved(name.as_bytes()) && !index.projects(name.as_bytes(), &self.table.key)
            })
            .collect();
        missing.sort_unstable();
        missing.dedup();
        missing
    }

    /// Refuses to ask a global index for what it does not hold. Only a `keyed` read is refused
    /// for its filter; a scan just finds those attributes missing.
    pub fn check_projects(&self, selection: &Selection, keyed: bool) -> Result<()> {
        let Some(Index { name, .. }) = self.global_index() else { return Ok(()) };
        let returned = self.unprojected(selection.returned_paths()).join(", ");
        if !returned.is_empty() {
            refuse!(parameter: "Global secondary index {name} does not project [{returned}]");
        }
        let filtered = self.unprojected(selection.filtered_paths()).join(", ");
        if keyed && !filtered.is_empty() {
            refuse!(parameter: "Secondary index {name} does not project one or more filter attributes: [{filtered}]");
        }
        Ok(())
    }

    fn is_key_attribute(&self, name: &[u8]) -> bool {
        self.table.key.contains(name) || self.key().contains(name)
    }

    /// Where the item that an `ExclusiveStartKey` names would stand.
    pub fn position_of(&self, key: &Item) -> Result<Vec<u8>> {
        let position = self.table.record_key_of(key).ok().and_then(|record_key| match self.index {
            Some(index) => index.entry_key(&record_key, key),
            None => Some(record_key),
        });
        let exact = position.filter(|_| key.attributes().all(|(name, _)| self.is_key_attribute(name)));
        Ok(exact.ok_or_else(|| {
            Invalid::new(
                "The provided starting key is invalid: The provided key element does not match the schema",
            )
        })?)
    }
}

pub(crate) struct PageRequest<'a> {
    pub source: Source<'a>,
    pub ranges: &'a [KeyRange],
    pub forward: bool,
    pub limit: usize,
    pub selection: &'a Selection,
    /// Return the table's item even if a local index projects less.
    pub all_attributes: bool,
    pub count_only: bool,
}

#[derive(Default)]
pub(crate) struct Page {
    pub items: Vec<Item>,
    pub count: usize,
    pub scanned: usize,
    /// Of the items or entries scanned.
    pub bytes: usize,
    /// The size of each item that a local index had to fetch from the table.
    pub fetched: Vec<usize>,
    fetched_bytes: usize,
    /// If the page ended before the ranges did: the last position read, and its key attributes.
    pub last: Option<(Bytes, Item)>,
}

/// One stored item or index entry, judged.
struct Row {
    item: Item,
    size: usize,
    /// What expressions see, if that is more than `item`.
    wider: Option<Item>,
    hidden: bool,
}

impl View {
    pub async fn page(&mut self, request: &PageRequest<'_>) -> Result<Page> {
        let PageRequest { source, selection, .. } = *request;
        let fetch = source.index.is_some_and(|index| !index.global && !index.projects_all())
            && (request.all_attributes
                || !source
                    .unprojected(selection.filtered_paths().into_iter().chain(selection.returned_paths()))
                    .is_empty());

        let snapshot = self.snapshot().clone();
        let (mut page, mut skipped) = (Page::default(), 0);
        for range in request.ranges {
            let mut entries = snapshot.scan(Space::Data, &range.start, &range.end, request.forward);
            while let Some((position, stored)) = entries.try_next().await? {
                let row = match source.index {
                    None => self.row(source.table, Record::decode(&stored)?, selection),
                    Some(_) => self.index_row(request, Entry::decode(&stored)?, fetch, &mut page).await?,
                };
                if row.hidden {
                    skipped += 1;
                } else {
                    page.scanned += 1;
                    page.bytes += row.size;
                }
                if page.scanned == request.limit
                    || page.bytes + page.fetched_bytes >= PAGE_BYTES
                    || skipped == MAX_SKIPPED
                {
                    page.last = Some((position, row.item.retain(|name| source.is_key_attribute(name))));
                }
                if !row.hidden
                    && let Some(item) = selection.apply(row.wider.as_ref(), row.item)
                {
                    page.count += 1;
                    page.items.extend((!request.count_only).then_some(item));
                }
                if page.last.is_some() {
                    return Ok(page);
                }
                if (page.scanned + skipped) % ENTRIES_PER_TURN == 0 {
                    tokio::task::yield_now().await;
                }
            }
        }
        Ok(page)
    }

    #[inline]
    fn row(&mut self, table: &Table, mut record: Record, selection: &Selection) -> Row {
        let (fate, now) = (self.judge(table, &record), self.now.at);
        let wider = selection.names_reserved.then(|| reserved::overlay(&record.item, &record, &fate, now));
        let item = selection.whole(std::mem::take(&mut record.item), &record, &fate, now);
        Row { item, size: record.size, wider, hidden: fate.is_hidden(now) }
    }

    async fn index_row(
        &mut self,
        request: &PageRequest<'_>,
        entry: Entry,
        fetch: bool,
        page: &mut Page,
    ) -> Result<Row> {
        let PageRequest { source: Source { table, .. }, selection, .. } = *request;
        if !fetch && !selection.needs_record() && table.expiry.honours(entry.guarantee, self.now.at) {
            return Ok(Row { item: entry.item, size: entry.size, wider: None, hidden: false });
        }
        let record = self.stored(&table.record_key_of(&entry.item)?).await?;
        let record = record.ok_or_else(|| Error::Damaged("an index entry has no item".into()))?;
        let (fate, now) = (self.judge(table, &record), self.now.at);
        let hidden = fate.is_hidden(now);
        if fetch && !hidden {
            // Fetched items count towards the page, or small entries could pull in gigabytes.
            page.fetched.push(record.size);
            page.fetched_bytes += record.size;
        }
        let seen = if fetch { &record.item } else { &entry.item };
        let overlaid = selection.names_reserved.then(|| reserved::overlay(seen, &record, &fate, now));
        let wider = overlaid.or(fetch.then(|| record.item.clone()));
        let item = if request.all_attributes { record.item.clone() } else { entry.item };
        Ok(Row { item: selection.whole(item, &record, &fate, now), size: entry.size, wider, hidden })
    }
}
