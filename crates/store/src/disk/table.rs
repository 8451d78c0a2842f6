//! Sorted files that never change, in lsm-tree's format. Each block has a checksum, which is checked
//! when it is read, and the manifest has one for the whole file.

use std::{
    fs::{self, File},
    io::{self, BufReader, Read, Seek, SeekFrom},
    iter,
    ops::Deref,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use lsm_tree::{Cache, Checksum, DescriptorTable, InternalValue, Slice};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

use super::{
    fault::{At, MISMATCH, damaged},
    journal::take,
};
use crate::{Result, Space};

pub(super) const EXTENSION: &str = "table";
/// Under the usual limit of 1,024, with room for others.
const OPEN_FILES: usize = 900;
/// Opening reads this much of the tables in full, so that a large store still starts quickly.
const INSPECTED_BYTES: u64 = 512 << 20;

/// What the manifest says of a table.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct TableEntry {
    pub id: u64,
    pub checksum: u128,
    /// fjall wrote it, so it may hold several versions of a key.
    pub inherited: bool,
}

pub(super) struct Table {
    pub space: Space,
    pub entry: TableEntry,
    file: lsm_tree::Table,
}

impl Deref for Table {
    type Target = lsm_tree::Table;

    fn deref(&self) -> &Self::Target {
        &self.file
    }
}

impl Table {
    pub fn first_key(&self) -> &Slice {
        self.metadata.key_range.min()
    }

    pub fn last_key(&self) -> &Slice {
        self.metadata.key_range.max()
    }

    pub fn bytes(&self) -> u64 {
        self.metadata.file_size
    }

    /// All of its writes, read past the cache.
    pub fn writes(&self) -> impl Iterator<Item = Result<InternalValue>> {
        let (scanner, error) = match self.scan() {
            Ok(scanner) => (Some(scanner), None),
            Err(error) => (None, Some(error)),
        };
        iter::chain(error.map(Err), scanner.into_iter().flatten()).map(|write| write.at(&self.path))
    }
}

/// What the tables of a store have in common.
pub(super) struct Tables {
    pub store: PathBuf,
    /// The size at which a table is ended and the next begun.
    pub full_bytes: u64,
    blocks: Arc<Cache>,
    open_files: Arc<DescriptorTable>,
    next_id: AtomicU64,
}

impl Tables {
    pub fn new(store: PathBuf, memory_bytes: u64) -> Self {
        Self {
            store,
            full_bytes: (memory_bytes / 16).clamp(64 << 10, 64 << 20),
            blocks: Arc::new(Cache::with_capacity_bytes(memory_bytes / 6)),
            open_files: Arc::new(DescriptorTable::new(OPEN_FILES)),
            next_id: AtomicU64::new(1),
        }
    }

    pub fn path(&self, space: Space, id: u64) -> PathBuf {
        self.store.join(format!("{}-{id}.{EXTENSION}", space.name()))
    }

    pub fn new_id(&self) -> u64 {
        self.next_id.fetch_add(1, Relaxed)
    }

    pub fn open(&self, space: Space, entry: TableEntry) -> Result<Arc<Table>> {
        self.next_id.fetch_max(entry.id + 1, Relaxed);
        let (path, checksum) = (self.path(space, entry.id), Checksum::from_raw(entry.checksum));
        let (blocks, open_files) = (self.blocks.clone(), Some(self.open_files.clone()));
        // Its index and filter stay in memory, or only their top levels if they are partitioned.
        let file =
            lsm_tree::Table::recover(path.clone(), checksum, 0, space as u64, blocks, open_files, true, true);
        Ok(Arc::new(Table { space, entry, file: file.at(&path)? }))
    }

    pub fn remove(&self, table: &Table) -> Result<()> {
        // A file that is still open would keep its bytes on disk.
        self.open_files.remove_for_table(&(table.space as u64, table.entry.id).into());
        fs::remove_file(&*table.path).at(&table.path)
    }
}

pub(super) fn verify(path: &Path, checksum: u128) -> Result<()> {
    let (mut file, mut hasher) =
        (BufReader::with_capacity(1 << 18, File::open(path).at(path)?), Xxh3Default::new());
    io::copy(&mut file, &mut hasher).at(path)?;
    if hasher.digest128() == checksum { Ok(()) } else { Err(damaged(path, MISMATCH)) }
}

/// Checks tables, given with their checksums, before they are opened: the smallest in full, and of
/// the rest that they are there and end as they should.
pub(super) fn inspect(tables: impl Iterator<Item = (PathBuf, u128)>) -> Result<()> {
    let sized = tables.map(|(path, checksum)| Ok((fs::metadata(&path).at(&path)?.len(), path, checksum)));
    let (mut tables, mut total) = (sized.collect::<Result<Vec<_>>>()?, 0);
    tables.sort();
    for (bytes, path, checksum) in tables {
        total += bytes;
        if total <= INSPECTED_BYTES || !ends_soundly(&path, bytes).at(&path)? {
            verify(&path, checksum)?;
        }
    }
    Ok(())
}

/// A table ends in a list of its sections, and a trailer with the checksum and the place of that
/// list. lsm-tree allocates for the list before it checks it, so damage there could abort.
fn ends_soundly(path: &Path, bytes: u64) -> io::Result<bool> {
    const TRAILER_BYTES: usize = 38;
    let (mut file, mut end) = (File::open(path)?, Vec::new());
    let start = file.seek(SeekFrom::Start(bytes.saturating_sub(4096)))?;
    file.read_to_end(&mut end)?;
    let list_matches = || {
        let (before, trailer) = end.split_last_chunk::<TRAILER_BYTES>()?;
        let mut fields = trailer.strip_prefix(b"SFA!\x01\x00")?;
        let (checksum, place) =
            (u128::from_le_bytes(take(&mut fields)?), u64::from_le_bytes(take(&mut fields)?));
        Some(xxh3_128(before.get(place.checked_sub(start)? as usize..)?) == checksum)
    };
    Ok(list_matches() == Some(true))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Batch,
        disk::{buffer::Buffer, run},
    };

    #[test]
    fn the_end_of_a_table_shows_that_it_was_cut_or_its_sections_changed() {
        let directory = tempfile::TempDir::new().unwrap();
        let (tables, buffer, mut batch) =
            (Tables::new(directory.path().into(), 0), Buffer::default(), Batch::default());
        batch.put(Space::Data, "key", [7; 10_000]);
        buffer.insert(1, batch);
        let path = run::flush(&tables, &buffer, Space::Data).unwrap().unwrap()[0].path.clone();
        let whole = fs::read(&*path).unwrap();
        let is_sound = |contents: &[u8]| {
            fs::write(&*path, contents).unwrap();
            ends_soundly(&path, contents.len() as u64).unwrap()
        };

        let mut changed = whole.clone();
        changed[whole.len() - 50] ^= 1;
        assert_eq!([&whole, &whole[..whole.len() - 1], &changed].map(is_sound), [true, false, false]);
    }
}
