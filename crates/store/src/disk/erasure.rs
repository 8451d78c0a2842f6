//! How what was deleted or replaced leaves the disk. A pass goes through three steps:
//!
//! 1. The flusher writes out the buffers and deletes their journals.
//! 2. The compactor folds each space into one run, which has no tombstone and one value for a key.
//! 3. The flusher deletes the replaced tables, each once no snapshot holds it.
//!
//! Nothing about a pass is stored. After a crash, opening deletes the files that it had replaced,
//! and the next pass finds what is left to do.

use std::{collections::VecDeque, mem, sync::Arc, time::Instant};

use parking_lot::Mutex;

use super::{
    buffer::Buffer,
    directory,
    table::{Table, Tables},
};
use crate::{Error, Result, Space};

pub(super) type Done = Box<dyn FnOnce(Result<()>) + Send>;

pub(super) struct Pass {
    pub spaces: Vec<Space>,
    pub written_bytes: u64,
    started: Instant,
    done: Done,
}

impl Pass {
    pub fn new(spaces: &[Space], done: Done) -> Self {
        Self { spaces: spaces.into(), written_bytes: 0, started: Instant::now(), done }
    }

    pub fn finish(self, outcome: Result<()>) {
        let Self { spaces, written_bytes, started, done } = self;
        if outcome.is_ok() {
            let spaces = spaces.into_iter().map(Space::name).collect::<Vec<_>>().join(", ");
            let elapsed = started.elapsed();
            tracing::info!(
                "erased what was deleted from {spaces}: wrote {written_bytes} bytes in {elapsed:.2?}"
            );
        }
        done(outcome);
    }
}

/// Passes, by the step that they wait for.
#[derive(Default)]
pub(super) struct Erasures {
    to_flush: Mutex<Vec<Pass>>,
    pub to_fold: Mutex<VecDeque<Pass>>,
    retired: Mutex<Vec<Retired>>,
}

/// Kept here until nobody else holds it, so that neither a read nor a commit pays for freeing it.
enum Retired {
    Table(Arc<Table>),
    Buffer(Arc<Buffer>),
    /// It is complete once the tables before it have gone.
    Pass(Pass),
}

impl Erasures {
    pub fn request(&self, pass: Pass) {
        self.to_flush.lock().push(pass);
    }

    pub fn requested(&self) -> usize {
        self.to_flush.lock().len()
    }

    /// Moves on the first `count` requests, which were made before a flush that has now ended.
    pub fn flushed(&self, count: usize, written_bytes: u64) {
        let mut waiting = self.to_flush.lock();
        let count = count.min(waiting.len());
        self.to_fold.lock().extend(waiting.drain(..count).map(|pass| Pass { written_bytes, ..pass }));
    }

    pub fn folded(&self, pass: Pass) {
        self.retired.lock().push(Retired::Pass(pass));
    }

    pub fn retire_tables(&self, tables: impl Iterator<Item = Arc<Table>>) {
        self.retired.lock().extend(tables.map(Retired::Table));
    }

    pub fn retire_buffer(&self, buffer: Arc<Buffer>) {
        self.retired.lock().push(Retired::Buffer(buffer));
    }

    /// Frees all that no snapshot holds, and says whether anything is left.
    pub fn release(&self, tables: &Tables) -> Result<bool> {
        let mut table_is_held = false;
        let is_free = |retired: &mut Retired| match retired {
            Retired::Table(table) => {
                let is_free = Arc::strong_count(table) == 1;
                table_is_held |= !is_free;
                is_free
            }
            Retired::Buffer(buffer) => Arc::strong_count(buffer) == 1,
            Retired::Pass(_) => !table_is_held,
        };
        let (free, mut outcome) = (self.retired.lock().extract_if(.., is_free).collect::<Vec<_>>(), Ok(()));
        for retired in free {
            match retired {
                Retired::Table(table) => outcome = outcome.and_then(|()| tables.remove(&table)),
                Retired::Buffer(buffer) => drop(buffer),
                Retired::Pass(pass) => {
                    // Or a power cut could bring the files back.
                    outcome = outcome.and_then(|()| directory::sync(&tables.store));
                    pass.finish(outcome.clone());
                }
            }
        }
        outcome.map(|()| !self.retired.lock().is_empty())
    }

    /// Fails every pass that is waiting.
    pub fn abandon(&self, error: &Error) {
        let mut passes = mem::take(&mut *self.to_flush.lock());
        passes.extend(self.to_fold.lock().drain(..));
        for retired in self.retired.lock().extract_if(.., |retired| matches!(retired, Retired::Pass(_))) {
            if let Retired::Pass(pass) = retired {
                passes.push(pass);
            }
        }
        passes.into_iter().for_each(|pass| pass.finish(Err(error.clone())));
    }
}
