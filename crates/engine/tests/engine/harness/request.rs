//! Builds a request to the table `things`, and sends it as DynamoDB's JSON.

use ebbdb_engine::{Database, Result};
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

use super::words::{comparison, typed};

pub const TABLE: &str = "things";

pub async fn send<R: DeserializeOwned, T>(
    db: &Database,
    operation: impl AsyncFnOnce(&Database, R) -> Result<T>,
    request: Json,
) -> Result<T> {
    operation(db, ebbdb_model::json::decode(request.to_string().as_bytes()).unwrap()).await
}

pub fn about_table() -> Json {
    json!({"TableName": TABLE})
}

/// Adds `name` to the request's placeholders, and returns what stands for it.
pub fn name(request: &mut Json, name: &str) -> String {
    placeholder(&mut request["ExpressionAttributeNames"], '#', name.into())
}

pub fn value(request: &mut Json, value: &str) -> String {
    placeholder(&mut request["ExpressionAttributeValues"], ':', typed(value))
}

fn placeholder(known: &mut Json, sign: char, meaning: Json) -> String {
    let placeholder = format!("{sign}p{}", known.as_object().map_or(0, |known| known.len()));
    known[&placeholder] = meaning;
    placeholder
}

pub fn set_condition(request: &mut Json, parameter: &str, condition: Option<&str>) {
    request[parameter] = match condition {
        None => return,
        Some("exists") => "attribute_exists(pk)".into(),
        Some("absent") => "attribute_not_exists(pk)".into(),
        Some(condition) => {
            let (left, operator, right) = comparison(condition);
            format!("{} {operator} {}", name(request, left), value(request, right)).into()
        }
    };
}

/// `names` are separated by commas. The key is always projected.
pub fn set_projection(request: &mut Json, names: Option<&str>) {
    if let Some(names) = names.filter(|names| *names != "all") {
        let names: Vec<_> = names.split(',').map(|projected| name(request, projected)).collect();
        request["ProjectionExpression"] = format!("pk, sk, {}", names.join(", ")).into();
    }
}
