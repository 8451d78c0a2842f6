//! An expired item is absent for everything, whether or not it has been removed.

use ebbdb_engine::{Database, Options, TestClock, Timestamp};
use futures::executor::block_on;
use serde_json::json;

use crate::harness::{Rig, request::send, script, test_clock};

/// Runs `lines` once `old` has expired and while it is still stored, beside the live item `young`.
#[track_caller]
fn with_expired_item(lines: &str) {
    let mut rig = Rig::new(test_clock());
    rig.run(
        "policy RemovalDelaySeconds=3600
         put old ebb:ttl_ms=1000 rank=1 owner=ann colour=red
         put young rank=2 owner=ann colour=red
         clock 1001ms
         describe StoredItems => 2
         stream => Insert old, Insert young",
    );
    rig.run(lines);
}

#[test]
fn session_data_example_runs_as_documented() {
    let start = Some(Timestamp::from_millis(1_461_925_380_000));
    let db = &Database::in_memory(Options { test_clock: Some(TestClock { start }), ..Options::default() })
        .unwrap();
    let table = json!({
        "TableName": "SessionData",
        "BillingMode": "PAY_PER_REQUEST",
        "AttributeDefinitions": (["UserName", "SessionId"].map(|name| json!({"AttributeName": name, "AttributeType": "S"}))),
        "KeySchema": [
            {"AttributeName": "UserName", "KeyType": "HASH"},
            {"AttributeName": "SessionId", "KeyType": "RANGE"},
        ],
    });
    block_on(send(db, Database::create_table, table)).unwrap();
    let ttl = json!({"Enabled": true, "AttributeName": "ExpirationTime"});
    let ttl = json!({"TableName": "SessionData", "TimeToLiveSpecification": ttl});
    block_on(send(db, Database::update_time_to_live, ttl)).unwrap();
    for (user, session, created, expires) in [
        ("user1", "74686572652773", "1461931200", "1461938400"),
        ("user2", "6e6f7468696e67", "1461920400", "1461927600"),
        ("user3", "746f2073656520", "1461922200", "1461929400"),
        ("user4", "68657265212121", "1461925380", "1461932580"),
        ("user5", "6e6572642e2e2e", "1461920400", "1461927600"),
    ] {
        let item = json!({
            "UserName": {"S": user}, "SessionId": {"S": session},
            "CreationTime": {"N": created}, "ExpirationTime": {"N": expires},
        });
        block_on(send(db, Database::put_item, json!({"TableName": "SessionData", "Item": item}))).unwrap();
    }

    for (millis, expected) in [
        (1_461_927_600_000_u64, &["user1", "user2", "user3", "user4", "user5"][..]),
        (1_461_927_600_001, &["user1", "user3", "user4"]),
        (1_461_938_400_000, &["user1"]),
        (1_461_938_400_001, &[]),
    ] {
        block_on(send(db, Database::set_clock, json!({"EpochMillis": millis}))).unwrap();
        let items =
            block_on(send(db, Database::scan, json!({"TableName": "SessionData"}))).unwrap().items.unwrap();
        let mut users: Vec<_> = items.iter().filter_map(|item| item.get("UserName")?.as_str()).collect();
        users.sort_unstable();
        assert_eq!(users, expected, "at {millis}");
    }
}

#[test]
fn item_lives_through_its_deadline_and_not_a_millisecond_longer() {
    script(
        "put a ebb:ttl_ms=1000
         clock 1s
         get a => {}
         explain a => LIVE ITEM at 1000000001000 written 1000000000000
         clock 1ms
         get a => absent
         explain a => ABSENT NONE
         describe StoredItems RemovedItems LagMillis => 0 1 0",
    );
}

#[test]
fn expired_item_is_absent_for_every_read() {
    with_expired_item(
        "get old => absent
         partiql get old => absent
         batch-get old young => young
         transact-get old young => young
         scan => young
         query p => young
         query p on=by_rank => young
         query ann on=by_owner => young
         scan on=by_colour => young
         explain old => EXPIRED ITEM at 1000000001000 written 1000000000000",
    );
}

#[test]
fn expired_item_is_absent_for_every_condition() {
    with_expired_item(
        "put old if exists => error: The conditional request failed
         update old size=1 if rank=1 => error: The conditional request failed
         delete old if exists => error: The conditional request failed
         partiql update old size=1 => error: The conditional request failed
         transact check old if exists; delete young => error: ...[ConditionalCheckFailed, None]
         transact check old if absent; delete young => ok
         partiql put old size=1 => ok",
    );
}

#[test]
fn late_update_starts_from_an_empty_item_and_is_counted() {
    with_expired_item(
        "update old ALL_NEW size=1 => {size=1}
         describe LateUpdates => 1
         explain old => LIVE NONE written 1000000001001
         query ann on=by_owner => young",
    );
}

#[test]
fn write_on_an_expired_item_removes_it_first_whatever_the_delay() {
    for write in ["put old", "update old size=1", "batch put old", "transact put old", "partiql put old"] {
        with_expired_item(&format!("{write} \n stream => Expire old, Insert old"));
    }
    with_expired_item("put old ALL_OLD => absent");
    with_expired_item("delete old ALL_OLD => absent \n stream => Expire old");
}

#[test]
fn runs_of_expired_items_use_up_no_limit_and_are_not_scanned() {
    script(
        "policy RemovalDelaySeconds=3600
         fill 200 ebb:ttl_ms=1 rank=1 owner=ann
         batch put 050 rank=1 owner=ann; put 100 rank=1 owner=ann; put 150 rank=1 owner=ann
         clock 1s
         describe StoredItems => 200
         scan limit=2 => 050, 100, 150 scanning [2, 1]
         query p backwards limit=2 => 150, 100, 050 scanning [2, 1]
         query p on=by_rank limit=1 => 050, 100, 150 scanning [1, 1, 1, 0]
         query ann on=by_owner limit=10 => 050, 100, 150 scanning [3]",
    );
}

#[test]
fn transaction_token_is_remembered_for_ten_minutes() {
    script(
        "transact-once t put a if absent => ok
         restart
         clock 10m
         transact-once t put a if absent => ok
         transact-once t put b => error: Request token was used before...
         clock 1ms
         keys => 1 of data, 0 queued
         transact-once t put a if absent => error: Transaction cancelled...
         transact-once t put b => ok",
    );
}

#[test]
fn page_ends_within_a_long_run_of_expired_items_and_the_next_goes_on() {
    script(
        "policy RemovalDelaySeconds=3600
         fill 100100 ebb:ttl_ms=1000
         put last
         clock 1001ms
         query p limit=5 => last scanning [0, 1]",
    );
}
