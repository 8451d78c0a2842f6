//! Measures ebbdb beside its peers, with the same code for all of them.
//!
//! ```text
//! cargo build --release -p ebbdb -p ebbdb-bench --features ebbdb-bench/mongodb
//! cd target/release
//!
//! # Every workload on every server, one server at a time: about five minutes.
//! ./ebbdb-bench compare --ebbdb ./ebbdb --dynoxide dynoxide --dynalite dynalite \
//!     --valkey valkey-server --chart speed.svg
//!
//! # Expiry and scale, on the real clock: about half an hour.
//! ./ebbdb-bench expiry --ebbdb ./ebbdb --mongod mongod --valkey valkey-server
//!
//! # One of the trials, which fail when ebbdb breaks a promise.
//! ./ebbdb-bench trial crash --ebbdb ./ebbdb --rounds 200
//!
//! # One workload on a server that is already running, to profile it.
//! ./ebbdb-bench load --endpoint http://127.0.0.1:8000 --workload get --seconds 20
//! ```
//!
//! Results go to standard output as Markdown, and progress to standard error. A missed target is a
//! result like any other; the exit status reports failures only, such as a wrong reply.

mod ceiling;
mod client;
mod clock;
mod expiry;
mod generator;
mod level;
#[cfg(feature = "mongodb")]
mod local_cluster;
mod markdown;
mod server;
mod speed;
mod table;
mod trial;
mod valkey;
mod wire;

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Parser;
use tokio::runtime;
use tokio::signal::unix::{SignalKind, signal};

/// Measures ebbdb beside its peers, over loopback
#[derive(Parser)]
enum Command {
    /// Load a DynamoDB endpoint that is already running
    Load(speed::load::Options),
    /// Start ebbdb and its peers in turn, and compare their speed
    Compare(speed::compare::Options),
    /// Measure ebbdb's expiry and scale on the real clock
    Expiry(expiry::Options),
    /// Compare nodes on MongoDB with its bare driver; run it under cluster/local
    #[cfg(feature = "mongodb")]
    Cluster(speed::cluster::Options),
    /// Put ebbdb through crashes, faults, clock steps and overload
    #[command(subcommand)]
    Trial(trial::Trial),
    #[command(hide = true)]
    Ceiling(ceiling::Options),
}

fn main() -> ExitCode {
    let Err(error) = run(Command::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn run(command: Command) -> Result<()> {
    match command {
        Command::Load(options) => measure(speed::load::run(&options)),
        Command::Compare(options) => measure(speed::compare::run(&options)),
        Command::Expiry(options) => measure(expiry::run(&options)),
        #[cfg(feature = "mongodb")]
        Command::Cluster(options) => measure(speed::cluster::run(&options)),
        Command::Trial(trial) => measure(trial.run()),
        Command::Ceiling(options) => runtime::Runtime::new()?.block_on(ceiling::serve(&options)),
    }
}

/// Runs a benchmark on one thread, which leaves the other cores to the server. A signal drops the
/// benchmark, and so ends its servers and deletes their data.
fn measure(benchmark: impl Future<Output = Result<()>>) -> Result<()> {
    runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        tokio::select! {
            result = benchmark => result,
            _ = interrupt.recv() => bail!("interrupted"),
            _ = terminate.recv() => bail!("terminated"),
        }
    })
}
