//! The table `things`, and the commands that manage it.

use ebbdb_engine::{Database, Result};
use serde_json::{Value as Json, json};

use super::{
    reads::partition_key,
    request::{TABLE, about_table, send},
    words::{Attributes, Command},
};

fn global_index(name: &str) -> Json {
    json!({
        "IndexName": name,
        "KeySchema": [{"AttributeName": partition_key(Some(name)), "KeyType": "HASH"}],
        "Projection": {"ProjectionType": if name == "by_owner" { "KEYS_ONLY" } else { "ALL" }},
    })
}

fn definition(name: &str) -> Json {
    json!({"AttributeName": name, "AttributeType": if name == "rank" { "N" } else { "S" }})
}

pub async fn create(db: &Database) -> Result<String> {
    let sorted_by = |name| json!([{"AttributeName": "pk", "KeyType": "HASH"}, {"AttributeName": name, "KeyType": "RANGE"}]);
    let request = json!({
        "TableName": TABLE,
        "BillingMode": "PAY_PER_REQUEST",
        "AttributeDefinitions": (["pk", "sk", "rank", "owner", "colour"].map(definition)),
        "KeySchema": sorted_by("sk"),
        "LocalSecondaryIndexes": [{
            "IndexName": "by_rank",
            "KeySchema": sorted_by("rank"),
            "Projection": {"ProjectionType": "INCLUDE", "NonKeyAttributes": ["colour"]},
        }],
        "GlobalSecondaryIndexes": (["by_owner", "by_colour"].map(global_index)),
        "StreamSpecification": {"StreamEnabled": true, "StreamViewType": "NEW_AND_OLD_IMAGES"},
    });
    send(db, Database::create_table, request).await.map(ok)
}

fn ok<T>(_: T) -> String {
    "ok".into()
}

/// The fields of a policy, as JSON.
pub fn policy_change(fields: &Attributes) -> Json {
    fields.iter().map(|(name, value)| (name, value.parse().unwrap_or_else(|_| json!(value)))).collect()
}

pub async fn manage(db: &Database, command: &Command<'_>) -> Result<String> {
    let mut request = about_table();
    match (command.verb, &command.arguments[..]) {
        ("create-table", []) => create(db).await,
        ("drop-table", []) => send(db, Database::delete_table, request).await.map(ok),
        ("add-index", [name]) => {
            request["AttributeDefinitions"] = json!([definition(partition_key(Some(name)))]);
            request["GlobalSecondaryIndexUpdates"] = json!([{"Create": global_index(name)}]);
            send(db, Database::update_table, request).await.map(ok)
        }
        ("drop-index", [name]) => {
            request["GlobalSecondaryIndexUpdates"] = json!([{"Delete": {"IndexName": name}}]);
            send(db, Database::update_table, request).await.map(ok)
        }
        ("enable-ttl" | "disable-ttl", [name]) => {
            request["TimeToLiveSpecification"] =
                json!({"Enabled": command.verb == "enable-ttl", "AttributeName": name});
            send(db, Database::update_time_to_live, request).await.map(ok)
        }
        ("policy" | "resume", _) => {
            request["Confirm"] = command.has("confirm").into();
            request["DryRun"] = command.has("dry-run").into();
            let output = if command.verb == "resume" {
                send(db, Database::resume_expiry, request).await?
            } else {
                request["ExpiryPolicy"] = policy_change(&command.pairs);
                send(db, Database::update_expiry_policy, request).await?
            };
            Ok(format!("{} expiring", output.items_expiring_now))
        }
        ("describe", fields) => {
            let reply = json!(send(db, Database::describe_expiry, request).await?);
            let field = |name: &&str| reply.get(name).unwrap_or(&reply["ExpiryPolicy"][name]).to_string();
            Ok(fields.iter().map(field).collect::<Vec<_>>().join(" ").replace('"', ""))
        }
        _ => panic!("there is no command {} {:?}", command.verb, command.arguments),
    }
}
