//! Clients ask too much of a server under a memory cap, while one that behaves must still be answered.
//!
//! The cap is a limit on private writable memory, mapped rather than used, which needs no privileges.
//! It leaves out the kernel's socket buffers and page cache.

mod requests;

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use futures_util::FutureExt;
use futures_util::future::{join_all, try_join_all};
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use self::requests::{BODY_BYTES, TABLE};
use super::Subject;
use crate::client::{Client, Refusal, THROTTLING};
use crate::clock::{parse_seconds, wait_until};
use crate::generator::{Generator, Keys};
use crate::markdown::{count, megabytes, print_heading, print_row, rate, time};
use crate::server::Server;
use crate::table::{ITEM_BYTES, Table};
use crate::wire::{self, Connection, Protocol};

const MEMORY_CAP_BYTES: u64 = 1_000_000_000;
const LARGE_ITEM_BYTES: usize = 400_000;
const LARGE_ITEMS: u64 = 100;
/// How many send whole bodies at once.
const SENDERS: usize = 32;
const OVERLOAD_FACTOR: f64 = 10.0;
/// A flood overwrites its items once they add up to this, which is more than fits in memory.
const FLOODED_BYTES: usize = 2_000_000_000;
const PAUSE: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    #[command(flatten)]
    subject: Subject,
    /// The loads to try, separated by commas [default: all]
    #[arg(long, value_delimiter = ',')]
    load: Vec<Load>,
    /// How long each load lasts
    #[arg(long, default_value = "10", value_parser = parse_seconds)]
    seconds: Duration,
    /// Connections that stall, or that write
    #[arg(long, default_value_t = 2_000)]
    connections: usize,
    /// The longest that the well-behaved client may have to wait
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = parse_seconds)]
    patience: Duration,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Load {
    /// Bodies of twice the limit
    Oversized,
    /// Values, expressions and statements nested thousands deep
    Nested,
    /// Bodies of 16 MB made of tiny members
    TinyMembers,
    /// Connections that send half a header
    HalfHeaders,
    /// Connections that send half of a 16 MB body
    HalfBodies,
    /// Connections that ask for 16 MB and never read it
    UnreadReplies,
    /// Ten times the sustainable rate of small items
    SmallWrites,
    /// Ten times the sustainable rate of 400 KB items
    LargeWrites,
}

pub async fn run(options: &Options) -> Result<()> {
    print_heading(&[
        "Load",
        "What was sent",
        "Served",
        "Throttled",
        "Longest wait",
        "Peak memory",
        "Verdict",
    ]);
    let mut broken = 0;
    for &load in if options.load.is_empty() { Load::value_variants() } else { &options.load } {
        let mut server = options.subject.server()?;
        server.data_limit_bytes = Some(MEMORY_CAP_BYTES);
        server.start().await?;
        let mut bystander = Bystander::new(&server, options.patience).await?;
        let outcome = withstand(options, load, &server, &mut bystander).await;
        let peak = server.peak_resident_bytes().map(megabytes).unwrap_or_default();
        // A server that has died explains the outcome better than its clients can.
        let (sent, verdict) = match server.confirm_running().and(outcome) {
            Ok(sent) => (sent, "answered".to_owned()),
            Err(error) => {
                broken += 1;
                (String::new(), format!("**failed**: {:.400}", format!("{error:#}")))
            }
        };
        let Bystander { served, throttled, longest_wait, .. } = bystander;
        print_row(&[
            format!("{load:?}"),
            sent,
            count(served),
            count(throttled),
            time(longest_wait),
            peak,
            verdict,
        ]);
    }
    ensure!(broken == 0, "the server failed under {broken} of the loads");
    Ok(())
}

async fn withstand(
    options: &Options,
    load: Load,
    server: &Server,
    bystander: &mut Bystander,
) -> Result<String> {
    let item_bytes = if matches!(load, Load::SmallWrites) { ITEM_BYTES } else { LARGE_ITEM_BYTES };
    let table = Table { item_bytes, ..Table::new(server.address, TABLE, LARGE_ITEMS) };
    table.create().await?;
    let pressure = Pressure { options, table };
    let applied = pressure.prepare(load).await?;
    let is_over = Cell::new(false);
    let ((sent, stalled), ()) = tokio::try_join!(
        pressure.apply(applied).inspect(|_| is_over.set(true)),
        bystander.keep_asking(&is_over).map(|asked| asked.context("the well-behaved client")),
    )?;
    drop(stalled);
    ensure!(server.peak_resident_bytes()? < MEMORY_CAP_BYTES, "the memory cap was exceeded");

    let has_recovered = async || Ok(bystander.ask("PutItem", "Item").await? && server.health().await?.passes);
    wait_until("the server takes writes again", options.patience, has_recovered).await?;
    Ok(sent)
}

/// A load, ready to be applied.
enum Prepared {
    /// Requests that are sent again and again, and must be refused.
    Invalid(Vec<Vec<u8>>),
    /// What each connection sends before it falls silent.
    Stall(Vec<u8>),
    /// Puts a second.
    Flood(f64),
}

struct Pressure<'a> {
    options: &'a Options,
    table: Table,
}

impl Pressure<'_> {
    async fn prepare(&self, load: Load) -> Result<Prepared> {
        let first_bytes = |mut request: Vec<u8>, bytes| {
            request.truncate(bytes);
            Prepared::Stall(request)
        };
        Ok(match load {
            Load::Oversized => Prepared::Invalid(vec![requests::put_string(2 * BODY_BYTES)]),
            Load::Nested => Prepared::Invalid(requests::nested()),
            Load::TinyMembers => Prepared::Invalid(requests::of_tiny_members()),
            Load::HalfHeaders => first_bytes(requests::put_string(1), 100),
            Load::HalfBodies => first_bytes(requests::put_string(BODY_BYTES), BODY_BYTES / 2),
            Load::UnreadReplies => Prepared::Stall(self.request_for_a_large_reply().await?),
            Load::SmallWrites | Load::LargeWrites => {
                let measured =
                    self.puts().flat_out(self.options.seconds / 10, self.options.seconds / 3).await?;
                Prepared::Flood(OVERLOAD_FACTOR * measured.per_second().max(1.0))
            }
        })
    }

    async fn request_for_a_large_reply(&self) -> Result<Vec<u8>> {
        let puts = self.table.generator(self.table.put(), Keys::all(0..LARGE_ITEMS));
        puts.connections(4).exhaust().await?.flawless()?;
        let key = |nth| json!({"pk": {"S": format!("user#{nth:08}")}, "sk": {"S": "session#00000000"}});
        let body = json!({"RequestItems": {TABLE: {"Keys": (0..LARGE_ITEMS).map(key).collect::<Vec<_>>()}}});
        let reply = Client::connect(self.table.address).await?.call("BatchGetItem", body.clone()).await?;
        ensure!(reply["Responses"][TABLE][1].is_object(), "the reply would be small");
        Ok(wire::dynamodb_request("BatchGetItem", &body))
    }

    fn puts(&self) -> Generator {
        let keys = Keys::RandomBelow((FLOODED_BYTES / self.table.item_bytes) as u64);
        self.table.generator(self.table.put(), keys).seed(self.options.subject.seed)
    }

    /// Returns a few words on what was sent, and the connections that are still stalling.
    async fn apply(&self, load: Prepared) -> Result<(String, Vec<TcpStream>)> {
        let mut streams = Vec::new();
        let Options { seconds, connections, .. } = *self.options;
        let sent = match load {
            Prepared::Invalid(requests) => {
                let senders = (0..SENDERS.min(connections)).map(|nth| self.send_invalid(&requests, nth));
                let answers = try_join_all(senders).await?.concat();
                let refused = answers.iter().filter(|&&answered| answered).count();
                ensure!(refused > 0, "none of the requests was answered");
                format!("{refused} requests refused, and {} cut off", answers.len() - refused)
            }
            Prepared::Stall(bytes) => {
                let opened = (0..connections).map(|_| TcpStream::connect(self.table.address));
                streams = try_join_all(opened).await.context("connecting; is `ulimit -n` too low?")?;
                // The server may well close them, or stop reading.
                let sends = streams.iter_mut().map(|stream| timeout(seconds, stream.write_all(&bytes)));
                let (sent, ()) = tokio::join!(join_all(sends), sleep(seconds));
                let whole = sent.iter().filter(|sent| matches!(sent, Ok(Ok(())))).count();
                format!(
                    "{connections} connections, of which {whole} got {} bytes off",
                    count(bytes.len() as u64)
                )
            }
            Prepared::Flood(per_second) => {
                let tally = self.puts().connections(connections).offer(per_second as u32, seconds).await?;
                let (taken, throttled) = (tally.per_second(), tally.throttled);
                tally.flawless_but_for_throttling()?;
                format!(
                    "{} a second offered on {connections} connections: {} a second written, {} throttled",
                    rate(per_second),
                    rate(taken),
                    count(throttled)
                )
            }
        };
        Ok((sent, streams))
    }

    /// Returns whether each was answered. A server that is short of memory may close a connection instead.
    async fn send_invalid(&self, requests: &[Vec<u8>], first: usize) -> Result<Vec<bool>> {
        let (began, mut answers) = (Instant::now(), Vec::new());
        for request in
            requests.iter().cycle().skip(first).take_while(|_| began.elapsed() < self.options.seconds)
        {
            let mut connection = Connection::open(self.table.address, Protocol::Http).await?;
            let reply = connection.exchange(request).await;
            answers.push(reply.is_ok());
            if let Ok(reply) = reply {
                let refusal = Refusal::check(&reply).err().context("an invalid request was accepted")?.into();
                let fair = ["ValidationException", "SerializationException", THROTTLING];
                ensure!(fair.iter().any(|exception| Refusal::is(&refusal, exception)), refusal);
            }
        }
        Ok(answers)
    }
}

/// A client that gets and puts one small item, on a new connection each time.
struct Bystander {
    table: Table,
    patience: Duration,
    served: u64,
    throttled: u64,
    longest_wait: Duration,
}

impl Bystander {
    async fn new(server: &Server, patience: Duration) -> Result<Self> {
        let table = Table::new(server.address, "bystander", 1);
        table.create().await?;
        Ok(Self { table, patience, served: 0, throttled: 0, longest_wait: Duration::ZERO })
    }

    /// Asks until the load is over and it has been served.
    async fn keep_asking(&mut self, is_over: &Cell<bool>) -> Result<()> {
        let mut last_served = Instant::now();
        while !is_over.get() || self.served == 0 {
            for (operation, member) in [("GetItem", "Key"), ("PutItem", "Item")] {
                sleep(PAUSE).await;
                if self.ask(operation, member).await? {
                    last_served = Instant::now();
                }
                ensure!(last_served.elapsed() < self.patience, "it gets nothing but throttling");
            }
        }
        Ok(())
    }

    /// Returns whether it was served rather than throttled.
    async fn ask(&mut self, operation: &'static str, member: &str) -> Result<bool> {
        let began = Instant::now();
        let call = self.table.call(operation, json!({member: {"pk": {"S": "a"}, "sk": {"S": "b"}}}));
        let reply =
            timeout(self.patience, call).await.with_context(|| format!("{operation} got no answer"))?;
        self.longest_wait = self.longest_wait.max(began.elapsed());
        match &reply {
            Ok(_) => self.served += 1,
            Err(error) if Refusal::is(error, THROTTLING) => self.throttled += 1,
            Err(_) => return reply.map(|_| false),
        }
        Ok(reply.is_ok())
    }
}
