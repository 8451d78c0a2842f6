//! A plain DynamoDB client for setting up and observing, where cost does not matter.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::wire::{self, Connection, Protocol, Reply};

/// An error reply, in the server's own words.
#[derive(Debug, thiserror::Error)]
#[error("{0:.300}")]
pub struct Refusal(String);

impl Refusal {
    pub fn check(reply: &Reply) -> Result<(), Self> {
        if reply.succeeded { Ok(()) } else { Err(Self(String::from_utf8_lossy(reply.body).into_owned())) }
    }

    /// Whether `error` is a refusal with the named DynamoDB exception.
    pub fn is(error: &anyhow::Error, exception: &str) -> bool {
        error.downcast_ref::<Self>().is_some_and(|refusal| refusal.0.contains(exception))
    }
}

/// The exception for an operation that a server lacks.
pub const UNKNOWN_OPERATION: &str = "UnknownOperationException";

/// The exception for a request that a server is too busy for.
pub const THROTTLING: &str = "ThrottlingException";

pub struct Client(Connection);

impl Client {
    pub async fn connect(address: SocketAddr) -> Result<Self> {
        Connection::open(address, Protocol::Http).await.map(Self)
    }

    /// For a call that may take many minutes.
    pub fn patient(mut self) -> Self {
        self.0.reply_timeout = Duration::from_hours(1);
        self
    }

    pub async fn call(&mut self, operation: &'static str, body: Value) -> Result<Value> {
        let reply = self.0.exchange(&wire::dynamodb_request(operation, &body)).await.context(operation)?;
        Refusal::check(&reply).context(operation)?;
        serde_json::from_slice(reply.body).context(operation)
    }
}
