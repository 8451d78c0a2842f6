//! Throughput: how many requests a second a server answers, workload by workload.

mod chart;
#[cfg(feature = "mongodb")]
pub mod cluster;
pub mod compare;
mod dataset;
pub mod load;
mod signed;
mod workload;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use self::dataset::{INDEXED_ITEMS, LARGE_ITEMS};
use self::workload::Workload;
use crate::client::{Refusal, UNKNOWN_OPERATION};
use crate::clock::parse_seconds;
use crate::generator::{CONNECTIONS, Generator, Tally};
use crate::markdown::{count, rate, time};
use crate::table::{ITEM_BYTES, parse_items};

const WARM_UP: Duration = Duration::from_millis(500);

/// What is run, which is the same for every server.
#[derive(clap::Args)]
pub struct Plan {
    /// The workloads to run, separated by commas [default: all]
    #[arg(long, value_delimiter = ',')]
    workload: Vec<Workload>,
    /// How long to measure each workload, after half a second of warm-up
    #[arg(long, default_value = "3", value_parser = parse_seconds)]
    seconds: Duration,
    /// Items in the main table
    #[arg(long, default_value_t = 100_000, value_parser = parse_items)]
    items: u64,
    /// Connections, each with one request in flight
    #[arg(long, default_value_t = CONNECTIONS as u16, value_parser = clap::value_parser!(u16).range(1..))]
    connections: u16,
}

impl Plan {
    fn workloads(&self) -> BTreeSet<Workload> {
        let chosen = if self.workload.is_empty() { Workload::value_variants() } else { &self.workload };
        chosen.iter().copied().collect()
    }

    /// Runs every workload that needs no key on a DynamoDB endpoint. One that fails does not stop the rest.
    async fn run(&self, address: SocketAddr) -> Outcomes {
        let mut outcomes = Outcomes::new();
        for workload in self.workloads().into_iter().filter(|workload| !workload.is_signed()) {
            let outcome = self.attempt(workload, address).await.unwrap_or_else(Outcome::from);
            eprintln!("  {workload}: {outcome}");
            outcomes.insert(workload, outcome);
        }
        outcomes
    }

    async fn attempt(&self, workload: Workload, address: SocketAddr) -> Result<Outcome> {
        let (table, items) = workload.dataset().prepare(address, self.items).await?;
        // dynalite accepts a stream's specification and ignores it, which would spare it the work.
        if workload.needs_stream() && table.describe().await?["LatestStreamArn"].is_null() {
            return Ok(Outcome::Unsupported);
        }
        self.measure(workload, table.generator(workload.request(&table).await?, workload.keys(items))).await
    }

    async fn measure(&self, workload: Workload, generator: Generator) -> Result<Outcome> {
        let connections = if workload.is_serial() { 1 } else { self.connections.into() };
        // With one seed for all, a workload would retrace the keys that the last one left in a cache.
        let generator = generator.connections(connections).seed(1 + workload as u64);
        generator.probe().await?;
        Ok(Outcome::Measured(Box::new(generator.flat_out(WARM_UP, self.seconds).await?)))
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(
            formatter,
            "{} connections, {:?} a workload, {} items of {ITEM_BYTES} bytes, TTL enabled where a server \
             has it. The table with indexes and a stream holds {} items, and that of 100 KB items {}.",
            self.connections,
            self.seconds,
            count(self.items),
            count(INDEXED_ITEMS),
            count(LARGE_ITEMS),
        )
    }
}

type Outcomes = BTreeMap<Workload, Outcome>;

enum Outcome {
    Measured(Box<Tally>),
    Unsupported,
    Failed(anyhow::Error),
}

impl From<anyhow::Error> for Outcome {
    fn from(error: anyhow::Error) -> Self {
        if Refusal::is(&error, UNKNOWN_OPERATION) { Self::Unsupported } else { Self::Failed(error) }
    }
}

impl Outcome {
    fn tally(&self) -> Option<&Tally> {
        match self {
            Self::Measured(tally) => Some(tally),
            _ => None,
        }
    }

    /// The rate, or the reason why there is none.
    fn cell(&self) -> String {
        match self {
            Self::Measured(tally) if tally.wrong_replies == 0 => rate(tally.per_second()),
            Self::Measured(tally) => {
                format!("{} ({} wrong)", rate(tally.per_second()), count(tally.wrong_replies))
            }
            Self::Unsupported => "unsupported".to_owned(),
            Self::Failed(_) => "failed".to_owned(),
        }
    }

    fn error(&self) -> Option<&anyhow::Error> {
        match self {
            Self::Measured(tally) => tally.first_error.as_ref(),
            Self::Unsupported => None,
            Self::Failed(error) => Some(error),
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.cell())?;
        self.tally().map_or(Ok(()), |tally| write!(formatter, " a second, p99 {}", time(tally.latency.p99())))
    }
}

/// Lists what went wrong below the results, and fails if anything did.
fn report_errors<'a>(servers: impl IntoIterator<Item = (impl fmt::Display, &'a Outcomes)>) -> Result<()> {
    let mut failures = 0;
    for (server, outcomes) in servers {
        for (workload, outcome) in outcomes {
            if let Some(error) = outcome.error() {
                println!("\n- {server}, {workload}: `{error:#}`");
                failures += 1;
            }
        }
    }
    ensure!(failures == 0, "{failures} of the measurements had errors");
    Ok(())
}
