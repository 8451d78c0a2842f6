//! What the committing thread, the flusher and the compactor have in common.

use std::{
    collections::HashSet,
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::{Condvar, Mutex};

use super::{
    directory,
    erasure::{Done, Erasures, Pass},
    fault::{Health, closed},
    journal::{self, Journal},
    manifest::{Manifest, Progress},
    recovery::Recovered,
    table::{self, Tables},
    view::{Runs, View, tables_in},
};
use crate::{Batch, Error, Files, Result, Space};

/// Locks are taken in the order of the fields.
pub(super) struct Shared {
    /// Held while the manifest is replaced, which neither reads nor commits wait for.
    progress: Mutex<Progress>,
    /// Held for the whole of a commit.
    pub head: Mutex<Head>,
    view: Mutex<Arc<View>>,
    pub erasures: Erasures,
    /// Since that was last announced.
    view_changed: AtomicBool,
    pub on_stale_snapshot: Mutex<Option<Box<dyn Fn() + Send>>>,
    pub tables: Tables,
    pub health: Health,
    /// The size at which a buffer is flushed.
    pub buffer_bytes: u64,
    closed: AtomicBool,
    /// Set by reads and commits, and cleared by the compactor, which gives way to them.
    pub is_in_use: AtomicBool,
    pub flusher: Bell,
    pub compactor: Bell,
    pub committer: Bell,
}

pub(super) struct Head {
    pub journal: Journal,
    pub last_commit: u64,
}

impl Shared {
    pub fn new(tables: Tables, recovered: Recovered, buffer_bytes: u64) -> Self {
        Self {
            progress: Mutex::new(recovered.progress),
            head: Mutex::new(recovered.head),
            view: Mutex::new(Arc::new(recovered.view)),
            erasures: Erasures::default(),
            view_changed: AtomicBool::new(false),
            on_stale_snapshot: Mutex::default(),
            tables,
            health: Health::default(),
            buffer_bytes,
            closed: AtomicBool::new(false),
            flusher: Bell::default(),
            compactor: Bell::default(),
            committer: Bell::default(),
            is_in_use: AtomicBool::new(false),
        }
    }

    pub fn note_use(&self) {
        // Most calls then write nothing that other cores share.
        if !self.is_in_use.load(Relaxed) {
            self.is_in_use.store(true, Relaxed);
        }
    }

    pub fn view(&self) -> Arc<View> {
        self.view.lock().clone()
    }

    pub fn change_view<T>(&self, change: impl FnOnce(&mut View) -> T) -> T {
        let mut view = self.view.lock();
        self.view_changed.store(true, Relaxed);
        change(Arc::make_mut(&mut view))
    }

    /// Asks for a new snapshot if the one in use may hold what is retired.
    pub fn announce_new_view(&self) {
        if let Some(wake) = &*self.on_stale_snapshot.lock()
            && self.view_changed.swap(false, Relaxed)
        {
            wake();
        }
    }

    pub fn progress(&self) -> Progress {
        self.progress.lock().clone()
    }

    pub fn commit(&self, commit: u64, batch: Batch) -> Result<()> {
        if !batch.writes().all(|(_, key, value)| journal::can_hold(key, value)) {
            return Err(Error::failed(io::Error::other(
                "a key must have 1 to 65,535 bytes, and a value under 4 GiB",
            )));
        }
        // When commits outrun the disk they wait, so that memory stays bounded.
        while self.view().active.bytes() > 2 * self.buffer_bytes {
            self.health.writable()?;
            self.committer.wait(Duration::from_millis(100));
        }
        let mut head = self.head.lock();
        self.health.writable()?;
        head.journal.append(commit, &batch)?;
        let buffer = self.view().active.clone();
        buffer.insert(commit, batch);
        head.last_commit = commit;
        if buffer.bytes() > self.buffer_bytes {
            self.flusher.ring();
        }
        Ok(())
    }

    /// Makes a change durable, then visible. Tables that it leaves out are retired.
    pub fn install(&self, change: impl FnOnce(&mut Progress, &mut Runs)) -> Result<()> {
        let mut current = self.progress.lock();
        self.health.writable()?;
        let before = self.view().runs.clone();
        let (mut progress, mut runs) = (current.clone(), before.clone());
        change(&mut progress, &mut runs);
        Manifest::new(&progress, &runs)
            .write(&self.tables.store)
            .inspect_err(|error| self.health.fail(error))?;

        let kept: HashSet<_> = runs.iter().flat_map(|runs| tables_in(runs)).map(Arc::as_ptr).collect();
        *current = progress;
        self.change_view(|view| view.runs = runs);
        let replaced = before.iter().flat_map(|runs| tables_in(runs));
        self.erasures.retire_tables(replaced.filter(|table| !kept.contains(&Arc::as_ptr(table))).cloned());
        self.flusher.ring();
        Ok(())
    }

    /// Records that no commit so far is torn, so that damage even to the last is told from a crash.
    pub fn vouch_for_commits(&self) -> Result<()> {
        let last_commit = self.head.lock().last_commit;
        if self.progress().synced < last_commit {
            self.install(|progress, _| progress.synced = last_commit)?;
        }
        Ok(())
    }

    /// Fails once work in the background should stop.
    pub fn running(&self) -> Result<()> {
        self.health.writable()?;
        if self.closed.load(Relaxed) { Err(closed()) } else { Ok(()) }
    }

    /// Ends all work in the background, which has failed unless the store is being closed.
    pub fn stop(&self, error: &Error) {
        if !self.closed.load(Relaxed) {
            self.health.fail(error);
        }
        self.erasures.abandon(error);
        [&self.flusher, &self.compactor, &self.committer].into_iter().for_each(Bell::ring);
    }

    pub fn close(&self) {
        self.closed.store(true, Relaxed);
        self.flusher.ring();
        self.compactor.ring();
    }

    fn verify_files(&self) -> Result<()> {
        if self.closed.load(Relaxed) {
            return Err(closed());
        }
        let view = {
            // While this is held, no journal is deleted.
            let progress = self.progress.lock();
            let synced = self.head.lock().last_commit;
            Manifest::read(&self.tables.store)?;
            journal::replay(&self.tables.store, &Progress { synced, ..progress.clone() }, synced, |_, _| {})?;
            self.view()
        };
        let mut tables = view.runs.iter().flat_map(|runs| tables_in(runs));
        tables.try_for_each(|table| table::verify(&table.path, table.entry.checksum))
    }
}

impl Files for Shared {
    fn erase(&self, spaces: &[Space], done: Done) {
        self.erasures.request(Pass::new(spaces, done));
        // Looked at second, so that a thread which stops meanwhile cannot miss the request.
        match self.running() {
            Ok(()) => self.flusher.ring(),
            Err(error) => self.erasures.abandon(&error),
        }
    }

    fn health(&self) -> Result<()> {
        self.health.check()
    }

    fn verify(&self) -> Result<()> {
        self.verify_files().inspect_err(|error| self.health.observe(error))
    }

    fn bytes(&self) -> u64 {
        directory::bytes(&self.tables.store)
    }
}

/// Wakes one thread, now or when it next waits.
#[derive(Default)]
pub(super) struct Bell {
    rung: Mutex<bool>,
    sleeper: Condvar,
}

impl Bell {
    pub fn ring(&self) {
        *self.rung.lock() = true;
        self.sleeper.notify_one();
    }

    pub fn wait(&self, at_most: Duration) {
        let mut rung = self.rung.lock();
        self.sleeper.wait_while_for(&mut rung, |rung| !*rung, at_most);
        *rung = false;
    }
}
