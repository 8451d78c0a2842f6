//! The engine's promises, tested through its public API. [`harness`] describes the scripts.

mod attribute;
mod commits;
mod exact;
mod format;
mod harness;
mod indexes;
mod model;
mod own_ttl;
mod policy;
mod streams;
mod time;
