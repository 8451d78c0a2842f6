//! An item: a map of attributes, in the encoding of [`crate::value`].

use byteview::ByteView;

use crate::{Invalid, Kind, Result, Value, ValueRef, refuse};

pub const MAX_ITEM_BYTES: usize = 400 * 1024;
const MAX_NAME_BYTES: usize = 65_535;
/// Levels of nesting, of which the item itself is the first.
pub(crate) const MAX_DEPTH: usize = 32;

pub(crate) fn too_deep() -> Invalid {
    Invalid::new(
        "Nesting Levels have exceeded supported limits: \
         Attributes in the item have nested levels beyond supported limit",
    )
}

pub(crate) fn check_name(name: &[u8]) -> Result<()> {
    if name.is_empty() {
        refuse!("Empty attribute name");
    }
    if name.len() > MAX_NAME_BYTES {
        refuse!(parameter: "Attribute name is too large, must be less than {} bytes", MAX_NAME_BYTES + 1);
    }
    Ok(())
}

/// Attributes by name. Clones share their bytes.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Item(ByteView);

impl Item {
    /// Takes back what [`Item::encoded`] gave, without copying it.
    pub fn from_encoded(bytes: ByteView) -> Self {
        Self(bytes)
    }

    pub fn encoded(&self) -> &[u8] {
        &self.0
    }

    pub(crate) fn into_encoded(self) -> ByteView {
        self.0
    }

    /// Builds an item from attributes in any order. Of two with one name, the later is kept.
    pub fn from_attributes<'a>(attributes: impl IntoIterator<Item = (&'a [u8], ValueRef<'a>)>) -> Self {
        let mut out = Vec::new();
        put_sorted(attributes, &mut out);
        Self(out.into())
    }

    #[inline]
    pub fn view(&self) -> ValueRef<'_> {
        ValueRef { kind: Kind::M, payload: &self.0 }
    }

    #[inline]
    pub fn get(&self, name: &str) -> Option<ValueRef<'_>> {
        self.view().field(name)
    }

    /// The attributes in ascending order of their UTF-8 names.
    #[inline]
    pub fn attributes(&self) -> impl Iterator<Item = (&[u8], ValueRef<'_>)> {
        self.view().fields()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The bytes that DynamoDB counts towards its limits and capacity units.
    pub fn size(&self) -> usize {
        self.attributes().map(|(name, value)| name.len() + value.size()).sum()
    }

    /// Only the attributes whose names `keep` accepts.
    pub fn retain(&self, mut keep: impl FnMut(&[u8]) -> bool) -> Self {
        let mut out = Vec::with_capacity(self.0.len());
        for (name, value) in self.attributes().filter(|(name, _)| keep(name)) {
            value.put_field(name, &mut out);
        }
        Self(out.into())
    }

    /// This item with the attributes of `other` laid over it.
    pub fn merged(&self, other: &Item) -> Self {
        Self::from_attributes(self.attributes().chain(other.attributes()))
    }

    /// Checks what the JSON reader checks, for an item that was put together in another way.
    pub fn check_shape(&self) -> Result<()> {
        self.attributes().try_for_each(|(name, _)| check_name(name))?;
        if self.view().depth() > MAX_DEPTH { Err(too_deep()) } else { Ok(()) }
    }
}

/// Appends the payload of a map with these fields.
pub(crate) fn put_sorted<'a>(fields: impl IntoIterator<Item = (&'a [u8], ValueRef<'a>)>, out: &mut Vec<u8>) {
    let mut fields: smallvec::SmallVec<[_; 16]> = fields.into_iter().collect();
    fields.sort_by_key(|(name, _)| *name);
    for same_name in fields.chunk_by(|a, b| a.0 == b.0) {
        let (name, value) = same_name[same_name.len() - 1];
        value.put_field(name, out);
    }
}

impl<N: AsRef<str>> FromIterator<(N, Value)> for Item {
    fn from_iter<I: IntoIterator<Item = (N, Value)>>(attributes: I) -> Self {
        let owned: Vec<_> = attributes.into_iter().collect();
        Self::from_attributes(owned.iter().map(|(name, value)| (name.as_ref().as_bytes(), value.view())))
    }
}

impl<const COUNT: usize> From<[(&str, Value); COUNT]> for Item {
    fn from(attributes: [(&str, Value); COUNT]) -> Self {
        attributes.into_iter().collect()
    }
}
