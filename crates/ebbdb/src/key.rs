//! `ebbdb key`: access keys, through a running server or in a stopped one's directory.

use std::path::PathBuf;

use anyhow::{Context, Result};
use ebbdb_engine::Database;
use futures::executor::block_on;
use serde_json::{Value, from_value, json, to_value};

use crate::{
    client::{Client, Endpoint},
    output::{Output, text, time, titled},
    store,
    upkeep::open_existing,
};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,

    #[command(flatten)]
    endpoint: Endpoint,

    /// Work on the directory of a stopped server instead, which needs no key
    #[arg(long, global = true, value_name = "DIR", conflicts_with = "endpoint_url")]
    data: Option<PathBuf>,

    /// Work on a cluster's MongoDB instead, which needs no key
    #[arg(long, global = true, value_name = "URL", conflicts_with_all = ["endpoint_url", "data"])]
    store: Option<String>,

    #[command(flatten)]
    output: Output,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a key and show its secret, this once. From the first key on, every request must be signed
    Create {
        #[arg(long, ignore_case = true)]
        role: Role,

        /// Only for these tables: names with commas between them, and * for any run of characters
        #[arg(long, value_name = "PATTERN")]
        tables: Option<String>,
    },
    /// Show every key, without its secret
    List,
    /// Refuse a key from now on
    Revoke { access_key_id: String },
}

#[derive(Clone, Copy, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "UPPERCASE")]
enum Role {
    /// Read items and streams, and describe tables
    Read,
    /// Also write items
    Write,
    /// Also change tables and expiry rules; without --tables, keys and the clock too
    Admin,
}

enum Keys {
    Served(Box<Client>),
    Stopped(Database),
}

impl Keys {
    fn open(arguments: &Arguments) -> Result<Self> {
        if let Some(url) = &arguments.store {
            return Ok(Self::Stopped(Database::stopped_on(store::connect(url)?)?));
        }
        let Some(directory) = &arguments.data else {
            return Ok(Self::Served(arguments.endpoint.client()?.into()));
        };
        let may_be_new = matches!(arguments.action, Action::Create { .. });
        Ok(Self::Stopped(if may_be_new {
            Database::open_stopped(directory)?
        } else {
            open_existing(directory)?
        }))
    }

    fn run(&self, action: &Action) -> Result<Value> {
        let (operation, request) = match action {
            Action::Create { role, tables } => {
                ("CreateAccessKey", json!({ "Role": role, "TablePattern": tables }))
            }
            Action::List => ("ListAccessKeys", json!({})),
            Action::Revoke { access_key_id } => ("RevokeAccessKey", json!({ "AccessKeyId": access_key_id })),
        };
        Ok(match (self, action) {
            (Self::Served(client), _) => client.call(operation, &request)?,
            (Self::Stopped(db), Action::Create { .. }) => {
                to_value(block_on(db.create_access_key(from_value(request)?))?)?
            }
            (Self::Stopped(db), Action::List) => {
                to_value(block_on(db.list_access_keys(from_value(request)?))?)?
            }
            (Self::Stopped(db), Action::Revoke { .. }) => {
                to_value(block_on(db.revoke_access_key(from_value(request)?))?)?
            }
        })
    }

    /// All keys as they stand once `action` has given `reply`. They are listed beforehand, because
    /// the first key or a revocation can take away the caller's right to list them.
    fn run_and_list(&self, action: &Action) -> Result<(Value, Vec<Value>)> {
        let listing = self.run(&Action::List)?;
        let mut keys = listing["AccessKeys"].as_array().context("the reply lists no keys")?.clone();
        if let Action::List = action {
            return Ok((listing, keys));
        }
        let changed = self.run(action)?;
        keys.retain(|key| key["AccessKeyId"] != changed["AccessKeyId"]);
        keys.push(changed.clone());
        Ok((changed, keys))
    }
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (reply, keys) = Keys::open(arguments)?.run_and_list(&arguments.action)?;
    let id = text(&reply["AccessKeyId"]);
    arguments.output.print(&reply, || match arguments.action {
        Action::Create { .. } => {
            format!("AWS_ACCESS_KEY_ID={id}\nAWS_SECRET_ACCESS_KEY={}\n", text(&reply["SecretAccessKey"]))
        }
        Action::List if keys.is_empty() => "There are no keys, so requests need no signature.\n".into(),
        Action::List => table(&keys),
        Action::Revoke { .. } => format!("{id} is revoked.\n"),
    })?;
    if !keys.is_empty() && !keys.iter().any(is_full_admin) {
        eprintln!(
            "Note: no key in force is an admin without a table pattern, so none can manage keys. To make one, \
             stop the server and run: ebbdb key create --role admin --data DIR"
        );
    }
    Ok(())
}

fn is_full_admin(key: &Value) -> bool {
    key["Role"] == "ADMIN" && key["TablePattern"].is_null() && key["Revoked"] == false
}

fn table(keys: &[Value]) -> String {
    let rows = keys.iter().map(|key| {
        [
            text(&key["AccessKeyId"]),
            text(&key["Role"]).to_lowercase(),
            if key["Revoked"] == true { "revoked" } else { "active" }.into(),
            time(&key["CreatedAtMillis"]),
            key.get("TablePattern").map_or("(all)".into(), text),
        ]
    });
    titled(["ID", "ROLE", "STATE", "CREATED", "TABLES"], rows)
}
