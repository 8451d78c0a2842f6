//! A request together with the reply that it must get.

use std::sync::LazyLock;

use anyhow::{Result, ensure};
use memchr::memmem::Finder;
use serde_json::Value;

use super::template::Template;
use crate::client::Refusal;
use crate::wire::{self, Protocol, Reply};

/// Every item has one attribute of this name, so items can be counted without parsing JSON.
static ITEM: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""payload""#));
static UNPROCESSED_PUT: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""PutRequest""#));

pub struct Request {
    pub protocol: Protocol,
    pub template: Template,
    pub expect: Expect,
}

impl Request {
    pub fn dynamodb(operation: &str, body: &Value, expect: Expect) -> Self {
        let template = Template::parse(wire::dynamodb_request(operation, body));
        Self { protocol: Protocol::Http, template, expect }
    }

    pub fn valkey(words: &[&str], expect: Expect) -> Self {
        Self { protocol: Protocol::Resp, template: Template::parse(wire::resp_request(words)), expect }
    }
}

/// A check that is cheap enough for every reply, so that a server cannot win by doing less.
#[derive(Clone, Copy, Debug)]
pub enum Expect {
    Success,
    Items(usize),
    MinBytes(usize),
    NothingUnprocessed,
}

impl Expect {
    pub fn check(self, reply: &Reply) -> Result<()> {
        Refusal::check(reply)?;
        let holds = match self {
            Self::Success => true,
            Self::Items(count) => ITEM.find_iter(reply.body).count() == count,
            Self::MinBytes(bytes) => reply.body.len() >= bytes,
            Self::NothingUnprocessed => UNPROCESSED_PUT.find(reply.body).is_none(),
        };
        ensure!(holds, "expected {self:?}, got {:.200}", String::from_utf8_lossy(reply.body));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(expect: Expect, succeeded: bool, body: &str) -> bool {
        expect.check(&Reply { succeeded, body: body.as_bytes() }).is_ok()
    }

    #[test]
    fn reply_that_did_less_than_asked_fails() {
        let one_item = r#"{"Items":[{"payload":{"S":"x"}}]}"#;
        assert!(passes(Expect::Items(1), true, one_item));
        assert!(!passes(Expect::Items(2), true, one_item));
        assert!(!passes(Expect::Items(1), true, "{}"));
        assert!(!passes(Expect::Success, false, "{}"));
        assert!(passes(Expect::NothingUnprocessed, true, r#"{"UnprocessedItems":{}}"#));
        assert!(!passes(
            Expect::NothingUnprocessed,
            true,
            r#"{"UnprocessedItems":{"t":[{"PutRequest":{}}]}}"#
        ));
    }
}
