//! Connecting, refusing a deployment that cannot keep the promises, and making the collections.

use mongodb::{
    Client,
    bson::{Document, doc},
    error::ErrorKind,
    options::{ClientOptions, ReadPreference, ServerMonitoringMode},
};

use super::{
    control::CONTROL,
    document::{ENTRIES, META},
    link::{Driven, Link, TIMEOUT, majority, written},
};
use crate::{Error, Result};

/// That of MongoDB 7.0. Before it, a commit across shards could be answered before it was visible.
const MIN_WIRE_VERSION: i32 = 21;
const NAMESPACE_EXISTS: i32 = 48;

fn unsuitable(reason: impl std::fmt::Display) -> Error {
    Error::Unsuitable(reason.to_string())
}

/// Nothing here touches a key, so the driver's own words can be shown.
fn refused(error: mongodb::error::Error) -> Error {
    unsuitable(*error.kind)
}

pub(super) async fn connect(url: &str, format: u32) -> Result<Link> {
    let mut options = ClientOptions::parse(url).await.map_err(refused)?;
    // Whatever the URL asks for, as a secondary may be behind.
    options.selection_criteria = Some(ReadPreference::Primary.into());
    (options.read_concern, options.write_concern) = (None, None);
    options.server_selection_timeout = Some(TIMEOUT);
    // When it streams instead, one broken connection hides a server for up to ten seconds.
    options.server_monitoring_mode = Some(ServerMonitoringMode::Poll);
    options.max_pool_size.get_or_insert(64);
    let client = Client::with_options(options).map_err(refused)?;
    let database = client.default_database().filter(|database| !database.name().is_empty());
    let database =
        database.ok_or_else(|| unsuitable("its URL must name a database: mongodb://HOST/DATABASE"))?;

    let hello = database.run_command(doc! { "hello": 1 }).await.map_err(refused)?;
    let is_sharded = hello.get_str("msg").is_ok_and(|kind| kind == "isdbgrid");
    check_deployment(&hello, is_sharded)?;
    // A user who may not ask this may not write to a shard directly either.
    let state = client.database("admin").run_command(doc! { "shardingState": 1 }).await;
    if !is_sharded && state.is_ok_and(|state| state.get_bool("enabled").unwrap_or_default()) {
        return Err(unsuitable("it is a part of a sharded cluster: connect to a mongos instead"));
    }

    let link = Driven::new(database);
    let control =
        link.collection::<Document>(META).find_one(doc! { "_id": CONTROL }).await.map_err(refused)?;
    match control.and_then(|control| control.get_i64("format").ok()) {
        Some(found) if found == i64::from(format) => {}
        Some(found) => {
            return Err(unsuitable(format!("it has format {found}, and this ebbdb reads {format}")));
        }
        None => create(&link, is_sharded, format).await?,
    }
    Ok(link)
}

fn check_deployment(hello: &Document, is_sharded: bool) -> Result<()> {
    if !is_sharded && !hello.contains_key("setName") {
        return Err(unsuitable(
            "it is a standalone mongod, which has no transactions: use a replica set or a sharded cluster",
        ));
    }
    if hello.get_i32("maxWireVersion").unwrap_or_default() < MIN_WIRE_VERSION {
        return Err(unsuitable("it is older than MongoDB 7.0"));
    }
    if hello.contains_key("arbiters") {
        return Err(unsuitable("it has an arbiter, so losing one member would stop majority writes"));
    }
    Ok(())
}

/// Any number of processes may do this at once. The format is written last.
async fn create(link: &Link, is_sharded: bool, format: u32) -> Result<()> {
    for collection in [META, ENTRIES] {
        match link.run_command(doc! { "create": collection, "writeConcern": majority() }).await {
            Err(error) if !matches!(&*error.kind, ErrorKind::Command(it) if it.code == NAMESPACE_EXISTS) => {
                return Err(refused(error));
            }
            _ => {}
        }
    }
    if is_sharded {
        let name = format!("{}.{ENTRIES}", link.name());
        let sharding = doc! { "shardCollection": name, "key": { "p": "hashed", "_id": 1 } };
        link.client().database("admin").run_command(sharding).await.map_err(refused)?;
    }
    let update =
        doc! { "q": { "_id": CONTROL }, "u": { "$set": { "format": i64::from(format) } }, "upsert": true };
    let command = doc! { "update": META, "updates": [update], "writeConcern": majority() };
    written(link.run_command(command).await.map_err(refused)?).map(drop)
}
