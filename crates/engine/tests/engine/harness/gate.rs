//! A store whose commits wait to be let through, so that a test decides how far background work
//! gets, and can look at the database while a commit is on its way or make one fail.

use std::{
    collections::BTreeMap,
    io,
    pin::pin,
    sync::{Arc, Condvar, Mutex, MutexGuard},
    task::{Context, Poll, Wake, Waker},
    time::Duration,
};

use ebbdb_store::{Batch, Bytes, Cluster, Error, Reply, Snapshot, Space, Store, ready};

/// Turns a deadlock into a failure.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Commits {
    #[default]
    Wait,
    Pass,
    Fail,
}

#[derive(Default)]
pub struct Gate {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    commits: Commits,
    has_waiting_commit: bool,
    is_woken: bool,
    last_words: Option<&'static str>,
    /// A copy of the store's contents.
    committed: BTreeMap<(Space, Bytes), Bytes>,
}

impl Gate {
    pub fn around<S: Store>(self: &Arc<Self>, store: S) -> Gated<S> {
        Gated { store, gate: self.clone() }
    }

    pub fn set(&self, commits: Commits) {
        self.change(|state| state.commits = commits);
    }

    pub fn fail_once_metadata_says(&self, text: Option<&'static str>) {
        self.change(|state| state.last_words = text);
    }

    /// Returns once a commit stands at the gate.
    pub fn await_commit(&self) {
        drop(self.when(|state| state.has_waiting_commit));
    }

    /// Runs `request`, letting through only the commits that come before its answer.
    pub fn drive<T>(self: &Arc<Self>, request: impl Future<Output = T>) -> T {
        let (mut request, waker) = (pin!(request), Waker::from(self.clone()));
        loop {
            self.change(|state| state.is_woken = false);
            if let Poll::Ready(answer) = request.as_mut().poll(&mut Context::from_waker(&waker)) {
                return answer;
            }
            let mut state = self.when(|state| state.is_woken || state.has_waiting_commit);
            if !state.is_woken {
                state.has_waiting_commit = false;
            }
        }
    }

    pub fn keys_in(&self, space: Space) -> usize {
        self.when(|_| true).committed.keys().filter(|key| key.0 == space).count()
    }

    pub fn is_refiling(&self) -> bool {
        self.metadata_says(r#""refile_from":["#)
    }

    pub fn is_backfilling(&self) -> bool {
        self.metadata_says(r#""backfilling":true"#)
    }

    fn metadata_says(&self, text: &str) -> bool {
        let state = self.when(|_| true);
        let mut metadata = state.committed.iter().take_while(|(key, _)| key.0 == Space::Meta);
        metadata.any(|(_, json)| String::from_utf8_lossy(json).contains(text))
    }

    fn change(&self, edit: impl FnOnce(&mut State)) {
        edit(&mut self.when(|_| true));
        self.changed.notify_all();
    }

    fn when(&self, holds: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        let state = self.state.lock().unwrap();
        let (state, _) = self.changed.wait_timeout_while(state, PATIENCE, |state| !holds(state)).unwrap();
        if holds(&state) {
            return state;
        }
        drop(state);
        panic!("nothing happened at the gate for {PATIENCE:?}");
    }

    fn admits(&self) -> bool {
        let last_words = self.when(|_| true).last_words;
        if last_words.is_some_and(|text| self.metadata_says(text)) {
            return false;
        }
        self.change(|state| state.has_waiting_commit = state.commits == Commits::Wait);
        let mut state = self.when(|state| !state.has_waiting_commit || state.commits != Commits::Wait);
        state.has_waiting_commit = false;
        state.commits != Commits::Fail
    }
}

impl Wake for Gate {
    fn wake(self: Arc<Self>) {
        self.change(|state| state.is_woken = true);
    }
}

pub struct Gated<S> {
    store: S,
    gate: Arc<Gate>,
}

impl<S: Store> Store for Gated<S> {
    fn snapshot(&mut self) -> Reply<'_, Arc<dyn Snapshot>> {
        self.store.snapshot()
    }

    fn commit(&mut self, batch: Batch) -> Reply<'_, ()> {
        if !self.gate.admits() {
            return ready(Err(Error::failed(io::Error::other("the disk is full"))));
        }
        self.gate.change(|state| {
            for (space, key, value) in batch.clone().into_writes() {
                match value {
                    Some(value) => state.committed.insert((space, key), value),
                    None => state.committed.remove(&(space, key)),
                };
            }
        });
        self.store.commit(batch)
    }

    fn cluster(&self) -> Option<Arc<dyn Cluster>> {
        self.store.cluster()
    }
}
