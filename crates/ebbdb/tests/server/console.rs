//! The console's files and the demo's tables. What the pages do is tested in `clients/console`.

use std::fs;

use serde_json::json;

use crate::support::*;

#[test]
fn every_file_is_served_without_a_key_and_under_a_strict_policy() {
    let server = Server::new();
    server.lock();
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../server/console")).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_name().unwrap().to_str().unwrap();
        let content_type = match name.rsplit('.').next().unwrap() {
            "html" => "text/html",
            "css" => "text/css",
            "js" => "text/javascript",
            "svg" => "image/svg+xml",
            _ => continue,
        };
        let reply = server.get(&format!("/console/{name}"));
        assert_eq!(reply.body, fs::read_to_string(&path).unwrap(), "{name}");
        assert!(reply.headers["content-type"].starts_with(content_type), "{name}");
        assert_eq!(reply.headers["x-content-type-options"], "nosniff");
        let policy = &reply.headers["content-security-policy"];
        assert!(policy.contains("default-src 'none'") && policy.contains("frame-ancestors 'none'"));
        assert!(!policy.contains("unsafe"));
    }
}

#[test]
fn only_the_consoles_own_paths_are_found() {
    let server = Server::new();
    for path in ["/console", "/console/", "/console?from=bookmark"] {
        assert!(server.get(path).body.starts_with("<!doctype html>"), "{path}");
    }
    for path in ["/consolemain.js", "/console/missing.js", "/console/types.d.ts", "/console/../Cargo.toml"] {
        assert_eq!(server.get(path).status, 404, "{path}");
    }
}

#[test]
fn the_demo_expires_down_to_its_suspect_values_and_pins() {
    let server = Server::start(serve().args(["--demo", &format!("--test-clock={START}")]));
    let forecast = |table| server.call("ForecastExpiry", &json!({ "TableName": table })).ok();
    let removed =
        |table| server.call("DescribeExpiry", &json!({ "TableName": table })).ok()["RemovedItems"].clone();

    server.advance_millis(10_000);
    assert!(removed("sessions").as_u64() > Some(0) && removed("battles").as_u64() > Some(0));

    server.advance_millis(365 * 86_400_000);
    let sessions = forecast("sessions");
    let kinds: Vec<_> =
        sessions["Suspect"].as_array().unwrap().iter().map(|suspect| &suspect["Kind"]).collect();
    assert_eq!(kinds.len(), 3, "{kinds:?}");
    assert_eq!(sessions["NeverExpiring"]["Items"], 2);
    assert_eq!(forecast("battles")["NeverExpiring"]["Items"], 3);
}
