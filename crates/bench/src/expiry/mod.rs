//! The `expiry` command: how promptly ebbdb removes items, and what that and a large table cost.
//!
//! Every scenario runs on the real clock, on a server of its own.

mod burst;
mod empty;
mod few;
mod head;
mod interference;
#[cfg(feature = "mongodb")]
mod mongodb;
mod scale;
mod steady;
mod store;
mod traffic;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use crate::clock::parse_seconds;
use crate::markdown::{print_heading, print_row, verdict};
use crate::server::{Launcher, Product, Server};
use crate::table::parse_items;

#[derive(Clone, Copy, Debug, ValueEnum)]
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
    /// One very large table: memory, a few due, a restart after kill -9, and a new rule
    Scale,
    /// Writes with a short TTL at a fixed rate, for a long time
    Steady,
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
    scale: scale::Sizes,
    #[command(flatten)]
    steady: steady::Sizes,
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
    let scenarios = if options.scenario.is_empty() { Scenario::value_variants() } else { &options.scenario };
    let mut report = Report::default();
    let mut failures = 0;
    for scenario in scenarios {
        eprintln!("{scenario:?}");
        let result = match scenario {
            Scenario::Empty => empty::run(options, &mut report).await,
            Scenario::Burst => burst::run(options, &mut report).await,
            Scenario::Few => few::run(options, &mut report).await,
            Scenario::Interference => interference::run(options, &mut report).await,
            Scenario::Head => head::run(options, &mut report).await,
            Scenario::Scale => scale::run(options, &mut report).await,
            Scenario::Steady => steady::run(options, &mut report).await,
        };
        if let Err(error) = result {
            report.add([&format!("{scenario:?}"), &format!("`{error:#}`"), "", "**failed**"]);
            failures += 1;
        }
    }
    report.print();
    ensure!(failures == 0, "{failures} of the scenarios failed");
    Ok(())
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
