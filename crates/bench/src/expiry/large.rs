//! One very large table, which takes minutes to load, so several scenarios use it in turn.
//!
//! Each leaves it with all its items live, except `scale`, which goes last.

use std::ops::RangeInclusive;
use std::time::Instant;

use anyhow::Result;

use super::store::Ebbdb;
use super::{Options, Report, few};
use crate::clock::{Deadline, Timestamp};
use crate::markdown::{count, megabytes, time};
use crate::server::Server;
use crate::table::parse_items;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Scenarios forecast, erasure and scale")]
pub struct Sizes {
    /// Live items in the table
    #[arg(long, value_name = "ITEMS", default_value_t = 10_000_000, value_parser = parse_items)]
    scale_items: u64,
}

pub struct Large {
    pub server: Server,
    pub store: Ebbdb,
    /// Besides these it has `--few-due` more.
    pub items: u64,
    /// Of the items as they were loaded.
    pub deadlines: RangeInclusive<Timestamp>,
}

impl Large {
    /// Loads it, unless an earlier scenario has.
    pub async fn shared<'a>(
        slot: &'a mut Option<Self>,
        options: &Options,
        report: &mut Report,
    ) -> Result<&'a mut Self> {
        if let Some(large) = slot {
            return Ok(large);
        }
        let (server, items) = (options.start_ebbdb().await?, options.large.scale_items);
        let (began, earliest) = (Instant::now(), Deadline::FAR_OFF.resolve());
        let store = few::load(&server, items, options.few_due).await?;
        report.note(
            &format!("Loading {} items", count(items)),
            &format!("{}, {} on disk", time(began.elapsed()), megabytes(server.disk_bytes())),
        );
        Ok(slot.insert(Self { server, store, items, deadlines: earliest..=Deadline::FAR_OFF.resolve() }))
    }
}
