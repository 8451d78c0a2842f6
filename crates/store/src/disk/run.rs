//! A run is a sorted sequence of tables that do not overlap. This module writes them.

use std::{fs::File, mem, path::PathBuf, sync::Arc};

use lsm_tree::{InternalValue, config::BloomConstructionPolicy, table::Writer};

use super::{
    buffer::Buffer,
    directory,
    fault::At,
    table::{Table, TableEntry, Tables},
    view::latest,
};
use crate::{Result, Space};

pub(super) type Run = Arc<[Arc<Table>]>;

/// A commit's sync can have to wait for ours, so ours are kept short.
const SYNC_BYTES: u64 = 2 << 20;
/// For work that is in no hurry, shorter still.
const GENTLE_SYNC_BYTES: u64 = 128 << 10;

pub(super) fn bytes_of(run: &Run) -> u64 {
    run.iter().map(|table| table.bytes()).sum()
}

/// The latest writes to `space` in `buffer`, unless there are none.
pub(super) fn flush(tables: &Tables, buffer: &Buffer, space: Space) -> Result<Option<Run>> {
    let mut writer = RunWriter::new(tables, space, Tier::Fresh);
    latest(buffer.all(space).map(Ok), true).try_for_each(|write| writer.write(write?))?;
    Ok(Some(writer.cut()?).filter(|tables| !tables.is_empty()).map(Run::from))
}

/// How much memory a run is worth.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tier {
    /// Every read passes it, so its filters are fine.
    Fresh,
    /// Its indexes and filters stay in memory.
    Small,
    /// They are cut into pieces that go through the cache, so memory does not grow with the data.
    Large,
}

pub(super) struct RunWriter<'a> {
    tables: &'a Tables,
    space: Space,
    tier: Tier,
    sync_bytes: u64,
    draft: Option<Draft>,
    finished: Vec<Arc<Table>>,
}

struct Draft {
    writer: Writer,
    path: PathBuf,
    file: File,
    bytes: u64,
}

impl<'a> RunWriter<'a> {
    pub fn new(tables: &'a Tables, space: Space, tier: Tier) -> Self {
        Self { tables, space, tier, sync_bytes: SYNC_BYTES, draft: None, finished: Vec::new() }
    }

    pub fn set_gentle(&mut self, is_gentle: bool) {
        self.sync_bytes = if is_gentle { GENTLE_SYNC_BYTES } else { SYNC_BYTES };
    }

    /// Keys must rise.
    pub fn write(&mut self, write: InternalValue) -> Result<()> {
        let draft = match &mut self.draft {
            Some(draft) => draft,
            None => self.draft.insert(self.start_table()?),
        };
        let before = draft.bytes;
        draft.bytes += size_of_write(&write);
        draft.writer.write(write).at(&draft.path)?;
        if draft.bytes >= self.tables.full_bytes {
            self.finish_table()?;
        } else if draft.bytes / self.sync_bytes > before / self.sync_bytes {
            draft.file.sync_data().at(&draft.path)?;
        }
        Ok(())
    }

    /// Ends the current table, and hands over those written since the last cut. They are durable.
    pub fn cut(&mut self) -> Result<Vec<Arc<Table>>> {
        self.finish_table()?;
        Ok(mem::take(&mut self.finished))
    }

    fn start_table(&self) -> Result<Draft> {
        let id = self.tables.new_id();
        let path = self.tables.path(self.space, id);
        let (filter, restart_interval) = match (self.space, self.tier) {
            // These are read by range, where a filter is no help.
            (Space::Queue | Space::Log, _) => (BloomConstructionPolicy::BitsPerKey(0.0), 16),
            (_, Tier::Fresh) => (BloomConstructionPolicy::FalsePositiveRate(0.0001), 4),
            (_, Tier::Small | Tier::Large) => (BloomConstructionPolicy::BitsPerKey(10.0), 4),
        };
        let mut writer = Writer::new(path.clone(), id, 0).at(&path)?;
        if self.tier == Tier::Large {
            writer = writer.use_partitioned_index().use_partitioned_filter();
        }
        let writer = writer.use_bloom_policy(filter).use_data_block_restart_interval(restart_interval);
        directory::restrict(&path, 0o600).at(&path)?;
        Ok(Draft { writer, file: File::options().write(true).open(&path).at(&path)?, path, bytes: 0 })
    }

    fn finish_table(&mut self) -> Result<()> {
        // lsm-tree syncs the file and its directory.
        if let Some(Draft { writer, path, .. }) = self.draft.take()
            && let Some((id, checksum)) = writer.finish().at(&path)?
        {
            let entry = TableEntry { id, checksum: checksum.into_u128(), inherited: false };
            self.finished.push(self.tables.open(self.space, entry)?);
        }
        Ok(())
    }
}

/// Roughly what it takes in a table.
pub(super) fn size_of_write(write: &InternalValue) -> u64 {
    (write.key.user_key.len() + write.value.len() + 8) as u64
}
