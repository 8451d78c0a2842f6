//! Naming one item on the command line.

use anyhow::{Result, bail};
use serde_json::{Value, json};

use crate::{client::Client, output::list};

#[derive(clap::Args)]
pub struct ItemKey {
    pub table: String,

    /// Its type is the table's; binary is written in base64
    #[arg(allow_negative_numbers = true)]
    partition_key: String,

    /// If the table has one
    #[arg(allow_negative_numbers = true)]
    sort_key: Option<String>,
}

impl ItemKey {
    /// A request with the `TableName` and the `Key`.
    pub fn request(&self, client: &Client) -> Result<Value> {
        let table = &client.call("DescribeTable", &json!({ "TableName": self.table }))?["Table"];
        let names: Vec<_> =
            list(&table["KeySchema"]).iter().filter_map(|part| part["AttributeName"].as_str()).collect();
        let values: Vec<_> = [&self.partition_key].into_iter().chain(&self.sort_key).collect();
        if names.len() != values.len() {
            bail!("the key of {} is {}: give one value for each", self.table, names.join(" and "));
        }
        let typed = names.into_iter().zip(values).map(|(name, value)| {
            let definition = list(&table["AttributeDefinitions"])
                .iter()
                .find(|definition| definition["AttributeName"] == name);
            let kind = definition.and_then(|definition| definition["AttributeType"].as_str()).unwrap_or("S");
            (name, json!({ kind: value }))
        });
        Ok(json!({ "TableName": self.table, "Key": Value::from_iter(typed) }))
    }
}
