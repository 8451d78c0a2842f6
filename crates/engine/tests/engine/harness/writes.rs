//! The commands that write items.

use ebbdb_engine::{Database, Result};
use serde_json::{Value as Json, json};

use super::{
    request::{TABLE, about_table, name, send, set_condition, value},
    words::{Command, is_number, listed, shown_item, split_key, typed, typed_key},
};

fn request(command: &Command) -> Json {
    let mut request = about_table();
    set_condition(&mut request, "ConditionExpression", command.condition);
    if command.verb == "put" {
        request["Item"] = typed_key(command.key());
        command.pairs.iter().for_each(|(name, value)| request["Item"][name] = typed(value));
    } else {
        request["Key"] = typed_key(command.key());
    }
    if command.verb == "update" {
        let assign = |(target, new): (&String, &String)| {
            format!("{} = {}", name(&mut request, target), value(&mut request, new))
        };
        let set: Vec<_> = command.pairs.iter().map(assign).collect();
        let removed = command.removed.iter().map(|target| name(&mut request, target)).collect();
        let clauses = [("SET", set), ("REMOVE", removed)].into_iter().filter(|(_, parts)| !parts.is_empty());
        let clauses: Vec<_> = clauses.map(|(word, parts)| format!("{word} {}", parts.join(", "))).collect();
        request["UpdateExpression"] = clauses.join(" ").into();
    }
    request
}

/// A second argument is the `ReturnValues`.
pub async fn single(db: &Database, command: &Command<'_>) -> Result<String> {
    let (mut request, returning) = (request(command), command.arguments.get(1));
    request["ReturnValues"] = json!(returning);
    let output = match command.verb {
        "put" => send(db, Database::put_item, request).await?,
        "update" => send(db, Database::update_item, request).await?,
        _ => send(db, Database::delete_item, request).await?,
    };
    Ok(returning.map_or("ok".into(), |_| shown_item(output.attributes.as_ref())))
}

pub async fn batch(db: &Database, members: &[Command<'_>]) -> Result<String> {
    let writes = members.iter().map(|member| match member.verb {
        "put" => json!({"PutRequest": {"Item": request(member)["Item"]}}),
        _ => json!({"DeleteRequest": {"Key": typed_key(member.key())}}),
    });
    send(db, Database::batch_write_item, json!({"RequestItems": {TABLE: Json::from_iter(writes)}})).await?;
    Ok("ok".into())
}

pub async fn transact(db: &Database, token: Option<&str>, members: &[Command<'_>]) -> Result<String> {
    let actions = members.iter().map(|member| match member.verb {
        "put" => json!({"Put": request(member)}),
        "update" => json!({"Update": request(member)}),
        "delete" => json!({"Delete": request(member)}),
        _ => json!({"ConditionCheck": request(member)}),
    });
    let request = json!({"TransactItems": Json::from_iter(actions), "ClientRequestToken": token});
    send(db, Database::transact_write_items, request).await?;
    Ok("ok".into())
}

/// A put, update, delete or get as an `INSERT`, `UPDATE`, `DELETE` or `SELECT`.
pub async fn partiql(db: &Database, command: &Command<'_>) -> Result<String> {
    let literal = |value: &str| if is_number(value) { value.into() } else { format!("'{value}'") };
    let (partition, sort) = split_key(command.key());
    let of_key = format!("WHERE pk = '{partition}' AND sk = '{sort}'");
    let pairs = command.pairs.iter().map(|(name, value)| (name, literal(value)));
    let statement = match command.verb {
        "put" => {
            let rest: String = pairs.map(|(name, value)| [", '", name, "': ", &value].concat()).collect();
            format!("INSERT INTO {TABLE} VALUE {{'pk': '{partition}', 'sk': '{sort}'{rest}}}")
        }
        "update" => {
            let set = pairs.map(|(name, value)| format!(r#"SET "{name}" = {value}"#));
            let removed = command.removed.iter().map(|name| format!(r#"REMOVE "{name}""#));
            format!("UPDATE {TABLE} {} {of_key}", set.chain(removed).collect::<Vec<_>>().join(" "))
        }
        "delete" => format!("DELETE FROM {TABLE} {of_key}"),
        _ => {
            let columns = |names: &str| listed(names.split(',').map(|name| format!(r#""{name}""#)));
            format!("SELECT {} FROM {TABLE} {of_key}", command.option("show").map_or("*".into(), columns))
        }
    };
    let output = send(db, Database::execute_statement, json!({"Statement": statement})).await?;
    Ok(if command.verb == "get" { shown_item(output.items.first()) } else { "ok".into() })
}
