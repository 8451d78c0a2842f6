//! What a server costs when it holds nothing: with no tables, and with many.

use std::time::Duration;

use anyhow::Result;
use tokio::time::sleep;

use super::store::Ebbdb;
use super::{Options, Report};
use crate::markdown::{count, megabytes, time};
use crate::server::Server;

const READY_WITHIN: Duration = Duration::from_millis(100);
const RESIDENT_BYTES: u64 = 30_000_000;
/// The share of a core that passes for none: one tick of CPU time in ten seconds.
const IDLE_CPU_SHARE: f64 = 0.001;
/// Many tables should cost little more, which is taken to mean within twice those limits.
const MANY_TABLES_ALLOWANCE: u32 = 2;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Scenario empty")]
pub struct Sizes {
    /// Empty tables, each with TTL enabled
    #[arg(long, value_name = "TABLES", default_value_t = 1_000)]
    empty_tables: u64,
}

pub async fn run(options: &Options, report: &mut Report) -> Result<()> {
    let mut server = options.start_ebbdb().await?;
    judge("Empty server", &server, 1, options.window, report).await?;

    let tables = options.empty.empty_tables;
    for nth in 0..tables {
        Ebbdb::create(server.address, &format!("table_{nth}"), 1).await?;
    }
    server.crash_and_restart().await?;
    let subject = format!("{} empty tables, restarted", count(tables));
    judge(&subject, &server, MANY_TABLES_ALLOWANCE, options.window, report).await
}

async fn judge(
    subject: &str,
    server: &Server,
    allowance: u32,
    window: Duration,
    report: &mut Report,
) -> Result<()> {
    // Whatever start-up left to the background is not idleness.
    sleep(Duration::from_secs(1)).await;
    let before = server.cpu_time()?;
    sleep(window).await;
    let idle_cpu = server.cpu_time()? - before;
    let resident = server.resident_bytes()?;

    let (ready_limit, resident_limit) = (READY_WITHIN * allowance, RESIDENT_BYTES * u64::from(allowance));
    report.judge(
        subject,
        &format!(
            "ready in {}, {} resident, {} of CPU in {} idle",
            time(server.startup),
            megabytes(resident),
            time(idle_cpu),
            time(window)
        ),
        &format!("ready in {}, under {}, no CPU", time(ready_limit), megabytes(resident_limit)),
        server.startup <= ready_limit
            && resident < resident_limit
            && idle_cpu <= window.mul_f64(IDLE_CPU_SHARE),
    );
    Ok(())
}
