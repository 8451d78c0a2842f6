//! The input damages one stored record, index entry or stream change, which is then read, updated
//! and left to expire. Any of that may fail, but none of it may panic or hang.

#![no_main]

use ebbdb_engine::{Database, Item};
use ebbdb_fuzz::{
    database::{self, ENTRIES, send},
    items, schema, to_json,
};
use ebbdb_store::{Bytes, Space};
use serde::de::IgnoredAny;
use serde_json::json;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // Real bytes are kept on either side, so that damage reaches past the header from the start.
    let [which, action, at, replaced, damage @ ..] = input else { return };
    let entries: Vec<_> =
        ENTRIES.iter().filter(|(space, ..)| matches!(space, Space::Data | Space::Log)).collect();
    let (space, key, value) = entries[usize::from(*which) % entries.len()];
    let (before, rest) = value.split_at(value.len().min(usize::from(*at)));
    let damaged = [before, damage, rest.get(usize::from(*replaced)..).unwrap_or_default()].concat();

    let Ok(db) = database::open(Some((*space, key.clone(), Bytes::from(damaged)))) else { return };
    if *space == Space::Log {
        return read_stream(&db);
    }
    read(&db);
    write(&db, *action);
    read(&db);
});

fn assert_printable(item: &Item) {
    serde_json::from_str::<IgnoredAny>(&String::from_utf8_lossy(&to_json(item))).unwrap();
}

fn read(db: &Database) {
    let scans = [
        json!({"TableName": "things"}),
        json!({"TableName": "things", "IndexName": "global", "Limit": 1, "ReturnConsumedCapacity": "INDEXES"}),
        json!({"TableName": "things", "IndexName": "local", "Select": "ALL_ATTRIBUTES"}),
        json!({
            "TableName": "things",
            "FilterExpression": "n < m.a OR contains(ns, sk) OR size(s) > sk",
            "ProjectionExpression": "l[2].a, m.l, #deadline, #left",
            "ExpressionAttributeNames": {"#deadline": "ebb:expires_at_ms", "#left": "ebb:ttl_ms"},
        }),
    ];
    for page in scans.into_iter().flat_map(|scan| send(db, Database::scan, scan)) {
        page.items.iter().flatten().chain(&page.last_evaluated_key).for_each(assert_printable);
    }
}

fn write(db: &Database, action: u8) {
    let key = schema().extract(&items()[usize::from(action % 2)]);
    let mut request = json!({"TableName": "things", "Key": key});
    let _ = send(db, Database::explain_item_expiry, request.clone());
    request["ReturnConsumedCapacity"] = "INDEXES".into();
    let mut update = |expression: &str, value| {
        request["UpdateExpression"] = expression.into();
        request["ExpressionAttributeValues"] = json!({":v": value});
        send(db, Database::update_item, request.clone()).is_ok()
    };
    match action / 2 % 6 {
        0 => update("SET n = n + :v, l = list_append(l, l) REMOVE m.l[0]", json!({"N": "1"})),
        1 => update("ADD ns :v", json!({"NS": ["3"]})),
        2 => update("SET s = :v", json!({"S": "c"})),
        3 => send(db, Database::delete_item, request).is_ok(),
        4 => {
            let policy =
                json!({"TableName": "things", "ExpiryPolicy": {"MaxAgeSeconds": 5}, "Confirm": true});
            send(db, Database::update_expiry_policy, policy).is_ok()
        }
        _ => false,
    };
    let _ = send(db, Database::forecast_expiry, json!({"TableName": "things"}));
    let _ = send(db, Database::set_clock, json!({"AdvanceMillis": 20_000}));
    let _ = send(db, Database::describe_table, json!({"TableName": "things"}));
}

fn read_stream(db: &Database) {
    let streams = json!(send(db, Database::list_streams, json!({})).unwrap());
    let arn = &streams["Streams"][0]["StreamArn"];
    let stream = json!(send(db, Database::describe_stream, json!({"StreamArn": arn})).unwrap());
    let shard = &stream["StreamDescription"]["Shards"][0]["ShardId"];
    let start = json!({"StreamArn": arn, "ShardId": shard, "ShardIteratorType": "TRIM_HORIZON"});
    let iterator = json!(send(db, Database::get_shard_iterator, start).unwrap());
    for change in send(db, Database::get_records, iterator).iter().flat_map(|page| &page.changes) {
        [&change.keys]
            .into_iter()
            .chain(&change.old_image)
            .chain(&change.new_image)
            .for_each(assert_printable);
    }
}
