//! `ebbdb backup`, `restore` and `check`, from a running server to a new directory.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

/// One item that lasts a minute, one that lasts a week and one that is pinned.
fn backed_up() -> Desk {
    let desk = Desk::new();
    desk.put(1, json!({ "ebb:ttl_ms": { "N": "60000" }, "team": { "S": "red" } }));
    desk.put(2, json!({ "expires": { "N": (START + 7 * 86_400).to_string() } }));
    desk.put(3, json!({ "ebb:ttl_ms": { "S": "never" } }));
    desk.run("backup nightly").says("1 table with 3 items");
    desk
}

#[test]
fn old_backup_comes_up_whole_and_expires_only_when_resumed() {
    let mut desk = backed_up();
    let all = |desk: &Desk| desk.call("Scan", json!({ "ReturnExpiry": "OWN" }))["Items"].take();
    let before = all(&desk);

    desk.run("restore nightly --data restored").says("Expiry is held");
    let a_day_later = format!("--test-clock={}", START + 86_400);
    desk.server = Server::start(serve_from(desk.path("restored")).arg(a_day_later));

    assert_eq!(all(&desk), before);
    assert!(desk.server.get("/healthz").body.contains("expiry is held"));
    desk.run("check").says("Items 3 Index entries 1").says("All agree.");
    desk.run("expiry resume").ended(4, "would expire 1 item");
    desk.run("expiry resume --yes").says("Expiry is resumed.");
    assert_eq!(desk.values("sk"), typed("N", ["2", "3"]));
    let explained = desk.run("expiry explain @ p 3 --json").json();
    assert_eq!(
        (&explained["ModifiedAtMillis"], &explained["ExpiresAtMillis"]),
        (&json!(START * 1000), &Value::Null)
    );
}

#[test]
fn damaged_backup_is_refused_and_leaves_no_directory() {
    let desk = backed_up();
    let whole = fs::read(desk.path("nightly")).unwrap();
    let mut altered = whole.clone();
    altered[whole.len() / 2] ^= 1;

    for damaged in [&altered[..], &whole[..whole.len() - 1], b"id,name\n"] {
        desk.pipe(damaged, "restore - --data restored").failed("backup");
        assert!(!desk.path("restored").exists());
    }
}

#[test]
fn neither_a_file_nor_a_directory_is_overwritten_unasked() {
    let desk = backed_up();
    desk.run("backup nightly").failed("--force");
    desk.run("backup nightly --force").ok();
    desk.run("restore nightly --data restored").ok();
    desk.run("restore nightly --data restored").failed("not empty");
    desk.run("check --data restored").says("Items 3");
    desk.run("check --data mistyped").failed("holds no ebbdb data");
}
