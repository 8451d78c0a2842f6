//! A table as the server describes it at one moment.

use anyhow::{Context, Result};
use ebbdb_engine::Timestamp;
use ebbdb_model::{
    Kind,
    key::{KeyAttribute, KeySchema},
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::client::Client;

pub struct Table {
    pub name: String,
    pub key: KeySchema,
    /// The key attributes of the table and of its indexes.
    pub declared: Vec<KeyAttribute>,
    pub ttl_attribute: Option<String>,
    pub has_max_age: bool,
    pub is_capped: bool,
    /// Reads return items that are past their deadlines: under `SHOW`, or while expiry is held.
    pub shows_overdue: bool,
    pub stored_items: u64,
    pub evicted_items: u64,
    /// By the server's clock, which may be a test clock.
    pub now: Timestamp,
}

impl Table {
    pub fn describe(client: &Client, name: &str) -> Result<Self> {
        let request = json!({ "TableName": name }).to_string();
        let ask = |operation| -> Result<Value> {
            Ok(serde_json::from_slice(&client.call_patiently(operation, request.as_bytes())?)?)
        };
        let (table, ttl, expiry) =
            (ask("DescribeTable")?, ask("DescribeTimeToLive")?, ask("DescribeExpiry")?);
        let (key, declared) = keys(&table["Table"]).context("the table's description has no key")?;
        let policy = &expiry["ExpiryPolicy"];
        Ok(Self {
            name: name.into(),
            key,
            declared,
            ttl_attribute: ttl["TimeToLiveDescription"]["AttributeName"].as_str().map(Into::into),
            has_max_age: policy["MaxAgeSeconds"].is_number(),
            is_capped: policy["MaxItemsPerPartition"].is_number(),
            shows_overdue: policy["ExpiredReads"] == "SHOW" || expiry["Held"].is_object(),
            stored_items: expiry["StoredItems"].as_u64().unwrap_or_default(),
            evicted_items: expiry["EvictedItems"].as_u64().unwrap_or_default(),
            now: Timestamp::deserialize(&expiry["NowMillis"]).context("the server does not tell its time")?,
        })
    }

    pub fn kind_of(&self, name: &str) -> Option<Kind> {
        self.declared.iter().find(|attribute| attribute.name == name).map(|attribute| attribute.kind)
    }

    pub fn is_ttl_attribute(&self, name: &str) -> bool {
        self.ttl_attribute.as_deref() == Some(name)
    }

    /// The names that mean something to the table, with its key first. Some may come twice.
    pub fn known_names(&self) -> impl Iterator<Item = &str> {
        let keys = self.key.attributes().chain(&self.declared);
        keys.map(|attribute| attribute.name.as_str()).chain(self.ttl_attribute.as_deref())
    }
}

fn keys(table: &Value) -> Option<(KeySchema, Vec<KeyAttribute>)> {
    let attribute = |definition: &Value| {
        let kind = Kind::deserialize(&definition["AttributeType"]).ok()?;
        Some(KeyAttribute { name: definition["AttributeName"].as_str()?.into(), kind })
    };
    let declared: Vec<_> =
        table["AttributeDefinitions"].as_array()?.iter().map(attribute).collect::<Option<_>>()?;
    let elements = table["KeySchema"].as_array()?;
    let in_role = |role: &str| {
        let plays =
            |name: &str| elements.iter().any(|key| key["AttributeName"] == name && key["KeyType"] == role);
        declared.iter().filter(|attribute| plays(&attribute.name)).cloned().collect()
    };
    Some((KeySchema { partition: in_role("HASH"), sort: in_role("RANGE") }, declared))
}
