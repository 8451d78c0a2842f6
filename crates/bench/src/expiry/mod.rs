//! The `expiry` command: how promptly ebbdb removes items, and what that and a large table cost.
//!
//! Every scenario runs on the real clock, on a server of its own unless it uses the large table.

mod burst;
mod empty;
mod erasure;
mod few;
mod forecast;
mod head;
mod interference;
mod large;
#[cfg(feature = "mongodb")]
mod mongodb;
mod scale;
mod shrink;
mod steady;
pub mod store;
mod traffic;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use self::large::Large;
use crate::clock::parse_seconds;
use crate::markdown::{print_heading, print_row, verdict};
use crate::server::{Launcher, Product, Server};
use crate::table::parse_items;

/// They run in this order.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Scenario {
    /// Start-up time, memory and idle CPU, with no tables and with many
    Empty,
    /// Many items due at once, beside MongoDB and Valkey
    Burst,
    /// A few items due among many
    Few,
    /// Requests at a fixed rate while many items expire
    Interference,
    /// Query at the head of a partition that has lost many items
    Head,
    /// Writes with a short TTL at a fixed rate, for a long time
    Steady,
    /// The directory's size after a whole table has expired
    Shrink,
    /// One very large table: the time and error of ForecastExpiry
    Forecast,
    /// The same table: requests at a fixed rate during an erasure pass
    Erasure,
    /// The same table: memory, a few due, a restart after kill -9, and a new rule
    Scale,
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// The ebbdb program
    #[arg(long, value_name = "PATH")]
    ebbdb: PathBuf,
    /// The mongod program, for `burst`; needs a build with `--features mongodb`
    #[arg(long, value_name = "PATH")]
    mongod: Option<PathBuf>,
    /// The valkey-server program, for `burst`
    #[arg(long, value_name = "PATH")]
    valkey: Option<PathBuf>,
    /// The scenarios to run, separated by commas [default: all]
    #[arg(long, value_delimiter = ',')]
    scenario: Vec<Scenario>,
    /// Before items fall due together, allow this many times their expected loading time
    #[arg(long, value_name = "TIMES", default_value_t = 2)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..100))]
    load_margin: u32,
    /// How long to let a server settle, and to observe it, wherever a scenario does either
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = parse_seconds)]
    window: Duration,
    /// Items that fall due in `few` and in `scale`
    #[arg(long, value_name = "ITEMS", default_value_t = 5_000, value_parser = parse_items)]
    few_due: u64,
    #[command(flatten)]
    launcher: Launcher,

    #[command(flatten)]
    empty: empty::Sizes,
    #[command(flatten)]
    burst: burst::Sizes,
    #[command(flatten)]
    few: few::Sizes,
    #[command(flatten)]
    interference: interference::Sizes,
    #[command(flatten)]
    head: head::Sizes,
    #[command(flatten)]
    steady: steady::Sizes,
    #[command(flatten)]
    shrink: shrink::Sizes,
    #[command(flatten)]
    large: large::Sizes,
    #[command(flatten)]
    erasure: erasure::Sizes,
}

impl Options {
    async fn start_ebbdb(&self) -> Result<Server> {
        self.launcher.start(Product::Ebbdb, &self.ebbdb).await
    }
}

pub async fn run(options: &Options) -> Result<()> {
    ensure!(
        cfg!(feature = "mongodb") || options.mongod.is_none(),
        "--mongod needs a build with `--features mongodb`"
    );
    let is_chosen = |scenario: &&Scenario| options.scenario.is_empty() || options.scenario.contains(scenario);
    let (mut report, mut large, mut failures) = (Report::default(), None, 0);
    for &scenario in Scenario::value_variants().iter().filter(is_chosen) {
        eprintln!("{scenario:?}");
        if let Err(error) = run_one(scenario, options, &mut large, &mut report).await {
            report.add([&format!("{scenario:?}"), &format!("`{error:#}`"), "", "**failed**"]);
            failures += 1;
        }
    }
    report.print();
    ensure!(failures == 0, "{failures} of the scenarios failed");
    Ok(())
}

async fn run_one(
    scenario: Scenario,
    options: &Options,
    large: &mut Option<Large>,
    report: &mut Report,
) -> Result<()> {
    match scenario {
        Scenario::Empty => empty::run(options, report).await,
        Scenario::Burst => burst::run(options, report).await,
        Scenario::Few => few::run(options, report).await,
        Scenario::Interference => interference::run(options, report).await,
        Scenario::Head => head::run(options, report).await,
        Scenario::Steady => steady::run(options, report).await,
        Scenario::Shrink => shrink::run(options, report).await,
        Scenario::Forecast => {
            forecast::run(options, Large::shared(large, options, report).await?, report).await
        }
        Scenario::Erasure => {
            erasure::run(options, Large::shared(large, options, report).await?, report).await
        }
        Scenario::Scale => scale::run(options, Large::shared(large, options, report).await?, report).await,
    }
}

/// The findings so far. Those made before a scenario fails are kept.
#[derive(Default)]
struct Report {
    rows: Vec<[String; 4]>,
}

impl Report {
    fn judge(&mut self, subject: &str, measured: &str, target: &str, met: bool) {
        self.add([subject, measured, target, verdict(met)]);
    }

    /// Adds a figure that has no target.
    fn note(&mut self, subject: &str, measured: &str) {
        self.add([subject, measured, "", ""]);
    }

    fn add(&mut self, row: [&str; 4]) {
        eprintln!("  {}: {}", row[0], row[1]);
        self.rows.push(row.map(String::from));
    }

    fn print(&self) {
        print_heading(&["Expiry and scale", "Measured", "Target", "Verdict"]);
        for row in &self.rows {
            print_row(row);
        }
    }
}
