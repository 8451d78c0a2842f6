//! Takes over a store of format 1, which fjall 3 wrote. Its tables are used as they are.
//!
//! ```text
//! version                 marks the store as fjall's
//! 3.jnl                   a journal
//! keyspaces/2/current     the number and checksum of the version in use
//! keyspaces/2/v9          a version: the tables of each level
//! keyspaces/2/tables/14
//! ```
//!
//! Keyspace 0 is fjall's own, and the others are the spaces in order. All of this stays whole until
//! `version` is deleted, so a conversion that is cut off simply starts again.

mod journal;

use std::{
    collections::HashSet,
    fs::{self, File},
    io::Read,
    mem,
    path::Path,
};

use super::{
    buffer::Buffer,
    directory,
    fault::{At, CUT_SHORT, MISMATCH, MISSING, damaged},
    journal::take,
    manifest::Manifest,
    recovery,
    run::{self, Run},
    table::{self, TableEntry, Tables},
    view::{Runs, tables_in},
};
use crate::{BySpace, Result, Space};

const MARKER: &str = "version";
const KEYSPACES: &str = "keyspaces";
const BUFFER_BYTES: u64 = 32 << 20;

pub(super) fn is_in(store: &Path) -> bool {
    store.join(MARKER).exists() || store.join(KEYSPACES).exists() && !Manifest::path(store).exists()
}

/// Returns runs that hold everything, and the number of the last commit in them.
pub(super) fn convert(tables: &Tables) -> Result<(Runs, u64)> {
    let store = &tables.store;
    let ids = keyspace_ids(store)?;
    let folders = ids.map(|id| store.join(KEYSPACES).join(id.to_string()));
    let entries = folders.iter().map(|folder| read_version(folder)).collect::<Result<Vec<_>>>()?;
    let old_path = |folder: &Path, entry: &TableEntry| folder.join("tables").join(entry.id.to_string());
    table::inspect(folders.iter().zip(&entries).flat_map(|(folder, runs)| {
        runs.iter().flatten().map(|entry| (old_path(folder, entry), entry.checksum))
    }))?;
    journal::replay(store, ids, |_| Ok(()))?;

    recovery::remove_all_but(tables, &HashSet::new())?;
    let mut runs = Runs::default();
    for space in Space::ALL {
        let adopt = |entry: &TableEntry| {
            link(&old_path(&folders[space as usize], entry), &tables.path(space, entry.id))?;
            tables.open(space, *entry)
        };
        let adopted =
            entries[space as usize].iter().rev().map(|run| run.iter().map(adopt).collect::<Result<Run>>());
        runs[space as usize] = adopted.collect::<Result<_>>()?;
    }

    // The journals hold all commits from some point on. Applying again those that are in the tables
    // as well ends in the same state, and trusts no sequence number: no checksum covers those.
    let in_tables = runs.iter().flat_map(|runs| tables_in(runs)).map(|table| table.get_highest_seqno());
    let (mut commit, mut buffer) = (in_tables.max().unwrap_or(0), Buffer::default());
    let mut flush = |buffer: Buffer| {
        Space::ALL.into_iter().try_for_each(|space| {
            run::flush(tables, &buffer, space).map(|run| runs[space as usize].extend(run))
        })
    };
    journal::replay(store, ids, |batch| {
        commit += 1;
        buffer.insert(commit, batch);
        if buffer.bytes() > BUFFER_BYTES { flush(mem::take(&mut buffer)) } else { Ok(()) }
    })?;
    flush(buffer)?;
    Ok((runs, commit))
}

pub(super) fn remove(store: &Path) -> Result<()> {
    let (marker, keyspaces) = (store.join(MARKER), store.join(KEYSPACES));
    if marker.exists() {
        fs::remove_file(&marker).at(&marker)?;
        directory::sync(store)?;
    }
    if keyspaces.exists() {
        fs::remove_dir_all(&keyspaces).at(&keyspaces)?;
    }
    journal::list(store)?.into_iter().try_for_each(|(_, path)| fs::remove_file(&path).at(&path))
}

/// They are 1 to 4, unless the very first start was interrupted.
fn keyspace_ids(store: &Path) -> Result<BySpace<u64>> {
    let folder = store.join(KEYSPACES);
    let mut ids: Vec<_> =
        directory::list(&folder)?.iter().filter_map(number_of).filter(|id| *id > 0).collect();
    ids.sort_unstable();
    ids.try_into().map_err(|ids: Vec<_>| match (1..=Space::ALL.len() as u64).find(|id| !ids.contains(id)) {
        Some(absent) => damaged(&folder.join(absent.to_string()), MISSING),
        None => damaged(&folder, "it has a keyspace too many"),
    })
}

fn number_of(path: impl AsRef<Path>) -> Option<u64> {
    path.as_ref().file_stem()?.to_str()?.parse().ok()
}

/// The runs of a keyspace, newest first.
fn read_version(folder: &Path) -> Result<Vec<Vec<TableEntry>>> {
    let current = folder.join("current");
    let mut fields = &fs::read(&current).at(&current)?[..];
    let (id, checksum) =
        take(&mut fields).zip(take(&mut fields)).ok_or_else(|| damaged(&current, CUT_SHORT))?;
    let version = folder.join(format!("v{}", u64::from_le_bytes(id)));
    let contents = fs::read(&version);
    // `current` has no checksum of its own, so either file could be the bad one.
    let blame = |problem| damaged(&version, format!("{problem}, according to {}", current.display()));
    if !version.exists() {
        return Err(blame(MISSING));
    }
    if xxhash_rust::xxh3::xxh3_128(&contents.at(&version)?) != u128::from_le_bytes(checksum) {
        return Err(blame(MISMATCH));
    }
    let (archive, mut levels) =
        (sfa::Reader::new(&version).map_err(lsm_tree::Error::from).at(&version)?, Vec::new());
    if let Some(section) = archive.toc().section(b"tables") {
        section.reader(&version).and_then(|mut reader| reader.read_to_end(&mut levels)).at(&version)?;
    }
    decode_levels(&levels).ok_or_else(|| damaged(&version, CUT_SHORT))
}

fn decode_levels(mut bytes: &[u8]) -> Option<Vec<Vec<TableEntry>>> {
    let mut runs = Vec::new();
    for _level in 0..*bytes.split_off_first()? {
        for _run in 0..*bytes.split_off_first()? {
            let tables = (0..u32::from_le_bytes(take(&mut bytes)?)).map(|_| {
                let (id, [_checksum_kind]) = (u64::from_le_bytes(take(&mut bytes)?), take(&mut bytes)?);
                let (checksum, _ingested_at) =
                    (u128::from_le_bytes(take(&mut bytes)?), take::<8>(&mut bytes)?);
                Some(TableEntry { id, checksum, inherited: true })
            });
            runs.push(tables.collect::<Option<_>>()?);
        }
    }
    Some(runs)
}

/// Copies only where the file system has no hard links.
fn link(old: &Path, new: &Path) -> Result<()> {
    fs::hard_link(old, new)
        .or_else(|_| fs::copy(old, new).and_then(|_| File::options().write(true).open(new)?.sync_all()))
        .and_then(|()| directory::restrict(new, 0o600))
        .at(new)
}
