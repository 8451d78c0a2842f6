//! An erasure pass over a very large table: do requests feel it, and how much does it write?

use std::time::Instant;

use anyhow::Result;
use futures_util::FutureExt;
use serde_json::json;
use tokio::time::sleep;

use super::large::Large;
use super::{Options, Report, traffic};
use crate::clock::Deadline;
use crate::generator::{Expect, Keys};
use crate::markdown::{count, megabytes, time};
use crate::table;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Scenario erasure")]
pub struct Sizes {
    /// Requests a second, four gets to each put
    #[arg(long, value_name = "RATE", default_value_t = 5_000)]
    #[arg(value_parser = clap::value_parser!(u32).range(5..=1_000_000))]
    erasure_rate: u32,
}

pub async fn run(options: &Options, large: &Large, report: &mut Report) -> Result<()> {
    let Large { server, store, items, .. } = large;
    let (table, half, stale) = (&store.table, items / 2, (items / 100).next_multiple_of(100));
    // Items are dealt round the partitions, so either half reaches all over the files.
    let (overwritten, deleted) = (Keys::all(0..half).sample(stale), Keys::all(half..*items).sample(stale));
    table.fill(overwritten, Deadline::FAR_OFF).await?;
    let delete = table.request("DeleteItem", json!({"Key": table::key()}), Expect::Success);
    table.generator(delete, deleted).exhaust().await?.flawless()?;
    sleep(options.window).await;

    let per_second = options.erasure.erasure_rate;
    let before = server.written_bytes()?;
    let (calm, ()) = traffic::during(table, half, per_second, sleep(options.window).map(Ok)).await?;
    let (written, disk_bytes, began) = (server.written_bytes()?, server.disk_bytes(), Instant::now());
    let (busy, ()) = traffic::during(table, half, per_second, table.erase()).await?;
    let took = began.elapsed();
    let by_requests = (written - before) as f64 * took.div_duration_f64(options.window);

    report.note(
        &format!("Erasing {} overwritten and as many deleted items among {}", count(stale), count(*items)),
        &format!(
            "{}, and {} written for a directory of {}; the requests alone would have written {}",
            time(took),
            megabytes(server.written_bytes()? - written),
            megabytes(disk_bytes),
            megabytes(by_requests as u64)
        ),
    );
    busy.judge_against(&calm, "erasure", report);
    table.fill(deleted, Deadline::FAR_OFF).await
}
