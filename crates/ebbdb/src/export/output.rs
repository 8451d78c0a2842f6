//! Where an export goes. A file is written under another name, and takes its own once it is whole.

use std::{
    env,
    fs::{self, File},
    io::{self, Write},
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result};
use flate2::{Compression, write::GzEncoder};
use tempfile::NamedTempFile;

use crate::transfer::{is_named_gzip, is_standard_stream};

pub struct Output {
    writer: Writer,
    /// A file that only its owner can read, and the name that it is to have.
    pending: Option<(NamedTempFile, PathBuf)>,
}

enum Writer {
    Plain(Box<dyn Write>),
    Gzip(Box<GzEncoder<Box<dyn Write>>>),
}

impl Output {
    pub fn create(path: &Path) -> Result<Self> {
        Self::open(path).with_context(|| format!("cannot write {}", path.display()))
    }

    fn open(path: &Path) -> io::Result<Self> {
        let (sink, pending): (Box<dyn Write>, _) = if is_standard_stream(path) {
            (Box::new(io::stdout().lock()), None)
        } else if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
            // A pipe or a device is written to, never replaced.
            (Box::new(File::options().write(true).open(path)?), None)
        } else {
            let target = fs::canonicalize(path).or_else(|_| path::absolute(path))?;
            let folder = target.parent().unwrap_or(&target);
            let partial =
                tempfile::Builder::new().prefix(".ebbdb-").suffix(".partial").tempfile_in(folder)?;
            (Box::new(partial.as_file().try_clone()?), Some((partial, target)))
        };
        let writer = if is_named_gzip(path) {
            Writer::Gzip(GzEncoder::new(sink, Compression::fast()).into())
        } else {
            Writer::Plain(sink)
        };
        Ok(Self { writer, pending })
    }

    pub fn is_file(&self) -> bool {
        self.pending.is_some()
    }

    /// A file without a name, if possible on the volume that has to have room for the export anyway.
    pub fn scratch(&self) -> Result<File> {
        let beside = self.pending.as_ref().and_then(|(_, target)| target.parent());
        let folder = beside.map_or_else(env::temp_dir, Into::into);
        tempfile::tempfile_in(&folder).with_context(|| format!("cannot make a file in {}", folder.display()))
    }

    pub fn finish(self) -> Result<()> {
        match self.writer {
            Writer::Plain(mut sink) => sink.flush()?,
            Writer::Gzip(encoder) => encoder.finish()?.flush()?,
        }
        if let Some((partial, target)) = self.pending {
            partial.as_file().sync_all()?;
            partial.persist(&target).with_context(|| format!("cannot write {}", target.display()))?;
        }
        Ok(())
    }

    fn writer(&mut self) -> &mut dyn Write {
        match &mut self.writer {
            Writer::Plain(sink) => sink,
            Writer::Gzip(encoder) => encoder,
        }
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer().flush()
    }
}
