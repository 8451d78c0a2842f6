//! A partition loses its first items: a Query from its head must not crawl over their tombstones.

use std::time::Duration;

use anyhow::Result;

use super::store::{Cohort, Ebbdb};
use super::{Options, Report};
use crate::generator::Keys;
use crate::markdown::{count, time};
use crate::table::parse_items;

const TARGET: Duration = Duration::from_millis(1);

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Scenario head")]
pub struct Sizes {
    /// Items that the partition loses
    #[arg(long, value_name = "ITEMS", default_value_t = 1_000_000, value_parser = parse_items)]
    head_due: u64,
}

pub async fn run(options: &Options, report: &mut Report) -> Result<()> {
    let server = options.start_ebbdb().await?;
    let mut store = Ebbdb::create(server.address, "history", 1).await?;
    let cohort = Cohort::load(&mut store, options.head.head_due, options.load_margin).await?;
    cohort.watch(&mut store).await?;
    tokio::time::sleep(options.window).await;

    let queries = store.table.generator(store.table.query(1), Keys::RandomBelow(1)).connections(1);
    let tally = queries.flat_out(Duration::ZERO, options.window).await?.flawless()?;
    let (p50, p99) = (tally.latency.p50(), tally.latency.p99());
    report.judge(
        &format!("Query with Limit 1, {} after {} were removed", time(options.window), count(cohort.due)),
        &format!("p50 {}, p99 {}", time(p50), time(p99)),
        &format!("p99 under {}", time(TARGET)),
        tally.per_second() > 0.0 && p99 < TARGET,
    );
    Ok(())
}
