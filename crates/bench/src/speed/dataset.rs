//! The tables that the workloads share. Slow servers take long to seed, so each is seeded once.

use std::net::SocketAddr;

use anyhow::Result;
use serde_json::json;

use crate::client::{Refusal, UNKNOWN_OPERATION};
use crate::clock::Deadline;
use crate::generator::Keys;
use crate::table::{ITEM_BYTES, ITEMS_PER_PARTITION, Table};

pub const INDEXED_ITEMS: u64 = 5_000;
pub const LARGE_ITEMS: u64 = 500;
const LISTS: u64 = 10;
const LIST_ITEMS: u64 = 10_000;

#[derive(Clone, Copy)]
pub enum Dataset {
    Plain,
    Indexed,
    Large,
    FullLists,
}

impl Dataset {
    /// Returns the table and its number of items, after seeding it unless it exists.
    pub async fn prepare(self, address: SocketAddr, plain_items: u64) -> Result<(Table, u64)> {
        let (kind, items, item_bytes) = match self {
            Self::Plain => ("plain", plain_items, ITEM_BYTES),
            Self::Indexed => ("indexed", INDEXED_ITEMS, ITEM_BYTES),
            Self::Large => ("large", LARGE_ITEMS, 100_000),
            Self::FullLists => ("lists", LISTS * LIST_ITEMS, ITEM_BYTES),
        };
        let is_lists = matches!(self, Self::FullLists);
        let table = Table {
            address,
            // With the size in the name, a later run reuses only a table that suits it.
            name: format!("ebbdb_bench_{kind}_{items}"),
            partitions: if is_lists { LISTS } else { items / ITEMS_PER_PARTITION },
            item_bytes,
            indexed: matches!(self, Self::Indexed),
        };
        let is_new = table.create().await?;
        if is_lists {
            table.set_policy(json!({"MaxItemsPerPartition": LIST_ITEMS})).await?;
        }
        if is_new {
            eprintln!("  seeding {}", table.name);
            match table.enable_ttl().await {
                Err(error) if Refusal::is(&error, UNKNOWN_OPERATION) => eprintln!("  this server has no TTL"),
                result => result?,
            }
            table.fill(Keys::all(0..items), Deadline::FAR_OFF).await?;
        }
        Ok((table, items))
    }
}
