//! The store on a real sharded cluster. They run under `cluster/local`.

use std::{
    env,
    net::TcpListener,
    process::{Command, Stdio},
    sync::Arc,
};

use ebbdb_store::{Batch, Error, MongoStore, Result, Snapshot, Space, Store};
use futures::{TryStreamExt, executor::block_on};
use mongodb::bson::{Document, doc};
use tempfile::TempDir;

use crate::{
    contract::every_snapshot_keeps_matching_its_model,
    support::{FORMAT, commit, get},
};

struct Database {
    name: String,
    url: String,
}

impl Database {
    fn new() -> Self {
        let mongos = env::var("MONGODB_URL").expect("this test runs under cluster/local");
        let name = format!("store-{}", fastrand::u64(..));
        Self { url: format!("{mongos}/{name}?appName={name}"), name }
    }

    fn open(&self) -> MongoStore {
        MongoStore::open(&self.url, FORMAT).unwrap()
    }

    fn run(&self, database: &str, command: Document) -> Document {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let reply = runtime.block_on(async {
            mongodb::Client::with_uri_str(&self.url).await?.database(database).run_command(command).await
        });
        reply.unwrap()
    }
}

fn begin(store: &MongoStore) -> Arc<dyn Snapshot> {
    block_on(store.cluster().unwrap().begin()).unwrap()
}

fn put(store: &mut MongoStore, key: &str, value: &str) -> Result<()> {
    let mut batch = Batch::default();
    batch.put(Space::Data, key, value);
    block_on(store.commit(batch))
}

#[test]
fn snapshots_never_change() {
    every_snapshot_keeps_matching_its_model(&mut Database::new().open(), 5);
}

#[test]
fn a_large_commit_goes_to_both_shards_and_is_scanned_in_pages() {
    let database = Database::new();
    let mut batch = Batch::default();
    let size = |key: u64| if key.is_multiple_of(10) { 400_000 } else { 10 };
    (0..600).for_each(|key: u64| batch.put(Space::Data, key.to_be_bytes(), vec![1; size(key)]));
    commit(&mut database.open(), batch);

    let seen_by_another = block_on(database.open().snapshot()).unwrap();

    for forward in [true, false] {
        let scan = seen_by_another.scan(Space::Data, &[], &[0xff], forward).map_ok(|(_, value)| value.len());
        let expected = (0..600).map(|nth| size(if forward { nth } else { 599 - nth }));
        assert!(block_on(scan.try_collect::<Vec<_>>()).unwrap().into_iter().eq(expected));
    }
    let statistics = database.run(&database.name, doc! { "collStats": "ebbdb_entries" });
    let shards = statistics.get_document("shards").unwrap().values();
    let counts: Vec<_> = shards.map(|shard| shard.as_document().unwrap().get_i32("count").unwrap()).collect();
    assert!(counts.len() == 2 && counts.iter().all(|count| *count > 200), "{counts:?}");
}

/// Each reads the key that the other writes, which snapshot isolation alone would allow.
#[test]
fn write_skew_is_a_conflict_whether_or_not_the_keys_exist() {
    let database = Database::new();
    let (mut first, mut second) = (database.open(), database.open());
    put(&mut first, "present-a", "0").unwrap();
    put(&mut first, "present-b", "0").unwrap();

    for (a, b) in [("present-a", "present-b"), ("absent-a", "absent-b")] {
        let before = get(&*begin(&first), Space::Data, b.as_bytes());
        get(&*begin(&second), Space::Data, a.as_bytes());

        put(&mut first, a, "1").unwrap();

        assert!(matches!(put(&mut second, b, "1"), Err(Error::Conflict)), "{b}");
        // This also gives back the turn that the conflict took.
        put(&mut second, "other", "1").unwrap();
        assert_eq!(get(&*block_on(second.snapshot()).unwrap(), Space::Data, b.as_bytes()), before);
    }
}

#[test]
fn an_absent_key_that_was_only_read_conflicts_with_an_insert_that_began_earlier() {
    let database = Database::new();
    let (mut reader, mut inserter) = (database.open(), database.open());
    for store in [&reader, &inserter] {
        assert_eq!(get(&*begin(store), Space::Data, b"key"), None);
    }

    put(&mut reader, "other", "1").unwrap();

    assert!(matches!(put(&mut inserter, "key", "1"), Err(Error::Conflict)));
}

/// One test, since `mongos` has only one such fail point.
#[test]
fn a_commit_whose_answer_is_lost_is_resolved_and_applied_once() {
    let database = Database::new();
    let mut store = database.open();
    let applied_but_doubted = doc! { "writeConcernError": { "code": 91, "errmsg": "shutting down" } };
    for (key, mut fault) in [("applied", applied_but_doubted), ("unsent", doc! { "closeConnection": true })] {
        fault.extend(doc! { "failCommands": ["commitTransaction"], "appName": &database.name });
        let arm = doc! { "configureFailPoint": "failCommand", "mode": { "times": 4 }, "data": fault };
        let hits = |reply: Document| {
            reply.get_i32("count").map_or_else(|_| reply.get_i64("count").unwrap(), i64::from)
        };
        let before = hits(database.run("admin", arm));

        put(&mut store, key, "1").unwrap();

        let after = hits(database.run("admin", doc! { "configureFailPoint": "failCommand", "mode": "off" }));
        assert_eq!(after - before, 4, "{key}");
    }
    let found = database.run(&database.name, doc! { "distinct": "ebbdb_entries", "key": "n" });
    assert_eq!(found.get_array("values").unwrap(), &vec![1_i64.into()], "each was written once");
}

#[test]
fn another_format_and_a_bare_shard_are_refused() {
    let database = Database::new();
    drop(database.open());
    let refusal = |url: &str, format| MongoStore::open(url, format).err().expect("it is refused").to_string();
    assert!(refusal(&database.url, FORMAT - 1).contains("it has format 7"));

    let shards = database.run("admin", doc! { "listShards": 1 });
    let host =
        shards.get_array("shards").unwrap()[0].as_document().unwrap().get_str("host").unwrap().to_owned();
    let said = refusal(&format!("mongodb://{}/stray", host.split_once('/').unwrap().1), FORMAT);
    assert!(said.contains("connect to a mongos"), "{said}");
}

#[test]
fn a_standalone_mongod_is_refused() {
    let (data, port) =
        (TempDir::new().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port());
    let mut mongod = Command::new("mongod");
    mongod
        .args(["--bind_ip=127.0.0.1", &format!("--port={port}"), "--nounixsocket", "--dbpath"])
        .arg(data.path());
    let mut mongod = mongod.stdout(Stdio::null()).spawn().unwrap();

    // Each try waits a few seconds for it to come up.
    let open = || MongoStore::open(&format!("mongodb://127.0.0.1:{port}/alone"), FORMAT).err();
    let is_refused =
        (0..15).any(|_| open().is_some_and(|refusal| refusal.to_string().contains("standalone")));

    mongod.kill().unwrap();
    mongod.wait().unwrap();
    assert!(is_refused);
}
