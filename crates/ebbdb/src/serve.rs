//! `ebbdb serve`: its flags, and wiring the database to a socket.

use std::{
    io::{self, Write},
    net::{SocketAddr, ToSocketAddrs},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use clap::builder::BoolishValueParser;
use ebbdb_engine::{Database, ExpiryPolicy, Options, TestClock, Timestamp};
use tokio::net::{TcpListener, TcpSocket};

/// Closing waits for any compaction under way. That can take long, and is safe to abandon.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);
/// What a busy server takes besides its caches and write buffers.
const FIXED_MEMORY_BYTES: u64 = 32 << 20;

#[derive(clap::Args)]
pub struct Arguments {
    /// The loopback address to listen on; port 0 picks a free one
    #[arg(long, env = "EBBDB_LISTEN", value_name = "HOST:PORT", default_value = "127.0.0.1:8000")]
    listen: String,

    /// The directory to keep data in [default: ./ebbdb-data]
    #[arg(long, env = "EBBDB_DATA", value_name = "DIR")]
    data: Option<PathBuf>,

    /// Keep data in memory only, and lose it on exit
    #[arg(long, env = "EBBDB_IN_MEMORY", value_parser = BoolishValueParser::new())]
    in_memory: bool,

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

    /// The memory to plan for, which sizes the cache and the write buffers
    #[arg(long, env = "EBBDB_MEMORY", value_name = "SIZE", default_value = "512MiB", value_parser = parse_memory)]
    memory: u64,

    /// The region named in ARNs and stream records; requests may be signed for any
    #[arg(long, env = "EBBDB_REGION", default_value = "us-east-1", value_parser = parse_region)]
    region: String,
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
    fn address(&self) -> Result<SocketAddr> {
        let addresses =
            self.listen.to_socket_addrs().with_context(|| format!("cannot listen on {}", self.listen))?;
        let address = addresses
            .min_by_key(SocketAddr::is_ipv6)
            .with_context(|| format!("{} has no address", self.listen))?;
        ensure!(
            address.ip().is_loopback(),
            "cannot listen on {address}: ebbdb checks no credentials, so it serves only loopback addresses"
        );
        Ok(address)
    }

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
            memory_bytes: (self.memory - FIXED_MEMORY_BYTES).max(self.memory / 4),
            region: self.region.clone(),
            ..Options::default()
        };
        if self.in_memory {
            ensure!(self.data.is_none(), "--in-memory keeps nothing on disk, so it cannot go with --data");
            return Ok((Database::in_memory(options)?, "in memory only".into()));
        }
        let directory = self.data.clone().unwrap_or_else(|| "./ebbdb-data".into());
        Ok((Database::open(&directory, options)?, format!("in {}", directory.display())))
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let address = arguments.address()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let database = runtime.block_on(async {
        let listener = listen(address).with_context(|| format!("cannot listen on {address}"))?;
        let (database, place) = arguments.open()?;
        let stop = stop_signal()?;
        let endpoint = format!("http://{}", listener.local_addr()?);
        let clock = if arguments.test_clock.is_some() { ", on a test clock" } else { "" };
        let greeting = format!(
            "ebbdb is listening on {endpoint} with its data {place}{clock}\n\
             Try: AWS_ACCESS_KEY_ID=any AWS_SECRET_ACCESS_KEY=any \
             aws dynamodb list-tables --region {} --endpoint-url {endpoint}\n",
            arguments.region
        );
        // A closed standard output is no reason not to serve.
        let _ = io::stdout().write_all(greeting.as_bytes());
        ebbdb_server::serve(listener, database.clone(), stop).await?;
        anyhow::Ok(database)
    })?;
    let closing = runtime.spawn_blocking(|| drop(database));
    let _ = runtime.block_on(async { tokio::time::timeout(CLOSE_TIMEOUT, closing).await });
    runtime.shutdown_background();
    Ok(())
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Unix this lets a restart take the port at once. On Windows it would let two servers share it.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(4096)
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
