//! Key schemas, and keys as bytes that sort in DynamoDB's order.
//!
//! ```text
//! key  = hash:u32 partition-part+ sort-part*
//! part = a string or binary with 00 written as 00 ff, then 00 00 | a number's ordered form
//! ```
//!
//! The hash is of the partition parts. It spreads partitions evenly, which makes a segment of a
//! parallel scan one contiguous range. No part is a prefix of another, so a partition is one too.

mod condition;
mod range;

pub use condition::{KeyCondition, KeyTest};
pub use range::KeyRange;
use serde::{Deserialize, Serialize};

use crate::{Invalid, Item, Kind, Result, ValueRef};

const MAX_PARTITION_BYTES: usize = 2048;
const MAX_SORT_BYTES: usize = 1024;
const HASH_BYTES: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyAttribute {
    pub name: String,
    pub kind: Kind,
}

/// A table has one partition attribute and at most one sort attribute. A global index may have
/// several of each.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeySchema {
    pub partition: Vec<KeyAttribute>,
    pub sort: Vec<KeyAttribute>,
}

/// Why an item has no key under a schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyFault<'a> {
    Missing(&'a KeyAttribute),
    WrongKind(&'a KeyAttribute, Kind),
    Empty(&'a KeyAttribute),
    PartitionTooLong,
    SortTooLong,
}

impl KeySchema {
    pub fn attributes(&self) -> impl Iterator<Item = &KeyAttribute> {
        self.partition.iter().chain(&self.sort)
    }

    pub fn contains(&self, name: &[u8]) -> bool {
        self.attributes().any(|attribute| attribute.name.as_bytes() == name)
    }

    /// The key attributes of `item`.
    pub fn extract(&self, item: &Item) -> Item {
        item.retain(|name| self.contains(name))
    }

    /// Appends the key of `item`, which may have other attributes too.
    pub fn encode<'s>(&'s self, item: &Item, out: &mut Vec<u8>) -> Result<(), KeyFault<'s>> {
        let value =
            |attribute: &'s KeyAttribute| item.get(&attribute.name).ok_or(KeyFault::Missing(attribute));
        put_partition(self.partition.iter().map(|attribute| Ok((attribute, value(attribute)?))), out)?;
        self.sort.iter().try_for_each(|attribute| put_sort_part(attribute, value(attribute)?, out))
    }

    /// What is wrong with each attribute that `item` has, whether or not it has them all.
    pub fn faults<'a>(&'a self, item: &'a Item) -> impl Iterator<Item = (&'a KeyAttribute, KeyFault<'a>)> {
        self.attributes().enumerate().filter_map(|(position, attribute)| {
            let fault = attribute.check(item.get(&attribute.name)?, position < self.partition.len());
            Some((attribute, fault.err()?))
        })
    }

    /// What would be wrong with `value` as the attribute `name`, if that is part of the key.
    pub fn fault_of(&self, name: &str, value: ValueRef) -> Option<KeyFault<'_>> {
        let (position, attribute) =
            self.attributes().enumerate().find(|(_, attribute)| attribute.name == name)?;
        attribute.check(value, position < self.partition.len()).err()
    }

    pub fn is_multi_attribute(&self) -> bool {
        self.partition.len() > 1 || self.sort.len() > 1
    }
}

impl KeyAttribute {
    fn check(&self, value: ValueRef, in_partition: bool) -> Result<(), KeyFault<'_>> {
        match value.payload.len() {
            _ if value.kind != self.kind => Err(KeyFault::WrongKind(self, value.kind)),
            0 => Err(KeyFault::Empty(self)),
            length if in_partition && length > MAX_PARTITION_BYTES => Err(KeyFault::PartitionTooLong),
            length if !in_partition && length > MAX_SORT_BYTES => Err(KeyFault::SortTooLong),
            _ => Ok(()),
        }
    }

    /// DynamoDB's word for an empty value of this attribute.
    pub fn empty_noun(&self) -> &'static str {
        if self.kind == Kind::B { "binary" } else { "string" }
    }
}

fn put_partition<'s, 'v>(
    parts: impl Iterator<Item = Result<(&'s KeyAttribute, ValueRef<'v>), KeyFault<'s>>>,
    out: &mut Vec<u8>,
) -> Result<(), KeyFault<'s>> {
    out.extend([0; HASH_BYTES]);
    let start = out.len();
    for part in parts {
        let (attribute, value) = part?;
        attribute.check(value, true)?;
        put_part(value, out);
    }
    let hash = xxhash_rust::xxh3::xxh3_64(&out[start..]) as u32;
    out[start - HASH_BYTES..start].copy_from_slice(&hash.to_be_bytes());
    Ok(())
}

fn put_sort_part<'s>(
    attribute: &'s KeyAttribute,
    value: ValueRef,
    out: &mut Vec<u8>,
) -> Result<(), KeyFault<'s>> {
    attribute.check(value, false)?;
    put_part(value, out);
    Ok(())
}

const TERMINATOR: [u8; 2] = [0, 0];

fn put_part(value: ValueRef, out: &mut Vec<u8>) {
    if let Some(number) = value.as_number() {
        return number.write_ordered(out);
    }
    for run in value.payload.split_inclusive(|&byte| byte == 0) {
        out.extend_from_slice(run);
        if run.ends_with(&[0]) {
            out.push(0xff);
        }
    }
    out.extend(TERMINATOR);
}

impl From<KeyFault<'_>> for Invalid {
    fn from(fault: KeyFault) -> Self {
        match fault {
            KeyFault::Missing(key) => {
                Self::parameter(format_args!("Missing the key {} in the item", key.name))
            }
            KeyFault::WrongKind(key, actual) => Self::parameter(format_args!(
                "Type mismatch for key {} expected: {} actual: {actual}",
                key.name, key.kind
            )),
            KeyFault::Empty(key) => Self(format!(
                "One or more parameter values are not valid. The AttributeValue for a key attribute cannot \
                 contain an empty {} value. Key: {}",
                key.empty_noun(),
                key.name
            )),
            // The missing space is DynamoDB's.
            KeyFault::PartitionTooLong => Self::parameter(format_args!(
                "Size of hashkey has exceeded the maximum size limit of{MAX_PARTITION_BYTES} bytes"
            )),
            KeyFault::SortTooLong => Self::parameter(format_args!(
                "Aggregated size of all range keys has exceeded the size limit of {MAX_SORT_BYTES} bytes"
            )),
        }
    }
}
