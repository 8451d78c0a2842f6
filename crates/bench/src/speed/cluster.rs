//! The `cluster` command: ebbdb's nodes beside MongoDB's bare driver, on the same cluster.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use fastrand::Rng;
use futures_util::future::try_join_all;
use mongodb::Collection;
use mongodb::bson::{Binary, Document, doc, spec::BinarySubtype};
use mongodb::options::{CollectionOptions, ReadConcern, WriteConcern};

use crate::clock::{Deadline, parse_seconds};
use crate::generator::{CONNECTIONS, Expect, Keys, Request};
use crate::local_cluster::LocalCluster;
use crate::markdown::{count, print_heading, print_row, rate, time, verdict};
use crate::server::{Launcher, Server};
use crate::table::{ITEM_BYTES, ITEMS_PER_PARTITION, Table, parse_items};

const BARE: &str = "bare";
const WARM_UP: Duration = Duration::from_secs(1);
const INSERTED_AT_ONCE: usize = 1000;

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// The ebbdb program, built with the feature mongodb
    #[arg(long, value_name = "PATH")]
    ebbdb: PathBuf,
    #[arg(long, default_value = "50000", value_parser = parse_items)]
    items: u64,
    /// How long to measure each workload
    #[arg(long, default_value = "6", value_parser = parse_seconds)]
    seconds: Duration,
    #[command(flatten)]
    launcher: Launcher,
}

#[derive(Clone, Copy, Debug)]
enum Workload {
    GetItem,
    PutItem,
}

pub async fn run(options: &Options) -> Result<()> {
    let cluster = LocalCluster::find().await?;
    let mut nodes = vec![cluster.start_node(&options.launcher, &options.ebbdb).await?];
    let table = table_at(&nodes[0], options);
    table.create().await?;
    table.fill(Keys::all(0..options.items), Deadline::FAR_OFF).await?;
    let (documents, bytes) = cluster.usage("ebbdb_entries").await?;
    let bare = bare_collection(&cluster, options.items).await?;

    print_heading(&[
        "Workload",
        "Nodes",
        "A second",
        "p99",
        "Bare driver",
        "At least half",
        "CPU for each: node, mongos, shards",
    ]);
    for node_count in [1, 3] {
        while nodes.len() < node_count {
            nodes.push(cluster.start_node(&options.launcher, &options.ebbdb).await?);
        }
        for workload in [Workload::GetItem, Workload::PutItem] {
            let driver = drive(&bare, workload, options).await?;
            let cpu = || -> Result<_> {
                let of_nodes = nodes.iter().map(Server::cpu_time).sum::<Result<Duration>>()?;
                Ok([of_nodes, cluster.cpu_time("mongos")?, cluster.cpu_time("shard")?])
            };
            let (before, began) = (cpu()?, Instant::now());
            let (ours, p99) = load(&nodes, workload, options).await?;
            let requests = ours * began.elapsed().as_secs_f64();
            let each =
                cpu()?.into_iter().zip(before).map(|(after, before)| (after - before).div_f64(requests));
            print_row(&[
                format!("{workload:?}"),
                node_count.to_string(),
                rate(ours),
                time(p99),
                format!("{} ({:.2}x)", rate(driver), ours / driver),
                verdict(2.0 * ours >= driver).into(),
                each.map(|cost| format!("{} µs", cost.as_micros())).collect::<Vec<_>>().join(", "),
            ]);
        }
    }
    let each = bytes / options.items;
    println!(
        "\n{} items: {documents:?} documents on the shards, {each} bytes on disk for each",
        count(options.items)
    );
    Ok(())
}

fn table_at(node: &Server, options: &Options) -> Table {
    Table::new(node.address, "items", options.items / ITEMS_PER_PARTITION)
}

/// The connections are shared out among the nodes. Returns the rate, and the worst node's p99.
async fn load(nodes: &[Server], workload: Workload, options: &Options) -> Result<(f64, Duration)> {
    let tallies = try_join_all(nodes.iter().zip(0..).map(async |(node, nth)| {
        let table = table_at(node, options);
        let request: Request = match workload {
            Workload::GetItem => table.get(Expect::Items(1)),
            Workload::PutItem => table.put(),
        };
        let generator = table.generator(request, Keys::RandomBelow(options.items)).seed(fastrand::u64(..));
        generator
            .connections((CONNECTIONS + nth) / nodes.len())
            .flat_out(WARM_UP, options.seconds)
            .await?
            .flawless()
    }))
    .await?;
    let p99 = tallies.iter().map(|tally| tally.latency.p99()).max().unwrap_or_default();
    Ok((tallies.iter().map(|tally| tally.per_second()).sum(), p99))
}

fn document(item: u64, rng: &mut Rng) -> Document {
    let bytes = (0..ITEM_BYTES).map(|_| rng.alphanumeric() as u8).collect();
    doc! {"_id": format!("user#{item:08}"), "v": Binary { subtype: BinarySubtype::Generic, bytes }}
}

/// The same items as plain documents, sharded by their ids, with the same read and write concerns.
async fn bare_collection(cluster: &LocalCluster, items: u64) -> Result<Collection<Document>> {
    let sharding = doc! {"shardCollection": format!("{}.{BARE}", cluster.database), "key": {"_id": "hashed"}};
    cluster.client.database("admin").run_command(sharding).await?;
    let concerns = CollectionOptions::builder()
        .read_concern(ReadConcern::majority())
        .write_concern(WriteConcern::majority());
    let collection =
        cluster.client.database(&cluster.database).collection_with_options(BARE, concerns.build());
    let mut rng = Rng::with_seed(1);
    for first in (0..items).step_by(INSERTED_AT_ONCE) {
        collection
            .insert_many((first..items).take(INSERTED_AT_ONCE).map(|item| document(item, &mut rng)))
            .await?;
    }
    Ok(collection)
}

/// The driver's rate, with one request in flight on each connection.
async fn drive(collection: &Collection<Document>, workload: Workload, options: &Options) -> Result<f64> {
    let measured = Instant::now() + WARM_UP;
    let counts = try_join_all((0..CONNECTIONS).map(async |_| {
        let (mut rng, mut done) = (Rng::new(), 0_u32);
        while Instant::now() < measured + options.seconds {
            let item = rng.u64(..options.items);
            let id = doc! {"_id": format!("user#{item:08}")};
            match workload {
                Workload::GetItem => drop(collection.find_one(id).await?.context("an item is missing")?),
                Workload::PutItem => {
                    drop(collection.replace_one(id, document(item, &mut rng)).upsert(true).await?)
                }
            }
            done += u32::from(Instant::now() > measured);
        }
        anyhow::Ok(done)
    }))
    .await?;
    Ok(f64::from(counts.iter().sum::<u32>()) / measured.elapsed().as_secs_f64())
}
