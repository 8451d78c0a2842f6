//! `ebbdb clock`: the server's time.

use anyhow::Result;
use serde_json::json;

use crate::{
    client::Endpoint,
    output::{Output, list, parse_span, parse_time, text, time},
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
    /// Show the time by which items expire
    Show,
    /// Move the test clock forward, and return when all that is then due has been removed
    Advance {
        /// Such as 2h or 30d
        #[arg(value_parser = parse_span)]
        duration: u64,
    },
    /// Move the test clock forward to a time
    Set {
        /// Such as 2027-01-31T12:00:00Z
        #[arg(value_parser = parse_time)]
        time: u64,
    },
    /// Trust a leap of the system clock now, so that what it has expired is removed
    Accept,
}

impl Arguments {
    pub fn run(&self) -> Result<()> {
        let (operation, request) = match self.action {
            Action::Show => ("DescribeServer", json!({})),
            Action::Advance { duration } => ("SetClock", json!({ "AdvanceMillis": duration })),
            Action::Set { time } => ("SetClock", json!({ "EpochMillis": time })),
            Action::Accept => ("AcceptClock", json!({})),
        };
        let reply = self.endpoint.client()?.call(operation, &request)?;
        let now = time(reply.get("EpochMillis").unwrap_or(&reply["NowMillis"]));
        self.output.print(&reply, || match self.action {
            Action::Show => {
                let kind = if reply["TestClock"] == true { "test" } else { "real" };
                let warnings =
                    list(&reply["Warnings"]).iter().map(|warning| format!("Warning: {}\n", text(warning)));
                format!("{now} on the {kind} clock\n{}", warnings.collect::<String>())
            }
            Action::Accept if reply["HadLeapt"] == true => format!("The leap is accepted. It is {now}."),
            Action::Accept => format!("There was no leap to accept. It is {now}."),
            _ => format!("It is {now}."),
        })
    }
}
