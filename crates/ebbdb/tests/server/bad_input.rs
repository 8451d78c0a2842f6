//! Requests that must get a 4xx and leave the server serving.

use std::io::Write;

use serde_json::json;

use crate::support::*;

const MAX_BODY_BYTES: usize = 16 << 20;

/// Runs `requests` against a server, which must afterwards still write and read, and hold nothing new.
async fn survives(requests: impl FnOnce(&Server)) -> Outcome {
    let table = Table::new().await?;
    requests(&table.server);
    table.put(key(1)).send().await?;
    assert_eq!(table.items().await?, [key(1)]);
    Ok(())
}

fn nest(open: &str, core: &str, close: &str, levels: usize) -> String {
    open.repeat(levels) + core + &close.repeat(levels)
}

/// Puts `key(1)` with one more attribute. It is text, since a JSON tree this deep cannot be built.
fn put_value(server: &Server, value: &str) -> Reply {
    let item = format!(r#"{{"pk": {{"S": "p"}}, "sk": {{"N": "1"}}, "v": {value}}}"#);
    server.post("PutItem", format!(r#"{{"TableName": "{TABLE}", "Item": {item}}}"#))
}

fn scan_with_filter(server: &Server, filter: &str) -> Reply {
    server.call("Scan", &json!({ "TableName": TABLE, "FilterExpression": filter }))
}

#[tokio::test]
async fn malformed_json_is_refused() -> Outcome {
    let bodies: [&[u8]; _] = [
        b"",
        b"{",
        b"null",
        b"{} {}",
        br#"{"TableName": 7}"#,
        br#"{"TableName": "\ud800"}"#,
        b"{\"TableName\": \"\xff\"}",
    ];
    survives(|server| {
        for body in bodies {
            server.post("Scan", body).assert_refused(400, "SerializationException", "");
        }
    })
    .await
}

#[tokio::test]
async fn array_in_place_of_a_request_is_refused() -> Outcome {
    survives(|server| {
        for (operation, body) in [("Scan", "[]"), ("DeleteTable", r#"["Things"]"#)] {
            server.post(operation, body).assert_refused(400, "SerializationException", "");
        }
    })
    .await
}

#[tokio::test]
async fn long_list_of_empty_members_gets_a_short_refusal() -> Outcome {
    let create = |members| {
        let definitions = vec!["{}"; members].join(",");
        format!(r#"{{"TableName": "Other", "AttributeDefinitions": [{definitions}]}}"#)
    };
    survives(|server| {
        for (members, reason) in [(65_536, "100 validation errors"), (65_537, "more than 65536 members")] {
            server.post("CreateTable", create(members)).assert_refused(400, "ValidationException", reason);
        }
    })
    .await
}

#[tokio::test]
async fn body_past_16_mb_is_refused_however_it_is_framed() -> Outcome {
    let padded = |length: usize| "{}".to_owned() + &" ".repeat(length - 2);
    survives(|server| {
        let chunked = |body: String| {
            let head = head("ListTables") + "Transfer-Encoding: chunked\r\n";
            server.send(&head, format!("{:x}\r\n{body}\r\n0\r\n\r\n", body.len()))
        };
        let only_announced = head("ListTables") + "Content-Length: 1000000000000\r\n";

        server.post("ListTables", padded(MAX_BODY_BYTES)).ok();
        chunked(padded(MAX_BODY_BYTES)).ok();
        for reply in [
            server.post("ListTables", padded(MAX_BODY_BYTES + 1)),
            chunked(padded(MAX_BODY_BYTES + 1)),
            chunked(padded(2 * MAX_BODY_BYTES)),
            server.send(&only_announced, ""),
        ] {
            reply.assert_refused(413, "ValidationException", "larger than the limit");
        }
    })
    .await
}

#[tokio::test]
async fn broken_http_and_abandoned_requests_are_survived() -> Outcome {
    survives(|server| {
        assert_eq!(server.send("not HTTP at all\r\n", "").status, 400);
        let bad_chunk = server.send(&(head("ListTables") + "Transfer-Encoding: chunked\r\n"), "zz\r\n");
        assert_eq!(bad_chunk.status, 400);
        write!(server.connect(), "{}Content-Length: 100\r\n\r\n{{", head("PutItem")).unwrap();
    })
    .await
}

#[tokio::test]
async fn value_nested_past_32_levels_is_refused() -> Outcome {
    survives(|server| {
        for (open, close) in [(r#"{"L": ["#, "]}"), (r#"{"M": {"a": "#, "}}")] {
            let put_nested = |levels| put_value(server, &nest(open, r#"{"N": "1"}"#, close, levels));
            put_nested(31).ok();
            put_nested(33).assert_invalid("Nesting");
            put_nested(100_000).assert_invalid("Nesting");
        }
    })
    .await
}

#[tokio::test]
async fn deep_json_is_refused_wherever_it_stands() -> Outcome {
    let deep = nest("[", "", "]", 100_000);
    survives(|server| {
        for reply in [
            server.post("Scan", &deep),
            server.post("Scan", format!(r#"{{"TableName": "{TABLE}", "Unknown": {deep}}}"#)),
            server.post("UpdateExpiryPolicy", format!(r#"{{"ExpiryPolicy": {{"MaxAgeSeconds": {deep}}}}}"#)),
            put_value(server, &format!(r#"{{"Unknown": {deep}}}"#)),
        ] {
            assert_eq!(reply.status, 400, "{}", reply.body);
        }
    })
    .await
}

#[tokio::test]
async fn expression_past_4_kb_is_refused() -> Outcome {
    survives(|server| {
        scan_with_filter(server, &format!("{:4096}", "attribute_exists(a)")).ok();
        scan_with_filter(server, &format!("{:4097}", "attribute_exists(a)")).assert_invalid("size");
    })
    .await
}

#[tokio::test]
async fn deep_expression_is_refused() -> Outcome {
    survives(|server| {
        for filter in ["(".repeat(4000), "NOT ".repeat(1000) + "a = b", "size(".repeat(800)] {
            scan_with_filter(server, &filter).assert_invalid("Invalid FilterExpression");
        }
        let update = json!({
            "TableName": TABLE,
            "Key": { "pk": { "S": "p" }, "sk": { "N": "2" } },
            "UpdateExpression": format!("SET a = {}", "list_append(".repeat(340)),
        });
        server.call("UpdateItem", &update).assert_invalid("Invalid UpdateExpression");
    })
    .await
}

#[tokio::test]
async fn deepest_legal_condition_is_evaluated_by_reads_and_writes() -> Outcome {
    let table = Table::new().await?;
    let is_absent = "NOT ".repeat(299) + "attribute_exists(pk)";

    table.put(key(1)).condition_expression(&is_absent).send().await?;
    let page = table.scan().filter_expression(&is_absent).send().await?;

    assert_eq!((page.count, page.scanned_count), (0, 1));
    Ok(())
}

#[tokio::test]
async fn deep_statement_is_refused() -> Outcome {
    let select = |condition: String| format!("SELECT * FROM Things WHERE {condition}");
    let insert = |value: String| format!("INSERT INTO Things VALUE {{'pk': 'p', 'sk': 2, 'v': {value}}}");
    survives(|server| {
        for statement in [
            select(nest("(", "sk = 1", ")", 4000)),
            select(nest("(", "sk = 1", ")", 100_000)),
            select("NOT ".repeat(2000) + "sk = 1"),
            select(nest("size(", "a", ")", 1300) + " = 1"),
            insert(nest("[", "1", "]", 33)),
            insert(nest("[", "1", "]", 4000)),
            insert(nest("{'a':", "1", "}", 1300)),
            insert(nest("<<", "1", ">>", 2000)),
        ] {
            server.call("ExecuteStatement", &json!({ "Statement": statement })).assert_invalid("");
        }
    })
    .await
}

#[tokio::test]
async fn unknown_parameter_is_refused_by_name() -> Outcome {
    let item = json!({ "pk": { "S": "p" }, "sk": { "N": "2" } });
    let misspelt = json!({ "TableName": TABLE, "Item": item, "Conditon": "attribute_exists(pk)" });
    survives(|server| {
        server.call("PutItem", &misspelt).assert_invalid("Conditon");
        let transaction = json!({ "TransactItems": [{ "Put": misspelt }] });
        server.call("TransactWriteItems", &transaction).assert_invalid("Conditon");
        let policy = json!({ "TableName": TABLE, "ExpiryPolicy": { "MaxAgeDays": 30 } });
        server.call("UpdateExpiryPolicy", &policy).assert_invalid("MaxAgeDays");
    })
    .await
}

#[tokio::test]
async fn unknown_operation_is_refused_by_name() -> Outcome {
    survives(|server| {
        for (reply, reason) in [
            (server.post("Frobnicate", "{}"), "Frobnicate"),
            (server.post("CreateGlobalTable", "{}"), "other AWS services"),
            (server.send("POST / HTTP/1.1\r\nContent-Length: 2\r\n", "{}"), "X-Amz-Target"),
        ] {
            reply.assert_refused(400, "UnknownOperationException", reason);
        }
    })
    .await
}
