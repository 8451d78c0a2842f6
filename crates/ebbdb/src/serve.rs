//! `ebbdb serve`: its flags, and wiring the database to a socket.

use std::{
    io::{self, Write},
    num::NonZeroUsize,
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use clap::builder::BoolishValueParser;
use ebbdb_engine::{Database, ExpiryPolicy, Options, TestClock, Timestamp};

use crate::{
    demo,
    network::{Network, listen},
    store,
};

/// Closing waits for any compaction under way. That can take long, and is safe to abandon.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);
/// What a busy server takes besides its caches and write buffers.
const FIXED_MEMORY_BYTES: u64 = 32 << 20;
/// Requests and replies may hold one part in this many of `--memory`.
const SHARE_IN_FLIGHT: u64 = 4;

#[derive(clap::Args)]
pub struct Arguments {
    /// The directory to keep data in [default: ./ebbdb-data]
    #[arg(long, env = "EBBDB_DATA", value_name = "DIR")]
    data: Option<PathBuf>,

    /// Be one node of a cluster that keeps its data at mongodb://HOST/DATABASE
    #[arg(long, env = "EBBDB_STORE", hide_env_values = true, value_name = "URL")]
    store: Option<String>,

    /// Keep data in memory only, and lose it on exit
    #[arg(long, env = "EBBDB_IN_MEMORY", value_parser = BoolishValueParser::new())]
    in_memory: bool,

    /// Start with throwaway tables in memory, whose items expire as you watch them in the console
    #[arg(long, env = "EBBDB_DEMO", value_parser = BoolishValueParser::new())]
    demo: bool,

    /// Use a clock that stands still until SetClock moves it, starting at the given time or now
    #[arg(
        long, env = "EBBDB_TEST_CLOCK", value_name = "EPOCH_SECONDS", value_parser = parse_test_clock,
        num_args = 0..=1, default_missing_value = "now"
    )]
    test_clock: Option<TestClock>,

    /// Once, after running on a clock that was wrongly ahead: go by the system clock again
    #[arg(long, env = "EBBDB_RESET_CLOCK", value_parser = BoolishValueParser::new())]
    reset_clock: bool,

    /// The expiry policy of new tables, such as '{"MaxAgeSeconds": 86400}'
    #[arg(long, env = "EBBDB_DEFAULT_EXPIRY_POLICY", value_name = "JSON", value_parser = parse_policy)]
    default_expiry_policy: Option<ExpiryPolicy>,

    /// How long items that are overdue when TTL is enabled can be brought back by disabling it
    #[arg(long, env = "EBBDB_TTL_UNDO_WINDOW", value_name = "DURATION", default_value = "1h", value_parser = humantime::parse_duration)]
    ttl_undo_window: Duration,

    /// How long removed and overwritten items may stay in the files of the data directory
    #[arg(long, env = "EBBDB_ERASE_WITHIN", value_name = "DURATION", default_value = "24h", value_parser = parse_erase_within)]
    erase_within: Duration,

    /// The most writes that may wait to be committed; more are throttled
    #[arg(long, env = "EBBDB_MAX_QUEUED_WRITES", value_name = "COUNT", default_value = "2048")]
    max_queued_writes: NonZeroUsize,

    /// The memory to plan for, which sizes the cache, the write buffers and the bytes in flight
    #[arg(long, env = "EBBDB_MEMORY", value_name = "SIZE", default_value = "512MiB", value_parser = parse_memory)]
    memory: u64,

    /// The region named in ARNs and stream records; requests may be signed for any
    #[arg(long, env = "EBBDB_REGION", default_value = "us-east-1", value_parser = parse_region)]
    region: String,

    /// How each line of the log is written to standard error
    #[arg(long, env = "EBBDB_LOG_FORMAT", value_name = "FORMAT", default_value = "text", ignore_case = true)]
    pub log_format: LogFormat,

    #[command(flatten)]
    network: Network,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

fn parse_erase_within(text: &str) -> Result<Duration> {
    let within = humantime::parse_duration(text)?;
    ensure!(within >= Duration::from_secs(1), "the least is 1s");
    Ok(within)
}

fn parse_test_clock(text: &str) -> Result<TestClock> {
    // An environment variable cannot be there without a value.
    if matches!(text, "now" | "true") {
        return Ok(TestClock { start: None });
    }
    let start = Timestamp::EPOCH + Duration::from_secs(text.parse().context("expected whole epoch seconds")?);
    ensure!(start <= Timestamp::LAST_DATE, "that is past the year 9999; is it in milliseconds?");
    Ok(TestClock { start: Some(start) })
}

fn parse_policy(json: &str) -> Result<ExpiryPolicy> {
    Ok(ExpiryPolicy::default().changed(&serde_json::from_str(json)?)?)
}

fn parse_memory(text: &str) -> Result<u64> {
    let bytes = parse_size::parse_size(text)?;
    ensure!(bytes >= FIXED_MEMORY_BYTES, "the least is 32MiB");
    Ok(bytes)
}

fn parse_region(text: &str) -> Result<String> {
    let is_plain = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    ensure!(is_plain, "expected a name such as eu-west-1");
    Ok(text.into())
}

impl Arguments {
    /// The database, and a few words on where it keeps its data.
    fn open(&self) -> Result<(Database, String)> {
        ensure!(
            !self.reset_clock || self.test_clock.is_none(),
            "--reset-clock is for the real clock, so it cannot go with --test-clock"
        );
        let options = Options {
            test_clock: self.test_clock,
            reset_clock: self.reset_clock,
            default_expiry_policy: self.default_expiry_policy.clone().unwrap_or_default(),
            ttl_undo_window: self.ttl_undo_window,
            erase_within: self.erase_within,
            max_queued_writes: self.max_queued_writes.get(),
            memory_bytes: (self.memory - FIXED_MEMORY_BYTES).max(self.memory / 4),
            region: self.region.clone(),
            ..Options::default()
        };
        if let Some(url) = &self.store {
            let has_rival = self.data.is_some() || self.in_memory || self.demo;
            ensure!(!has_rival, "--store cannot go with --data, --in-memory or --demo");
            return Ok((Database::on_store(store::connect(url)?, options)?, "in MongoDB".into()));
        }
        if self.in_memory || self.demo {
            let flag = if self.demo { "--demo" } else { "--in-memory" };
            ensure!(self.data.is_none(), "{flag} keeps nothing on disk, so it cannot go with --data");
            return Ok((Database::in_memory(options)?, "in memory only".into()));
        }
        let directory = self.data.clone().unwrap_or_else(|| "./ebbdb-data".into());
        Ok((Database::open(&directory, options)?, format!("in {}", directory.display())))
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (network, address) = (&arguments.network, arguments.network.address()?);
    let settings = network.settings(arguments.memory / SHARE_IN_FLIGHT)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let database = runtime.block_on(async {
        // A port in use should leave no data behind, but only the data knows whether there are keys.
        let (listener, (database, place)) = if address.ip().is_loopback() {
            (listen(address)?, arguments.open()?)
        } else {
            let opened = arguments.open()?;
            network.check_exposure(address, opened.0.requires_keys())?;
            (listen(address)?, opened)
        };
        if arguments.demo {
            demo::start(&database).await?;
        }
        let stop = stop_signal()?;
        let scheme = if settings.tls.is_some() { "https" } else { "http" };
        let endpoint = format!("{scheme}://{}", listener.local_addr()?);
        let clock = if arguments.test_clock.is_some() { ", on a test clock" } else { "" };
        let invitation = if database.requires_keys() {
            "With an access key, try:"
        } else {
            "Try: AWS_ACCESS_KEY_ID=any AWS_SECRET_ACCESS_KEY=any"
        };
        let greeting = format!(
            "ebbdb is listening on {endpoint} with its data {place}{clock}\n\
             {invitation} aws dynamodb list-tables --region {} --endpoint-url {endpoint}\n\
             The console is at {endpoint}/console\n",
            arguments.region
        );
        database.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
        // A closed standard output is no reason not to serve.
        let _ = io::stdout().write_all(greeting.as_bytes());
        ebbdb_server::serve(listener, database.clone(), settings, stop).await?;
        anyhow::Ok(database)
    })?;
    let closing = runtime.spawn_blocking(|| drop(database));
    let _ = runtime.block_on(async { tokio::time::timeout(CLOSE_TIMEOUT, closing).await });
    runtime.shutdown_background();
    Ok(())
}

/// Listens from now on, rather than from when the future is first polled.
#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { interrupt.recv().await.unwrap_or_default() })
}
