//! A forecast of a very large table: how long it takes, and how far it is from the truth.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Deserialize;
use serde_json::json;

use super::large::Large;
use super::{Options, Report};
use crate::clock::{Deadline, Timestamp};
use crate::generator::Keys;
use crate::markdown::{count, print_heading, print_row, time};

const ANSWERS_WITHIN: Duration = Duration::from_secs(2);
const TOLERANCE: f64 = 0.02;
/// Written as a TTL of 0, which means never.
const NO_DEADLINE: Timestamp = Timestamp(0);

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Forecast {
    items_expiring_now: u64,
    buckets: Vec<Bucket>,
    never_expiring: Bucket,
    sampled: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Bucket {
    until_millis: Option<u64>,
    items: u64,
}

/// A number of items, and the span in which their deadlines lie.
type Group = (u64, RangeInclusive<Timestamp>);

pub async fn run(options: &Options, large: &Large, report: &mut Report) -> Result<()> {
    let (table, items, now) = (&large.store.table, large.items, Timestamp::now());
    let tenth = items / 1_000 * 100;
    let mut groups: Vec<Group> = Vec::new();
    for (first, deadline) in
        (0..).zip([now + Duration::from_hours(5), now + Duration::from_hours(100), NO_DEADLINE])
    {
        // Whole partitions share a deadline, which misleads a sample that reads long runs of neighbours.
        table.fill(Keys::Each { first, step: 10, count: tenth }, Deadline::At(deadline)).await?;
        groups.push((tenth, deadline..=deadline));
    }
    let rewritten: u64 = groups.iter().map(|(items, _)| items).sum();
    groups.push((items + options.few_due - rewritten, large.deadlines.clone()));
    tokio::time::sleep(options.window).await;

    let (began, asked) = (Instant::now(), Timestamp::now());
    let forecast: Forecast = serde_json::from_value(table.call("ForecastExpiry", json!({})).await?)?;
    let took = began.elapsed();

    let mut rows = vec![("now".to_owned(), forecast.items_expiring_now, 0..=0)];
    let mut after = NO_DEADLINE;
    for bucket in &forecast.buckets {
        let until = bucket.until_millis.map_or(Timestamp::NEVER, Timestamp);
        let name = format!("within {} minutes", count(until.0.saturating_sub(asked.0) / 60_000));
        rows.push((name, bucket.items, truth(&groups, after, until)));
        after = until;
    }
    rows.push(("later".to_owned(), 0, truth(&groups, after, Timestamp::NEVER)));
    let never = groups.iter().filter(|(_, span)| *span.end() == NO_DEADLINE).map(|(items, _)| items).sum();
    rows.push(("never".to_owned(), forecast.never_expiring.items, never..=never));

    print_heading(&["Expiring", "Forecast", "Truth", "Error"]);
    let mut worst: f64 = 0.0;
    for (name, estimate, truth) in rows {
        let nearest = estimate.clamp(*truth.start(), *truth.end());
        let error = estimate.abs_diff(nearest) as f64 / nearest.max(1) as f64;
        print_row(&[name, count(estimate), count(nearest), format!("{:.2}%", error * 100.0)]);
        worst = worst.max(error);
    }
    let (subject, how) =
        (format!("Forecast of {} items", count(items)), if forecast.sampled { "sampled" } else { "counted" });
    let target = format!("within {}", time(ANSWERS_WITHIN));
    report.judge(&subject, &format!("{how} in {}", time(took)), &target, took <= ANSWERS_WITHIN);
    let target = format!("within {}%", TOLERANCE * 100.0);
    report.judge("Its worst count", &format!("{:.2}% off", worst * 100.0), &target, worst <= TOLERANCE);
    Ok(())
}

/// The fewest and the most items whose deadlines can be later than `after` and no later than `until`.
fn truth(groups: &[Group], after: Timestamp, until: Timestamp) -> RangeInclusive<u64> {
    let total = |counts: &dyn Fn(Timestamp, Timestamp) -> bool| {
        groups.iter().filter(|(_, span)| counts(*span.start(), *span.end())).map(|(items, _)| items).sum()
    };
    total(&|first, last| after < first && last <= until)..=total(&|first, last| {
        after < last && first <= until
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn group_that_straddles_an_edge_may_be_on_either_side() {
        let groups = [(1, Timestamp(10)..=Timestamp(10)), (20, Timestamp(15)..=Timestamp(25))];
        assert_eq!(truth(&groups, Timestamp(0), Timestamp(10)), 1..=1);
        assert_eq!(truth(&groups, Timestamp(10), Timestamp(20)), 0..=20);
        assert_eq!(truth(&groups, Timestamp(0), Timestamp(30)), 21..=21);
    }
}
