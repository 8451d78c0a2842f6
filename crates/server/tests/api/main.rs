//! DynamoDB's rules, as scripts that run against a server in memory, or on MongoDB under `cluster/local`.
//!
//! A line is an operation and its JSON, or a PartiQL statement. It must succeed, unless the next
//! line says otherwise:
//!
//! ```text
//! => {"Count": 1, "Item": null}       these members of the reply; null for one that is absent
//! => ValidationException: too long    that error, with those words somewhere in its JSON
//! ```
//!
//! `$TOKEN` is the latest `NextToken`, and `$300KB` is that much text.

use std::{
    io::{Read, Write},
    net::{SocketAddr, TcpStream},
};

use ebbdb_engine::{Database, Options};
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::oneshot, task::spawn_blocking};

fn call(server: SocketAddr, request: &str) -> Value {
    let (operation, body) = match request.split_once(' ').unwrap() {
        ("SELECT" | "INSERT" | "UPDATE" | "DELETE", _) => {
            ("ExecuteStatement", json!({ "Statement": request }).to_string())
        }
        (operation, body) => (operation, body.into()),
    };
    let service = if operation.contains("Stream") { "DynamoDBStreams" } else { "DynamoDB" };
    let head = format!(
        "POST / HTTP/1.1\r\nHost: {server}\r\nConnection: close\r\n\
         X-Amz-Target: {service}_20120810.{operation}\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    let (mut socket, mut reply) = (TcpStream::connect(server).unwrap(), String::new());
    socket.write_all((head + &body).as_bytes()).unwrap();
    socket.read_to_string(&mut reply).unwrap();
    serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap()
}

fn meets(reply: &Value, expected: &str) -> bool {
    let error = reply["__type"].as_str();
    if let Ok(Value::Object(members)) = serde_json::from_str(expected) {
        return error.is_none() && members.iter().all(|(name, value)| reply[name] == *value);
    }
    let (name, words) = expected.split_once(": ").unwrap_or((expected, ""));
    error.is_some_and(|error| error.ends_with(&format!("#{name}"))) && reply.to_string().contains(words)
}

/// Returns a report for each line that did not go as written.
fn play(server: SocketAddr, script: &str) -> Vec<String> {
    let lines = include_str!("scripts/setup.txt").lines().chain(script.lines());
    let mut lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#')).peekable();
    let (mut token, mut failures) = (Value::Null, Vec::new());
    while let Some(line) = lines.next() {
        let expected = lines.next_if(|line| line.starts_with("=> ")).map_or("{}", |line| &line[3..]);
        let reply =
            call(server, &line.replace("$TOKEN", &token.to_string()).replace("$300KB", &"x".repeat(300_000)));
        if !meets(&reply, expected) {
            failures.push(format!("{line}\n  expected {expected}\n  got {reply}"));
        }
        token = reply["NextToken"].clone();
    }
    failures
}

fn database() -> Database {
    #[cfg(feature = "mongodb")]
    if let Ok(mongos) = std::env::var("MONGODB_URL") {
        let url = format!("{mongos}/api-{}", fastrand::u64(..));
        let store = ebbdb_engine::MongoStore::open(&url, ebbdb_engine::FORMAT_VERSION).unwrap();
        return Database::on_store(store, Options::default()).unwrap();
    }
    Database::in_memory(Options::default()).unwrap()
}

async fn run(script: &'static str) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (server, (playing, finished)) = (listener.local_addr().unwrap(), oneshot::channel::<()>());
    let player = spawn_blocking(move || {
        let _stops_server_when_dropped = playing;
        play(server, script)
    });
    let database = database();
    ebbdb_server::serve(listener, database, Default::default(), async { _ = finished.await }).await.unwrap();
    let failures = player.await.unwrap();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

macro_rules! scripts {
    ($($name:ident: $file:literal,)*) => {$(
        #[tokio::test]
        async fn $name() {
            run(include_str!(concat!("scripts/", $file))).await;
        }
    )*};
}

scripts! {
    reads_follow_dynamodb: "reads.txt",
    writes_follow_dynamodb: "writes.txt",
    statements_follow_dynamodb: "statements.txt",
    table_operations_follow_dynamodb: "tables.txt",
}
