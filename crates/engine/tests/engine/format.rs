//! A data directory of every format version is kept in `tests/formats`, and must always open.
//!
//! For a new version, `cargo test -p ebbdb-engine -- --ignored keep_a_directory` adds one.

use std::fs::File;

use ebbdb_engine::{FORMAT_VERSION, Options};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use tempfile::TempDir;

use crate::harness::{Rig, test_clock};

fn archive_of(version: u32) -> String {
    format!("{}/tests/formats/{version}.tar.gz", env!("CARGO_MANIFEST_DIR"))
}

#[test]
#[ignore = "it writes into the source tree"]
fn keep_a_directory_of_the_current_format() {
    // So little memory that some of the data is in tables, and some only in the journal.
    let mut rig = Rig::on_disk(Options { memory_bytes: 1 << 20, ..test_clock() });
    rig.run(
        "policy MaxAgeSeconds=10 RemovalDelaySeconds=5
         put sealed rank=1
         put overdue ttl=999999000 owner=ann
         fill 300 ebb:ttl_ms=20000 colour=grey
         clock 9s
         update overdue rank=2
         clock 1001ms
         policy MaxAgeSeconds=100
         enable-ttl ttl
         put pinned ebb:ttl_ms=never owner=ann colour=red rank=3
         put timed ttl=1000000030 owner=ann rank=4
         transact-once token put aged owner=bob rank=5
         restart",
    );
    let file = File::create_new(archive_of(FORMAT_VERSION)).unwrap();
    let mut archive = tar::Builder::new(GzEncoder::new(file, Compression::best()));
    archive.mode(tar::HeaderMode::Deterministic);
    archive.append_dir_all(".", rig.into_directory().path()).unwrap();
    archive.into_inner().unwrap().finish().unwrap();
}

#[test]
fn directory_of_every_format_opens_whole_and_goes_on_expiring() {
    for version in 1..=FORMAT_VERSION {
        let directory = TempDir::new().unwrap();
        tar::Archive::new(GzDecoder::new(File::open(archive_of(version)).unwrap()))
            .unpack(&directory)
            .unwrap();
        Rig::resume(directory, test_clock()).run(
            "describe StoredItems RemovedItems => 305 0
             stream => Insert sealed, Insert overdue, Insert 000, ..., Insert timed, Insert aged
             get sealed => absent
             get overdue => absent
             get pinned => {colour=red owner=ann rank=3}
             query ann on=by_owner => pinned, timed
             transact-once token put aged owner=bob rank=5
             stream => nothing
             clock 10s
             describe StoredItems => 304
             clock 5s
             query p on=by_rank => pinned, timed, aged
             describe StoredItems => 4
             disable-ttl ttl
             query p on=by_rank => overdue, pinned, timed, aged
             clock 1h
             scan => pinned
             scan on=by_colour => pinned
             describe StoredItems RemovedItems => 1 304",
        );
    }
}
