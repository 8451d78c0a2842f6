//! One thread for each core, each with an event loop and connections of its own.
//!
//! A request takes a few microseconds, which is less than it costs to wake another thread to share
//! the work. So a connection stays where it is put.

use std::{
    io,
    num::NonZero,
    thread::{self, JoinHandle},
};

use tokio::{
    runtime::{Builder, Handle},
    sync::oneshot,
};

/// Dropping it ends the threads and whatever they were doing.
pub(crate) struct Workers(Vec<Worker>);

struct Worker {
    runtime: Handle,
    stop: oneshot::Sender<()>,
    thread: JoinHandle<()>,
}

impl Workers {
    pub fn start() -> io::Result<Self> {
        let start_one = |_| {
            let runtime = Builder::new_current_thread().enable_all().build()?;
            let (handle, (stop, stopped)) = (runtime.handle().clone(), oneshot::channel());
            let thread = thread::Builder::new()
                .name("ebbdb-http".into())
                .spawn(move || drop(runtime.block_on(stopped)))?;
            Ok(Worker { runtime: handle, stop, thread })
        };
        (0..thread::available_parallelism().map_or(1, NonZero::get))
            .map(start_one)
            .collect::<io::Result<_>>()
            .map(Self)
    }

    /// Gives `connection` to the worker that has the fewest.
    pub fn spawn(&self, connection: impl Future<Output = ()> + Send + 'static) {
        let least_busy = self.0.iter().min_by_key(|worker| worker.runtime.metrics().num_alive_tasks());
        least_busy.expect("there is at least one worker").runtime.spawn(connection);
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        for worker in self.0.drain(..) {
            drop(worker.stop);
            let _ = worker.thread.join();
        }
    }
}
