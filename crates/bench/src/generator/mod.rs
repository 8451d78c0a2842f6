//! The load generator: one kind of request, sent over many connections from one thread.
//!
//! Each connection has one request in flight. Random choices are seeded, so every server is sent
//! the same keys in the same order.

mod keys;
mod request;
mod tally;
pub mod template;

use std::cell::{Cell, RefCell};
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;
use futures_util::future::try_join_all;
use tokio::sync::{Mutex, mpsc};

pub use self::keys::Keys;
pub use self::request::{Expect, Request};
pub use self::tally::{Durations, Tally};
use self::template::Values;
use crate::clock::Deadline;
use crate::wire::Connection;

pub const CONNECTIONS: usize = 64;

pub struct Generator {
    address: SocketAddr,
    request: Request,
    partitions: u64,
    deadline: Deadline,
    connections: usize,
    keys: RefCell<Keys>,
    rng: RefCell<Rng>,
}

impl Generator {
    pub fn new(address: SocketAddr, request: Request, keys: Keys, partitions: u64) -> Self {
        Self {
            address,
            request,
            partitions,
            deadline: Deadline::FAR_OFF,
            connections: CONNECTIONS,
            keys: RefCell::new(keys),
            rng: RefCell::new(Rng::with_seed(0)),
        }
    }

    pub fn connections(self, connections: usize) -> Self {
        Self { connections, ..self }
    }

    pub fn deadline(self, deadline: Deadline) -> Self {
        Self { deadline, ..self }
    }

    pub fn seed(self, seed: u64) -> Self {
        Self { rng: RefCell::new(Rng::with_seed(seed)), ..self }
    }

    /// Sends one request, to learn whether the server can answer it at all.
    pub async fn probe(&self) -> Result<()> {
        let connection = Connection::open(self.address, self.request.protocol).await?;
        let only_turn = Cell::new(Some(Instant::now()));
        let tally = self.drive(vec![connection], async || only_turn.take(), |_| true).await?;
        tally.first_error.map_or(Ok(()), Err)
    }

    /// Sends as fast as the server answers, until the keys run out.
    pub async fn exhaust(&self) -> Result<Tally> {
        self.drive(self.connect().await?, async || Some(Instant::now()), |_| true).await
    }

    /// Sends as fast as the server answers, and counts the replies of the `duration` after `warm_up`.
    pub async fn flat_out(&self, warm_up: Duration, duration: Duration) -> Result<Tally> {
        let connections = self.connect().await?;
        let start = Instant::now() + warm_up;
        let end = start + duration;
        let next_turn = async || Some(Instant::now()).filter(|&now| now < end);
        let tally = self.drive(connections, next_turn, |answered| (start..end).contains(&answered)).await?;
        Ok(Tally { elapsed: duration, ..tally })
    }

    /// Sends at a fixed rate for as long as `activity` runs. Latency counts from when a request was
    /// scheduled, so a stall is charged to every request that it held up.
    pub async fn at_rate<T>(
        &self,
        per_second: u32,
        activity: impl Future<Output = Result<T>>,
    ) -> Result<(Tally, T)> {
        let connections = self.connect().await?;
        let (metronome, beats) = Metronome::start(per_second);
        let beats = Mutex::new(beats);
        let next_turn = async || beats.lock().await.recv().await;
        tokio::try_join!(self.drive(connections, next_turn, |_| true), async {
            let result = activity.await;
            drop(metronome);
            result
        })
    }

    /// Offers requests at a fixed rate whether or not they are answered, as far as there are free
    /// connections. Those that are still unsent after `duration` are given up.
    pub async fn offer(&self, per_second: u32, duration: Duration) -> Result<Tally> {
        let connections = self.connect().await?;
        let (start, turns) = (Instant::now(), Cell::new(0));
        let next_turn = async || {
            let due = start + Duration::from_secs(turns.replace(turns.get() + 1)) / per_second;
            tokio::time::sleep_until(due.min(start + duration).into()).await;
            (start.elapsed() < duration).then_some(due)
        };
        self.drive(connections, next_turn, |_| true).await
    }

    async fn connect(&self) -> Result<Vec<Connection>> {
        try_join_all((0..self.connections).map(|_| Connection::open(self.address, self.request.protocol)))
            .await
    }

    /// Sends a request whenever `next_turn` gives its starting time, and records those for whose
    /// time of answer `counts` is true. Returns once none is in flight, leaving the server idle.
    async fn drive(
        &self,
        connections: Vec<Connection>,
        next_turn: impl AsyncFn() -> Option<Instant>,
        counts: impl Fn(Instant) -> bool,
    ) -> Result<Tally> {
        let began = Instant::now();
        let tally = RefCell::new(Tally::default());
        let converse = async |mut connection: Connection| {
            let mut template = self.request.template.clone();
            let mut items = vec![0; template.items()];
            while let Some(started) = next_turn().await {
                if self.keys.borrow_mut().choose(&mut items, &mut self.rng.borrow_mut()).is_none() {
                    break;
                }
                let values =
                    Values { items: &items, partitions: self.partitions, deadline: self.deadline.resolve() };
                let request = template.fill(&values, &mut self.rng.borrow_mut());
                let reply = connection.exchange(request).await?;
                let answered = Instant::now();
                match self.request.expect.check(&reply) {
                    Ok(()) if counts(answered) => tally.borrow_mut().latency.record(answered - started),
                    Ok(()) => {}
                    Err(error) => tally.borrow_mut().record_error(error),
                }
            }
            anyhow::Ok(())
        };
        try_join_all(connections.into_iter().map(&converse)).await?;
        Ok(Tally { elapsed: began.elapsed(), ..tally.take() })
    }
}

/// Announces evenly spaced times as they come, until it is dropped.
///
/// It sleeps on a thread of its own because tokio's timers round up to a millisecond, which is more
/// than the latencies that are being measured.
struct Metronome {
    stopped: Arc<AtomicBool>,
}

impl Metronome {
    fn start(per_second: u32) -> (Self, mpsc::UnboundedReceiver<Instant>) {
        let (sender, beats) = mpsc::unbounded_channel();
        let stopped = Arc::new(AtomicBool::new(false));
        let metronome = Self { stopped: Arc::clone(&stopped) };
        thread::spawn(move || {
            let mut beat = Instant::now();
            while !stopped.load(Ordering::Relaxed) && sender.send(beat).is_ok() {
                beat += Duration::from_secs(1) / per_second;
                thread::sleep(beat.saturating_duration_since(Instant::now()));
            }
        });
        (metronome, beats)
    }
}

impl Drop for Metronome {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::Relaxed);
    }
}
