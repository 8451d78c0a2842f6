//! What a stream says of expiry, and how long it keeps it.

use ebbdb_engine::api::ChangeKind;
use ebbdb_engine::{Database, Error};
use ebbdb_store::Space;
use serde_json::json;

use crate::harness::{Rig, real_clock_script, request::send, script, stream, stream::Event, test_clock};

#[test]
fn expiry_is_one_service_remove_with_the_old_image() {
    let mut rig = Rig::new(test_clock());
    rig.run(
        "batch put a size=1 ebb:ttl_ms=1; put b ebb:ttl_ms=1
         delete b
         stream => Insert a, Insert b, Remove b
         clock 1s
         restart
         clock 1s",
    );
    let old = Some([("size".into(), "1".into())].into());
    assert_eq!(rig.events().unwrap(), [Event { kind: ChangeKind::Expire, key: "a".into(), old, new: None }]);
}

#[test]
fn records_are_trimmed_after_a_day_of_real_time() {
    script(
        "put a
         clock 30d
         wait 1h
         put b
         wait 23h
         rewind
         stream => Insert a, Insert b
         wait 1ms
         rewind
         stream => Insert b",
    );
}

#[test]
fn reader_that_trimming_has_overtaken_is_told_so() {
    let mut rig = Rig::new(test_clock());
    rig.run("put a \n put b \n wait 24h");
    let iterator = rig.gate.drive(stream::oldest(rig.db())).unwrap();
    let first = send(rig.db(), Database::get_records, json!({"ShardIterator": iterator, "Limit": 1}));
    let mut behind = rig.gate.drive(first).unwrap().next_shard_iterator.unwrap();
    rig.run("wait 1ms");
    assert!(matches!(rig.gate.drive(stream::follow(rig.db(), &mut behind)), Err(Error::Trimmed)));
}

#[test]
fn iterator_lasts_fifteen_minutes_of_real_time() {
    script(
        "clock 1d
         wait 15m
         stream => nothing
         wait 900001ms
         stream => error: The shard iterator has expired...",
    );
}

#[test]
fn stream_outlives_its_table_by_a_day_and_then_leaves_nothing() {
    let mut rig = Rig::new(test_clock());
    rig.run(
        "put a
         drop-table
         wait 24h
         rewind
         stream => Insert a
         wait 1ms",
    );
    let only_the_root_and_erasure = [2, 0, 0, 0];
    assert_eq!(Space::ALL.map(|space| rig.gate.keys_in(space)), only_the_root_and_erasure);
}

#[test]
fn mistaken_leap_trims_nothing() {
    real_clock_script(
        "put a
         step 2d
         step -2d
         stream => Insert a",
    );
}
