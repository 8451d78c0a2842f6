//! Starting and stopping `ebbdb serve`.

use std::{
    env,
    io::{BufRead, BufReader, Read},
    net::SocketAddr,
    path::Path,
    process::{Child, Command, Stdio},
};

use aws_sdk_dynamodb::config::{BehaviorVersion, Region, retry::RetryConfig};
use serde_json::json;

use super::Key;

/// Where the test clock starts, in epoch seconds.
pub const START: u64 = 1_461_925_380;

/// `ebbdb`, without any settings of whoever runs the tests.
pub fn ebbdb() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ebbdb"));
    for (name, _) in env::vars_os() {
        if ["EBBDB_", "AWS_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    command.stdin(Stdio::null()).stdout(Stdio::piped());
    command
}

pub fn bare_serve() -> Command {
    let mut command = ebbdb();
    command.arg("serve");
    command
}

/// `ebbdb serve` on a free loopback port.
pub fn serve() -> Command {
    let mut command = bare_serve();
    command.args(["--listen", "127.0.0.1:0"]);
    command
}

pub fn serve_from(directory: impl AsRef<Path>) -> Command {
    let mut command = serve();
    command.arg("--data").arg(directory.as_ref());
    command
}

/// The URL of a database that nobody has used, if the tests run under `cluster/local`.
pub fn new_mongodb() -> Option<String> {
    let mongos = env::var("MONGODB_URL").ok().filter(|_| cfg!(feature = "mongodb"))?;
    Some(format!("{mongos}/test-{}", fastrand::u64(..)))
}

/// In memory, or on MongoDB if there is one.
pub fn serve_on_test_clock() -> Command {
    let mut command = serve();
    command.arg(new_mongodb().map_or("--in-memory".into(), |url| format!("--store={url}")));
    command.arg(format!("--test-clock={START}"));
    command
}

/// A running server. Dropping it kills it without warning, as `kill -9` does.
pub struct Server {
    pub address: SocketAddr,
    process: Child,
}

/// The two SDKs have the same settings but no common builder.
macro_rules! sdk_client {
    ($sdk:ident, $address:expr, $credentials:expr) => {
        $sdk::Client::from_conf(
            $sdk::Config::builder()
                .behavior_version(BehaviorVersion::latest())
                .endpoint_url(format!("http://{}", $address))
                .region(Region::new("us-east-1"))
                .credentials_provider($credentials)
                .http_client(aws_smithy_http_client::Builder::new().build_http())
                // A retry would hide a failure.
                .retry_config(RetryConfig::disabled())
                .build(),
        )
    };
}

impl Server {
    /// With the test clock at [`START`].
    pub fn new() -> Self {
        Self::start(&mut serve_on_test_clock())
    }

    /// Returns once the server has printed its endpoint.
    pub fn start(command: &mut Command) -> Self {
        let mut process = command.spawn().unwrap();
        let Some(address) = announced_address(&mut process) else {
            panic!("the server did not start: {:?}", process.wait())
        };
        Self { address, process }
    }

    pub fn client(&self) -> aws_sdk_dynamodb::Client {
        self.client_with(&Key::made_up())
    }

    pub fn client_with(&self, key: &Key) -> aws_sdk_dynamodb::Client {
        sdk_client!(aws_sdk_dynamodb, self.address, key.credentials())
    }

    pub fn streams(&self) -> aws_sdk_dynamodbstreams::Client {
        self.streams_with(&Key::made_up())
    }

    pub fn streams_with(&self, key: &Key) -> aws_sdk_dynamodbstreams::Client {
        sdk_client!(aws_sdk_dynamodbstreams, self.address, key.credentials())
    }

    /// Kills a server whose standard error is piped, and returns all that it has printed since its
    /// first line.
    pub fn into_log(mut self) -> String {
        self.process.kill().unwrap();
        let (output, errors) = (self.process.stdout.take().unwrap(), self.process.stderr.take().unwrap());
        std::io::read_to_string(output.chain(errors)).unwrap()
    }

    /// Moves the test clock, and returns the epoch millisecond that it then shows.
    pub fn advance_millis(&self, millis: u64) -> u64 {
        self.call("SetClock", &json!({ "AdvanceMillis": millis })).ok()["EpochMillis"].as_u64().unwrap()
    }

    #[cfg(unix)]
    pub fn stop_with(mut self, signal: rustix::process::Signal) -> std::process::ExitStatus {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.process), signal).unwrap();
        self.process.wait().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Either may fail only because the process has already ended.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// `None` if the process ends without printing an endpoint.
fn announced_address(process: &mut Child) -> Option<SocketAddr> {
    let greeting = BufReader::new(process.stdout.as_mut()?).lines().next()?.unwrap();
    let address = greeting.split(' ').find_map(|word| word.split_once("://")?.1.parse().ok());
    if address.is_none() {
        process.kill().unwrap();
    }
    address
}

/// What a server that must not start writes to standard error.
#[track_caller]
pub fn complaint(command: &mut Command) -> String {
    let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
    if announced_address(&mut process).is_some() {
        process.kill().unwrap();
    }
    let output = process.wait_with_output().unwrap();
    // A panic exits with 101, and an abort or the kill above has no code.
    assert!(matches!(output.status.code(), Some(1..=7)), "the server did not refuse to start: {output:?}");
    String::from_utf8(output.stderr).unwrap()
}
