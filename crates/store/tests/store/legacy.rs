//! Directories of format 1, written here by fjall itself.

use std::{fs, path::PathBuf};

use ebbdb_store::Space;
use fjall::{CompressionType, Database, KeyspaceCreateOptions};
use tempfile::TempDir;

use crate::{
    damage::Harm,
    erasure::assert_erases_down_to,
    support::{
        Model, assert_refused_untouched, churn, commit, contents, copy_of, edit, files_in, get, on_disk,
        written,
    },
};

/// With tables in several levels, and with commits that are only in the journal. Also returns what
/// it held before the last commit.
fn written_by_fjall(seed: u64) -> (TempDir, Model, Model) {
    let (directory, mut random) = (TempDir::new().unwrap(), fastrand::Rng::with_seed(seed));
    fs::write(directory.path().join("FORMAT"), "1\n").unwrap();
    let open = || {
        Database::builder(directory.path().join("store")).journal_compression(CompressionType::None).open()
    };
    let database = open().unwrap();
    let keyspaces = ["meta", "data", "queue", "log"]
        .map(|name| database.keyspace(name, KeyspaceCreateOptions::default).unwrap());
    // It makes compactions keep old versions.
    let snapshot = database.snapshot();
    let (mut model, mut before) = (Model::new(), Model::new());
    for round in 1..=75 {
        before.clone_from(&model);
        let mut batch = database.batch();
        for (space, key, value) in churn(&mut random, &mut model).into_writes() {
            match value {
                Some(value) => batch.insert(&keyspaces[space as usize], key, value),
                None => batch.remove(&keyspaces[space as usize], key),
            }
        }
        batch.commit().unwrap();
        if round % 10 == 0 {
            keyspaces.iter().for_each(|keyspace| keyspace.rotate_memtable_and_wait().unwrap());
        }
        if round == 40 {
            keyspaces[Space::Data as usize].major_compact().unwrap();
        }
    }
    drop((snapshot, keyspaces, database));
    // Opening again deletes the files that are not in use.
    drop(Database::builder(directory.path().join("store")).worker_threads_unchecked(0).open().unwrap());
    (directory, model, before)
}

#[test]
fn format_1_opens_whole_and_can_be_erased() {
    let (directory, model, _) = written_by_fjall(1);
    assert!(contents(&mut on_disk(&directory)).unwrap() == model);
    assert_erases_down_to(&model, &mut on_disk(&directory), &directory, "format 1");
}

#[test]
fn tables_are_read_in_the_right_order_when_their_journal_has_gone() {
    let (directory, _, _) = written_by_fjall(2);
    fs::write(directory.path().join("store/0.jnl"), "").unwrap();
    let copy = copy_of(&directory);
    let (database, mut model) = (Database::builder(copy.path().join("store")).open().unwrap(), Model::new());
    for (space, name) in Space::ALL.into_iter().zip(["meta", "data", "queue", "log"]) {
        let keyspace = database.keyspace(name, KeyspaceCreateOptions::default).unwrap();
        let entries = keyspace.iter().map(|entry| entry.into_inner().unwrap());
        model.extend(entries.map(|(key, value)| ((space, key.to_vec()), value.to_vec())));
    }
    let mut store = on_disk(&directory);
    let snapshot = commit(&mut store, Default::default());
    for ((space, key), value) in &model {
        assert_eq!(get(&*snapshot, *space, key).as_ref(), Some(value));
    }
    drop(snapshot);
    assert_erases_down_to(&model, &mut store, &directory, "tables alone");
}

#[test]
fn a_conversion_that_was_cut_off_starts_again() {
    let (directory, model, _) = written_by_fjall(3);
    let converted = copy_of(&directory);
    drop(on_disk(&converted));
    for file in files_in(converted.path().join("store")) {
        fs::copy(&file, directory.path().join("store").join(file.file_name().unwrap())).unwrap();
    }
    assert!(contents(&mut on_disk(&directory)).unwrap() == model);
}

#[test]
fn a_torn_last_commit_of_format_1_is_dropped_whole() {
    let (directory, _, before) = written_by_fjall(4);
    edit(&directory.path().join("store/0.jnl"), |bytes| {
        let end = written(bytes);
        bytes[end - 30..].fill(0);
    });
    assert!(contents(&mut on_disk(&directory)).unwrap() == before);
}

#[test]
fn harm_to_format_1_is_refused_by_name_and_left_as_it_is() {
    let (original, _, _) = written_by_fjall(5);
    for seed in 0..60 {
        let (directory, mut random) = (copy_of(&original), fastrand::Rng::with_seed(seed));
        let keyspace = directory.path().join(format!("store/keyspaces/{}", random.u8(1..=4)));
        let (kind, harm) = (["current", "v", "tables"][seed as usize % 3], Harm::ALL[seed as usize % 4]);
        let is_of_kind =
            |file: &PathBuf| file.strip_prefix(&keyspace).unwrap().to_str().unwrap().starts_with(kind);
        let file =
            random.choice(files_in(&keyspace).into_iter().filter(is_of_kind).collect::<Vec<_>>()).unwrap();
        harm.to(&file, &mut random);
        assert_refused_untouched(&directory, &file, &format!("seed {seed}, {harm:?}"));
    }

    let directory = copy_of(&original);
    let (keyspace, journal) =
        (directory.path().join("store/keyspaces/3"), directory.path().join("store/0.jnl"));
    edit(&journal, |bytes| bytes[16] ^= 0x80);
    assert_refused_untouched(&directory, &journal, "a bit in the journal");
    fs::remove_file(&journal).unwrap();
    assert_refused_untouched(&directory, &directory.path().join("store/*.jnl"), "no journal");
    fs::remove_dir_all(&keyspace).unwrap();
    assert_refused_untouched(&directory, &keyspace, "no keyspace");
}
