//! Puts, updates, deletes, transactions and reads, each entered in the ledger.

use std::time::Duration;

use anyhow::{Error, Result};
use fastrand::Rng;
use serde_json::{Value, json};

use super::ledger::{Key, Life, Version, Write};
use super::{KEYS_PER_WRITER, Oracle, WRITERS, number};
use crate::client::Client;
use crate::clock::{Deadline, Timestamp};

const LONGEST_SHORT_LIFE_MILLIS: u64 = 2_000;
const TRANSACTION_ITEMS: u64 = 4;

impl Oracle {
    /// Returns the failure that stopped it, if one did.
    pub(super) async fn write_and_read(&self, writer: u64, mut rng: Rng) -> Result<Option<Error>> {
        let mut client = match Client::connect(self.table.address).await {
            Ok(client) => client,
            Err(failure) => return Ok(Some(failure)),
        };
        while self.has_work() {
            let (key, asked) = (own_key(writer, rng.u64(..KEYS_PER_WRITER)), Timestamp::now());
            let get = json!({"TableName": self.table.name, "Key": {"id": n(key)}, "ConsistentRead": true});
            let found = match client.call("GetItem", get).await {
                Ok(reply) => number(&reply["Item"], "version")?,
                Err(failure) => return Ok(Some(failure)),
            };
            if self.ledger.borrow_mut().read(key, found, asked, Timestamp::now())? {
                self.count("Reads that missed an expired item");
            }
            if let Err(failure) = self.write(&mut client, writer, &mut rng).await {
                return Ok(Some(failure));
            }
        }
        Ok(None)
    }

    /// Sends one write, at most once between audits.
    pub async fn try_write(&self, rng: &mut Rng) -> Result<()> {
        self.write(&mut Client::connect(self.table.address).await?, WRITERS, rng).await
    }

    async fn write(&self, client: &mut Client, writer: u64, rng: &mut Rng) -> Result<()> {
        let version = self.last_version.get() + 1;
        self.last_version.set(version);
        let (first, items) =
            (rng.u64(..KEYS_PER_WRITER), if rng.u8(..5) == 0 { TRANSACTION_ITEMS } else { 1 });
        let actions: Vec<_> =
            (first..first + items).map(|nth| self.action(own_key(writer, nth), version, rng)).collect();
        let (operation, body) = match &actions[..] {
            [only] => (only.operation, only.body.clone()),
            all => {
                let members = all.iter().map(|it| json!({it.operation.trim_end_matches("Item"): it.body}));
                ("TransactWriteItems", json!({"TransactItems": members.collect::<Value>()}))
            }
        };

        let sent = Timestamp::now();
        let reply = client.call(operation, body).await;
        let (ended, acknowledged) = (Timestamp::now(), reply.is_ok());
        for Action { key, life, .. } in actions {
            self.ledger.borrow_mut().wrote(key, Write { version, life, sent, ended, acknowledged });
        }
        self.count(&if acknowledged {
            format!("Acknowledged: {operation}")
        } else {
            "Writes in doubt".into()
        });
        reply.map(drop)
    }

    fn action(&self, key: Key, version: Version, rng: &mut Rng) -> Action {
        let life = random_life(rng);
        let (ttl_name, ttl) = match life {
            Life::Pinned => ("ebb:ttl_ms", json!({"S": "never"})),
            Life::Own(deadline) => ("ebb:expires_at_ms", n(deadline.0)),
            Life::Ruled(deadline) => ("expires", json!({"N": format!("{}e-3", deadline.0)})),
        };
        let (operation, life, mut body) = match rng.u8(..6) {
            0 => ("DeleteItem", None, json!({"Key": {"id": n(key)}})),
            1 | 2 => {
                // An update keeps the item's own TTL unless it is told otherwise.
                let clearing = if matches!(life, Life::Ruled(_)) { " REMOVE #own" } else { "" };
                let mut body = json!({
                    "Key": {"id": n(key)},
                    "UpdateExpression": format!("SET version = :version, #ttl = :ttl{clearing}"),
                    "ExpressionAttributeNames": {"#ttl": ttl_name},
                    "ExpressionAttributeValues": {":version": n(version), ":ttl": ttl},
                });
                if !clearing.is_empty() {
                    body["ExpressionAttributeNames"]["#own"] = json!("ebb:ttl_ms");
                }
                ("UpdateItem", Some(life), body)
            }
            _ => {
                let padding = json!({"S": "x".repeat(rng.usize(..=self.padding_bytes))});
                let item = json!({"id": n(key), "version": n(version), ttl_name: ttl, "padding": padding});
                ("PutItem", Some(life), json!({"Item": item}))
            }
        };
        body["TableName"] = json!(self.table.name);
        Action { key, life, operation, body }
    }
}

/// A write of one item, which can be sent alone or in a transaction.
struct Action {
    key: Key,
    life: Option<Life>,
    operation: &'static str,
    body: Value,
}

fn own_key(writer: u64, nth: u64) -> Key {
    writer * KEYS_PER_WRITER + nth % KEYS_PER_WRITER
}

fn random_life(rng: &mut Rng) -> Life {
    let soon = Timestamp::now() + Duration::from_millis(rng.u64(..LONGEST_SHORT_LIFE_MILLIS));
    match rng.u8(..6) {
        0 | 1 => Life::Pinned,
        2 => Life::Own(soon),
        3 => Life::Ruled(soon),
        _ => Life::Ruled(Deadline::FAR_OFF.resolve()),
    }
}

fn n(number: u64) -> Value {
    json!({"N": number.to_string()})
}
