//! What can be seen while a commit is on its way to disk, and after one has failed.

use ebbdb_engine::{Error, Options};
use futures::{FutureExt, future::join_all};

use crate::harness::{Commits, Rig};

fn rig_after(lines: &str) -> Rig {
    let mut rig = Rig::new(Options::default());
    rig.run(lines);
    rig.run("busy");
    rig
}

#[test]
fn write_is_neither_visible_nor_answered_before_its_commit() {
    let mut rig = rig_after("");
    let mut put = rig.begin("put a owner=ann");
    rig.gate.await_commit();
    rig.run("get a => absent \n scan on=by_owner => nothing \n stream => nothing");
    assert!((&mut put).now_or_never().is_none());

    rig.gate.drive(put).unwrap();
    rig.run("get a => {owner=ann} \n scan on=by_owner => a \n stream => Insert a");
}

#[test]
fn reader_waits_for_a_renewal_that_was_judged_in_time() {
    for (read, answer) in [("get a", "{owner=ann}"), ("scan", "a"), ("query ann on=by_owner", "a")] {
        let mut rig = rig_after("put a owner=ann ebb:ttl_ms=1000 \n wait 1s");
        let renewal = rig.begin("update a ebb:ttl_ms=5000 if exists");
        rig.gate.await_commit();
        rig.run("wait 1ms");

        let reader = rig.begin(read);
        assert_eq!(rig.gate.drive(reader).unwrap(), answer);
        rig.gate.drive(renewal).unwrap();
    }
}

#[test]
fn renewal_racing_the_reaper_never_loses_its_item() {
    let mut rig = rig_after("fill 100 ebb:ttl_ms=1000 \n stream \n wait 1s");
    let renewal = rig.begin("batch put 000 ebb:ttl_ms=5000; put 099 ebb:ttl_ms=5000");
    rig.gate.await_commit();
    rig.run("wait 1s");
    rig.gate.drive(renewal).unwrap();
    rig.run("settle \n scan => 000, 099 \n describe RemovedItems => 98");
}

#[test]
fn exactly_one_of_twenty_clients_takes_an_expired_lock() {
    let mut rig = rig_after("put lock ebb:ttl_ms=1000 \n stream");
    rig.run("wait 2s");
    let attempts = [(); 20].map(|()| rig.begin("put lock ebb:ttl_ms=1000 if absent"));
    assert_eq!(rig.gate.drive(join_all(attempts)).iter().flatten().count(), 1);
    rig.run("stream => Expire lock, Insert lock");
}

#[test]
fn removal_is_all_or_nothing() {
    let mut rig = rig_after("put a rank=1 owner=ann colour=red ebb:ttl_ms=1000 \n stream");
    rig.run("wait 2s");
    let removal = rig.begin("get a");
    rig.gate.await_commit();
    rig.run("keys => 4 of data, 1 queued \n stream => nothing");
    rig.gate.drive(removal).unwrap();
    rig.run("keys => 0 of data, 0 queued \n stream => Expire a");
}

#[test]
fn failed_commit_acknowledges_nothing_and_stops_writes() {
    let mut rig = rig_after("put kept");
    let first = rig.begin("put a");
    rig.gate.await_commit();
    let writes = [first, rig.begin("put b"), rig.begin("put a if absent")];
    rig.gate.set(Commits::Fail);
    let answers = futures::executor::block_on(join_all(writes));
    assert!(answers.iter().all(|answer| matches!(answer, Err(Error::Store(_)))), "{answers:?}");
    assert!(matches!(rig.db().health(), Err(Error::Store(_))));

    rig.gate.set(Commits::Pass);
    rig.run(
        "put c => error: storage failed: the disk is full
         scan => kept
         restart
         put d
         scan => d, kept",
    );
}
