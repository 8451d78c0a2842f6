//! Gets and scans, at a cluster time or within a transaction.

use std::{collections::HashMap, mem, sync::Arc};

use futures::{
    StreamExt, TryStreamExt,
    channel::oneshot,
    future::{BoxFuture, Either},
    stream,
};
use mongodb::bson::{Document, Timestamp, doc};
use parking_lot::Mutex;

use super::{
    document::{self, collection},
    link::{Link, TIMEOUT, detached, timely},
};
use crate::{Bytes, Entries, Error, Reply, Result, Snapshot, Space};

/// A scan's pages grow from the first size to the last, since most scans end early.
const FIRST_PAGE: usize = 64;
const LAST_PAGE: usize = 4096;
const PAGE_BYTES: usize = 4 << 20;
const KEYS_AT_ONCE: usize = 500;

/// A `find`, and how much of its answer is wanted.
pub(super) struct Find {
    pub command: Document,
    max_bytes: usize,
}

#[derive(Default)]
pub(super) struct Found {
    entries: Vec<(Bytes, Bytes)>,
    bytes: usize,
}

impl Find {
    fn new(space: Space, filter: Document, limit: usize, max_bytes: usize) -> Self {
        let command = doc! {
            "find": collection(space), "filter": filter, "hint": "_id_", "limit": limit as i64,
            "batchSize": limit as i64 + 1, "maxTimeMS": TIMEOUT.as_millis() as i64,
        };
        Self { command, max_bytes }
    }

    pub fn wants_more_than(&self, found: &Found) -> bool {
        found.bytes < self.max_bytes
    }
}

impl Found {
    pub fn add(&mut self, document: &mongodb::bson::RawDocument) -> Result<()> {
        self.bytes += document.as_bytes().len();
        self.entries.push(document::entry(document)?);
        Ok(())
    }
}

/// Where a [`Reader`] finds its documents.
pub(super) trait Source: Sized + Send + Sync + 'static {
    fn find(self: Arc<Self>, find: Find) -> impl Future<Output = Result<Found>> + Send;

    fn get_many<'a>(
        self: &'a Arc<Self>,
        space: Space,
        keys: &'a [Vec<u8>],
    ) -> BoxFuture<'a, Result<Vec<Option<Bytes>>>>;
}

pub(super) async fn fetch(
    source: &Arc<impl Source>,
    space: Space,
    keys: &[Vec<u8>],
) -> Result<Vec<Option<Bytes>>> {
    let mut values = HashMap::new();
    for keys in keys.chunks(KEYS_AT_ONCE) {
        let filter = document::any_of(keys.iter().map(|key| (space, &key[..])));
        let find = Find::new(space, filter, keys.len(), usize::MAX);
        values.extend(detached(source.clone().find(find)).await?.entries);
    }
    Ok(keys.iter().map(|key| values.get(&Bytes::from(&key[..])).cloned()).collect())
}

pub(super) struct Reader<S> {
    pub source: Arc<S>,
}

impl<S: Source> Snapshot for Reader<S> {
    fn get(&self, space: Space, key: &[u8]) -> Reply<'_, Option<Bytes>> {
        let keys = [key.to_vec()];
        Either::Right(Box::pin(async move { Ok(self.source.get_many(space, &keys).await?.remove(0)) }))
    }

    fn get_many<'a>(&'a self, space: Space, keys: &'a [Vec<u8>]) -> Reply<'a, Vec<Option<Bytes>>> {
        Either::Right(self.source.get_many(space, keys))
    }

    fn scan(&self, space: Space, start: &[u8], end: &[u8], forward: bool) -> Entries<'_> {
        let first = (start.to_vec(), end.to_vec(), FIRST_PAGE);
        let pages = stream::try_unfold(first, move |(mut start, mut end, limit)| async move {
            if start >= end {
                return Ok::<_, Error>(None);
            }
            let mut find = Find::new(space, document::within(space, &start, &end), limit, PAGE_BYTES);
            find.command.insert("sort", doc! { "_id": if forward { 1 } else { -1 } });
            let Found { entries, bytes } = detached(self.source.clone().find(find)).await?;
            match entries.last().filter(|_| entries.len() == limit || bytes >= PAGE_BYTES) {
                Some((last, _)) if forward => start = [last, &[0][..]].concat(),
                Some((last, _)) => end = last.to_vec(),
                None => end.clear(),
            }
            let fitting = (entries.len() * PAGE_BYTES / bytes.max(1)).max(1);
            Ok(Some((stream::iter(entries).map(Ok), (start, end, (limit * 8).min(LAST_PAGE).min(fitting)))))
        });
        pages.try_flatten().boxed()
    }
}

pub(super) struct AtTime {
    link: Link,
    pub time: Timestamp,
    /// Gets of `Data` that wait to travel together. `None` while none is on its way.
    waiting: Mutex<Option<Vec<Get>>>,
}

type Get = (Vec<u8>, oneshot::Sender<Result<Option<Bytes>>>);

impl Reader<AtTime> {
    pub fn at(link: Link, time: Timestamp) -> Self {
        Self { source: Arc::new(AtTime { link, time, waiting: Mutex::default() }) }
    }
}

impl AtTime {
    fn get_with_others(self: &Arc<Self>, key: Vec<u8>) -> oneshot::Receiver<Result<Option<Bytes>>> {
        let ((reply, value), mut waiting) = (oneshot::channel(), self.waiting.lock());
        if waiting.is_none() {
            drop(detached(self.clone().serve_waiting()));
        }
        waiting.get_or_insert_default().push((key, reply));
        value
    }

    async fn serve_waiting(self: Arc<Self>) -> Result<()> {
        loop {
            let gets = {
                let mut waiting = self.waiting.lock();
                waiting.take_if(|gets| gets.is_empty());
                let Some(gets) = &mut *waiting else { return Ok(()) };
                mem::take(gets)
            };
            let (keys, replies): (Vec<_>, Vec<_>) = gets.into_iter().unzip();
            let values = fetch(&self, Space::Data, &keys).await;
            for (position, reply) in replies.into_iter().enumerate() {
                let value = values.as_ref().map(|values| values[position].clone());
                let _ = reply.send(value.map_err(Error::clone));
            }
        }
    }
}

impl Source for AtTime {
    async fn find(self: Arc<Self>, find: Find) -> Result<Found> {
        let mut command = find.command.clone();
        command.insert("readConcern", doc! { "level": "snapshot", "atClusterTime": self.time });
        let (mut cursor, mut found) =
            (timely(self.link.run_cursor_command(command)).await?, Found::default());
        while find.wants_more_than(&found) && timely(cursor.advance()).await? {
            found.add(cursor.current())?;
        }
        Ok(found)
    }

    fn get_many<'a>(
        self: &'a Arc<Self>,
        space: Space,
        keys: &'a [Vec<u8>],
    ) -> BoxFuture<'a, Result<Vec<Option<Bytes>>>> {
        Box::pin(async move {
            match (space, keys) {
                (Space::Data, [key]) => {
                    Ok(vec![self.get_with_others(key.clone()).await.map_err(Error::failed)??])
                }
                _ => fetch(self, space, keys).await,
            }
        })
    }
}
