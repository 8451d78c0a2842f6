//! The `ebb:` attributes, through which any SDK reads and writes an item's own TTL.
//!
//! They are never stored. An expression that names one is evaluated over the item with them laid
//! on top, and what a write says of them is lifted off into the record's header.

use std::time::Duration;

use ebbdb_model::{Invalid, Item, Value, ValueRef, expression::Path, refuse};

use super::{ExpiryPolicy, Fate, attribute::FIVE_YEARS};
use crate::{Timestamp, api::ReturnExpiry, record::Record};

const PREFIX: &str = "ebb:";
const TTL: &str = "ebb:ttl_ms";
const EXPIRES_AT: &str = "ebb:expires_at_ms";
const MODIFIED_AT: &str = "ebb:modified_at_ms";
const RULE: &str = "ebb:rule";
const NEVER: &str = "never";

type Result<T> = std::result::Result<T, Invalid>;

pub(crate) fn is_reserved(name: &[u8]) -> bool {
    name.starts_with(PREFIX.as_bytes())
}

/// Refuses a reserved name in a `role` such as "a key".
pub(crate) fn check_ordinary(name: &str, role: &str) -> Result<()> {
    if is_reserved(name.as_bytes()) {
        refuse!("{name} cannot be {role}: names that start with {PREFIX} are reserved");
    }
    Ok(())
}

fn unknown(name: &str) -> Invalid {
    Invalid(format!(
        "{name} is not an attribute that ebbdb knows, and top-level names that start with {PREFIX} are reserved: \
         use {TTL}, {EXPIRES_AT} or {MODIFIED_AT}, or choose another name"
    ))
}

/// Whether any of the paths starts at one of the three names.
pub(crate) fn are_named<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Result<bool> {
    let mut reserved =
        paths.into_iter().map(|path| path.attribute.as_str()).filter(|name| is_reserved(name.as_bytes()));
    reserved.try_fold(false, |_, name| {
        if [TTL, EXPIRES_AT, MODIFIED_AT].contains(&name) { Ok(true) } else { Err(unknown(name)) }
    })
}

/// `item`, which is all or part of the record's, with the three attributes laid on top.
pub(crate) fn overlay(item: &Item, record: &Record, fate: &Fate, now: Timestamp) -> Item {
    let millis = |time: Timestamp| Value::from(time.millis() as i64);
    let left = |own: Timestamp| Value::from(own.since(now).as_millis() as i64);
    let values = [
        (TTL, record.own.map(|own| own.unless_never().map_or_else(|| NEVER.into(), left))),
        (EXPIRES_AT, fate.deadline.at.unless_never().map(millis)),
        (MODIFIED_AT, Some(millis(record.modified_at))),
    ];
    let present = values.iter().filter_map(|(name, value)| Some((name.as_bytes(), value.as_ref()?.view())));
    Item::from_attributes(item.attributes().chain(present))
}

/// `item` with what `wanted` adds to it.
pub(crate) fn with_expiry(
    item: &Item,
    wanted: &ReturnExpiry,
    record: &Record,
    fate: &Fate,
    now: Timestamp,
) -> Item {
    let with = |item: &Item, name, value| item.merged(&Item::from([(name, value)]));
    match (wanted, record.own) {
        (ReturnExpiry::All, _) => {
            with(&overlay(item, record, fate, now), RULE, fate.deadline.rule.name().into())
        }
        (_, Some(Timestamp::NEVER)) => with(item, TTL, NEVER.into()),
        (_, Some(own)) => with(item, EXPIRES_AT, Value::from(own.millis() as i64)),
        (_, None) => item.clone(),
    }
}

pub(crate) fn strip(item: &Item) -> Item {
    item.retain(|name| !is_reserved(name))
}

/// The name through which a write sets or clears the item's own TTL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TtlName(&'static str);

impl TtlName {
    /// Finds it among the top-level names that a write writes.
    pub fn among<'a>(written: impl IntoIterator<Item = &'a [u8]>) -> Result<Option<Self>> {
        let mut found = None;
        for name in written.into_iter().filter(|name| is_reserved(name)) {
            let name = match &*String::from_utf8_lossy(name) {
                TTL => Self(TTL),
                EXPIRES_AT => Self(EXPIRES_AT),
                MODIFIED_AT => refuse!("{MODIFIED_AT} is set by the database on every write: leave it out"),
                other => return Err(unknown(other)),
            };
            if found.replace(name).is_some_and(|earlier| earlier != name) {
                refuse!("One write cannot name both {TTL} and {EXPIRES_AT}: write only one of them");
            }
        }
        Ok(found)
    }

    /// The own deadline that this attribute of `written` asks for; `None` if it is not there.
    pub fn deadline(
        self,
        written: &Item,
        policy: &ExpiryPolicy,
        now: Timestamp,
    ) -> Result<Option<Timestamp>> {
        let Some(value) = written.get(self.0) else { return Ok(None) };
        let deadline = match self.0 {
            TTL if value.as_str() == Some(NEVER) && policy.has_hard_limit() => refuse!(
                "This table's max age is a hard limit, so {TTL} cannot be '{NEVER}': write a Number of \
                 milliseconds, or leave it out"
            ),
            TTL if value.as_str() == Some(NEVER) => return Ok(Some(Timestamp::NEVER)),
            TTL => after_ttl(value, now)?,
            _ => at_millis(value, now)?,
        };
        match deadline.and_then(Timestamp::unless_never) {
            None => {
                refuse!("{} is too large to represent: to keep the item, write {TTL} as '{NEVER}'", self.0)
            }
            representable => Ok(representable),
        }
    }
}

fn after_ttl(value: ValueRef, now: Timestamp) -> Result<Option<Timestamp>> {
    match value.as_number() {
        Some(ttl) if ttl.is_positive() => {
            Ok(ttl.scaled(0).map(|millis| now + Duration::from_millis(millis as u64)))
        }
        Some(ttl) => refuse!(
            "{TTL} must be above 0, not {ttl}: to keep the item write the String '{NEVER}', and to be rid of it \
             delete it"
        ),
        None => refuse!("{TTL} must be a Number of milliseconds or the String '{NEVER}'"),
    }
}

fn at_millis(value: ValueRef, now: Timestamp) -> Result<Option<Timestamp>> {
    let Some(millis) = value.as_number() else {
        refuse!(
            "{EXPIRES_AT} must be a Number of epoch milliseconds: to keep the item, write {TTL} as '{NEVER}'"
        );
    };
    let deadline = millis.scaled(0).map(|millis| Timestamp::from_millis(millis as u64));
    if !millis.is_positive() || deadline.is_some_and(|deadline| deadline + FIVE_YEARS < now) {
        refuse!(
            "{EXPIRES_AT} is {millis}, more than five years past: write epoch milliseconds, so multiply seconds \
             by 1000"
        );
    }
    Ok(deadline)
}
