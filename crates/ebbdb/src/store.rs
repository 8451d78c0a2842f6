//! `--store`: the MongoDB database that the nodes of a cluster share.

use anyhow::{Result, ensure};
use ebbdb_store::Store;

pub fn connect(url: &str) -> Result<impl Store> {
    // The URL is never shown, since it may hold a password.
    let is_mongodb = url.starts_with("mongodb://") || url.starts_with("mongodb+srv://");
    ensure!(is_mongodb, "--store takes a URL such as mongodb://HOST/DATABASE; for a directory, use --data");
    open(url)
}

#[cfg(feature = "mongodb")]
fn open(url: &str) -> Result<ebbdb_store::MongoStore> {
    Ok(ebbdb_store::MongoStore::open(url, ebbdb_engine::FORMAT_VERSION)?)
}

#[cfg(not(feature = "mongodb"))]
fn open(_url: &str) -> Result<ebbdb_store::MemoryStore> {
    anyhow::bail!(
        "this ebbdb was built without MongoDB: build it again with `--features mongodb`, as in \
         `cargo install --path crates/ebbdb --features mongodb`"
    )
}
