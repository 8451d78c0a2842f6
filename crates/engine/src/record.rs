//! A stored item, behind the header from which its deadline is worked out.
//!
//! ```text
//! record = flags:u8 modified_at written_in size filing [own] [sealed] item
//! filing = generation bound due
//! flags  = bit 0: `own` follows; bits 1-2: the rule of `sealed`, or 0 if it does not follow
//! ```
//!
//! The numbers are varints. The item runs to the end, in the model's encoding.

use ebbdb_model::{Item, MAX_ITEM_BYTES, varint};
use ebbdb_store::Bytes;

use crate::{
    Error, Result, Timestamp,
    expiry::{Deadline, Generation, Rule},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Record {
    pub item: Item,
    /// As DynamoDB counts it.
    pub size: usize,
    pub modified_at: Timestamp,
    /// The table's rules at the last put or update. Earlier ones never applied to this record.
    pub written_in: Generation,
    /// The item's own deadline. A pinned item has `Timestamp::NEVER`.
    pub own: Option<Timestamp>,
    /// Set when a rule that has since been replaced had already expired the item.
    pub sealed: Option<Deadline>,
    pub filing: Filing,
}

/// What the queue and the indexes were last told. Both times may be early, but never late, so a
/// renewal need not touch either.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Filing {
    pub guarantee: Guarantee,
    /// Where the item sits in the queue; `Timestamp::NEVER` if it is not there.
    pub due: Timestamp,
}

/// The item is readable up to `bound`, unless the rules became stricter after `generation`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Guarantee {
    pub generation: Generation,
    pub bound: Timestamp,
}

impl Filing {
    pub const NONE: Self =
        Self { guarantee: Guarantee { generation: 0, bound: Timestamp::NEVER }, due: Timestamp::NEVER };
}

impl Guarantee {
    pub fn put(self, out: &mut Vec<u8>) {
        varint::put(out, self.generation);
        self.bound.put(out);
    }

    #[inline]
    pub fn take(input: &mut &[u8]) -> Option<Self> {
        Some(Self { generation: varint::take(input)?, bound: Timestamp::take(input)? })
    }
}

const RULES: [Rule; 4] = [Rule::None, Rule::Attribute, Rule::MaxAge, Rule::Item];

impl Record {
    pub fn is_pinned(&self) -> bool {
        self.own == Some(Timestamp::NEVER)
    }

    pub fn encode(&self) -> Bytes {
        let mut header = Vec::with_capacity(48);
        header.push(u8::from(self.own.is_some()) | self.sealed.map_or(0, |sealed| (sealed.rule as u8) << 1));
        self.modified_at.put(&mut header);
        varint::put(&mut header, self.written_in);
        varint::put(&mut header, self.size as u64);
        self.filing.guarantee.put(&mut header);
        self.filing.due.put(&mut header);
        self.own
            .into_iter()
            .chain(self.sealed.map(|sealed| sealed.at))
            .for_each(|time| time.put(&mut header));
        Bytes::fused(&header, self.item.encoded())
    }

    #[inline]
    pub fn decode(stored: &Bytes) -> Result<Self> {
        Self::parse(stored).ok_or_else(|| Error::Damaged("a record's header cannot be read".into()))
    }

    #[inline]
    fn parse(stored: &Bytes) -> Option<Self> {
        let input = &mut &stored[..];
        let flags = *input.split_off_first()?;
        Some(Self {
            modified_at: Timestamp::take(input)?,
            written_in: varint::take(input)?,
            size: take_size(input)?,
            filing: Filing { guarantee: Guarantee::take(input)?, due: Timestamp::take(input)? },
            own: if flags & 1 == 0 { None } else { Some(Timestamp::take(input)?) },
            sealed: match *RULES.get(usize::from(flags >> 1))? {
                Rule::None => None,
                rule => Some(Deadline { at: Timestamp::take(input)?, rule }),
            },
            item: item_in(stored, input),
        })
    }
}

/// A size that no item could have is damage, and would overflow the sums that it goes into.
#[inline]
pub(crate) fn take_size(input: &mut &[u8]) -> Option<usize> {
    usize::try_from(varint::take(input)?).ok().filter(|size| *size <= MAX_ITEM_BYTES)
}

/// The item that `rest`, the end of `stored`, holds. It shares the bytes.
#[inline]
pub(crate) fn item_in(stored: &Bytes, rest: &[u8]) -> Item {
    Item::from_encoded(stored.slice(stored.len() - rest.len()..))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_that_no_item_could_have_is_damage() {
        let decoded = |size| {
            let (item, modified_at) = (Item::default(), Timestamp::EPOCH);
            let record = Record {
                item,
                size,
                modified_at,
                written_in: 0,
                own: None,
                sealed: None,
                filing: Filing::NONE,
            };
            Record::decode(&record.encode())
        };
        assert_eq!(decoded(MAX_ITEM_BYTES).unwrap().size, MAX_ITEM_BYTES);
        assert!(matches!(decoded(usize::MAX), Err(Error::Damaged(_))));
    }
}
