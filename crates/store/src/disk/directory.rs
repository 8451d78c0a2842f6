//! The data directory.
//!
//! ```text
//! FORMAT   the format version, in decimal
//! store/   fjall's files
//! ```

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use crate::{Error, Result};

const FORMAT_FILE: &str = "FORMAT";
const FORMAT_DRAFT: &str = "FORMAT.new";

/// Makes sure that `directory` is ours, private and no newer than `expected`, and says where fjall goes.
pub(super) fn prepare(directory: &Path, expected: u32) -> Result<PathBuf> {
    let failed = |error| failed_in(directory, &error);
    match fs::read(directory.join(FORMAT_FILE)) {
        Ok(found) if version(&found).is_some_and(|found| (1..=expected).contains(&found)) => {}
        Ok(found) => {
            let found = String::from_utf8_lossy(found.trim_ascii()).chars().take(40).collect();
            return Err(Error::UnknownFormat { directory: directory.into(), found, expected });
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            create_private(directory).map_err(failed)?;
            if !is_unused(directory).map_err(failed)? {
                return Err(Error::ForeignDirectory(directory.into()));
            }
            write_format(directory, expected).map_err(failed)?;
        }
        Err(error) => return Err(failed(error)),
    }
    let store = directory.join("store");
    create_private(&store).and_then(|()| sync(directory)).map_err(failed)?;
    restrict(&store, 0o700).map_err(failed)?;
    // A mounted volume may belong to someone else. The data is all in `store`, so that can pass.
    if let Err(cause) = restrict(directory, 0o700).and(restrict(&directory.join(FORMAT_FILE), 0o600)) {
        tracing::warn!("cannot make {} private to its owner: {cause}", directory.display());
    }
    Ok(store)
}

/// Shuts out older programs. The caller holds the store's lock.
pub(super) fn raise_format(directory: &Path, format: u32) -> Result<()> {
    let raised = fs::read(directory.join(FORMAT_FILE)).and_then(|found| {
        if version(&found) == Some(format) { Ok(()) } else { write_format(directory, format) }
    });
    raised.map_err(|error| failed_in(directory, &error))
}

fn version(text: &[u8]) -> Option<u32> {
    str::from_utf8(text.trim_ascii()).ok()?.parse().ok()
}

fn failed_in(directory: &Path, error: &io::Error) -> Error {
    Error::failed(io::Error::new(error.kind(), format!("{}: {error}", directory.display())))
}

fn restrict(path: &Path, mode: u32) -> io::Result<()> {
    #[cfg(unix)]
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode))?;
    Ok(())
}

fn create_private(directory: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(directory)
}

/// A freshly made volume has `lost+found`, and an interrupted first start leaves the draft.
fn is_unused(directory: &Path) -> io::Result<bool> {
    for entry in fs::read_dir(directory)? {
        if !matches!(entry?.file_name().to_str(), Some("lost+found" | FORMAT_DRAFT)) {
            return Ok(false);
        }
    }
    Ok(true)
}

fn write_format(directory: &Path, version: u32) -> io::Result<()> {
    let mut draft = File::create(directory.join(FORMAT_DRAFT))?;
    restrict(&directory.join(FORMAT_DRAFT), 0o600)?;
    writeln!(draft, "{version}")?;
    draft.sync_all()?;
    fs::rename(directory.join(FORMAT_DRAFT), directory.join(FORMAT_FILE))?;
    sync(directory)?;
    sync(&directory.join(".."))
}

fn sync(directory: &Path) -> io::Result<()> {
    // Only Unix can open a directory in order to sync it.
    if cfg!(unix) { File::open(directory)?.sync_all() } else { Ok(()) }
}
