//! The `load` command: the workloads against a server that someone else started.

use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};

use super::{Plan, report_errors};
use crate::client::Client;
use crate::markdown::{print_heading, print_row, time};

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// The server, which must be on loopback. The `ebbdb_bench_*` tables stay there for later runs
    #[arg(long, value_name = "http://127.0.0.1:PORT", value_parser = parse_endpoint)]
    endpoint: SocketAddr,
    #[command(flatten)]
    plan: Plan,
}

pub async fn run(options: &Options) -> Result<()> {
    ensure!(
        !options.plan.workload.iter().any(|workload| workload.is_signed()),
        "only `compare` runs the signed workloads, because a key would lock other clients out of this server"
    );
    // Say once that nothing is listening, instead of once for every workload.
    Client::connect(options.endpoint).await?;
    let outcomes = options.plan.run(options.endpoint).await;

    println!("{}", options.plan);
    print_heading(&["Workload", "requests/s", "p50", "p99", "slowest"]);
    for (workload, outcome) in &outcomes {
        let latency = outcome.tally().map(|tally| &tally.latency);
        let [p50, p99, max] = latency.map(|it| [it.p50(), it.p99(), it.max()].map(time)).unwrap_or_default();
        print_row(&[workload.to_string(), outcome.cell(), p50, p99, max]);
    }
    report_errors([(options.endpoint, &outcomes)])
}

/// No name is looked up, so the load cannot reach another machine by mistake.
fn parse_endpoint(url: &str) -> Result<SocketAddr> {
    let authority = url.strip_prefix("http://").context("must start with http://")?.trim_end_matches('/');
    let address: SocketAddr = authority
        .replace("localhost:", "127.0.0.1:")
        .parse()
        .context("must be a loopback address and a port, as in http://127.0.0.1:8000")?;
    ensure!(address.ip().is_loopback(), "{} is not a loopback address", address.ip());
    Ok(address)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_endpoints_are_accepted() {
        for url in ["http://127.0.0.1:8000", "http://localhost:8000/", "http://[::1]:8000"] {
            assert!(parse_endpoint(url).is_ok(), "{url}");
        }
        for url in
            ["http://192.0.2.1:8000", "http://0.0.0.0:8000", "http://localhost.invalid:8000", "127.0.0.1:1"]
        {
            assert!(parse_endpoint(url).is_err(), "{url}");
        }
    }
}
