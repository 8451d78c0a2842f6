//! Running the commands beside a table, and seeing what it then holds.

use std::{
    fs,
    io::Write,
    path::PathBuf,
    process::{Command, Stdio},
    thread,
};

use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Server, TABLE};

/// A folder to work in, and a table with the key `pk` (text) and `sk` (number) and TTL on `expires`.
pub struct Desk {
    pub server: Server,
    folder: TempDir,
}

#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Run {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, Some(0), "{self:?}");
        self
    }

    #[track_caller]
    pub fn failed(self, cause: &str) -> Self {
        self.ended(1, cause)
    }

    #[track_caller]
    pub fn ended(self, code: i32, cause: &str) -> Self {
        assert!(
            self.code == Some(code) && self.err.contains(cause),
            "expected {code}, {cause:?} in {self:?}"
        );
        self
    }

    /// It succeeded, and printed `words` with any amount of space between them.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        let said = self.out.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(said.contains(words), "expected {words:?} in {self:?}");
        self.ok()
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok().out).unwrap()
    }
}

impl Desk {
    pub fn new() -> Self {
        Self::on(Server::new())
    }

    pub fn on(server: Server) -> Self {
        let desk = Self { server, folder: TempDir::new().unwrap() };
        desk.create_table();
        desk
    }

    fn create_table(&self) {
        let defined = |name, kind| json!({ "AttributeName": name, "AttributeType": kind });
        let key = |name, role| json!({ "AttributeName": name, "KeyType": role });
        let index = |name| json!({ "IndexName": name, "KeySchema": [key(name, "HASH")], "Projection": { "ProjectionType": "KEYS_ONLY" } });
        self.call(
            "CreateTable",
            json!({
                "BillingMode": "PAY_PER_REQUEST",
                "AttributeDefinitions": [defined("pk", "S"), defined("sk", "N"), defined("team", "S"), defined("hash", "B")],
                "KeySchema": [key("pk", "HASH"), key("sk", "RANGE")],
                "GlobalSecondaryIndexes": [index("team"), index("hash")],
            }),
        );
        let ttl = json!({ "Enabled": true, "AttributeName": "expires" });
        self.call("UpdateTimeToLive", json!({ "TimeToLiveSpecification": ttl }));
    }

    pub fn empty_table(&self) {
        self.call("DeleteTable", json!({}));
        self.create_table();
    }

    /// An operation on the table.
    pub fn call(&self, operation: &str, mut request: Value) -> Value {
        request["TableName"] = TABLE.into();
        self.server.call(operation, &request).ok()
    }

    pub fn put(&self, sk: u64, mut item: Value) {
        item["sk"] = json!({ "N": sk.to_string() });
        item.as_object_mut().unwrap().entry("pk").or_insert(json!({ "S": "p" }));
        self.call("PutItem", json!({ "Item": item }));
    }

    /// With their own deadlines and pins, in the order of `sk` and then `pk`.
    pub fn items(&self) -> Vec<Value> {
        let (mut items, mut start) = (Vec::new(), Value::Null);
        loop {
            let mut page = self.call("Scan", json!({ "ReturnExpiry": "OWN", "ExclusiveStartKey": start }));
            items.append(page["Items"].as_array_mut().unwrap());
            start = page["LastEvaluatedKey"].take();
            if start.is_null() {
                let sk = |item: &Value| item["sk"]["N"].as_str().unwrap().parse::<i128>().unwrap();
                items.sort_by_cached_key(|item| (sk(item), item["pk"].to_string()));
                return items;
            }
        }
    }

    /// What each item has under `name`.
    pub fn values(&self, name: &str) -> Value {
        self.items().iter().map(|item| item[name].clone()).collect()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// In `line`, `@` stands for the table. An import or an export need not name it.
    pub fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace().map(|word| if word == "@" { TABLE } else { word });
        let subcommand = words.next().unwrap();
        let mut command = self.server.command(subcommand);
        command.args(matches!(subcommand, "import" | "export").then_some(TABLE));
        command.args(words).current_dir(&self.folder).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, line: &str) -> Run {
        self.pipe("", line)
    }

    pub fn pipe(&self, input: impl AsRef<[u8]>, line: &str) -> Run {
        let mut child = self.command(line).stdin(Stdio::piped()).spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref().to_vec());
        // The command may rightly stop reading before the end.
        thread::spawn(move || stdin.write_all(&input).ok());
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Run { code: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
    }

    /// Imports `content`, from a file called `name`, into an empty table.
    pub fn load(&self, name: &str, content: impl AsRef<[u8]>, flags: &str) -> Run {
        self.empty_table();
        self.write(name, content);
        self.run(&format!("import {name} {flags}"))
    }
}

pub fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(content.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// A line of plain JSON, with `more` members after its key.
pub fn line(sk: u64, more: &str) -> String {
    format!("{{\"pk\":\"p\",\"sk\":{sk}{}{more}}}\n", if more.is_empty() { "" } else { "," })
}

/// Values of one type, as DynamoDB writes them.
pub fn typed<T: serde::Serialize>(kind: &str, values: impl IntoIterator<Item = T>) -> Value {
    values.into_iter().map(|value| json!({ kind: value })).collect()
}
