//! `ebbdb ttl`: one item's own TTL.

use anyhow::Result;
use serde_json::{Value, json};

use crate::{
    client::{Client, Endpoint, Refusal},
    exit::{Consent, Ending},
    item_key::ItemKey,
    output::{Output, number, parse_span, parse_time, span, text, time},
};

const TTL: &str = "ebb:ttl_ms";
const EXPIRES_AT: &str = "ebb:expires_at_ms";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,

    #[command(flatten)]
    endpoint: Endpoint,

    #[command(flatten)]
    output: Output,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show when an item expires, and by which rule
    Get(ItemKey),
    /// Give an item a deadline of its own, which overrides the table's rules
    Set {
        #[command(flatten)]
        item: ItemKey,

        #[command(flatten)]
        deadline: Deadline,

        #[command(flatten)]
        consent: Consent,
    },
    /// Keep an item for ever, unless the table's max age is a hard limit
    Pin(ItemKey),
    /// Take away an item's own deadline or pin, so that the table's rules decide again
    Clear {
        #[command(flatten)]
        item: ItemKey,

        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Deadline {
    /// This long from now, such as 2h
    #[arg(long = "in", value_name = "DURATION", value_parser = parse_span)]
    after: Option<u64>,

    /// At this time, such as 2027-01-31T12:00:00Z
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    at: Option<u64>,
}

fn absent() -> anyhow::Error {
    Ending::NotFound("there is no such item: it was never written, was deleted or has expired".into()).into()
}

struct Target {
    client: Client,
    request: Value,
}

impl Target {
    fn with(&self, more: Value) -> Value {
        let members = [self.request.clone(), more].into_iter().filter_map(|part| part.as_object().cloned());
        Value::Object(members.flatten().collect())
    }

    fn now(&self) -> Result<u64> {
        Ok(number(&self.client.call("DescribeServer", &json!({}))?["NowMillis"]))
    }

    /// Sets the attribute `name`, or removes it. It never creates the item.
    fn update(&self, name: &str, value: Option<Value>) -> Result<()> {
        let key_name = self.request["Key"].as_object().and_then(|key| key.keys().next());
        let request = self.with(json!({
            "UpdateExpression": if value.is_some() { "SET #ttl = :ttl" } else { "REMOVE #ttl" },
            "ConditionExpression": "attribute_exists(#key)",
            "ExpressionAttributeNames": { "#ttl": name, "#key": key_name },
            "ExpressionAttributeValues": value.map(|value| json!({ ":ttl": value })),
        }));
        self.client.call("UpdateItem", &request).map(drop).map_err(|error| {
            let refusal = error.downcast_ref::<Refusal>();
            if refusal.is_some_and(|refusal| refusal.exception == "ConditionalCheckFailedException") {
                absent()
            } else {
                error
            }
        })
    }

    /// Whether the table's TTL attribute would expire the item at once without its own TTL.
    fn is_overdue_by_attribute(&self) -> Result<bool> {
        let ttl =
            self.client.call("DescribeTimeToLive", &json!({ "TableName": self.request["TableName"] }))?;
        let Some(name) = ttl["TimeToLiveDescription"]["AttributeName"].as_str() else { return Ok(false) };
        let item = &self.client.call("GetItem", &self.request)?["Item"];
        let Some(seconds) = item[name]["N"].as_str() else { return Ok(false) };
        let now = ebbdb_engine::Timestamp::from_millis(self.now()?);
        let (deadline, _) = ebbdb_engine::read_ttl(ebbdb_engine::Value::number(seconds)?.view(), now);
        Ok(deadline.is_some_and(|deadline| deadline < now))
    }
}

impl Arguments {
    pub fn run(&self) -> Result<()> {
        let (Action::Get(item) | Action::Set { item, .. } | Action::Pin(item) | Action::Clear { item, .. }) =
            &self.action;
        let client = self.endpoint.client()?;
        let target = Target { request: item.request(&client)?, client };
        let as_number = |millis: u64| Some(json!({ "N": millis.to_string() }));
        match &self.action {
            Action::Get(_) => {}
            Action::Set { deadline: Deadline { at: Some(at), .. }, consent, .. } => {
                if *at < target.now()? {
                    consent.ask("That time has passed, so the item would expire at once.")?;
                }
                target.update(EXPIRES_AT, as_number(*at))?;
            }
            Action::Set { deadline, .. } => target.update(TTL, deadline.after.and_then(as_number))?,
            Action::Pin(_) => target.update(TTL, Some(json!({ "S": "never" })))?,
            Action::Clear { consent, .. } => {
                if target.is_overdue_by_attribute()? {
                    consent.ask("The item's TTL attribute has passed, so it would expire at once.")?;
                }
                target.update(TTL, None)?;
            }
        }

        let explanation = target.client.call("ExplainItemExpiry", &target.request)?;
        let is_live = explanation["State"] == "LIVE";
        if !is_live && matches!(self.action, Action::Get(_)) {
            return Err(absent());
        }
        let left = number(&explanation["ExpiresAtMillis"]).saturating_sub(target.now()?);
        self.output.print(&explanation, || {
            match (explanation.get("ExpiresAtMillis"), text(&explanation["Rule"])) {
                _ if !is_live => "It has expired.".into(),
                (None, rule) if rule == "ITEM" => "It is pinned, and never expires.".into(),
                (None, _) => "No rule gives it a deadline.".into(),
                (Some(at), rule) => {
                    format!("It expires at {}, in {}, by the rule {rule}.", time(at), span(left))
                }
            }
        })
    }
}
