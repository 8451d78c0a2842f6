//! The contract's rules for one item, with no queue, no history and no background work.

use crate::harness::{time::START_MILLIS, words::Attributes};

const FIVE_YEARS: i64 = 157_788_000_000;
pub const NEVER: i64 = i64::MAX;

/// When, and by which rule.
pub type Deadline = (i64, &'static str);

#[derive(Clone)]
pub struct Thing {
    pub attributes: Attributes,
    pub modified_at: i64,
    pub own: Option<i64>,
    pub overdue: Option<Overdue>,
    /// Once it is hidden for good, no change of rules moves its deadline.
    pub final_deadline: Option<Deadline>,
}

/// The item was already past its attribute's deadline when TTL was enabled.
#[derive(Clone, Copy)]
pub struct Overdue {
    pub deadline: Deadline,
    pub undo_until: i64,
    pub is_hidden: bool,
}

/// All that an item is judged by.
#[derive(Clone)]
pub struct Rules {
    pub now: i64,
    pub ttl_enabled_at: Option<i64>,
    /// The fields that are not at their defaults.
    pub policy: Attributes,
}

impl Default for Rules {
    fn default() -> Self {
        Self { now: START_MILLIS, ttl_enabled_at: None, policy: Attributes::new() }
    }
}

impl Rules {
    pub fn says(&self, field: &str, value: &str) -> bool {
        self.policy.get(field).is_some_and(|set| set == value)
    }

    pub fn policy_differs(&self, other: &Self) -> bool {
        let defaults = ["false", "HIDE", "ACTIVE", "0", "EVICT_LOWEST"];
        let unusual = |rules: &Self| {
            rules
                .policy
                .clone()
                .into_iter()
                .filter(|(_, value)| !defaults.contains(&&**value))
                .collect::<Vec<_>>()
        };
        unusual(self) != unusual(other)
    }

    fn millis(&self, field: &str) -> Option<i64> {
        self.policy.get(field).map(|seconds| seconds.parse::<i64>().unwrap() * 1000)
    }

    pub fn hides(&self) -> bool {
        !self.says("ExpiredReads", "SHOW")
    }

    pub fn removes_on_access(&self) -> bool {
        self.says("Removal", "ON_ACCESS")
    }

    pub fn has_hard_limit(&self) -> bool {
        self.says("MaxAgeIsHardLimit", "true") && self.millis("MaxAgeSeconds").is_some()
    }

    pub fn by_attribute(&self, thing: &Thing) -> Option<Deadline> {
        let judged_at = self.ttl_enabled_at?.max(thing.modified_at);
        let seconds: f64 = thing.attributes.get("ttl")?.parse().ok()?;
        let at = (seconds * 1000.0) as i64;
        (thing.own.is_none() && seconds > 0.0 && at != NEVER && at >= judged_at - FIVE_YEARS)
            .then_some((at, "ATTRIBUTE"))
    }

    /// The deadline, leaving aside one that could be undone.
    fn firm_deadline(&self, thing: &Thing) -> Deadline {
        let by_age = self.millis("MaxAgeSeconds").map(|age| (thing.modified_at + age, "MAX_AGE"));
        let candidates = match thing.own {
            Some(own) => [by_age.filter(|_| self.has_hard_limit()), Some((own, "ITEM"))],
            None => [self.by_attribute(thing).filter(|_| thing.overdue.is_none()), by_age],
        };
        let earliest = candidates.into_iter().flatten().min_by_key(|(at, _)| *at);
        thing.final_deadline.or(earliest).unwrap_or((NEVER, "NONE"))
    }

    pub fn deadline(&self, thing: &Thing) -> Deadline {
        let firm = self.firm_deadline(thing);
        thing.overdue.map_or(firm, |overdue| overdue.deadline.min(firm))
    }

    pub fn is_expired(&self, thing: &Thing) -> bool {
        self.now > self.deadline(thing).0
    }

    pub fn is_hidden(&self, thing: &Thing) -> bool {
        self.hidden_for_good_by(thing).is_some() || thing.overdue.is_some_and(|overdue| overdue.is_hidden)
    }

    pub fn hidden_for_good_by(&self, thing: &Thing) -> Option<Deadline> {
        let firm = Some(self.firm_deadline(thing)).filter(|(at, _)| self.hides() && self.now > *at);
        let past_undoing =
            thing.overdue.filter(|overdue| overdue.is_hidden && self.now >= overdue.undo_until);
        thing.final_deadline.or(firm.into_iter().chain(past_undoing.map(|overdue| overdue.deadline)).min())
    }

    pub fn is_removable(&self, thing: &Thing) -> bool {
        let is_served = |(at, _): Deadline| self.now - self.millis("RemovalDelaySeconds").unwrap_or(0) > at;
        is_served(self.firm_deadline(thing))
            || thing
                .overdue
                .is_some_and(|overdue| is_served(overdue.deadline) && self.now >= overdue.undo_until)
    }

    /// The item's attributes, and the three that only an expression can see.
    pub fn with_reserved(&self, thing: &Thing) -> Attributes {
        let left = |own| if own == NEVER { "never".into() } else { i64::max(own - self.now, 0).to_string() };
        let deadline = Some(self.deadline(thing).0).filter(|at| *at != NEVER);
        let reserved = [
            ("ebb:ttl_ms", thing.own.map(left)),
            ("ebb:expires_at_ms", deadline.map(|at| at.to_string())),
            ("ebb:modified_at_ms", Some(thing.modified_at.to_string())),
        ];
        let reserved = reserved.into_iter().filter_map(|(name, value)| Some((name.into(), value?)));
        thing.attributes.clone().into_iter().chain(reserved).collect()
    }
}
