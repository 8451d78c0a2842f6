//! Requests that cost far more to parse or to hold than any valid one.

use crate::wire::dynamodb_request;

pub const TABLE: &str = "target";
/// Just under the largest body that is allowed.
pub const BODY_BYTES: usize = 16_000_000;
const NESTING: usize = 100_000;
/// Short enough to pass the limit on an expression's length, and so reach its parser.
const EXPRESSION_BYTES: usize = 4_000;

pub fn put_string(bytes: usize) -> Vec<u8> {
    put(&format!(r#"{{"S":"{}"}}"#, "x".repeat(bytes)))
}

pub fn nested() -> Vec<Vec<u8>> {
    let nest =
        |open: &str, core, close: &str| format!("{}{core}{}", open.repeat(NESTING), close.repeat(NESTING));
    let unclosed = |open: &str| open.repeat(EXPRESSION_BYTES / open.len());
    vec![
        put(&nest(r#"{"L":["#, "", "]}")),
        put(&nest(r#"{"M":{"a":"#, r#"{"N":"1"}"#, "}}")),
        on_table("UpdateExpiryPolicy", &format!(r#""ExpiryPolicy":{{"Removal":{}}}"#, nest("[", "", "]"))),
        on_table("Scan", &format!(r#""FilterExpression":"{}""#, unclosed("("))),
        on_table("Scan", &format!(r#""FilterExpression":"{}""#, unclosed("NOT "))),
        request(
            "ExecuteStatement",
            &format!(r#""Statement":"SELECT * FROM {TABLE} WHERE a = {}""#, unclosed("[")),
        ),
    ]
}

pub fn of_tiny_members() -> Vec<Vec<u8>> {
    let many = |member: &str| format!("{member},").repeat(BODY_BYTES / (member.len() + 1)) + member;
    vec![
        put(&format!(r#"{{"L":[{}]}}"#, many(r#"{"N":"1"}"#))),
        put(&format!(r#"{{"SS":[{}]}}"#, many(r#""""#))),
        on_table("GetItem", &format!(r#""AttributesToGet":[{}]"#, many(r#""a""#))),
        on_table("UpdateExpiryPolicy", &format!(r#""ExpiryPolicy":{{"Removal":[{}]}}"#, many("0"))),
        request("BatchGetItem", &format!(r#""RequestItems":{{"{TABLE}":{{"Keys":[{}]}}}}"#, many("{}"))),
        request("TransactWriteItems", &format!(r#""TransactItems":[{}]"#, many("{}"))),
    ]
}

fn put(value: &str) -> Vec<u8> {
    on_table("PutItem", &format!(r#""Item":{{"pk":{{"S":"a"}},"sk":{{"S":"b"}},"value":{value}}}"#))
}

fn on_table(operation: &str, members: &str) -> Vec<u8> {
    request(operation, &format!(r#""TableName":"{TABLE}",{members}"#))
}

fn request(operation: &str, members: &str) -> Vec<u8> {
    dynamodb_request(operation, format_args!("{{{members}}}"))
}
