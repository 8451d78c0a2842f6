//! Where everything is kept in the store.
//!
//! ```text
//! space  key                                  value
//! Meta   section:u8 id                        JSON, see `Section`
//! Data   table-id item-key                    a record, see `record`
//! Data   index-id index-key item-key          an index entry, see `index`
//! Data   list-id partition                    a count of items, see `list`
//! Queue  table-id due:u64 item-key            empty
//! Log    stream-id shard:u8 sequence:u64      a change, see `stream`
//! Log    backup-id 0:u8 position:u64          a frame, see `backup`
//! ```
//!
//! Integers are big-endian. Everything draws its id from one counter, and an id
//! is never used twice, so whatever is dropped can be deleted at leisure.

use ebbdb_model::key::KeyRange;
use ebbdb_store::{Batch, Snapshot, Space};
use futures::TryStreamExt;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Error, Result, Timestamp};

/// The version of what is stored. It is raised, with a migration, by any change that an older ebbdb would misread.
pub const FORMAT_VERSION: u32 = 2;

const ID_BYTES: usize = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Id(pub u32);

impl Id {
    /// The root's place in its section, and the table of transaction tokens.
    pub const SYSTEM: Self = Self(0);

    pub fn prefix(self) -> [u8; ID_BYTES] {
        self.0.to_be_bytes()
    }

    pub fn range(self) -> KeyRange {
        KeyRange::prefixed(&self.prefix())
    }

    /// The beginning of a key, with room for the rest.
    pub fn start_key(self) -> Vec<u8> {
        let mut key = Vec::with_capacity(64);
        key.extend(self.prefix());
        key
    }
}

/// The table, index, list, stream or backup that a key outside `Meta` belongs to.
pub(crate) fn owner(key: &[u8]) -> Option<Id> {
    key.first_chunk().map(|id| Id(u32::from_be_bytes(*id)))
}

/// The item key within the key of a record.
pub(crate) fn item_key(record_key: &[u8]) -> &[u8] {
    &record_key[ID_BYTES..]
}

pub(crate) fn queue_key(record_key: &[u8], due: Timestamp) -> Vec<u8> {
    [&record_key[..ID_BYTES], &due.millis().to_be_bytes(), item_key(record_key)].concat()
}

pub(crate) fn queue_due(queue_key: &[u8]) -> Timestamp {
    let millis = queue_key.get(ID_BYTES..).and_then(<[u8]>::first_chunk);
    Timestamp::from_millis(millis.map_or(0, |millis| u64::from_be_bytes(*millis)))
}

pub(crate) fn queued_item_key(queue_key: &[u8]) -> &[u8] {
    queue_key.get(ID_BYTES + 8..).unwrap_or_default()
}

/// Every stream has a single shard so far.
pub(crate) fn log_key(stream: Id, sequence: u64) -> Vec<u8> {
    [&stream.prefix()[..], &[0], &sequence.to_be_bytes()].concat()
}

/// A kind of value in the `Meta` space, with the first byte of its keys.
pub(crate) trait Section: Serialize + DeserializeOwned {
    const TAG: u8;

    fn key(id: Id) -> Vec<u8> {
        [&[Self::TAG][..], &id.prefix()].concat()
    }

    fn save(&self, id: Id, batch: &mut Batch) {
        batch.put(Space::Meta, Self::key(id), serde_json::to_vec(self).expect("metadata is plain data"));
    }

    fn erase(id: Id, batch: &mut Batch) {
        batch.delete(Space::Meta, Self::key(id));
    }
}

fn parse<T: Section>(json: &[u8]) -> Result<T> {
    serde_json::from_slice(json)
        .map_err(|cause| Error::Damaged(format!("metadata '{}': {cause}", T::TAG as char)))
}

pub(crate) async fn load<T: Section>(snapshot: &dyn Snapshot, id: Id) -> Result<Option<T>> {
    snapshot.get(Space::Meta, &T::key(id)).await?.map(|json| parse(&json)).transpose()
}

pub(crate) async fn load_all<T: Section>(snapshot: &dyn Snapshot) -> Result<Vec<(Id, T)>> {
    let stored: Vec<_> = snapshot.scan(Space::Meta, &[T::TAG], &[T::TAG + 1], true).try_collect().await?;
    let id = |key: &[u8]| key.last_chunk().map(|id| Id(u32::from_be_bytes(*id))).unwrap_or_default();
    stored.iter().map(|(key, json)| Ok((id(key), parse(json)?))).collect()
}

/// What holds for the database as a whole.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Root {
    pub test_clock: bool,
    /// The trusted time of the latest commit. The clock never says less, even after a restart.
    pub time: Timestamp,
    pub last_id: Id,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_being_restored: bool,
    /// In a cluster, it counts the commits that concern every node.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub version: u64,
}

pub(crate) fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Section for Root {
    const TAG: u8 = b'r';
}
