//! One HTTP request in, one response out.

use std::{
    borrow::Cow,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Instant,
};

use bytes::Bytes;
use ebbdb_engine::{AccessKey, Database, Statistics};
use hyper::{
    Method, Request, Response, StatusCode,
    body::Incoming,
    header::{CONTENT_TYPE, HOST, HeaderName, HeaderValue, WWW_AUTHENTICATE},
    http::request::Parts,
};

use crate::{
    Settings,
    body::{self, ReplyBody},
    console,
    failure::Failure,
    json::to_json,
    limits::{Activity, Budget, Charge, Phase, Shortages},
    local::refuse_web_pages,
    metrics::Metrics,
    operations::{self, Answer, Call},
    signature::{Claim, LastSigningKey, basic_key},
};

const TARGET: HeaderName = HeaderName::from_static("x-amz-target");
const REQUEST_ID: HeaderName = HeaderName::from_static("x-amzn-requestid");
const CRC32: HeaderName = HeaderName::from_static("x-amz-crc32");

const JSON: HeaderValue = HeaderValue::from_static("application/x-amz-json-1.0");
const TEXT: HeaderValue = HeaderValue::from_static("text/plain; charset=utf-8");
const METRICS: HeaderValue = HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8");
const BINARY: HeaderValue = HeaderValue::from_static("application/octet-stream");

type Reply = Response<ReplyBody>;

/// What all connections share.
pub(crate) struct Service {
    database: Database,
    pub settings: Settings,
    pub budget: Arc<Budget>,
    pub connection_shortages: Shortages,
    metrics: Metrics,
    /// Starts at random, so that ids differ from those of other runs.
    next_request_id: AtomicU64,
}

/// What one connection keeps between its requests.
#[derive(Default)]
pub(crate) struct Peer {
    pub activity: Arc<Activity>,
    pub signing_key: LastSigningKey,
    /// It came when the server had all the connections that it takes.
    pub is_surplus: bool,
}

/// A request that has been read whole and let in.
struct Admitted<'a> {
    database: Cow<'a, Database>,
    body: Bytes,
    /// `None` on a server without keys.
    key: Option<Arc<AccessKey>>,
    _charge: Charge,
}

impl Service {
    pub fn new(database: Database, settings: Settings) -> Self {
        Self {
            database,
            budget: Budget::new(settings.limits.bytes_in_flight),
            connection_shortages: Shortages::of("connections"),
            settings,
            metrics: Metrics::new(),
            next_request_id: fastrand::u64(..).into(),
        }
    }

    pub async fn answer(&self, request: Request<Incoming>, peer: &Peer) -> Reply {
        let (head, mut body) = request.into_parts();
        let reply = match (&head.method, head.uri.path()) {
            (&Method::POST, _) => self.call(&head, &mut body, peer).await,
            (&Method::GET | &Method::HEAD, "/" | "/healthz") => self.health(&head),
            (&Method::GET | &Method::HEAD, "/metrics") => Box::pin(self.metrics(&head)).await,
            (&Method::GET | &Method::HEAD, path) if path.starts_with("/console") => self.console(&head),
            _ => Err(Failure::NoSuchPage),
        };
        body::discard(body);
        let reply = reply.unwrap_or_else(|failure| self.refuse(&failure));
        if let ReplyBody::Whole(_) = reply.body() {
            peer.activity.enter(Phase::Idle);
        }
        reply
    }

    /// The one way in for whatever is not open to all.
    async fn admit(&self, head: &Parts, body: &mut Incoming, peer: &Peer) -> Result<Admitted<'_>, Failure> {
        if peer.is_surplus {
            return Err(Failure::Throttled("it has too many connections"));
        }
        let database = self.database.caught_up().await?;
        let claim = self.claim(head)?;
        peer.activity.enter(Phase::Body);
        let (body, charge) = tokio::select! {
            biased;
            read = body::read(body, &self.budget) => read?,
            () = peer.activity.told_to_give_way() => {
                return Err(Failure::Throttled("memory is short, and this request was slow to arrive"));
            }
        };
        peer.activity.enter(Phase::Serving);
        let claim = match claim {
            // The first key was created while the body was on its way.
            None if self.database.requires_keys() => self.claim(head)?,
            claim => claim,
        };
        let key = claim.map(|claim| claim.verify(&body, &self.database, &peer.signing_key)).transpose()?;
        Ok(Admitted { database, body, key, _charge: charge })
    }

    fn claim<'a>(&self, head: &'a Parts) -> Result<Option<Claim<'a>>, Failure> {
        if self.database.requires_keys() {
            Claim::of(head, &self.database).map(Some)
        } else {
            refuse_web_pages(&head.headers, self.settings.allow_unauthenticated_network).map(|()| None)
        }
    }

    async fn call(&self, head: &Parts, body: &mut Incoming, peer: &Peer) -> Result<Reply, Failure> {
        let request = self
            .admit(head, body, peer)
            .await
            .inspect_err(|failure| self.metrics.count_error("unread", failure))?;
        let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let target = header(TARGET);
        // The size of a reply is known only once it is made, and one that tells of a change cannot
        // then be withheld. So such a request is refused beforehand, while others are in the way.
        if self.budget.is_overdrawn() && !operations::only_reads(target) {
            return Err(self.budget.refusal())
                .inspect_err(|failure| self.metrics.count_error("unread", failure));
        }
        let call = Call {
            database: &request.database,
            key: request.key.as_deref(),
            body: &request.body,
            budget: &self.budget,
        };
        let started = Instant::now();
        let answer = operations::dispatch(call, target, || header(HOST)).await;
        drop(request);
        let reply = answer.and_then(|answer| self.send(answer, target, peer));
        self.metrics.observe(target, started.elapsed(), reply.as_ref().err());
        reply
    }

    fn send(&self, answer: Answer, target: &str, peer: &Peer) -> Result<Reply, Failure> {
        Ok(match answer {
            Answer::Json(json) => {
                let mut charge = Charge::default();
                if let Err(refusal) = charge.cover(&self.budget, json.capacity()) {
                    if operations::only_reads(target) {
                        return Err(refusal);
                    }
                    charge = Charge::insist(&self.budget, json.capacity());
                }
                self.whole(StatusCode::OK, JSON, json, charge)
            }
            Answer::Streamed(pieces) => {
                self.reply(StatusCode::OK, BINARY, ReplyBody::Streamed(pieces, peer.activity.clone()))
            }
        })
    }

    /// For what is open to anyone, except web pages where nothing else would keep them out.
    fn admit_anyone(&self, head: &Parts) -> Result<(), Failure> {
        if self.database.requires_keys() {
            return Ok(());
        }
        refuse_web_pages(&head.headers, self.settings.allow_unauthenticated_network)
    }

    /// Its files hold no data: it gets that as any other client does.
    fn console(&self, head: &Parts) -> Result<Reply, Failure> {
        self.admit_anyone(head)?;
        Ok(console::page(head.uri.path()).ok_or(Failure::NoSuchPage)?.map(ReplyBody::Whole))
    }

    async fn metrics(&self, head: &Parts) -> Result<Reply, Failure> {
        // A node that is cut off cannot know who may see which table, so it shows none.
        let is_current = self.database.caught_up().await.is_ok();
        let key = if self.database.requires_keys() {
            Some(basic_key(&head.headers, &self.database).ok_or(Failure::NeedsPassword)?)
        } else {
            self.admit_anyone(head).map(|()| None)?
        };
        let statistics = match is_current {
            true => self.database.statistics(key.as_ref().map(|key| &key.grant)).await?,
            false => Statistics::default(),
        };
        let page = self.metrics.page(&statistics, self.database.health().is_ok());
        let mut charge = Charge::default();
        charge.cover(&self.budget, page.capacity())?;
        Ok(self.whole(StatusCode::OK, METRICS, page, charge))
    }

    fn health(&self, head: &Parts) -> Result<Reply, Failure> {
        self.admit_anyone(head)?;
        let (status, mut text) = match self.database.health() {
            Ok(()) => (StatusCode::OK, "healthy\n".to_owned()),
            Err(failure) => (StatusCode::SERVICE_UNAVAILABLE, format!("unhealthy: {failure}\n")),
        };
        text.extend(self.database.warnings().iter().map(|warning| format!("warning: {warning}\n")));
        Ok(self.whole(status, TEXT, text.into_bytes(), Charge::default()))
    }

    fn refuse(&self, failure: &Failure) -> Reply {
        // An outage of a cluster's store is logged once, and not for each request.
        if failure.status() == StatusCode::INTERNAL_SERVER_ERROR {
            tracing::error!("a request failed: {failure}");
        }
        // A refusal can be large: it may quote the request, or hold the items that failed conditions.
        let json = to_json(failure);
        let charge = Charge::insist(&self.budget, json.capacity());
        let mut reply = self.whole(failure.status(), JSON, json, charge);
        if let Failure::NeedsPassword = failure {
            reply.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"ebbdb\""));
        }
        reply
    }

    fn whole(&self, status: StatusCode, content_type: HeaderValue, body: Vec<u8>, charge: Charge) -> Reply {
        let checksum = crc32fast::hash(&body);
        let mut reply = self.reply(status, content_type, ReplyBody::charged(body, charge));
        reply.headers_mut().insert(CRC32, checksum.into());
        reply
    }

    fn reply(&self, status: StatusCode, content_type: HeaderValue, body: ReplyBody) -> Reply {
        let mut reply = Response::new(body);
        *reply.status_mut() = status;
        reply.headers_mut().insert(CONTENT_TYPE, content_type);
        reply.headers_mut().insert(REQUEST_ID, self.next_request_id.fetch_add(1, Relaxed).into());
        reply
    }
}
