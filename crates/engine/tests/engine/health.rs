//! What the health check sees, and what happens to writes that cannot keep up.

use ebbdb_engine::{Error, Options, api::NoParameters};
use futures::future::join_all;

use crate::harness::Rig;

#[test]
fn commit_that_does_not_return_fails_the_check_until_it_does() {
    let mut rig = Rig::new(Options::default());
    rig.run("busy");
    let put = rig.begin("put a");
    rig.gate.await_commit();
    rig.run("wait 30s");
    rig.db().health().unwrap();
    rig.run("wait 1s");
    assert!(matches!(rig.db().health(), Err(Error::Stalled(31))));
    rig.gate.drive(put).unwrap();
    rig.db().health().unwrap();
}

#[test]
fn writes_past_the_bound_are_refused_at_once_and_reads_go_on() {
    let mut rig = Rig::new(Options { max_queued_writes: 2, ..Options::default() });
    rig.run("put kept \n busy");
    let queued = [rig.begin("put a"), rig.begin("put b")];
    rig.run("put c => error: Too many writes are waiting... \n get kept => {}");
    rig.gate.drive(join_all(queued));
    rig.run("put d \n scan => a, b, d, kept");
}

#[test]
fn leap_is_a_warning_until_it_is_accepted() {
    let mut rig = Rig::new(Options::default());
    rig.run("put a ebb:ttl_ms=60000 \n step 2h \n describe StoredItems => 1");
    rig.db().health().unwrap();
    assert!(rig.db().warnings().concat().contains("leapt"));

    assert!(rig.gate.drive(rig.db().accept_clock(NoParameters {})).unwrap().had_leapt);
    assert_eq!(rig.db().warnings(), [""; 0]);
    assert!(!rig.gate.drive(rig.db().accept_clock(NoParameters {})).unwrap().had_leapt);
    rig.run("settle \n rewind \n stream => Insert a, Expire a \n step -2h \n get a => absent");
    assert!(rig.db().warnings().concat().contains("the system clock is behind"));
}

#[test]
fn long_backlog_is_a_warning() {
    let mut rig = Rig::new(Options::default());
    rig.run("fill 999 ebb:ttl_ms=1000 \n busy \n wait 2m \n put a");
    assert_eq!(rig.db().warnings(), ["removal is 118 s behind"]);
    rig.run("settle");
    assert_eq!(rig.db().warnings(), [""; 0]);
}
