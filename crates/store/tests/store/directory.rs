//! Which directories open, and what opening does to them.

use std::fs;

use ebbdb_store::{Batch, DiskStore, Error, Space, Store};
use futures::executor::block_on;
use tempfile::TempDir;

use crate::support::{FORMAT, TINY_MEMORY, commit, get, on_disk};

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

#[test]
fn a_first_start_that_was_cut_off_is_finished_by_the_next() {
    let directory = TempDir::new().unwrap();
    fs::create_dir(directory.path().join("store")).unwrap();
    for name in ["FORMAT.new", "store/lock", "store/1.journal"] {
        fs::write(directory.path().join(name), "").unwrap();
    }
    drop(on_disk(&directory));
    assert_eq!(fs::read_to_string(directory.path().join("FORMAT")).unwrap(), "7\n");
}

#[test]
fn a_handle_to_the_files_does_not_keep_the_directory_locked() {
    let directory = TempDir::new().unwrap();
    let files = on_disk(&directory).files().unwrap();
    let _reopened = on_disk(&directory);
    assert_eq!(files.verify().unwrap_err().to_string(), "storage failed: the store is closed");
}
