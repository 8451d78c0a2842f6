//! Opening a store. No file is changed until all have been checked, so a refusal leaves the evidence.

use std::{collections::HashSet, fs, path::PathBuf, sync::Arc};

use super::{
    buffer::Buffer,
    directory::{self, Directory},
    fault::At,
    journal::{self, Journal},
    legacy,
    manifest::{Manifest, Progress},
    run::Run,
    shared::Head,
    table::{self, Tables},
    view::{Runs, View},
};
use crate::{Result, Space};

pub(super) struct Recovered {
    pub progress: Progress,
    pub head: Head,
    pub view: View,
}

pub(super) fn recover(directory: &Directory, format: u32, tables: &Tables) -> Result<Recovered> {
    let store = &tables.store;
    if legacy::is_in(store) {
        let (runs, last_commit) = legacy::convert(tables)?;
        start(tables, &runs, last_commit)?;
    } else if directory.is_new() && !Manifest::path(store).exists() {
        start(tables, &Runs::default(), 0)?;
    }
    let Manifest { progress, runs: entries } = Manifest::read(store)?;
    let files: Vec<_> = Space::ALL
        .into_iter()
        .flat_map(|space| entries[space as usize].iter().flatten().map(move |entry| (space, entry)))
        .map(|(space, entry)| (tables.path(space, entry.id), entry.checksum))
        .collect();
    table::inspect(files.iter().cloned())?;
    let mut runs = Runs::default();
    for space in Space::ALL {
        for run in &entries[space as usize] {
            runs[space as usize]
                .push(run.iter().map(|entry| tables.open(space, *entry)).collect::<Result<Run>>()?);
        }
    }
    let active = Arc::new(Buffer::default());
    let (last_commit, readers) =
        journal::replay(store, &progress, u64::MAX, |commit, batch| active.insert(commit, batch))?;

    // Every one is resumed, since the last commit, which may not be synced, can be in any of them.
    let mut journals = readers.into_iter().map(Journal::resume).collect::<Result<Vec<_>>>()?;
    let head = Head { journal: journals.pop().expect("a manifest names a journal"), last_commit };
    directory.raise_format(format)?;
    legacy::remove(store)?;
    let journal_files = progress.journals.clone().map(|id| journal::path(store, id));
    remove_all_but(tables, &files.into_iter().map(|(path, _)| path).chain(journal_files).collect())?;
    Ok(Recovered { progress, head, view: View { active, sealed: None, runs } })
}

fn start(tables: &Tables, runs: &Runs, last_commit: u64) -> Result<()> {
    Journal::create(&tables.store, 1)?;
    let progress = Progress { flushed: last_commit, journals: 1..=1, synced: last_commit };
    Manifest::new(&progress, runs).write(&tables.store)
}

/// Deletes the tables and journals that a crash left half written, or replaced but not yet deleted.
pub(super) fn remove_all_but(tables: &Tables, in_use: &HashSet<PathBuf>) -> Result<()> {
    // The manifest that does without them may have been renamed and not yet synced.
    directory::sync(&tables.store)?;
    let is_ours = |path: &PathBuf| {
        path.extension().is_some_and(|it| it == table::EXTENSION || it == journal::EXTENSION)
    };
    let mut orphans =
        directory::list(&tables.store)?.into_iter().filter(|path| is_ours(path) && !in_use.contains(path));
    orphans.try_for_each(|path| fs::remove_file(&path).at(&path))
}
