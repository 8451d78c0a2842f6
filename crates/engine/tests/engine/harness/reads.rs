//! The commands that read items.

use ebbdb_engine::{Database, Result};
use serde_json::{Value as Json, json};

use super::{
    request::{TABLE, about_table, name, send, set_condition, set_projection, value},
    words::{Attributes, Command, listed, shown, shown_item, typed_key, untyped},
};

fn about_key(key: &str) -> Json {
    json!({"TableName": TABLE, "Key": typed_key(key)})
}

pub async fn get(db: &Database, command: &Command<'_>) -> Result<String> {
    let mut request = about_key(command.key());
    set_projection(&mut request, command.option("show"));
    Ok(shown_item(send(db, Database::get_item, request).await?.item.as_ref()))
}

/// Answers with the keys found.
pub async fn get_many(db: &Database, command: &Command<'_>) -> Result<String> {
    let keys = command.arguments.iter();
    let items: Vec<_> = if command.verb == "batch-get" {
        let keys: Json = keys.map(|key| typed_key(key)).collect();
        let output = send(db, Database::batch_get_item, json!({"RequestItems": {TABLE: {"Keys": keys}}}));
        output.await?.responses.into_values().flatten().collect()
    } else {
        let gets: Json = keys.map(|key| json!({"Get": about_key(key)})).collect();
        let output = send(db, Database::transact_get_items, json!({"TransactItems": gets}));
        output.await?.responses.into_iter().flatten().collect()
    };
    let mut found: Vec<_> = items.iter().map(|item| untyped(item).0).collect();
    found.sort();
    Ok(listed(found))
}

pub fn partition_key(index: Option<&str>) -> &'static str {
    match index {
        Some("by_owner") => "owner",
        Some("by_colour") => "colour",
        _ => "pk",
    }
}

/// Reads every page of a scan or a query.
pub async fn pages(db: &Database, command: &Command<'_>) -> Result<String> {
    let mut request = about_table();
    request["IndexName"] = json!(command.option("on"));
    request["Limit"] = json!(command.option("limit").map(|limit| limit.parse::<u32>().unwrap()));
    set_condition(&mut request, "FilterExpression", command.condition);
    set_projection(&mut request, command.option("show"));
    if command.verb == "query" {
        let key = name(&mut request, partition_key(command.option("on")));
        request["KeyConditionExpression"] = format!("{key} = {}", value(&mut request, command.key())).into();
        request["ScanIndexForward"] = json!(!command.has("backwards"));
    }
    let (mut rows, mut scanned) = (Vec::new(), Vec::new());
    loop {
        let page = match command.verb {
            "query" => send(db, Database::query, request.clone()).await?,
            _ => send(db, Database::scan, request.clone()).await?,
        };
        rows.extend(page.items.iter().flatten().map(untyped));
        scanned.push(page.scanned_count);
        let Some(last) = page.last_evaluated_key else { return Ok(shown_pages(command, rows, &scanned)) };
        request["ExclusiveStartKey"] = json!(last);
    }
}

/// Keys, with attributes if there is a `show`, and each page's `ScannedCount` if there is a `limit`.
pub fn shown_pages(command: &Command, mut rows: Vec<(String, Attributes)>, scanned: &[usize]) -> String {
    // DynamoDB promises an order only by sort key, and our global indexes have none.
    if command.verb == "scan" || partition_key(command.option("on")) != "pk" {
        rows.sort();
    }
    let rows = listed(rows.into_iter().map(|(key, attributes)| match command.option("show") {
        Some(_) => key + &shown(Some(&attributes)),
        None => key,
    }));
    if command.option("limit").is_some() { format!("{rows} scanning {scanned:?}") } else { rows }
}

/// The state, the rule and the deadline; or with the verb `notes`, the notes.
pub async fn explain(db: &Database, command: &Command<'_>) -> Result<String> {
    let explanation = send(db, Database::explain_item_expiry, about_key(command.key())).await?;
    if command.verb == "notes" {
        return Ok(explanation.notes.join(" "));
    }
    let reply = json!(explanation);
    let words =
        [("", "State"), (" ", "Rule"), (" at ", "ExpiresAtMillis"), (" written ", "ModifiedAtMillis")];
    let words = words.iter().filter_map(|(lead, field)| Some(format!("{lead}{}", reply.get(field)?)));
    Ok(words.collect::<String>().replace('"', ""))
}
