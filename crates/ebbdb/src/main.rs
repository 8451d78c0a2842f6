//! The `ebbdb` command.

mod client;
mod key;
mod network;
mod serve;

use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A table database that speaks DynamoDB's protocol and treats expiry as a promise
#[derive(Parser)]
#[command(name = "ebbdb", version)]
enum Command {
    /// Run the server
    Serve(serve::Arguments),
    /// Create, list and revoke access keys
    Key(key::Arguments),
}

fn main() -> ExitCode {
    let command = Command::parse();
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).init();
    let outcome = match command {
        Command::Serve(arguments) => serve::run(&arguments),
        Command::Key(arguments) => key::run(&arguments),
    };
    outcome
        .inspect_err(|error| eprintln!("ebbdb: {error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
