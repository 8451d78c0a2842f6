//! What was deleted or replaced leaves the files, and its space comes back.

use std::{collections::BTreeSet, fs, sync::mpsc, time::Instant};

use ebbdb_store::{Batch, Space, Store};
use futures::executor::block_on;
use tempfile::TempDir;

use crate::support::{
    Model, NEVER, churn, churn_in, commit, contents, erase, files_of_kind, get, markers, on_disk, read_all,
    start_erasing, wait_until, written,
};

fn markers_on_disk(directory: &TempDir) -> BTreeSet<String> {
    read_all(directory).values().flat_map(|bytes| markers(&bytes[..written(bytes)])).collect()
}

fn markers_in(model: &Model) -> BTreeSet<String> {
    model.iter().flat_map(|((_, key), value)| markers(key).chain(markers(value))).collect()
}

/// Erases, and checks that the files then hold exactly what is live.
#[track_caller]
pub fn assert_erases_down_to(model: &Model, store: &mut dyn Store, directory: &TempDir, context: &str) {
    erase(store).unwrap();
    let (found, live) = (markers_on_disk(directory), markers_in(model));
    assert!(found == live, "{context}: {} markers on disk, {} live", found.len(), live.len());
    assert!(contents(store).unwrap() == *model, "{context}: the contents changed");
}

fn put_range(store: &mut dyn Store, keys: std::ops::Range<u32>) {
    let mut batch = Batch::default();
    keys.for_each(|key| batch.put(Space::Data, key.to_be_bytes(), [7; 200]));
    commit(store, batch);
}

#[test]
fn after_an_erasure_the_files_hold_only_what_is_live() {
    // From all in the journal to many runs.
    for (seed, commits) in [(1, 8), (2, 30), (3, 400)] {
        let (directory, mut model) = (TempDir::new().unwrap(), Model::new());
        let mut random = fastrand::Rng::with_seed(seed);
        for _ in 0..2 {
            let mut store = on_disk(&directory);
            assert!(contents(&mut store).unwrap() == model, "seed {seed}: reopening changed the contents");
            churn_in(&mut store, commits, &mut random, &mut model);
            assert!(markers_on_disk(&directory).len() > markers_in(&model).len(), "seed {seed}");
            assert_erases_down_to(&model, &mut store, &directory, &format!("seed {seed}"));
        }
    }
}

#[test]
fn an_erasure_ends_while_commits_go_on() {
    let (directory, mut model) = (TempDir::new().unwrap(), Model::new());
    let (mut store, mut random) = (on_disk(&directory), fastrand::Rng::with_seed(4));
    churn_in(&mut store, 300, &mut random, &mut model);
    // Only values, since a deleted key may be written again.
    let is_value = |marker: &String| !marker.starts_with("00000000");
    let stale: BTreeSet<_> =
        (&markers_on_disk(&directory) - &markers_in(&model)).into_iter().filter(is_value).collect();
    assert!(!stale.is_empty());

    let outcome = start_erasing(&store, &Space::ALL);
    let (mut _published, began) = (None, Instant::now());
    let ended = loop {
        assert!(began.elapsed() < NEVER, "commits starve the erasure");
        _published = Some(commit(&mut store, churn(&mut random, &mut model)));
        if let Ok(ended) = outcome.try_recv() {
            break ended;
        }
    };
    ended.unwrap();
    assert!(markers_on_disk(&directory).is_disjoint(&stale));
    assert!(contents(&mut store).unwrap() == model);
}

#[test]
fn an_erasure_asks_for_a_new_snapshot_and_waits_for_the_old_one_to_go() {
    let directory = TempDir::new().unwrap();
    let mut store = on_disk(&directory);
    put_range(&mut store, 0..2);
    erase(&store).unwrap();
    let (old, old_tables) = (block_on(store.snapshot()).unwrap(), files_of_kind(&directory, "table"));
    let (wake, woken) = mpsc::channel();
    store.on_stale_snapshot(Box::new(move || _ = wake.send(())));

    let mut batch = Batch::default();
    batch.delete(Space::Data, [0; 4]);
    commit(&mut store, batch);
    let outcome = start_erasing(&store, &[Space::Data]);
    woken.recv_timeout(NEVER).unwrap();
    // The manifest drops the old table when the fold is over.
    let manifest = || fs::read_to_string(directory.path().join("store/MANIFEST")).unwrap();
    wait_until(|| !manifest().contains("\"id\":1,"));
    assert!(outcome.try_recv().is_err());
    assert!(get(&*old, Space::Data, &[0; 4]).is_some());

    drop(old);
    outcome.recv_timeout(NEVER).unwrap().unwrap();
    assert!(!old_tables[0].exists());
}

#[test]
fn an_erasure_rewrites_only_the_tables_that_later_writes_fall_in() {
    let directory = TempDir::new().unwrap();
    let mut store = on_disk(&directory);
    put_range(&mut store, 0..10_000);
    erase(&store).unwrap();
    let before = read_all(&directory);
    erase(&store).unwrap();
    assert!(before.keys().eq(read_all(&directory).keys()), "there was nothing to erase");

    let tables = files_of_kind(&directory, "table");
    put_range(&mut store, 5_000..5_001);
    erase(&store).unwrap();
    assert!(tables.len() > 20);
    // The last table may be a scrap.
    assert!(matches!(tables.iter().filter(|table| !table.exists()).count(), 1 | 2));
}

#[test]
fn files_shrink_by_themselves_after_many_deletions() {
    let directory = TempDir::new().unwrap();
    let mut store = on_disk(&directory);
    let files = store.files().unwrap();
    put_range(&mut store, 0..20_001);
    assert!(files.bytes() > 4_000_000);

    let mut deletions = Batch::default();
    (1..20_001_u32).for_each(|key| deletions.delete(Space::Data, key.to_be_bytes()));
    commit(&mut store, deletions);
    wait_until(|| files.bytes() < 100_000);
    assert_eq!(contents(&mut store).unwrap(), Model::from([((Space::Data, vec![0; 4]), vec![7; 200])]));
}

#[test]
fn steady_writing_and_deleting_keeps_the_files_level() {
    let directory = TempDir::new().unwrap();
    let mut store = on_disk(&directory);
    let files = store.files().unwrap();
    // 40 MB pass through, of which 200 kB are live at a time.
    for round in 10..2000_u32 {
        let mut batch = Batch::default();
        for key in round * 20..(round + 1) * 20 {
            batch.put(Space::Data, key.reverse_bits().to_be_bytes(), [7; 1000]);
            batch.delete(Space::Data, (key - 200).reverse_bits().to_be_bytes());
        }
        commit(&mut store, batch);
        assert!(files.bytes() < 12_000_000, "round {round}");
    }
}
