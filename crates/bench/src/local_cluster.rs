//! The MongoDB cluster that `cluster/local` has started around this program, and nodes on it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use mongodb::Client;
use mongodb::bson::{Bson, doc};

use crate::generator::CONNECTIONS;
use crate::server::{Launcher, Product, Server, cpu_time_of, run_tool};

pub struct LocalCluster {
    pub client: Client,
    /// One that nobody has used.
    pub database: String,
    url: String,
    folder: PathBuf,
}

impl LocalCluster {
    pub async fn find() -> Result<Self> {
        let setting = |name| env::var(name).context("run this under cluster/local");
        let (url, folder) = (setting("MONGODB_URL")?, setting("MONGODB_FOLDER")?.into());
        ensure!(url.starts_with("mongodb://127.0.0.1:"), "MONGODB_URL must be on loopback");
        let database = format!("bench-{}", fastrand::u64(..));
        let client = Client::with_uri_str(format!("{url}/?maxPoolSize={CONNECTIONS}")).await?;
        Ok(Self { client, database, url, folder })
    }

    pub async fn start_node(&self, launcher: &Launcher, ebbdb: &Path) -> Result<Server> {
        let mut node = launcher.prepare(Product::Ebbdb, ebbdb)?;
        node.flags.push(format!("--store={}/{}", self.url, self.database));
        node.start().await.map(|()| node)
    }

    /// Its processes, by name.
    fn processes(&self) -> Result<Vec<(String, u32)>> {
        let files = fs::read_dir(&self.folder)?.flatten().map(|file| file.path());
        let process = |file: PathBuf| {
            let name = file.file_stem().unwrap_or_default().display().to_string();
            Ok((name, fs::read_to_string(&file)?.trim().parse()?))
        };
        files.filter(|file| file.extension().is_some_and(|it| it == "pid")).map(process).collect()
    }

    /// Of the processes whose names start with `prefix`.
    pub fn cpu_time(&self, prefix: &str) -> Result<Duration> {
        self.processes()?
            .iter()
            .filter(|(name, _)| name.starts_with(prefix))
            .map(|(_, id)| cpu_time_of(*id))
            .sum()
    }

    /// Each shard's name and members, as in `shard1/127.0.0.1:1,127.0.0.1:2`.
    pub async fn shards(&self) -> Result<Vec<String>> {
        let reply = self.client.database("admin").run_command(doc! {"listShards": 1}).await?;
        let shards = reply.get_array("shards")?.iter().filter_map(Bson::as_document);
        shards.map(|shard| Ok(shard.get_str("host")?.to_owned())).collect()
    }

    pub async fn kill_primary(&self, shard: &str) -> Result<()> {
        let (name, members) = shard.split_once('/').context("a shard is a replica set")?;
        let replica_set = Client::with_uri_str(format!("mongodb://{members}/?replicaSet={name}")).await?;
        let id = replica_set.database("admin").run_command(doc! {"serverStatus": 1}).await?.get_i64("pid")?;
        ensure!(
            self.processes()?.iter().any(|(_, own)| i64::from(*own) == id),
            "{name} is not cluster/local's"
        );
        run_tool(Command::new("kill").args(["-s", "KILL", &id.to_string()])).map(drop)
    }

    /// The documents of `collection` on each shard, and the bytes of all with their indexes.
    pub async fn usage(&self, collection: &str) -> Result<(Vec<u64>, u64)> {
        self.client.database("admin").run_command(doc! {"fsync": 1}).await?;
        let statistics =
            self.client.database(&self.database).run_command(doc! {"collStats": collection}).await?;
        let figure =
            |value: Option<&Bson>| value.map_or(0, |it| it.to_string().parse::<f64>().unwrap_or(0.0) as u64);
        let shards = statistics.get_document("shards")?.values().filter_map(Bson::as_document);
        Ok((shards.map(|shard| figure(shard.get("count"))).collect(), figure(statistics.get("totalSize"))))
    }
}
