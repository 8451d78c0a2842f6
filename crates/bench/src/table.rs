//! The tables that the benchmark fills, and the requests that its parts share.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::client::{Client, Refusal};
use crate::clock::{Deadline, wait_until};
use crate::generator::template::{MILLIS, PARTITION, POSITION, SECONDS, TEAM, TIER, noise};
use crate::generator::{CONNECTIONS, Expect, Generator, Keys, Request};

pub const ITEM_BYTES: usize = 300;
pub const ITEMS_PER_PARTITION: u64 = 20;
const FILL_BYTES: usize = 16 << 20;
pub const TEAM_INDEX: &str = "by_team";

/// What DynamoDB charges for an item whose payload is empty.
const OVERHEAD_BYTES: usize = 114;
const BATCH_ITEMS: usize = 25;
const CREATION_TIMEOUT: Duration = Duration::from_secs(30);

/// Parses a number of items, which must make whole batches and whole partitions.
pub fn parse_items(text: &str) -> Result<u64> {
    let items: u64 = text.parse()?;
    ensure!(items > 0 && items.is_multiple_of(100), "must be a multiple of 100");
    ensure!(items <= 50_000_000, "must be at most 50000000, so that keys keep their width");
    Ok(items)
}

pub fn partition_key() -> Value {
    json!({"S": format!("user#{PARTITION}")})
}

pub fn sort_key() -> Value {
    json!({"S": format!("session#{POSITION}")})
}

pub fn key() -> Value {
    json!({"pk": partition_key(), "sk": sort_key()})
}

pub fn team() -> Value {
    json!({"S": format!("team#{TEAM}")})
}

/// A value that changes with every write.
pub fn nonce() -> Value {
    json!({"S": noise(16)})
}

pub fn expires() -> Value {
    json!({"N": format!("{SECONDS}.{MILLIS}")})
}

pub fn item(bytes: usize) -> Value {
    json!({
        "pk": partition_key(),
        "sk": sort_key(),
        "team": team(),
        "tier": {"N": TIER},
        "nonce": nonce(),
        "visits": {"N": "1"},
        "active": {"BOOL": true},
        "expires": expires(),
        "payload": {"S": noise(bytes - OVERHEAD_BYTES)},
    })
}

#[derive(Clone)]
pub struct Table {
    pub address: SocketAddr,
    pub name: String,
    pub partitions: u64,
    pub item_bytes: usize,
    /// Whether it has two global indexes and a stream.
    pub indexed: bool,
}

impl Table {
    pub fn new(address: SocketAddr, name: &str, partitions: u64) -> Self {
        Self { address, name: name.to_owned(), partitions, item_bytes: ITEM_BYTES, indexed: false }
    }

    /// Creates the table and waits until it is active. Returns false if it was there already.
    pub async fn create(&self) -> Result<bool> {
        match self.call("CreateTable", self.definition()).await {
            Err(error) if Refusal::is(&error, "ResourceInUseException") => return Ok(false),
            result => result?,
        };
        let is_active = async || Ok(self.describe().await?["TableStatus"] == "ACTIVE");
        wait_until(&format!("{} is active", self.name), CREATION_TIMEOUT, is_active).await?;
        Ok(true)
    }

    fn definition(&self) -> Value {
        let string = |name| json!({"AttributeName": name, "AttributeType": "S"});
        let key = |name, role| json!({"AttributeName": name, "KeyType": role});
        let index = |name, attribute| {
            let projection = json!({"ProjectionType": "ALL"});
            json!({"IndexName": name, "KeySchema": [key(attribute, "HASH")], "Projection": projection})
        };
        let mut table = json!({
            "BillingMode": "PAY_PER_REQUEST",
            "AttributeDefinitions": [string("pk"), string("sk")],
            "KeySchema": [key("pk", "HASH"), key("sk", "RANGE")],
        });
        if self.indexed {
            table["AttributeDefinitions"] = json!(["pk", "sk", "team", "nonce"].map(string));
            table["GlobalSecondaryIndexes"] = json!([index(TEAM_INDEX, "team"), index("by_nonce", "nonce")]);
            table["StreamSpecification"] =
                json!({"StreamEnabled": true, "StreamViewType": "NEW_AND_OLD_IMAGES"});
        }
        table
    }

    pub async fn enable_ttl(&self) -> Result<()> {
        let body = json!({"TimeToLiveSpecification": {"Enabled": true, "AttributeName": "expires"}});
        self.call("UpdateTimeToLive", body).await.map(drop)
    }

    pub async fn describe(&self) -> Result<Value> {
        Ok(self.call("DescribeTable", json!({})).await?["Table"].clone())
    }

    pub async fn set_policy(&self, policy: Value) -> Result<()> {
        self.call("UpdateExpiryPolicy", json!({"ExpiryPolicy": policy, "Confirm": true})).await.map(drop)
    }

    /// Returns once an erasure pass, which covers every table, has ended.
    pub async fn erase(&self) -> Result<()> {
        Client::connect(self.address).await?.patient().call("Erase", json!({})).await.map(drop)
    }

    /// An iterator over the stream's first shard, from its start or from after a sequence number.
    pub async fn shard_iterator(&self, after: Option<&str>) -> Result<Value> {
        let stream = &self.describe().await?["LatestStreamArn"];
        let mut client = Client::connect(self.address).await?;
        let description = client.call("DescribeStream", json!({"StreamArn": stream})).await?;
        let shard =
            description.pointer("/StreamDescription/Shards/0/ShardId").context("the stream has no shard")?;
        let mut start = json!({"StreamArn": stream, "ShardId": shard, "ShardIteratorType": "TRIM_HORIZON"});
        if let Some(sequence_number) = after {
            start["ShardIteratorType"] = json!("AFTER_SEQUENCE_NUMBER");
            start["SequenceNumber"] = json!(sequence_number);
        }
        Ok(client.call("GetShardIterator", start).await?["ShardIterator"].take())
    }

    /// Makes one call that names this table.
    pub async fn call(&self, operation: &'static str, body: Value) -> Result<Value> {
        Client::connect(self.address).await?.call(operation, self.named_in(body)).await
    }

    /// Builds a request that names this table.
    pub fn request(&self, operation: &str, body: Value, expect: Expect) -> Request {
        Request::dynamodb(operation, &self.named_in(body), expect)
    }

    fn named_in(&self, mut body: Value) -> Value {
        body["TableName"] = json!(self.name);
        body
    }

    pub fn generator(&self, request: Request, keys: Keys) -> Generator {
        Generator::new(self.address, request, keys, self.partitions)
    }

    /// Writes each of the items once, as fast as possible.
    pub async fn fill(&self, keys: Keys, deadline: Deadline) -> Result<()> {
        // More large batches at once would be throttled.
        let connections = (FILL_BYTES / (BATCH_ITEMS * self.item_bytes)).clamp(1, CONNECTIONS);
        self.generator(self.batch_put(), keys)
            .connections(connections)
            .deadline(deadline)
            .exhaust()
            .await?
            .flawless()
            .map(drop)
    }

    pub fn get(&self, expect: Expect) -> Request {
        self.request("GetItem", json!({"Key": key()}), expect)
    }

    pub fn put(&self) -> Request {
        self.request("PutItem", json!({"Item": item(self.item_bytes)}), Expect::Success)
    }

    pub fn batch_put(&self) -> Request {
        let puts = vec![json!({"PutRequest": {"Item": item(self.item_bytes)}}); BATCH_ITEMS];
        let body = json!({"RequestItems": {&self.name: puts}});
        Request::dynamodb("BatchWriteItem", &body, Expect::NothingUnprocessed)
    }

    /// Reads the first items of a partition.
    pub fn query(&self, limit: usize) -> Request {
        let body = json!({
            "KeyConditionExpression": "pk = :pk",
            "ExpressionAttributeValues": {":pk": partition_key()},
            "Limit": limit,
        });
        self.request("Query", body, Expect::Items(limit))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn item_has_the_stated_size_by_dynamodb_rules() {
        let size = |(name, value): (&String, &Value)| {
            let value_bytes = match (value["S"].as_str(), value["N"].as_str()) {
                (Some(string), _) => string.len(),
                (_, Some(number)) => number.replace('.', "").len().div_ceil(2) + 1,
                _ => 1,
            };
            name.len() + value_bytes
        };
        assert_eq!(item(ITEM_BYTES).as_object().unwrap().iter().map(size).sum::<usize>(), ITEM_BYTES);
    }
}
