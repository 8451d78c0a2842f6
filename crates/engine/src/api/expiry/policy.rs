//! UpdateExpiryPolicy, ResumeExpiry and DescribeExpiry.

use std::collections::BTreeMap;

use ebbdb_model::refuse;

use crate::{
    Database, ExpiryPolicy, PolicyChange, Result, Rule, Timestamp,
    api::{AboutTable, TableName, constraints::Constraints},
    catalog::Table,
    expiry::Rules,
    tally::Tally,
    time::Now,
};

requests! {
    pub struct UpdateExpiryPolicy {
        pub table_name: TableName,
        pub expiry_policy: Option<PolicyChange>,
        /// Fields to put back to their defaults, for clients that cannot send `null`.
        pub reset: Option<Vec<String>>,
        /// Only say what the change would do.
        pub dry_run: Option<bool>,
        /// Go ahead even if stored items would expire or be evicted at once.
        pub confirm: Option<bool>,
    }

    /// Ends the hold that a restore puts on a table's expiry.
    pub struct ResumeExpiry {
        pub table_name: TableName,
        pub dry_run: Option<bool>,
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
        /// The same, by the rule that expired them. Format 1 did not count these.
        pub removed_by_rule: BTreeMap<Rule, u64>,
        /// Taken from capped lists to make room.
        pub evicted_items: u64,
        /// How overdue the oldest removal is.
        pub lag_millis: u64,
        /// Updates that found their item expired but still stored, and so began from an empty one.
        pub late_updates: u64,
        /// Writes whose TTL attribute was ignored or looked like a mistake.
        pub suspect_writes: u64,
        /// In real time, and for the whole database. Absent if that keeps no files of its own.
        pub erased_through_millis: Option<Timestamp>,
        /// Only while expiry is held after a restore.
        pub held: Option<Hold>,
        /// On the database's clock.
        pub now_millis: Timestamp,
    }

    pub struct Hold {
        pub backup_taken_at_millis: Timestamp,
        pub items_overdue_when_restored: u64,
    }
}

impl Database {
    pub async fn update_expiry_policy(
        &self,
        request: UpdateExpiryPolicy,
    ) -> Result<UpdateExpiryPolicyOutput> {
        let table_name = request.table_name.checked()?;
        if request.reset.is_none() {
            Constraints::default().required("expiryPolicy", &request.expiry_policy).finish()?;
        }
        let mut change = request.expiry_policy.unwrap_or_default();
        for field in request.reset.into_iter().flatten() {
            if change.insert(field.clone(), serde_json::Value::Null).is_some_and(|value| !value.is_null()) {
                refuse!("{field} is both in ExpiryPolicy and in Reset");
            }
        }
        let propose = |table: &Table| {
            Ok(Rules { policy: table.changed_policy(&change)?, ..table.expiry.rules.clone() })
        };
        let (rules, lost) =
            self.change_rules(table_name, (request.dry_run, request.confirm), propose).await?;
        Ok(UpdateExpiryPolicyOutput { expiry_policy: rules.policy, items_expiring_now: lost })
    }

    /// Does nothing to a table whose expiry is not held.
    pub async fn resume_expiry(&self, request: ResumeExpiry) -> Result<UpdateExpiryPolicyOutput> {
        let table_name = request.table_name.checked()?;
        let propose = |table: &Table| Ok(Rules { held: false, ..table.expiry.rules.clone() });
        let (rules, lost) =
            self.change_rules(table_name, (request.dry_run, request.confirm), propose).await?;
        Ok(UpdateExpiryPolicyOutput { expiry_policy: rules.policy, items_expiring_now: lost })
    }

    pub async fn describe_expiry(&self, request: AboutTable) -> Result<ExpiryDescription> {
        let view = self.view().await?;
        let table = view.catalog().managed_table(request.table_name.checked()?)?;
        Ok(self.expiry_description(table, &view.tally(table).await?, view.now))
    }

    pub(crate) fn expiry_description(&self, table: &Table, tally: &Tally, now: Now) -> ExpiryDescription {
        // Until a table is refiled, anything may have been due since its rules changed.
        let unfiled_since = table.expiry.unfiled_since().filter(|_| table.expiry.rules.remove_unasked());
        let waiting_since = unfiled_since.into_iter().fold(tally.next_due(), Ord::min);
        ExpiryDescription {
            expiry_policy: table.expiry.policy().clone(),
            stored_items: tally.stored.items,
            removed_items: tally.removed,
            removed_by_rule: [Rule::Attribute, Rule::MaxAge, Rule::Item]
                .map(|rule| (rule, tally.removed_by[rule as usize]))
                .into(),
            evicted_items: tally.evicted,
            lag_millis: now.trusted.since(waiting_since).as_millis() as u64,
            late_updates: tally.late_updates,
            suspect_writes: tally.suspect_writes,
            erased_through_millis: self.erased_through(),
            held: table.restore.as_ref().filter(|_| table.expiry.rules.held).map(|restore| Hold {
                backup_taken_at_millis: restore.taken_at,
                items_overdue_when_restored: restore.items_overdue,
            }),
            now_millis: now.at,
        }
    }
}
