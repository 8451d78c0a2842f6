//! ExplainItemExpiry: when an item expires, and why.

use ebbdb_model::Item;
use serde::Serialize;

use crate::{
    Database, Removal, Result, Rule, Timestamp,
    api::{TableName, constraints::Constraints},
    expiry::{Expiry, Fate},
    read::{Read, View},
    record::Record,
};

requests! {
    pub struct ExplainItemExpiry {
        pub table_name: TableName,
        pub key: Option<Item>,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ItemState {
    Live,
    /// Past its deadline, and still stored.
    Expired,
    Absent,
}

replies! {
    pub struct Explanation {
        pub state: ItemState,
        pub rule: Rule,
        pub expires_at_millis: Option<Timestamp>,
        pub modified_at_millis: Option<Timestamp>,
        pub notes: Vec<String>,
    }
}

impl Read for ExplainItemExpiry {
    type Output = Explanation;

    async fn read(&self, view: &mut View) -> Result<Explanation> {
        let table = view.catalog().managed_table(self.table_name.as_str())?.clone();
        let Some(record) = view.stored(&table.record_key(&self.key.clone().unwrap_or_default())?).await?
        else {
            return Ok(Explanation {
                state: ItemState::Absent,
                rule: Rule::None,
                expires_at_millis: None,
                modified_at_millis: None,
                notes: vec!["Nothing is stored under this key: it was never written, was deleted, or expired and was removed.".into()],
            });
        };
        let (fate, now) = (view.judge(&table, &record), view.now.at);
        let mut notes = vec![reason(&table.expiry, &record, &fate)];
        notes.extend(attribute_note(&table.expiry, &record, &fate));
        if table.expiry.rules.held {
            notes.push(
                "Expiry is held after a restore, so it is neither hidden nor removed until that is resumed."
                    .into(),
            );
        } else if fate.is_expired(now) {
            notes.extend(removal_notes(&table.expiry, &record, &fate, now));
        }
        if let Some(cap) =
            table.expiry.policy().evicts_beyond().filter(|_| !record.is_pinned() && !fate.is_hidden(now))
        {
            notes.push(format!("It can be evicted sooner, because its partition keeps at most {cap} items."));
        }
        Ok(Explanation {
            state: if fate.is_expired(now) { ItemState::Expired } else { ItemState::Live },
            rule: fate.deadline.rule,
            expires_at_millis: fate.deadline.at.unless_never(),
            modified_at_millis: Some(record.modified_at),
            notes,
        })
    }
}

fn reason(expiry: &Expiry, record: &Record, fate: &Fate) -> String {
    let at = fate.deadline.at;
    let max_age = expiry.policy().max_age_seconds.unwrap_or_default();
    match fate.deadline.rule {
        _ if fate.sealed => {
            format!("It expired at {at} under rules that have since been replaced, and does not come back.")
        }
        Rule::None => "No rule gives it a deadline.".into(),
        Rule::Item if at == Timestamp::NEVER => {
            "It is pinned: its own TTL is never, which overrides the table's rules.".into()
        }
        Rule::Item => format!("Its own TTL ends at {at}, and overrides the table's rules."),
        Rule::MaxAge if record.own.is_some() => {
            format!("The table's max age of {max_age} s is a hard limit, and caps its own TTL at {at}.")
        }
        Rule::MaxAge => format!("The table's max age of {max_age} s runs from its last write to {at}."),
        Rule::Attribute => format!("The table's TTL attribute gives it the deadline {at}."),
    }
}

fn attribute_note(expiry: &Expiry, record: &Record, fate: &Fate) -> Option<String> {
    let attribute = expiry.rules.attribute.as_ref()?;
    let remark = match attribute.read(record) {
        (_, Some(suspect)) => suspect.explanation().into(),
        (None, None) => "is not in the item".into(),
        (Some(at), None) if fate.deadline.rule != Rule::Attribute => {
            format!("says {at}, but does not decide")
        }
        (Some(_), None) => return None,
    };
    Some(format!("The TTL attribute {} {remark}.", attribute.name))
}

fn removal_notes(
    expiry: &Expiry,
    record: &Record,
    fate: &Fate,
    now: Timestamp,
) -> impl Iterator<Item = String> {
    let undo_until = expiry.rules.undoable_until(record).filter(|until| now < *until && !fate.sealed);
    let notes = [
        undo_until.map(|until| {
            format!("It was already overdue when TTL was enabled. Disabling TTL before {until} undoes that.")
        }),
        (!fate.is_hidden(now))
            .then(|| "It can be read and renewed until it is removed, because ExpiredReads is SHOW.".into()),
        (now < fate.removable_at).then(|| format!("It stays stored until {}.", fate.removable_at)),
        (expiry.policy().removal == Removal::OnAccess)
            .then(|| "It is removed only when a get or a write names its key.".into()),
    ];
    notes.into_iter().flatten()
}

impl Database {
    /// Removes nothing, even in a table that removes on access.
    pub async fn explain_item_expiry(&self, request: ExplainItemExpiry) -> Result<Explanation> {
        request.table_name.checked()?;
        Constraints::default().required("key", &request.key).finish()?;
        self.read(&request).await
    }
}
