//! A backup of one table that is kept in the store, with each frame under a key of its own.

use std::sync::Arc;

use ebbdb_store::{Snapshot, Space};
use serde::{Deserialize, Serialize};

use super::{
    Definition, Frame,
    frame::{Chain, damaged},
};
use crate::{
    Result, Timestamp,
    layout::{self, Id, Section},
    tally::Count,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Backup {
    pub id: Id,
    pub name: String,
    pub taken_at: Timestamp,
    pub source: Definition,
    /// What the table held, expired items included.
    pub stored: Count,
    /// Of all its frames, once they are written.
    pub size_bytes: Option<u64>,
}

impl Section for Backup {
    const TAG: u8 = b'b';
}

pub(crate) struct StoredFrames {
    snapshot: Arc<dyn Snapshot>,
    backup: Id,
    position: u64,
    chain: Chain,
}

impl StoredFrames {
    pub fn new(snapshot: Arc<dyn Snapshot>, backup: Id) -> Self {
        Self { snapshot, backup, position: 0, chain: Chain::default() }
    }

    /// The payload of the next frame of records, or `None` at the end.
    pub async fn next_records(&mut self) -> Result<Option<Vec<u8>>> {
        loop {
            let stored = self.snapshot.get(Space::Log, &layout::log_key(self.backup, self.position)).await?;
            self.position += 1;
            match self.chain.read(&mut &stored.ok_or_else(|| damaged("a part of it is missing"))?[..])? {
                Frame::Head(_) | Frame::Table(_) => {}
                Frame::Records(payload) => return Ok(Some(payload)),
                Frame::End => return Ok(None),
            }
        }
    }
}
