//! One very large table: a few items due, a crash, a new rule, and memory throughout.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;

use super::large::Large;
use super::store::{Ebbdb, Store};
use super::{Options, Report, few, traffic};
use crate::clock::Deadline;
use crate::generator::{Expect, Keys};
use crate::markdown::{count, megabytes, rate, time};
use crate::server::Server;
use crate::table::Table;

const DEFAULT_MEMORY_BYTES: u64 = 512_000_000;
const RESTART_WITHIN: Duration = Duration::from_secs(5);
/// The first items are rewritten all the time, so they outlive the rule that expires the rest.
const BUSY_ITEMS: u64 = 100;
const REQUESTS_PER_SECOND: u32 = 5_000;
/// A request that waits longer than this was not kept flowing.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

pub async fn run(options: &Options, large: &mut Large, report: &mut Report) -> Result<()> {
    let &mut Large { ref mut server, ref mut store, items, .. } = large;
    let loaded = Instant::now();

    // Reads all over the table fill the caches, which the memory budget has to cover.
    let gets = store.table.generator(store.table.get(Expect::Items(1)), Keys::RandomBelow(items));
    let gets = gets.flat_out(Duration::ZERO, options.window).await?.flawless()?;
    report.note("GetItem all over them", &format!("{} a second", rate(gets.per_second())));

    few::expire(store, items, options.few_due, report).await?;
    judge_memory(options, server, "Memory with them", report)?;
    crash(server, store, options.window, report).await?;
    set_rule(&store.table, items, loaded.elapsed(), options.window, report).await?;
    judge_memory(options, server, "Memory since the restart", report)
}

fn judge_memory(options: &Options, server: &Server, subject: &str, report: &mut Report) -> Result<()> {
    let budget = options.launcher.memory_mib.map_or(DEFAULT_MEMORY_BYTES, |mib| u64::from(mib) << 20);
    let (resident, peak) = (server.resident_bytes()?, server.peak_resident_bytes()?);
    report.judge(
        subject,
        &format!("{} resident, {} at the peak", megabytes(resident), megabytes(peak)),
        &format!("under {}", megabytes(budget)),
        peak < budget,
    );
    Ok(())
}

/// Kills the server straight after heavy writing, so that it has a journal to replay.
async fn crash(server: &mut Server, store: &mut Ebbdb, window: Duration, report: &mut Report) -> Result<()> {
    store.write(0..BUSY_ITEMS, Deadline::FAR_OFF).await?;
    let puts = store.table.generator(store.table.put(), Keys::RandomBelow(BUSY_ITEMS));
    puts.flat_out(Duration::ZERO, window).await?.flawless()?;

    let before = store.stored().await?;
    server.crash_and_restart().await?;
    let after = store.stored().await?;
    ensure!(after == before, "{before} items were stored before the crash, and {after} after it");
    report.judge(
        "Restart after kill -9",
        &format!("ready in {}", time(server.startup)),
        &format!("within {}", time(RESTART_WITHIN)),
        server.startup <= RESTART_WITHIN,
    );
    Ok(())
}

/// Sets a max age that all the loaded items have reached, which is the most work that a rule can make.
async fn set_rule(
    table: &Table,
    items: u64,
    age: Duration,
    window: Duration,
    report: &mut Report,
) -> Result<()> {
    table.fill(Keys::all(0..BUSY_ITEMS), Deadline::FAR_OFF).await?;
    let change = async {
        let began = Instant::now();
        table.set_policy(json!({"MaxAgeSeconds": age.as_secs()})).await?;
        let took = began.elapsed();
        few::confirm_unreadable(table, Keys::all(BUSY_ITEMS..items)).await?;
        // The work that the call leaves to the background must not hold up requests either.
        tokio::time::sleep(window).await;
        Ok(took)
    };
    let (latencies, took) = traffic::during(table, BUSY_ITEMS, REQUESTS_PER_SECOND, change).await?;

    report.judge(
        &format!("Setting a rule that expires {} items", count(items)),
        &format!("returned in {}, with reads exact", time(took)),
        "reads exact on return",
        true,
    );
    for (operation, latency) in [("GetItem", latencies.get), ("PutItem", latencies.put)] {
        report.judge(
            &format!("{operation} on that table meanwhile"),
            &format!("p99 {}, slowest {}", time(latency.p99()), time(latency.max())),
            &format!("none waits {}", time(LONGEST_WAIT)),
            latency.max() < LONGEST_WAIT,
        );
    }
    Ok(())
}
