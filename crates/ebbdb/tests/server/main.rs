//! Drives the real `ebbdb` binary through the AWS SDK, and by raw HTTP where the SDK cannot go.
//!
//! The tests share one binary so that the SDK is linked once. Each starts a server of its own.

mod support;

mod bad_input;
mod batches;
mod console;
mod expiry;
mod export;
mod exposure;
mod import;
mod import_sheets;
mod import_support;
mod indexes;
mod items;
mod keys;
mod limits;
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
