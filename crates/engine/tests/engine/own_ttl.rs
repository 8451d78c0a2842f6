//! An item's own TTL, through the `ebb:` attributes.

use ebbdb_engine::{Database, api::CreateTable};

use crate::harness::{Rig, script, test_clock};

#[test]
fn own_ttl_overrides_the_tables_rules_in_both_directions() {
    script(
        "enable-ttl ttl
         policy MaxAgeSeconds=10
         put short ttl=1000000005 ebb:ttl_ms=1000
         put long ttl=1000000005 ebb:expires_at_ms=1000000060000
         put pinned ttl=1000000005 ebb:ttl_ms=never
         clock 2s
         scan => long, pinned
         clock 58s
         scan => long, pinned
         clock 1ms
         scan => pinned
         explain pinned => LIVE ITEM written 1000000000000
         notes pinned => It is pinned...",
    );
}

#[test]
fn reserved_names_are_read_only_when_projected_on_table_or_index() {
    script(
        "put a ebb:ttl_ms=5000 rank=1 owner=ann
         clock 2s
         get a => {owner=ann rank=1}
         scan on=by_owner show=all => a{owner=ann}
         get a show=ebb:ttl_ms,ebb:modified_at_ms => {ebb:modified_at_ms=1000000000000 ebb:ttl_ms=3000}
         partiql get a show=ebb:expires_at_ms => {ebb:expires_at_ms=1000000005000}
         query ann on=by_owner show=ebb:ttl_ms => a{ebb:ttl_ms=3000}
         query p on=by_rank show=ebb:ttl_ms => a{ebb:ttl_ms=3000}
         update a ALL_NEW ebb:ttl_ms=never => {owner=ann rank=1}
         get a show=ebb:ttl_ms,ebb:expires_at_ms => {ebb:ttl_ms=never}
         delete a ALL_OLD => {owner=ann rank=1}",
    );
}

#[test]
fn expires_at_covers_all_rules_and_ttl_only_the_items_own() {
    script(
        "put a
         get a show=ebb:ttl_ms,ebb:expires_at_ms => {}
         policy MaxAgeSeconds=10
         get a show=ebb:ttl_ms,ebb:expires_at_ms => {ebb:expires_at_ms=1000000010000}",
    );
}

#[test]
fn reserved_names_work_in_every_write_condition_and_filter() {
    script(
        "batch put a ebb:ttl_ms=1000
         transact put b ebb:ttl_ms=2000; check a if ebb:ttl_ms=1000
         partiql put c ebb:ttl_ms=3000
         scan if ebb:ttl_ms>1000 => b, c
         update a ebb:ttl_ms=9000 if ebb:ttl_ms>1000 => error: The conditional request failed
         partiql update a ebb:ttl_ms=9000
         clock 4s
         scan => a",
    );
}

#[test]
fn put_clears_own_ttl_update_keeps_it_and_removing_either_name_clears_it() {
    script(
        "fill 4 ebb:ttl_ms=1000
         put 000
         update 001 size=1
         update 002 -ebb:ttl_ms
         update 003 -ebb:expires_at_ms
         clock 2s
         scan => 000, 002, 003",
    );
}

#[test]
fn update_of_the_ttl_alone_is_a_write_with_no_stream_record() {
    script(
        "put a ebb:ttl_ms=1000
         clock 1s
         update a ebb:ttl_ms=1000
         explain a => LIVE ITEM at 1000000002000 written 1000000001000
         stream => Insert a",
    );
}

#[test]
fn own_ttl_is_not_part_of_the_items_size() {
    let filling = "x".repeat(400 * 1024 - "pkpskav".len());
    script(&format!(
        "put a v={filling} ebb:ttl_ms=1000
         update a ebb:ttl_ms=2000
         put a v={filling}x => error: Item size has exceeded..."
    ));
}

#[test]
fn mistaken_ttls_are_refused_with_advice() {
    for (written, advice) in [
        ("ebb:ttl_ms=1 ebb:expires_at_ms=1000000001000", "write only one"),
        ("ebb:ttl_ms=0", "'never'"),
        ("ebb:ttl_ms=-1", "'never'"),
        ("ebb:ttl_ms=soon", "must be a Number"),
        ("ebb:expires_at_ms=1000000060", "multiply seconds by 1000"),
        ("ebb:ttl_ms=9223372036854775000", "too large"),
        ("ebb:ttl_ms=1e100", "too large"),
        ("ebb:expires_at_ms=18446744073709551617", "too large"),
        ("ebb:modified_at_ms=1", "leave it out"),
        ("ebb:other=1", "reserved"),
    ] {
        script(&format!(
            "put a {written} => error: ...{advice}...
             update a {written} => error: ...{advice}...
             batch put b; put a {written} => error: ...{advice}...
             keys => 0 of data, 0 queued"
        ));
    }
}

#[test]
fn reserved_names_cannot_be_keys_or_the_ttl_attribute() {
    let mut rig = Rig::new(test_clock());
    rig.run("enable-ttl ebb:expires_at_ms => error: ...reserved");
    let table = CreateTable::with_string_key("locks", "ebb:ttl_ms");
    let refusal = rig.gate.drive(Database::create_table(rig.db(), table)).unwrap_err();
    assert!(refusal.to_string().ends_with("reserved"), "{refusal}");
}
