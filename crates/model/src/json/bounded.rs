//! Reads a request's lists and maps within a budget of memory.
//!
//! A member as short as `{}` can take hundreds of bytes once it is read, and collections nest, so
//! no limit on one of them bounds the request. Items are not counted: they have a compact encoding.

use std::{cell::Cell, collections::BTreeMap, fmt};

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::refusal;
use crate::{Name, Value};

/// A hundred statements full of `?` need 26 MB of this.
const BUDGET_BYTES: usize = 32 << 20;
const MAX_LIST_MEMBERS: usize = 65_536;
const MAX_UNTYPED_BYTES: usize = 64 << 10;
/// How many members a `Vec` and a `BTreeMap` make room for at first.
const FIRST_LIST_SLOTS: usize = 4;
const FIRST_MAP_SLOTS: usize = 11;
/// Either may be half empty.
const SLOTS_PER_MEMBER: usize = 2;

thread_local! {
    /// What the request being read may still take. Serde's derives have no way to pass it down.
    static BYTES_LEFT: Cell<Option<usize>> = const { Cell::new(None) };
}

pub(super) fn within_budget<T>(read: impl FnOnce() -> T) -> T {
    let outer = BYTES_LEFT.replace(Some(BUDGET_BYTES));
    let result = read();
    BYTES_LEFT.set(outer);
    result
}

fn make_room_for<T, E: Error>(slots: usize) -> Result<(), E> {
    let Some(left) = BYTES_LEFT.get() else { return Ok(()) };
    let left = left.checked_sub(slots * size_of::<T>());
    BYTES_LEFT.set(Some(left.ok_or_else(|| refusal("The request's lists and maps have too many members"))?));
    Ok(())
}

/// A parameter, or the value of a map that is one. The default suits any but a collection.
pub trait Bounded<'de>: Deserialize<'de> {
    fn read<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        Self::deserialize(json)
    }
}

/// For serde's `deserialize_with`.
pub fn bounded<'de, D: Deserializer<'de>, T: Bounded<'de>>(json: D) -> Result<Option<T>, D::Error> {
    Ok(Option::<Within<T>>::deserialize(json)?.map(|within| within.0))
}

struct Within<T>(T);

impl<'de, T: Bounded<'de>> Deserialize<'de> for Within<T> {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        T::read(json).map(Self)
    }
}

impl Bounded<'_> for Name {}
impl Bounded<'_> for Value {}

impl<'de, T: Deserialize<'de>> Bounded<'de> for Box<T> {
    fn read<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        make_room_for::<T, _>(1)?;
        Self::deserialize(json)
    }
}

/// Untyped JSON is built by serde_json alone, so it is measured first.
impl<'de> Bounded<'de> for serde_json::Map<String, serde_json::Value> {
    fn read<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        let text = Box::<RawValue>::deserialize(json)?;
        if text.get().len() > MAX_UNTYPED_BYTES {
            return Err(refusal(format_args!(
                "A parameter of settings is longer than {MAX_UNTYPED_BYTES} bytes"
            )));
        }
        serde_json::from_str(text.get()).map_err(D::Error::custom)
    }
}

impl<'de, T: Deserialize<'de>> Bounded<'de> for Vec<T> {
    fn read<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        make_room_for::<T, _>(FIRST_LIST_SLOTS)?;
        json.deserialize_seq(Within(Self::new()))
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Within<Vec<T>> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut members: A) -> Result<Self::Value, A::Error> {
        while let Some(member) = members.next_element()? {
            if self.0.len() == MAX_LIST_MEMBERS {
                return Err(refusal(format_args!(
                    "A list parameter has more than {MAX_LIST_MEMBERS} members"
                )));
            }
            make_room_for::<T, _>(SLOTS_PER_MEMBER)?;
            self.0.push(member);
        }
        Ok(self.0)
    }
}

impl<'de, K: Deserialize<'de> + Ord, V: Bounded<'de>> Bounded<'de> for BTreeMap<K, V> {
    fn read<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        make_room_for::<(K, V), _>(FIRST_MAP_SLOTS)?;
        json.deserialize_map(Within(Self::new()))
    }
}

impl<'de, K: Deserialize<'de> + Ord, V: Bounded<'de>> Visitor<'de> for Within<BTreeMap<K, V>> {
    type Value = BTreeMap<K, V>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<Self::Value, A::Error> {
        while let Some((key, Within(value))) = members.next_entry()? {
            make_room_for::<(K, V), _>(SLOTS_PER_MEMBER)?;
            self.0.insert(key, value);
        }
        Ok(self.0)
    }
}
