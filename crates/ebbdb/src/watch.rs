//! `ebbdb watch`: a table's expiries and evictions as they happen, read from its stream.

use std::{
    io::{self, Write},
    thread,
    time::Duration,
};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::{
    client::{Client, Endpoint},
    output::{Output, key, list, time},
};

const POLL: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct Arguments {
    table: String,

    /// Begin with those of the last 24 hours
    #[arg(long)]
    from_start: bool,

    /// Stop after this many
    #[arg(long, value_name = "COUNT")]
    limit: Option<usize>,

    /// If the table has no stream, give it one of keys only, which stays on afterwards
    #[arg(long)]
    enable_stream: bool,

    #[command(flatten)]
    endpoint: Endpoint,

    #[command(flatten)]
    output: Output,
}

impl Arguments {
    fn stream_arn(&self, client: &Client) -> Result<Value> {
        let mut table = client.call("DescribeTable", &json!({ "TableName": self.table }))?["Table"].take();
        if table["StreamSpecification"]["StreamEnabled"] != true {
            ensure!(
                self.enable_stream,
                "{} has no stream to watch: pass --enable-stream to give it one",
                self.table
            );
            let stream = json!({ "StreamEnabled": true, "StreamViewType": "KEYS_ONLY" });
            let request = json!({ "TableName": self.table, "StreamSpecification": stream });
            table = client.call("UpdateTable", &request)?["TableDescription"].take();
        }
        Ok(table["LatestStreamArn"].take())
    }

    pub fn run(&self) -> Result<()> {
        let client = self.endpoint.client()?;
        let arn = self.stream_arn(&client)?;
        let stream = client.call("DescribeStream", &json!({ "StreamArn": arn }))?;
        let start = json!({
            "StreamArn": arn,
            "ShardId": stream["StreamDescription"]["Shards"][0]["ShardId"],
            "ShardIteratorType": if self.from_start { "TRIM_HORIZON" } else { "LATEST" },
        });
        let mut iterator = client.call("GetShardIterator", &start)?["ShardIterator"].take();
        eprintln!("Watching {} for expiries and evictions.", self.table);

        let mut left = self.limit.unwrap_or(usize::MAX);
        while left > 0 {
            ensure!(!iterator.is_null(), "the stream of {} has been closed", self.table);
            let request = json!({ "ShardIterator": iterator }).to_string();
            let mut page: Value =
                serde_json::from_slice(&client.call_patiently("GetRecords", request.as_bytes())?)?;
            let records = list(&page["Records"]);
            let removals = records.iter().filter(|record| record["userIdentity"]["Type"] == "Service");
            let lines: Vec<_> = removals.take(left).map(|record| self.line(record)).collect();
            io::stdout().write_all(lines.concat().as_bytes())?;
            left -= lines.len();
            if records.is_empty() {
                thread::sleep(POLL);
            }
            iterator = page["NextShardIterator"].take();
        }
        Ok(())
    }

    fn line(&self, record: &Value) -> String {
        if self.output.json {
            return format!("{record}\n");
        }
        let change = &record["dynamodb"];
        let seconds = change["ApproximateCreationDateTime"].as_f64().unwrap_or_default();
        format!("{}  {}\n", time(&json!((seconds * 1000.0).round() as u64)), key(&change["Keys"]))
    }
}
