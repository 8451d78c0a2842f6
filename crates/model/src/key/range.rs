//! Ranges of encoded keys.

/// The keys from `start` up to but not including `end`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyRange {
    pub start: Vec<u8>,
    pub end: Vec<u8>,
}

impl KeyRange {
    /// Every key that begins with `prefix`, which must hold a byte other than `ff`.
    pub fn prefixed(prefix: &[u8]) -> Self {
        Self { start: prefix.to_vec(), end: past_prefix(prefix.to_vec()) }
    }

    /// One of `total` equal shares of the keys behind `prefix`. No partition spans two of them.
    pub fn segment(prefix: &[u8], segment: u32, total: u32) -> Self {
        let boundary = |segment: u32| match u32::try_from((u64::from(segment) << 32) / u64::from(total)) {
            Ok(hash) => [prefix, &hash.to_be_bytes()].concat(),
            Err(_) => past_prefix(prefix.to_vec()),
        };
        Self { start: boundary(segment), end: boundary(segment + 1) }
    }

    pub fn contains(&self, key: &[u8]) -> bool {
        self.start[..] <= *key && *key < self.end[..]
    }

    /// Whether no other key can follow `key` for a reader going forward or backward.
    pub fn ends_with(&self, key: &[u8], forward: bool) -> bool {
        if forward { past_prefix(key.to_vec()) == self.end } else { key == self.start }
    }

    /// Leaves what remains after `key` for a reader going forward or backward.
    pub fn resume_after(&mut self, key: &[u8], forward: bool) {
        if forward {
            self.start = [key, &[0]].concat();
        } else {
            self.end = key.to_vec();
        }
    }
}

/// The lowest key above all that begin with `prefix`.
pub(super) fn past_prefix(mut prefix: Vec<u8>) -> Vec<u8> {
    while prefix.pop_if(|byte| *byte == 0xff).is_some() {}
    *prefix.last_mut().expect("a prefix holds a byte other than ff") += 1;
    prefix
}
