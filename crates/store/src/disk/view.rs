//! The buffers and runs that made up the store at one moment, and how they are read. A write in a
//! newer one hides any to the same key in an older one. Reading takes none of the store's locks.

use std::{iter, sync::Arc};

use lsm_tree::{InternalValue, Slice, merge::Merger, table::filter::standard_bloom};

use super::{buffer::Buffer, fault::At, run::Run, table::Table};
use crate::{BySpace, Bytes, Error, Result, Space};

/// Oldest first.
pub(super) type Runs = BySpace<Vec<Run>>;

#[derive(Clone, Default)]
pub(super) struct View {
    /// Where commits go.
    pub active: Arc<Buffer>,
    /// The one before, while it is being flushed.
    pub sealed: Option<Arc<Buffer>>,
    pub runs: Runs,
}

pub(super) fn tables_in(runs: &[Run]) -> impl Iterator<Item = &Arc<Table>> {
    runs.iter().flat_map(|run| run.iter())
}

impl View {
    /// Newest first.
    pub fn buffers(&self) -> impl Iterator<Item = &Arc<Buffer>> {
        iter::once(&self.active).chain(&self.sealed)
    }

    pub fn get(&self, space: Space, key: &[u8], as_of: u64) -> Result<Option<Bytes>> {
        let owned_key = Slice::from(key);
        if let Some(value) = self.buffers().find_map(|buffer| buffer.get(space, &owned_key, as_of)) {
            return Ok(value.map(Bytes::from));
        }
        let hash = standard_bloom::Builder::get_hash(key);
        for run in self.runs[space as usize].iter().rev() {
            if let Some(table) = run.get(run.partition_point(|table| **table.last_key() < *key))
                && **table.first_key() <= *key
                && let Some(write) = table.get(key, u64::MAX, hash).at(&table.path)?
            {
                return Ok((!write.is_tombstone()).then(|| write.value.into()));
            }
        }
        Ok(None)
    }

    pub fn scan(
        &self,
        space: Space,
        start: &[u8],
        end: &[u8],
        forward: bool,
        as_of: u64,
    ) -> impl Iterator<Item = Result<(Bytes, Bytes)>> + Send + use<'_> {
        type Source<'a> = Box<dyn DoubleEndedIterator<Item = Result<InternalValue>> + Send + 'a>;

        let (start, end) = (Slice::from(start), Slice::from(end.max(start)));
        let buffers =
            self.buffers().map(|buffer| Box::new(buffer.range(space, &start, &end, as_of).map(Ok)) as Source);
        let runs = self.runs[space as usize].iter().filter_map(|run| {
            let from_start = &run[run.partition_point(|table| *table.last_key() < start)..];
            let overlapping = &from_start[..from_start.partition_point(|table| *table.first_key() < end)];
            let range = start.clone()..end.clone();
            let writes = overlapping
                .iter()
                .flat_map(move |table| table.range(range.clone()).map(|write| write.at(&table.path)));
            (!overlapping.is_empty()).then(|| Box::new(writes) as Source)
        });
        let mut merged = Merger::new(buffers.chain(runs).map(|source| source.map(wrap)).collect());
        let writes = iter::from_fn(move || if forward { merged.next() } else { merged.next_back() });
        latest(writes.map(unwrap), forward)
            .filter(|write| !write.as_ref().is_ok_and(InternalValue::is_tombstone))
            .map(|write| write.map(|write| (write.key.user_key.into(), write.value.into())))
    }
}

/// The latest write to each key in `sources`, in order of key.
pub(super) fn merge(
    sources: impl Iterator<Item = impl Iterator<Item = Result<InternalValue>>>,
) -> impl Iterator<Item = Result<InternalValue>> {
    latest(Merger::new(sources.map(|source| source.map(wrap)).collect()).map(unwrap), true)
}

/// Keeps the latest write to each key, and ends at an error: past that, old writes could show.
pub(super) fn latest(
    writes: impl Iterator<Item = Result<InternalValue>>,
    newest_first: bool,
) -> impl Iterator<Item = Result<InternalValue>> {
    let (mut writes, mut failed) = (writes.peekable(), false);
    iter::from_fn(move || {
        let mut kept = if failed { None } else { writes.next() }?;
        while let Ok(InternalValue { key, .. }) = &kept
            && let Some(next) =
                writes.next_if(|next| !next.as_ref().is_ok_and(|next| next.key.user_key != key.user_key))
        {
            if next.is_err() || !newest_first {
                kept = next;
            }
        }
        failed = kept.is_err();
        Some(kept)
    })
}

/// Carries an error of ours, which names its file, through lsm-tree's merge.
fn wrap(write: Result<InternalValue>) -> lsm_tree::Result<InternalValue> {
    write.map_err(|error| std::io::Error::other(error).into())
}

fn unwrap(write: lsm_tree::Result<InternalValue>) -> Result<InternalValue> {
    write.map_err(|error| match error {
        lsm_tree::Error::Io(error) => error.downcast().unwrap_or_else(Error::failed),
        other => Error::failed(other),
    })
}
