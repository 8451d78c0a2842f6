//! What survives a kill, a signal and a restart.

use std::{collections::HashSet, time::Duration};

use serde_json::json;
use tokio::{sync::mpsc, task::JoinSet, time::sleep};

use crate::support::*;

const WRITERS: u64 = 16;
/// Far more than are made before the kill, so that the load ends even if the kill fails.
const WRITES_EACH: u64 = 1000;

/// Puts new items from many connections until the server dies, and reports each acknowledged one.
fn start_load(table: &Table) -> (JoinSet<()>, mpsc::UnboundedReceiver<u64>) {
    let (report, acknowledged) = mpsc::unbounded_channel();
    let writers = (0..WRITERS).map(|writer| {
        let (client, report) = (table.client.clone(), report.clone());
        async move {
            for sk in (writer * WRITES_EACH..).take(WRITES_EACH as usize) {
                let put = client.put_item().table_name(TABLE).set_item(Some(key(sk)));
                let Ok(_) = put.send().await else { break };
                report.send(sk).unwrap();
            }
        }
    });
    (writers.collect(), acknowledged)
}

#[tokio::test]
async fn kill_under_load_loses_no_acknowledged_write_and_serves_nothing_that_fell_due() -> Outcome {
    const LEASE_MILLIS: u64 = 1000;
    let directory = tempfile::tempdir()?;
    let table = Table::create_on(Server::start(&mut serve_from(&directory))).await?;
    table.delay_removal();
    let lease = item! { "pk": "lease", "sk": 0 };
    let (_writers, mut reports) = start_load(&table);
    let mut acknowledged = Vec::new();
    while acknowledged.len() < 300 {
        acknowledged.push(reports.recv().await.expect("the writers go on until the kill"));
    }
    table.put(item! { "pk": "lease", "sk": 0, "ebb:ttl_ms": LEASE_MILLIS }).send().await?;

    drop(table);
    while let Some(sk) = reports.recv().await {
        acknowledged.push(sk);
    }
    // Only the real clock moves while the server is down.
    sleep(Duration::from_millis(LEASE_MILLIS + 50)).await;
    let table = Table::found_on(Server::start(&mut serve_from(&directory)));

    assert_eq!(table.get(lease).send().await?.item, None);
    let stored: HashSet<_> = numbers(&table.items().await?, "sk").into_iter().collect();
    acknowledged.retain(|sk| !stored.contains(sk));
    assert!(acknowledged.is_empty(), "lost: {acknowledged:?}");
    assert_eq!(table.query("pk", "lease").send().await?.scanned_count, 0);
    assert_eq!(table.describe_expiry()["StoredItems"], stored.len() + 1, "the lease is stored, but hidden");
    Ok(())
}

#[cfg(unix)]
#[tokio::test]
async fn sigint_and_sigterm_stop_the_server_cleanly_despite_open_connections() -> Outcome {
    use rustix::process::Signal;
    for signal in [Signal::INT, Signal::TERM] {
        let directory = tempfile::tempdir()?;
        let table = Table::create_on(Server::start(&mut serve_from(&directory))).await?;
        let _idle = table.server.connect();
        table.put(key(1)).send().await?;

        assert_eq!(table.server.stop_with(signal).code(), Some(0), "{signal:?}");

        let table = Table::found_on(Server::start(&mut serve_from(&directory)));
        assert_eq!(table.items().await?, [key(1)]);
    }
    Ok(())
}

#[test]
fn test_clock_resumes_at_the_later_of_the_stored_time_and_the_flag() -> Outcome {
    let directory = tempfile::tempdir()?;
    let start_at =
        |seconds: u64| Server::start(serve_from(&directory).arg(format!("--test-clock={seconds}")));

    assert_eq!(start_at(1000).advance_millis(500), 1_000_500);
    assert_eq!(start_at(1000).advance_millis(0), 1_000_500);
    assert_eq!(start_at(2000).advance_millis(0), 2_000_000);
    Ok(())
}

#[tokio::test]
async fn in_memory_server_writes_no_file_and_forgets_everything() -> Outcome {
    let directory = tempfile::tempdir()?;
    let start = || Server::start(serve().arg("--in-memory").current_dir(&directory));

    drop(Table::create_on(start()).await?);

    assert_eq!(start().call("ListTables", &json!({})).ok()["TableNames"], json!([]));
    assert_eq!(directory.path().read_dir()?.count(), 0);
    Ok(())
}

#[tokio::test]
async fn data_is_kept_in_ebbdb_data_by_default() -> Outcome {
    let directory = tempfile::tempdir()?;

    drop(Table::create_on(Server::start(serve().current_dir(&directory))).await?);

    let server = Server::start(&mut serve_from(directory.path().join("ebbdb-data")));
    assert_eq!(server.call("ListTables", &json!({})).ok()["TableNames"], json!([TABLE]));
    Ok(())
}
