//! Closes a connection whose client has kept it waiting too long.
//!
//! A timer for each request would cost as much as some requests do. Instead a connection notes
//! each step that it takes, without reading a clock, and its watchdog looks once a second to see
//! whether there has been another.

use std::{
    future::poll_fn,
    io::{self, IoSlice},
    pin::{Pin, pin},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering::Relaxed},
    },
    task::{Context, Poll},
    time::Duration,
};

use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    task::unconstrained,
    time::{self, Instant},
};

use super::{Limits, Shortages};

const ROUND: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub(crate) enum Phase {
    Head,
    Body,
    /// The body is slow to come while memory is short, so its request is to be throttled.
    GivingWay,
    /// The next move is the server's.
    Serving,
    Idle,
}

/// What a connection is doing. Only its own task touches this, so plain loads and stores will do.
#[derive(Default)]
pub(crate) struct Activity {
    phase: AtomicU8,
    steps: AtomicU64,
    /// There are bytes of a reply that the client has not made room for.
    is_blocked: AtomicBool,
}

impl Activity {
    pub fn enter(&self, phase: Phase) {
        self.phase.store(phase as u8, Relaxed);
        self.steps.store(self.steps.load(Relaxed) + 1, Relaxed);
    }

    /// Needs no waker: the watchdog, which is in the same task, polls again after a change.
    pub fn told_to_give_way(&self) -> impl Future<Output = ()> + Unpin {
        poll_fn(|_| if self.is_in(Phase::GivingWay) { Poll::Ready(()) } else { Poll::Pending })
    }

    fn is_in(&self, phase: Phase) -> bool {
        self.phase.load(Relaxed) == phase as u8
    }
}

pub(crate) struct Watchdog<'a> {
    pub activity: &'a Activity,
    pub limits: &'a Limits,
    pub memory: &'a Shortages,
    pub connections: &'a Shortages,
    /// Such connections must not linger: once they fill their places, no more are accepted, and
    /// so no shortage is noticed.
    pub is_surplus: bool,
}

impl Watchdog<'_> {
    /// Runs `connection` until it ends or its client runs out of time.
    pub async fn guard(&self, connection: impl Future<Output = io::Result<()>>) -> io::Result<()> {
        let round = ROUND.min(self.limits.request_timeout).min(self.limits.idle_timeout);
        let (mut connection, mut alarm) = (pin!(connection), pin!(time::sleep(round)));
        let (mut last, mut waited, mut is_set) = (self.look(), Duration::ZERO, false);
        poll_fn(|context| {
            // The connection goes first, so that time in which this thread was busy is not held
            // against a client whose bytes have come.
            if let Poll::Ready(ended) = connection.as_mut().poll(context) {
                return Poll::Ready(ended);
            }
            // The alarm is polled once a round, so it must not be put off for a busy connection.
            while (!is_set || alarm.is_elapsed()) && pin!(unconstrained(&mut alarm)).poll(context).is_ready()
            {
                let now = self.look();
                waited = if now.step == last.step { waited + round } else { Duration::ZERO };
                if self.patience(&last, &now).is_some_and(|patience| waited >= patience) {
                    return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
                }
                let is_short_of_memory = now.memory_shortages > last.memory_shortages;
                if is_short_of_memory && self.activity.is_in(Phase::Body) && waited >= ROUND {
                    self.activity.enter(Phase::GivingWay);
                    context.waker().wake_by_ref();
                }
                (last, is_set) = (now, false);
                alarm.as_mut().reset(Instant::now() + round);
            }
            is_set = true;
            Poll::Pending
        })
        .await
    }

    fn look(&self) -> Look {
        Look {
            step: (self.activity.steps.load(Relaxed), self.activity.is_blocked.load(Relaxed)),
            memory_shortages: self.memory.count(),
            connection_shortages: self.connections.count(),
        }
    }

    /// How long the present step may take; `None` if the client is not to blame for it.
    fn patience(&self, last: &Look, now: &Look) -> Option<Duration> {
        let (activity, is_blocked) = (self.activity, self.activity.is_blocked.load(Relaxed));
        if activity.is_in(Phase::Serving) {
            // A streamed reply holds little, and would be costly to start again.
            return is_blocked.then_some(self.limits.request_timeout);
        }
        let is_idle = !is_blocked && activity.is_in(Phase::Idle);
        let usual = if is_idle { self.limits.idle_timeout } else { self.limits.request_timeout };
        let is_in_the_way = self.is_surplus
            || now.connection_shortages > last.connection_shortages
            || (is_blocked && now.memory_shortages > last.memory_shortages);
        Some(if is_in_the_way { usual.min(ROUND) } else { usual })
    }
}

struct Look {
    step: (u64, bool),
    memory_shortages: u64,
    connection_shortages: u64,
}

/// A socket that notes when a request begins to arrive, and when a reply is held up.
pub(crate) struct Watched {
    pub socket: TcpStream,
    pub activity: Arc<Activity>,
}

impl Watched {
    fn note_write<T>(&self, progress: Poll<T>) -> Poll<T> {
        if progress.is_pending() {
            self.activity.is_blocked.store(true, Relaxed);
        }
        progress
    }
}

impl AsyncRead for Watched {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let progress = Pin::new(&mut self.socket).poll_read(cx, buffer);
        if progress.is_ready() && self.activity.is_in(Phase::Idle) {
            self.activity.enter(Phase::Head);
        }
        progress
    }
}

impl AsyncWrite for Watched {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let progress = Pin::new(&mut self.socket).poll_write(cx, bytes);
        self.note_write(progress)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        let progress = Pin::new(&mut self.socket).poll_write_vectored(cx, slices);
        self.note_write(progress)
    }

    fn is_write_vectored(&self) -> bool {
        self.socket.is_write_vectored()
    }

    /// The layers above call this once they have nothing left to write.
    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        self.activity.is_blocked.store(false, Relaxed);
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}
