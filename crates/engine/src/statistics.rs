//! Figures about the whole database, for a metrics page.

use ebbdb_model::key::KeyRange;
use ebbdb_store::Space;
use futures::{StreamExt, TryStreamExt, future::ready};

use crate::{Database, Grant, Result, Timestamp, access::shows, api::ExpiryDescription, layout};

/// A backlog is counted entry by entry, so only this far.
const MAX_BACKLOG: usize = 100_000;

#[derive(Clone, Debug, Default)]
pub struct Statistics {
    pub tables: Vec<TableStatistics>,
    pub queued_writes: usize,
    /// `None` if the store has no files of its own, as is `erased_through`.
    pub disk_bytes: Option<u64>,
    pub erased_through: Option<Timestamp>,
}

#[derive(Clone, Debug)]
pub struct TableStatistics {
    pub name: String,
    pub stored_bytes: u64,
    /// The items that the reaper is due to look at, counted up to 100,000.
    pub backlog: u64,
    pub expiry: ExpiryDescription,
}

impl Database {
    /// With the tables that `grant` covers, or all.
    pub async fn statistics(&self, grant: Option<&Grant>) -> Result<Statistics> {
        let (view, mut tables) = (self.view().await?, Vec::new());
        for table in view.catalog().tables().filter(|table| shows(grant, &table.name)) {
            let tally = view.tally(table).await?;
            let end = layout::queue_key(&table.id.prefix(), view.now.trusted.next());
            let backlog = match tally.queue_head.clone().filter(|start| *start < end) {
                Some(start) => {
                    let due = view.entries(Space::Queue, &KeyRange { start, end }).take(MAX_BACKLOG);
                    due.try_fold(0, |count, _| ready(Ok(count + 1))).await?
                }
                None => 0,
            };
            let expiry = self.expiry_description(table, &tally, view.now);
            tables.push(TableStatistics {
                name: table.name.clone(),
                stored_bytes: tally.stored.bytes,
                backlog,
                expiry,
            });
        }
        Ok(Statistics {
            tables,
            queued_writes: self.shared.progress.queued(),
            disk_bytes: self.shared.files.as_ref().map(|files| files.bytes()),
            erased_through: self.erased_through(),
        })
    }
}
