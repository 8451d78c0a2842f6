//! Sends write buffers to disk when they outgrow their share of memory, and frees what is replaced.
//!
//! fjall could do both. But it fixes a buffer's size when the keyspace is created, and asks its
//! workers again at every commit until one is free, which can fill the queue that they block on.
//! And it frees old buffers and files under a lock that every commit needs, which takes tens of
//! milliseconds unless someone else still holds them.

use std::{
    collections::VecDeque,
    io,
    sync::mpsc::{self, Receiver, SyncSender},
    thread::{self, JoinHandle},
    time::Duration,
};

use fjall::{AbstractTree, Keyspace};

use super::Keyspaces;
use crate::Space;

/// How often the trees are looked at while they are being written.
const TICK: Duration = Duration::from_millis(20);

/// Dropping it ends the thread, once every [`Nudge`] has been dropped too.
pub(super) struct Rotator(Option<JoinHandle<()>>);

/// Tells the rotator that the trees have changed.
#[derive(Clone)]
pub(super) struct Nudge(SyncSender<()>);

impl Nudge {
    pub fn send(&self) {
        // A full channel means that it has been told already.
        let _ = self.0.try_send(());
    }
}

impl Rotator {
    pub fn start(keyspaces: &Keyspaces, memory_bytes: u64) -> io::Result<(Self, Nudge)> {
        let share = |space| match space {
            Space::Meta => 128,
            Space::Data => 16,
            Space::Queue | Space::Log => 64,
        };
        let trees = Space::ALL.map(|space| Tree {
            keyspace: keyspaces[space as usize].clone(),
            buffer_bytes: memory_bytes / share(space),
            held: VecDeque::new(),
        });
        let (nudge, nudges) = mpsc::sync_channel(1);
        let thread = thread::Builder::new().name("ebbdb-rotate".into()).spawn(move || run(trees, &nudges))?;
        Ok((Self(Some(thread)), Nudge(nudge)))
    }
}

impl Drop for Rotator {
    fn drop(&mut self) {
        let _ = self.0.take().map(JoinHandle::join);
    }
}

fn run(mut trees: [Tree; Space::ALL.len()], nudges: &Receiver<()>) {
    for () in nudges {
        for tree in
            trees.iter().filter(|tree| tree.keyspace.tree.active_memtable().size() > tree.buffer_bytes)
        {
            if let Err(cause) = tree.keyspace.rotate_memtable() {
                tracing::error!("cannot flush a write buffer: {cause}");
            }
        }
        trees.iter_mut().for_each(Tree::outlive_versions);
        thread::sleep(TICK);
    }
}

struct Tree {
    keyspace: Keyspace,
    buffer_bytes: u64,
    /// Versions of the tree with their ids, oldest first. Each keeps its buffers and files alive.
    held: VecDeque<(u64, Box<dyn Send>)>,
}

impl Tree {
    /// Holds the latest version, and lets go of those that fjall no longer has.
    fn outlive_versions(&mut self) {
        let tree = &self.keyspace.tree;
        let id = tree.current_version().id();
        let (latest, retained) = {
            let history = tree.get_version_history_lock();
            (history.latest_version(), history.len())
        };
        self.held.pop_back_if(|(held, _)| *held == id);
        self.held.push_back((id, Box::new(latest)));
        self.held.drain(..self.held.len().saturating_sub(retained));
    }
}
