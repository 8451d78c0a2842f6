//! The table's expiry policy, and changes to it.

use ebbdb_engine::{ExpiryPolicy, Options};

use crate::harness::{Rig, real_clock_script, script, test_clock};

#[test]
fn battle_history_keeps_thirty_days_from_the_last_write() {
    script(
        "batch put first; put replayed
         clock 10d
         policy MaxAgeSeconds=2592000 => 0 expiring
         update replayed views=1
         clock 20d
         scan => first, replayed
         clock 1ms
         scan => replayed
         clock 10d
         keys => 0 of data, 0 queued",
    );
}

#[test]
fn earlier_of_attribute_and_max_age_decides() {
    script(
        "enable-ttl ttl
         policy MaxAgeSeconds=10
         batch put a ttl=1000000005; put b ttl=1000000020
         explain a => LIVE ATTRIBUTE at 1000000005000 ...
         explain b => LIVE MAX_AGE at 1000000010000 ...",
    );
}

#[test]
fn hard_limit_caps_pinned_items_and_refuses_new_pins() {
    script(
        "batch put pinned ebb:ttl_ms=never; put long ebb:ttl_ms=60000; put short ebb:ttl_ms=1000
         policy MaxAgeSeconds=10 MaxAgeIsHardLimit=true
         put b ebb:ttl_ms=never => error: ...hard limit...
         explain short => LIVE ITEM at 1000000001000 ...
         explain pinned => LIVE MAX_AGE at 1000000010000 ...
         clock 10001ms
         keys => 0 of data, 0 queued",
    );
}

#[test]
fn hard_limit_without_a_max_age_leaves_pins_alone() {
    script(
        "policy MaxAgeIsHardLimit=true
         put a ebb:ttl_ms=never
         explain a => LIVE ITEM written 1000000000000",
    );
}

#[test]
fn huge_max_age_or_delay_does_not_wrap_around() {
    script(
        "batch put a; put b ebb:ttl_ms=1
         policy MaxAgeSeconds=9223372036854774 RemovalDelaySeconds=9223372036854774 => 0 expiring
         clock 36500d
         scan => a
         describe StoredItems => 2",
    );
}

#[test]
fn error_mode_fails_only_a_get_that_finds_nothing() {
    script(
        "policy ExpiredReads=ERROR RemovalDelaySeconds=60
         put a ebb:ttl_ms=1
         get a => {}
         clock 1s
         get a => error: The item does not exist or has expired
         get never-there => error: The item does not exist or has expired
         batch-get a => nothing
         transact-get a => nothing
         scan => nothing",
    );
}

#[test]
fn show_mode_reads_and_renews_an_expired_item_until_its_removal() {
    script(
        "policy ExpiredReads=SHOW RemovalDelaySeconds=10
         fill 2 ebb:ttl_ms=1000 owner=ann
         clock 11s
         explain 000 => EXPIRED ITEM ...
         scan on=by_owner => 000, 001
         update 001 ALL_NEW ebb:ttl_ms=5000 if exists => {owner=ann}
         clock 1ms
         scan => 001
         stream => Insert 000, Insert 001, Expire 000",
    );
}

#[test]
fn on_access_removes_only_when_a_get_or_a_write_names_the_key() {
    script(
        "policy Removal=ON_ACCESS
         fill 4 ebb:ttl_ms=1
         stream
         clock 1d
         scan => nothing
         explain 000 => EXPIRED ...
         describe StoredItems LagMillis => 4 0
         get 000 => absent
         batch-get 001 => nothing
         delete 002 if exists => error: The conditional request failed
         stream => Expire 000, Expire 001, Expire 002
         policy Removal=ACTIVE
         stream => Expire 003",
    );
}

#[test]
fn delay_keeps_an_expired_item_stored_even_when_it_is_accessed() {
    for removal in ["ACTIVE", "ON_ACCESS"] {
        script(&format!(
            "policy RemovalDelaySeconds=10 Removal={removal}
             put a ebb:ttl_ms=1000
             clock 11s
             get a => absent
             describe StoredItems LagMillis => 1 0
             clock 1ms
             get a => absent
             describe StoredItems => 0"
        ));
    }
}

#[test]
fn no_looser_rule_brings_an_expired_item_back() {
    for change in ["MaxAgeSeconds=3600", "MaxAgeSeconds=null", "ExpiredReads=SHOW", "MaxAgeIsHardLimit=false"]
    {
        script(&format!(
            "policy MaxAgeSeconds=1 MaxAgeIsHardLimit=true RemovalDelaySeconds=600
             put a owner=ann ebb:ttl_ms=3600000
             clock 2s
             policy {change}
             restart
             get a => absent
             scan on=by_owner => nothing
             explain a => EXPIRED MAX_AGE at 1000000001000 ..."
        ));
    }
}

#[test]
fn lengthening_a_rule_saves_what_has_not_expired_yet() {
    script(
        "policy MaxAgeSeconds=10
         put a
         clock 10s
         policy MaxAgeSeconds=20
         clock 10s
         scan => a",
    );
}

#[test]
fn rules_apply_at_once_and_for_good_to_items_that_refiling_has_not_reached() {
    let mut rig = Rig::new(test_clock());
    rig.run(
        "fill 500 owner=ann
         clock 10s
         busy
         policy MaxAgeSeconds=5 confirm => 500 expiring
         scan on=by_owner => nothing
         policy MaxAgeSeconds=null",
    );
    assert!(rig.gate.is_refiling());
    rig.run(
        "scan => nothing
         crash
         scan on=by_owner => nothing
         settle
         keys => 0 of data, 0 queued",
    );
}

#[test]
fn change_that_would_expire_items_needs_confirming() {
    script(
        "fill 3
         clock 10s
         put young
         policy MaxAgeSeconds=5 => error: This change would expire 3 stored items...
         policy MaxAgeSeconds=5 dry-run confirm => 3 expiring
         describe MaxAgeSeconds StoredItems => null 4
         policy MaxAgeSeconds=5 confirm => 3 expiring
         scan => young",
    );
}

#[test]
fn omitted_field_is_kept_null_resets_and_nonsense_is_refused() {
    script(
        "describe MaxAgeSeconds MaxAgeIsHardLimit ExpiredReads Removal => null false HIDE ACTIVE
         policy MaxAgeSeconds=5 ExpiredReads=SHOW RemovalDelaySeconds=7
         policy RemovalDelaySeconds=null
         policy Removal=ON_ACCESS => error: ExpiredReads SHOW cannot go with Removal ON_ACCESS...
         policy MaxAge=5 => error: ExpiryPolicy has no field MaxAge...
         policy MaxAgeSeconds=0 => error: ...above 0...
         policy MaxAgeSeconds=1.5 => error: ...whole number...
         policy MaxAgeSeconds=1e30 => error: ...whole number...
         policy RemovalDelaySeconds=-1 => error: ...whole number...
         describe MaxAgeSeconds ExpiredReads Removal RemovalDelaySeconds => 5 SHOW ACTIVE 0",
    );
}

#[test]
fn new_table_takes_the_default_policy() {
    let default_expiry_policy = ExpiryPolicy { max_age_seconds: Some(5), ..ExpiryPolicy::default() };
    Rig::new(Options { default_expiry_policy, ..test_clock() })
        .run("put a \n explain a => LIVE MAX_AGE at 1000000005000 ...");
}

#[test]
fn backlog_shows_as_lag_until_it_is_removed() {
    real_clock_script(
        "fill 3 ebb:ttl_ms=999
         busy
         describe LagMillis => 0
         wait 6s
         describe StoredItems LagMillis => 3 5000
         settle
         describe StoredItems RemovedItems LagMillis => 0 3 0",
    );
}
