//! The `trial` command: ebbdb's promises, tried on the real program under bad conditions.
//!
//! Each trial is bounded, prints what it counted, and fails at the first broken promise. A seed
//! replays the requests and the chosen moments, though not the scheduling of threads.

mod clock;
#[cfg(feature = "mongodb")]
mod cluster;
mod crash;
mod faults;
mod oracle;
mod overload;
mod preload;
mod soak;
mod volume;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use fastrand::Rng;

use crate::markdown::{count, print_heading, print_row};
use crate::server::{Launcher, Product, Server, run_tool};

#[derive(clap::Subcommand)]
pub enum Trial {
    /// kill -9 at random moments
    Crash(crash::Options),
    /// The same, and unsynced bytes are lost; needs root, mkfs.ext4 and xfs_io
    PowerCut(crash::Options),
    /// Each write and sync of a short run fails in turn; needs a C compiler
    Faults(faults::Options),
    /// The disk fills up; needs root and mkfs.ext4
    FullDisk(faults::FullDiskOptions),
    /// The system clock steps back and leaps ahead; needs libfaketime and a C compiler
    Clock(clock::Options),
    /// Too much of everything, under a memory cap; needs prlimit
    Overload(overload::Options),
    /// Writing and expiring for a long time, with no stall and no growth
    Soak(soak::Options),
    /// Three nodes under load, while a node or a primary is killed or paused; run it under cluster/local
    #[cfg(feature = "mongodb")]
    Cluster(cluster::Options),
}

impl Trial {
    pub async fn run(&self) -> Result<()> {
        match self {
            Self::Crash(options) => crash::kills(options).await,
            Self::PowerCut(options) => crash::power_cuts(options).await,
            Self::Faults(options) => faults::each_call(options).await,
            Self::FullDisk(options) => faults::full_disk(options).await,
            Self::Clock(options) => clock::run(options).await,
            Self::Overload(options) => overload::run(options).await,
            Self::Soak(options) => soak::run(options).await,
            #[cfg(feature = "mongodb")]
            Self::Cluster(options) => cluster::run(options).await,
        }
    }
}

/// The program on trial.
#[derive(clap::Args)]
struct Subject {
    /// The ebbdb program
    #[arg(long, value_name = "PATH")]
    ebbdb: PathBuf,
    /// Decides every random choice
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[command(flatten)]
    launcher: Launcher,
}

impl Subject {
    fn rng(&self) -> Rng {
        eprintln!("--seed {}", self.seed);
        Rng::with_seed(self.seed)
    }

    fn server(&self) -> Result<Server> {
        self.launcher.prepare(Product::Ebbdb, &self.ebbdb)
    }

    /// A server that is always flushing, compacting and erasing.
    fn churning_server(&self, erase_within: &str) -> Result<Server> {
        let mut server = self.server()?;
        if self.launcher.memory_mib.is_none() {
            server.flags.push("--memory=32MiB".into());
        }
        server.flags.push(format!("--erase-within={erase_within}"));
        Ok(server)
    }
}

/// Runs `ebbdb check` on a stopped server's directory.
fn check(server: &Server) -> Result<()> {
    run_tool(server.command().args(["check", "--data"]).arg(&server.data)).map(drop)
}

/// How often each thing happened, which shows that a trial reached what it is meant to try.
#[derive(Default)]
struct Counts(BTreeMap<String, u64>);

impl Counts {
    fn note(&mut self, what: &str) {
        *self.0.entry(what.to_owned()).or_default() += 1;
    }

    fn absorb(&mut self, other: Self) {
        for (what, times) in other.0 {
            *self.0.entry(what).or_default() += times;
        }
    }

    fn print(&self, trial: &str) {
        print_heading(&[trial, "Count"]);
        for (what, &times) in &self.0 {
            print_row(&[what, &count(times)]);
        }
    }
}
