//! `ebbdb expiry show`.

use anyhow::Result;
use serde_json::{Value, json};

use super::{describe, describe_all};
use crate::{
    client::Client,
    output::{Output, count, number, span, table, text, time, titled},
};

fn or_none(value: &Value, shown: impl FnOnce(&Value) -> String) -> String {
    if value.is_null() { "none".into() } else { shown(value) }
}

/// As the flags of `ebbdb expiry set` spell it.
fn choice(value: &Value) -> String {
    text(value).to_lowercase().replace('_', "-")
}

fn max_age(policy: &Value) -> String {
    let hard = if policy["MaxAgeIsHardLimit"] == true { ", a hard limit" } else { "" };
    or_none(&policy["MaxAgeSeconds"], |seconds| span(number(seconds) * 1000) + hard)
}

fn lag(description: &Value) -> String {
    if description["Held"].is_null() { span(number(&description["LagMillis"])) } else { "held".into() }
}

pub fn one(client: &Client, output: &Output, name: &str) -> Result<()> {
    let description = describe(client, name)?;
    let policy = &description["ExpiryPolicy"];
    output.print(&description, || {
        let cap = |cap: &Value| format!("{}, then {}", count(cap), choice(&policy["WhenFull"]));
        let rows = [
            ("TTL attribute", or_none(&description["AttributeName"], text)),
            ("Max age", max_age(policy)),
            ("Items per partition", or_none(&policy["MaxItemsPerPartition"], cap)),
            ("Expired reads", choice(&policy["ExpiredReads"])),
            ("Removal", choice(&policy["Removal"])),
            ("Removal delay", span(number(&policy["RemovalDelaySeconds"]) * 1000)),
            ("Stored items", count(&description["StoredItems"])),
            ("Removed items", count(&description["RemovedItems"])),
            ("Evicted items", count(&description["EvictedItems"])),
            ("Lag", lag(&description)),
            ("Suspect writes", count(&description["SuspectWrites"])),
            ("Late updates", count(&description["LateUpdates"])),
        ];
        let erased = description.get("ErasedThroughMillis").map(|through| ("Erased through", time(through)));
        let hold = description.get("Held").map(|hold| {
            format!(
                "\nExpiry is held since a restore, at which {} of the items were overdue. See `ebbdb expiry resume`.",
                count(&hold["ItemsOverdueWhenRestored"])
            )
        });
        table(rows.into_iter().chain(erased).map(|(title, value)| [title.into(), value])) + &hold.unwrap_or_default()
    })
}

pub fn all(client: &Client, output: &Output) -> Result<()> {
    let tables = describe_all(client)?;
    output.print(&json!({ "Tables": tables }), || {
        let rows = tables.iter().map(|description| {
            [
                text(&description["TableName"]),
                or_none(&description["AttributeName"], text),
                max_age(&description["ExpiryPolicy"]),
                or_none(&description["ExpiryPolicy"]["MaxItemsPerPartition"], count),
                count(&description["StoredItems"]),
                count(&description["RemovedItems"]),
                lag(description),
            ]
        });
        titled(["TABLE", "TTL ATTRIBUTE", "MAX AGE", "CAP", "STORED", "REMOVED", "LAG"], rows)
    })
}
