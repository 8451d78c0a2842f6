//! Steady writing and expiring for a long time, with whatever might make the store stall or grow.
//!
//! Write buffers are small, and the streams' keyspace is written, emptied and left idle. Each row
//! then adds one hazard, in rotation.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::FutureExt;
use serde_json::json;
use tokio::time::sleep;

use super::Subject;
use crate::client::Client;
use crate::clock::{Deadline, Timestamp, parse_seconds, wait_until};
use crate::expiry::store::{Ebbdb, Store};
use crate::generator::{Expect, Keys};
use crate::level::{LEVEL_GROWTH, late_growth};
use crate::markdown::{count, megabytes, print_heading, print_row, time, verdict};
use crate::server::Server;
use crate::table::Table;

const PARTITIONS: u64 = 100;
const QUERIES_PER_SECOND: u32 = 50;
const SCANS_PER_SECOND: u32 = 10;
const SAMPLE_INTERVAL: Duration = Duration::from_millis(250);
const BACKUP_TIMEOUT: Duration = Duration::from_mins(5);
const HAZARDS: [Hazard; 5] =
    [Hazard::Burst, Hazard::DroppedTable, Hazard::Scans, Hazard::Backup, Hazard::Erasure];
/// Each third of a run must meet every hazard, or their peaks cannot be compared.
const ROWS_TO_JUDGE_LEVELS: usize = 3 * HAZARDS.len();

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    #[command(flatten)]
    subject: Subject,
    /// How many rows to measure; growth is judged from 15 on
    #[arg(long, default_value_t = 60)]
    rows: usize,
    /// How long each row takes, and each item lives
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = parse_seconds)]
    row_seconds: Duration,
    /// Writes a second. A burst writes a row's worth at once
    #[arg(long, default_value_t = 1_000, value_parser = clap::value_parser!(u32).range(10..=100_000))]
    rate: u32,
    /// A wait or a lag this long is a stall
    #[arg(long, value_name = "SECONDS", default_value = "5", value_parser = parse_seconds)]
    stall: Duration,
}

#[derive(Clone, Copy, Debug)]
enum Hazard {
    /// Writes as fast as they are taken, which outrun compaction and then all expire at once.
    Burst,
    /// The same, and then their table is deleted.
    DroppedTable,
    /// Reads of whole pages, which hold their snapshots for as long as a request can.
    Scans,
    /// Holds one snapshot for as long as it takes to copy a table, and is then deleted.
    Backup,
    Erasure,
}

/// The most that was seen during one row.
#[derive(Default)]
struct Peaks {
    wait: Duration,
    lag: Duration,
    resident_bytes: u64,
    journal_bytes: u64,
    disk_bytes: u64,
}

pub async fn run(options: &Options) -> Result<()> {
    let mut server = options.subject.churning_server("1h")?;
    server.start().await?;
    let streamed = Table { indexed: true, ..Table::new(server.address, "streamed", PARTITIONS) };
    fill_and_drop(options, &streamed).await?;

    let mut store = Ebbdb::create(server.address, "histories", PARTITIONS).await?;
    let bursts = Ebbdb::create(server.address, "bursts", PARTITIONS).await?.table;
    let table = store.table.clone();
    // One lasting item ends each partition, so that a Query always finds something.
    let appended = u64::from(options.rate) * (options.row_seconds.as_secs() + 1) * 2 * options.rows as u64;
    let last = appended.next_multiple_of(PARTITIONS);
    store.write(last..last + PARTITIONS, Deadline::FAR_OFF).await?;
    let puts =
        table.generator(table.put(), Keys::all(0..last)).deadline(Deadline::AfterWrite(options.row_seconds));
    let puts = puts.seed(options.subject.seed);
    let queries = table.generator(table.query(1), Keys::RandomBelow(PARTITIONS)).connections(4);

    print_heading(&[
        "Seconds",
        "Hazard",
        "Longest wait",
        "Lag",
        "Removed",
        "Resident",
        "Journals",
        "Directory",
    ]);
    let (began, mut history) = (Instant::now(), Vec::new());
    for &hazard in HAZARDS.iter().cycle().take(options.rows) {
        let row = async {
            tokio::try_join!(
                watch(&server, &mut store, options.row_seconds),
                meet(options, hazard, &table, &bursts)
            )
        };
        let (writes, (reads, (mut peaks, ()))) =
            puts.at_rate(options.rate, queries.at_rate(QUERIES_PER_SECOND, row)).await?;
        peaks.wait = peaks.wait.max(writes.flawless()?.latency.max()).max(reads.flawless()?.latency.max());
        print_row(&[
            count(began.elapsed().as_secs()),
            format!("{hazard:?}"),
            time(peaks.wait),
            time(peaks.lag),
            count(store.status().await?.removed_items),
            megabytes(peaks.resident_bytes),
            megabytes(peaks.journal_bytes),
            megabytes(peaks.disk_bytes),
        ]);
        history.push(peaks);
    }
    judge(options, &history)
}

async fn meet(options: &Options, hazard: Hazard, table: &Table, bursts: &Table) -> Result<()> {
    match hazard {
        Hazard::Burst => {
            bursts.fill(burst(options), Deadline::At(Timestamp::now() + options.row_seconds / 2)).await
        }
        Hazard::DroppedTable => {
            fill_and_drop(options, &Table::new(table.address, "dropped", PARTITIONS)).await
        }
        Hazard::Scans => {
            let body = json!({"FilterExpression": "attribute_not_exists(pk)"});
            let scans = table.generator(table.request("Scan", body, Expect::Items(0)), Keys::RandomBelow(1));
            let (scans, ()) = scans.at_rate(SCANS_PER_SECOND, sleep(options.row_seconds).map(Ok)).await?;
            scans.flawless().map(drop)
        }
        Hazard::Backup => back_up(table).await,
        Hazard::Erasure => table.erase().await,
    }
}

async fn back_up(table: &Table) -> Result<()> {
    let created = table.call("CreateBackup", json!({"BackupName": "soak"})).await?;
    let backup = json!({"BackupArn": created["BackupDetails"]["BackupArn"]});
    let mut client = Client::connect(table.address).await?;
    wait_until("the backup is available", BACKUP_TIMEOUT, async || {
        let described = client.call("DescribeBackup", backup.clone()).await?;
        Ok(described["BackupDescription"]["BackupDetails"]["BackupStatus"] == "AVAILABLE")
    })
    .await?;
    client.call("DeleteBackup", backup).await.map(drop)
}

fn burst(options: &Options) -> Keys {
    let items = f64::from(options.rate) * options.row_seconds.as_secs_f64();
    Keys::all(0..(items as u64).next_multiple_of(100))
}

async fn fill_and_drop(options: &Options, table: &Table) -> Result<()> {
    table.create().await?;
    table.fill(burst(options), Deadline::FAR_OFF).await?;
    table.call("DeleteTable", json!({})).await.map(drop)
}

async fn watch(server: &Server, store: &mut Ebbdb, period: Duration) -> Result<Peaks> {
    let (began, mut peaks) = (Instant::now(), Peaks::default());
    while began.elapsed() < period {
        let asked = Instant::now();
        let (health, status) = (server.health().await?, store.status().await?);
        ensure!(health.passes, "the health check fails: {}", health.text);
        peaks = Peaks {
            wait: peaks.wait.max(asked.elapsed()),
            lag: peaks.lag.max(Duration::from_millis(status.lag_millis)),
            resident_bytes: peaks.resident_bytes.max(server.resident_bytes()?),
            journal_bytes: peaks.journal_bytes.max(server.journal_bytes()),
            disk_bytes: peaks.disk_bytes.max(server.disk_bytes()),
        };
        sleep(SAMPLE_INTERVAL).await;
    }
    Ok(peaks)
}

fn judge(options: &Options, history: &[Peaks]) -> Result<()> {
    print_heading(&["Soak", "Measured", "Target", "Verdict"]);
    let mut all_met = true;
    let mut row = |subject: &str, measured: String, target: String, met: bool| {
        print_row(&[subject, &measured, &target, verdict(met)]);
        all_met &= met;
    };
    let longest = |figure: fn(&Peaks) -> Duration| history.iter().map(figure).max().unwrap_or_default();
    for (subject, worst) in [("Longest wait", longest(|it| it.wait)), ("Longest lag", longest(|it| it.lag))] {
        row(subject, time(worst), format!("no stall: under {}", time(options.stall)), worst < options.stall);
    }
    if history.len() >= ROWS_TO_JUDGE_LEVELS {
        for (subject, growth) in [
            ("Memory", late_growth(history, |it| it.resident_bytes as f64)),
            ("Journals", late_growth(history, |it| it.journal_bytes as f64)),
            ("Directory", late_growth(history, |it| it.disk_bytes as f64)),
        ] {
            let measured = format!("in the last third, {growth:.2}x the earlier peak");
            row(subject, measured, format!("level: at most {LEVEL_GROWTH}x"), growth <= LEVEL_GROWTH);
        }
    }
    ensure!(all_met, "the server stalled or grew");
    Ok(())
}
