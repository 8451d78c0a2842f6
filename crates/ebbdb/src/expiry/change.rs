//! `ebbdb expiry set` and `ebbdb expiry resume`, which say what they would expire before they do.

use anyhow::{Result, ensure};
use clap::{ValueEnum, builder::BoolishValueParser};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{describe, describe_all, forecast, show};
use crate::{
    client::Client,
    exit::Consent,
    output::{Output, count, counted, number, parse_span, text, titled},
};

/// Changes to a table's rules. What is left out stays as it is.
#[derive(clap::Args)]
pub struct Proposal {
    /// Expire items by this attribute, in epoch seconds
    #[arg(long, value_name = "NAME")]
    attribute: Option<String>,

    /// Expire items this long after their last write, such as 30d, or none
    #[arg(long, value_name = "DURATION", value_parser = seconds_or_none)]
    max_age: Option<Value>,

    /// Let the max age cap items that have their own TTL or a pin
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = BoolishValueParser::new())]
    hard_limit: Option<bool>,

    /// Keep at most this many items under each partition key, or none
    #[arg(long, value_name = "COUNT", value_parser = count_or_none)]
    max_items: Option<Value>,

    /// What a write to a full partition does
    #[arg(long, ignore_case = true)]
    when_full: Option<WhenFull>,

    /// What a read makes of an expired item
    #[arg(long, ignore_case = true)]
    expired_reads: Option<ExpiredReads>,

    /// When an expired item is removed
    #[arg(long, ignore_case = true)]
    removal: Option<Removal>,

    /// Keep expired items stored this long, or none
    #[arg(long, value_name = "DURATION", value_parser = seconds_or_none)]
    removal_delay: Option<Value>,
}

#[derive(Clone, Copy, ValueEnum, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum WhenFull {
    EvictLowest,
    EvictHighest,
    Reject,
}

#[derive(Clone, Copy, ValueEnum, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum ExpiredReads {
    Hide,
    Error,
    Show,
}

#[derive(Clone, Copy, ValueEnum, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Removal {
    Active,
    OnAccess,
}

fn seconds_or_none(text: &str) -> Result<Value> {
    if text.eq_ignore_ascii_case("none") {
        return Ok(Value::Null);
    }
    let millis = parse_span(text)?;
    ensure!(millis % 1000 == 0, "expected whole seconds");
    Ok((millis / 1000).into())
}

fn count_or_none(text: &str) -> Result<Value> {
    Ok(if text.eq_ignore_ascii_case("none") { Value::Null } else { text.parse::<u64>()?.into() })
}

impl Proposal {
    fn policy(&self) -> Map<String, Value> {
        let fields = [
            ("MaxAgeSeconds", self.max_age.clone()),
            ("MaxAgeIsHardLimit", self.hard_limit.map(Value::from)),
            ("MaxItemsPerPartition", self.max_items.clone()),
            ("WhenFull", self.when_full.map(|choice| json!(choice))),
            ("ExpiredReads", self.expired_reads.map(|choice| json!(choice))),
            ("Removal", self.removal.map(|choice| json!(choice))),
            ("RemovalDelaySeconds", self.removal_delay.clone()),
        ];
        fields.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.attribute.is_none() && self.policy().is_empty()
    }

    pub fn forecast(&self, client: &Client, table: &str, exact: bool) -> Result<Value> {
        let request = json!({
            "TableName": table,
            "AttributeName": self.attribute,
            "ExpiryPolicy": Some(self.policy()).filter(|policy| !policy.is_empty()),
            "SampleSize": exact.then_some(i64::MAX),
        });
        client.call("ForecastExpiry", &request)
    }
}

#[derive(clap::Args)]
pub struct Set {
    table: String,

    #[command(flatten)]
    proposal: Proposal,

    /// Stop expiring items by an attribute
    #[arg(long, conflicts_with = "attribute")]
    no_attribute: bool,

    /// Only say what the change would expire
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    consent: Consent,
}

impl Set {
    pub fn run(&self, client: &Client, output: &Output) -> Result<()> {
        let Self { table, proposal, .. } = self;
        ensure!(!proposal.is_empty() || self.no_attribute, "name a change, such as --max-age 30d");
        let forecast = proposal.forecast(client, table, false)?;
        let consequence = format!("This would expire {} of {table} at once.", forecast::loss(&forecast));
        if self.dry_run {
            return output.print(&forecast, || consequence);
        }
        let is_confirmed = forecast["ItemsExpiringNow"] != 0;
        if is_confirmed {
            self.consent.ask(&consequence)?;
        }

        let switch = |enabled: bool, name: &str| {
            let specification = json!({ "Enabled": enabled, "AttributeName": name });
            client.call(
                "UpdateTimeToLive",
                &json!({ "TableName": table, "TimeToLiveSpecification": specification }),
            )
        };
        let description = describe(client, table)?;
        let current = description["AttributeName"].as_str();
        let wanted = proposal.attribute.as_deref().or(current.filter(|_| !self.no_attribute));
        // In this order, no step in between is stricter than the rules before or after.
        current.filter(|_| wanted != current).map(|name| switch(false, name)).transpose()?;
        let request =
            json!({ "TableName": table, "ExpiryPolicy": proposal.policy(), "Confirm": is_confirmed });
        client.call("UpdateExpiryPolicy", &request)?;
        wanted.filter(|_| wanted != current).map(|name| switch(true, name)).transpose()?;
        show::one(client, output, table)
    }
}

#[derive(clap::Args)]
pub struct Resume {
    table: Option<String>,

    /// Only say what would expire
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    consent: Consent,
}

impl Resume {
    pub fn run(&self, client: &Client, output: &Output) -> Result<()> {
        let mut held = match &self.table {
            Some(table) => vec![describe(client, table)?],
            None => describe_all(client)?,
        };
        held.retain(|table| !table["Held"].is_null());
        let resume_each = |dry_run: bool, confirm: bool| -> Result<Vec<Value>> {
            let resume = |name: &Value| {
                let request = json!({ "TableName": name, "DryRun": dry_run, "Confirm": confirm });
                let expiring = client.call("ResumeExpiry", &request)?["ItemsExpiringNow"].take();
                Ok(json!({ "TableName": name, "ItemsExpiringNow": expiring }))
            };
            held.iter().map(|table| resume(&table["TableName"])).collect()
        };
        let listed = |tables: &[Value], title| {
            titled(
                ["TABLE", title],
                tables.iter().map(|table| [text(&table["TableName"]), count(&table["ItemsExpiringNow"])]),
            )
        };

        let preview = resume_each(true, false)?;
        if held.is_empty() || self.dry_run {
            let shown = || {
                if held.is_empty() { "Expiry is not held.".into() } else { listed(&preview, "WOULD EXPIRE") }
            };
            return output.print(&json!({ "Tables": preview }), shown);
        }
        let total: u64 = preview.iter().map(|table| number(&table["ItemsExpiringNow"])).sum();
        if total > 0 {
            self.consent.ask(&format!(
                "{}This would expire {} at once.",
                listed(&preview, "WOULD EXPIRE"),
                counted(total, "item")
            ))?;
        }
        let resumed = resume_each(false, total > 0)?;
        output.print(&json!({ "Tables": resumed }), || listed(&resumed, "EXPIRED") + "Expiry is resumed.")
    }
}
