//! Capped lists. The model test covers them too.

use ebbdb_engine::{Database, Options, api::CreateTable};
use futures::future::join_all;
use serde_json::json;

use crate::harness::{Rig, request::send, script, test_clock};

#[test]
fn full_list_evicts_its_lowest_in_the_same_commit() {
    script(
        "policy MaxItemsPerPartition=2
         batch put a owner=ann; put b; put q/a
         stream
         put c
         stream => Expire a, Insert c
         scan => b, c, q/a
         scan on=by_owner => nothing
         put b rank=1
         describe EvictedItems RemovedItems => 1 0",
    );
}

#[test]
fn item_being_written_is_never_the_one_evicted() {
    script(
        "policy MaxItemsPerPartition=2
         batch put m; put n
         put a
         query p => a, n
         policy WhenFull=EVICT_HIGHEST
         put z
         query p => a, z",
    );
}

#[test]
fn pinned_items_stay_and_a_list_of_them_rejects() {
    script(
        "policy MaxItemsPerPartition=2
         batch put a ebb:ttl_ms=never; put b
         put c ebb:ttl_ms=never
         put d => error: ...MaxItemsPerPartition of 2, and nothing can be evicted...
         update a -ebb:ttl_ms
         put d
         query p => c, d",
    );
}

#[test]
fn expired_items_take_up_no_room_even_while_they_are_stored() {
    for policy in ["Removal=ACTIVE", "Removal=ON_ACCESS", "RemovalDelaySeconds=100"] {
        script(&format!(
            "policy MaxItemsPerPartition=2 WhenFull=REJECT {policy}
             batch put a; put b ebb:ttl_ms=1000
             clock 1s
             put c => error: ...WhenFull is REJECT
             clock 1ms
             put c
             put d => error: ...WhenFull is REJECT
             query p => a, c"
        ));
    }
}

#[test]
fn batch_may_outgrow_the_cap_but_a_transaction_may_not() {
    script(
        "policy MaxItemsPerPartition=2
         batch put a; put b; put c; put d
         query p => c, d
         transact put e; put f; put g => error: ...[None, None, ItemCollectionSizeLimitExceeded]
         transact put e; check c if exists
         query p => c, e
         policy WhenFull=REJECT
         batch put q/a; put f => error: ...WhenFull is REJECT
         transact put f; delete c
         scan => e, f",
    );
}

#[test]
fn lowering_the_cap_needs_confirmation_and_has_evicted_when_it_returns() {
    script(
        "fill 300
         put 000 ebb:ttl_ms=never
         policy MaxItemsPerPartition=300 => 0 expiring
         policy MaxItemsPerPartition=3 dry-run => 297 expiring
         policy MaxItemsPerPartition=3 => error: ...expire or evict 297 stored items...
         policy MaxItemsPerPartition=3 WhenFull=REJECT => 0 expiring
         policy WhenFull=null => error: ...297 stored items...
         busy
         policy WhenFull=null confirm => 297 expiring
         query p => 000, 298, 299",
    );
}

#[test]
fn cap_holds_among_writers_that_share_a_commit() {
    let mut rig = Rig::new(Options::default());
    rig.run("policy MaxItemsPerPartition=3 \n busy");
    let first = rig.begin("put a");
    rig.gate.await_commit();
    let rest = ["put c", "put b", "batch put e; put d", "delete e", "transact put g; put f", "put h"];
    let answers = rig.gate.drive(join_all([first].into_iter().chain(rest.map(|line| rig.begin(line)))));
    assert!(answers.iter().all(Result::is_ok), "{answers:?}");
    rig.run("query p => f, g, h \n restart \n put i \n query p => g, h, i");
}

#[test]
fn items_that_only_a_leap_hides_keep_their_room() {
    Rig::new(Options::default()).run(
        "policy MaxItemsPerPartition=1 WhenFull=REJECT
         put a ebb:ttl_ms=60000
         step 2h
         put b => error: ...WhenFull is REJECT
         step -2h
         query p => a",
    );
}

#[test]
fn cap_must_be_in_range_and_needs_a_sort_key() {
    script(
        "policy MaxItemsPerPartition=0 => error: ...from 1 to 10000, not 0
         policy MaxItemsPerPartition=10001 => error: ...from 1 to 10000, not 10001
         policy WhenFull=DROP => error: ...EVICT_LOWEST, EVICT_HIGHEST or REJECT...",
    );
    let mut options = test_clock();
    options.default_expiry_policy.max_items_per_partition = Some(1);
    let mut rig = Rig::new(options);
    rig.run("put a \n put b \n scan => b");
    rig.gate.drive(rig.db().create_table(CreateTable::with_string_key("flat", "id"))).unwrap();
    let request = json!({"TableName": "flat", "ExpiryPolicy": {"MaxItemsPerPartition": 5}});
    let refusal = rig.gate.drive(send(rig.db(), Database::update_expiry_policy, request)).unwrap_err();
    assert!(refusal.to_string().contains("needs a table with a sort key"), "{refusal}");
}
