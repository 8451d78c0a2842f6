//! Moments in time, as values to pass around. Only [`crate::clock`] finds out what time it is.

use std::{
    fmt,
    ops::Add,
    time::{Duration, UNIX_EPOCH},
};

use ebbdb_model::varint;
use serde::{Deserialize, Serialize};

/// Milliseconds since the Unix epoch. Arithmetic saturates, so an overflow is never, not early.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timestamp(u64);

impl Timestamp {
    pub const EPOCH: Self = Self(0);
    pub const NEVER: Self = Self(i64::MAX as u64);
    /// The end of the year 9999: the last moment that has a date, and that a clock may show.
    pub const LAST_DATE: Self = Self(253_402_300_799_999);

    pub fn from_millis(millis: u64) -> Self {
        Self(millis).min(Self::NEVER)
    }

    pub fn millis(self) -> u64 {
        self.0
    }

    pub fn seconds(self) -> f64 {
        self.0 as f64 / 1000.0
    }

    /// The first moment that is later than this one.
    pub(crate) fn next(self) -> Self {
        self + Duration::from_millis(1)
    }

    /// Zero if `earlier` is in fact later.
    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }

    pub(crate) fn unless_never(self) -> Option<Self> {
        (self != Self::NEVER).then_some(self)
    }

    /// Never is common, so it is the value that takes one byte.
    pub(crate) fn put(self, out: &mut Vec<u8>) {
        varint::put(out, self.unless_never().map_or(0, |time| time.0 + 1));
    }

    #[inline]
    pub(crate) fn take(input: &mut &[u8]) -> Option<Self> {
        Some(varint::take(input)?.checked_sub(1).map_or(Self::NEVER, Self::from_millis))
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    #[inline]
    fn add(self, duration: Duration) -> Self {
        Self::from_millis(self.0.saturating_add(duration.as_millis().try_into().unwrap_or(u64::MAX)))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self > Self::LAST_DATE {
            return f.write_str("after the year 9999");
        }
        humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(self.0)).fmt(f)
    }
}

/// The one time by which a request is judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Now {
    /// What the clock says. Items are hidden by this.
    pub at: Timestamp,
    /// The same, except after a leap forward that may be a mistake. Whatever cannot be undone
    /// goes by this.
    pub trusted: Timestamp,
}

impl From<Timestamp> for Now {
    fn from(at: Timestamp) -> Self {
        Self { at, trusted: at }
    }
}
