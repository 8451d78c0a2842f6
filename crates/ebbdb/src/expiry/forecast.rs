//! A forecast as a table with bars.

use serde_json::Value;

use crate::output::{bytes, count, counted, key, list, number, span, text, titled};

const BAR_WIDTH: u64 = 30;

/// What a proposal would cost, as in `about 1,200 of 50,000 items`.
pub fn loss(forecast: &Value) -> String {
    let about = if forecast["Sampled"] == true { "about " } else { "" };
    format!(
        "{about}{} of {}",
        count(&forecast["ItemsExpiringNow"]),
        counted(number(&forecast["StoredItems"]), "item")
    )
}

pub fn shown(forecast: &Value, is_of_a_proposal: bool) -> String {
    let now = number(&forecast["NowMillis"]);
    let buckets = list(&forecast["Buckets"]).iter().map(|bucket| {
        let ahead = number(&bucket["UntilMillis"]).saturating_sub(now);
        // The last bucket ends at the latest deadline, however far off that is.
        let is_round = ahead.is_multiple_of(60_000) && ahead < 2000 * 86_400_000;
        (if is_round { format!("within {}", span(ahead)) } else { "later".into() }, bucket)
    });
    let ends =
        [("overdue".to_owned(), &forecast["Overdue"]), ("never".to_owned(), &forecast["NeverExpiring"])];
    let [overdue, never] = ends;
    let amounts: Vec<_> = [overdue]
        .into_iter()
        .chain(buckets)
        .chain([never])
        .filter(|(_, amount)| amount["Items"] != 0)
        .collect();
    let most = amounts.iter().map(|(_, amount)| number(&amount["Items"])).max().unwrap_or(1);
    let rows = amounts.into_iter().map(|(when, amount)| {
        let bar = "#".repeat((number(&amount["Items"]) * BAR_WIDTH).div_ceil(most) as usize);
        [when, count(&amount["Items"]), bytes(&amount["Bytes"]), bar]
    });

    let mut shown = titled(["EXPIRES", "ITEMS", "SIZE", ""], rows);
    let suspects = list(&forecast["Suspect"]);
    if !suspects.is_empty() {
        let rows = suspects.iter().map(|suspect| {
            [text(&suspect["Kind"]), count(&suspect["Count"]), key(&suspect["SampleKeys"][0])]
        });
        shown += &format!("\n{}", titled(["SUSPECT TTL", "ITEMS", "SUCH AS"], rows));
    }
    if is_of_a_proposal {
        shown += &format!("\nThe change would expire {} at once.", loss(forecast));
    }
    if forecast["Sampled"] == true {
        shown +=
            &format!("\nEstimated from {} items; --exact reads them all.", count(&forecast["ItemsRead"]));
    }
    shown
}
