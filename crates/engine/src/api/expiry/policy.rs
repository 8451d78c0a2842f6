//! UpdateExpiryPolicy and DescribeExpiry.

use ebbdb_model::refuse;
use ebbdb_store::Space;
use futures::TryStreamExt;

use crate::{
    Database, ExpiryPolicy, PolicyChange, Result,
    api::{AboutTable, TableName, constraints::Constraints},
    catalog::Table,
    expiry::Fate,
    read::{ENTRIES_PER_TURN, View},
    record::Record,
    time::Now,
};

requests! {
    pub struct UpdateExpiryPolicy {
        pub table_name: TableName,
        pub expiry_policy: Option<PolicyChange>,
        /// Only say what the change would do.
        pub dry_run: Option<bool>,
        /// Go ahead even if stored items would expire at once.
        pub confirm: Option<bool>,
    }
}

replies! {
    pub struct UpdateExpiryPolicyOutput {
        pub expiry_policy: ExpiryPolicy,
        pub items_expiring_now: u64,
    }

    pub struct ExpiryDescription {
        pub expiry_policy: ExpiryPolicy,
        /// Expired items that are not yet removed count too.
        pub stored_items: u64,
        pub removed_items: u64,
        /// How overdue the oldest removal is.
        pub lag_millis: u64,
        /// Updates that found their item expired but still stored, and so began from an empty one.
        pub late_updates: u64,
        /// Writes whose TTL attribute was ignored or looked like a mistake.
        pub suspect_writes: u64,
    }
}

/// Whether an item that can be read under `before` is expired, hidden or removed by the change.
fn is_lost(before: &Fate, after: &Fate, now: Now) -> bool {
    let stage = |fate: &Fate| {
        u8::from(fate.is_expired(now.at)) + u8::from(fate.is_hidden(now.at) || now.at >= fate.removable_at)
    };
    !before.is_hidden(now.at) && (after.is_hidden(now.at) || stage(after) > stage(before))
}

/// Reads the whole table, unless the policy is nowhere stricter than the present one.
async fn count_lost(view: &View, table: &Table, policy: &ExpiryPolicy) -> Result<u64> {
    let proposed = table.expiry.changed(view.now, |rules| rules.policy = policy.clone());
    if !proposed.rules.are_stricter_than(&table.expiry.rules) {
        return Ok(0);
    }
    let range = table.id.range();
    let mut records = view.snapshot().scan(Space::Data, &range.start, &range.end, true);
    let (mut seen, mut lost) = (0, 0);
    while let Some((_, stored)) = records.try_next().await? {
        let record = Record::decode(&stored)?;
        lost += u64::from(is_lost(&table.expiry.fate(&record), &proposed.fate(&record), view.now));
        seen += 1;
        if seen % ENTRIES_PER_TURN == 0 {
            tokio::task::yield_now().await;
        }
    }
    Ok(lost)
}

impl Database {
    pub async fn update_expiry_policy(
        &self,
        request: UpdateExpiryPolicy,
    ) -> Result<UpdateExpiryPolicyOutput> {
        let table_name = request.table_name.checked()?;
        Constraints::default().required("expiryPolicy", &request.expiry_policy).finish()?;
        let change = request.expiry_policy.unwrap_or_default();
        loop {
            // The count is made on a snapshot, so that writes go on meanwhile.
            let view = self.view();
            let table = view.catalog().managed_table(table_name)?.clone();
            let policy = table.expiry.policy().changed(&change)?;
            let lost = count_lost(&view, &table, &policy).await?;
            drop(view);
            let output = UpdateExpiryPolicyOutput { expiry_policy: policy.clone(), items_expiring_now: lost };
            if request.dry_run == Some(true) || policy == *table.expiry.policy() {
                return Ok(output);
            }
            if lost > 0 && request.confirm != Some(true) {
                let items = if lost == 1 { "item" } else { "items" };
                refuse!(
                    "This change would expire {lost} stored {items} at once, and that cannot be undone: send it \
                     again with Confirm set to true"
                );
            }
            let applied = self.write(async move |txn| {
                let mut current = (**txn.catalog.table_by_id(table.id)?).clone();
                let is_as_counted = current.expiry.rules.generation == table.expiry.rules.generation;
                if is_as_counted {
                    txn.change_rules(&mut current, |rules| rules.policy = policy.clone());
                    txn.save_table(current);
                }
                Ok(is_as_counted)
            });
            if applied.await? {
                return Ok(output);
            }
        }
    }

    pub async fn describe_expiry(&self, request: AboutTable) -> Result<ExpiryDescription> {
        let view = self.view();
        let table = view.catalog().managed_table(request.table_name.checked()?)?;
        let tally = view.tally(table).await?;
        // Until a table is refiled, anything may have been due since its rules changed.
        let waiting_since = table.expiry.unfiled_since().into_iter().fold(tally.next_due(), Ord::min);
        Ok(ExpiryDescription {
            expiry_policy: table.expiry.policy().clone(),
            stored_items: tally.stored.items,
            removed_items: tally.removed,
            lag_millis: view.now.trusted.since(waiting_since).as_millis() as u64,
            late_updates: tally.late_updates,
            suspect_writes: tally.suspect_writes,
        })
    }
}
