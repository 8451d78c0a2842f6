//! `ebbdb expiry`: a table's rules, and what they do.

mod change;
mod forecast;
mod show;

use anyhow::Result;
use serde_json::{Value, json};

use self::change::{Proposal, Resume, Set};
use crate::{
    client::{Client, Endpoint},
    exit::Ending,
    item_key::ItemKey,
    output::{Output, list, table, text, time},
};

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
    /// Show a table's rules and counters, or a line for every table
    Show { table: Option<String> },
    /// Change a table's rules. If that would expire items at once, say how many and ask
    Set(Set),
    /// Show what will expire when, under the table's rules or with the changes given
    Forecast {
        table: String,

        #[command(flatten)]
        proposal: Proposal,

        /// Read the whole table, however large, instead of a sample
        #[arg(long)]
        exact: bool,
    },
    /// Say when an item expires, and why
    Explain(ItemKey),
    /// End the hold that a restore puts on expiry, in one table or in all
    Resume(Resume),
}

impl Arguments {
    pub fn run(&self) -> Result<()> {
        let (client, output) = (&self.endpoint.client()?, &self.output);
        match &self.action {
            Action::Show { table: Some(table) } => show::one(client, output, table),
            Action::Show { table: None } => show::all(client, output),
            Action::Set(set) => set.run(client, output),
            Action::Forecast { table, proposal, exact } => {
                let forecast = proposal.forecast(client, table, *exact)?;
                output.print(&forecast, || forecast::shown(&forecast, !proposal.is_empty()))
            }
            Action::Explain(item) => explain(client, output, item),
            Action::Resume(resume) => resume.run(client, output),
        }
    }
}

fn explain(client: &Client, output: &Output, item: &ItemKey) -> Result<()> {
    let reply = client.call("ExplainItemExpiry", &item.request(client)?)?;
    output.print(&reply, || {
        let times = [("Expires", "ExpiresAtMillis"), ("Written", "ModifiedAtMillis")];
        let times =
            times.into_iter().filter_map(|(title, field)| Some([title.into(), time(reply.get(field)?)]));
        let rows =
            ["State", "Rule"].map(|field| [field.into(), text(&reply[field])]).into_iter().chain(times);
        let notes = list(&reply["Notes"]).iter().map(|note| format!("\n{}", text(note)));
        table(rows) + &notes.collect::<String>()
    })?;
    if reply["State"] == "ABSENT" {
        Err(Ending::NotFound("there is no such item".into()).into())
    } else {
        Ok(())
    }
}

/// Those that can be used: one that is still being restored has nothing to say of its expiry.
fn describe_all(client: &Client) -> Result<Vec<Value>> {
    let (mut tables, mut start) = (Vec::new(), Value::Null);
    loop {
        let mut page = client.call("ListTables", &json!({ "ExclusiveStartTableName": start }))?;
        for name in list(&page["TableNames"]).iter().filter_map(Value::as_str) {
            match describe(client, name) {
                Err(error) if is_gone_or_busy(&error) => {}
                described => tables.push(described?),
            }
        }
        start = page["LastEvaluatedTableName"].take();
        if start.is_null() {
            return Ok(tables);
        }
    }
}

fn is_gone_or_busy(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<crate::client::Refusal>()
        .is_some_and(|refusal| refusal.exception.starts_with("Resource"))
}

/// The reply to DescribeExpiry, with the table's name and its TTL attribute.
fn describe(client: &Client, table: &str) -> Result<Value> {
    let request = json!({ "TableName": table });
    let mut description = client.call("DescribeExpiry", &request)?;
    description["AttributeName"] =
        client.call("DescribeTimeToLive", &request)?["TimeToLiveDescription"]["AttributeName"].take();
    description["TableName"] = table.into();
    Ok(description)
}
