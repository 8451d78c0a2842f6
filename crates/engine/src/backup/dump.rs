//! Turns one snapshot into the frames of a backup, while writes go on.

use std::{collections::VecDeque, sync::Arc};

use ebbdb_model::{key::KeyRange, varint};
use ebbdb_store::{Snapshot, Space};
use futures::TryStreamExt;

use super::{Definition, Frame, Head, frame::Chain};
use crate::{
    AccessKey, FORMAT_VERSION, Result, Timestamp,
    catalog::{Catalog, Table},
    expiry::Expiry,
    layout::{self, Id, Root},
    read::View,
    record::Record,
};

/// A frame ends once this much has been read for it.
const FRAME_BYTES: usize = 256 << 10;

pub(crate) struct Dump {
    snapshot: Arc<dyn Snapshot>,
    pub taken_at: Timestamp,
    /// Every frame to come but those of records.
    outline: VecDeque<Frame>,
    /// What is left of the table whose definition came last, and the rules that say what is gone.
    rest: Option<(KeyRange, Expiry)>,
    chain: Chain,
}

impl Definition {
    pub fn of(table: &Table, catalog: &Catalog) -> Self {
        let stream = table.stream.and_then(|id| catalog.streams.get(&id));
        Self { table: table.clone(), stream_view_type: stream.map(|stream| stream.view_type.clone()) }
    }
}

impl Dump {
    /// The view must be at its settled time, so that what it hides is hidden for good.
    pub async fn new(view: &View, tables: &[&Arc<Table>], keys: Vec<AccessKey>) -> Result<Self> {
        let snapshot = view.snapshot().clone();
        let Root { test_clock, .. } = layout::load(&*snapshot, Id::SYSTEM).await?.unwrap_or_default();
        let taken_at = view.now.trusted;
        let head = Frame::Head(Head { format: FORMAT_VERSION, taken_at, test_clock, keys });
        let tables = tables.iter().map(|table| Frame::Table(Box::new(Definition::of(table, view.catalog()))));
        let outline = [head].into_iter().chain(tables).chain([Frame::End]).collect();
        Ok(Self { snapshot, taken_at, outline, rest: None, chain: Chain::default() })
    }

    /// The bytes of the next frame.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>> {
        let frame = match self.rest.take() {
            Some((range, expiry)) => Some(self.records(range, expiry).await?),
            None => self.outline.pop_front(),
        };
        if let Some(Frame::Table(definition)) = &frame {
            // What disabling TTL would still bring back is not gone.
            let lenient =
                definition.table.expiry.changed(self.taken_at.into(), |rules| rules.attribute = None);
            self.rest = Some((definition.table.id.range(), lenient));
        }
        Ok(frame.map(|frame| self.chain.write(&frame)))
    }

    async fn records(&mut self, range: KeyRange, expiry: Expiry) -> Result<Frame> {
        let mut entries = self.snapshot.scan(Space::Data, &range.start, &range.end, true);
        let (mut records, mut read) = (Vec::with_capacity(FRAME_BYTES + 4096), 0);
        while let Some((key, stored)) = entries.try_next().await? {
            if read >= FRAME_BYTES {
                self.rest = Some((KeyRange { start: key.to_vec(), ..range }, expiry));
                break;
            }
            read += stored.len();
            if !expiry.fate(&Record::decode(&stored)?).is_hidden(self.taken_at) {
                varint::put_bytes(&mut records, &stored);
            }
        }
        Ok(Frame::Records(records))
    }
}
