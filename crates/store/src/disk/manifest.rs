//! The one file that says which others make up the store. Replacing it is what makes a flush or a
//! fold happen, and a file that it does not name is left over from a crash.
//!
//! It is a line with a checksum, then JSON. It holds no keys.

use std::{
    fs,
    ops::RangeInclusive,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    directory,
    fault::{At, MISMATCH, damaged},
    table::TableEntry,
    view::Runs,
};
use crate::{BySpace, Result};

#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    pub progress: Progress,
    /// The runs of each space, oldest first.
    pub runs: BySpace<Vec<Vec<TableEntry>>>,
}

/// Where the commits are. They are numbered without gaps.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Progress {
    /// The last commit that is in the tables.
    pub flushed: u64,
    /// The journals that hold all later ones.
    pub journals: RangeInclusive<u64>,
    /// Commits up to this one are known to have been synced, so none of them can be torn.
    pub synced: u64,
}

impl Manifest {
    pub fn new(progress: &Progress, runs: &Runs) -> Self {
        let runs = runs
            .each_ref()
            .map(|runs| runs.iter().map(|run| run.iter().map(|table| table.entry).collect()).collect());
        Self { progress: progress.clone(), runs }
    }

    pub fn path(store: &Path) -> PathBuf {
        store.join("MANIFEST")
    }

    pub fn read(store: &Path) -> Result<Self> {
        let path = Self::path(store);
        let contents = fs::read(&path).at(&path)?;
        let (_, json) = contents
            .split_at_checked(checksum_line(&[]).len())
            .filter(|(line, json)| *line == checksum_line(json))
            .ok_or_else(|| damaged(&path, MISMATCH))?;
        serde_json::from_slice(json).map_err(|cause| damaged(&path, cause.to_string()))
    }

    pub fn write(&self, store: &Path) -> Result<()> {
        let json = serde_json::to_vec(self).expect("a manifest is only numbers");
        directory::replace(&Self::path(store), &[checksum_line(&json), json].concat())
    }
}

fn checksum_line(json: &[u8]) -> Vec<u8> {
    format!("{:016x}\n", xxh3_64(json)).into()
}
