//! Valkey's counterpart of a table: strings of an item's size, with a deadline each.

use std::net::SocketAddr;

use anyhow::Result;

use crate::client::Refusal;
use crate::clock::Deadline;
use crate::generator::template::{MILLIS, PARTITION, SECONDS, noise};
use crate::generator::{Expect, Generator, Keys, Request};
use crate::table::ITEM_BYTES;
use crate::wire::{self, Connection, Protocol};

pub struct Valkey {
    address: SocketAddr,
    connection: Connection,
}

impl Valkey {
    pub async fn connect(address: SocketAddr) -> Result<Self> {
        Ok(Self { address, connection: Connection::open(address, Protocol::Resp).await? })
    }

    pub fn gets(&self, keys: Keys) -> Generator {
        self.generator(Request::valkey(&["GET", &key()], Expect::MinBytes(ITEM_BYTES)), keys)
    }

    pub fn sets(&self, keys: Keys) -> Generator {
        let words = ["SET", &key(), &noise(ITEM_BYTES), "PXAT", &format!("{SECONDS}{MILLIS}")];
        self.generator(Request::valkey(&words, Expect::Success), keys)
    }

    fn generator(&self, request: Request, keys: Keys) -> Generator {
        // There is no sort key, so every item is a partition of its own.
        Generator::new(self.address, request, keys, u64::MAX)
    }

    pub async fn fill(&self, keys: Keys, deadline: Deadline) -> Result<()> {
        self.sets(keys).deadline(deadline).exhaust().await?.flawless().map(drop)
    }

    /// The number of keys, expired ones included.
    pub async fn size(&mut self) -> Result<u64> {
        let reply = self.connection.exchange(&wire::resp_request(&["DBSIZE"])).await?;
        Refusal::check(&reply)?;
        Ok(str::from_utf8(reply.body)?.parse()?)
    }
}

fn key() -> String {
    format!("user#{PARTITION}")
}
