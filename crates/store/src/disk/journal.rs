//! The commits that are not in tables yet, each written with one call and one sync.
//!
//! ```text
//! file    salt, checksum, frames, zeros
//! frame   commit number, length of body, checksum of body, checksum of those three, body
//! body    for each write: space (1), key length (2), value length or DELETED (4), key, value
//! ```
//!
//! Other fields are 8 bytes, and all are little-endian. A crash can tear only the last frame, so a
//! bad frame with a later one behind it is damage. The salt keeps a value from passing for a frame.
//! A file is lengthened ahead of its frames, so one that does not end in spare room was cut short.

use std::{
    fs::{self, File},
    hash::{BuildHasher, RandomState},
    io::{Seek, SeekFrom, Write},
    ops::Range,
    path::{Path, PathBuf},
};

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{
    directory,
    fault::{At, CUT_SHORT, MISMATCH, damaged},
    manifest::Progress,
};
use crate::{Batch, Bytes, Error, Result, Space};

pub(super) const EXTENSION: &str = "journal";
const FILE_HEADER_BYTES: usize = 16;
const FRAME_HEADER_BYTES: usize = 32;
const DELETED: u32 = u32::MAX;
/// The least spare room after a commit. It is a hole, which takes no space on disk.
const ROOM_BYTES: usize = 4 << 20;

pub(super) fn path(store: &Path, id: u64) -> PathBuf {
    store.join(format!("{id}.{EXTENSION}"))
}

pub(super) struct Journal {
    file: File,
    path: PathBuf,
    salt: u64,
    /// Of the last frame.
    end: usize,
    length: usize,
}

impl Journal {
    pub fn create(store: &Path, id: u64) -> Result<Self> {
        let (path, salt) = (path(store, id), RandomState::new().hash_one(id));
        let (mut file, length) = (directory::create_file(&path)?, 2 * ROOM_BYTES);
        file.write_all(&file_header(id, salt))
            .and_then(|()| file.set_len(length as u64))
            .and_then(|()| file.sync_all())
            .at(&path)?;
        directory::sync(store)?;
        Ok(Self { file, path, salt, end: FILE_HEADER_BYTES, length })
    }

    /// Goes on after the last whole commit, and wipes what there is of a torn one.
    pub fn resume(reader: Reader) -> Result<Self> {
        let (written, Reader { path, salt, last_frame, mut contents }) = (reader.written(), reader);
        if written > last_frame.end {
            tracing::warn!("{} ends in a commit that was never finished, which is dropped", path.display());
            contents[last_frame.end..written].fill(0);
        }
        // The last frame is written again: if its sync failed, it may be only in the page cache.
        let mut file = File::options().write(true).open(&path).at(&path)?;
        file.seek(SeekFrom::Start(last_frame.start as u64))
            .and_then(|_| file.write_all(&contents[last_frame.start..written]))
            .and_then(|()| file.sync_all())
            .and_then(|()| file.seek(SeekFrom::Start(last_frame.end as u64)))
            .at(&path)?;
        Ok(Self { file, path, salt, end: last_frame.end, length: contents.len() })
    }

    pub fn append(&mut self, commit: u64, batch: &Batch) -> Result<()> {
        let frame = encode(commit, batch, self.salt);
        let (end, room) = (self.end + frame.len(), ROOM_BYTES.max(2 * frame.len()));
        if end + room > self.length {
            let overruns = end + FRAME_HEADER_BYTES > self.length;
            self.length = end + room + ROOM_BYTES;
            self.file.set_len(self.length as u64).at(&self.path)?;
            // As a rule the new length is not needed until the sync below has made it durable.
            if overruns {
                self.file.sync_data().at(&self.path)?;
            }
        }
        self.end = end;
        self.file.write_all(&frame).and_then(|()| self.file.sync_data()).at(&self.path)
    }
}

/// Hands each commit to `apply`, up to and including `last`, and changes no file. Returns the number
/// of the last that it found, and the journals as far as they were read.
pub(super) fn replay(
    store: &Path,
    progress: &Progress,
    last: u64,
    mut apply: impl FnMut(u64, Batch),
) -> Result<(u64, Vec<Reader>)> {
    let mut readers =
        progress.journals.clone().map(|id| Reader::open(store, id)).collect::<Result<Vec<_>>>()?;
    // A commit that is lost was in the journal that the one before it is in, or in one that is torn.
    let (mut commit, mut suspect) = (progress.flushed, path(store, *progress.journals.start()));
    for reader in &mut readers {
        while commit < last
            && let Some((number, batch)) = reader.next_commit(commit)?
        {
            if number != commit + 1 {
                return Err(lost(&suspect, commit + 1));
            }
            commit = number;
            apply(commit, batch);
            suspect.clone_from(&reader.path);
        }
        if reader.written() > reader.last_frame.end {
            suspect.clone_from(&reader.path);
        }
    }
    if commit < progress.synced { Err(lost(&suspect, commit + 1)) } else { Ok((commit, readers)) }
}

fn lost(journal: &Path, commit: u64) -> Error {
    damaged(journal, format!("commit {commit} was acknowledged and cannot be read"))
}

pub(super) struct Reader {
    path: PathBuf,
    contents: Vec<u8>,
    salt: u64,
    last_frame: Range<usize>,
}

impl Reader {
    fn open(store: &Path, id: u64) -> Result<Self> {
        let path = path(store, id);
        let contents = fs::read(&path).at(&path)?;
        let [salt, _] = words(&contents).ok_or_else(|| damaged(&path, CUT_SHORT))?;
        if !contents.starts_with(&file_header(id, salt)) {
            return Err(damaged(&path, MISMATCH));
        }
        Ok(Self { path, contents, salt, last_frame: FILE_HEADER_BYTES..FILE_HEADER_BYTES })
    }

    fn next_commit(&mut self, previous: u64) -> Result<Option<(u64, Batch)>> {
        let (start, cut_short) = (self.last_frame.end, || damaged(&self.path, CUT_SHORT));
        let header = words(&self.contents[start..]).ok_or_else(cut_short)?;
        if let [commit, length, checksum, _] = header
            && is_header(header, self.salt)
        {
            let body =
                self.contents[start + FRAME_HEADER_BYTES..].get(..length as usize).ok_or_else(cut_short)?;
            if xxh3_64(body) == checksum {
                let batch = decode(body).ok_or_else(|| lost(&self.path, commit))?;
                self.last_frame = start..start + FRAME_HEADER_BYTES + body.len();
                return Ok(Some((commit, batch)));
            }
        }
        let later = previous + 2..previous + self.contents.len() as u64;
        let mut candidates = (start + 1..self.written()).filter_map(|at| words(&self.contents[at..]));
        if candidates.any(|header| later.contains(&header[0]) && is_header(header, self.salt)) {
            return Err(lost(&self.path, previous + 1));
        }
        Ok(None)
    }

    /// Where the zeros at the end begin.
    fn written(&self) -> usize {
        without_zeros(&self.contents).len().max(self.last_frame.end)
    }
}

pub(super) fn without_zeros(mut bytes: &[u8]) -> &[u8] {
    while let Some(rest) = bytes.strip_suffix(&[0; 4096]) {
        bytes = rest;
    }
    &bytes[..bytes.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1)]
}

fn words<const N: usize>(bytes: &[u8]) -> Option<[u64; N]> {
    Some(bytes.as_chunks().0.first_chunk()?.map(u64::from_le_bytes))
}

fn file_header(id: u64, salt: u64) -> Vec<u8> {
    [salt, xxh3_64_with_seed(&id.to_le_bytes(), salt)].map(u64::to_le_bytes).concat()
}

fn frame_header([commit, length, checksum]: [u64; 3], salt: u64) -> [u64; 4] {
    let fields = [commit, length, checksum].map(u64::to_le_bytes);
    [commit, length, checksum, xxh3_64_with_seed(fields.as_flattened(), salt)]
}

fn is_header(header @ [commit, length, checksum, _]: [u64; 4], salt: u64) -> bool {
    header == frame_header([commit, length, checksum], salt)
}

/// Whether a write's lengths fit their fields. Tables also have no place for an empty key.
pub(super) fn can_hold(key: &[u8], value: Option<&Bytes>) -> bool {
    (1..=u16::MAX.into()).contains(&key.len()) && value.is_none_or(|value| value.len() < DELETED as usize)
}

fn encode(commit: u64, batch: &Batch, salt: u64) -> Vec<u8> {
    let mut frame = vec![0; FRAME_HEADER_BYTES];
    for (space, key, value) in batch.writes() {
        frame.push(space as u8);
        frame.extend((key.len() as u16).to_le_bytes());
        frame.extend(value.map_or(DELETED, |value| value.len() as u32).to_le_bytes());
        frame.extend_from_slice(key);
        frame.extend_from_slice(value.map_or(&[], |value| value));
    }
    let (header, body) = frame.split_at_mut(FRAME_HEADER_BYTES);
    let fields = frame_header([commit, body.len() as u64, xxh3_64(body)], salt);
    header.copy_from_slice(fields.map(u64::to_le_bytes).as_flattened());
    frame
}

fn decode(mut body: &[u8]) -> Option<Batch> {
    let mut batch = Batch::default();
    while let Some(&space) = body.split_off_first() {
        let space = *Space::ALL.get(usize::from(space))?;
        let (key_length, value_length) =
            (u16::from_le_bytes(take(&mut body)?), u32::from_le_bytes(take(&mut body)?));
        let key = body.split_off(..usize::from(key_length))?;
        match value_length {
            DELETED => batch.delete(space, key),
            length => batch.put(space, key, body.split_off(..length as usize)?),
        }
    }
    Some(batch)
}

pub(super) fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}
