//! A write that fails in the background stops commits, and shows in the health.

use std::{fs, path::PathBuf};

use ebbdb_store::{Error, Store};
use futures::executor::block_on;
use tempfile::TempDir;

use crate::support::{Model, churn, churn_in, contents, edit, erase, files_of_kind, on_disk};

/// Commits until one is refused, and checks all that should follow. `mend` takes the cause away.
fn assert_stops_for(
    cause: &str,
    directory: &TempDir,
    mut store: impl Store,
    mut model: Model,
    mend: impl FnOnce(),
) {
    let mut random = fastrand::Rng::with_seed(1);
    let refusal: Error = (0..2000)
        .find_map(|_| {
            let mut next = model.clone();
            block_on(store.commit(churn(&mut random, &mut next))).map(|()| model = next).err()
        })
        .expect("commits went on");
    for error in [refusal, store.files().unwrap().health().unwrap_err(), erase(&store).unwrap_err()] {
        assert!(error.to_string().contains(cause), "{error}");
    }
    drop(store);
    mend();
    assert!(contents(&mut on_disk(directory)).unwrap() == model);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_named_and_loses_nothing() {
    for name in ["store/MANIFEST.new", "store/3.journal"] {
        let directory = TempDir::new().unwrap();
        let (store, path) = (on_disk(&directory), directory.path().join(name));
        std::os::unix::fs::symlink("/dev/full", &path).unwrap();
        let cause = format!("{name}: No space left on device");
        assert_stops_for(&cause, &directory, store, Model::new(), || fs::remove_file(path).unwrap());
    }
}

#[test]
fn a_table_that_cannot_be_written_is_named_and_loses_nothing() {
    // The first are written by a flush, and some of the later ones by folds.
    for first_id in [1, 14, 17, 30] {
        let directory = TempDir::new().unwrap();
        let store = on_disk(&directory);
        let in_the_way =
            ["meta", "data", "queue", "log"].map(|space| format!("store/{space}-{first_id}.table"));
        let in_the_way: [PathBuf; 4] = in_the_way.map(|name| directory.path().join(name));
        in_the_way.iter().for_each(|path| fs::create_dir(path).unwrap());
        let mend = || in_the_way.iter().for_each(|path| fs::remove_dir(path).unwrap());
        assert_stops_for(&format!("-{first_id}.table"), &directory, store, Model::new(), mend);
    }
}

#[test]
fn a_fold_that_meets_damage_stops_and_keeps_the_file() {
    let (directory, mut model) = (TempDir::new().unwrap(), Model::new());
    let mut store = on_disk(&directory);
    churn_in(&mut store, 20, &mut fastrand::Rng::with_seed(2), &mut model);
    erase(&store).unwrap();
    let table = files_of_kind(&directory, "table").remove(0);
    let flip = || edit(&table, |bytes| bytes[5000] ^= 1);
    flip();
    assert_stops_for(&format!("{} is damaged", table.display()), &directory, store, model, flip);
}
