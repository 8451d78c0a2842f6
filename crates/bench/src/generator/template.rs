//! Requests that are encoded once and then patched in place.
//!
//! A template is a whole request in which runs of marker characters stand for the values that
//! change. A value is exactly as wide as its run, so no length ever has to be computed again. In a
//! request for several items, the nth run of a marker belongs to the nth item.

use std::ops::Range;
use std::rc::Rc;
use std::sync::LazyLock;

use fastrand::Rng;

use crate::clock::Timestamp;

/// The number of the item's partition.
pub const PARTITION: &str = "^^^^^^^^";
/// The item's position within its partition.
pub const POSITION: &str = "~~~~~~~~";
/// The last digit of the position, so a filter on it keeps one item in ten.
pub const TIER: &str = "`";
/// A number that `TEAM_SIZE` items of different partitions share.
pub const TEAM: &str = "||||||||";
/// The whole epoch seconds of the deadline.
pub const SECONDS: &str = "%%%%%%%%%%";
/// The milliseconds that follow those seconds.
pub const MILLIS: &str = "!!!";

pub const TEAM_SIZE: u64 = 20;

/// Stands for random letters and digits, so that a store gains little by compressing them.
pub fn noise(bytes: usize) -> String {
    "&".repeat(bytes)
}

/// Copying from a pool is far cheaper than drawing every byte. It is larger than any item.
static NOISE_POOL: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut rng = Rng::with_seed(0);
    (0..1 << 20).map(|_| rng.alphanumeric() as u8).collect()
});

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Partition,
    Position,
    Tier,
    Team,
    Seconds,
    Millis,
    Noise,
}

impl Field {
    fn marked_by(marker: u8) -> Option<Self> {
        match marker {
            b'^' => Some(Self::Partition),
            b'~' => Some(Self::Position),
            b'`' => Some(Self::Tier),
            b'|' => Some(Self::Team),
            b'%' => Some(Self::Seconds),
            b'!' => Some(Self::Millis),
            b'&' => Some(Self::Noise),
            _ => None,
        }
    }
}

#[derive(Clone)]
struct Slot {
    field: Field,
    item: usize,
    bytes: Range<usize>,
}

/// What goes into the slots of one request.
pub struct Values<'a> {
    /// The items' numbers. They are dealt round the partitions like cards.
    pub items: &'a [u64],
    pub partitions: u64,
    pub deadline: Timestamp,
}

#[derive(Clone)]
pub struct Template {
    bytes: Vec<u8>,
    slots: Vec<Slot>,
    /// If there are any, they are sent instead.
    by_item: Rc<[Vec<u8>]>,
}

impl Template {
    pub fn parse(bytes: Vec<u8>) -> Self {
        let mut slots: Vec<Slot> = Vec::new();
        let mut start = 0;
        for run in bytes.chunk_by(u8::eq) {
            if let Some(field) = Field::marked_by(run[0]) {
                let item = slots.iter().filter(|slot| slot.field == field).count();
                slots.push(Slot { field, item, bytes: start..start + run.len() });
            }
            start += run.len();
        }
        Self { slots, ..Self::verbatim(bytes) }
    }

    /// A request that is sent as it is, even if it holds marker characters.
    pub fn verbatim(bytes: Vec<u8>) -> Self {
        Self { bytes, slots: Vec::new(), by_item: Rc::default() }
    }

    /// A finished request for each item, for when patching would spoil a signature.
    pub fn by_item(requests: Vec<Vec<u8>>) -> Self {
        Self { by_item: requests.into(), ..Self::verbatim(Vec::new()) }
    }

    /// How many item numbers one request needs.
    pub fn items(&self) -> usize {
        self.slots.iter().filter(|slot| slot.field == Field::Partition).count().max(1)
    }

    pub fn fill(&mut self, values: &Values, rng: &mut Rng) -> &[u8] {
        if !self.by_item.is_empty() {
            return &self.by_item[values.items[0] as usize];
        }
        for slot in &self.slots {
            let bytes = &mut self.bytes[slot.bytes.clone()];
            let item = || values.items[slot.item];
            match slot.field {
                Field::Partition => write_digits(bytes, item() % values.partitions),
                Field::Position | Field::Tier => write_digits(bytes, item() / values.partitions),
                Field::Team => write_digits(bytes, item() / TEAM_SIZE),
                Field::Seconds => write_digits(bytes, values.deadline.0 / 1000),
                Field::Millis => write_digits(bytes, values.deadline.0),
                Field::Noise => {
                    let start = rng.usize(..NOISE_POOL.len() - bytes.len());
                    bytes.copy_from_slice(&NOISE_POOL[start..start + bytes.len()]);
                }
            }
        }
        &self.bytes
    }
}

/// Writes as many of the number's last digits as fit, padded with zeros.
fn write_digits(bytes: &mut [u8], mut number: u64) {
    for byte in bytes.iter_mut().rev() {
        *byte = b'0' + (number % 10) as u8;
        number /= 10;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_item_of_a_batch_gets_its_own_values() {
        let item = format!("[{POSITION} {PARTITION} {TIER} {TEAM} {SECONDS}.{MILLIS}]");
        let mut template = Template::parse(item.repeat(2).into_bytes());
        assert_eq!(template.items(), 2);

        let values = Values { items: &[7, 1234], partitions: 100, deadline: Timestamp(1_461_927_600_042) };
        assert_eq!(
            str::from_utf8(template.fill(&values, &mut Rng::with_seed(1))).unwrap(),
            "[00000000 00000007 0 00000000 1461927600.042][00000012 00000034 2 00000061 1461927600.042]"
        );
    }
}
