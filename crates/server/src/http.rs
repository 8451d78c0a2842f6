//! One HTTP request in, one response out.

use std::{
    convert::Infallible,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use ebbdb_engine::Database;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::{
    Method, Request, Response, StatusCode,
    body::{Body, Bytes, Incoming},
    header::{CONTENT_TYPE, HOST, HeaderName, HeaderValue},
};

use crate::{failure::Failure, json::to_json, local::is_local, operations};

pub(crate) const MAX_BODY_BYTES: usize = 16 << 20;
/// How long the rest of a refused body is read, so that its sender gets to see the refusal.
const LINGER: Duration = Duration::from_secs(5);

const TARGET: HeaderName = HeaderName::from_static("x-amz-target");
const REQUEST_ID: HeaderName = HeaderName::from_static("x-amzn-requestid");
const CRC32: HeaderName = HeaderName::from_static("x-amz-crc32");

type Reply = Response<Full<Bytes>>;

pub(crate) struct Service {
    database: Database,
    /// Starts at random, so that ids differ from those of other runs.
    next_request_id: AtomicU64,
}

impl Service {
    pub fn new(database: Database) -> Self {
        Self { database, next_request_id: fastrand::u64(..).into() }
    }

    pub async fn answer(&self, request: Request<Incoming>) -> Result<Reply, Infallible> {
        Ok(match (request.method(), request.uri().path()) {
            _ if !is_local(request.headers()) => self.refuse(&Failure::NotLocal),
            (&Method::POST, _) => match self.call(request).await {
                Ok(json) => self.reply(StatusCode::OK, json),
                Err(failure) => self.refuse(&failure),
            },
            (&Method::GET | &Method::HEAD, "/" | "/healthz") => self.health(),
            _ => self.refuse(&Failure::NoSuchPage),
        })
    }

    async fn call(&self, request: Request<Incoming>) -> Result<Vec<u8>, Failure> {
        let (head, body) = request.into_parts();
        let body = read_body(body).await?;
        let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        operations::call(&self.database, header(TARGET), || header(HOST), &body).await
    }

    fn health(&self) -> Reply {
        let (status, text) = match self.database.health() {
            Ok(()) => (StatusCode::OK, "healthy\n".into()),
            Err(failure) => (StatusCode::SERVICE_UNAVAILABLE, format!("writes have stopped: {failure}\n")),
        };
        let mut reply = self.reply(status, text.into_bytes());
        reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
        reply
    }

    fn refuse(&self, failure: &Failure) -> Reply {
        if failure.status().is_server_error() {
            tracing::error!("a request failed: {failure}");
        }
        self.reply(failure.status(), to_json(failure))
    }

    fn reply(&self, status: StatusCode, body: Vec<u8>) -> Reply {
        let checksum = crc32fast::hash(&body);
        let mut reply = Response::new(Full::from(body));
        *reply.status_mut() = status;
        let headers = reply.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/x-amz-json-1.0"));
        headers.insert(REQUEST_ID, self.next_request_id.fetch_add(1, Relaxed).into());
        headers.insert(CRC32, checksum.into());
        reply
    }
}

async fn read_body(mut body: Incoming) -> Result<Bytes, Failure> {
    if body.size_hint().lower() <= MAX_BODY_BYTES as u64 {
        match Limited::new(&mut body, MAX_BODY_BYTES).collect().await {
            Ok(collected) => return Ok(collected.to_bytes()),
            Err(cause) if cause.is::<LengthLimitError>() => {}
            Err(cause) => return Err(Failure::Malformed(cause.to_string())),
        }
    }
    tokio::spawn(tokio::time::timeout(LINGER, async move { while let Some(Ok(_)) = body.frame().await {} }));
    Err(Failure::TooLarge)
}
