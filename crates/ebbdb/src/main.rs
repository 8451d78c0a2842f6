//! The `ebbdb` command.

mod backup;
mod client;
mod clock;
mod demo;
mod exit;
mod expiry;
mod export;
mod import;
mod item_key;
mod key;
mod network;
mod output;
mod serve;
mod store;
mod transfer;
mod ttl;
mod upkeep;
mod watch;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use anyhow::Result;
use clap::{CommandFactory, Parser};
use clap_complete::Shell;
use tracing::Level;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A table database that speaks DynamoDB's protocol and treats expiry as a promise
#[derive(Parser)]
#[command(name = "ebbdb", version)]
enum Command {
    /// Run the server
    Serve(serve::Arguments),
    /// Show, change and forecast a table's expiry
    Expiry(expiry::Arguments),
    /// Show or change one item's own TTL
    Ttl(ttl::Arguments),
    /// Print a table's expiries as they happen
    Watch(watch::Arguments),
    /// Show the server's time, move its test clock, or accept a leap of the real one
    Clock(clock::Arguments),
    /// Load a table from DynamoDB's export format, JSON lines, CSV or TSV
    Import(import::Arguments),
    /// Write out a table's live items, each with its own deadline or pin
    Export(export::Arguments),
    /// Create, list and revoke access keys
    Key(key::Arguments),
    /// Copy the whole database of a running server to a file
    Backup(backup::Backup),
    /// Make a new data directory, or a new cluster, from a backup, with expiry held
    Restore(backup::Restore),
    /// Verify that files, items, indexes, the expiry queue and the counters agree
    Check(upkeep::Arguments),
    /// Rid the data directory now of all that has been removed or overwritten
    Erase(upkeep::Arguments),
    /// Print a shell's completion script
    Completions { shell: Shell },
    /// Print the model that teaches boto3 and the AWS CLI the operations that DynamoDB lacks
    ///
    /// Save it as ~/.aws/models/dynamodb/2012-08-10/service-2.sdk-extras.json
    AwsModel,
}

fn main() -> ExitCode {
    let command = Command::parse();
    let log = tracing_subscriber::fmt().with_writer(io::stderr).with_target(false);
    match &command {
        Command::Serve(arguments) if arguments.log_format == serve::LogFormat::Json => {
            log.json().flatten_event(true).init()
        }
        Command::Serve(_) => log.init(),
        _ => log.with_max_level(Level::WARN).init(),
    }
    exit::report(match command {
        Command::Serve(arguments) => serve::run(&arguments),
        Command::Expiry(arguments) => arguments.run(),
        Command::Ttl(arguments) => arguments.run(),
        Command::Watch(arguments) => arguments.run(),
        Command::Clock(arguments) => arguments.run(),
        Command::Import(arguments) => import::run(&arguments),
        Command::Export(arguments) => export::run(&arguments),
        Command::Key(arguments) => key::run(&arguments),
        Command::Backup(arguments) => arguments.run(),
        Command::Restore(arguments) => arguments.run(),
        Command::Check(arguments) => arguments.check(),
        Command::Erase(arguments) => arguments.erase(),
        Command::Completions { shell } => print_completions(shell),
        Command::AwsModel => io::stdout().write_all(include_bytes!("aws-model.json")).map_err(Into::into),
    })
}

fn print_completions(shell: Shell) -> Result<()> {
    // Generating straight into a closed pipe would panic.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "ebbdb", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
