//! The thread that turns buffers into runs and deletes what is no longer needed.

use std::{
    fs, mem,
    time::{Duration, Instant},
};

use super::{
    fault::At,
    journal::{self, Journal},
    run,
    shared::Shared,
    sweeper::Sweeper,
};
use crate::{Result, Space};

const TICK: Duration = Duration::from_secs(1);
/// How often to look whether snapshots have let go of what is retired.
const RELEASE_TICK: Duration = Duration::from_millis(20);
/// Every run slows reads down. With this many in a space, flushes wait for the compactor.
const MAX_RUNS: usize = 32;

pub(super) fn run(shared: &Shared) -> Result<()> {
    let (mut sweeper, mut last_tick, mut commit_at_tick) = (Sweeper::new(), Instant::now(), 0);
    loop {
        shared.running()?;
        if last_tick.elapsed() >= TICK {
            let last_commit = shared.head.lock().last_commit;
            if last_commit == commit_at_tick {
                shared.vouch_for_commits()?;
            }
            sweeper.tick(shared);
            (last_tick, commit_at_tick) = (Instant::now(), last_commit);
        }
        let passes = shared.erasures.requested();
        let is_due = passes > 0 || shared.view().active.bytes() > shared.buffer_bytes;
        if is_due && shared.view().runs.iter().all(|runs| runs.len() < MAX_RUNS) {
            let written_bytes = flush(shared)?;
            shared.erasures.flushed(passes, written_bytes);
            shared.compactor.ring();
        }
        let is_held = shared.erasures.release(&shared.tables)?;
        shared.announce_new_view();
        shared.flusher.wait(if is_held { RELEASE_TICK } else { TICK });
    }
}

/// Moves every commit so far out of the journals, and returns the bytes that this wrote.
fn flush(shared: &Shared) -> Result<u64> {
    let (store, old) = (&shared.tables.store, shared.progress().journals);
    if shared.view().active.bytes() == 0 && old.start() == old.end() {
        return Ok(0);
    }
    // The manifest names a journal before a commit goes there, so that its loss would be noticed.
    let id = old.end() + 1;
    let journal = Journal::create(store, id)?;
    shared.install(|progress, _| progress.journals = *old.start()..=id)?;

    let mut head = shared.head.lock();
    let (old_journal, flushed) = (mem::replace(&mut head.journal, journal), head.last_commit);
    let sealed = shared.change_view(|view| view.sealed.insert(mem::take(&mut view.active)).clone());
    drop((head, old_journal));
    shared.committer.ring();

    let fresh = Space::ALL.into_iter().map(|space| run::flush(&shared.tables, &sealed, space));
    let fresh = fresh.collect::<Result<Vec<_>>>()?;
    let written_bytes = fresh.iter().flatten().map(run::bytes_of).sum();
    shared.install(|progress, runs| {
        (progress.flushed, progress.synced, progress.journals) = (flushed, flushed, id..=id);
        runs.iter_mut().zip(fresh).for_each(|(runs, fresh)| runs.extend(fresh));
    })?;
    shared.change_view(|view| view.sealed = None);
    shared.erasures.retire_buffer(sealed);
    old.map(|id| journal::path(store, id)).try_for_each(|path| fs::remove_file(&path).at(&path))?;
    Ok(written_bytes)
}
