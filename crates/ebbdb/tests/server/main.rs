//! Drives the real `ebbdb` binary through the AWS SDK, and by raw HTTP where the SDK cannot go.
//!
//! The tests share one binary so that the SDK is linked once. Each starts a server of its own.

mod support;

mod backups;
mod bad_input;
mod batches;
#[cfg(feature = "mongodb")]
mod cluster;
mod commands;
mod console;
mod erasure;
mod expiry;
mod export;
mod exposure;
mod import;
mod import_sheets;
mod indexes;
mod items;
mod keys;
mod limits;
mod observability;
mod paging;
mod partiql;
mod protocol;
mod restarts;
mod roles;
mod signatures;
mod startup;
mod streams;
mod tables;
mod transactions;
