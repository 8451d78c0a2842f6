//! `ebbdb check` and `ebbdb erase`, through a running server or in a stopped one's directory.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use ebbdb_engine::{Database, api::NoParameters};
use futures::executor::block_on;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    client::Endpoint,
    exit::Ending,
    output::{Output, count, list, table, text, time},
};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    endpoint: Endpoint,

    /// Work on the directory of a stopped server instead, which needs no key and expires nothing
    #[arg(long, value_name = "DIR", conflicts_with = "endpoint_url")]
    data: Option<PathBuf>,

    #[command(flatten)]
    output: Output,
}

/// Opens `directory` without making a database of a mistyped name.
pub fn open_existing(directory: &Path) -> Result<Database> {
    ensure!(directory.join("FORMAT").exists(), "{} holds no ebbdb data", directory.display());
    Ok(Database::open_stopped(directory)?)
}

impl Arguments {
    fn call<T: Serialize>(
        &self,
        operation: &str,
        method: impl AsyncFnOnce(&Database, NoParameters) -> ebbdb_engine::Result<T>,
    ) -> Result<Value> {
        match &self.data {
            Some(directory) => Ok(json!(block_on(method(&open_existing(directory)?, NoParameters {}))?)),
            None => self.endpoint.client()?.call(operation, &json!({})),
        }
    }

    pub fn check(&self) -> Result<()> {
        let report = self.call("CheckDatabase", Database::check)?;
        let problems = list(&report["Problems"]);
        self.output.print(&report, || {
            let counts = [
                ("Tables", "Tables"),
                ("Items", "Items"),
                ("Index entries", "IndexEntries"),
                ("Queue entries", "QueueEntries"),
                ("Stream records", "StreamRecords"),
            ];
            let verdict =
                problems.iter().map(|problem| format!("Problem: {}\n", text(problem))).reduce(|a, b| a + &b);
            table(counts.map(|(title, field)| [title.into(), count(&report[field])]))
                + &verdict.unwrap_or("All agree.".into())
        })?;
        if problems.is_empty() { Ok(()) } else { Err(Ending::Problems.into()) }
    }

    pub fn erase(&self) -> Result<()> {
        let reply = self.call("Erase", Database::erase)?;
        self.output.print(&reply, || match reply.get("ErasedThroughMillis") {
            Some(through) => {
                format!("All that was removed before {} has left the data directory.", time(through))
            }
            None => "Nothing was erased: the server keeps no files of its own.".into(),
        })
    }
}
