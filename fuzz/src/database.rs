//! A small database that each input gets afresh, so that every finding can be replayed.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use ebbdb_engine::{Database, Options, Result, TestClock, TimeSource, Timestamp};
use ebbdb_model::json::decode;
use ebbdb_store::{Batch, Bytes, MemoryStore, Space, Store};
use futures::{TryStreamExt, executor::block_on};
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

pub type Entry = (Space, Bytes, Bytes);

/// All that is stored for the table `things`, which has two indexes, a stream, TTL and the items.
pub static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let mut store = MemoryStore::default();
    fill(&Database::on_store(store.clone(), options()).unwrap()).unwrap();
    let snapshot = block_on(store.snapshot()).unwrap();
    let entries = Space::ALL.into_iter().flat_map(|space| {
        let entries: Vec<_> = block_on(snapshot.scan(space, &[], &[0xff], true).try_collect()).unwrap();
        entries.into_iter().map(move |(key, value)| (space, key, value))
    });
    entries.collect()
});

struct Stopped;

impl TimeSource for Stopped {
    fn wall(&self) -> Timestamp {
        Timestamp::from_millis(1_000_000_000_000)
    }

    fn monotonic(&self) -> Duration {
        Duration::ZERO
    }
}

fn options() -> Options {
    Options { test_clock: Some(TestClock::default()), time_source: Arc::new(Stopped), ..Options::default() }
}

/// Opens a copy of [`ENTRIES`], with `replacement` in place of one of them.
pub fn open(replacement: Option<Entry>) -> Result<Database> {
    let (mut store, mut batch) = (MemoryStore::default(), Batch::default());
    ENTRIES.iter().cloned().chain(replacement).for_each(|(space, key, value)| batch.put(space, key, value));
    block_on(store.commit(batch))?;
    Database::on_store(store, options())
}

pub fn send<R: DeserializeOwned, T>(
    db: &Database,
    operation: impl AsyncFnOnce(&Database, R) -> Result<T>,
    request: Json,
) -> Result<T> {
    block_on(operation(db, decode(request.to_string().as_bytes()).unwrap()))
}

fn fill(db: &Database) -> Result<()> {
    let key = |hash, range| json!([{"AttributeName": hash, "KeyType": "HASH"}, {"AttributeName": range, "KeyType": "RANGE"}]);
    let index = |name, key, kind| json!([{"IndexName": name, "KeySchema": key, "Projection": {"ProjectionType": kind}}]);
    let attributes = [("pk", "S"), ("sk", "N"), ("s", "S")];
    let table = json!({
        "TableName": "things",
        "BillingMode": "PAY_PER_REQUEST",
        "AttributeDefinitions": attributes.map(|(name, kind)| json!({"AttributeName": name, "AttributeType": kind})),
        "KeySchema": key("pk", "sk"),
        "LocalSecondaryIndexes": index("local", key("pk", "s"), "KEYS_ONLY"),
        "GlobalSecondaryIndexes": index("global", key("s", "sk"), "ALL"),
        "StreamSpecification": {"StreamEnabled": true, "StreamViewType": "NEW_AND_OLD_IMAGES"},
    });
    send(db, Database::create_table, table)?;
    let ttl = json!({"Enabled": true, "AttributeName": "ttl"});
    send(db, Database::update_time_to_live, json!({"TableName": "things", "TimeToLiveSpecification": ttl}))?;
    for item in crate::items() {
        send(db, Database::put_item, json!({"TableName": "things", "Item": item}))?;
    }
    block_on(db.settle())
}
