//! Many items expire: do requests feel it, and do another table's few items have to wait?

use std::time::Duration;

use anyhow::Result;
use futures_util::FutureExt;
use tokio::time::sleep;

use super::store::{Cohort, Ebbdb, Store};
use super::{Options, Report, traffic};
use crate::clock::Deadline;
use crate::markdown::{count, time};
use crate::table::{ITEMS_PER_PARTITION, parse_items};

const LIVE_ITEMS: u64 = 100_000;
const BYSTANDER_ITEMS: u64 = 1_000;
/// The other table's items fall due this much later, which puts them behind the whole backlog.
const BYSTANDER_DELAY: Duration = Duration::from_millis(100);
const BYSTANDER_GONE_WITHIN: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Scenario interference")]
pub struct Sizes {
    /// Items that fall due at once
    #[arg(long, value_name = "ITEMS", default_value_t = 1_000_000, value_parser = parse_items)]
    interference_due: u64,
    /// Requests a second, four gets to each put
    #[arg(long, value_name = "RATE", default_value_t = 5_000)]
    #[arg(value_parser = clap::value_parser!(u32).range(5..=1_000_000))]
    interference_rate: u32,
}

pub async fn run(options: &Options, report: &mut Report) -> Result<()> {
    let Sizes { interference_due: due, interference_rate: per_second } = options.interference;
    let server = options.start_ebbdb().await?;
    let create = async |name, items| Ebbdb::create(server.address, name, items / ITEMS_PER_PARTITION).await;

    // The baseline comes before the big load, whose compactions would make it easy to match.
    let mut live = create("live", LIVE_ITEMS).await?;
    live.write(0..LIVE_ITEMS, Deadline::FAR_OFF).await?;
    sleep(options.window).await;
    let (calm, ()) =
        traffic::during(&live.table, LIVE_ITEMS, per_second, sleep(options.window).map(Ok)).await?;

    let (mut bulk, mut other) = (create("bulk", due).await?, create("other", BYSTANDER_ITEMS).await?);
    let cohort = Cohort::load(&mut bulk, due, options.load_margin).await?;
    let bystanders =
        Cohort { due: BYSTANDER_ITEMS, survivors: 0, deadline: cohort.deadline + BYSTANDER_DELAY };
    other.write(0..BYSTANDER_ITEMS, Deadline::At(bystanders.deadline)).await?;
    bystanders.confirm_stored(&mut other).await?;

    cohort.deadline.passed().await;
    let removals = async { tokio::try_join!(cohort.watch(&mut bulk), bystanders.watch(&mut other)) };
    let (busy, (removal, bystander_removal)) =
        traffic::during(&live.table, LIVE_ITEMS, per_second, removals).await?;

    let subject = format!("{} requests a second while {} expire", count(per_second.into()), count(due));
    report.note(&subject, &format!("gone in {}", time(removal.ended)));
    busy.judge_against(&calm, "expiry", report);
    report.judge(
        &format!("{} due in another table meanwhile", count(BYSTANDER_ITEMS)),
        &format!("gone in {}", time(bystander_removal.ended)),
        &format!("gone within {}", time(BYSTANDER_GONE_WITHIN)),
        bystander_removal.ended <= BYSTANDER_GONE_WITHIN,
    );
    Ok(())
}
