//! Stays awake for a client that sends each request the moment that it has the last reply.
//!
//! Waking a sleeping thread takes longer than serving a read, so for such a client it is most of
//! the latency. Any other client pauses for longer than the window, and costs no spinning.

use std::{
    future::poll_fn,
    pin::pin,
    sync::{Mutex, MutexGuard},
    time::{Duration, Instant},
};

/// A request that comes this soon after a reply is in lockstep, and the next is awaited this long.
const WINDOW: Duration = Duration::from_micros(120);
/// How long to stay awake for a write of such a client: about one sync on a fast disk.
const COMMIT_WINDOW: Duration = Duration::from_micros(300);

/// The pace of one connection.
#[derive(Default)]
pub(crate) struct Lockstep(Mutex<Pace>);

#[derive(Default)]
struct Pace {
    last_reply: Option<Instant>,
    awake_until: Option<Instant>,
}

impl Lockstep {
    fn pace(&self) -> MutexGuard<'_, Pace> {
        self.0.lock().expect("nothing panics while holding the pace")
    }

    pub async fn observe<T>(&self, request: impl Future<Output = T>) -> T {
        let arrived = Instant::now();
        let in_lockstep = self.pace().last_reply.is_some_and(|last| arrived - last < WINDOW);
        self.pace().awake_until = in_lockstep.then(|| arrived + COMMIT_WINDOW);
        let reply = request.await;
        let replied = Instant::now();
        *self.pace() = Pace { last_reply: Some(replied), awake_until: in_lockstep.then(|| replied + WINDOW) };
        reply
    }

    /// Runs `connection`, and keeps the event loop turning while its client is expected back.
    pub async fn drive<T>(&self, connection: impl Future<Output = T>) -> T {
        let mut connection = pin!(connection);
        poll_fn(|context| {
            let progress = connection.as_mut().poll(context);
            if progress.is_pending() && self.pace().awake_until.is_some_and(|until| Instant::now() < until) {
                // Any thread with real work goes first, and so does any other task.
                std::thread::yield_now();
                let _ = pin!(tokio::task::yield_now()).poll(context);
            }
            progress
        })
        .await
    }
}
