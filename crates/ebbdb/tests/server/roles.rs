//! What each role and table pattern allows.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::*;

const DISPATCH: &str = include_str!("../../../server/src/operations.rs");
const DOCS: &str = include_str!("../../../../docs/security.md");

/// A request for each operation, about the table `$T`. Only whether it is denied matters, so most
/// say no more than which table they are about.
const REQUESTS: &str = r#"
GetItem {"TableName": "$T"}
Query {"TableName": "$T"}
Scan {"TableName": "$T"}
BatchGetItem {"RequestItems": {"$T": {}}}
TransactGetItems {"TransactItems": [{"Get": {"TableName": "$T"}}]}
ExecuteStatement (SELECT) {"Statement": "SELECT * FROM $T"}
BatchExecuteStatement (SELECT) {"Statements": [{"Statement": "SELECT * FROM $T"}]}
ExecuteTransaction (SELECT) {"TransactStatements": [{"Statement": "SELECT * FROM $T"}]}
DescribeTable {"TableName": "$T"}
DescribeTimeToLive {"TableName": "$T"}
DescribeExpiry {"TableName": "$T"}
ExplainItemExpiry {"TableName": "$T"}
ForecastExpiry {"TableName": "$T"}
DescribeBackup {"BackupArn": "$ARN/backup/none"}
DescribeContinuousBackups {"TableName": "$T"}
ListTagsOfResource {"ResourceArn": "$ARN"}
DescribeStream {"StreamArn": "$STREAM"}
GetShardIterator {"StreamArn": "$STREAM"}
GetRecords {"ShardIterator": "$ITERATOR"}
ListTables {}
ListStreams {}
ListBackups {}
DescribeServer {}
DescribeLimits {}
DescribeEndpoints {}
PutItem {"TableName": "$T"}
UpdateItem {"TableName": "$T"}
DeleteItem {"TableName": "$T"}
BatchWriteItem {"RequestItems": {"$T": []}}
TransactWriteItems {"TransactItems": [{"Put": {"TableName": "$T"}}]}
ExecuteStatement (other) {"Statement": "INSERT INTO $T VALUE {'pk': 'p'}"}
BatchExecuteStatement (other) {"Statements": [{"Statement": "DELETE FROM $T WHERE pk = 'p'"}]}
ExecuteTransaction (other) {"TransactStatements": [{"Statement": "UPDATE $T SET a = 1 WHERE pk = 'p'"}]}
CreateTable {"TableName": "$T"}
UpdateTable {"TableName": "$T"}
DeleteTable {"TableName": "$T"}
UpdateTimeToLive {"TableName": "$T"}
UpdateExpiryPolicy {"TableName": "$T"}
ResumeExpiry {"TableName": "$T"}
CreateBackup {"TableName": "$T"}
DeleteBackup {"BackupArn": "$ARN/backup/none"}
RestoreTableFromBackup {"BackupArn": "$ARN/backup/none", "TargetTableName": "mine-again"}
UpdateContinuousBackups {"TableName": "$T"}
TagResource {"ResourceArn": "$ARN"}
UntagResource {"ResourceArn": "$ARN"}
DownloadBackup {}
CheckDatabase {}
Erase {}
AcceptClock {}
SetClock {}
CreateAccessKey {}
ListAccessKeys {}
RevokeAccessKey {}
"#;

/// The label, the operation and the JSON of each request.
fn requests() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    REQUESTS.trim().lines().map(|line| {
        let (label, json) = line.split_at(line.find('{').unwrap());
        (label.trim(), label.split(' ').next().unwrap(), json)
    })
}

/// A server with the tables `mine` and `theirs`.
struct Shared {
    server: Server,
    admin: Key,
    /// For each table, what stands in for each `$NAME`.
    names: Vec<[(&'static str, String); 4]>,
}

impl Shared {
    fn new() -> Self {
        let server = Server::new();
        let mut shared = Self { admin: server.lock(), server, names: Vec::new() };
        shared.add_table("mine");
        shared.add_table("theirs");
        shared
    }

    fn add_table(&mut self, name: &str) {
        let call = |operation, request| self.server.call_as(&self.admin, operation, &request).ok();
        let definition = json!({
            "TableName": name,
            "AttributeDefinitions": [{ "AttributeName": "pk", "AttributeType": "S" }],
            "KeySchema": [{ "AttributeName": "pk", "KeyType": "HASH" }],
            "BillingMode": "PAY_PER_REQUEST",
            "StreamSpecification": { "StreamEnabled": true, "StreamViewType": "NEW_IMAGE" },
        });
        let table = &call("CreateTable", definition)["TableDescription"];
        let stream = &table["LatestStreamArn"];
        let shards = &call("DescribeStream", json!({ "StreamArn": stream }))["StreamDescription"]["Shards"];
        let start =
            json!({ "StreamArn": stream, "ShardId": shards[0]["ShardId"], "ShardIteratorType": "LATEST" });
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        self.names.push([
            ("$T", name.into()),
            ("$ARN", text(&table["TableArn"])),
            ("$STREAM", text(stream)),
            ("$ITERATOR", text(&call("GetShardIterator", start)["ShardIterator"])),
        ]);
    }

    fn key(&self, role: &str, pattern: Option<&str>) -> Key {
        self.server.create_key(&self.admin, role, pattern)
    }

    fn call(&self, key: &Key, operation: &str, template: &str, table: &str) -> Reply {
        let names = self.names.iter().find(|names| names[0].1 == table).unwrap();
        let json = names.iter().fold(template.to_owned(), |json, (name, value)| json.replace(name, value));
        self.server.call_as(key, operation, &serde_json::from_str(&json).unwrap())
    }

    fn allows(&self, key: &Key, operation: &str, template: &str, table: &str) -> bool {
        let reply = self.call(key, operation, template, table);
        let got_past =
            ["Validation", "ResourceNotFound", "BackupNotFound", "DuplicateItem", "TransactionCanceled"];
        let is_allowed =
            reply.status == 200 || got_past.iter().any(|name| reply.is(&format!("{name}Exception")));
        assert!(is_allowed || reply.is("AccessDeniedException"), "{operation}: {reply:?}");
        is_allowed
    }
}

#[test]
fn every_dispatched_operation_has_a_request_here() {
    let arms = DISPATCH.lines().filter_map(|line| line.trim().strip_prefix('"')?.split_once("\" =>"));
    let dispatched: BTreeSet<_> = arms.map(|(operation, _)| operation).collect();

    assert_eq!(dispatched, requests().map(|(_, operation, _)| operation).collect());
}

#[test]
fn docs_show_what_each_role_and_pattern_allows() {
    let shared = Shared::new();
    let keys = ["READ", "WRITE", "ADMIN"].map(|role| (shared.key(role, None), shared.key(role, Some("m*"))));

    let mut table =
        "| Operation | read | write | admin | With a pattern |\n|---|---|---|---|---|\n".to_owned();
    for (label, operation, json) in requests() {
        let (mut row, mut reaches) = (format!("| {label} |"), BTreeSet::new());
        for (whole, narrow) in &keys {
            let is_allowed = shared.allows(whole, operation, json, "mine");
            let reach = ["mine", "theirs"].map(|table| shared.allows(narrow, operation, json, table));
            row += if is_allowed { " yes |" } else { " no |" };
            if is_allowed {
                reaches.insert(reach);
            } else {
                assert_eq!(reach, [false, false], "a pattern adds {label} to a role");
            }
        }
        let reach = match Vec::from_iter(reaches)[..] {
            [[true, true]] => "yes",
            [[true, false]] => "its tables",
            [[false, false]] => "no",
            ref other => panic!("a pattern has no one effect on {label}: {other:?}"),
        };
        table += &format!("{row} {reach} |\n");
    }

    assert!(
        DOCS.replace('\r', "").contains(&format!("\n\n{table}\n")),
        "docs/security.md should hold:\n\n{table}"
    );
}

#[test]
fn one_table_outside_the_pattern_denies_the_whole_request_wherever_it_is_named() {
    let shared = Shared::new();
    let writer = shared.key("WRITE", Some("mine"));
    let second_action = |kind| {
        format!(
            r#"{{"TransactItems": [{{"Put": {{"TableName": "mine"}}}}, {{"{kind}": {{"TableName": "$T"}}}}]}}"#
        )
    };
    let second_statement = |list, statement| {
        format!(r#"{{"{list}": [{{"Statement": "nonsense"}}, {{"Statement": "{statement}"}}]}}"#)
    };
    let mut cases = vec![
        ("GetItem", r#"{"TableName": "$ARN"}"#.into()),
        ("ListStreams", r#"{"TableName": "$T"}"#.into()),
        ("ListBackups", r#"{"TableName": "$T"}"#.into()),
        ("BatchGetItem", r#"{"RequestItems": {"mine": {}, "$ARN": {}}}"#.into()),
        ("BatchWriteItem", r#"{"RequestItems": {"mine": [], "$ARN": []}}"#.into()),
        (
            "TransactGetItems",
            r#"{"TransactItems": [{"Get": {"TableName": "mine"}}, {"Get": {"TableName": "$T"}}]}"#.into(),
        ),
        (
            "ExecuteStatement",
            r#"{"Statement": "SELECT * FROM \"$T\".\"mine\" WHERE pk = ?", "Parameters": [{"S": "p"}]}"#
                .into(),
        ),
        ("BatchExecuteStatement", second_statement("Statements", "SELECT * FROM $T WHERE pk = 'p'")),
        (
            "ExecuteTransaction",
            second_statement("TransactStatements", "EXISTS(SELECT * FROM $T WHERE pk = 'p')"),
        ),
    ];
    cases.extend(
        ["ConditionCheck", "Put", "Update", "Delete"].map(|kind| ("TransactWriteItems", second_action(kind))),
    );

    for (operation, json) in cases {
        let allowed = ["mine", "theirs"].map(|table| shared.allows(&writer, operation, &json, table));
        assert_eq!(allowed, [true, false], "{operation} {json}");
    }
}

#[test]
fn denial_does_not_tell_whether_a_table_or_stream_exists() {
    let shared = Shared::new();
    let narrow = shared.key("ADMIN", Some("mine"));
    let replies = || {
        let about_a_table = requests().filter(|(.., json)| json.contains('$'));
        Vec::from_iter(
            about_a_table.map(|(_, operation, json)| shared.call(&narrow, operation, json, "theirs").body),
        )
    };

    let while_it_exists = replies();
    shared.call(&shared.admin, "DeleteTable", r#"{"TableName": "$T"}"#, "theirs").ok();

    assert_eq!(replies(), while_it_exists);
    let of_their_stream = shared.call(&narrow, "GetRecords", r#"{"ShardIterator": "$ITERATOR"}"#, "theirs");
    let of_no_stream = shared.call(&narrow, "GetRecords", r#"{"ShardIterator": "99$ITERATOR"}"#, "theirs");
    assert_eq!(of_their_stream.body, of_no_stream.body);
    assert!(!of_their_stream.body.contains("theirs"));
}

#[test]
fn listings_hold_only_what_the_pattern_covers_in_full_pages() {
    let mut shared = Shared::new();
    // More than a page of other tables lies between the first two that are covered.
    let hidden = (0..120).map(|number| format!("b-{number:03}"));
    hidden.chain(["a-mine", "c-mine", "d-mine"].map(String::from)).for_each(|name| shared.add_table(&name));
    let reader = shared.key("READ", Some("*mine"));

    for (operation, list, position) in
        [("ListTables", "TableNames", "TableName"), ("ListStreams", "Streams", "StreamArn")]
    {
        let page_after = |start: &Value| {
            let request = json!({ "Limit": 2, format!("ExclusiveStart{position}"): start });
            let page = shared.server.call_as(&reader, operation, &request).ok();
            let names =
                page[list].as_array().unwrap().iter().map(|entry| entry.get("TableName").unwrap_or(entry));
            (Value::from_iter(names.cloned()), page[format!("LastEvaluated{position}")].clone())
        };

        let (first, middle) = page_after(&Value::Null);

        assert_eq!(first, json!(["a-mine", "c-mine"]));
        assert_eq!(page_after(&middle), (json!(["d-mine", "mine"]), Value::Null));
    }
}
