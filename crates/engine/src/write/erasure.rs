//! When to erase. What is deleted or replaced stays in the store's files until a pass rewrites them.
//!
//! The first such commit opens a debt, which is stored with it and so outlives a restart. A pass
//! starts when half of the time allowed has gone by. With no debt, nothing happens at all.

use std::time::Duration;

use ebbdb_store::{Batch, Snapshot, Space};
use serde::{Deserialize, Serialize};

use crate::{
    Result, Timestamp,
    layout::{self, Id, Section},
};

/// How long to wait after a pass has failed.
const RETRY: Duration = Duration::from_secs(60);

/// What a commit has made stale. Every pass takes in the metadata, which holds cursors over keys.
#[derive(Clone, Copy)]
pub(super) enum Stale {
    Metadata,
    Items,
    Log,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Debt {
    /// On the wall clock, even under a test clock.
    since: Timestamp,
    items: bool,
    log: bool,
}

fn merged(a: Option<Debt>, b: Option<Debt>) -> Option<Debt> {
    a.into_iter().chain(b).reduce(|a, b| Debt {
        since: a.since.min(b.since),
        items: a.items || b.items,
        log: a.log || b.log,
    })
}

/// All that is unerased. After a restart, a pass that was under way counts for nothing.
#[derive(Serialize, Deserialize)]
struct Stored(Option<Debt>);

impl Section for Stored {
    const TAG: u8 = b'e';
}

pub(super) struct Erasure {
    owed: Option<Debt>,
    /// What the pass that is under way will pay.
    paying: Option<Debt>,
    stored: Option<Stored>,
    not_before: Timestamp,
}

impl Erasure {
    pub async fn load(snapshot: &dyn Snapshot, is_new: bool) -> Result<Self> {
        let stored: Option<Stored> = layout::load(snapshot, Id::SYSTEM).await?;
        // Format 1 kept no record, so anything may be stale.
        let unrecorded = (!is_new).then_some(Debt { since: Timestamp::EPOCH, items: true, log: true });
        let owed = stored.as_ref().map_or(unrecorded, |stored| stored.0);
        Ok(Self { owed, paying: None, stored, not_before: Timestamp::EPOCH })
    }

    pub fn owe(&mut self, stale: Stale, since: Timestamp) {
        let debt = Debt { since, items: matches!(stale, Stale::Items), log: matches!(stale, Stale::Log) };
        self.owed = merged(self.owed, Some(debt));
    }

    /// Nothing that went stale before this is left in any file.
    pub fn unerased_since(&self) -> Option<Timestamp> {
        merged(self.owed, self.paying).map(|debt| debt.since)
    }

    pub fn is_under_way(&self) -> bool {
        self.paying.is_some()
    }

    /// When the next pass should start.
    pub fn due(&self, within: Duration) -> Timestamp {
        let owed = self.owed.filter(|_| !self.is_under_way());
        owed.map_or(Timestamp::NEVER, |debt| (debt.since + within / 2).max(self.not_before))
    }

    /// The spaces to erase, if anything is owed. All of it must have been committed.
    pub fn begin(&mut self) -> Option<Vec<Space>> {
        let debt = *self.paying.insert(self.owed.take()?);
        let is_stale = |space: &Space| match space {
            Space::Meta => true,
            Space::Data | Space::Queue => debt.items,
            Space::Log => debt.log,
        };
        Some(Space::ALL.into_iter().filter(is_stale).collect())
    }

    pub fn end(&mut self, succeeded: bool, now: Timestamp) {
        let debt = self.paying.take();
        if !succeeded {
            (self.owed, self.not_before) = (merged(self.owed, debt), now + RETRY);
        }
    }

    pub fn flush(&mut self, batch: &mut Batch) {
        let debt = merged(self.owed, self.paying);
        if self.stored.as_ref().is_none_or(|stored| stored.0 != debt) {
            self.stored.insert(Stored(debt)).save(Id::SYSTEM, batch);
        }
    }
}
