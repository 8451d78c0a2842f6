//! The write path.
//!
//! One thread, the [`Committer`], runs every write in order on a [`Txn`], and commits each group
//! of them with one sync. A request becomes a [`Write`], which is first planned and then applied;
//! applying it, like all background work, goes through [`Txn::replace`].

mod chores;
mod committer;
mod erasure;
mod ledger;
mod lists;
mod member;
mod notices;
mod plan;
mod replace;
mod room;
mod schema;
mod txn;
mod worker;

pub(crate) use chores::Dropped;
pub(crate) use committer::{Committer, Progress};
pub(crate) use plan::{Change, Outcome, Plan, Write};
pub(crate) use room::{NoRoom, Room, Together};
pub(crate) use txn::Txn;
