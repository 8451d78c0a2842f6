//! Compacts a keyspace after many deletions.
//!
//! A deletion is a tombstone that takes space, and that every scan must step over until a
//! compaction drops it. fjall compacts only as more is written, which after a mass expiry may be
//! never.

use std::{
    io,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
        mpsc::{self, Receiver, RecvTimeoutError, Sender},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use fjall::{AbstractTree, Keyspace};

use super::{Keyspaces, rotator::Nudge};
use crate::Space;

/// Fewer tombstones than this are stepped over in about a millisecond.
const MIN_DELETIONS: u64 = 10_000;
/// A sweep rewrites the whole keyspace, so at least one entry in this many must be a tombstone.
const MIN_SHARE: u64 = 50;
/// Deletions count as finished after a pause this long.
const PAUSE: Duration = Duration::from_secs(1);
/// How many pauses to wait for before sweeping while deletions go on.
const PATIENCE: usize = 60;
/// After a sweep, rest this many times as long as it took.
const REST_FACTOR: u32 = 10;
/// Enough for a new snapshot to be published, and for reads of the old one to end.
const HANDOVER: Duration = Duration::from_millis(200);
const MARKER: [u8; 5] = [0xff; 5];

enum Signal {
    Look,
    Stop,
}

#[derive(Default)]
struct Shared {
    /// By space, since its last sweep.
    deletions: [AtomicU64; Space::ALL.len()],
    refresh_snapshot: Mutex<Option<Box<dyn Fn() + Send>>>,
}

pub(super) struct Sweeper {
    shared: Arc<Shared>,
    signals: Sender<Signal>,
    thread: Option<JoinHandle<()>>,
}

impl Sweeper {
    pub fn start(keyspaces: Keyspaces, rotator: Nudge) -> io::Result<Self> {
        let (shared, (signals, received)) = (Arc::<Shared>::default(), mpsc::channel());
        let left_over = Space::ALL.map(|space| keyspaces[space as usize].tree.tombstone_count());
        let worker = Worker { keyspaces, rotator, shared: shared.clone(), signals: received };
        let thread = thread::Builder::new().name("ebbdb-sweep".into()).spawn(move || drop(worker.run()))?;
        let sweeper = Self { shared, signals, thread: Some(thread) };
        sweeper.note_deletions(left_over);
        Ok(sweeper)
    }

    pub fn note_deletions(&self, counts: [u64; Space::ALL.len()]) {
        for (total, count) in self.shared.deletions.iter().zip(counts).filter(|(_, count)| *count > 0) {
            let before = total.fetch_add(count, Relaxed);
            if (before + count) / MIN_DELETIONS > before / MIN_DELETIONS {
                let _ = self.signals.send(Signal::Look);
            }
        }
    }

    pub fn on_stale_snapshot(&self, wake: Box<dyn Fn() + Send>) {
        *self.shared.refresh_snapshot.lock().expect("nothing panics while holding it") = Some(wake);
    }
}

impl Drop for Sweeper {
    fn drop(&mut self) {
        let _ = self.signals.send(Signal::Stop);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

struct Worker {
    rotator: Nudge,
    keyspaces: Keyspaces,
    shared: Arc<Shared>,
    signals: Receiver<Signal>,
}

struct Stopped;

impl Worker {
    fn run(&self) -> Result<(), Stopped> {
        loop {
            while self.due().next().is_none() {
                let Ok(Signal::Look) = self.signals.recv() else { return Err(Stopped) };
            }
            self.await_pause()?;
            let started = Instant::now();
            match self.sweep() {
                Ok(()) => self.sleep(HANDOVER)?,
                Err(cause) => tracing::error!("cannot compact after deletions: {cause}"),
            }
            if let Err(cause) = self.release_files() {
                tracing::error!("cannot release compacted files: {cause}");
            }
            self.sleep((started.elapsed() - HANDOVER.min(started.elapsed())) * REST_FACTOR)?;
        }
    }

    fn due(&self) -> impl Iterator<Item = (&Keyspace, &AtomicU64)> {
        self.keyspaces.iter().zip(&self.shared.deletions).filter(|(keyspace, deletions)| {
            deletions.load(Relaxed) >= MIN_DELETIONS.max(keyspace.approximate_len() as u64 / MIN_SHARE)
        })
    }

    fn await_pause(&self) -> Result<(), Stopped> {
        let total = || self.shared.deletions.iter().map(|count| count.load(Relaxed)).sum::<u64>();
        for _ in 0..PATIENCE {
            let before = total();
            self.sleep(PAUSE)?;
            if total() - before < MIN_DELETIONS / 10 {
                break;
            }
        }
        Ok(())
    }

    fn sleep(&self, duration: Duration) -> Result<(), Stopped> {
        let end = Instant::now() + duration;
        loop {
            match self.signals.recv_timeout(end.saturating_duration_since(Instant::now())) {
                Ok(Signal::Look) => {}
                Err(RecvTimeoutError::Timeout) => return Ok(()),
                Ok(Signal::Stop) | Err(RecvTimeoutError::Disconnected) => return Err(Stopped),
            }
        }
    }

    fn sweep(&self) -> fjall::Result<()> {
        let due: Vec<_> = self.due().inspect(|(_, deletions)| deletions.store(0, Relaxed)).collect();
        // fjall keeps a journal until every keyspace has a later write in its tables. The marker is
        // one that no compaction drops.
        for keyspace in self.keyspaces.iter() {
            keyspace.insert(MARKER, [])?;
            keyspace.rotate_memtable_and_wait()?;
        }
        due.into_iter().try_for_each(|(keyspace, _)| keyspace.major_compact())?;
        self.meta().insert(MARKER, [])?;
        self.shared
            .refresh_snapshot
            .lock()
            .expect("nothing panics while holding it")
            .iter()
            .for_each(|wake| wake());
        Ok(())
    }

    /// fjall looks for files that no snapshot needs only when some write buffer is rotated.
    fn release_files(&self) -> fjall::Result<()> {
        self.meta().insert(MARKER, [])?;
        self.meta().rotate_memtable().map(|_| self.rotator.send())
    }

    fn meta(&self) -> &Keyspace {
        &self.keyspaces[Space::Meta as usize]
    }
}
