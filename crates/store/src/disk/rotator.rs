//! Sends a write buffer to disk when it has outgrown its share of memory.
//!
//! fjall could do this, but it fixes the size when a keyspace is created, and it asks its workers
//! again at every commit until one is free, which can fill the queue that they block on.

use std::{
    io,
    sync::mpsc::{self, SyncSender},
    thread::{self, JoinHandle},
};

use fjall::{AbstractTree, Keyspace};

use super::Keyspaces;
use crate::Space;

pub(super) struct Rotator {
    buffers: Buffers,
    running: Option<(SyncSender<()>, JoinHandle<()>)>,
}

#[derive(Clone)]
struct Buffers {
    keyspaces: Keyspaces,
    memory_bytes: u64,
}

impl Buffers {
    fn full(&self) -> impl Iterator<Item = &Keyspace> {
        let share = |space| match space {
            Space::Meta => 256,
            Space::Data => 16,
            Space::Queue | Space::Log => 64,
        };
        let limits = Space::ALL.into_iter().map(move |space| self.memory_bytes / share(space));
        let sized = self.keyspaces.iter().zip(limits);
        sized
            .filter(|(keyspace, limit)| keyspace.tree.active_memtable().size() > *limit)
            .map(|(keyspace, _)| keyspace)
    }
}

impl Rotator {
    pub fn start(keyspaces: Keyspaces, memory_bytes: u64) -> io::Result<Self> {
        let buffers = Buffers { keyspaces, memory_bytes };
        let (wake, woken) = mpsc::sync_channel(1);
        let watched = buffers.clone();
        let thread = thread::Builder::new().name("ebbdb-rotate".into()).spawn(move || {
            for () in woken {
                if let Err(cause) =
                    watched.full().try_for_each(|keyspace| keyspace.rotate_memtable().map(drop))
                {
                    tracing::error!("cannot flush a write buffer: {cause}");
                }
            }
        })?;
        Ok(Self { buffers, running: Some((wake, thread)) })
    }

    pub fn check(&self) {
        if let Some((wake, _)) = self.running.as_ref().filter(|_| self.buffers.full().next().is_some()) {
            // A full channel means that it has been woken already.
            let _ = wake.try_send(());
        }
    }
}

impl Drop for Rotator {
    fn drop(&mut self) {
        if let Some((wake, thread)) = self.running.take() {
            drop(wake);
            let _ = thread.join();
        }
    }
}
