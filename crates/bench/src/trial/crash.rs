//! The server is killed at random moments, and perhaps loses what it had not synced.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use fastrand::Rng;
use tokio::time::sleep;

use super::oracle::Oracle;
use super::volume::Volume;
use super::{Counts, Subject, check};
use crate::client::Refusal;
use crate::server::Server;

const LONGEST_WORK: Duration = Duration::from_millis(1_200);
/// About as long as it takes to make a new directory.
const FIRST_START: Duration = Duration::from_millis(80);
const PADDING_BYTES: usize = 2_000;
/// Enough to go through several journals. A new directory keeps the checks quick, and tries first starts.
const ROUNDS_PER_DIRECTORY: u32 = 40;
const VOLUME_BYTES: u64 = 4 << 30;

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    #[command(flatten)]
    subject: Subject,
    /// How many times to kill the server at work
    #[arg(long, default_value_t = 200)]
    rounds: u32,
}

pub async fn kills(options: &Options) -> Result<()> {
    run(options, || Ok(None)).await.map(|counts| counts.print("kill -9"))
}

pub async fn power_cuts(options: &Options) -> Result<()> {
    let volume = || Volume::create(&options.subject.launcher, VOLUME_BYTES).map(Some);
    run(options, volume).await.map(|counts| counts.print("Power cuts"))
}

async fn run(options: &Options, new_volume: impl Fn() -> Result<Option<Volume>>) -> Result<Counts> {
    let (mut rng, mut counts) = (options.subject.rng(), Counts::default());
    for first in (1..=options.rounds).step_by(ROUNDS_PER_DIRECTORY as usize) {
        let mut victim = Victim::new(&options.subject, new_volume()?)?;
        victim.interrupt_starts(FIRST_START, &mut rng, &mut counts).await?;
        victim.server.start().await.context("after interrupted first starts")?;
        let mut oracle = Oracle::new(victim.server.address, PADDING_BYTES);
        oracle.create().await?;
        for round in (first..=options.rounds).take(ROUNDS_PER_DIRECTORY as usize) {
            victim
                .round(&mut oracle, &mut rng, &mut counts)
                .await
                .with_context(|| format!("round {round}"))?;
            eprint!(".");
        }
        eprintln!();
        oracle.audit_whole_stream().await?;
        counts.absorb(oracle.into_counts());
    }
    Ok(counts)
}

struct Victim {
    // In the order in which they must go.
    server: Server,
    volume: Option<Volume>,
}

impl Victim {
    fn new(subject: &Subject, volume: Option<Volume>) -> Result<Self> {
        let mut server = subject.churning_server("1s")?;
        if let Some(volume) = &volume {
            server.data = volume.data();
        }
        Ok(Self { server, volume })
    }

    async fn round(&mut self, oracle: &mut Oracle, rng: &mut Rng, counts: &mut Counts) -> Result<()> {
        let moment = LONGEST_WORK.mul_f64(rng.f64());
        let (failures, struck) = tokio::join!(oracle.work(rng, u64::MAX), async {
            sleep(moment).await;
            self.strike()
        });
        struck?;
        if let Some(refusal) = failures?.iter().find(|failure| failure.is::<Refusal>()) {
            bail!("a request failed before the kill: {refusal:#}");
        }
        counts.note("Kills at work");

        self.interrupt_starts(self.server.startup, rng, counts).await?;
        check(&self.server)?;
        self.server.start().await?;
        oracle.audit().await
    }

    /// Starts and kills the server none or more times, each within `startup`.
    async fn interrupt_starts(
        &mut self,
        startup: Duration,
        rng: &mut Rng,
        counts: &mut Counts,
    ) -> Result<()> {
        while rng.u8(..5) < 2 {
            self.server.spawn()?;
            sleep(startup.mul_f64(rng.f64())).await;
            self.strike()?;
            counts.note("Kills during start-up or recovery");
        }
        Ok(())
    }

    fn strike(&mut self) -> Result<()> {
        self.server.confirm_running()?;
        self.server.kill()?;
        self.volume.as_ref().map_or(Ok(()), Volume::cut_power)
    }
}
