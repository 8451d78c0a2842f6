//! Clients that take too much, or too long.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use ebbdb_server::SURPLUS_CONNECTIONS;
use serde_json::{Value, json};

use crate::support::*;

const LARGEST_BODY: usize = 16 << 20;
const THROTTLED: &str = "ThrottlingException";

async fn table_with(flags: &[&str]) -> Outcome<Table> {
    Table::create_on(Server::start(serve_on_test_clock().args(flags))).await
}

fn put(server: &Server, sk: usize, bytes: usize) -> Reply {
    let item =
        json!({ "pk": { "S": "p" }, "sk": { "N": sk.to_string() }, "text": { "S": "x".repeat(bytes) } });
    server.call("PutItem", &json!({ "TableName": TABLE, "Item": item }))
}

/// Stores 15 MB, more than sockets buffer, and returns the BatchGetItem that reads it all.
fn store_a_large_reply(server: &Server) -> Value {
    let keys = (0..40).map(|sk| {
        put(server, sk, 380_000).ok();
        json!({ "pk": { "S": "p" }, "sk": { "N": sk.to_string() } })
    });
    json!({ "RequestItems": { TABLE: { "Keys": Value::from_iter(keys) } } })
}

/// A connection that has sent `text` and is left open.
fn left_after(server: &Server, text: &str) -> TcpStream {
    let mut socket = server.connect();
    socket.write_all(text.as_bytes()).unwrap();
    socket
}

fn request(operation: &str, announced: usize, body: &str) -> String {
    format!("{}Content-Length: {announced}\r\n\r\n{body}", head(operation))
}

fn never_reading(server: &Server, batch_get: &Value) -> TcpStream {
    let body = batch_get.to_string();
    let socket = left_after(server, &request("BatchGetItem", body.len(), &body));
    socket.peek(&mut [0]).unwrap();
    socket
}

#[test]
fn unfinished_request_is_cut_off_but_an_idle_connection_is_kept() -> Outcome {
    let server = Server::start(serve_on_test_clock().args(["--request-timeout=500ms", "--idle-timeout=1h"]));
    let whole = request("ListTables", 2, "{}");
    let mut idle = left_after(&server, &whole);
    let mut second_head = left_after(&server, &whole);
    second_head.peek(&mut [0])?;
    second_head.write_all(b"POST")?;

    for sent in ["", &head("ListTables"), &request("ListTables", 2, "{")] {
        assert!(is_closed_by_the_server(left_after(&server, sent)), "{sent}");
    }
    assert!(is_closed_by_the_server(second_head));

    write!(idle, "{}Connection: close\r\nContent-Length: 2\r\n\r\n{{}}", head("ListTables"))?;
    assert_eq!(std::io::read_to_string(idle)?.matches("200 OK").count(), 2);
    Ok(())
}

#[test]
fn trickling_does_not_buy_time() {
    let server = Server::start(serve_on_test_clock().arg("--request-timeout=200ms"));
    for start in [head("ListTables") + "X-Endless: ", request("ListTables", LARGEST_BODY, "")] {
        let mut socket = left_after(&server, &start);
        eventually(|| socket.write_all(b"x").is_err());
    }
}

#[test]
fn idle_connection_is_closed_in_the_end() {
    let server = Server::start(serve_on_test_clock().args(["--request-timeout=1h", "--idle-timeout=100ms"]));
    assert!(is_closed_by_the_server(left_after(&server, &request("ListTables", 2, "{}"))));
}

#[tokio::test]
async fn client_that_does_not_read_its_reply_is_cut_off() -> Outcome {
    let table = table_with(&["--request-timeout=1s", "--idle-timeout=1h"]).await?;
    let batch_get = store_a_large_reply(&table.server);
    let body = batch_get.to_string();
    // Closing with the later requests unread resets the connection, which shows without reading.
    let socket = left_after(&table.server, &request("BatchGetItem", body.len(), &body).repeat(40));

    eventually(|| socket.take_error().unwrap().is_some());
    Ok(())
}

#[test]
fn head_past_16_kb_is_refused() {
    let server = Server::new();
    let padded = |bytes| {
        server.send_sized(&format!("{}X-Padding: {}\r\n", head("ListTables"), "x".repeat(bytes)), "{}")
    };

    assert_eq!((padded(16_000).status, padded(16_400).status), (200, 431));
}

#[test]
fn connection_past_the_limit_is_throttled_until_one_that_does_nothing_gives_way() {
    let server = Server::start(serve_on_test_clock().args(["--max-connections=2", "--request-timeout=1h"]));
    let _silent = [server.connect(), server.connect()];

    server.post("ListTables", "{}").assert_refused(400, THROTTLED, "too many connections");
    assert_eq!(server.send("GET /healthz HTTP/1.1\r\n", "").status, 200);

    eventually(|| server.post("ListTables", "{}").status == 200);
}

#[test]
fn silent_connections_that_take_every_socket_give_way_too() {
    let server = Server::start(serve_on_test_clock().args(["--max-connections=2", "--request-timeout=1h"]));

    let _silent = [(); 2 + SURPLUS_CONNECTIONS].map(|()| server.connect());

    eventually(|| server.post("ListTables", "{}").status == 200);
}

#[cfg(unix)]
#[test]
fn connections_leave_files_for_the_store() {
    let script = "ulimit -S -n 100 && ulimit -H -n 256 && exec \"$0\" serve --in-memory --listen 127.0.0.1:0";
    let mut shell = std::process::Command::new("/bin/sh");
    shell.env_clear().args(["-c", script, env!("CARGO_BIN_EXE_ebbdb")]);
    let server =
        Server::start(shell.stdout(std::process::Stdio::piped()).stderr(std::process::Stdio::piped()));

    let log = server.into_log();

    assert!(log.contains("256 open files leaves room for only 64 connections"), "{log}");
}

#[tokio::test]
async fn announcing_a_large_body_takes_nothing_from_other_clients() -> Outcome {
    let connections = (rlimit::increase_nofile_limit(u64::MAX)? / 8).min(2000);
    let table = table_with(&["--memory=32MiB"]).await?;
    let half_sent = request("PutItem", LARGEST_BODY, &" ".repeat(1000));

    let _open: Vec<_> = (0..connections).map(|_| left_after(&table.server, &half_sent)).collect();

    put(&table.server, 1, 400_000).ok();
    Ok(())
}

#[tokio::test]
async fn stalled_bodies_throttle_only_large_requests_and_then_give_way() -> Outcome {
    let table = table_with(&["--memory=32MiB", "--request-timeout=1h"]).await?;
    let all_but_a_byte = request("PutItem", LARGEST_BODY, &" ".repeat(LARGEST_BODY - 1));

    let mut stalled = Vec::new();
    let is_throttled = (0..20).any(|_| {
        stalled.push(left_after(&table.server, &all_but_a_byte));
        put(&table.server, 1, 400_000).is(THROTTLED)
    });

    assert!(is_throttled, "320 MB of requests fit in 64");
    put(&table.server, 2, 1000).ok();

    eventually(|| put(&table.server, 1, 400_000).status == 200);
    let mut status_line = [0; 12];
    stalled[0].read_exact(&mut status_line)?;
    assert_eq!(&status_line, b"HTTP/1.1 400", "a reset would not tell its client to try again");
    Ok(())
}

#[tokio::test]
async fn unread_replies_throttle_only_large_reads_and_then_give_way() -> Outcome {
    let table = table_with(&["--memory=32MiB", "--request-timeout=1h"]).await?;
    let batch_get = store_a_large_reply(&table.server);

    let mut unread = Vec::new();
    let is_throttled = (0..5).any(|_| {
        unread.push(never_reading(&table.server, &batch_get));
        table.server.call("BatchGetItem", &batch_get).status == 400
    });

    assert!(is_throttled, "75 MB of replies fit in 64");
    put(&table.server, 100, 1000).ok();
    eventually(|| table.server.call("BatchGetItem", &batch_get).status == 200);
    Ok(())
}
