//! DynamoDB's Time To Live: a deadline in epoch seconds in a named attribute.

use std::time::Duration;

use ebbdb_model::ValueRef;
use serde::{Deserialize, Serialize};

use super::Generation;
use crate::{Timestamp, record::Record, time::Now};

/// DynamoDB ignores a deadline that is further in the past than this.
pub(super) const FIVE_YEARS: Duration = Duration::from_secs(157_788_000);
/// As seconds this is in the year 5138; as milliseconds, in 1973.
const LIKELY_MILLISECONDS: u64 = 100_000_000_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TtlAttribute {
    pub name: String,
    pub enabled_at: Timestamp,
    pub enabled_in: Generation,
    /// Until then, items that were overdue at `enabled_at` stay stored and can be brought back.
    pub undo_until: Timestamp,
    /// Whether those items have ever been hidden. If so, `SHOW` must not reveal them.
    pub has_hidden: bool,
}

/// A value that probably does not do what its writer meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Suspect {
    NotANumber,
    NotPositive,
    TooOld,
    Milliseconds,
    TooLarge,
}

impl Suspect {
    pub fn of(value: ValueRef, now: Timestamp) -> Option<Self> {
        read_ttl(value, now).1
    }

    pub fn explanation(self) -> &'static str {
        match self {
            Self::NotANumber => "is not a Number, so it is ignored",
            Self::NotPositive => "is 0 or less, so it is ignored",
            Self::TooOld => {
                "was more than five years old when it was written or TTL was enabled, so it is ignored"
            }
            Self::Milliseconds => "looks like milliseconds, but is read as seconds and so lies far ahead",
            Self::TooLarge => "is too large to be a time, so it means never",
        }
    }
}

impl TtlAttribute {
    pub fn new(name: &str, enabled_in: Generation, now: Now, undo_window: Duration) -> Self {
        // A leap may be a mistake. It must neither be stored nor shorten the window.
        let (enabled_at, undo_until) = (now.trusted, now.at + undo_window);
        Self { name: name.into(), enabled_at, enabled_in, undo_until, has_hidden: false }
    }

    /// The deadline that the record's attribute gives, and what is odd about it.
    #[inline]
    pub fn read(&self, record: &Record) -> (Option<Timestamp>, Option<Suspect>) {
        let judged_at = record.modified_at.max(self.enabled_at);
        record.item.get(&self.name).map_or((None, None), |value| read_ttl(value, judged_at))
    }
}

/// The deadline that `value` gives as a TTL attribute that is written at `now`, and what is odd about it.
#[inline]
pub fn read_ttl(value: ValueRef, now: Timestamp) -> (Option<Timestamp>, Option<Suspect>) {
    let ignored = |why| (None, Some(why));
    let Some(seconds) = value.as_number() else { return ignored(Suspect::NotANumber) };
    if !seconds.is_positive() {
        return ignored(Suspect::NotPositive);
    }
    // Dropping a fraction of a millisecond changes no answer, since "now" has none.
    let deadline = seconds.scaled(3).and_then(|millis| Timestamp::from_millis(millis as u64).unless_never());
    let Some(deadline) = deadline else { return ignored(Suspect::TooLarge) };
    if deadline + FIVE_YEARS < now {
        return ignored(Suspect::TooOld);
    }
    (Some(deadline), (deadline.millis() / 1000 >= LIKELY_MILLISECONDS).then_some(Suspect::Milliseconds))
}
