//! Keys and values as documents.
//!
//! ```text
//! _id   the first letter of the space, then the key in hexadecimal: binary would sort by length
//! p     decides the shard
//! v     the value
//! n     counts writes, so that every write changes the document and can conflict
//! ```
//!
//! `Meta` has a collection of its own, which is not sharded. Keys of `Data` that share their first
//! eight bytes are on one shard, and all others are spread one by one.

use mongodb::bson::{Binary, Document, RawDocument, doc, spec::BinarySubtype};
use xxhash_rust::xxh3::xxh3_64;

use crate::{Bytes, Error, Result, Space};

pub(super) const META: &str = "ebbdb_meta";
pub(super) const ENTRIES: &str = "ebbdb_entries";
const KEPT_TOGETHER_BYTES: usize = 8;

pub(super) fn collection(space: Space) -> &'static str {
    if space == Space::Meta { META } else { ENTRIES }
}

fn id(space: Space, key: &[u8]) -> String {
    space.name()[..1].to_owned() + &hex::encode(key)
}

fn kept_together(space: Space, key: &[u8]) -> Option<&[u8]> {
    key.get(..KEPT_TOGETHER_BYTES).filter(|_| space == Space::Data)
}

fn place(space: Space, key: &[u8]) -> i64 {
    xxh3_64(kept_together(space, key).unwrap_or(key)) as i64
}

pub(super) fn any_of<'a>(keys: impl Iterator<Item = (Space, &'a [u8])>) -> Document {
    let (ids, places): (Vec<_>, Vec<_>) =
        keys.map(|(space, key)| (id(space, key), place(space, key))).unzip();
    doc! { "_id": { "$in": ids }, "p": { "$in": places } }
}

pub(super) fn within(space: Space, start: &[u8], end: &[u8]) -> Document {
    let mut filter = doc! { "_id": { "$gte": id(space, start), "$lt": id(space, end) } };
    if kept_together(space, start).is_some_and(|prefix| end.starts_with(prefix)) {
        filter.insert("p", place(space, start));
    }
    filter
}

/// A statement of an `update`. Without a value it leaves the one that is there.
pub(super) fn upsert(space: Space, key: &[u8], value: Option<&[u8]>) -> Document {
    let mut change = doc! { "$inc": { "n": 1_i64 } };
    if let Some(value) = value {
        change.insert("$set", doc! { "v": Binary { subtype: BinarySubtype::Generic, bytes: value.into() } });
    }
    doc! { "q": { "_id": id(space, key), "p": place(space, key) }, "u": change, "upsert": true }
}

pub(super) fn entry(document: &RawDocument) -> Result<(Bytes, Bytes)> {
    let key = document.get_str("_id").ok().and_then(|id| hex::decode(id.get(1..)?).ok());
    let entry = key.zip(document.get_binary("v").ok()).map(|(key, value)| (key.into(), value.bytes.into()));
    entry.ok_or_else(|| Error::Damaged { file: ENTRIES.into(), problem: "a document is not ebbdb's".into() })
}
