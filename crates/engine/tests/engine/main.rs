//! The engine's promises, tested through its public API. [`harness`] describes the scripts.

mod attribute;
mod backups;
mod check;
#[cfg(feature = "mongodb")]
mod cluster;
mod commits;
mod erasure;
mod exact;
mod forecast;
mod format;
mod harness;
mod health;
mod indexes;
mod lists;
mod model;
mod own_ttl;
mod policy;
mod streams;
mod time;
