//! Errors that name a file and a cause, and never a key or a value.

use std::{io, path::Path, sync::OnceLock};

use crate::{Error, Result};

pub(super) const MISSING: &str = "it is missing";
pub(super) const CUT_SHORT: &str = "it is cut short";
pub(super) const MISMATCH: &str = "it does not match its checksum";

pub(super) fn damaged(file: &Path, problem: impl Into<String>) -> Error {
    Error::Damaged { file: file.into(), problem: problem.into() }
}

pub(super) fn closed() -> Error {
    Error::failed(io::Error::other("the store is closed"))
}

pub(super) trait At<T> {
    /// Blames a failure on `file`.
    fn at(self, file: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, file: &Path) -> Result<T> {
        self.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => damaged(file, MISSING),
            io::ErrorKind::UnexpectedEof => damaged(file, CUT_SHORT),
            kind => Error::failed(io::Error::new(kind, format!("{}: {error}", file.display()))),
        })
    }
}

impl<T> At<T> for lsm_tree::Result<T> {
    fn at(self, file: &Path) -> Result<T> {
        self.or_else(|error| match error {
            lsm_tree::Error::Io(error) => Err(error).at(file),
            lsm_tree::Error::ChecksumMismatch { .. } => Err(damaged(file, MISMATCH)),
            _ => Err(damaged(file, "part of it cannot be decoded")),
        })
    }
}

/// The first thing that went wrong. Only opening the store again clears it.
#[derive(Default)]
pub(super) struct Health {
    failure: OnceLock<Error>,
    damage: OnceLock<Error>,
}

impl Health {
    /// Stops all writing: after a failed write or sync, what the files hold is unknown.
    pub fn fail(&self, error: &Error) {
        if self.failure.set(error.clone()).is_ok() {
            tracing::error!("the store takes no more writes: {error}");
        }
    }

    /// Remembers damage that a read has met. The other files are still good, so writing goes on.
    pub fn observe(&self, error: &Error) {
        if matches!(error, Error::Damaged { .. }) && self.damage.set(error.clone()).is_ok() {
            tracing::error!("{error}");
        }
    }

    pub fn writable(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    pub fn check(&self) -> Result<()> {
        self.failure.get().or(self.damage.get()).cloned().map_or(Ok(()), Err)
    }
}
