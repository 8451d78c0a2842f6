//! Secondary indexes and their entries.
//!
//! ```text
//! entry = generation bound size item
//! ```
//!
//! The item is what the index projects. Before it stands the record's [`Guarantee`], so that most
//! entries can be judged without fetching the record.

use ebbdb_model::{Item, key::KeySchema, varint};
use ebbdb_store::Bytes;
use serde::{Deserialize, Serialize};

use crate::{
    Error, Result,
    api::{IndexProjection, ProjectionType, Throughput},
    layout::{self, Id},
    record::{Guarantee, Record, item_in, take_size},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Index {
    pub id: Id,
    pub name: String,
    pub global: bool,
    pub key: KeySchema,
    pub projection: IndexProjection,
    pub throughput: Throughput,
    /// Until the backfill ends, the index cannot be read.
    pub backfilling: bool,
}

#[derive(PartialEq, Eq)]
pub(crate) struct Entry {
    pub guarantee: Guarantee,
    pub size: usize,
    pub item: Item,
}

impl Index {
    pub fn projects_all(&self) -> bool {
        self.projection.projection_type == Some(ProjectionType::All)
    }

    pub fn projects(&self, name: &[u8], table_key: &KeySchema) -> bool {
        self.projects_all()
            || self.key.contains(name)
            || table_key.contains(name)
            || self.projection.non_key_attributes.iter().flatten().any(|included| included.as_bytes() == name)
    }

    /// Where the item under `record_key` stands in this index, if it has a valid key for it.
    pub fn entry_key(&self, record_key: &[u8], item: &Item) -> Option<Vec<u8>> {
        let mut key = self.id.start_key();
        self.key.encode(item, &mut key).ok()?;
        key.extend_from_slice(layout::item_key(record_key));
        Some(key)
    }

    pub fn entry(
        &self,
        record_key: &[u8],
        record: &Record,
        table_key: &KeySchema,
    ) -> Option<(Vec<u8>, Entry)> {
        let key = self.entry_key(record_key, &record.item)?;
        let (size, item) = if self.projects_all() {
            (record.size, record.item.clone())
        } else {
            let item = record.item.retain(|name| self.projects(name, table_key));
            (item.size(), item)
        };
        Some((key, Entry { guarantee: record.filing.guarantee, size, item }))
    }
}

impl Entry {
    pub fn encode(&self) -> Bytes {
        let mut header = Vec::with_capacity(24);
        self.guarantee.put(&mut header);
        varint::put(&mut header, self.size as u64);
        Bytes::fused(&header, self.item.encoded())
    }

    pub fn decode(stored: &Bytes) -> Result<Self> {
        let input = &mut &stored[..];
        let header = Guarantee::take(input).zip(take_size(input));
        let (guarantee, size) =
            header.ok_or_else(|| Error::Damaged("an index entry cannot be read".into()))?;
        Ok(Self { guarantee, size, item: item_in(stored, input) })
    }
}
