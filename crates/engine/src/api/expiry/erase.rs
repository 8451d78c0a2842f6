//! Erase, and how far erasure has come.

use crate::{Database, Result, Timestamp, api::NoParameters};

replies! {
    pub struct EraseOutput {
        pub erased_through_millis: Option<Timestamp>,
    }
}

impl Database {
    /// Removes what is due, and returns when nothing removed, deleted or replaced is left in any file.
    pub async fn erase(&self, _: NoParameters) -> Result<EraseOutput> {
        self.settle().await?;
        self.committer.erase().await?;
        Ok(EraseOutput { erased_through_millis: self.erased_through() })
    }

    /// The real time before which all that was removed has left the store's files. `None` if the
    /// store has no files of its own.
    pub fn erased_through(&self) -> Option<Timestamp> {
        // Read first, so that it is not later than a debt which is published in between.
        let now = self.shared.clock.wall();
        self.shared.files.as_ref().map(|_| self.shared.published.load().unerased_since.unwrap_or(now))
    }
}
