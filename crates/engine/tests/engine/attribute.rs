//! DynamoDB's Time To Live, and the window in which enabling it can be undone.

use std::time::Duration;

use ebbdb_engine::Options;

use crate::harness::{Rig, script, test_clock};

#[test]
fn fractions_and_exponents_count() {
    script(
        "enable-ttl ttl
         batch put a ttl=1000000001.25; put b ttl=1.000000002e9
         explain a => LIVE ATTRIBUTE at 1000000001250 ...
         clock 1250ms
         scan => a, b
         clock 1ms
         scan => b
         clock 750ms
         scan => nothing",
    );
}

#[test]
fn index_key_may_serve_as_the_attribute() {
    script(
        "enable-ttl rank
         put a rank=1000000001
         query p on=by_rank => a
         clock 2s
         keys => 0 of data, 0 queued",
    );
}

#[test]
fn suspect_values_expire_nothing_and_are_counted_and_explained() {
    for (value, deadline, note) in [
        ("'1000000001'", "NONE", "not a Number"),
        ("0", "NONE", "0 or less"),
        ("-1", "NONE", "0 or less"),
        ("842211999", "NONE", "five years"),
        ("1000000001000", "ATTRIBUTE at 1000000001000000", "milliseconds"),
        ("9223372036854776", "NONE", "too large"),
        ("18446744073709552", "NONE", "too large"),
        ("9.9e125", "NONE", "too large"),
    ] {
        script(&format!(
            "enable-ttl ttl
             put a ttl={value}
             clock 36500d
             explain a => LIVE {deadline} written 1000000000000
             notes a => ...{note}...
             describe SuspectWrites => 1"
        ));
    }
}

#[test]
fn value_exactly_five_years_old_still_counts() {
    script(
        "enable-ttl ttl
         batch put just ttl=842212000; put older ttl=842211999.999
         scan => older",
    );
}

#[test]
fn five_years_are_measured_when_ttl_is_enabled_if_that_is_later() {
    script(
        "batch put a ttl=842212000; put b ttl=842212001
         clock 1s
         enable-ttl ttl
         scan => a",
    );
}

#[test]
fn expired_item_does_not_return_when_its_value_turns_five_years_old() {
    script(
        "policy Removal=ON_ACCESS
         enable-ttl ttl
         put a ttl=1000000001
         clock 2000d
         explain a => EXPIRED ATTRIBUTE ...",
    );
}

#[test]
fn ttl_changes_take_effect_at_once_and_have_dynamodbs_errors() {
    script(
        "put a ttl=1000000001
         disable-ttl ttl => error: TimeToLive is already disabled
         enable-ttl ttl
         explain a => LIVE ATTRIBUTE ...
         enable-ttl ttl => error: TimeToLive is already enabled
         enable-ttl other => error: TimeToLive is active on a different AttributeName...
         disable-ttl ttl
         clock 1h
         explain a => LIVE NONE ...",
    );
}

#[test]
fn enabling_the_wrong_attribute_can_be_undone_for_an_hour() {
    script(
        "put a created=999999000 owner=ann
         enable-ttl created
         get a => absent
         scan on=by_owner => nothing
         notes a => ...Disabling TTL before...
         restart
         clock 3599999ms
         disable-ttl created
         get a => {created=999999000 owner=ann}
         scan on=by_owner => a
         clock 1d
         stream => Insert a",
    );
}

#[test]
fn overdue_item_is_removed_when_the_undo_window_ends() {
    Rig::new(Options { ttl_undo_window: Duration::from_secs(5), ..test_clock() }).run(
        "put a created=999999000
         enable-ttl created
         clock 4999ms
         describe StoredItems LagMillis => 1 0
         clock 1ms
         stream => Insert a, Expire a",
    );
}

#[test]
fn undo_brings_back_only_what_was_overdue_and_only_in_time() {
    script(
        "policy Removal=ON_ACCESS
         batch put overdue ttl=999999000; put later ttl=1000000001
         enable-ttl ttl
         put written-after ttl=999999000
         clock 2s
         disable-ttl ttl
         scan => overdue
         enable-ttl ttl
         clock 1h
         disable-ttl ttl
         scan => nothing",
    );
}
