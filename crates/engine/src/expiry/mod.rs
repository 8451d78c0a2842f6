//! When an item expires, when it is hidden and when it may be removed.
//!
//! [`Expiry::fate`] is the one function that answers, for readers, writers and the reaper alike.
//! It reads no clock: the caller compares its times with the request's "now".

mod attribute;
mod policy;
pub(crate) mod reserved;

pub(crate) use attribute::TtlAttribute;
pub use attribute::{Suspect, read_ttl};
pub use policy::{ExpiredReads, ExpiryPolicy, PolicyChange, Removal, WhenFull};
use serde::{Deserialize, Serialize};

use crate::{
    Timestamp,
    record::{Filing, Guarantee, Record},
    time::Now,
};

/// Counts the changes to a table's rules. It orders a write and a change that share a millisecond.
pub(crate) type Generation = u64;

/// What gave an item its deadline. The discriminants are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Rule {
    None = 0,
    Attribute = 1,
    MaxAge = 2,
    Item = 3,
}

impl Rule {
    pub fn name(self) -> &'static str {
        ["NONE", "ATTRIBUTE", "MAX_AGE", "ITEM"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Deadline {
    pub at: Timestamp,
    pub rule: Rule,
}

impl Deadline {
    const NONE: Self = Self { at: Timestamp::NEVER, rule: Rule::None };
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Fate {
    pub deadline: Deadline,
    /// The last moment at which the item can be read. It is the deadline, except under `SHOW`.
    pub readable_until: Timestamp,
    /// The first moment at which the item may be removed.
    pub removable_at: Timestamp,
    /// A replaced rule expired the item, and no later one can bring it back.
    pub sealed: bool,
}

impl Fate {
    pub fn is_expired(&self, now: Timestamp) -> bool {
        now > self.deadline.at
    }

    pub fn is_hidden(&self, now: Timestamp) -> bool {
        now > self.readable_until
    }
}

/// The rules of one generation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Rules {
    pub generation: Generation,
    pub policy: ExpiryPolicy,
    pub attribute: Option<TtlAttribute>,
    /// After a restore: items have their deadlines, but none is hidden or removed.
    #[serde(default)]
    pub held: bool,
}

impl Rules {
    /// The deadline that stands, and apart from it one that disabling TTL in time would undo.
    #[inline]
    fn deadlines(&self, record: &Record) -> (Deadline, Option<(Deadline, &TtlAttribute)>) {
        let by_age =
            self.policy.max_age().map(|age| Deadline { at: record.modified_at + age, rule: Rule::MaxAge });
        let by_age = by_age.unwrap_or(Deadline::NONE);
        if let Some(at) = record.own {
            let own = Deadline { at, rule: Rule::Item };
            return (if self.policy.has_hard_limit() { own.min(by_age) } else { own }, None);
        }
        let Some(attribute) = &self.attribute else { return (by_age, None) };
        let Some(at) = attribute.read(record).0 else { return (by_age, None) };
        let by_attribute = Deadline { at, rule: Rule::Attribute };
        if record.written_in < attribute.enabled_in && at < attribute.enabled_at {
            (by_age, Some((by_attribute, attribute)))
        } else {
            (by_age.min(by_attribute), None)
        }
    }

    /// If the record was overdue when TTL was enabled: until when that can be undone.
    pub fn undoable_until(&self, record: &Record) -> Option<Timestamp> {
        self.deadlines(record).1.map(|(_, attribute)| attribute.undo_until)
    }

    /// The deadline by which these rules had hidden the record for good when they `ended`.
    fn verdict(&self, record: &Record, ended: Timestamp) -> Option<Deadline> {
        let (firm, undoable) = self.deadlines(record);
        let past_undoing =
            undoable.filter(|(_, attribute)| attribute.has_hidden && ended >= attribute.undo_until);
        let candidates =
            self.policy.hides().then_some(firm).into_iter().chain(past_undoing.map(|(deadline, _)| deadline));
        candidates.min().filter(|deadline| deadline.at < ended && !self.held)
    }

    pub fn remove_unasked(&self) -> bool {
        self.policy.removal == Removal::Active && !self.held
    }

    /// The most items that a partition may keep without being written to.
    pub fn evicts_above(&self) -> u64 {
        self.policy.evicts_beyond().filter(|_| !self.held).unwrap_or(u64::MAX)
    }

    /// Whether any item could be hidden or removed sooner under these rules than under `old`.
    pub fn are_stricter_than(&self, old: &Self) -> bool {
        let enabled_in = |rules: &Self| rules.attribute.as_ref().map(|attribute| attribute.enabled_in);
        enabled_in(self) > enabled_in(old)
            || (old.held && !self.held)
            || self.policy.is_stricter_than(&old.policy)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Replaced {
    rules: Rules,
    ended: Timestamp,
}

/// A table's rules, with as much of their history as still matters.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Expiry {
    pub rules: Rules,
    /// Kept, oldest first, until all that they expired has been removed or sealed.
    replaced: Vec<Replaced>,
    /// Guarantees from before this generation are void.
    stricter_since: Generation,
}

impl Expiry {
    pub fn new(policy: ExpiryPolicy) -> Self {
        Self {
            rules: Rules { generation: 0, policy, attribute: None, held: false },
            replaced: Vec::new(),
            stricter_since: 0,
        }
    }

    /// These rules for a restored table, which has nothing that their history has expired.
    pub fn held(&self) -> Self {
        Self { rules: Rules { held: true, ..self.rules.clone() }, replaced: Vec::new(), ..*self }
    }

    pub fn policy(&self) -> &ExpiryPolicy {
        &self.rules.policy
    }

    #[inline]
    pub fn fate(&self, record: &Record) -> Fate {
        let policy = self.policy();
        let after_delay = |deadline: Deadline| deadline.at.next() + policy.removal_delay();
        let mut applied = self.replaced.iter().filter(|old| old.rules.generation >= record.written_in);
        let sealed = record.sealed.or_else(|| applied.find_map(|old| old.rules.verdict(record, old.ended)));
        if let Some(deadline) = sealed {
            return Fate {
                deadline,
                readable_until: deadline.at,
                removable_at: after_delay(deadline),
                sealed: true,
            };
        }

        let (firm, undoable) = self.rules.deadlines(record);
        let readable_until = if policy.hides() { firm.at } else { Timestamp::NEVER };
        let mut fate =
            Fate { deadline: firm, readable_until, removable_at: after_delay(firm), sealed: false };
        if let Some((deadline, attribute)) = undoable {
            fate.deadline = firm.min(deadline);
            fate.removable_at = fate.removable_at.min(after_delay(deadline).max(attribute.undo_until));
            if attribute.has_hidden {
                fate.readable_until = readable_until.min(deadline.at);
            }
        }
        if self.rules.held {
            (fate.readable_until, fate.removable_at) = (Timestamp::NEVER, Timestamp::NEVER);
        }
        fate
    }

    pub fn removes_on_access(&self, fate: &Fate, now: Now) -> bool {
        self.policy().removal == Removal::OnAccess && now.trusted >= fate.removable_at
    }

    pub fn removes_unasked(&self, fate: &Fate, now: Now) -> bool {
        self.policy().removal == Removal::Active && now.trusted >= fate.removable_at
    }

    /// Whether an item with this guarantee is certainly readable, whatever its record says.
    pub fn honours(&self, guarantee: Guarantee, now: Timestamp) -> bool {
        guarantee.generation >= self.stricter_since && now <= guarantee.bound
    }

    /// The filing for an item with this fate: the `current` one if that is still good enough.
    pub fn filing(&self, fate: &Fate, current: Option<Filing>, now: Now) -> Filing {
        let due = match self.policy().removal {
            // Not earlier than now, or an item born expired would count as a backlog of its age.
            Removal::Active => fate.removable_at.max(now.trusted),
            Removal::OnAccess => Timestamp::NEVER,
        };
        let exact = Filing {
            guarantee: Guarantee { generation: self.stricter_since, bound: fate.readable_until },
            due,
        };
        let Some(current) = current else { return exact };
        let keep_guarantee =
            self.honours(current.guarantee, now.at) && current.guarantee.bound <= fate.readable_until;
        let keep_due = current.due <= due && due != Timestamp::NEVER;
        Filing {
            guarantee: if keep_guarantee { current.guarantee } else { exact.guarantee },
            due: if keep_due { current.due } else { due },
        }
    }

    /// These rules followed, from `now`, by what `edit` makes of them.
    pub fn changed(&self, now: Now, edit: impl FnOnce(&mut Rules)) -> Self {
        let mut next = self.clone();
        next.replaced.push(Replaced { rules: self.rules.clone(), ended: now.trusted });
        next.rules.generation += 1;
        edit(&mut next.rules);
        if let Some(attribute) = &mut next.rules.attribute {
            attribute.has_hidden |= next.rules.policy.hides();
        }
        if next.rules.are_stricter_than(&self.rules) {
            next.stricter_since = next.rules.generation;
        }
        next
    }

    /// Dates to `now` any change of rules that a wrong clock dated later.
    pub fn rewind(&mut self, now: Timestamp) {
        self.replaced.iter_mut().for_each(|old| old.ended = old.ended.min(now));
        let all_rules = self.replaced.iter_mut().map(|old| &mut old.rules).chain([&mut self.rules]);
        for attribute in
            all_rules.filter_map(|rules| rules.attribute.as_mut()).filter(|ttl| ttl.enabled_at > now)
        {
            attribute.undo_until = now + attribute.undo_until.since(attribute.enabled_at);
            attribute.enabled_at = now;
        }
    }

    /// When the oldest change that the table has not been refiled for was made.
    pub fn unfiled_since(&self) -> Option<Timestamp> {
        self.replaced.first().map(|old| old.ended)
    }

    pub fn forget_replaced(&mut self) {
        self.replaced.clear();
    }
}
