//! Index and queue entries follow their items, and leave with them.

use ebbdb_engine::api::ChangeKind;

use crate::harness::{Rig, script, test_clock};

#[test]
fn renewed_item_stays_in_its_indexes_and_a_shortened_one_leaves_on_time() {
    script(
        "policy RemovalDelaySeconds=3600
         batch put renewed owner=ann ebb:ttl_ms=1000; put shortened owner=ann ebb:ttl_ms=9000
         update renewed ebb:ttl_ms=9000
         update shortened ebb:ttl_ms=1000
         clock 2s
         scan on=by_owner => renewed",
    );
}

#[test]
fn mass_expiry_after_renewals_leaves_no_entry_and_one_remove_for_each_item() {
    let mut rig = Rig::new(test_clock());
    rig.run(
        "fill 400 rank=1 owner=ann colour=red ebb:ttl_ms=1000
         keys => 1600 of data, 400 queued
         fill 300 rank=2 owner=bob colour=red ebb:ttl_ms=5000
         fill 100 rank=2 owner=bob colour=blue ebb:ttl_ms=500
         stream
         clock 2s
         keys => 800 of data, 200 queued
         update 200 ebb:ttl_ms=9000
         clock 10s
         keys => 0 of data, 0 queued",
    );
    let mut events: Vec<_> = rig.events().unwrap().into_iter().map(|event| (event.key, event.kind)).collect();
    events.sort_by(|a, b| a.0.cmp(&b.0));
    assert_eq!(events, (0..400).map(|n| (format!("{n:03}"), ChangeKind::Expire)).collect::<Vec<_>>());
}

#[test]
fn backfill_survives_a_crash_and_keeps_up_with_writes() {
    let mut rig = Rig::on_disk(test_clock());
    rig.run(
        "drop-index by_owner
         fill 400 owner=ann
         busy
         add-index by_owner
         batch put 000 owner=bob; put 399 owner=bob; delete 001; delete 398
         scan on=by_owner => error: Cannot read from backfilling...
         crash
         settle
         query bob on=by_owner => 000, 399
         query ann on=by_owner limit=1000 => 002, ..., 397 scanning [396]
         keys => 796 of data, 0 queued",
    );
}

#[test]
fn backfill_skips_keys_of_the_wrong_type() {
    script(
        "drop-index by_owner
         batch put a owner=ann; put numbered owner=7; put unowned
         add-index by_owner
         scan on=by_owner => a
         put b owner=7 => error: ...Type mismatch for Index Key...
         update numbered size=1
         update numbered owner=bob
         scan on=by_owner => a, numbered",
    );
}

#[test]
fn dropped_index_and_table_leave_no_keys_even_across_a_crash() {
    script(
        "fill 200 rank=1 owner=ann colour=red ebb:ttl_ms=1000
         drop-index by_owner
         keys => 600 of data, 200 queued
         busy
         drop-table
         create-table
         put a
         crash
         scan => a
         settle
         keys => 1 of data, 0 queued",
    );
}
