//! fjall's journals. fjall itself cuts one off at the first byte that it cannot parse, whatever
//! follows, so they are read here.
//!
//! ```text
//! commit   1, number of items (4), sequence number (8), items, 3, checksum of items (8), TRAILER
//! item     2, is a tombstone (1), 0, keyspace (8), key length (2), value length twice (4), key, value
//! ```

use std::{
    fs,
    path::{Path, PathBuf},
};

use xxhash_rust::xxh3::xxh3_64;

use super::number_of;
use crate::{
    Batch, BySpace, Result, Space,
    disk::{
        directory,
        fault::{At, MISSING, damaged},
        journal::{take, without_zeros},
    },
};

const TRAILER: &[u8] = b"FJL\x03";

/// With their numbers, oldest first.
pub(super) fn list(store: &Path) -> Result<Vec<(u64, PathBuf)>> {
    let journals =
        directory::list(store)?.into_iter().filter(|path| path.extension().is_some_and(|it| it == "jnl"));
    let mut journals: Vec<_> = journals.filter_map(|path| Some((number_of(&path)?, path))).collect();
    journals.sort();
    Ok(journals)
}

pub(super) fn replay(
    store: &Path,
    keyspaces: BySpace<u64>,
    mut apply: impl FnMut(Batch) -> Result<()>,
) -> Result<()> {
    let journals = list(store)?;
    let (Some(&(first, _)), Some(&(last, _))) = (journals.first(), journals.last()) else {
        return Err(damaged(&store.join("*.jnl"), MISSING));
    };
    for id in first..=last {
        let path = store.join(format!("{id}.jnl"));
        let contents = fs::read(&path).at(&path)?;
        let mut rest = without_zeros(&contents);
        while let Some((batch, after)) = decode(rest, keyspaces) {
            apply(batch)?;
            rest = after;
        }
        // Only the last commit of the last journal can be torn.
        let is_followed = (1..rest.len()).any(|at| decode(&rest[at..], keyspaces).is_some());
        if !rest.is_empty() && (id < last || is_followed) {
            let offset = without_zeros(&contents).len() - rest.len();
            return Err(damaged(
                &path,
                format!("the commit at byte {offset} was acknowledged and cannot be read"),
            ));
        }
    }
    Ok(())
}

/// The commit at the start of `bytes` if it is whole, and what follows it.
fn decode(bytes: &[u8], keyspaces: BySpace<u64>) -> Option<(Batch, &[u8])> {
    let mut rest = bytes.strip_prefix(&[1])?;
    let (count, _sequence_number) = (u32::from_le_bytes(take(&mut rest)?), take::<8>(&mut rest)?);
    let (items, mut batch) = (rest, Batch::default());
    for _ in 0..count {
        let [2, is_tombstone @ (0 | 1), 0] = take(&mut rest)? else { return None };
        let keyspace = u64::from_le_bytes(take(&mut rest)?);
        let space = Space::ALL[keyspaces.iter().position(|id| *id == keyspace)?];
        let (key_length, _uncompressed) = (u16::from_le_bytes(take(&mut rest)?), take::<4>(&mut rest)?);
        let value_length = u32::from_le_bytes(take(&mut rest)?);
        let (key, value) =
            (rest.split_off(..usize::from(key_length))?, rest.split_off(..value_length as usize)?);
        if is_tombstone == 1 { batch.delete(space, key) } else { batch.put(space, key, value) }
    }
    let items = &items[..items.len() - rest.len()];
    let rest = rest.strip_prefix(&[3])?.strip_prefix(&xxh3_64(items).to_le_bytes())?.strip_prefix(TRAILER)?;
    Some((batch, rest))
}
