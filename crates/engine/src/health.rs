//! Whether the database is keeping its promises, for a health check. Nothing here names a table.

use std::time::Duration;

use crate::{Database, Error, Result, Timestamp, cluster::check_time};

/// No sync on a working disk takes this long.
const STALL: Duration = Duration::from_secs(30);
/// A backlog is worth a warning once it is this old.
const LAG: Duration = Duration::from_secs(60);

impl Database {
    /// Fails if writes have stopped or stalled, damage has been met, an erasure is overdue, or a node
    /// is out of touch with its cluster or its time.
    pub fn health(&self) -> Result<()> {
        let shared = &self.shared;
        if let Some(failure) = shared.failure.get().or(shared.damage.get()) {
            return Err(failure.clone());
        }
        if let Some(cluster) = &shared.cluster {
            check_time(&**cluster, &shared.clock)?;
            shared.progress.setback.load().as_deref().cloned().map_or(Ok(()), Err)?;
        }
        shared.files.as_ref().map_or(Ok(()), |files| files.health())?;
        if let Some(stuck) =
            shared.progress.stuck_for(shared.clock.monotonic()).filter(|stuck| *stuck > STALL)
        {
            return Err(Error::Stalled(stuck.as_secs()));
        }
        // Data from before erasure was recorded owes it since the epoch, which is no deadline.
        let through = self.erased_through().filter(|through| *through > Timestamp::EPOCH);
        match through.map(|through| through + shared.options.erase_within) {
            Some(due) if due < shared.clock.wall() => Err(Error::ErasureOverdue(due)),
            _ => Ok(()),
        }
    }

    /// What an operator should know, though it is no failure. A restart would cure none of it, and
    /// would accept a leap of the clock unexamined.
    pub fn warnings(&self) -> Vec<String> {
        let published = self.shared.published.load();
        let now = self.shared.clock.now(published.latest);
        let held = published.catalog.tables().filter(|table| table.expiry.rules.held).count();
        let lag = now
            .trusted
            .since(self.shared.progress.next_removal.load().as_deref().copied().unwrap_or(Timestamp::NEVER));
        let warnings = [
            (now.at > now.trusted).then(|| {
                format!(
                    "the system clock leapt from {} to {}: items are hidden by it, but none is removed until it \
                     has stood for ten minutes or `ebbdb clock accept` is run",
                    now.trusted, now.at
                )
            }),
            self.shared.clock.is_waiting_for().map(|until| {
                format!("the system clock is behind: nothing expires until it reaches {until}")
            }),
            (held > 0).then(|| {
                format!("expiry is held after a restore, in {held} of the tables: see `ebbdb expiry resume`")
            }),
            (lag > LAG).then(|| format!("removal is {} s behind", lag.as_secs())),
        ];
        warnings.into_iter().flatten().collect()
    }
}
