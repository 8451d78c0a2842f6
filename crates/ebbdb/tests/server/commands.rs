//! `ebbdb expiry`, `ttl`, `clock` and `watch`, as a user runs them.

use serde_json::{Value, json};

use crate::support::*;

fn expiring_in(seconds: u64) -> Value {
    json!({ "expires": { "N": (START + seconds).to_string() } })
}

#[test]
fn change_that_would_expire_items_says_how_many_and_needs_consent() {
    let desk = Desk::new();
    (1..=3).for_each(|sk| desk.put(sk, json!({})));
    desk.run("clock advance 2h").says("It is 2016-04-29T12:23:00Z.");
    desk.put(4, json!({}));

    desk.run("expiry set @ --max-age 30d").says("Max age 30d");
    desk.run("expiry set @ --max-age 1h --dry-run").says("would expire 3 of 4 items");
    desk.run("expiry set @ --max-age 1h").ended(4, "would expire 3 of 4 items").ended(4, "--yes");
    assert_eq!(desk.items().len(), 4);

    desk.run("expiry set @ --max-age 1h --yes").says("Max age 1h");
    assert_eq!(desk.values("sk"), typed("N", ["4"]));
    assert_eq!(
        desk.run("expiry set @ --max-age none --json").json()["ExpiryPolicy"].get("MaxAgeSeconds"),
        None
    );
}

#[test]
fn moving_ttl_to_a_creation_time_needs_consent_too() {
    let desk = Desk::new();
    desk.put(1, json!({ "created": { "N": (START - 60).to_string() } }));

    desk.run("expiry set @ --attribute created").ended(4, "would expire 1 of 1 item");
    desk.run("expiry show @").says("TTL attribute expires");
    desk.run("expiry set @ --attribute until").says("TTL attribute until");
    desk.run("expiry set @ --no-attribute").says("TTL attribute none");
    assert_eq!(desk.items().len(), 1);
}

#[test]
fn change_that_is_refused_leaves_the_attribute_as_it_was() {
    let desk = Desk::new();
    desk.run("expiry set @ --attribute ebb:ttl_ms").failed("ebb:");
    desk.run("expiry set @ --attribute until --max-items 20000").failed("1 to 10000");
    desk.run("expiry show @").says("TTL attribute expires");
}

#[test]
fn forecast_shows_what_goes_when_and_what_is_suspect() {
    let desk = Desk::new();
    desk.put(1, expiring_in(30));
    desk.put(2, expiring_in(40));
    desk.put(3, json!({ "pk": { "S": "\u{1b}[2J" }, "expires": { "S": "soon" } }));

    let run = desk.run("expiry forecast @").says("within 1m 2").says("never 1").says("NOT_A_NUMBER 1");
    assert!(!run.out.contains('\u{1b}'), "a key must not steer the terminal");
    desk.run("expiry forecast @ --max-items 1").says("would expire 1 of 3 items");
    desk.run("expiry show").says(&format!("{TABLE} expires none none 3 0 0s"));
}

#[test]
fn an_items_own_ttl_is_set_pinned_and_cleared() {
    let desk = Desk::new();
    desk.put(1, expiring_in(60));

    desk.run("ttl get @ p 1").says("in 1m, by the rule ATTRIBUTE");
    desk.run("ttl set @ p 1 --in 2h").says("in 2h, by the rule ITEM");
    desk.run("ttl set @ p 1 --at 2016-05-29T10:23:00Z").says("in 30d");
    desk.run("ttl pin @ p 1").says("pinned");
    desk.run("clock set 2016-04-29T11:00:00Z").ok();
    desk.run("expiry explain @ p 1").says("State LIVE Rule ITEM");

    desk.run("ttl set @ p 1 --at 2016-04-29T10:30:00Z").ended(4, "would expire at once");
    desk.run("ttl clear @ p 1").ended(4, "would expire at once");
    desk.run("ttl clear @ p 1 --yes").says("It has expired.");
    desk.run("ttl pin @ p 1").ended(3, "no such item");
    assert_eq!(desk.items(), Vec::<Value>::new());
}

#[test]
fn watch_prints_expiries_and_not_deletions() {
    let desk = Desk::new();
    desk.run("watch @").failed("--enable-stream");
    desk.run("watch @ --enable-stream --limit 0").ok();
    (1..=3).for_each(|sk| desk.put(sk, expiring_in(sk)));
    desk.call("DeleteItem", json!({ "Key": { "pk": { "S": "p" }, "sk": { "N": "1" } } }));
    desk.server.advance_millis(2001);
    desk.server.advance_millis(1000);

    let watched = desk.run("watch @ --from-start --limit 2").ok().out;

    let keys: Vec<_> = watched.lines().map(|line| line.split_once("  ").unwrap().1).collect();
    assert_eq!(keys, ["pk=p sk=2", "pk=p sk=3"]);
}

#[test]
fn each_kind_of_failure_has_its_exit_code() {
    let desk = Desk::new();
    desk.run("ttl get @ p").failed("the key of");
    desk.run("expiry set @ --max-age 30").ended(2, "--max-age");
    desk.run("expiry show missing").ended(3, "not found");
    desk.run("expiry explain @ p 1").ended(3, "no such item");

    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    desk.run(&format!("clock show --endpoint-url http://{closed}")).ended(6, "cannot reach");
    desk.server.lock();
    desk.run("clock show").ended(5, "AWS_ACCESS_KEY_ID");
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(printed(ebbdb().args(["completions", shell])).0.contains("max-age"), "{shell}");
    }
}
