//! Many items fall due at once: how fast does each product remove them?

use anyhow::Result;

use super::store::{Cohort, Ebbdb, Store};
use super::{Options, Report};
use crate::markdown::{count, rate, time};
use crate::server::Product;
use crate::table::{ITEMS_PER_PARTITION, parse_items};
use crate::valkey::Valkey;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Scenario burst")]
pub struct Sizes {
    /// Items that fall due at once
    #[arg(long, value_name = "ITEMS", default_value_t = 500_000, value_parser = parse_items)]
    burst_due: u64,
}

pub async fn run(options: &Options, report: &mut Report) -> Result<()> {
    let ebbdb = {
        let server = options.start_ebbdb().await?;
        let store =
            Ebbdb::create(server.address, "burst", options.burst.burst_due / ITEMS_PER_PARTITION).await?;
        removal_rate(options, Product::Ebbdb, store, report).await?
    };
    if let Some(program) = &options.valkey {
        let server = options.launcher.start(Product::Valkey, program).await?;
        let store = Valkey::connect(server.address).await?;
        let lead = ebbdb / removal_rate(options, Product::Valkey, store, report).await?;
        report.note("Removal rate beside Valkey", &format!("{lead:.1}x"));
    }
    #[cfg(feature = "mongodb")]
    if let Some(program) = &options.mongod {
        let server = options.launcher.start(Product::Mongodb, program).await?;
        let store = super::mongodb::Mongodb::create(server.address).await?;
        let lead = ebbdb / removal_rate(options, Product::Mongodb, store, report).await?;
        report.judge("Removal rate beside MongoDB", &format!("{lead:.1}x"), "2x", lead >= 2.0);
    }
    Ok(())
}

async fn removal_rate(
    options: &Options,
    product: Product,
    mut store: impl Store,
    report: &mut Report,
) -> Result<f64> {
    let cohort = Cohort::load(&mut store, options.burst.burst_due, options.load_margin).await?;
    let removal = cohort.watch(&mut store).await?;
    // The wait for a periodic sweep is left out of the rate: it would count against the peers only.
    let per_second = cohort.due as f64 / (removal.ended - removal.began).as_secs_f64();
    report.note(
        &format!("{} due at once: {product}", count(cohort.due)),
        &format!(
            "{} removed a second, from {} to {} after the deadline",
            rate(per_second),
            time(removal.began),
            time(removal.ended)
        ),
    );
    Ok(per_second)
}
