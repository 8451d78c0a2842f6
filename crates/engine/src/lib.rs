//! ebbdb as a library: DynamoDB's operations with exact expiry, without HTTP.
//!
//! A [`Database`] has one method for each operation. The futures need no particular runtime.
//!
//! ```
//! use ebbdb_engine::{Database, Item, Options, api::*};
//!
//! # futures::executor::block_on(async {
//! let db = Database::in_memory(Options { test_clock: Some(Default::default()), ..Options::default() })?;
//! db.create_table(CreateTable::with_string_key("locks", "name")).await?;
//!
//! let key = Item::from([("name", "nightly".into())]);
//! let lock = key.merged(&Item::from([("ebb:ttl_ms", 5000.into())]));
//! db.put_item(PutItem { table_name: "locks".into(), item: Some(lock), ..Default::default() }).await?;
//!
//! let get = GetItem { table_name: "locks".into(), key: Some(key), ..Default::default() };
//! assert!(db.get_item(get.clone()).await?.item.is_some());
//! db.set_clock(SetClock { advance_millis: Some(5001), ..Default::default() }).await?;
//! assert!(db.get_item(get).await?.item.is_none());
//! # Ok::<(), ebbdb_engine::Error>(()) }).unwrap();
//! ```

mod access;
pub mod api;
mod background;
mod backup;
mod catalog;
mod check;
mod clock;
mod cluster;
mod database;
mod error;
mod expiry;
mod health;
mod index;
mod layout;
mod list;
mod read;
mod record;
mod statistics;
mod stream;
mod tally;
mod time;
mod write;

pub use access::{AccessKey, Grant, Role};
pub use backup::{BackupContents, TableContents};
pub use check::CheckReport;
pub use clock::{SystemTimeSource, TestClock, TimeSource};
pub use database::{Database, Options};
pub use ebbdb_model::{Invalid, Item, Kind, Value, ValueRef};
#[cfg(feature = "mongodb")]
pub use ebbdb_store::MongoStore;
pub use error::{Error, Result};
pub use expiry::{ExpiredReads, ExpiryPolicy, PolicyChange, Removal, Rule, Suspect, WhenFull, read_ttl};
pub use layout::FORMAT_VERSION;
pub use statistics::{Statistics, TableStatistics};
pub use time::Timestamp;
