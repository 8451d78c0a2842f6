//! A session store in a directory, without HTTP: `cargo run -p ebbdb-engine --example sessions`.

use std::error::Error;

use ebbdb_engine::{Database, Item, Options, TestClock, api::*};

const HALF_AN_HOUR_MILLIS: i64 = 30 * 60 * 1000;

fn key(id: &str) -> Item {
    Item::from([("id", id.into())])
}

/// Starts a session, or renews it.
async fn touch(db: &Database, id: &str) -> ebbdb_engine::Result<()> {
    let session = key(id).merged(&Item::from([("ebb:ttl_ms", HALF_AN_HOUR_MILLIS.into())]));
    db.put_item(PutItem { table_name: "sessions".into(), item: Some(session), ..Default::default() }).await?;
    Ok(())
}

async fn is_signed_in(db: &Database, id: &str) -> ebbdb_engine::Result<bool> {
    let get = GetItem { table_name: "sessions".into(), key: Some(key(id)), ..Default::default() };
    Ok(db.get_item(get).await?.item.is_some())
}

async fn wait_minutes(db: &Database, minutes: i64) -> ebbdb_engine::Result<()> {
    db.set_clock(SetClock { advance_millis: Some(minutes * 60_000), ..Default::default() }).await?;
    Ok(())
}

async fn run() -> Result<(), Box<dyn Error>> {
    let directory = tempfile::tempdir()?;
    let options = Options { test_clock: Some(TestClock::default()), ..Options::default() };

    let db = Database::open(&directory, options.clone())?;
    db.create_table(CreateTable::with_string_key("sessions", "id")).await?;
    touch(&db, "idle").await?;
    touch(&db, "active").await?;
    wait_minutes(&db, 20).await?;
    touch(&db, "active").await?;
    drop(db);

    let db = Database::open(&directory, options)?;
    wait_minutes(&db, 20).await?;
    assert!(is_signed_in(&db, "active").await? && !is_signed_in(&db, "idle").await?);
    println!("After 40 minutes and a restart, only the session that was renewed is left.");
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    futures::executor::block_on(run())
}
