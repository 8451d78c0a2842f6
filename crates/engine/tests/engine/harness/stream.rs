//! Follows the table's stream.

use ebbdb_engine::{
    Database, Result,
    api::{Change, ChangeKind},
};
use serde_json::json;

use super::{
    request::{about_table, send},
    words::{Attributes, untyped},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub kind: ChangeKind,
    pub key: String,
    pub old: Option<Attributes>,
    pub new: Option<Attributes>,
}

impl Event {
    fn of(change: &Change) -> Self {
        let [old, new] = [&change.old_image, &change.new_image].map(|image| Some(untyped(image.as_ref()?).1));
        Self { kind: change.kind, key: untyped(&change.keys).0, old, new }
    }
}

/// An iterator at the oldest record.
pub async fn oldest(db: &Database) -> Result<String> {
    let arn = send(db, Database::list_streams, about_table()).await?.streams.remove(0).stream_arn;
    let stream = send(db, Database::describe_stream, json!({"StreamArn": arn})).await?.stream_description;
    let request =
        json!({"StreamArn": arn, "ShardId": stream.shards[0].shard_id, "ShardIteratorType": "TRIM_HORIZON"});
    Ok(send(db, Database::get_shard_iterator, request).await?.shard_iterator)
}

/// Moves `iterator` to the end of the stream, and returns what it passed.
pub async fn follow(db: &Database, iterator: &mut String) -> Result<Vec<Event>> {
    let mut events = Vec::new();
    loop {
        let page = send(db, Database::get_records, json!({"ShardIterator": iterator})).await?;
        events.extend(page.changes.iter().map(Event::of));
        let Some(next) = page.next_shard_iterator else { return Ok(events) };
        *iterator = next;
        if page.changes.is_empty() {
            return Ok(events);
        }
    }
}
