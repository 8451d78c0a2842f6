//! A few items fall due among many: the cost of removing them must not follow the table's size.

use std::time::Duration;

use anyhow::{Context, Result};

use super::store::{Cohort, Ebbdb, SHORT_NOTICE, Store};
use super::{Options, Report};
use crate::clock::{Deadline, Timestamp};
use crate::generator::{Expect, Keys};
use crate::markdown::{count, time};
use crate::server::Server;
use crate::table::{ITEMS_PER_PARTITION, Table, parse_items};

const GONE_WITHIN: Duration = Duration::from_millis(250);
/// Reading every expired item would take the cores from the removal that is being timed.
const SAMPLED_ITEMS: u64 = 100;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Scenario few")]
pub struct Sizes {
    /// Live items in each run, separated by commas
    #[arg(long, value_name = "ITEMS", value_delimiter = ',', value_parser = parse_items)]
    #[arg(default_value = "500000,1000000")]
    few_among: Vec<u64>,
}

pub async fn run(options: &Options, report: &mut Report) -> Result<()> {
    for &live in &options.few.few_among {
        let server = options.start_ebbdb().await?;
        let mut store = load(&server, live, options.few_due).await?;
        expire(&mut store, live, options.few_due, report).await?;
    }
    Ok(())
}

/// Loads a table with room for `due` items to expire and `live` to remain.
pub async fn load(server: &Server, live: u64, due: u64) -> Result<Ebbdb> {
    eprintln!("  loading {} items", count(live + due));
    let mut store = Ebbdb::create(server.address, "many", live / ITEMS_PER_PARTITION).await?;
    store.write(0..live + due, Deadline::FAR_OFF).await?;
    Ok(store)
}

/// Gives a near deadline to items from all over a loaded table, and times their removal.
pub async fn expire(store: &mut Ebbdb, live: u64, due: u64, report: &mut Report) -> Result<()> {
    let cohort = Cohort { due, survivors: live, deadline: Timestamp::now() + SHORT_NOTICE };
    let due_keys = Keys::all(0..live + due).sample(due);
    store.table.fill(due_keys, Deadline::At(cohort.deadline)).await?;
    cohort.confirm_stored(store).await?;

    let table = store.table.clone();
    let (removal, ()) = tokio::try_join!(cohort.watch(store), async {
        cohort.deadline.passed().await;
        confirm_unreadable(&table, due_keys).await
    })?;
    report.judge(
        &format!("{} due among {}", count(due), count(live)),
        &format!("unreadable at once, gone in {}", time(removal.ended)),
        &format!("gone within {}", time(GONE_WITHIN)),
        removal.ended <= GONE_WITHIN,
    );
    Ok(())
}

/// Fails if GetItem finds any of a sample of the items.
pub async fn confirm_unreadable(table: &Table, expired: Keys) -> Result<()> {
    let gets = table.generator(table.get(Expect::Items(0)), expired.sample(SAMPLED_ITEMS));
    gets.connections(4).exhaust().await?.flawless().context("reading expired items").map(drop)
}
