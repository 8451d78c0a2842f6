//! `/metrics` and the log.

use std::process::Stdio;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

fn sample(page: &Reply, name: &str) -> Option<f64> {
    page.body
        .lines()
        .find_map(|line| line.strip_prefix("ebbdb_")?.strip_prefix(name)?.strip_prefix(' ')?.parse().ok())
}

#[test]
fn metrics_count_requests_removals_and_suspect_values() {
    let data = TempDir::new().unwrap();
    let desk = Desk::on(Server::start(serve_from(&data).arg(format!("--test-clock={START}"))));
    desk.put(1, json!({ "expires": { "N": (START + 1).to_string() } }));
    desk.put(2, json!({ "ebb:ttl_ms": { "N": "10" } }));
    desk.put(3, json!({ "expires": { "S": "soon" } }));
    desk.server.advance_millis(5000);
    desk.server.post("PutItem", "{}");
    desk.server.post("Made\"Up", "{}");

    let page = desk.server.get("/metrics");

    for (name, value) in [
        (r#"request_duration_seconds_count{operation="PutItem"}"#.to_owned(), 4.0),
        (r#"request_duration_seconds_count{operation="unknown"}"#.to_owned(), 1.0),
        (r#"request_errors_total{exception="ValidationException",operation="PutItem"}"#.to_owned(), 1.0),
        (format!(r#"removed_items_total{{rule="ATTRIBUTE",table="{TABLE}"}}"#), 1.0),
        (format!(r#"removed_items_total{{rule="ITEM",table="{TABLE}"}}"#), 1.0),
        (format!(r#"suspect_writes_total{{table="{TABLE}"}}"#), 1.0),
        (format!(r#"stored_items{{table="{TABLE}"}}"#), 1.0),
        (format!(r#"removal_backlog_items{{table="{TABLE}"}}"#), 0.0),
        ("healthy".to_owned(), 1.0),
    ] {
        assert_eq!(sample(&page, &name), Some(value), "{name} in {}", page.body);
    }
    assert!(sample(&page, "disk_bytes") > Some(0.0));
    assert!(sample(&page, "erased_through_timestamp_seconds") > Some(START as f64));
    assert!(!page.body.contains("Made"));
}

#[test]
fn metrics_need_a_key_and_show_only_its_tables() {
    let desk = Desk::new();
    let admin = desk.server.lock();
    let request = json!({ "Role": "READ", "TablePattern": "other-*" });
    let narrow = Key::of(&desk.server.call_as(&admin, "CreateAccessKey", &request).ok());
    let scrape = |key: &Key| {
        let password = base64_simd::STANDARD.encode_to_string(format!("{}:{}", key.id, key.secret));
        desk.server.send(&format!("GET /metrics HTTP/1.1\r\nAuthorization: Basic {password}\r\n"), "")
    };

    assert_eq!(desk.server.get("/metrics").status, 401);
    assert_eq!(scrape(&Key { secret: narrow.secret.clone(), ..admin.clone() }).status, 401);
    assert!(scrape(&admin).body.contains(TABLE));
    assert_eq!((scrape(&narrow).status, scrape(&narrow).body.contains(TABLE)), (200, false));
}

#[test]
fn json_log_tells_of_many_suspect_writes_once_and_quotes_none() {
    let desk = Desk::on(Server::start(serve_on_test_clock().arg("--log-format=json").stderr(Stdio::piped())));
    (1..=20).for_each(|sk| desk.put(sk, json!({ "pk": { "S": "private" }, "expires": { "S": "private" } })));

    let log = desk.server.into_log();

    let events: Vec<Value> = log.lines().flat_map(serde_json::from_str).collect();
    let warnings: Vec<_> = events.iter().filter(|event| event["level"] == "WARN").collect();
    assert_eq!(warnings.len(), 1, "{log}");
    assert_eq!(warnings[0]["table"], TABLE, "{log}");
    assert!(!log.contains("private"), "{log}");
}
