//! A store that lives only in memory. Its maps are persistent, so a snapshot is a cheap clone.

use std::{
    ops::Bound::{Excluded, Included},
    sync::{Arc, Mutex, MutexGuard},
};

use futures::stream;
use imbl::OrdMap;

use crate::{Batch, Bytes, Entries, Reply, Snapshot, Space, Store, ready};

/// Clones share their contents, so a database can be closed and opened again on one of them.
#[derive(Clone, Default)]
pub struct MemoryStore(Arc<Mutex<Contents>>);

#[derive(Clone, Default)]
struct Contents([OrdMap<Bytes, Bytes>; Space::ALL.len()]);

impl MemoryStore {
    fn contents(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().expect("nothing panics while holding the contents")
    }
}

impl Store for MemoryStore {
    fn snapshot(&mut self) -> Reply<'_, Arc<dyn Snapshot>> {
        ready(Ok(Arc::new(self.contents().clone()) as _))
    }

    fn commit(&mut self, batch: Batch) -> Reply<'_, ()> {
        let mut contents = self.contents();
        for (space, key, value) in batch.into_writes() {
            let map = &mut contents.0[space as usize];
            match value {
                Some(value) => map.insert(key, value),
                None => map.remove(&key),
            };
        }
        ready(Ok(()))
    }
}

impl Snapshot for Contents {
    fn get(&self, space: Space, key: &[u8]) -> Reply<'_, Option<Bytes>> {
        ready(Ok(self.0[space as usize].get(key).cloned()))
    }

    fn scan(&self, space: Space, start: &[u8], end: &[u8], forward: bool) -> Entries<'_> {
        let entries = self.0[space as usize].range::<_, [u8]>((Included(start), Excluded(end.max(start))));
        let entries = entries.map(|(key, value)| Ok((key.clone(), value.clone())));
        if forward { Box::pin(stream::iter(entries)) } else { Box::pin(stream::iter(entries.rev())) }
    }
}
