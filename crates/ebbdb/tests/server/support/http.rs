//! HTTP by hand, for ebbdb's own operations and for requests that no SDK would send.

use std::{
    collections::HashMap,
    io::{ErrorKind, Read, Write},
    net::TcpStream,
    thread,
    time::{Duration, Instant},
};

use serde_json::Value;

use super::Server;

/// Only there so that a server that hangs fails its test.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
    pub body: String,
}

impl Reply {
    fn parse(text: &str) -> Option<Self> {
        let (head, body) = text.split_once("\r\n\r\n")?;
        let status = head.split(' ').nth(1)?.parse().ok()?;
        let headers = head.lines().filter_map(|line| line.split_once(": "));
        let headers = headers.map(|(name, value)| (name.to_lowercase(), value.into())).collect();
        Some(Self { status, headers, body: body.into() })
    }

    /// Reads until the server closes the connection.
    pub fn last_on(mut socket: TcpStream) -> Self {
        let mut bytes = Vec::new();
        socket.read_to_end(&mut bytes).unwrap();
        let text = String::from_utf8_lossy(&bytes);
        Self::parse(&text).unwrap_or_else(|| panic!("not an HTTP reply: {text:?}"))
    }

    pub fn is(&self, exception: &str) -> bool {
        self.json()["__type"].as_str().is_some_and(|name| name.split('#').nth(1) == Some(exception))
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    #[track_caller]
    pub fn ok(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        self.json()
    }

    /// Checks that this is a refusal in DynamoDB's shape, whose message holds `reason`.
    #[track_caller]
    pub fn assert_refused(&self, status: u16, exception: &str, reason: &str) {
        let json = self.json();
        let named = json["__type"].as_str().and_then(|name| name.split('#').nth(1));
        assert_eq!((self.status, named), (status, Some(exception)), "{}", self.body);
        assert!(json["message"].as_str().is_some_and(|message| message.contains(reason)), "{}", self.body);
    }

    #[track_caller]
    pub fn assert_invalid(&self, reason: &str) {
        self.assert_refused(400, "ValidationException", reason);
    }
}

/// The start of a request for `operation`, to which more header lines can be added.
pub fn head(operation: &str) -> String {
    format!("POST / HTTP/1.1\r\nX-Amz-Target: {}\r\n", target(operation))
}

pub fn target(operation: &str) -> String {
    let is_of_streams = ["Stream", "Shard", "Records"].iter().any(|word| operation.contains(word));
    format!("DynamoDB{}_20120810.{operation}", if is_of_streams { "Streams" } else { "" })
}

/// For what depends on the server's timers or sockets, which no test clock moves.
#[track_caller]
pub fn eventually(mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < PATIENCE, "it never happened");
        thread::sleep(Duration::from_millis(20));
    }
}

impl Server {
    pub fn call(&self, operation: &str, request: &Value) -> Reply {
        self.post(operation, request.to_string())
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send(&format!("GET {path} HTTP/1.1\r\nHost: {}\r\n", self.address), "")
    }

    pub fn post(&self, operation: &str, body: impl AsRef<[u8]>) -> Reply {
        let (host, length) = (self.address, body.as_ref().len());
        self.send(&format!("{}Host: {host}\r\nContent-Length: {length}\r\n", head(operation)), body)
    }

    /// Sends the bytes as they are, on a connection of their own.
    pub fn send(&self, head: &str, body: impl AsRef<[u8]>) -> Reply {
        let mut socket = self.connect();
        socket.write_all(format!("{head}Connection: close\r\n\r\n").as_bytes()).unwrap();
        socket.write_all(body.as_ref()).unwrap();
        Reply::last_on(socket)
    }

    pub fn connect(&self) -> TcpStream {
        let socket = TcpStream::connect(self.address).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.set_write_timeout(Some(PATIENCE)).unwrap();
        socket
    }
}

/// Waits, reading whatever comes, and is false only if the connection stays open.
pub fn is_closed_by_the_server(mut socket: TcpStream) -> bool {
    socket
        .read_to_end(&mut Vec::new())
        .map_or_else(|cause| cause.kind() == ErrorKind::ConnectionReset, |_| true)
}
