//! Erasure and shrinking at full size. It prints its figures:
//!
//! `ITEMS=10000000 cargo test --release -p ebbdb-store -- --ignored --nocapture scale`

use std::{
    env, thread,
    time::{Duration, Instant},
};

use ebbdb_store::{Batch, DiskStore, Space, Store};
use futures::executor::block_on;
use tempfile::TempDir;

use crate::support::{FORMAT, commit, get, start_erasing};

fn key(item: u64) -> [u8; 24] {
    let mut key = [b'k'; 24];
    key[8..16].copy_from_slice(&item.wrapping_mul(0x9e37_79b9_7f4a_7c15).to_be_bytes());
    key
}

/// Puts or deletes every item and its entry in the queue, and returns the most disk that was used.
fn write_all(store: &mut DiskStore, items: u64, value: Option<&[u8]>) -> u64 {
    let (started, mut slowest, mut peak) = (Instant::now(), Duration::ZERO, 0);
    for first in (0..items).step_by(1000) {
        let mut batch = Batch::default();
        for item in first..first + 1000 {
            let queued = [&item.to_be_bytes()[..], &key(item)].concat();
            if let Some(value) = value {
                batch.put(Space::Data, key(item), value);
                batch.put(Space::Queue, queued, []);
            } else {
                batch.delete(Space::Data, key(item));
                batch.delete(Space::Queue, queued);
            }
        }
        let began = Instant::now();
        commit(store, batch);
        slowest = slowest.max(began.elapsed());
        if first % 50_000 == 0 {
            peak = peak.max(store.files().unwrap().bytes());
        }
    }
    let verb = if value.is_some() { "put" } else { "deleted" };
    println!("{verb} {items} items in {:.1?}, the slowest commit in {slowest:.1?}", started.elapsed());
    peak
}

/// Reads and replaces random items while `goes_on`, and prints how long each took.
fn serve(label: &str, store: &mut DiskStore, items: u64, mut goes_on: impl FnMut() -> bool) {
    let (mut random, mut reads, mut commits) = (fastrand::Rng::with_seed(items), Vec::new(), Vec::new());
    let (files, started, mut peak) = (store.files().unwrap(), Instant::now(), 0);
    let mut snapshot = block_on(store.snapshot()).unwrap();
    while goes_on() {
        let mut batch = Batch::default();
        for _ in 0..16 {
            let (key, began) = (key(random.u64(..items)), Instant::now());
            let value = get(&*snapshot, Space::Data, &key).unwrap();
            reads.push(began.elapsed());
            batch.put(Space::Data, key, value);
        }
        let began = Instant::now();
        snapshot = commit(store, batch);
        commits.push(began.elapsed());
        if commits.len() % 200 == 0 {
            peak = peak.max(files.bytes());
        }
    }
    println!("{label}: {:.1?}, at most {peak} bytes on disk", started.elapsed());
    for (name, mut times) in [("reads", reads), ("commits", commits)] {
        times.sort();
        let [p50, p99, max] = [50, 99, 100].map(|percent| times[(times.len() - 1) * percent / 100]);
        println!("  {} {name}: p50 {p50:.1?}, p99 {p99:.1?}, max {max:.1?}", times.len());
    }
}

#[test]
#[ignore = "it takes minutes and gigabytes"]
fn a_large_store_is_erased_under_load_and_shrinks_when_emptied() {
    let items = env::var("ITEMS").map_or(1_000_000, |items| items.parse().unwrap());
    let directory = TempDir::new().unwrap();
    let mut store = DiskStore::open(directory.path(), FORMAT, 512 << 20).unwrap();
    let peak = write_all(&mut store, items, Some(&[7; 250]));

    let started = Instant::now();
    serve("without an erasure", &mut store, items, || started.elapsed() < Duration::from_secs(20));
    let outcome = start_erasing(&store, &Space::ALL);
    serve("during an erasure", &mut store, items, || outcome.try_recv().map(Result::unwrap).is_err());

    let (peak, emptied) = (peak.max(write_all(&mut store, items, None)), Instant::now());
    let files = store.files().unwrap();
    let has_shrunk = (0..3000).any(|_| {
        thread::sleep(Duration::from_millis(100));
        files.bytes() < peak / 10
    });
    println!("from a peak of {peak} bytes to {} after {:.1?}", files.bytes(), emptied.elapsed());
    assert!(has_shrunk);
}
