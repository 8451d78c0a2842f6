//! Access keys, and requests signed with them by AWS's own library.

use std::{
    process::Command,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use aws_sdk_dynamodb::config::Credentials;
use aws_sigv4::{
    http_request::{SignableBody, SignableRequest, SigningSettings, sign},
    sign::v4::SigningParams,
};
use ebbdb_engine::{SystemTimeSource, TimeSource};
use serde_json::{Value, json};

use super::{Reply, Server, ebbdb, target};

#[derive(Clone)]
pub struct Key {
    pub id: String,
    pub secret: String,
}

impl Key {
    pub fn made_up() -> Self {
        Self { id: "any".into(), secret: "any".into() }
    }

    /// From the reply to CreateAccessKey.
    pub fn of(created: &Value) -> Self {
        let text = |name| created[name].as_str().unwrap().to_owned();
        Self { id: text("AccessKeyId"), secret: text("SecretAccessKey") }
    }

    pub fn credentials(&self) -> Credentials {
        Credentials::new(&self.id, &self.secret, None, None, "tests")
    }

    pub fn environment(&self) -> [(&str, &str); 2] {
        [("AWS_ACCESS_KEY_ID", &self.id), ("AWS_SECRET_ACCESS_KEY", &self.secret)]
    }
}

/// A request to sign, in a form that lets a test get any part of it wrong.
pub struct Draft<'a> {
    pub key: &'a Key,
    pub path: &'a str,
    pub headers: Vec<(&'a str, String)>,
    pub body: SignableBody<'a>,
    pub service: &'a str,
    pub region: &'a str,
    pub time: SystemTime,
}

impl<'a> Draft<'a> {
    pub fn new(key: &'a Key, operation: &str, body: &'a str) -> Self {
        Self {
            key,
            path: "/",
            headers: vec![("host", "ebbdb.example".into()), ("x-amz-target", target(operation))],
            body: SignableBody::Bytes(body.as_bytes()),
            service: "dynamodb",
            region: "us-east-1",
            time: UNIX_EPOCH + Duration::from_millis(SystemTimeSource::default().wall().millis()),
        }
    }

    /// The head, to which more header lines can be added.
    pub fn signed(self) -> String {
        let identity = self.key.credentials().into();
        let signer = SigningParams::builder().identity(&identity).name(self.service).region(self.region);
        let signer = signer.time(self.time).settings(SigningSettings::default()).build().unwrap();
        let given = || self.headers.iter().map(|(name, value)| (*name, value.as_str()));
        let request = SignableRequest::new("POST", self.path, given(), self.body).unwrap();
        let (added, _) = sign(request, &signer.into()).unwrap().into_parts();
        let lines = given().chain(added.headers()).map(|(name, value)| format!("{name}: {value}\r\n"));
        format!("POST {} HTTP/1.1\r\n{}", self.path, lines.collect::<String>())
    }
}

impl Server {
    /// Makes the first key, an admin, after which every request must be signed.
    pub fn lock(&self) -> Key {
        Key::of(&self.call("CreateAccessKey", &json!({ "Role": "ADMIN" })).ok())
    }

    pub fn create_key(&self, admin: &Key, role: &str, pattern: Option<&str>) -> Key {
        Key::of(
            &self.call_as(admin, "CreateAccessKey", &json!({ "Role": role, "TablePattern": pattern })).ok(),
        )
    }

    pub fn call_as(&self, key: &Key, operation: &str, request: &Value) -> Reply {
        let body = request.to_string();
        self.send_sized(&Draft::new(key, operation, &body).signed(), &body)
    }

    pub fn send_sized(&self, head: &str, body: &str) -> Reply {
        self.send(&format!("{head}Content-Length: {}\r\n", body.len()), body)
    }

    /// The `ebbdb` command with these arguments, aimed at this server.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = ebbdb();
        command.args(arguments.split(' ')).env("AWS_ENDPOINT_URL", format!("http://{}", self.address));
        command
    }
}

/// What a command that must succeed writes to standard output, and to standard error.
#[track_caller]
pub fn printed(command: &mut Command) -> (String, String) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

/// Makes an admin key in the directory of a server that is not running.
pub fn create_admin_in(directory: impl AsRef<std::path::Path>) -> Key {
    let (json, _) =
        printed(ebbdb().args("key create --role admin --json --data".split(' ')).arg(directory.as_ref()));
    Key::of(&serde_json::from_str(&json).unwrap())
}
