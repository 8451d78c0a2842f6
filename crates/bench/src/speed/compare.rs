//! The `compare` command: the same plan on ebbdb and on each peer, one server at a time.

use std::path::{Path, PathBuf};
use std::{env, fs, thread};

use anyhow::{Context, Result};

use super::workload::Workload;
use super::{Outcome, Outcomes, Plan, chart, report_errors, signed};
use crate::clock::Deadline;
use crate::generator::{Expect, Keys};
use crate::markdown::{print_heading, print_row, time, verdict};
use crate::server::{Launcher, Product};
use crate::table::Table;
use crate::valkey::Valkey;

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// The ebbdb program
    #[arg(long, value_name = "PATH")]
    ebbdb: PathBuf,
    /// The dynoxide program, from `cargo install dynoxide-rs`
    #[arg(long, value_name = "PATH")]
    dynoxide: Option<PathBuf>,
    /// The dynalite program, from `npm install dynalite`
    #[arg(long, value_name = "PATH")]
    dynalite: Option<PathBuf>,
    /// The valkey-server program, whose GET and SET stand beside GetItem and PutItem
    #[arg(long, value_name = "PATH")]
    valkey: Option<PathBuf>,
    /// Also draw the results
    #[arg(long, value_name = "FILE.svg")]
    chart: Option<PathBuf>,
    #[command(flatten)]
    plan: Plan,
    #[command(flatten)]
    launcher: Launcher,
}

/// One server's results.
pub(super) struct Column {
    pub product: Product,
    pub outcomes: Outcomes,
}

impl Column {
    pub fn per_second(&self, workload: Workload) -> Option<f64> {
        Some(self.outcomes.get(&workload)?.tally()?.per_second())
    }
}

pub async fn run(options: &Options) -> Result<()> {
    let programs = [
        (Product::Ebbdb, Some(&options.ebbdb)),
        (Product::Dynoxide, options.dynoxide.as_ref()),
        (Product::Dynalite, options.dynalite.as_ref()),
        (Product::Valkey, options.valkey.as_ref()),
    ];
    let programs: Vec<_> =
        programs.into_iter().filter_map(|(product, path)| Some((product, path?))).collect();
    // A program that cannot start should fail now, not minutes into the run.
    for &(product, program) in &programs {
        options.launcher.start(product, program).await?;
    }
    let mut columns = Vec::new();
    for (product, program) in programs {
        columns.push(run_on(options, product, program).await?);
    }
    let ceiling = run_on(options, Product::Ceiling, &env::current_exe()?).await?;

    println!(
        "Requests a second, on {} cores shared with the load generator.",
        thread::available_parallelism()?
    );
    println!("{} In brackets: ebbdb's speed as a multiple of the peer's.", options.plan);
    print_table(&columns[0], &columns[1..], &ceiling);
    if let Some(path) = &options.chart {
        fs::write(path, chart::draw(&columns)).with_context(|| format!("writing {}", path.display()))?;
    }
    report_errors(columns.iter().chain([&ceiling]).map(|column| (column.product, &column.outcomes)))
}

async fn run_on(options: &Options, product: Product, program: &Path) -> Result<Column> {
    eprintln!("{product}");
    let server = options.launcher.start(product, program).await?;
    let plan = &options.plan;
    let outcomes = match product {
        Product::Valkey => run_on_valkey(plan, &Valkey::connect(server.address).await?).await?,
        Product::Ceiling => {
            let table = Table::new(server.address, "constant", plan.items);
            let gets = table.generator(table.get(Expect::Items(1)), Keys::RandomBelow(plan.items));
            Outcomes::from([(Workload::Get, plan.measure(Workload::Get, gets).await?)])
        }
        Product::Ebbdb => {
            let mut outcomes = plan.run(server.address).await;
            outcomes.extend(signed::run(plan, &server).await?);
            outcomes
        }
        _ => plan.run(server.address).await,
    };
    Ok(Column { product, outcomes })
}

async fn run_on_valkey(plan: &Plan, valkey: &Valkey) -> Result<Outcomes> {
    valkey.fill(Keys::all(0..plan.items), Deadline::FAR_OFF).await?;
    let mut outcomes = Outcomes::new();
    for workload in plan.workloads() {
        let generator = match workload {
            Workload::Get | Workload::GetSerial => valkey.gets(Keys::RandomBelow(plan.items)),
            Workload::Put | Workload::PutSerial => valkey.sets(Keys::RandomBelow(plan.items)),
            _ => continue,
        };
        outcomes.insert(workload, plan.measure(workload, generator).await.unwrap_or_else(Outcome::from));
    }
    Ok(outcomes)
}

fn print_table(ebbdb: &Column, peers: &[Column], ceiling: &Column) {
    let mut heading = ["Workload", "ebbdb", "ebbdb's p99"].map(String::from).to_vec();
    heading.extend(peers.iter().map(|peer| peer.product.to_string()));
    heading.push("Target".to_owned());
    print_heading(&heading);

    for (&workload, outcome) in &ebbdb.outcomes {
        let p99 = outcome.tally().map(|tally| time(tally.latency.p99())).unwrap_or_default();
        let mut row = vec![workload.to_string(), outcome.cell(), p99];
        row.extend(peers.iter().map(|peer| peer_cell(workload, ebbdb, peer)));
        row.push(target_cell(workload, ebbdb, peers).unwrap_or_default());
        print_row(&row);
    }
    let mut row =
        vec!["The ceiling: hyper answering a constant".to_owned(), ceiling.outcomes[&Workload::Get].cell()];
    row.resize(heading.len(), String::new());
    print_row(&row);
}

fn lead(workload: Workload, ebbdb: &Column, peer: &Column) -> Option<f64> {
    Some(ebbdb.per_second(workload)? / peer.per_second(workload)?)
}

fn peer_cell(workload: Workload, ebbdb: &Column, peer: &Column) -> String {
    let cell = peer.outcomes.get(&workload).map(Outcome::cell).unwrap_or_default();
    match lead(workload, ebbdb, peer) {
        Some(lead) => format!("{cell} ({lead:.1}x)"),
        None => cell,
    }
}

/// Judges ebbdb against the fastest peer that the target names, if both were measured.
fn target_cell(workload: Workload, ebbdb: &Column, peers: &[Column]) -> Option<String> {
    if workload == Workload::Append {
        let cost = ebbdb.per_second(Workload::Put)? / ebbdb.per_second(workload)?;
        let met = cost <= 2.0 && ebbdb.outcomes[&workload].error().is_none();
        return Some(format!("costs {cost:.1}x a plain put, at most 2x: {}", verdict(met)));
    }
    let target = workload.target();
    let (rival, lead) = peers
        .iter()
        .filter(|peer| target.peers.contains(&peer.product))
        .filter_map(|peer| Some((peer.product, lead(workload, ebbdb, peer)?)))
        .min_by(|(_, one), (_, other)| one.total_cmp(other))?;
    let met = lead >= target.times && ebbdb.outcomes[&workload].error().is_none();
    Some(format!("{}x {rival}: {}", target.times, verdict(met)))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::generator::Tally;

    fn column(product: Product, per_second: u32) -> Column {
        let outcome = || {
            let mut tally = Tally { elapsed: Duration::from_secs(1), ..Tally::default() };
            (0..per_second).for_each(|_| tally.latency.record(Duration::from_millis(1)));
            Outcome::Measured(Box::new(tally))
        };
        Column {
            product,
            outcomes: Outcomes::from([(Workload::Get, outcome()), (Workload::Scan, outcome())]),
        }
    }

    #[test]
    fn target_is_judged_against_the_fastest_peer_that_it_names() {
        let ebbdb = column(Product::Ebbdb, 30);
        let peers =
            [column(Product::Dynoxide, 10), column(Product::Dynalite, 20), column(Product::Valkey, 90)];
        assert_eq!(target_cell(Workload::Get, &ebbdb, &peers).unwrap(), "3x Dynoxide: met");
        assert_eq!(target_cell(Workload::Scan, &ebbdb, &peers).unwrap(), "2x dynalite: **missed**");
        assert_eq!(target_cell(Workload::Put, &ebbdb, &peers), None);
    }
}
