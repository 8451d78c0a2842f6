//! Backups: of the whole database as a file, and of one table within the store.
//!
//! ```text
//! backup = frame(Head) (frame(Table) frame(Records)*)* frame(End)
//! ```
//!
//! A backup holds definitions and records, with their pins and modification times. Indexes, the
//! queue and the counters are built again when it is restored.

mod dump;
mod file;
mod frame;
mod load;
mod stored;

pub(crate) use dump::Dump;
pub use file::{BackupContents, TableContents};
pub(crate) use frame::Frame;
pub(crate) use load::Loader;
use serde::{Deserialize, Serialize};
pub(crate) use stored::{Backup, StoredFrames};

use crate::{AccessKey, Timestamp, api::StreamViewType, catalog::Table};

#[derive(Serialize, Deserialize)]
pub(crate) struct Head {
    pub format: u32,
    /// On the database's clock.
    pub taken_at: Timestamp,
    pub test_clock: bool,
    pub keys: Vec<AccessKey>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Definition {
    pub table: Table,
    pub stream_view_type: Option<StreamViewType>,
}

/// What a restored table remembers of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Restore {
    /// The ARNs of the backup and of its table, unless it came from a file.
    pub source: Option<(String, String)>,
    pub taken_at: Timestamp,
    /// Until it ends, the table can only be described.
    pub in_progress: bool,
    /// How many of the items were past their deadlines when they were restored.
    pub items_overdue: u64,
}
