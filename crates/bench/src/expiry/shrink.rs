//! A whole table expires: the directory must shrink with nobody asking it to.

use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::time::sleep;

use super::store::{Cohort, Ebbdb};
use super::{Options, Report};
use crate::markdown::{count, megabytes, print_heading, print_row, time};
use crate::server::Server;
use crate::table::{ITEMS_PER_PARTITION, parse_items};

const SHRUNK_WITHIN: Duration = Duration::from_mins(5);
const SHRINK_FACTOR: u64 = 10;
const SAMPLE_INTERVAL: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Scenario shrink")]
pub struct Sizes {
    /// Items that fall due at once
    #[arg(long, value_name = "ITEMS", default_value_t = 5_000_000, value_parser = parse_items)]
    shrink_due: u64,
}

pub async fn run(options: &Options, report: &mut Report) -> Result<()> {
    let due = options.shrink.shrink_due;
    let server = options.start_ebbdb().await?;
    let mut store = Ebbdb::create(server.address, "shrink", due / ITEMS_PER_PARTITION).await?;
    let cohort = Cohort::load_alone(&mut store, due, options.load_margin).await?;
    cohort.deadline.passed().await;

    let (removal, (peak, last, took)) = tokio::try_join!(cohort.watch(&mut store), async {
        Ok(watch_directory(&server, options.window).await)
    })?;
    report.judge(
        &format!("The directory after {} items expire", count(due)),
        &format!(
            "all removed in {}; from a peak of {} to {} in {}",
            time(removal.ended),
            megabytes(peak),
            megabytes(last),
            time(took)
        ),
        &format!("under a tenth within {}", time(SHRUNK_WITHIN)),
        last < peak / SHRINK_FACTOR,
    );
    Ok(())
}

/// Prints its size once in each `window`, until it has shrunk or time is up. Returns its peak, its
/// last size and the time taken.
async fn watch_directory(server: &Server, window: Duration) -> (u64, u64, Duration) {
    print_heading(&["Seconds after the deadline", "Directory"]);
    let (began, mut peak, mut next_row) = (Instant::now(), 0, Duration::ZERO);
    loop {
        let (elapsed, bytes) = (began.elapsed(), server.disk_bytes());
        peak = peak.max(bytes);
        let is_over = bytes < peak / SHRINK_FACTOR || elapsed + SAMPLE_INTERVAL > SHRUNK_WITHIN;
        if is_over || elapsed >= next_row {
            print_row(&[count(elapsed.as_secs()), megabytes(bytes)]);
            next_row += window;
        }
        if is_over {
            return (peak, bytes, elapsed);
        }
        sleep(SAMPLE_INTERVAL).await;
    }
}
