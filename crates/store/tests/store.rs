//! What every store must do, and what is particular to the one on disk.

use std::{
    collections::BTreeMap,
    fs,
    path::Path,
    sync::{Arc, Mutex, mpsc},
    thread,
    time::Duration,
};

use ebbdb_store::{Batch, DiskStore, Error, MemoryStore, Snapshot, Space, Store};
use futures::{TryStreamExt, executor::block_on};
use tempfile::TempDir;

const FORMAT: u32 = 7;
/// So little that write buffers are flushed and cached values evicted all the time.
const TINY_MEMORY: u64 = 1 << 20;

type Model = BTreeMap<(Space, Vec<u8>), Vec<u8>>;

fn on_disk(directory: &TempDir) -> DiskStore {
    DiskStore::open(directory.path(), FORMAT, TINY_MEMORY).unwrap()
}

fn commit(store: &mut dyn Store, batch: Batch) -> Arc<dyn Snapshot> {
    block_on(store.commit(batch)).unwrap();
    block_on(store.snapshot()).unwrap()
}

fn get(snapshot: &dyn Snapshot, space: Space, key: &[u8]) -> Option<Vec<u8>> {
    block_on(snapshot.get(space, key)).unwrap().map(|value| value.to_vec())
}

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
fn every_snapshot_keeps_matching_its_model(store: &mut dyn Store, seed: u64) -> Model {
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

/// fjall's own snapshots fail this when they are taken beside a commit, and so would a cache that
/// kept a value read just before a commit.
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
fn a_directory_in_use_is_refused() {
    let directory = TempDir::new().unwrap();
    let _first = on_disk(&directory);
    assert!(matches!(DiskStore::open(directory.path(), FORMAT, TINY_MEMORY), Err(Error::Locked(_))));
}

#[test]
fn an_older_format_is_raised_once_the_store_has_opened() {
    let directory = TempDir::new().unwrap();
    let format = || fs::read_to_string(directory.path().join("FORMAT")).unwrap();
    let mut older = DiskStore::open(directory.path(), 1, TINY_MEMORY).unwrap();
    let mut batch = Batch::default();
    batch.put(Space::Data, "key", "value");
    commit(&mut older, batch);

    assert!(matches!(DiskStore::open(directory.path(), FORMAT, TINY_MEMORY), Err(Error::Locked(_))));
    assert_eq!(format(), "1\n");
    drop(older);
    let snapshot = block_on(on_disk(&directory).snapshot()).unwrap();
    assert_eq!(get(&*snapshot, Space::Data, b"key").unwrap(), b"value");
    assert_eq!(format(), "7\n");
}

#[test]
fn a_newer_or_unreadable_format_is_refused_and_left_as_it_is() {
    for version in ["8", "0", "", "seven"] {
        let directory = TempDir::new().unwrap();
        fs::write(directory.path().join("FORMAT"), version).unwrap();
        let refusal = DiskStore::open(directory.path(), FORMAT, TINY_MEMORY).err().unwrap();
        assert!(matches!(refusal, Error::UnknownFormat { found, expected: FORMAT, .. } if found == version));
        assert_eq!(fs::read_to_string(directory.path().join("FORMAT")).unwrap(), version);
        assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1);
    }
}

#[cfg(unix)]
#[test]
fn opening_makes_the_directory_private() {
    use std::os::unix::fs::PermissionsExt;

    let directory = TempDir::new().unwrap();
    drop(on_disk(&directory));
    let paths = ["", "FORMAT", "store"].map(|name| directory.path().join(name));
    paths.iter().for_each(|path| fs::set_permissions(path, PermissionsExt::from_mode(0o777)).unwrap());
    drop(on_disk(&directory));
    let modes = paths.map(|path| fs::metadata(path).unwrap().permissions().mode() & 0o777);
    assert_eq!(modes, [0o700, 0o600, 0o700]);
}

#[test]
fn a_directory_with_other_files_is_refused_and_left_as_it_is() {
    let directory = TempDir::new().unwrap();
    fs::write(directory.path().join("notes.txt"), "mine").unwrap();
    assert!(matches!(
        DiskStore::open(directory.path(), FORMAT, TINY_MEMORY),
        Err(Error::ForeignDirectory(_))
    ));
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1);
}

fn bytes_in(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| bytes_in(&entry.path())).sum(),
        Err(_) => fs::metadata(path).map_or(0, |file| file.len()),
    }
}

#[test]
fn files_shrink_by_themselves_after_many_deletions() {
    let directory = TempDir::new().unwrap();
    let trees = directory.path().join("store/keyspaces");
    let mut store = on_disk(&directory);
    let (wake, woken) = mpsc::channel();
    store.on_stale_snapshot(Box::new(move || wake.send(()).unwrap()));

    let (mut puts, mut deletions) = (Batch::default(), Batch::default());
    for key in (0..20_000_u32).map(u32::to_be_bytes) {
        puts.put(Space::Data, key, [7; 200]);
        deletions.delete(Space::Data, key);
    }
    puts.put(Space::Data, "neighbour", "intact");
    commit(&mut store, puts);
    wait_until(|| bytes_in(&trees) > 4_000_000);
    let stale = commit(&mut store, deletions);

    woken.recv().unwrap();
    let fresh = block_on(store.snapshot()).unwrap();
    drop(stale);
    wait_until(|| bytes_in(&trees) < 400_000);
    assert_eq!(get(&*fresh, Space::Data, b"neighbour").unwrap(), b"intact");
}

/// For the store's own threads, which run on real time.
#[track_caller]
fn wait_until(condition: impl Fn() -> bool) {
    let came_true = (0..3000).any(|_| {
        thread::sleep(Duration::from_millis(10));
        condition()
    });
    assert!(came_true, "it never happened");
}
