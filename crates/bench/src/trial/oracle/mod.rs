//! A workload that remembers every answer, and an audit of what survived it.
//!
//! The audit finds an acknowledged write that is lost, an item that is back after it was deleted or
//! had expired, half a transaction, and an expiry without exactly one service `REMOVE`.

mod audit;
mod ledger;
mod schema;
mod writer;

use std::cell::{Cell, RefCell};
use std::net::SocketAddr;
use std::ops::Range;

use anyhow::{Error, Result};
use fastrand::Rng;
use futures_util::future::try_join_all;
use serde::Deserialize;
use serde_json::Value;

use self::ledger::{Key, Ledger, Version};
use self::schema::Schema;
use super::Counts;
use crate::client::Refusal;
use crate::table::Table;

const WRITERS: u64 = 8;
const KEYS_PER_WRITER: u64 = 500;
/// With the keys of one more writer, which `try_write` uses.
const KEYS: Range<Key> = 0..(WRITERS + 1) * KEYS_PER_WRITER;

pub struct Oracle {
    table: Table,
    padding_bytes: usize,
    ledger: RefCell<Ledger>,
    schema: Schema,
    last_version: Cell<Version>,
    /// The number of the last request that the writers may send.
    final_version: Cell<Version>,
    /// The sequence numbers of the stream records that have been audited.
    audited: Vec<String>,
    counts: RefCell<Counts>,
}

impl Oracle {
    /// Its items have up to `padding_bytes` of filler.
    pub fn new(address: SocketAddr, padding_bytes: usize) -> Self {
        Self {
            table: Table::new(address, "ledger", 1),
            padding_bytes,
            ledger: RefCell::default(),
            schema: Schema::default(),
            last_version: Cell::new(0),
            final_version: Cell::new(0),
            audited: Vec::new(),
            counts: RefCell::default(),
        }
    }

    /// Writes, reads and changes the schema until each connection has failed, or until about `writes`
    /// have been sent. Returns those failures; an error is a broken promise.
    pub async fn work(&self, rng: &mut Rng, writes: u64) -> Result<Vec<Error>> {
        self.final_version.set(self.last_version.get().saturating_add(writes));
        let writers: Vec<_> = (0..WRITERS).map(|writer| self.write_and_read(writer, rng.fork())).collect();
        let (mut failures, schema) = tokio::join!(try_join_all(writers), self.change_schema(rng.fork()));
        if let Ok(failures) = &mut failures {
            failures.push(schema.err());
        }
        let failures: Vec<_> = failures?.into_iter().flatten().collect();
        // The workload is valid, so only a fault of the server's own can be a reason to refuse it.
        let is_fault = |error: &Error| {
            ["InternalServerError", "ServiceUnavailable"].iter().any(|it| Refusal::is(error, it))
        };
        let is_unfair = |error: &&Error| error.is::<Refusal>() && !is_fault(error);
        match failures.iter().find(is_unfair) {
            Some(error) => anyhow::bail!("a valid request was refused: {error:#}"),
            None => Ok(failures),
        }
    }

    /// Makes [`Self::work`] return once the requests under way are answered.
    #[cfg(feature = "mongodb")]
    pub fn stop(&self) {
        self.final_version.set(0);
    }

    fn has_work(&self) -> bool {
        self.last_version.get() < self.final_version.get()
    }

    fn count(&self, what: &str) {
        self.counts.borrow_mut().note(what);
    }

    pub fn into_counts(self) -> Counts {
        self.counts.into_inner()
    }
}

/// The value of a Number attribute, if the item is there.
fn number(item: &Value, attribute: &str) -> Result<Option<u64>> {
    if item.is_null() { Ok(None) } else { Ok(Some(<&str>::deserialize(&item[attribute]["N"])?.parse()?)) }
}
