//! The thread that keeps runs few, by folding the newest of a space into an older one.
//!
//! A long fold breaks off now and then for the shorter ones that have fallen due above it, so
//! neither a large run nor an erasure holds up flushes, and through them commits.

use std::{
    mem,
    sync::atomic::Ordering::Relaxed,
    thread,
    time::{Duration, Instant},
};

use super::{
    erasure::Pass,
    fold::{Fold, Goal},
    run::{Run, bytes_of},
    shared::Shared,
};
use crate::{BySpace, Result, Space};

/// A run is folded into once there are this many above it...
const MIN_NEWER_RUNS: usize = 3;
/// ...and it is at most this many times their size.
const SIZE_RATIO: u64 = 3;
/// A fold breaks off only for those that are this many times smaller. Or else, while commits outrun
/// the disk, breaks would lead to breaks without end.
const BREAK_RATIO: u64 = 4;
/// While the store is in use, an erasure sleeps this many times as long as it works.
const REST_FACTOR: u32 = 7;
/// How long after a read or a commit it counts as in use.
const IN_USE_FOR: Duration = Duration::from_millis(200);

pub(super) fn run(shared: &Shared) -> Result<()> {
    let mut compactor = Compactor { shared, claimed: BySpace::default() };
    loop {
        shared.running()?;
        let pass = shared.erasures.to_fold.lock().pop_front();
        if let Some(pass) = pass {
            compactor.erase(pass)?;
        }
        if !compactor.catch_up(u64::MAX)? && shared.erasures.to_fold.lock().is_empty() {
            shared.compactor.wait(Duration::from_secs(60));
        }
    }
}

struct Compactor<'a> {
    shared: &'a Shared,
    /// How many of the oldest runs belong to folds that are under way.
    claimed: BySpace<usize>,
}

impl Compactor<'_> {
    fn erase(&mut self, mut pass: Pass) -> Result<()> {
        let written: Result<u64> = pass.spaces.iter().map(|space| self.fold(*space, 0, Goal::Erase)).sum();
        pass.written_bytes += written.as_ref().unwrap_or(&0);
        match &written {
            Ok(_) => self.shared.erasures.folded(pass),
            Err(error) => {
                self.shared.stop(error);
                pass.finish(Err(error.clone()));
            }
        }
        self.shared.flusher.ring();
        written.map(drop)
    }

    /// Does the fold that is due in each space, of at most `max_bytes`, and says whether there was any.
    fn catch_up(&mut self, max_bytes: u64) -> Result<bool> {
        let mut was_due = false;
        for space in Space::ALL {
            let claimed = self.claimed[space as usize];
            let due = due_for_a_fold(&self.shared.view().runs[space as usize][claimed..], max_bytes);
            if let Some(base) = due {
                self.fold(space, claimed + base, Goal::FewerRuns)?;
                was_due = true;
            }
        }
        Ok(was_due)
    }

    /// Folds every run above `base` into it, and returns the bytes that this wrote.
    fn fold(&mut self, space: Space, base: usize, goal: Goal) -> Result<u64> {
        let shared = self.shared;
        let runs = shared.view().runs[space as usize][base..].to_vec();
        let outer_claim = mem::replace(&mut self.claimed[space as usize], base + runs.len());
        let break_bytes = runs.iter().map(bytes_of).sum::<u64>() / BREAK_RATIO;
        let [mut resumed, mut next_break, mut in_use_until] = [Instant::now(); 3];
        let written = Fold::run(shared, space, base, runs, goal, &mut |read_bytes| {
            shared.running()?;
            let now = Instant::now();
            if shared.is_in_use.swap(false, Relaxed) {
                in_use_until = now + IN_USE_FOR;
            }
            let mut rests = false;
            // The first table goes without a break, so a small store is erased at full speed.
            if read_bytes > shared.tables.full_bytes && now >= next_break {
                if self.catch_up(break_bytes)? {
                    // However much is being written, this fold gets a third of the time.
                    next_break = Instant::now() + now.elapsed() / 2;
                } else if goal == Goal::Erase && now < in_use_until {
                    rests = true;
                    thread::sleep((now - resumed).min(Duration::from_millis(50)) * REST_FACTOR);
                }
            }
            resumed = Instant::now();
            Ok(rests)
        });
        self.claimed[space as usize] = outer_claim;
        written
    }
}

/// The oldest run that those above it have grown large enough for.
fn due_for_a_fold(runs: &[Run], max_bytes: u64) -> Option<usize> {
    let sizes: Vec<_> = runs.iter().map(bytes_of).collect();
    (0..runs.len().saturating_sub(MIN_NEWER_RUNS)).find(|&base| {
        let above = sizes[base + 1..].iter().sum::<u64>();
        sizes[base] <= SIZE_RATIO * above && sizes[base] + above <= max_bytes
    })
}
