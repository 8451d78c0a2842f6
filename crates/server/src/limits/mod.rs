//! What clients may take of the server: connections, memory and time.

mod budget;
mod watchdog;

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

pub(crate) use budget::{Budget, Charge};
pub(crate) use watchdog::{Activity, Phase, Watchdog, Watched};

pub(crate) const MAX_BODY_BYTES: usize = 16 << 20;
pub(crate) const MAX_HEAD_BYTES: usize = 16 << 10;
/// A connection's read buffer, which it keeps for as long as it is open.
pub(crate) const READ_BUFFER_BYTES: usize = 32 << 10;
/// Connections past the limit that are open at once, only to be told to try again.
pub const SURPLUS_CONNECTIONS: usize = 64;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub connections: usize,
    /// For requests and replies together. It is raised to what the largest request needs.
    pub bytes_in_flight: usize,
    /// How long a client has for each of: the head of a request, its body, and taking the reply.
    /// A TLS handshake counts as part of the first head.
    pub request_timeout: Duration,
    /// How long a connection is kept between requests.
    pub idle_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: 4096,
            bytes_in_flight: 128 << 20,
            request_timeout: Duration::from_secs(30),
            idle_timeout: Duration::from_secs(300),
        }
    }
}

/// How often something has run out. Watchdogs see it grow, and close the connections that hold
/// that thing without using it.
pub(crate) struct Shortages {
    of: &'static str,
    count: AtomicU64,
}

impl Shortages {
    pub fn of(of: &'static str) -> Self {
        Self { of, count: 0.into() }
    }

    pub fn note(&self) {
        let count = self.count.fetch_add(1, Relaxed) + 1;
        // So that a flood of requests is not a flood of lines.
        if count.is_power_of_two() {
            tracing::warn!("short of {}, {count} time(s) so far: throttling", self.of);
        }
    }

    pub fn count(&self) -> u64 {
        self.count.load(Relaxed)
    }
}
