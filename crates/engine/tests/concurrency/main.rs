//! What clients on several threads see of one database on disk.
//!
//! `EBBDB_ROUNDS=100` runs each test that many times. `EBBDB_SEED` repeats the requests of a round
//! that failed, though not their interleaving.

mod histories;
mod leases;
#[expect(dead_code, reason = "only the other tests step the wall clock")]
#[path = "../engine/harness/time.rs"]
mod time;
mod transfers;

use std::fmt::Display;

use ebbdb_engine::{Database, Item, Options, api::CreateTable};
use fastrand::Rng;
use futures::executor::block_on;
use tempfile::TempDir;

const TABLE: &str = "things";

/// Runs `round` on a new database each time.
fn for_rounds(options: &Options, round: impl Fn(&Database, &TempDir, &mut Rng)) {
    let variable = |name| std::env::var(name).ok().map(|value| value.parse::<u64>().expect(name));
    for seed in (variable("EBBDB_SEED").unwrap_or(0)..).take(variable("EBBDB_ROUNDS").unwrap_or(1) as usize) {
        println!("EBBDB_SEED={seed}");
        let directory = TempDir::new().unwrap();
        let db = Database::open(&directory, options.clone()).unwrap();
        block_on(db.create_table(CreateTable::with_string_key(TABLE, "id"))).unwrap();
        round(&db, &directory, &mut Rng::with_seed(seed));
    }
}

fn key(id: impl Display) -> Item {
    Item::from([("id", id.to_string().as_str().into())])
}

fn integer(item: &Item, name: &str) -> i64 {
    item.get(name).and_then(|value| value.as_number()?.scaled(0)).expect(name)
}
