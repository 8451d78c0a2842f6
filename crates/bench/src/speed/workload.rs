//! The workloads: what each sends, to which table, and how fast ebbdb aims to be at it.

use std::fmt;

use anyhow::Result;
use clap::ValueEnum;
use serde_json::{Value, json};

use super::dataset::Dataset;
use crate::generator::template::{TEAM_SIZE, Template};
use crate::generator::{Expect, Keys, Request};
use crate::server::Product;
use crate::table::{self, ITEMS_PER_PARTITION, TEAM_INDEX, Table};
use crate::wire::{self, Protocol};

const TRANSACTION_ITEMS: usize = 4;
const STREAM_RECORDS: usize = 100;

/// They run in this order. Reads come first, while every server's tables hold the same items.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Workload {
    /// GetItem
    Get,
    /// GetItem, one connection
    GetSerial,
    /// Query, 20 items
    Query,
    /// Scan of 100 items, filtered to 10
    Scan,
    /// TransactGetItems, 4 items
    TransactGet,
    /// PartiQL SELECT by key
    PartiqlSelect,
    /// Global index Query, 20 items
    IndexQuery,
    /// GetRecords, 100 records
    GetRecords,
    /// GetItem, 100 KB
    GetLarge,
    /// PutItem
    Put,
    /// PutItem, one connection
    PutSerial,
    /// UpdateItem of TTL and counter
    Update,
    /// UpdateItem, one hot key
    UpdateHot,
    /// BatchWriteItem, 25 items
    BatchWrite,
    /// TransactWriteItems, 4 items
    TransactWrite,
    /// PartiQL UPDATE by key
    PartiqlUpdate,
    /// PutItem, two indexes and a stream
    PutIndexed,
    /// PutItem, 100 KB
    PutLarge,
    /// PutItem, appending to a full list of 10,000
    Append,
    /// GetItem, signature verified
    GetSigned,
    /// PutItem, signature verified
    PutSigned,
}

/// Shows the title above, which is also the workload's line in `--help`.
impl fmt::Display for Workload {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let title = self.to_possible_value().and_then(|value| value.get_help().cloned());
        title.unwrap_or_default().fmt(formatter)
    }
}

/// ebbdb aims for `times` the speed of the fastest of `peers`.
pub struct Target {
    pub times: f64,
    pub peers: &'static [Product],
}

impl Workload {
    pub fn target(self) -> Target {
        let times = match self {
            Self::Get => 3.0,
            Self::Query => 4.0,
            Self::Put => 10.0,
            Self::Update => 8.0,
            Self::BatchWrite => 15.0,
            _ => return Target { times: 2.0, peers: &[Product::Dynoxide, Product::Dynalite] },
        };
        Target { times, peers: &[Product::Dynoxide] }
    }

    pub fn dataset(self) -> Dataset {
        match self {
            Self::IndexQuery | Self::GetRecords | Self::PutIndexed => Dataset::Indexed,
            Self::GetLarge | Self::PutLarge => Dataset::Large,
            Self::Append => Dataset::FullLists,
            _ => Dataset::Plain,
        }
    }

    /// What it names in a table that was seeded with `items`.
    pub fn keys(self, items: u64) -> Keys {
        match self {
            Self::UpdateHot => Keys::RandomBelow(1),
            Self::Append => Keys::all(items..u64::MAX),
            _ => Keys::RandomBelow(items),
        }
    }

    pub fn is_serial(self) -> bool {
        matches!(self, Self::GetSerial | Self::PutSerial)
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::GetSigned | Self::PutSigned)
    }

    pub fn needs_stream(self) -> bool {
        matches!(self, Self::GetRecords | Self::PutIndexed)
    }

    pub async fn request(self, table: &Table) -> Result<Request> {
        Ok(match self {
            Self::Get | Self::GetSerial | Self::GetSigned => table.get(Expect::Items(1)),
            Self::GetLarge => table.get(Expect::MinBytes(table.item_bytes)),
            Self::Query => table.query(ITEMS_PER_PARTITION as usize),
            Self::Scan => filtered_scan(table),
            Self::TransactGet => {
                let get = json!({"Get": {"TableName": table.name, "Key": table::key()}});
                transaction("TransactGetItems", get, Expect::Items(TRANSACTION_ITEMS))
            }
            Self::PartiqlSelect => {
                by_key(&format!(r#"SELECT * FROM "{}""#, table.name), &[], Expect::Items(1))
            }
            Self::IndexQuery => index_query(table),
            Self::GetRecords => oldest_records(table).await?,
            Self::Put
            | Self::PutSerial
            | Self::PutIndexed
            | Self::PutLarge
            | Self::Append
            | Self::PutSigned => table.put(),
            Self::Update | Self::UpdateHot => renewal(table),
            Self::BatchWrite => table.batch_put(),
            Self::TransactWrite => {
                let put = json!({"Put": {"TableName": table.name, "Item": table::item(table.item_bytes)}});
                transaction("TransactWriteItems", put, Expect::Success)
            }
            Self::PartiqlUpdate => by_key(
                &format!(r#"UPDATE "{}" SET nonce = ?"#, table.name),
                &[table::nonce()],
                Expect::Success,
            ),
        })
    }
}

fn filtered_scan(table: &Table) -> Request {
    let body = json!({
        "FilterExpression": "tier = :tier",
        "ExpressionAttributeValues": {":tier": {"N": "3"}},
        "Limit": 100,
    });
    table.request("Scan", body, Expect::Items(10))
}

fn index_query(table: &Table) -> Request {
    let body = json!({
        "IndexName": TEAM_INDEX,
        "KeyConditionExpression": "team = :team",
        "ExpressionAttributeValues": {":team": table::team()},
    });
    table.request("Query", body, Expect::Items(TEAM_SIZE as usize))
}

fn renewal(table: &Table) -> Request {
    let body = json!({
        "Key": table::key(),
        "UpdateExpression": "SET expires = :expires ADD visits :one",
        "ExpressionAttributeValues": {":expires": table::expires(), ":one": {"N": "1"}},
    });
    table.request("UpdateItem", body, Expect::Success)
}

fn transaction(operation: &str, action: Value, expect: Expect) -> Request {
    Request::dynamodb(operation, &json!({"TransactItems": vec![action; TRANSACTION_ITEMS]}), expect)
}

/// A PartiQL statement on one item.
fn by_key(statement: &str, parameters: &[Value], expect: Expect) -> Request {
    let parameters = [parameters, &[table::partition_key(), table::sort_key()]].concat();
    let body = json!({"Statement": format!("{statement} WHERE pk = ? AND sk = ?"), "Parameters": parameters});
    Request::dynamodb("ExecuteStatement", &body, expect)
}

/// Reads the start of the first shard. Its records are the seeding's inserts, with one image each.
async fn oldest_records(table: &Table) -> Result<Request> {
    let body = json!({"ShardIterator": table.shard_iterator(None).await?, "Limit": STREAM_RECORDS});
    let template = Template::verbatim(wire::dynamodb_request("GetRecords", &body));
    Ok(Request { protocol: Protocol::Http, template, expect: Expect::Items(STREAM_RECORDS) })
}
