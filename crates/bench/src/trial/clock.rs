//! The system clock misbehaves under a running server. libfaketime moves the wall clock alone.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::time::sleep;

use super::{Subject, preload};
use crate::clock::wait_until;
use crate::markdown::{print_heading, print_row};
use crate::server::{Server, run_tool};
use crate::table::Table;

const MINUTE: i64 = 60;
const HOUR: i64 = 60 * MINUTE;
/// The time that can be made to pass at a stroke.
const SKIPPABLE_SECONDS: u64 = 610;
const BRIEFLY: Duration = Duration::from_millis(200);
/// Removal starts within a second, so what has not happened by then is not going to.
const REMOVAL_CHANCE: Duration = Duration::from_millis(1_500);
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    #[command(flatten)]
    subject: Subject,
    /// libfaketime for programs with threads; the default is Debian's, and the loader expands $LIB
    #[arg(long, value_name = "PATH", default_value = "/usr/$LIB/faketime/libfaketimeMT.so.1")]
    libfaketime: String,
}

pub async fn run(options: &Options) -> Result<()> {
    print_heading(&["The system clock", "Verdict"]);
    let mut broken = 0;
    let mut judge = |promise: &str, outcome: Result<()>| {
        broken += u32::from(outcome.is_err());
        print_row(&[
            promise,
            &outcome.map_or_else(|error| format!("**broken**: {error:#}"), |()| "kept".into()),
        ]);
    };
    let rig = || Rig::new(options);
    judge("A step back revives nothing, also across a restart", step_back(rig()?).await);
    judge("A leap hides items until it is put right", leap_put_right(rig()?).await);
    judge("A restart does not make a leap permanent", leap_put_right_while_down(rig()?).await);
    judge("`ebbdb clock accept` makes a leap permanent", leap_accepted(rig()?).await);
    judge("So does standing for ten minutes", leap_that_stands(rig()?).await);
    judge("`--reset-clock` undoes a start on a wrong clock", reset(rig()?).await);
    ensure!(broken == 0, "{broken} promises were broken");
    Ok(())
}

async fn step_back(mut rig: Rig) -> Result<()> {
    rig.start().await?;
    // What has been removed could not come back anyway.
    rig.table.set_policy(json!({"RemovalDelaySeconds": HOUR})).await?;
    rig.put_and_see_expire("brief").await?;
    for offset in [-MINUTE, -2 * HOUR] {
        rig.set_offset(offset)?;
        rig.expect(&["hour", "pinned"], 3).await.context("after the step")?;
        rig.server.crash_and_restart().await?;
        rig.expect(&["hour", "pinned"], 3).await.context("after the restart")?;
    }
    Ok(())
}

async fn leap_put_right(mut rig: Rig) -> Result<()> {
    rig.start().await?;
    rig.leap().await?;
    rig.set_offset(0)?;
    rig.expect(&["hour", "pinned"], 2).await.context("once it is put right")?;
    ensure!(!rig.health_names_leap().await?, "the health check still names the leap");
    Ok(())
}

async fn leap_put_right_while_down(mut rig: Rig) -> Result<()> {
    rig.start().await?;
    rig.leap().await?;
    rig.server.kill()?;
    rig.set_offset(0)?;
    rig.server.start().await?;
    rig.expect(&["hour", "pinned"], 2).await
}

async fn leap_accepted(mut rig: Rig) -> Result<()> {
    rig.start().await?;
    rig.leap().await?;
    run_tool(&mut rig.server.remote_command(&["clock", "accept"]))?;
    rig.confirm_leap_is_permanent().await
}

async fn leap_that_stands(mut rig: Rig) -> Result<()> {
    rig.held_back.set_len(SKIPPABLE_SECONDS)?;
    rig.start().await?;
    rig.leap().await?;
    rig.held_back.set_len(SKIPPABLE_SECONDS - 9 * MINUTE as u64)?;
    sleep(REMOVAL_CHANCE).await;
    rig.expect(&["pinned"], 2).await.context("after nine minutes")?;
    rig.held_back.set_len(0)?;
    rig.confirm_leap_is_permanent().await
}

async fn reset(mut rig: Rig) -> Result<()> {
    rig.set_offset(24 * HOUR)?;
    rig.start().await?;
    rig.server.kill()?;
    rig.set_offset(0)?;
    rig.server.start().await?;
    rig.put("held", ttl(BRIEFLY)).await?;
    sleep(2 * BRIEFLY).await;
    rig.expect(&["held", "hour", "pinned"], 3).await.context("while time holds still")?;

    rig.server.flags.push("--reset-clock".into());
    rig.server.crash_and_restart().await?;
    rig.put_and_see_expire("after the reset").await?;
    rig.server.flags.pop();
    rig.server.crash_and_restart().await?;
    rig.put_and_see_expire("after the next restart").await?;
    ensure!(rig.visible().await? == ["held", "hour", "pinned"], "the reset changed which items are live");
    Ok(())
}

/// A server whose clocks can be moved.
struct Rig {
    server: Server,
    table: Table,
    offset_file: PathBuf,
    held_back: File,
    _directory: TempDir,
}

impl Rig {
    fn new(options: &Options) -> Result<Self> {
        let directory = options.subject.launcher.directory()?;
        let (offset_file, held_back) = (directory.path().join("offset"), directory.path().join("held-back"));
        let library = preload::build(preload::HOLD_BACK_CLOCKS, &directory)?;
        let mut server = options.subject.server()?;
        server.environment = vec![
            ("LD_PRELOAD", format!("{}:{}", library.display(), options.libfaketime).into()),
            ("HOLD_BACK_FILE", held_back.clone().into()),
            ("FAKETIME_TIMESTAMP_FILE", offset_file.clone().into()),
            ("FAKETIME_NO_CACHE", "1".into()),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "1".into()),
        ];
        let table = Table::new(server.address, "timed", 1);
        let rig =
            Self { server, table, offset_file, held_back: File::create(held_back)?, _directory: directory };
        rig.set_offset(0)?;
        Ok(rig)
    }

    /// Starts it with two items: `hour`, which lives that long, and `pinned`.
    async fn start(&mut self) -> Result<()> {
        self.server.start().await?;
        let log = self.server.log()?;
        ensure!(!log.contains("cannot be preloaded"), "is libfaketime installed? {log}");
        self.table.create().await?;
        self.put("hour", ttl(Duration::from_hours(1))).await?;
        self.put("pinned", json!({"S": "never"})).await
    }

    /// Sets the wall clock this many seconds from the true time.
    fn set_offset(&self, seconds: i64) -> Result<()> {
        // The file is read at every look at the clock, so it must never be half written.
        let draft = self.offset_file.with_extension("new");
        fs::write(&draft, format!("{seconds:+}\n"))?;
        Ok(fs::rename(draft, &self.offset_file)?)
    }

    /// Leaps past the deadline of `hour`, and checks that the server has its doubts.
    async fn leap(&self) -> Result<()> {
        self.set_offset(3 * HOUR)?;
        self.expect(&["pinned"], 2).await.context("at the leap")?;
        // A commit must not store the doubtful time either.
        self.put("pinned", json!({"S": "never"})).await?;
        sleep(REMOVAL_CHANCE).await;
        self.expect(&["pinned"], 2).await.context("after the leap")?;
        ensure!(self.server.log()?.contains("leapt"), "the leap is not logged");
        ensure!(self.health_names_leap().await?, "the health check does not name the leap");
        Ok(())
    }

    async fn confirm_leap_is_permanent(&mut self) -> Result<()> {
        wait_until("the hidden item is removed", PATIENCE, async || Ok(self.stored().await? == 1)).await?;
        ensure!(!self.health_names_leap().await?, "the health check still names the leap");
        self.set_offset(0)?;
        self.server.crash_and_restart().await?;
        self.expect(&["pinned"], 1).await.context("with the clock set back again")
    }

    async fn health_names_leap(&self) -> Result<bool> {
        let health = self.server.health().await?;
        ensure!(health.passes, "the health check fails: {}", health.text);
        Ok(health.text.contains("leapt"))
    }

    async fn put(&self, name: &str, ttl: Value) -> Result<()> {
        let item = json!({"pk": {"S": "all"}, "sk": {"S": name}, "ebb:ttl_ms": ttl});
        self.table.call("PutItem", json!({"Item": item})).await.map(drop)
    }

    async fn put_and_see_expire(&self, name: &str) -> Result<()> {
        self.put(name, ttl(BRIEFLY)).await?;
        let is_gone = async || Ok(!self.visible().await?.contains(&json!(name)));
        wait_until(&format!("the item `{name}` expires"), PATIENCE, is_gone).await
    }

    async fn expect(&self, visible: &[&str], stored: u64) -> Result<()> {
        let found = (self.visible().await?, self.stored().await?);
        ensure!(found.0 == visible && found.1 == stored, "expected {:?}, found {found:?}", (visible, stored));
        Ok(())
    }

    async fn visible(&self) -> Result<Vec<Value>> {
        let page = self.table.call("Scan", json!({})).await?;
        let items = page["Items"].as_array().context("Scan has no Items")?;
        Ok(items.iter().map(|item| item["sk"]["S"].clone()).collect())
    }

    async fn stored(&self) -> Result<u64> {
        self.table.call("DescribeExpiry", json!({})).await?["StoredItems"].as_u64().context("no StoredItems")
    }
}

fn ttl(duration: Duration) -> Value {
    json!({"N": duration.as_millis().to_string()})
}
