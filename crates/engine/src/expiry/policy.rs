//! A table's expiry policy, and changes to it.

use std::time::Duration;

use ebbdb_model::{Invalid, refuse};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Timestamp;

const MAX_LIST_ITEMS: u64 = 10_000;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct ExpiryPolicy {
    /// An item expires this long after its last put or update.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_age_seconds: Option<u64>,
    /// The max age also caps items that have a TTL of their own.
    pub max_age_is_hard_limit: bool,
    pub expired_reads: ExpiredReads,
    pub removal: Removal,
    /// Expired items stay stored this long.
    pub removal_delay_seconds: u64,
    /// Makes each partition a capped list of this many live items.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_items_per_partition: Option<u64>,
    pub when_full: WhenFull,
}

/// What a write to a full list does. Lowest and highest are by sort key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum WhenFull {
    #[default]
    EvictLowest,
    EvictHighest,
    Reject,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ExpiredReads {
    #[default]
    Hide,
    /// As `Hide`, and a `GetItem` that finds nothing fails.
    Error,
    /// As in DynamoDB, an item can be read until it is removed.
    Show,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Removal {
    #[default]
    Active,
    /// Only when a get or a write names the item's key.
    OnAccess,
}

/// Fields of a policy by their JSON names. One that is left out is kept, and `null` resets one.
pub type PolicyChange = Map<String, Value>;

impl ExpiryPolicy {
    pub fn changed(&self, change: &PolicyChange) -> Result<Self, Invalid> {
        let mut policy = self.clone();
        for (field, value) in change {
            let unfit =
                |expected: &str| Invalid(format!("ExpiryPolicy.{field} must be {expected}, not {value}"));
            match field.as_str() {
                "MaxAgeSeconds" if value.is_null() => policy.max_age_seconds = None,
                "MaxAgeSeconds" => {
                    let seconds = whole_number(value).filter(|&seconds| seconds > 0);
                    policy.max_age_seconds =
                        Some(seconds.ok_or_else(|| unfit("a whole number of seconds above 0"))?);
                }
                "RemovalDelaySeconds" if value.is_null() => policy.removal_delay_seconds = 0,
                "RemovalDelaySeconds" => {
                    policy.removal_delay_seconds =
                        whole_number(value).ok_or_else(|| unfit("a whole number of seconds"))?;
                }
                "MaxAgeIsHardLimit" => {
                    policy.max_age_is_hard_limit = or_default(value).ok_or_else(|| unfit("true or false"))?
                }
                "ExpiredReads" => {
                    policy.expired_reads = or_default(value).ok_or_else(|| unfit("HIDE, ERROR or SHOW"))?
                }
                "Removal" => {
                    policy.removal = or_default(value).ok_or_else(|| unfit("ACTIVE or ON_ACCESS"))?
                }
                "MaxItemsPerPartition" if value.is_null() => policy.max_items_per_partition = None,
                "MaxItemsPerPartition" => {
                    let cap = whole_number(value).filter(|cap| (1..=MAX_LIST_ITEMS).contains(cap));
                    policy.max_items_per_partition =
                        Some(cap.ok_or_else(|| unfit("a whole number from 1 to 10000"))?);
                }
                "WhenFull" => {
                    policy.when_full =
                        or_default(value).ok_or_else(|| unfit("EVICT_LOWEST, EVICT_HIGHEST or REJECT"))?
                }
                _ => refuse!(
                    "ExpiryPolicy has no field {field}; it has MaxAgeSeconds, MaxAgeIsHardLimit, ExpiredReads, \
                     Removal, RemovalDelaySeconds, MaxItemsPerPartition and WhenFull"
                ),
            }
        }
        if !policy.hides() && policy.removal == Removal::OnAccess {
            refuse!(
                "ExpiredReads SHOW cannot go with Removal ON_ACCESS: reading an expired item would remove it"
            );
        }
        Ok(policy)
    }

    pub(crate) fn max_age(&self) -> Option<Duration> {
        self.max_age_seconds.map(Duration::from_secs)
    }

    pub(crate) fn removal_delay(&self) -> Duration {
        Duration::from_secs(self.removal_delay_seconds)
    }

    /// The cap, unless a full list rejects writes instead.
    pub(crate) fn evicts_beyond(&self) -> Option<u64> {
        self.max_items_per_partition.filter(|_| self.when_full != WhenFull::Reject)
    }

    pub(crate) fn hides(&self) -> bool {
        self.expired_reads != ExpiredReads::Show
    }

    pub(crate) fn has_hard_limit(&self) -> bool {
        self.max_age_is_hard_limit && self.max_age_seconds.is_some()
    }

    pub(super) fn is_stricter_than(&self, old: &Self) -> bool {
        self.max_age_seconds.unwrap_or(u64::MAX) < old.max_age_seconds.unwrap_or(u64::MAX)
            || (self.has_hard_limit() && !old.has_hard_limit())
            || (self.hides() && !old.hides())
            || self.removal_delay_seconds < old.removal_delay_seconds
    }
}

/// `30.0` is whole too, and is how some clients write 30.
fn whole_number(value: &Value) -> Option<u64> {
    let whole = value.as_f64().filter(|seconds| *seconds >= 0.0 && seconds.fract() == 0.0);
    let seconds = value.as_u64().or(whole.map(|seconds| seconds as u64))?;
    (seconds < Timestamp::NEVER.millis() / 1000).then_some(seconds)
}

fn or_default<'a, T: Deserialize<'a> + Default>(value: &'a Value) -> Option<T> {
    Option::<T>::deserialize(value).ok().map(Option::unwrap_or_default)
}
