//! What was asked of the server and what it answered, against which its stream and items are judged.
//!
//! Each key has one writer, with one request in flight. So the stream must hold that key's
//! acknowledged writes in order, and then perhaps one that was never answered.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::clock::Timestamp;

/// The max age that is set and lifted over and over.
pub const MAX_AGE: Duration = Duration::from_secs(1);

pub type Key = u64;
/// The number of a request, which is stored in every item that it writes.
pub type Version = u64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Life {
    Pinned,
    /// By the item's own TTL.
    Own(Timestamp),
    /// By the TTL attribute, or earlier by the max age.
    Ruled(Timestamp),
}

#[derive(Clone, Copy, Debug)]
pub struct Write {
    pub version: Version,
    /// `None` for a delete.
    pub life: Option<Life>,
    pub sent: Timestamp,
    /// When the answer came, or the connection broke.
    pub ended: Timestamp,
    pub acknowledged: bool,
}

/// A stream record.
#[derive(Clone, Copy, Debug)]
pub enum Event {
    Insert(Version),
    Modify(Version),
    Delete,
    Expire,
}

#[derive(Default)]
pub struct Ledger {
    /// The writes that the stream has yet to show.
    awaited: BTreeMap<Key, VecDeque<Write>>,
    /// The requests of which it has shown a write since they were last settled.
    shown: BTreeSet<Version>,
    /// What is stored, going by the stream so far.
    stored: BTreeMap<Key, Write>,
    /// When a read first missed an item.
    seen_expired: BTreeMap<(Key, Version), Timestamp>,
    /// Moments at which the max age was certainly in force, in order.
    max_age_held_at: Vec<Timestamp>,
    /// The last moment at which it may have been.
    max_age_possible_until: Option<Timestamp>,
}

impl Ledger {
    pub fn wrote(&mut self, key: Key, write: Write) {
        self.awaited.entry(key).or_default().push_back(write);
    }

    pub fn max_age_held_at(&mut self, moment: Timestamp) {
        self.max_age_held_at.push(moment);
    }

    pub fn max_age_possible_until(&mut self, moment: Timestamp) {
        self.max_age_possible_until = Some(moment);
    }

    fn may_be_expired(&self, item: &Write, at: Timestamp) -> bool {
        let may_be_aged = |until: Timestamp| item.sent + MAX_AGE < at.min(until);
        match item.life {
            Some(Life::Own(deadline)) => deadline < at,
            Some(Life::Ruled(deadline)) => {
                deadline < at || self.max_age_possible_until.is_some_and(may_be_aged)
            }
            Some(Life::Pinned) | None => false,
        }
    }

    fn must_be_expired(&self, key: Key, item: &Write, at: Timestamp) -> bool {
        let last_held = self.max_age_held_at.iter().rfind(|&&held| held < at);
        let is_aged = last_held.is_some_and(|&held| item.ended + MAX_AGE < held);
        self.seen_expired.get(&(key, item.version)).is_some_and(|&seen| seen < at)
            || match item.life {
                Some(Life::Own(deadline)) => deadline < at,
                Some(Life::Ruled(deadline)) => deadline < at || is_aged,
                Some(Life::Pinned) | None => false,
            }
    }

    /// Judges a read that was sent at `asked` and answered by `now`, while no write of `key` was in
    /// doubt. Returns whether it missed an item that has expired.
    pub fn read(
        &mut self,
        key: Key,
        found: Option<Version>,
        asked: Timestamp,
        now: Timestamp,
    ) -> Result<bool> {
        let latest = self.awaited.get(&key).and_then(VecDeque::back).or(self.stored.get(&key));
        match (latest.filter(|write| write.life.is_some()).copied(), found) {
            (None, None) => Ok(false),
            (None, Some(version)) => bail!("revived: key {key} was removed, but has version {version}"),
            (Some(item), Some(version)) => {
                ensure!(version == item.version, "lost: key {key} has version {version} instead of {item:?}");
                ensure!(!self.must_be_expired(key, &item, asked), "revived: key {key} has expired: {item:?}");
                Ok(false)
            }
            (Some(item), None) => {
                ensure!(self.may_be_expired(&item, now), "lost: key {key} lacks {item:?} at {now:?}");
                self.seen_expired.entry((key, item.version)).or_insert(now);
                Ok(true)
            }
        }
    }

    /// Judges the stream's next record, which was read by `now`.
    pub fn replay(&mut self, key: Key, event: Event, now: Timestamp) -> Result<()> {
        let old = self.stored.remove(&key);
        let version = match (event, &old) {
            (Event::Expire, Some(old)) => {
                ensure!(self.may_be_expired(old, now), "removed early: key {key} had {old:?} at {now:?}");
                return Ok(());
            }
            (Event::Insert(version), None) | (Event::Modify(version), Some(_)) => Some(version),
            (Event::Delete, Some(_)) => None,
            _ => bail!("the stream has {event:?} for key {key}, which held {old:?}"),
        };

        let awaited = self.awaited.entry(key).or_default();
        // Deleting what is absent leaves no record.
        while awaited.pop_front_if(|write| old.is_none() && write.life.is_none()).is_some() {}
        let write =
            awaited.pop_front().with_context(|| format!("nobody asked for {event:?} of key {key}"))?;
        ensure!(
            write.life.map(|_| write.version) == version,
            "lost: the stream has {event:?} for key {key} instead of {write:?}"
        );
        ensure!(
            !old.is_some_and(|old| self.must_be_expired(key, &old, write.sent)),
            "no service REMOVE: {write:?} of key {key} replaced {old:?}, which had expired"
        );
        self.shown.insert(write.version);
        self.stored.extend(version.map(|_| (key, write)));
        Ok(())
    }

    /// Judges the writes that the whole stream has not shown.
    pub fn settle(&mut self) -> Result<()> {
        for (key, writes) in std::mem::take(&mut self.awaited) {
            for write in writes.iter().filter(|write| write.life.is_some() || self.stored.contains_key(&key))
            {
                ensure!(!write.acknowledged, "lost: the stream lacks {write:?} of key {key}");
                ensure!(
                    !self.shown.contains(&write.version),
                    "half a transaction: key {key} lacks {write:?}"
                );
            }
        }
        self.shown.clear();
        Ok(())
    }

    pub fn is_stored(&self, key: Key) -> bool {
        self.stored.contains_key(&key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEADLINE: Timestamp = Timestamp(5_000);
    const BEFORE: Timestamp = Timestamp(4_000);
    const AFTER: Timestamp = Timestamp(6_000);

    fn put(version: Version, sent: Timestamp) -> Write {
        Write { version, life: Some(Life::Ruled(DEADLINE)), sent, ended: sent, acknowledged: true }
    }

    /// Key 1 holds version 1.
    fn ledger() -> Ledger {
        let mut ledger = Ledger::default();
        ledger.wrote(1, put(1, Timestamp(0)));
        ledger.replay(1, Event::Insert(1), Timestamp(0)).unwrap();
        ledger
    }

    #[track_caller]
    fn assert_fails<T: std::fmt::Debug>(result: Result<T>, words: &str) {
        let error = result.unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }

    #[test]
    fn only_an_unanswered_write_may_be_missing() {
        let mut ledger = ledger();
        ledger.wrote(1, Write { acknowledged: false, ..put(2, BEFORE) });
        ledger.settle().unwrap();
        assert_fails(ledger.read(1, None, BEFORE, BEFORE), "lost");
        ledger.wrote(1, put(3, BEFORE));
        assert_fails(ledger.read(1, Some(1), BEFORE, BEFORE), "lost");
        assert_fails(ledger.settle(), "lost");
    }

    #[test]
    fn half_of_an_unanswered_transaction_is_noticed() {
        let mut ledger = ledger();
        ledger.wrote(1, Write { life: None, acknowledged: false, ..put(2, BEFORE) });
        ledger.wrote(2, Write { acknowledged: false, ..put(2, BEFORE) });
        ledger.replay(2, Event::Insert(2), BEFORE).unwrap();
        assert_fails(ledger.settle(), "half a transaction");
    }

    #[test]
    fn item_that_was_deleted_or_expired_may_not_come_back() {
        assert_fails(ledger().read(1, Some(1), AFTER, AFTER), "revived");

        let mut deleted = ledger();
        deleted.wrote(1, Write { life: None, ..put(2, BEFORE) });
        assert_fails(deleted.read(1, Some(1), BEFORE, BEFORE), "revived");

        let mut aged = ledger();
        aged.max_age_held_at(Timestamp(2_000));
        assert_fails(aged.read(1, Some(1), BEFORE, BEFORE), "revived");

        let mut missed = ledger();
        missed.max_age_possible_until(Timestamp::NEVER);
        assert!(missed.read(1, None, Timestamp(2_000), Timestamp(2_000)).unwrap());
        assert_fails(missed.read(1, Some(1), BEFORE, BEFORE), "revived");
    }

    #[test]
    fn expiry_has_exactly_one_removal_and_not_early() {
        assert_fails(ledger().replay(1, Event::Expire, BEFORE), "early");

        let mut twice = ledger();
        twice.replay(1, Event::Expire, AFTER).unwrap();
        assert_fails(twice.replay(1, Event::Expire, AFTER), "held None");

        let mut never = ledger();
        never.wrote(1, put(2, AFTER));
        assert_fails(never.replay(1, Event::Modify(2), AFTER), "no service REMOVE");
    }
}
