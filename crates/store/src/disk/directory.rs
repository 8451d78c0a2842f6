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

/// Makes sure that `directory` is ours and of the `expected` format, and says where fjall goes.
pub(super) fn prepare(directory: &Path, expected: u32) -> Result<PathBuf> {
    let failed = |error: io::Error| {
        Error::failed(io::Error::new(error.kind(), format!("{}: {error}", directory.display())))
    };
    match fs::read(directory.join(FORMAT_FILE)) {
        Ok(found) if found.trim_ascii() == expected.to_string().as_bytes() => {}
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
    Ok(store)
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
    writeln!(draft, "{version}")?;
    draft.sync_all()?;
    fs::rename(directory.join(FORMAT_DRAFT), directory.join(FORMAT_FILE))?;
    sync(&directory.join(".."))
}

fn sync(directory: &Path) -> io::Result<()> {
    // Only Unix can open a directory in order to sync it.
    if cfg!(unix) { File::open(directory)?.sync_all() } else { Ok(()) }
}
