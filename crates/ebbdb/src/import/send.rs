//! Rows to the server, in parallel batches.
//!
//! All rows with one key go down the same lane, and a lane has one request out at a time. So of
//! two such rows the later is written later.

use std::{
    mem,
    sync::mpsc::{Receiver, SyncSender, sync_channel},
    thread::{Scope, ScopedJoinHandle},
};

use anyhow::{Context, Result};
use ebbdb_model::{Invalid, Item, json};
use xxhash_rust::xxh3::xxh3_64;

use super::{Place, Report};
use crate::{
    client::{Client, Refusal},
    transfer::Table,
};

/// The server syncs once for all the batches that are waiting, so many lanes share few syncs.
const LANES: usize = 16;
const BATCH_ROWS: usize = 25;
/// Keeps memory level when items are large, and a request far below the server's limit.
const BATCH_BYTES: usize = 256 << 10;
const QUEUED_BATCHES: usize = 4;
/// The answers that blame a row, and not the server or the caller.
const ROW_FAULTS: [&str; 2] = ["ValidationException", "ItemCollectionSizeLimitExceededException"];

pub struct Row {
    pub place: Place,
    pub item: Item,
    key_hash: u64,
}

pub struct Sender<'scope> {
    table: &'scope Table,
    lanes: Vec<Lane<'scope>>,
    key: Vec<u8>,
}

struct Lane<'scope> {
    filling: Vec<Row>,
    batches: SyncSender<Vec<Row>>,
    thread: ScopedJoinHandle<'scope, Result<()>>,
}

impl<'scope> Sender<'scope> {
    pub fn start(
        scope: &'scope Scope<'scope, '_>,
        client: &'scope Client,
        table: &'scope Table,
        report: &'scope Report,
    ) -> Self {
        let lane = |_| {
            let (batches, queue) = sync_channel(QUEUED_BATCHES);
            let thread = scope.spawn(move || Writer { client, table, report }.run(queue));
            Lane { filling: Vec::new(), batches, thread }
        };
        Self { table, lanes: (0..LANES).map(lane).collect(), key: Vec::new() }
    }

    /// Fails if the item has no proper key.
    pub fn prepare(&mut self, place: Place, item: Item) -> Result<Row> {
        self.key.clear();
        self.table.key.encode(&item, &mut self.key).map_err(Invalid::from)?;
        Ok(Row { place, item, key_hash: xxh3_64(&self.key) })
    }

    /// Waits if the row's lane is behind. Fails if it has given up, and [`Self::finish`] says why.
    pub fn send(&mut self, row: Row) -> Result<()> {
        // What a capped list evicts depends on the order of all the writes to its partition.
        let route = match row.item.get(&self.table.key.partition[0].name) {
            Some(partition) if self.table.is_capped => xxh3_64(format!("{partition:?}").as_bytes()),
            _ => row.key_hash,
        };
        let lane = &mut self.lanes[route as usize % LANES];
        let bytes: usize = lane.filling.iter().map(|row| row.item.encoded().len()).sum();
        let repeats_key = lane.filling.iter().any(|earlier| earlier.key_hash == row.key_hash);
        if lane.filling.len() == BATCH_ROWS || bytes >= BATCH_BYTES || repeats_key {
            let batch = mem::replace(&mut lane.filling, Vec::with_capacity(BATCH_ROWS));
            lane.batches.send(batch).ok().context("a request has failed")?;
        }
        lane.filling.push(row);
        Ok(())
    }

    /// Returns when every row has been written or refused, or its lane has given up.
    pub fn finish(self) -> Result<()> {
        let close = |Lane { filling, batches, thread }| {
            if !Vec::is_empty(&filling) {
                // If the lane has gone, its thread has the reason.
                SyncSender::send(&batches, filling).ok();
            }
            thread
        };
        let threads: Vec<ScopedJoinHandle<_>> = self.lanes.into_iter().map(close).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("a lane does not panic"))
    }
}

struct Writer<'a> {
    client: &'a Client,
    table: &'a Table,
    report: &'a Report<'a>,
}

impl Writer<'_> {
    fn run(&self, queue: Receiver<Vec<Row>>) -> Result<()> {
        queue.into_iter().try_for_each(|batch| self.write(&batch))
    }

    fn write(&self, rows: &[Row]) -> Result<()> {
        match (self.client.call_patiently("BatchWriteItem", &self.request(rows)), rows) {
            (Ok(_), _) => self.report.imported(rows),
            (Err(error), _) if !ROW_FAULTS.iter().any(|fault| Refusal::is(&error, fault)) => {
                return Err(error);
            }
            (Err(error), [row]) => self.report.bad_row(row.place, &error),
            // A batch is refused whole and without saying for which row, so each goes again alone.
            (Err(_), _) => rows.chunks(1).try_for_each(|row| self.write(row))?,
        }
        Ok(())
    }

    fn request(&self, rows: &[Row]) -> Vec<u8> {
        let mut body = b"{\"RequestItems\":{".to_vec();
        json::write_string(self.table.name.as_bytes(), &mut body);
        body.extend_from_slice(b":[");
        for row in rows {
            body.extend_from_slice(b"{\"PutRequest\":{\"Item\":");
            json::write_item(&row.item, &mut body);
            body.extend_from_slice(b"}},");
        }
        body.pop();
        body.extend_from_slice(b"]}}");
        body
    }
}
