//! Three nodes take the oracle's load while a node, or a shard's primary, is killed or paused.

use std::cell::Cell;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use futures_util::future::try_join_all;
use serde_json::json;
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};

use super::Subject;
use super::oracle::Oracle;
use crate::clock::{Deadline, Timestamp, wait_until};
use crate::generator::Keys;
use crate::local_cluster::LocalCluster;
use crate::markdown::{print_heading, print_row, time};
use crate::server::{Server, run_tool};
use crate::table::Table;

const NODES: usize = 3;
const PADDING_BYTES: usize = 500;
const LONGEST_PAUSE_IN_REMOVAL: Duration = Duration::from_secs(10);
/// Past the lease of four seconds.
const PAUSE: Duration = Duration::from_secs(7);
/// Enough that each node is all but certain to tend one.
const WATCHED_TABLES: usize = 12;
/// In each of them a batch of items falls due every second, for this many.
const WATCHED_SECONDS: u64 = 18;
const BATCH: u64 = 25;
const RECOVERY: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    #[command(flatten)]
    subject: Subject,
    /// How many times to kill a node, and to pause one. Shards of three members also lose a primary each
    #[arg(long, default_value_t = 3)]
    rounds: usize,
}

#[derive(Debug)]
enum Blow {
    KillNode(usize),
    PauseNode(usize),
    KillPrimary(String),
}

struct Trial {
    cluster: LocalCluster,
    nodes: Vec<Server>,
    rng: Rng,
}

pub async fn run(options: &Options) -> Result<()> {
    let (Subject { ebbdb, launcher, .. }, cluster) = (&options.subject, LocalCluster::find().await?);
    let nodes = try_join_all((0..NODES).map(|_| cluster.start_node(launcher, ebbdb))).await?;
    let balancer = balance(nodes.iter().map(|node| node.address).collect()).await?;
    let mut oracle = Oracle::new(balancer, PADDING_BYTES);
    oracle.create().await?;
    for nth in 0..WATCHED_TABLES {
        let table = watched(balancer, nth);
        table.create().await?;
        table.enable_ttl().await?;
    }

    // The first node is spared, to watch through. The tables are dealt among the nodes at random.
    let victims = (0..options.rounds).map(|round| 1 + round % (NODES - 1));
    let of_nodes = victims.flat_map(|victim| [Blow::KillNode(victim), Blow::PauseNode(victim)]);
    let replicated = cluster.shards().await?.into_iter().filter(|members| members.contains(','));
    let blows: Vec<_> = of_nodes.chain(replicated.map(Blow::KillPrimary)).collect();

    let mut trial = Trial { cluster, nodes, rng: options.subject.rng() };
    print_heading(&["Blow", "Longest pause in removal"]);
    for blow in blows {
        let pause = trial.round(&mut oracle, &blow).await.with_context(|| format!("{blow:?}"))?;
        print_row(&[format!("{blow:?}"), time(pause)]);
        ensure!(pause <= LONGEST_PAUSE_IN_REMOVAL, "removal did not resume in time");
    }
    oracle.audit_whole_stream().await?;
    oracle.into_counts().print("Three nodes");
    let (documents, _) = trial.cluster.usage("ebbdb_entries").await?;
    println!("\nDocuments on each shard: {documents:?}");
    ensure!(documents.iter().filter(|count| **count > 0).count() > 1, "the data is on one shard");
    Ok(())
}

fn watched(address: SocketAddr, nth: usize) -> Table {
    Table::new(address, &format!("watched-{nth}"), BATCH)
}

impl Trial {
    /// Returns the longest time for which a table with items due had none removed.
    async fn round(&mut self, oracle: &mut Oracle, blow: &Blow) -> Result<Duration> {
        let tables: Vec<_> = (0..WATCHED_TABLES).map(|nth| watched(self.nodes[0].address, nth)).collect();
        let start = Timestamp::now();
        for second in 0..WATCHED_SECONDS {
            let (keys, due) = (second * BATCH..(second + 1) * BATCH, start + Duration::from_secs(3 + second));
            try_join_all(tables.iter().map(|table| table.fill(Keys::all(keys.clone()), Deadline::At(due))))
                .await?;
        }

        let (moment, mut rng) = (Duration::from_millis(self.rng.u64(1000..3000)), self.rng.fork());
        let longest = Cell::new(Duration::ZERO);
        let (worked, struck) = tokio::join!(oracle.work(&mut rng, u64::MAX), async {
            let strike = async {
                sleep(moment).await;
                self.strike(blow).await
            };
            let outcome =
                tokio::try_join!(strike, try_join_all(tables.iter().map(|table| watch(table, &longest))));
            oracle.stop();
            outcome
        });
        worked.and(struck)?;

        if let Blow::KillNode(victim) = blow {
            self.nodes[*victim].start().await?;
        }
        for node in &self.nodes {
            wait_until("every node is healthy", RECOVERY, async || Ok(node.health().await?.passes)).await?;
        }
        oracle.audit().await?;
        run_tool(&mut self.nodes[0].remote_command(&["check"]))?;
        Ok(longest.get())
    }

    async fn strike(&mut self, blow: &Blow) -> Result<()> {
        match blow {
            Blow::KillNode(victim) => Ok(self.nodes[*victim].kill()?),
            Blow::KillPrimary(shard) => self.cluster.kill_primary(shard).await,
            Blow::PauseNode(victim) => {
                self.nodes[*victim].signal("STOP")?;
                sleep(PAUSE).await;
                self.nodes[*victim].signal("CONT")
            }
        }
    }
}

/// Until the table is empty, notes how long its count stands still. Time without an answer counts too.
async fn watch(table: &Table, longest: &Cell<Duration>) -> Result<()> {
    let (mut stored, mut since) = (None, Instant::now());
    while stored != Some(0) {
        let asked = timeout(Duration::from_secs(1), table.call("DescribeExpiry", json!({}))).await;
        let found = asked.ok().and_then(Result::ok).and_then(|reply| reply["StoredItems"].as_u64());
        longest.set(longest.get().max(since.elapsed()));
        if found.is_some() && found != stored {
            (stored, since) = (found, Instant::now());
        }
        ensure!(since.elapsed() < RECOVERY, "removal never resumed in {}", table.name);
        sleep(Duration::from_millis(300)).await;
    }
    Ok(())
}

/// Gives each connection to the next node that takes it, for as long as the program runs.
async fn balance(nodes: Vec<SocketAddr>) -> Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = listener.local_addr()?;
    tokio::spawn(async move {
        let mut nodes = nodes;
        while let Ok((mut client, _)) = listener.accept().await {
            nodes.rotate_left(1);
            let nodes = nodes.clone();
            tokio::spawn(async move {
                let mut node = TcpStream::connect(&nodes[..]).await?;
                client.set_nodelay(true).and(node.set_nodelay(true))?;
                copy_bidirectional(&mut client, &mut node).await
            });
        }
    });
    Ok(address)
}
