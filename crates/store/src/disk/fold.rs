//! Merges newer runs into an older one, the base, a piece at a time.
//!
//! Each piece replaces a few tables of the base, and one that no newer write falls in is kept as it
//! is. The newer runs stay until the end and hide whatever they are about to change, so readers, and
//! a store opened after a crash, see the same thing at every step. The extra disk that a fold needs
//! is one piece and the size of the newer runs, whatever the size of the base.

use std::{collections::VecDeque, iter::Peekable, sync::Arc};

use lsm_tree::{InternalValue, Slice};

use super::{
    run::{Run, RunWriter, Tier, bytes_of, size_of_write},
    shared::Shared,
    table::Table,
    view::merge,
};
use crate::{Result, Space};

const TABLES_IN_A_PIECE: u64 = 4;
const TABLES_IN_A_SMALL_RUN: u64 = 8;
/// Under a tenth of a millisecond of work.
const STEP_BYTES: u64 = 16 << 10;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Goal {
    FewerRuns,
    /// Also to rid the base of anything stale that it holds itself.
    Erase,
}

type Writes<'a> = Box<dyn Iterator<Item = Result<InternalValue>> + 'a>;

pub(super) struct Fold<'a> {
    shared: &'a Shared,
    space: Space,
    base: usize,
    writer: RunWriter<'a>,
    /// The base as it will be, as far as the fold has come.
    done: Vec<Arc<Table>>,
    read_bytes: u64,
    written_bytes: u64,
    after_step: &'a mut dyn FnMut(u64) -> Result<bool>,
}

impl<'a> Fold<'a> {
    /// Folds `runs`, the first of which is at `base` in its space, and returns the bytes written.
    /// `after_step` is told the bytes read so far, and may take its time or end the fold. It says
    /// whether to go gently on the disk.
    pub fn run(
        shared: &'a Shared,
        space: Space,
        base: usize,
        mut runs: Vec<Run>,
        goal: Goal,
        after_step: &'a mut dyn FnMut(u64) -> Result<bool>,
    ) -> Result<u64> {
        let is_stale = |table: &Arc<Table>| {
            goal == Goal::Erase && (table.tombstone_count() > 0 || table.entry.inherited)
        };
        if runs.len() <= 1 && !runs.iter().any(|run| run.iter().any(is_stale)) {
            return Ok(0);
        }
        let full_bytes = shared.tables.full_bytes;
        let is_small = runs.iter().map(bytes_of).sum::<u64>() <= TABLES_IN_A_SMALL_RUN * full_bytes;
        let tier = if is_small { Tier::Small } else { Tier::Large };
        let writer = RunWriter::new(&shared.tables, space, tier);
        let mut fold = Self {
            shared,
            space,
            base,
            writer,
            done: Vec::new(),
            read_bytes: 0,
            written_bytes: 0,
            after_step,
        };

        // Each table is let go as it is passed, so that its file can be deleted.
        let mut ahead: VecDeque<_> = runs.remove(0).iter().cloned().collect();
        let mut newer = merge(runs.iter().map(|run| run.iter().flat_map(|table| table.writes()))).peekable();
        let mut piece_bytes = 0;
        while let Some(table) = ahead.pop_front() {
            fold.copy(while_key(&mut newer, |key| key < table.first_key()))?;
            let mut within = while_key(&mut newer, |key| key <= table.last_key()).peekable();
            // Appending would leave ever more scraps if they were not rewritten with their neighbours.
            let is_scrap = table.bytes() < full_bytes / 8;
            if within.peek().is_some() || is_stale(&table) || is_scrap {
                fold.copy(merge([Box::new(within) as Writes, Box::new(table.writes())].into_iter()))?;
                piece_bytes += table.bytes();
            } else {
                fold.cut()?;
                fold.done.push(table.clone());
            }
            if piece_bytes >= TABLES_IN_A_PIECE * full_bytes && !ahead.is_empty() {
                fold.install_piece(&ahead)?;
                piece_bytes = 0;
            }
        }
        fold.copy(newer)?;
        fold.finish(runs.len())
    }

    fn copy(&mut self, writes: impl Iterator<Item = Result<InternalValue>>) -> Result<()> {
        for write in writes {
            let (write, before) = (write?, self.read_bytes);
            self.read_bytes += size_of_write(&write);
            // Below the oldest run, there is nothing left for a tombstone to hide.
            if self.base > 0 || !write.is_tombstone() {
                self.writer.write(write)?;
            }
            if self.read_bytes / STEP_BYTES > before / STEP_BYTES {
                self.writer.set_gentle((self.after_step)(self.read_bytes)?);
            }
        }
        Ok(())
    }

    fn cut(&mut self) -> Result<()> {
        let tables = self.writer.cut()?;
        self.written_bytes += tables.iter().map(|table| table.bytes()).sum::<u64>();
        self.done.extend(tables);
        Ok(())
    }

    fn install_piece(&mut self, ahead: &VecDeque<Arc<Table>>) -> Result<()> {
        self.cut()?;
        let run = self.done.iter().chain(ahead).cloned().collect();
        self.shared.install(|_, runs| runs[self.space as usize][self.base] = run)
    }

    fn finish(mut self, newer_runs: usize) -> Result<u64> {
        self.cut()?;
        let run = (!self.done.is_empty()).then(|| Run::from(self.done));
        let folded = self.base..=self.base + newer_runs;
        self.shared.install(|_, runs| drop(runs[self.space as usize].splice(folded, run)))?;
        Ok(self.written_bytes)
    }
}

/// The next of `writes`, for as long as their keys pass `test`. An error always does.
fn while_key(
    writes: &mut Peekable<impl Iterator<Item = Result<InternalValue>>>,
    test: impl Fn(&Slice) -> bool,
) -> impl Iterator<Item = Result<InternalValue>> {
    std::iter::from_fn(move || {
        writes.next_if(|write| write.as_ref().map_or(true, |write| test(&write.key.user_key)))
    })
}
