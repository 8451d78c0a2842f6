//! What every store must do.

use std::{sync::Mutex, thread};

use ebbdb_store::{Batch, MemoryStore, Snapshot, Space, Store};
use futures::{TryStreamExt, executor::block_on};
use tempfile::TempDir;

use crate::support::{Model, churn, commit, get, on_disk};

fn random_key(random: &mut fastrand::Rng) -> (Space, Vec<u8>) {
    (random.choice(Space::ALL).unwrap(), (0..random.usize(1..=3)).map(|_| random.u8(0..4)).collect())
}

fn random_batch(random: &mut fastrand::Rng, model: &mut Model) -> Batch {
    let mut batch = Batch::default();
    for _ in 0..random.usize(1..30) {
        let (space, key) = random_key(random);
        if random.u8(..3) == 0 {
            batch.delete(space, &key[..]);
            model.remove(&(space, key));
        } else {
            let value = vec![random.u8(..); random.usize(..300)];
            batch.put(space, &key[..], &value[..]);
            model.insert((space, key), value);
        }
    }
    batch
}

fn assert_reads_match(snapshot: &dyn Snapshot, model: &Model, random: &mut fastrand::Rng, context: &str) {
    for _ in 0..20 {
        let (space, key) = random_key(random);
        assert_eq!(get(snapshot, space, &key).as_ref(), model.get(&(space, key)), "{context}");
    }
    let keys: Vec<_> = (0..random.choice([5, 5, 5, 600]).unwrap()).map(|_| random_key(random).1).collect();
    let values = block_on(snapshot.get_many(Space::Data, &keys)).unwrap();
    let expected = keys.into_iter().map(|key| model.get(&(Space::Data, key)).map(Vec::as_slice));
    assert!(values.iter().map(Option::as_deref).eq(expected), "{context}");

    let ((space, start), (_, end), forward) = (random_key(random), random_key(random), random.bool());
    let in_range = model.iter().filter(|((other, key), _)| *other == space && start <= *key && *key < end);
    let mut expected: Vec<_> = in_range.map(|((_, key), value)| (key.clone(), value.clone())).collect();
    if !forward {
        expected.reverse();
    }
    let scan =
        snapshot.scan(space, &start, &end, forward).map_ok(|(key, value)| (key.to_vec(), value.to_vec()));
    assert_eq!(block_on(scan.try_collect::<Vec<_>>()).unwrap(), expected, "{context}");
}

/// Returns what the store should hold at the end.
pub fn every_snapshot_keeps_matching_its_model(store: &mut dyn Store, seed: u64) -> Model {
    let (mut random, mut model, mut history) = (fastrand::Rng::with_seed(seed), Model::new(), Vec::new());
    for round in 0..200 {
        let snapshot = commit(store, random_batch(&mut random, &mut model));
        history.push((snapshot, model.clone()));
        for age in [random.usize(..history.len().min(8)), 0] {
            let (snapshot, model) = &history[round - age];
            assert_reads_match(
                &**snapshot,
                model,
                &mut random,
                &format!("seed {seed}, round {round}, age {age}"),
            );
        }
    }
    model
}

#[test]
fn snapshots_in_memory_never_change() {
    every_snapshot_keeps_matching_its_model(&mut MemoryStore::default(), 1);
}

#[test]
fn snapshots_on_disk_never_change_and_the_last_is_there_after_reopening() {
    let directory = TempDir::new().unwrap();
    let model = every_snapshot_keeps_matching_its_model(&mut on_disk(&directory), 2);
    let reopened = block_on(on_disk(&directory).snapshot()).unwrap();
    let mut random = fastrand::Rng::with_seed(3);
    (0..50).for_each(|_| assert_reads_match(&*reopened, &model, &mut random, "after reopening"));
}

/// A cache that kept a value read just before a commit would fail this.
#[test]
fn readers_beside_a_writer_never_see_part_of_a_batch() {
    const COMMITS: u16 = 1000;
    let keys = || (0..16_u8).map(|key| (Space::ALL[usize::from(key) % 4], [key]));
    let round = |number: u16| {
        let mut batch = Batch::default();
        keys().for_each(|(space, key)| batch.put(space, key, number.to_be_bytes().repeat(100)));
        batch
    };
    let directory = TempDir::new().unwrap();
    let mut store = on_disk(&directory);
    let published = Mutex::new((0, commit(&mut store, round(0))));

    thread::scope(|scope| {
        scope.spawn(|| {
            for number in 1..=COMMITS {
                let snapshot = commit(&mut store, round(number));
                *published.lock().unwrap() = (number, snapshot);
            }
        });
        let mut number = 0;
        while number < COMMITS {
            let snapshot;
            (number, snapshot) = published.lock().unwrap().clone();
            for (space, key) in keys() {
                assert_eq!(get(&*snapshot, space, &key), Some(number.to_be_bytes().repeat(100)));
            }
        }
    });
}

#[test]
fn scans_and_gets_agree_with_the_model_across_many_tables() {
    let (directory, mut model) = (TempDir::new().unwrap(), Model::new());
    let (mut store, mut random) = (on_disk(&directory), fastrand::Rng::with_seed(4));
    for round in 0..300 {
        let snapshot = commit(&mut store, churn(&mut random, &mut model));
        let mut bounds = [(); 2].map(|()| format!("{:04}", random.u32(..1500)).into_bytes());
        bounds.sort();
        let [start, end] = bounds;
        let expected = model.range((Space::Data, start.clone())..(Space::Data, end.clone()));
        let mut found: Vec<_> =
            block_on(snapshot.scan(Space::Data, &start, &end, round % 2 == 0).try_collect()).unwrap();
        if round % 2 == 1 {
            found.reverse();
        }
        let found = found.iter().map(|(key, value)| (&key[..], &value[..]));
        assert!(found.eq(expected.map(|((_, key), value)| (&key[..], &value[..]))), "round {round}");
    }
    let snapshot = block_on(store.snapshot()).unwrap();
    for (space, key) in (0..200)
        .flat_map(|_| churn(&mut random, &mut Model::new()).into_writes())
        .map(|(space, key, _)| (space, key))
    {
        assert_eq!(get(&*snapshot, space, &key).as_ref(), model.get(&(space, key.to_vec())));
    }
}
