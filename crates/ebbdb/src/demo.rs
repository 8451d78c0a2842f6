//! `ebbdb serve --demo`: tables whose items expire as you watch.

use anyhow::Result;
use ebbdb_engine::Database;

/// Runs inside the main thread's Tokio runtime, before the first request is served.
pub async fn start(_database: &Database) -> Result<()> {
    Ok(())
}
