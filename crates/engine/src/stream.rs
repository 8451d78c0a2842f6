//! Streams and the changes in them.
//!
//! ```text
//! change = kind:u8 time wall-time keys old-image new-image
//! ```
//!
//! Each of the three items has its length before it, and an image that is left out is empty.

use std::time::Duration;

use ebbdb_model::{Item, key::KeySchema, varint};
use ebbdb_store::Bytes;
use serde::{Deserialize, Serialize};

use crate::{
    Error, Result, Timestamp,
    api::StreamViewType,
    layout::{Id, Section},
};

pub(crate) const RETENTION: Duration = Duration::from_secs(24 * 3600);

/// A stream stays readable for a day after it is switched off or its table is deleted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Stream {
    pub id: Id,
    pub table_name: String,
    pub key: KeySchema,
    pub view_type: StreamViewType,
    /// On the wall clock, and different for every stream of a table name.
    pub created_at: Timestamp,
}

impl Section for Stream {
    const TAG: u8 = b's';
}

impl Stream {
    pub fn label(&self) -> String {
        self.created_at.to_string().trim_end_matches('Z').into()
    }
}

/// The changes that a shard holds are numbered from `first` up to but not including `next`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Shard {
    pub first: u64,
    pub next: u64,
    /// No change that it holds was written before this wall time.
    pub oldest: Timestamp,
    pub closed_at: Option<Timestamp>,
}

impl Section for Shard {
    const TAG: u8 = b'h';
}

impl Shard {
    /// When, on the wall clock, there is something to trim or the stream itself is to go.
    pub fn trim_at(&self) -> Timestamp {
        let since = if self.first < self.next { Some(self.oldest) } else { self.closed_at };
        since.map_or(Timestamp::NEVER, |since| (since + RETENTION).next())
    }
}

/// The discriminants are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    Insert = 0,
    Modify = 1,
    Remove = 2,
    /// A removal by the database, because the item expired or was evicted.
    Expire = 3,
}

#[derive(Clone, Debug)]
pub struct Change {
    pub kind: ChangeKind,
    /// On the database's clock.
    pub time: Timestamp,
    pub(crate) wall_time: Timestamp,
    pub keys: Item,
    pub old_image: Option<Item>,
    pub new_image: Option<Item>,
}

impl Change {
    fn items(&self) -> [Option<&Item>; 3] {
        [Some(&self.keys), self.old_image.as_ref(), self.new_image.as_ref()]
    }

    pub fn size(&self) -> usize {
        self.items().into_iter().flatten().map(Item::size).sum()
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        let items = self.items().map(|item| item.map_or(&[][..], Item::encoded));
        let mut out = Vec::with_capacity(32 + items.iter().map(|item| item.len()).sum::<usize>());
        out.push(self.kind as u8);
        self.time.put(&mut out);
        self.wall_time.put(&mut out);
        items.into_iter().for_each(|item| varint::put_bytes(&mut out, item));
        out
    }

    pub(crate) fn decode(stored: &Bytes) -> Result<Self> {
        Self::parse(stored).ok_or_else(|| Error::Damaged("a stream record cannot be read".into()))
    }

    fn parse(stored: &Bytes) -> Option<Self> {
        use ChangeKind::{Expire, Insert, Modify, Remove};
        let input = &mut &stored[..];
        let kind = *[Insert, Modify, Remove, Expire].get(usize::from(*input.split_off_first()?))?;
        let (time, wall_time) = (Timestamp::take(input)?, Timestamp::take(input)?);
        let mut image = || {
            let length = varint::take_bytes(input)?.len();
            let end = stored.len() - input.len();
            Some((length > 0).then(|| Item::from_encoded(stored.slice(end - length..end))))
        };
        Some(Self { kind, time, wall_time, keys: image()??, old_image: image()?, new_image: image()? })
    }
}
