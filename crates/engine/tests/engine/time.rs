//! Clocks that step, leap and stand still.

use ebbdb_engine::{Database, Options, TestClock, Timestamp};
use serde_json::json;

use crate::harness::{Rig, real_clock_script, request::send, script, test_clock};

#[test]
fn step_back_revives_nothing_even_after_a_crash() {
    real_clock_script(
        "policy RemovalDelaySeconds=3600
         batch put a ebb:ttl_ms=1000 owner=ann; put b ebb:ttl_ms=60000
         wait 2s
         get a => absent
         step -2h
         crash
         get a => absent
         scan on=by_owner => nothing
         step -1h
         scan => b",
    );
}

#[test]
fn failed_condition_on_an_expired_item_is_as_final_as_a_read() {
    real_clock_script(
        "policy RemovalDelaySeconds=3600
         put a ebb:ttl_ms=1000
         wait 2s
         delete a if exists => error: The conditional request failed
         step -1m
         crash
         get a => absent",
    );
}

#[test]
fn what_fell_due_during_downtime_is_never_served() {
    real_clock_script(
        "fill 100 ebb:ttl_ms=1000
         busy
         wait 5h
         crash
         scan => nothing
         settle
         keys => 0 of data, 0 queued",
    );
}

#[test]
fn step_of_up_to_an_hour_is_believed_at_once() {
    real_clock_script("put a ebb:ttl_ms=1000 \n step 1h \n describe StoredItems => 0");
}

#[test]
fn leap_hides_at_once_and_removes_after_ten_minutes() {
    real_clock_script(
        "batch put leapt ebb:ttl_ms=3600000; put due ebb:ttl_ms=1000
         step 2h
         scan => nothing
         wait 599999ms
         stream => Insert leapt, Insert due, Expire due
         wait 1ms
         scan => nothing
         describe StoredItems RemovedItems => 0 2",
    );
}

#[test]
fn leap_that_is_put_right_in_time_leaves_no_trace() {
    for removal in ["ACTIVE", "ON_ACCESS"] {
        real_clock_script(&format!(
            "policy MaxAgeSeconds=3600 Removal={removal}
             put a owner=ann
             step 400d
             get a => absent
             policy MaxAgeSeconds=7200
             wait 9m
             step -400d
             restart
             get a => {{owner=ann}}
             scan on=by_owner => a"
        ));
    }
}

#[test]
fn write_that_would_discard_an_item_hidden_by_a_leap_has_to_wait() {
    real_clock_script(
        "batch put a rank=1 ebb:ttl_ms=3600000; put b ebb:ttl_ms=3600000
         step 2h
         update a colour=red => error: This item is expired only by a leap...
         put a if absent => error: This item is expired only by a leap...
         transact put c; update a colour=red => error: This item is expired only by a leap...
         put b rank=2
         step -2h
         get a => {rank=1}
         get b => {rank=2}
         get c => absent",
    );
}

#[test]
fn stored_time_that_is_wrongly_ahead_can_be_reset() {
    let mut rig = Rig::new(Options::default());
    rig.run(
        "policy RemovalDelaySeconds=3600
         put kept ttl=1000000060
         step 400d
         restart
         enable-ttl ttl
         get kept => absent
         step -400d
         restart
         get kept => absent",
    );
    rig.options.reset_clock = true;
    rig.run(
        "restart
         put new ttl=1000000010
         scan => kept, new
         wait 3660001ms
         describe StoredItems RemovedItems => 0 2",
    );
}

#[test]
fn records_dated_by_a_wrong_clock_are_trimmed_a_day_after_it_is_reset() {
    let mut rig = Rig::new(Options::default());
    rig.run("step 400d \n restart \n put early \n step -400d");
    rig.options.reset_clock = true;
    rig.run(
        "restart
         wait 1h
         put late
         wait 23h
         rewind
         stream => Insert early, Insert late
         wait 1ms
         rewind
         stream => Insert late",
    );
}

#[test]
fn repeated_leap_serves_its_own_ten_minutes() {
    real_clock_script(
        "put a ebb:ttl_ms=3600000
         step 1d
         step -1d
         wait 11m
         step 1d
         step -1d
         get a => {}",
    );
}

#[test]
fn ttl_enabled_during_a_mistaken_leap_works_once_the_clock_is_right() {
    for leap in ["2h", "4000d"] {
        real_clock_script(&format!(
            "put a ttl=1000000010
             step {leap}
             enable-ttl ttl
             step -{leap}
             get a => {{ttl=1000000010}}
             wait 11s
             stream => Insert a, Expire a"
        ));
    }
}

#[test]
fn test_clock_stands_still_and_only_moves_forward() {
    script(
        "put a ebb:ttl_ms=1
         wait 1h
         get a => {}
         clock -1ms => error: The test clock only moves forward...
         clock 3000000d => error: ...year 9999
         clock 1ms => 1000000000001",
    );
    real_clock_script("clock 1s => error: SetClock needs a test clock...");
}

#[test]
fn set_clock_returns_when_all_that_is_due_has_been_removed() {
    script("fill 300 ebb:ttl_ms=1 \n busy \n clock 1s \n keys => 0 of data, 0 queued");
}

#[test]
fn set_clock_takes_exactly_one_time() {
    let rig = Rig::new(test_clock());
    for request in [json!({}), json!({"EpochMillis": 2_000_000_000_000_u64, "AdvanceMillis": 1})] {
        let refusal = rig.gate.drive(send(rig.db(), Database::set_clock, request)).unwrap_err();
        assert!(refusal.to_string().contains("exactly one"), "{refusal}");
    }
}

#[test]
fn test_clock_resumes_at_the_later_of_the_stored_time_and_its_start() {
    let mut rig = Rig::on_disk(test_clock());
    rig.run("clock 5s \n crash \n clock 0s => 1000000005000");
    rig.options.test_clock = Some(TestClock { start: Some(Timestamp::from_millis(1_000_000_009_000)) });
    rig.run("restart \n clock 0s => 1000000009000");
}

#[test]
fn directory_refuses_the_other_kind_of_clock() {
    for (made, opened, kind) in
        [(test_clock(), Options::default(), "test"), (Options::default(), test_clock(), "real")]
    {
        let directory = tempfile::tempdir().unwrap();
        drop(Database::open(&directory, made.clone()).unwrap());
        let refusal = Database::open(&directory, opened).err().unwrap();
        assert!(refusal.to_string().contains(&format!("made on the {kind} clock")), "{refusal}");
        Database::open(&directory, made).unwrap();
    }
}
