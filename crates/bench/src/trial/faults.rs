//! The disk fails or fills up: writes must stop and say why, and a restart must find all that was
//! acknowledged.

use std::io;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use fastrand::Rng;

use super::oracle::Oracle;
use super::volume::Volume;
use super::{Counts, Subject, check, preload};
use crate::client::Refusal;
use crate::clock::wait_until;
use crate::server::{Server, is_journal};

const EIO: i32 = 5;
const ENOSPC: i32 = 28;
/// Items so large that a few writes lead to flushes and compactions.
const PADDING_BYTES: usize = 60_000;
/// How long a failure in the background may take to reach the health check.
const NOTICE_TIMEOUT: Duration = Duration::from_secs(10);
const VOLUME_BYTES: u64 = 128 << 20;
const MOST_SPARE_BYTES: u64 = 16 << 20;
/// Far more than fit in the spare room.
const WRITES_TO_FILL: u64 = 20_000;

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    #[command(flatten)]
    subject: Subject,
    /// Requests that write, in each run
    #[arg(long, default_value_t = 100)]
    writes: u64,
    /// The first call to fail
    #[arg(long, value_name = "NTH", default_value_t = 1)]
    first: u32,
    /// Fail only every so many calls
    #[arg(long, value_name = "CALLS", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    every: u16,
}

#[derive(clap::Args)]
pub struct FullDiskOptions {
    #[command(flatten)]
    subject: Subject,
    /// How many disks to fill
    #[arg(long, default_value_t = 50)]
    rounds: u32,
}

/// Goes on after a broken promise, because each run stands alone and the pattern helps to find the cause.
pub async fn each_call(options: &Options) -> Result<()> {
    let directory = options.subject.launcher.directory()?;
    let library = preload::build(preload::FAIL_CALL, &directory)?;
    let (rng, mut counts, mut broken) = (options.subject.rng(), Counts::default(), 0);
    for errno in [EIO, ENOSPC] {
        for nth in (options.first..).step_by(options.every.into()) {
            let mut server = options.subject.churning_server("1h")?;
            server.environment = vec![
                ("LD_PRELOAD", library.clone().into()),
                ("FAIL_DIRECTORY", server.data.clone().into()),
                ("FAIL_NTH", nth.to_string().into()),
                ("FAIL_ERRNO", errno.to_string().into()),
            ];
            let mut run = Run::new(server, errno, rng.clone());
            let answers = run.start().await?;
            let at_start = injected(&run.server)?.is_some();
            // Some tidying may fail at start-up, and the audit shows whether that was harmless.
            let rode_out = at_start && answers && run.server.health().await?.passes;
            if answers && run.oracle.create().await.is_ok() {
                run.oracle.work(&mut run.rng, options.writes).await?;
            }
            let Some((call, file)) = injected(&run.server)? else { break };
            let place = if is_journal(Path::new(&file)) { "a journal" } else { "another file" };
            let (outcome, stopped) = match (answers, rode_out) {
                (false, _) => ("Start-up ended", run.confirm_explained()),
                (true, true) => ("Start-up went on", Ok(())),
                (true, false) => ("Writes stopped", run.confirm_stopped().await),
            };
            counts.note(&format!("{outcome} after a failed {call} of {place}"));
            for error in [stopped, run.recover(&mut counts).await].into_iter().filter_map(Result::err) {
                eprintln!("call {nth}, {call} of {file}, failed with error {errno}: {error:#}");
                broken += 1;
            }
        }
    }
    ensure!(!counts.0.is_empty(), "no call was made to fail");
    counts.print("Failed writes and syncs");
    ensure!(broken == 0, "{broken} promises were broken");
    Ok(())
}

/// The call that was made to fail and its file, unless the run had too few calls.
fn injected(server: &Server) -> Result<Option<(String, String)>> {
    let log = server.log()?;
    let found = log.lines().find_map(|line| line.strip_prefix("injected: ")?.split_once(' '));
    Ok(found.map(|(call, file)| (call.to_owned(), file.to_owned())))
}

pub async fn full_disk(options: &FullDiskOptions) -> Result<()> {
    let (mut rng, mut counts) = (options.subject.rng(), Counts::default());
    for round in 1..=options.rounds {
        fill_one(&options.subject, &mut rng, &mut counts).await.with_context(|| format!("round {round}"))?;
    }
    counts.print("Full disks");
    Ok(())
}

async fn fill_one(subject: &Subject, rng: &mut Rng, counts: &mut Counts) -> Result<()> {
    let volume = Volume::create(&subject.launcher, VOLUME_BYTES)?;
    let mut run = Run::new(subject.churning_server("1s")?, ENOSPC, rng.fork());
    run.server.data = volume.data();
    run.server.start().await?;
    run.oracle.create().await?;
    volume.fill(rng.u64(..MOST_SPARE_BYTES))?;
    run.oracle.work(rng, WRITES_TO_FILL).await?;
    run.confirm_stopped().await?;
    counts.note("Disks filled");

    // A supervisor would restart it before anyone had made room.
    run.server.kill()?;
    if run.start().await? {
        counts.note("Starts on the full disk that answered");
    } else {
        counts.note("Starts on the full disk that ended with an error");
        run.confirm_explained()?;
    }
    volume.make_room()?;
    run.recover(counts).await
}

/// One directory, which meets one failure.
struct Run {
    server: Server,
    oracle: Oracle,
    /// The system's words for the failure.
    cause: String,
    rng: Rng,
}

impl Run {
    fn new(server: Server, errno: i32, rng: Rng) -> Self {
        let cause = io::Error::from_raw_os_error(errno).to_string();
        let cause = cause.split(" (").next().unwrap_or_default().to_owned();
        Self { oracle: Oracle::new(server.address, PADDING_BYTES), server, cause, rng }
    }

    /// Returns whether the server came to answer, healthy or not, rather than end.
    async fn start(&mut self) -> Result<bool> {
        self.server.spawn()?;
        let has_settled =
            async || Ok(self.server.health().await.is_ok() || self.server.confirm_running().is_err());
        wait_until("the server answers or ends", NOTICE_TIMEOUT, has_settled).await?;
        Ok(self.server.confirm_running().is_ok())
    }

    fn confirm_explained(&self) -> Result<()> {
        let log = self.server.log()?;
        ensure!(log.contains(&self.cause), "the server ended without naming the cause: {log}");
        Ok(())
    }

    async fn confirm_stopped(&mut self) -> Result<()> {
        self.server.confirm_running()?;
        wait_until("the health check fails", NOTICE_TIMEOUT, async || {
            Ok(!self.server.health().await?.passes)
        })
        .await?;
        let health = self.server.health().await?.text;
        ensure!(health.contains(&self.cause), "the health check does not name the cause: {health}");
        let write = async {
            self.oracle.create().await?;
            self.oracle.try_write(&mut self.rng).await
        };
        match write.await {
            Ok(()) => bail!("a write was acknowledged while the health check failed"),
            Err(error) if Refusal::is(&error, &self.cause) => Ok(()),
            Err(error) => bail!("a refused write does not name the cause: {error:#}"),
        }
    }

    async fn recover(mut self, counts: &mut Counts) -> Result<()> {
        self.server.kill()?;
        self.server.environment.clear();
        self.server.start().await.context("restarting")?;
        self.oracle.create().await?;
        self.oracle.audit().await?;
        self.oracle.try_write(&mut self.rng).await.context("writing after the restart")?;
        self.server.kill()?;
        check(&self.server)?;
        counts.absorb(self.oracle.into_counts());
        Ok(())
    }
}
