//! Items come and go at a fixed rate for a long time: removal must keep up, and nothing may grow.
//!
//! The writes append to a fixed set of partitions, as histories do, so every Query starts among
//! the items that were removed.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::store::{Ebbdb, Store};
use super::{Options, Report};
use crate::clock::{Deadline, parse_seconds};
use crate::generator::{Durations, Keys};
use crate::level::{LEVEL_GROWTH, late_growth};
use crate::markdown::{count, megabytes, print_heading, print_row, rate, time};

const LAG_TARGET: Duration = Duration::from_millis(100);
const LAG_SAMPLE_INTERVAL: Duration = Duration::from_millis(20);
const WRITES_PER_PARTITION_SECOND: u32 = 10;
const QUERIES_PER_SECOND: u32 = 100;
const QUERY_ITEMS: usize = 20;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Scenario steady")]
pub struct Sizes {
    /// Writes a second
    #[arg(long, value_name = "RATE", default_value_t = 10_000)]
    #[arg(value_parser = clap::value_parser!(u32).range(10..=1_000_000))]
    steady_rate: u32,
    /// How long each item lives
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    #[arg(value_parser = clap::value_parser!(u32).range(5..))]
    steady_ttl: u32,
    /// How many rows to measure
    #[arg(long, value_name = "ROWS", default_value_t = 20)]
    #[arg(value_parser = clap::value_parser!(u32).range(3..))]
    steady_rows: u32,
    /// How long each row takes
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = parse_seconds)]
    steady_row_seconds: Duration,
}

/// The figures of one row that have to level off.
struct Levels {
    disk_bytes: u64,
    resident_bytes: u64,
    query_p50: Duration,
}

pub async fn run(options: &Options, report: &mut Report) -> Result<()> {
    let Sizes { steady_rate: per_second, steady_ttl, steady_rows: rows, steady_row_seconds: period } =
        options.steady;
    let deadline = Deadline::AfterWrite(Duration::from_secs(steady_ttl.into()));
    let partitions = u64::from(per_second / WRITES_PER_PARTITION_SECOND);
    let server = options.start_ebbdb().await?;
    let mut store = Ebbdb::create(server.address, "histories", partitions).await?;
    let table = store.table.clone();

    // The first queries need something to find.
    let seeded = (partitions * QUERY_ITEMS as u64).next_multiple_of(100);
    store.write(0..seeded, deadline).await?;
    let puts = table.generator(table.put(), Keys::all(seeded..u64::MAX)).deadline(deadline);
    let queries = table.generator(table.query(QUERY_ITEMS), Keys::RandomBelow(partitions)).connections(8);

    print_heading(&[
        "Seconds",
        "Writes/s",
        "Write p99",
        "Stored",
        "Removed",
        "Lag p99",
        "Disk",
        "Resident",
        "Query p50",
        "Query p99",
    ]);
    let (mut history, mut worst_lag, mut slowest_rate) = (Vec::new(), Duration::ZERO, f64::INFINITY);
    for row in 1..=rows {
        let observed = queries.at_rate(QUERIES_PER_SECOND, sample_lag(&mut store, period));
        let (writes, (reads, lag)) = puts.at_rate(per_second, observed).await?;
        let (writes, reads, status) = (writes.flawless()?, reads.flawless()?, store.status().await?);
        let levels = Levels {
            disk_bytes: server.disk_bytes(),
            resident_bytes: server.resident_bytes()?,
            query_p50: reads.latency.p50(),
        };
        print_row(&[
            count((period * row).as_secs()),
            rate(writes.per_second()),
            time(writes.latency.p99()),
            count(status.stored_items),
            count(status.removed_items),
            time(lag.p99()),
            megabytes(levels.disk_bytes),
            megabytes(levels.resident_bytes),
            time(levels.query_p50),
            time(reads.latency.p99()),
        ]);
        history.push(levels);
        worst_lag = worst_lag.max(lag.p99());
        slowest_rate = slowest_rate.min(writes.per_second());
    }

    report.judge(
        &format!(
            "{} writes a second with a {steady_ttl} s TTL for {:?}",
            count(per_second.into()),
            period * rows
        ),
        &format!("at worst {} a second, and a lag p99 of {}", rate(slowest_rate), time(worst_lag)),
        &format!("keeps up, lag p99 under {}", time(LAG_TARGET)),
        worst_lag < LAG_TARGET && slowest_rate >= 0.98 * f64::from(per_second),
    );
    judge_levels(&history, report);
    Ok(())
}

async fn sample_lag(store: &mut Ebbdb, period: Duration) -> Result<Durations> {
    let (began, mut lag) = (Instant::now(), Durations::default());
    while began.elapsed() < period {
        lag.record(Duration::from_millis(store.status().await?.lag_millis));
        tokio::time::sleep(LAG_SAMPLE_INTERVAL).await;
    }
    Ok(lag)
}

fn judge_levels(history: &[Levels], report: &mut Report) {
    for (subject, growth) in [
        ("Disk", late_growth(history, |row| row.disk_bytes as f64)),
        ("Memory", late_growth(history, |row| row.resident_bytes as f64)),
        ("Query p50", late_growth(history, |row| row.query_p50.as_secs_f64())),
    ] {
        report.judge(
            &format!("{subject} in the last third of that run"),
            &format!("{growth:.2}x its earlier peak"),
            &format!("level: at most {LEVEL_GROWTH}x"),
            growth <= LEVEL_GROWTH,
        );
    }
}
