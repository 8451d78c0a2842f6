//! Expired bytes leave the data directory of the real program, on the real clock.

use std::{fs, path::Path};

use serde_json::json;
use tempfile::TempDir;

use crate::support::*;

/// A table stores only the end of a key that begins like its neighbour, so these begin unlike.
const DOOMED: [&str; 3] = ["a-doomed-key", "b-doomed-index-key", "c-doomed-value"];
const KEPT: [&str; 3] = ["x-kept-key", "y-kept-index-key", "z-kept-value"];

fn start(data: &TempDir, erase_within: &str) -> Server {
    Server::start(serve_from(data).args(["--erase-within", erase_within]))
}

fn found(markers: [&str; 3], directory: &Path) -> [bool; 3] {
    let paths = walkdir::WalkDir::new(directory).into_iter().flatten().map(walkdir::DirEntry::into_path);
    // A file may be deleted between being listed and being read.
    let files: Vec<_> =
        paths.flat_map(fs::read).map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).collect();
    markers.map(|marker| files.iter().any(|file| file.contains(marker)))
}

/// Returns once the doomed item has been removed, while its bytes are still on disk.
fn with_an_expired_item(data: &TempDir, erase_within: &str) -> Desk {
    let desk = Desk::on(start(data, erase_within));
    for ([pk, team, note], ttl) in [(KEPT, "3600000"), (DOOMED, "1")] {
        let text = |text| json!({ "S": text });
        desk.put(
            1,
            json!({ "pk": text(pk), "team": text(team), "note": text(note), "ebb:ttl_ms": { "N": ttl } }),
        );
    }
    assert_eq!(found(DOOMED, data.path()), [true; 3]);
    eventually(|| desk.call("DescribeExpiry", json!({}))["RemovedItems"] == 1);
    desk
}

#[track_caller]
fn assert_only_the_neighbour_is_left(desk: &Desk, data: &TempDir) {
    assert_eq!((found(DOOMED, data.path()), found(KEPT, data.path())), ([false; 3], [true; 3]));
    assert_eq!(desk.values("note"), typed("S", [KEPT[2]]));
    desk.run("check").says("All agree.");
}

fn wait_for_erasure(desk: &Desk) {
    let describe = || desk.call("DescribeExpiry", json!({}));
    let removed_by = describe()["NowMillis"].as_u64();
    eventually(|| describe()["ErasedThroughMillis"].as_u64() > removed_by);
}

#[test]
fn idle_server_erases_by_itself() {
    let data = TempDir::new().unwrap();
    let desk = with_an_expired_item(&data, "5s");
    wait_for_erasure(&desk);
    assert_only_the_neighbour_is_left(&desk, &data);
}

#[test]
fn erasure_is_still_owed_after_a_crash() {
    let data = TempDir::new().unwrap();
    let mut desk = with_an_expired_item(&data, "24h");
    desk.server = Server::new();
    assert_eq!(found(DOOMED, data.path()), [true; 3]);

    desk.server = start(&data, "5s");
    wait_for_erasure(&desk);
    assert_only_the_neighbour_is_left(&desk, &data);
}

#[test]
fn erase_does_it_now() {
    let data = TempDir::new().unwrap();
    let desk = with_an_expired_item(&data, "24h");
    desk.run("erase").says("has left the data directory");
    assert_only_the_neighbour_is_left(&desk, &data);
}
