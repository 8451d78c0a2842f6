//! Loading items that fall due together and watching them go, in the same way for every product.

use std::net::SocketAddr;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::json;

use crate::client::Client;
use crate::clock::{Deadline, Timestamp};
use crate::generator::Keys;
use crate::markdown::{count, time};
use crate::table::Table;
use crate::valkey::Valkey;

/// Time enough to write a few thousand items, even while a server is compacting.
pub const SHORT_NOTICE: Duration = Duration::from_secs(3);

const POLL_INTERVAL: Duration = Duration::from_millis(5);
const STALL_TIMEOUT: Duration = Duration::from_secs(60);

/// A place where items expire.
pub trait Store {
    async fn write(&mut self, items: Range<u64>, deadline: Deadline) -> Result<()>;

    /// The number of items, including those that have expired but are not yet removed.
    async fn stored(&mut self) -> Result<u64>;
}

impl Store for Valkey {
    async fn write(&mut self, items: Range<u64>, deadline: Deadline) -> Result<()> {
        self.fill(Keys::all(items), deadline).await
    }

    async fn stored(&mut self) -> Result<u64> {
        self.size().await
    }
}

/// An ebbdb table with TTL enabled.
pub struct Ebbdb {
    pub table: Table,
    client: Client,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ExpiryStatus {
    pub stored_items: u64,
    pub removed_items: u64,
    pub lag_millis: u64,
}

impl Ebbdb {
    pub async fn create(address: SocketAddr, name: &str, partitions: u64) -> Result<Self> {
        let table = Table::new(address, name, partitions);
        table.create().await?;
        table.enable_ttl().await?;
        Ok(Self { table, client: Client::connect(address).await? })
    }

    pub async fn status(&mut self) -> Result<ExpiryStatus> {
        // Polling reuses a connection, but a server may have closed one that lay idle or was restarted.
        let request = json!({"TableName": self.table.name});
        let reply = match self.client.call("DescribeExpiry", request.clone()).await {
            Ok(reply) => reply,
            Err(_) => {
                self.client = Client::connect(self.table.address).await?;
                self.client.call("DescribeExpiry", request).await?
            }
        };
        Ok(serde_json::from_value(reply)?)
    }
}

impl Store for Ebbdb {
    async fn write(&mut self, items: Range<u64>, deadline: Deadline) -> Result<()> {
        self.table.fill(Keys::all(items), deadline).await
    }

    async fn stored(&mut self) -> Result<u64> {
        Ok(self.status().await?.stored_items)
    }
}

/// Items that share a deadline, in a store whose other items outlive them.
pub struct Cohort {
    pub due: u64,
    pub survivors: u64,
    pub deadline: Timestamp,
}

/// The times after a cohort's deadline at which its removal began and ended.
pub struct Removal {
    pub began: Duration,
    pub ended: Duration,
}

impl Cohort {
    /// Fills an empty store with the items `0..due`, which share a deadline, and a tenth as many survivors.
    pub async fn load(store: &mut impl Store, due: u64, margin: u32) -> Result<Self> {
        Self::load_after(due, store, due, margin).await
    }

    /// The same with no survivors.
    pub async fn load_alone(store: &mut impl Store, due: u64, margin: u32) -> Result<Self> {
        Self::load_after(0, store, due, margin).await
    }

    /// A tenth as many items from `first_pilot` on go first, because their loading time shows how far
    /// off the deadline must be. Those that the cohort does not overwrite survive.
    async fn load_after(first_pilot: u64, store: &mut impl Store, due: u64, margin: u32) -> Result<Self> {
        let pilots = first_pilot..first_pilot + (due / 10).next_multiple_of(100);
        let (began, survivors) = (Instant::now(), pilots.end.saturating_sub(due));
        store.write(pilots, Deadline::FAR_OFF).await?;
        let notice = began.elapsed() * 10 * margin + SHORT_NOTICE;
        eprintln!("  loading {} items that fall due in {}", count(due), time(notice));

        let cohort = Self { due, survivors, deadline: Timestamp::now() + notice };
        store.write(0..due, Deadline::At(cohort.deadline)).await?;
        ensure!(Timestamp::now() < cohort.deadline, "loading overran the deadline: raise --load-margin");
        cohort.confirm_stored(store).await?;
        Ok(cohort)
    }

    /// Checks that every item is in place before the deadline, without which a timing means nothing.
    pub async fn confirm_stored(&self, store: &mut impl Store) -> Result<()> {
        let (stored, written) = (store.stored().await?, self.due + self.survivors);
        ensure!(Timestamp::now() < self.deadline, "the items fell due before all of them were written");
        ensure!(stored == written, "{written} items were written, but {stored} are stored");
        Ok(())
    }

    /// Waits for the deadline, and then until only the survivors are left.
    pub async fn watch(&self, store: &mut impl Store) -> Result<Removal> {
        self.deadline.passed().await;
        let mut began = Duration::ZERO;
        let (mut stored, mut last_progress) = (self.due + self.survivors, Instant::now());
        loop {
            let asked = self.deadline.elapsed();
            let before = std::mem::replace(&mut stored, store.stored().await?);
            ensure!(
                stored >= self.survivors,
                "live items were removed: {stored} of {} are left",
                self.survivors
            );
            if stored == self.survivors {
                return Ok(Removal { began, ended: self.deadline.elapsed() });
            }
            if stored == self.due + self.survivors {
                began = asked;
            }
            if stored < before {
                last_progress = Instant::now();
            }
            let overdue = stored - self.survivors;
            ensure!(last_progress.elapsed() < STALL_TIMEOUT, "removal stalled with {overdue} items overdue");
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}
