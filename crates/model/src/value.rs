//! Attribute values and their encoding.
//!
//! ```text
//! value   = kind:u8 length:varint payload
//! payload = the bytes themselves                S, B, N (its canonical spelling), BOOL, NULL
//!         | (length:varint bytes)*              SS, BS, NS, in ascending order
//!         | value*                              L
//!         | (length:varint name value)*         M, in ascending order of name
//! ```
//!
//! A value has exactly one encoding, so equal values are equal bytes. Reading never panics:
//! iteration ends where the bytes stop making sense.

use std::{cmp::Ordering, fmt, iter::from_fn};

use byteview::ByteView;
use serde::{Deserialize, Serialize};

use crate::{Item, Number, Result, number, varint};

/// The type of a value, by DynamoDB's name for it. The discriminants are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Kind {
    S = 0,
    N = 1,
    B = 2,
    Bool = 3,
    Null = 4,
    SS = 5,
    NS = 6,
    BS = 7,
    L = 8,
    M = 9,
}

impl Kind {
    const ALL: [Self; 10] =
        [Self::S, Self::N, Self::B, Self::Bool, Self::Null, Self::SS, Self::NS, Self::BS, Self::L, Self::M];

    pub fn name(self) -> &'static str {
        ["S", "N", "B", "BOOL", "NULL", "SS", "NS", "BS", "L", "M"][self as usize]
    }

    pub fn from_name(name: &[u8]) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name().as_bytes() == name)
    }

    /// Whether values of this kind have an order, and so can be keys.
    pub fn is_ordered(self) -> bool {
        matches!(self, Self::S | Self::N | Self::B)
    }

    /// For a set, the kind of its members.
    pub fn member(self) -> Option<Self> {
        match self {
            Self::SS => Some(Self::S),
            Self::NS => Some(Self::N),
            Self::BS => Some(Self::B),
            _ => None,
        }
    }

    /// The order of two payloads of this kind.
    pub(crate) fn order(self, a: &[u8], b: &[u8]) -> Ordering {
        if self == Self::N { Number(a).cmp(&Number(b)) } else { a.cmp(b) }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A value borrowed from an item or from a [`Value`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ValueRef<'a> {
    pub(crate) kind: Kind,
    pub(crate) payload: &'a [u8],
}

impl<'a> ValueRef<'a> {
    #[inline]
    pub(crate) fn take(input: &mut &'a [u8]) -> Option<Self> {
        let kind = *Kind::ALL.get(usize::from(*input.split_off_first()?))?;
        Some(Self { kind, payload: varint::take_bytes(input)? })
    }

    #[inline]
    pub(crate) fn put(self, out: &mut Vec<u8>) {
        out.push(self.kind as u8);
        varint::put_bytes(out, self.payload);
    }

    #[inline]
    pub(crate) fn put_field(self, name: &[u8], out: &mut Vec<u8>) {
        varint::put_bytes(out, name);
        self.put(out);
    }

    pub fn kind(self) -> Kind {
        self.kind
    }

    #[inline]
    fn payload_if(self, kind: Kind) -> Option<&'a [u8]> {
        (self.kind == kind).then_some(self.payload)
    }

    pub fn as_str(self) -> Option<&'a str> {
        str::from_utf8(self.payload_if(Kind::S)?).ok()
    }

    #[inline]
    pub fn as_number(self) -> Option<Number<'a>> {
        self.payload_if(Kind::N).map(Number)
    }

    pub fn as_binary(self) -> Option<&'a [u8]> {
        self.payload_if(Kind::B)
    }

    pub fn as_bool(self) -> Option<bool> {
        self.payload_if(Kind::Bool).map(|payload| payload == [1])
    }

    /// The elements of a list; nothing for any other kind.
    pub fn elements(self) -> impl Iterator<Item = ValueRef<'a>> {
        let mut rest = self.payload_if(Kind::L).unwrap_or_default();
        from_fn(move || Self::take(&mut rest))
    }

    /// The members of a set in ascending order; nothing for any other kind.
    pub fn members(self) -> impl Iterator<Item = ValueRef<'a>> {
        let mut rest = self.payload;
        from_fn(move || Some(Self { kind: self.kind.member()?, payload: varint::take_bytes(&mut rest)? }))
    }

    /// The fields of a map in ascending order of their UTF-8 names; nothing for any other kind.
    #[inline]
    pub fn fields(self) -> impl Iterator<Item = (&'a [u8], ValueRef<'a>)> {
        let mut rest = self.payload_if(Kind::M).unwrap_or_default();
        from_fn(move || Some((varint::take_bytes(&mut rest)?, Self::take(&mut rest)?)))
    }

    #[inline]
    pub fn field(self, name: &str) -> Option<ValueRef<'a>> {
        self.fields().find(|(candidate, _)| *candidate == name.as_bytes()).map(|(_, value)| value)
    }

    /// The order of two values, if they are of one kind and it has an order.
    pub fn compare(self, other: ValueRef) -> Option<Ordering> {
        (self.kind == other.kind && self.kind.is_ordered())
            .then(|| self.kind.order(self.payload, other.payload))
    }

    /// The bytes that DynamoDB counts towards its limits and capacity units.
    pub fn size(self) -> usize {
        match self.kind {
            Kind::S | Kind::B => self.payload.len(),
            Kind::N => Number(self.payload).size(),
            Kind::Bool | Kind::Null => 1,
            Kind::SS | Kind::NS | Kind::BS => self.members().map(Self::size).sum(),
            Kind::L => 3 + self.elements().map(|element| 1 + element.size()).sum::<usize>(),
            Kind::M => 3 + self.fields().map(|(name, value)| 1 + name.len() + value.size()).sum::<usize>(),
        }
    }

    /// How many lists and maps lie around the innermost value.
    pub(crate) fn depth(self) -> usize {
        match self.kind {
            Kind::L => self.elements().map(|element| 1 + element.depth()).max().unwrap_or(0),
            Kind::M => self.fields().map(|(_, value)| 1 + value.depth()).max().unwrap_or(0),
            _ => 0,
        }
    }

    pub fn to_value(self) -> Value {
        Value::new(self.kind, self.payload)
    }
}

/// An owned value. Clones share their bytes.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Value {
    kind: Kind,
    payload: ByteView,
}

impl Value {
    pub(crate) fn new(kind: Kind, payload: &[u8]) -> Self {
        Self { kind, payload: payload.into() }
    }

    pub fn null() -> Self {
        Self::new(Kind::Null, &[])
    }

    pub fn binary(bytes: &[u8]) -> Self {
        Self::new(Kind::B, bytes)
    }

    /// A number from any spelling that DynamoDB accepts, such as `1.5E2`.
    pub fn number(text: &str) -> Result<Self> {
        let mut payload = Vec::new();
        number::canonicalize(text, &mut payload)?;
        Ok(Self::new(Kind::N, &payload))
    }

    pub fn list<'a>(elements: impl IntoIterator<Item = ValueRef<'a>>) -> Self {
        let mut payload = Vec::new();
        elements.into_iter().for_each(|element| element.put(&mut payload));
        Self::new(Kind::L, &payload)
    }

    /// The set of `members`, or `None` if there are none or they are not of one ordered kind.
    pub fn set<'a>(members: impl IntoIterator<Item = ValueRef<'a>>) -> Option<Self> {
        let mut members: Vec<_> = members.into_iter().collect();
        let member = members.first()?.kind;
        let kind = Kind::ALL.into_iter().find(|kind| kind.member() == Some(member))?;
        if members.iter().any(|other| other.kind != member) {
            return None;
        }
        members.sort_by(|a, b| member.order(a.payload, b.payload));
        members.dedup();
        let mut payload = Vec::new();
        members.iter().for_each(|member| varint::put_bytes(&mut payload, member.payload));
        Some(Self::new(kind, &payload))
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    #[inline]
    pub fn view(&self) -> ValueRef<'_> {
        ValueRef { kind: self.kind, payload: &self.payload }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::new(Kind::S, text.as_bytes())
    }
}

impl From<i64> for Value {
    fn from(integer: i64) -> Self {
        Self::new(Kind::N, smol_str::ToSmolStr::to_smolstr(&integer).as_bytes())
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::new(Kind::Bool, &[u8::from(flag)])
    }
}

impl From<Item> for Value {
    fn from(map: Item) -> Self {
        Self { kind: Kind::M, payload: map.into_encoded() }
    }
}
