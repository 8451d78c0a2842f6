//! Nodes whose clocks differ. They run under `cluster/local`.

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::Duration,
};

use ebbdb_engine::{
    Database, FORMAT_VERSION, MongoStore, Options, Result, SystemTimeSource, TimeSource, Timestamp,
};
use futures::executor::block_on;

use crate::harness::request;

#[derive(Default)]
struct Skewed {
    system: SystemTimeSource,
    millis: AtomicI64,
}

impl TimeSource for Skewed {
    fn wall(&self) -> Timestamp {
        Timestamp::from_millis(self.system.wall().millis().saturating_add_signed(self.millis.load(Relaxed)))
    }

    fn monotonic(&self) -> Duration {
        self.system.monotonic()
    }
}

fn new_url() -> String {
    let mongos = std::env::var("MONGODB_URL").expect("this test runs under cluster/local");
    format!("{mongos}/clocks-{}", fastrand::u64(..))
}

fn node(url: &str, skew_millis: i64) -> Result<(Database, Arc<Skewed>)> {
    let clock = Arc::new(Skewed { millis: skew_millis.into(), ..Skewed::default() });
    let options = Options { time_source: clock.clone(), ..Options::default() };
    Ok((Database::on_store(MongoStore::open(url, FORMAT_VERSION)?, options)?, clock))
}

fn ask(db: &Database, line: &str) -> String {
    block_on(request(db, line)).unwrap_or_else(|error| format!("error: {error}"))
}

#[test]
fn node_beyond_the_clock_bound_neither_starts_nor_serves_nor_removes() {
    let url = new_url();
    for (skew_millis, side) in [(5000, "ahead of"), (-5000, "behind")] {
        assert!(node(&url, skew_millis).err().unwrap().to_string().contains(side));
    }
    let ((sound, _), (stepping, clock)) = (node(&url, 0).unwrap(), node(&url, 0).unwrap());
    ask(&sound, "create-table");
    ask(&sound, "put a ebb:ttl_ms=600000");

    clock.millis.store(1_200_000, Relaxed);

    assert!(ask(&stepping, "get a").contains("ahead of the store's"));
    assert!(block_on(stepping.settle()).is_err() && stepping.health().is_err());
    assert!(ask(&sound, "explain a").starts_with("LIVE"));
}

#[test]
fn what_a_fast_node_has_seen_expire_a_slow_one_can_neither_read_nor_renew() {
    let url = new_url();
    let ((fast, _), (slow, _)) = (node(&url, 400).unwrap(), node(&url, -400).unwrap());
    ask(&fast, "create-table");
    // Or removal would hide a difference.
    ask(&fast, "policy RemovalDelaySeconds=3600");

    for (key, probe) in [("a", "get a"), ("b", "update b rank=1 if exists")] {
        assert_eq!(ask(&slow, &format!("put {key} ebb:ttl_ms=300")), "ok");
        let is_gone = |answer: String| answer == "absent" || answer.contains("conditional request failed");
        assert!((0..10_000).any(|_| is_gone(ask(&fast, probe))));

        assert_eq!(ask(&slow, &format!("get {key}")), "absent");
        assert!(is_gone(ask(&slow, &format!("update {key} ebb:ttl_ms=9000 if exists"))));
    }
}
