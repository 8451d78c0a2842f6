//! The data directory.
//!
//! ```text
//! FORMAT                 the format version, in decimal
//! store/lock             held while the store is open
//! store/MANIFEST         which of the files below are in use
//! store/7.journal        the latest commits
//! store/data-12.table    earlier commits to one space, sorted
//! ```

use std::{
    fs::{self, DirBuilder, File, OpenOptions, TryLockError},
    io::{self, Write},
    path::{Path, PathBuf},
};

use super::fault::{At, MISSING, damaged};
use crate::{Error, Result};

const FORMAT_FILE: &str = "FORMAT";
/// It is made first and renamed last, so it also marks a first start that has not finished.
const FORMAT_DRAFT: &str = "FORMAT.new";
const STORE: &str = "store";
const LOCK: &str = "lock";

/// A data directory that is ours, private, and locked until this is dropped.
pub(super) struct Directory {
    path: PathBuf,
    /// As it was found. A new directory has none.
    format: Option<u32>,
    _lock: File,
}

impl Directory {
    pub fn lock(path: &Path, newest_format: u32) -> Result<Self> {
        let (format, store) = (read_format(path, newest_format)?, path.join(STORE));
        if format.is_none() {
            create(path)?;
        }
        restrict(&store, 0o700).at(&store)?;
        // A mounted volume may belong to someone else. The data is all in `store`, so that can pass.
        let format_file = format.map_or(Ok(()), |_| restrict(&path.join(FORMAT_FILE), 0o600));
        if let Err(cause) = restrict(path, 0o700).and(format_file) {
            tracing::warn!("cannot make {} private to its owner: {cause}", path.display());
        }
        let lock_file = store.join(LOCK);
        let lock = private_file().append(true).open(&lock_file).at(&lock_file)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path: path.into(), format, _lock: lock }),
            Err(TryLockError::WouldBlock) => Err(Error::Locked(path.into())),
            Err(TryLockError::Error(error)) => Err(error).at(&lock_file),
        }
    }

    pub fn store(&self) -> PathBuf {
        self.path.join(STORE)
    }

    pub fn is_new(&self) -> bool {
        self.format.is_none()
    }

    /// Shuts out older programs.
    pub fn raise_format(&self, format: u32) -> Result<()> {
        if self.format == Some(format) {
            return Ok(());
        }
        replace(&self.path.join(FORMAT_FILE), format!("{format}\n").as_bytes())
    }
}

fn read_format(directory: &Path, newest: u32) -> Result<Option<u32>> {
    let file = directory.join(FORMAT_FILE);
    let text = match fs::read(&file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        text => text.at(&file)?,
    };
    let found: String = String::from_utf8_lossy(text.trim_ascii()).chars().take(40).collect();
    match found.parse() {
        Ok(format) if (1..=newest).contains(&format) => Ok(Some(format)),
        _ => Err(Error::UnknownFormat { directory: directory.into(), found, expected: newest }),
    }
}

fn create(directory: &Path) -> Result<()> {
    let (draft, store) = (directory.join(FORMAT_DRAFT), directory.join(STORE));
    create_private(directory).at(directory)?;
    let resumed = draft.exists();
    if !resumed && store.join(LOCK).exists() {
        return Err(damaged(&directory.join(FORMAT_FILE), MISSING));
    }
    // A freshly made volume has `lost+found`.
    let is_expected =
        |path: &PathBuf| path.ends_with("lost+found") || resumed && [&draft, &store].contains(&path);
    if !list(directory)?.iter().all(is_expected) {
        return Err(Error::ForeignDirectory(directory.into()));
    }
    if !resumed {
        create_file(&draft)?;
    }
    sync(directory)?;
    create_private(&store).at(&store)?;
    sync(directory)?;
    sync(&directory.join(".."))
}

fn create_private(directory: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(directory)
}

pub(super) fn restrict(path: &Path, mode: u32) -> io::Result<()> {
    #[cfg(unix)]
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode))?;
    Ok(())
}

fn private_file() -> OpenOptions {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true);
    options
}

/// Creates or empties a file that only its owner can read.
pub(super) fn create_file(path: &Path) -> Result<File> {
    private_file().write(true).truncate(true).open(path).at(path)
}

/// Gives `file` new contents, atomically and durably.
pub(super) fn replace(file: &Path, contents: &[u8]) -> Result<()> {
    let path = file.with_extension("new");
    let mut draft = create_file(&path)?;
    draft.write_all(contents).and_then(|()| draft.sync_all()).at(&path)?;
    fs::rename(&path, file).at(file)?;
    sync(file.parent().expect("a file is in a directory"))
}

pub(super) fn list(directory: &Path) -> Result<Vec<PathBuf>> {
    fs::read_dir(directory).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect()).at(directory)
}

pub(super) fn sync(directory: &Path) -> Result<()> {
    // Only Unix can open a directory in order to sync it.
    if cfg!(unix) { File::open(directory).and_then(|file| file.sync_all()).at(directory) } else { Ok(()) }
}

/// What the files in `directory` take on disk, without the unwritten end of a journal.
pub(super) fn bytes(directory: &Path) -> u64 {
    let files = list(directory).into_iter().flatten().flat_map(fs::metadata);
    #[cfg(unix)]
    return files.map(|file| std::os::unix::fs::MetadataExt::blocks(&file) * 512).sum();
    #[cfg(not(unix))]
    return files.map(|file| file.len()).sum();
}
