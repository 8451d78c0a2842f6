//! An application's requests, kept up at a fixed rate while something else happens.

use anyhow::Result;

use super::Report;
use crate::generator::{Durations, Expect, Keys};
use crate::markdown::time;
use crate::table::Table;

/// Gets and puts are kept apart, or the puts' syncs would hide whatever happened to the gets.
pub struct Latencies {
    pub get: Durations,
    pub put: Durations,
}

impl Latencies {
    pub(super) fn judge_against(&self, calm: &Self, activity: &str, report: &mut Report) {
        for (operation, calm, busy) in [("GetItem", &calm.get, &self.get), ("PutItem", &calm.put, &self.put)]
        {
            report.judge(
                &format!("{operation} meanwhile"),
                &format!("p99 {}, against {} without {activity}", time(busy.p99()), time(calm.p99())),
                "at most twice",
                busy.p99() <= 2 * calm.p99(),
            );
        }
    }
}

/// Sends four gets to each put, over the table's first `items`, for as long as `activity` runs.
pub async fn during<T>(
    table: &Table,
    items: u64,
    per_second: u32,
    activity: impl Future<Output = Result<T>>,
) -> Result<(Latencies, T)> {
    let gets = table.generator(table.get(Expect::Items(1)), Keys::RandomBelow(items)).seed(1);
    let puts = table.generator(table.put(), Keys::RandomBelow(items)).seed(2);
    let put_rate = per_second / 5;
    let (gets, (puts, output)) =
        gets.at_rate(per_second - put_rate, puts.at_rate(put_rate, activity)).await?;
    Ok((Latencies { get: gets.flawless()?.latency, put: puts.flawless()?.latency }, output))
}
