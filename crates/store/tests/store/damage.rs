//! Damage is reported, and never served or dropped. A torn last commit is not damage.

use std::{fs, path::Path};

use ebbdb_store::{Batch, DiskStore, Error, Space, Store};
use futures::executor::block_on;
use tempfile::TempDir;

use crate::support::{
    FORMAT, Model, assert_refused_untouched, churn, churn_in, commit, contents, copy_of, edit, erase,
    files_in, files_of_kind, on_disk, open, written,
};

#[derive(Clone, Copy, Debug)]
pub enum Harm {
    FlipBit,
    ZeroSector,
    Truncate,
    Delete,
}

impl Harm {
    pub const ALL: [Self; 4] = [Self::FlipBit, Self::ZeroSector, Self::Truncate, Self::Delete];

    pub fn to(self, file: &Path, random: &mut fastrand::Rng) {
        let length = written(&fs::read(file).unwrap());
        // Both ends are where the headers and indexes are.
        let (anywhere, near) = (random.usize(..length), random.usize(..length.min(200)));
        let at = random.choice([anywhere, anywhere, near, length - 1 - near]).unwrap();
        match self {
            Self::FlipBit => edit(file, |bytes| bytes[at] ^= 1 << random.u8(..8)),
            Self::ZeroSector => edit(file, |bytes| bytes[at..length.min(at + 512)].fill(0)),
            Self::Truncate => edit(file, |bytes| bytes.truncate(at)),
            Self::Delete => fs::remove_file(file).unwrap(),
        }
    }
}

/// A closed store with tables in every space, and more in its journal.
fn filled(random: &mut fastrand::Rng) -> (TempDir, Model) {
    let (directory, mut model) = (TempDir::new().unwrap(), Model::new());
    let mut store = on_disk(&directory);
    churn_in(&mut store, 80, random, &mut model);
    erase(&store).unwrap();
    churn_in(&mut store, 4, random, &mut model);
    drop(store);
    (directory, model)
}

#[test]
fn harm_to_any_file_is_refused_by_name_and_left_as_it_is() {
    let (original, _) = filled(&mut fastrand::Rng::with_seed(1));
    for seed in 0..120 {
        let (directory, mut random) = (copy_of(&original), fastrand::Rng::with_seed(seed));
        let file = match seed % 3 {
            0 => directory.path().join("store/MANIFEST"),
            1 => files_of_kind(&directory, "journal").remove(0),
            _ => random.choice(files_of_kind(&directory, "table")).unwrap(),
        };
        let harm = Harm::ALL[seed as usize % 4];
        harm.to(&file, &mut random);
        assert_refused_untouched(&directory, &file, &format!("seed {seed}, {harm:?}"));
    }
}

#[test]
fn half_a_directory_is_refused() {
    let (original, _) = filled(&mut fastrand::Rng::with_seed(2));
    for name in ["store", "FORMAT"] {
        let directory = copy_of(&original);
        let missing = directory.path().join(name);
        fs::remove_file(&missing).or_else(|_| fs::remove_dir_all(&missing)).unwrap();
        assert_refused_untouched(&directory, &missing, name);
        assert!(!missing.exists());
    }
}

#[test]
fn harm_to_an_open_store_is_never_served_and_fails_its_health() {
    let (original, model) = filled(&mut fastrand::Rng::with_seed(3));
    for seed in 0..60 {
        let (directory, mut random) = (copy_of(&original), fastrand::Rng::with_seed(seed));
        let mut store = on_disk(&directory);
        let (files, snapshot) = (store.files().unwrap(), block_on(store.snapshot()).unwrap());
        files.verify().unwrap();
        let table = random.choice(files_of_kind(&directory, "table")).unwrap();
        Harm::ALL[seed as usize % 4].to(&table, &mut random);
        let names_it = |error: Error| matches!(error, Error::Damaged { file, .. } if file == table);

        match contents(&mut store) {
            Ok(found) => assert!(found == model, "seed {seed}"),
            Err(error) => assert!(names_it(error) && files.health().is_err_and(names_it), "seed {seed}"),
        }
        for ((space, key), value) in &model {
            match block_on(snapshot.get(*space, key)) {
                Ok(found) => assert_eq!(found.as_deref(), Some(&value[..]), "seed {seed}"),
                Err(error) => assert!(names_it(error), "seed {seed}"),
            }
        }
        assert!(files.verify().is_err_and(names_it) && files.health().is_err_and(names_it), "seed {seed}");
    }
}

#[test]
fn verifying_covers_the_journal_and_the_manifest() {
    let (original, _) = filled(&mut fastrand::Rng::with_seed(4));
    for ending in ["journal", "MANIFEST"] {
        let directory = copy_of(&original);
        let store = on_disk(&directory);
        let harmed =
            files_in(&directory).into_iter().find(|file| file.to_str().unwrap().ends_with(ending)).unwrap();
        edit(&harmed, |bytes| bytes[100] ^= 1);
        assert!(
            matches!(store.files().unwrap().verify(), Err(Error::Damaged { file, .. }) if file == harmed)
        );
    }
}

/// A directory as a crash would leave it while it syncs `last`, with what the store held before
/// that commit and where in the journal the commit begins.
fn crashed_in(last: Batch, random: &mut fastrand::Rng) -> (TempDir, Model, usize) {
    let (directory, mut model) = (TempDir::new().unwrap(), Model::new());
    let mut store = DiskStore::open(directory.path(), FORMAT, 1 << 30).unwrap();
    let (manifest, journal) =
        (directory.path().join("store/MANIFEST"), directory.path().join("store/1.journal"));
    let first_manifest = fs::read(&manifest).unwrap();
    churn_in(&mut store, 5, random, &mut model);
    let before = fs::read(journal).unwrap();
    commit(&mut store, last);
    drop(store);
    fs::write(manifest, first_manifest).unwrap();
    (directory, model, written(&before))
}

#[test]
fn a_torn_last_commit_is_dropped_whole_and_the_store_goes_on() {
    for seed in 0..30 {
        let mut random = fastrand::Rng::with_seed(seed);
        let last = churn(&mut random, &mut Model::new());
        let (directory, mut model, start) = crashed_in(last, &mut random);
        edit(&directory.path().join("store/1.journal"), |bytes| {
            let end = written(bytes);
            let at = random.usize(start..end);
            match seed % 3 {
                0 => bytes[at..end].fill(0),
                // Later pages reached the disk, and earlier ones did not.
                1 => bytes[start..=at].fill(0),
                _ => bytes[at..end].iter_mut().for_each(|byte| *byte ^= random.u8(1..)),
            }
        });
        for _ in 0..2 {
            let mut store = on_disk(&directory);
            assert!(contents(&mut store).unwrap() == model, "seed {seed}");
            churn_in(&mut store, 1, &mut random, &mut model);
        }
    }
}

#[test]
fn a_value_that_looks_like_a_journal_does_not_make_a_torn_commit_damage() {
    let mut random = fastrand::Rng::with_seed(5);
    let other = TempDir::new().unwrap();
    let mut store = DiskStore::open(other.path(), FORMAT, 1 << 30).unwrap();
    churn_in(&mut store, 10, &mut random, &mut Model::new());
    let (mut last, lookalike) = (Batch::default(), fs::read(other.path().join("store/1.journal")).unwrap());
    last.put(Space::Data, "key", &lookalike[..written(&lookalike)]);

    let (directory, model, start) = crashed_in(last, &mut random);
    edit(&directory.path().join("store/1.journal"), |bytes| bytes[start..start + 8].fill(0));
    assert!(contents(&mut open(&directory).unwrap()).unwrap() == model);
}

#[test]
fn after_a_crash_harm_to_any_commit_but_the_last_is_refused() {
    for seed in 0..30 {
        let mut random = fastrand::Rng::with_seed(seed);
        let last = churn(&mut random, &mut Model::new());
        let (directory, _, start) = crashed_in(last, &mut random);
        let (journal, at) = (directory.path().join("store/1.journal"), random.usize(..start));
        edit(&journal, |bytes| if seed % 2 == 0 { bytes[at] ^= 1 } else { bytes.truncate(at) });
        assert_refused_untouched(&directory, &journal, &format!("seed {seed}"));
    }
}

#[test]
fn commits_larger_than_the_room_in_a_journal_survive() {
    let (directory, mut model) = (TempDir::new().unwrap(), Model::new());
    let mut store = DiskStore::open(directory.path(), FORMAT, 1 << 30).unwrap();
    for (key, megabytes) in [(1, 3), (2, 20), (3, 1)] {
        let (mut batch, value) = (Batch::default(), vec![key; megabytes << 20]);
        batch.put(Space::Data, [key], &value[..]);
        model.insert((Space::Data, vec![key]), value);
        commit(&mut store, batch);
    }
    drop(store);
    assert!(contents(&mut on_disk(&directory)).unwrap() == model);
}
