//! Starts an erasure after many deletions, so that their space comes back.
//!
//! A deletion is a tombstone that takes space, and that every scan must step over until a fold into
//! the oldest run drops it. Folds are brought on by more being written, which after a mass expiry
//! may be never.

use std::{
    sync::mpsc::{self, Receiver},
    time::Instant,
};

use super::{
    run::bytes_of,
    shared::Shared,
    view::{View, tables_in},
};
use crate::{Files, Space};

/// Fewer tombstones than this are stepped over in about a millisecond.
const MIN_TOMBSTONES: u64 = 10_000;
/// A few tombstones can hide large values, so a space of this size need not have that many.
const MIN_BYTES: u64 = 16 << 20;
/// A sweep may rewrite the whole space, so at least one entry in this many must be a tombstone.
const MIN_SHARE: u64 = 50;
/// With one in this many, a sweep frees at least a third of what it reads.
const LARGE_SHARE: u64 = 5;
/// How many ticks to wait for deletions to pause before sweeping while they go on.
const PATIENCE: u32 = 60;
/// After a sweep, only a large share starts another for this many times as long as it took.
const REST_FACTOR: u32 = 10;

pub(super) struct Sweeper {
    /// At the last tick.
    tombstones: u64,
    ticks_waited: u32,
    /// It is sent the end of the rest that the sweep in progress earns.
    sweep: Option<Receiver<Instant>>,
    rest_until: Instant,
}

impl Sweeper {
    pub fn new() -> Self {
        Self { tombstones: 0, ticks_waited: 0, sweep: None, rest_until: Instant::now() }
    }

    pub fn tick(&mut self, shared: &Shared) {
        if let Some(sweep) = &self.sweep {
            let Ok(rest_until) = sweep.try_recv() else { return };
            (self.sweep, self.rest_until) = (None, self.rest_until.max(rest_until));
        }
        let (view, now) = (shared.view(), Instant::now());
        let counts = Space::ALL.map(|space| Counts::of(&view, space));
        let tombstones = counts.iter().map(|counts| counts.tombstones).sum::<u64>();
        let has_paused = tombstones.abs_diff(self.tombstones) < MIN_TOMBSTONES / 10;
        self.tombstones = tombstones;

        let is_due = |space: &Space| counts[*space as usize].are_worth_a_sweep(now < self.rest_until);
        let due: Vec<_> = Space::ALL.into_iter().filter(is_due).collect();
        self.ticks_waited = if due.is_empty() { 0 } else { self.ticks_waited + 1 };
        if !due.is_empty() && (has_paused || self.ticks_waited > PATIENCE) {
            let (finished, sweep) = mpsc::channel();
            (self.sweep, self.ticks_waited) = (Some(sweep), 0);
            shared.erase(
                &due,
                Box::new(move |_| _ = finished.send(Instant::now() + now.elapsed() * REST_FACTOR)),
            );
        }
    }
}

struct Counts {
    entries: u64,
    tombstones: u64,
    table_bytes: u64,
}

impl Counts {
    fn of(view: &View, space: Space) -> Self {
        let runs = &view.runs[space as usize];
        let in_tables = tables_in(runs).map(|table| (table.metadata.item_count, table.tombstone_count()));
        let in_buffers = view.buffers().map(|buffer| (buffer.entries(space), buffer.tombstones(space)));
        let (entries, tombstones) = in_tables.chain(in_buffers).fold((0, 0), |a, b| (a.0 + b.0, a.1 + b.1));
        Self { entries, tombstones, table_bytes: runs.iter().map(bytes_of).sum() }
    }

    fn are_worth_a_sweep(&self, is_resting: bool) -> bool {
        let are_many = self.tombstones >= MIN_TOMBSTONES;
        if self.tombstones * LARGE_SHARE >= self.entries {
            are_many || self.table_bytes >= MIN_BYTES
        } else {
            are_many && self.tombstones * MIN_SHARE >= self.entries && !is_resting
        }
    }
}
