//! The envelope of a reply, and who gets one.

use std::collections::HashSet;

use serde_json::json;

use crate::support::*;

fn list_tables_with(server: &Server, headers: &str) -> Reply {
    server.send(&format!("{}{headers}\r\nContent-Length: 2\r\n", head("ListTables")), "{}")
}

#[test]
fn error_has_dynamodbs_shape() {
    let request = json!({ "TableName": "Missing", "Key": { "pk": { "S": "p" } } });

    let reply = Server::new().call("GetItem", &request);

    let expected = json!({
        "__type": "com.amazonaws.dynamodb.v20120810#ResourceNotFoundException",
        "message": "Requested resource not found",
    });
    assert_eq!((reply.status, reply.json()), (400, expected));
}

#[test]
fn every_reply_has_its_own_request_id_and_the_crc32_of_its_body() {
    let server = Server::new();
    let mut ids = HashSet::new();

    for operation in ["ListTables", "ListTables", "DescribeTable", "NoSuchOperation"] {
        let Reply { headers, body, .. } = server.post(operation, "{}");
        assert_eq!(headers["content-type"], "application/x-amz-json-1.0");
        assert_eq!(headers["x-amz-crc32"], crc32fast::hash(body.as_bytes()).to_string());
        assert!(ids.insert(headers["x-amzn-requestid"].clone()), "an id was used twice");
    }
}

#[test]
fn health_check_is_the_only_page() {
    let server = Server::new();
    let get = |path| server.send(&format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n"), "");

    assert_eq!((get("/healthz").status, &*get("/healthz").body), (200, "healthy\n"));
    get("/other").assert_refused(404, "UnknownOperationException", "/healthz");
}

#[test]
fn request_that_names_a_foreign_host_or_origin_is_refused() {
    let server = Server::new();
    for headers in [
        "Host: example.com",
        "Host: localhost.example.com:8000",
        "Host: 127.0.0.1.example.com",
        "Host: 192.0.2.1:8000",
        "Host: localhost\r\nOrigin: https://example.com",
        "Host: localhost\r\nOrigin: http://localhost.example.com",
        "Host: localhost\r\nOrigin: null",
    ] {
        list_tables_with(&server, headers).assert_refused(403, "AccessDeniedException", "loopback");
    }
}

#[test]
fn every_spelling_of_loopback_is_served() {
    let server = Server::new();
    for headers in [
        "Host: LocalHost:8000",
        "Host: ebbdb.localhost",
        "Host: [::1]:8000",
        "Host: 127.0.0.1\r\nOrigin: http://localhost:3000",
    ] {
        assert_eq!(list_tables_with(&server, headers).status, 200, "{headers}");
    }
}
