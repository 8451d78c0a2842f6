//! How the commands reach a running server. They take their settings as the AWS CLI does.

use std::{env, fs, io::Read, path::PathBuf, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use backon::{BlockingRetryable, ExponentialBuilder};
use ebbdb_engine::{SystemTimeSource, TimeSource};
use ebbdb_server::{
    crypto_provider, is_loopback,
    signature::{self, Credentials},
};
use serde_json::Value;
use ureq::{
    Agent, Proxy,
    http::{Request, Uri, header, uri::Authority},
    tls::{self, Certificate, PemItem, RootCerts, TlsConfig},
};

const DEFAULT_ENDPOINT: &str = "http://127.0.0.1:8000";
/// Only connecting is timed, since some operations rightly take hours.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Enough for each of an import's threads to keep its own.
const IDLE_CONNECTIONS: usize = 64;
/// Waits for a minute or two in all.
const WHILE_THROTTLED: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(20))
    .with_max_delay(Duration::from_secs(2))
    .with_max_times(36)
    .with_jitter();

/// The flag that every command which calls a server shares.
#[derive(clap::Args)]
pub struct Endpoint {
    /// The server [default: $AWS_ENDPOINT_URL_DYNAMODB, $AWS_ENDPOINT_URL or http://127.0.0.1:8000]
    #[arg(long, global = true, value_name = "URL")]
    endpoint_url: Option<String>,
}

/// An error that the server answered with. Callers can `downcast_ref` to it.
#[derive(Debug, thiserror::Error)]
#[error("{exception}: {message}")]
pub struct Refusal {
    /// Such as `ThrottlingException`.
    pub exception: String,
    pub message: String,
}

/// Clones share their connections, which are kept open between calls.
#[derive(Clone)]
pub struct Client {
    agent: Agent,
    url: Uri,
    host: Authority,
    region: String,
    credentials: Option<Credentials>,
}

impl Endpoint {
    /// Nothing is sent until the first call.
    pub fn client(&self) -> Result<Client> {
        let url = (self.endpoint_url.clone())
            .or_else(|| setting(&["AWS_ENDPOINT_URL_DYNAMODB", "AWS_ENDPOINT_URL"]))
            .unwrap_or_else(|| DEFAULT_ENDPOINT.into());
        let (url, host) = parse_url(&url)
            .with_context(|| format!("the endpoint must be a URL such as {DEFAULT_ENDPOINT}"))?;
        let mut config = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .max_idle_connections(IDLE_CONNECTIONS)
            .max_idle_connections_per_host(IDLE_CONNECTIONS)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .proxy(if is_loopback(host.as_str()) { None } else { Proxy::try_from_env() });
        if url.scheme_str() == Some("https") {
            config = config.tls_config(tls_config()?);
        }
        let region = setting(&["AWS_REGION", "AWS_DEFAULT_REGION"]).unwrap_or_else(|| "us-east-1".into());
        Ok(Client { agent: config.build().into(), url, host, region, credentials: credentials()? })
    }
}

impl Client {
    pub fn call(&self, operation: &str, request: &Value) -> Result<Value> {
        let reply = self.read_whole(self.stream(operation, request)?)?;
        serde_json::from_slice(&reply).with_context(|| format!("the reply from {} is not JSON", self.url))
    }

    /// The body of a successful reply, as it arrives. Reading fails if it is cut short.
    pub fn stream(&self, operation: &str, request: &Value) -> Result<impl Read + use<>> {
        self.send(operation, &serde_json::to_vec(request)?)
    }

    /// For bulk work: JSON as bytes both ways, and sent again for as long as it is worth waiting
    /// out throttling or a cluster's outage. That is safe for any operation, since neither changes anything.
    pub fn call_patiently(&self, operation: &str, request: &[u8]) -> Result<Vec<u8>> {
        let attempt = || self.read_whole(self.send(operation, request)?);
        let will_pass =
            |error: &_| ["ThrottlingException", "ServiceUnavailable"].iter().any(|it| Refusal::is(error, it));
        attempt.retry(WHILE_THROTTLED).when(will_pass).call()
    }

    fn read_whole(&self, mut body: impl Read) -> Result<Vec<u8>> {
        let mut reply = Vec::new();
        body.read_to_end(&mut reply).with_context(|| format!("the reply from {} broke off", self.url))?;
        Ok(reply)
    }

    fn send(&self, operation: &str, request: &[u8]) -> Result<impl Read + use<>> {
        let reply = self.agent.run(self.request(operation, request)?);
        let (head, mut body) = reply.map_err(|cause| self.unreachable(cause))?.into_parts();
        if head.status.is_success() {
            return Ok(body.into_reader());
        }
        let Some(refusal) = body.read_to_vec().ok().and_then(|json| Refusal::parse(&json)) else {
            bail!("{} answered {}, and not as ebbdb would", self.url, head.status);
        };
        if self.credentials.is_none() && refusal.exception == "MissingAuthenticationTokenException" {
            return Err(refusal)
                .context("the server has keys: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
        }
        Err(refusal.into())
    }

    fn unreachable(&self, cause: ureq::Error) -> anyhow::Error {
        // This is what `openssl req -x509` makes unless told otherwise, and other clients accept it.
        let advice = if cause.to_string().contains("CaUsedAsEndEntity") {
            " (its own certificate is marked as an authority's: make it with basicConstraints=CA:FALSE)"
        } else {
            ""
        };
        anyhow::Error::new(cause).context(format!("cannot reach {}{advice}", self.url))
    }

    fn request<'a>(&self, operation: &str, request: &'a [u8]) -> Result<Request<&'a [u8]>> {
        let service = match operation {
            "ListStreams" | "DescribeStream" | "GetShardIterator" | "GetRecords" => "DynamoDBStreams",
            _ => "DynamoDB",
        };
        let (mut head, body) = Request::post(&self.url)
            .header(header::HOST, self.host.as_str())
            .header(header::CONTENT_TYPE, "application/x-amz-json-1.0")
            .header("x-amz-target", format!("{service}_20120810.{operation}"))
            .body(request)?
            .into_parts();
        if let Some(credentials) = &self.credentials {
            signature::sign(&mut head, body, credentials, &self.region, SystemTimeSource::default().wall())
                .context("AWS_ACCESS_KEY_ID or the region holds a character that cannot be sent")?;
        }
        Ok(Request::from_parts(head, body))
    }
}

impl Refusal {
    /// Whether `error` is the server's answer of `exception`.
    pub fn is(error: &anyhow::Error, exception: &str) -> bool {
        error.downcast_ref::<Self>().is_some_and(|refusal| refusal.exception == exception)
    }

    fn parse(json: &[u8]) -> Option<Self> {
        let reply: Value = serde_json::from_slice(json).ok()?;
        let message = reply["message"].as_str().or(reply["Message"].as_str()).unwrap_or_default();
        Some(Self {
            exception: reply["__type"].as_str()?.rsplit('#').next()?.into(),
            message: message.into(),
        })
    }
}

/// The first of these variables that is set and not empty.
fn setting(names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| env::var(name).ok().filter(|value| !value.is_empty()))
}

fn parse_url(text: &str) -> Option<(Uri, Authority)> {
    let url: Uri = text.parse().ok()?;
    let host = url.authority().filter(|host| !host.as_str().contains('@'))?.clone();
    matches!(url.scheme_str()?, "http" | "https").then_some((url, host))
}

fn credentials() -> Result<Option<Credentials>> {
    match (setting(&["AWS_ACCESS_KEY_ID"]), setting(&["AWS_SECRET_ACCESS_KEY"])) {
        (Some(access_key_id), Some(secret_access_key)) => {
            Ok(Some(Credentials { access_key_id, secret_access_key }))
        }
        (None, None) => Ok(None),
        _ => bail!("set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither"),
    }
}

/// Trusts the certificates in `AWS_CA_BUNDLE`, or else those that the system does.
fn tls_config() -> Result<TlsConfig> {
    let roots: Vec<_> = match setting(&["AWS_CA_BUNDLE"]).map(PathBuf::from) {
        Some(path) => {
            let bundle = format!("AWS_CA_BUNDLE ({})", path.display());
            let pem = fs::read(path).with_context(|| format!("cannot read {bundle}"))?;
            let certificate =
                |item| if let Ok(PemItem::Certificate(found)) = item { Some(found) } else { None };
            let roots: Vec<_> = tls::parse_pem(&pem).filter_map(certificate).collect();
            ensure!(!roots.is_empty(), "{bundle} holds no certificate in PEM form");
            roots
        }
        None => {
            let system = rustls_native_certs::load_native_certs().certs;
            system.iter().map(|root| Certificate::from_der(root).to_owned()).collect()
        }
    };
    Ok(TlsConfig::builder()
        .unversioned_rustls_crypto_provider(crypto_provider())
        .root_certs(RootCerts::from(roots))
        .build())
}
