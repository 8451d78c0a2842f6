//! The oracle's table, and the max age and the index that come and go while it is written.

use std::cell::Cell;
use std::time::Duration;

use anyhow::{Result, ensure};
use fastrand::Rng;
use serde_json::{Value, json};

use super::Oracle;
use super::ledger::MAX_AGE;
use crate::client::Refusal;
use crate::clock::{Timestamp, wait_until};

const LASTING_INDEX: &str = "lasting";
const PASSING_INDEX: &str = "passing";
const LONGEST_PAUSE_MILLIS: u64 = 60;
const BACKFILL_TIMEOUT: Duration = Duration::from_secs(60);

/// Whether each part exists, or `None` if a change to it went unanswered.
#[derive(Default)]
pub struct Schema {
    table: Cell<Option<bool>>,
    max_age: Cell<Option<bool>>,
    passing_index: Cell<Option<bool>>,
}

impl Oracle {
    /// Creates the table, or finishes doing so.
    pub async fn create(&self) -> Result<()> {
        let definition = json!({
            "BillingMode": "PAY_PER_REQUEST",
            "AttributeDefinitions": attribute_definitions(),
            "KeySchema": [{"AttributeName": "id", "KeyType": "HASH"}],
            "GlobalSecondaryIndexes": [index(LASTING_INDEX)],
            "StreamSpecification": {"StreamEnabled": true, "StreamViewType": "NEW_IMAGE"},
        });
        if self.schema.table.get().is_none() {
            match self.table.call("CreateTable", definition).await {
                Err(error) if Refusal::is(&error, "ResourceInUseException") => {}
                result => drop(result?),
            }
            let ttl = self.table.call("DescribeTimeToLive", json!({})).await?;
            if ttl["TimeToLiveDescription"]["TimeToLiveStatus"] != "ENABLED" {
                self.table.enable_ttl().await?;
            }
            self.schema.table.set(Some(true));
        }
        Ok(())
    }

    pub(super) async fn change_schema(&self, mut rng: Rng) -> Result<()> {
        while self.has_work() {
            if rng.u8(..4) == 0 {
                self.set_max_age(self.schema.max_age.get() != Some(true)).await?;
            } else {
                self.toggle_index().await?;
            }
            tokio::time::sleep(Duration::from_millis(rng.u64(..LONGEST_PAUSE_MILLIS))).await;
        }
        Ok(())
    }

    async fn set_max_age(&self, wanted: bool) -> Result<()> {
        if self.schema.max_age.take() == Some(true) {
            self.ledger.borrow_mut().max_age_held_at(Timestamp::now());
        }
        if wanted {
            self.ledger.borrow_mut().max_age_possible_until(Timestamp::NEVER);
        }
        self.table.set_policy(json!({"MaxAgeSeconds": wanted.then_some(MAX_AGE.as_secs())})).await?;
        if !wanted {
            self.ledger.borrow_mut().max_age_possible_until(Timestamp::now());
        }
        self.schema.max_age.set(Some(wanted));
        self.count("Acknowledged: change of rules");
        Ok(())
    }

    async fn toggle_index(&self) -> Result<()> {
        let (wanted, update) = match self.passing_index_status().await?.as_deref() {
            None => (true, json!({"Create": index(PASSING_INDEX)})),
            Some("ACTIVE") => (false, json!({"Delete": {"IndexName": PASSING_INDEX}})),
            Some(_) => return Ok(()),
        };
        self.schema.passing_index.set(None);
        let body =
            json!({"AttributeDefinitions": attribute_definitions(), "GlobalSecondaryIndexUpdates": [update]});
        self.table.call("UpdateTable", body).await?;
        self.schema.passing_index.set(Some(wanted));
        self.count("Acknowledged: index created or deleted");
        Ok(())
    }

    async fn passing_index_status(&self) -> Result<Option<String>> {
        let table = self.table.describe().await?;
        let mut indexes = table["GlobalSecondaryIndexes"].as_array().into_iter().flatten();
        let index = indexes.find(|index| index["IndexName"] == PASSING_INDEX);
        Ok(index.and_then(|index| index["IndexStatus"].as_str()).map(String::from))
    }

    /// Checks that acknowledged changes have survived, lifts the max age, and waits for any backfill.
    /// Returns the indexes that there are.
    pub(super) async fn audit_schema(&self) -> Result<Vec<&'static str>> {
        let status = self.passing_index_status().await?;
        if status.as_deref() == Some("CREATING") {
            self.count("Restarts that found a backfill unfinished");
        }
        let has_index = status.is_some_and(|status| status != "DELETING");
        let expiry = self.table.call("DescribeExpiry", json!({})).await?;
        let has_max_age = !expiry["ExpiryPolicy"]["MaxAgeSeconds"].is_null();
        for (name, expected, found) in
            [("index", &self.schema.passing_index, has_index), ("max age", &self.schema.max_age, has_max_age)]
        {
            ensure!(expected.replace(Some(found)) != Some(!found), "lost: the last change to the {name}");
        }

        self.set_max_age(false).await?;
        if !has_index {
            return Ok(vec![LASTING_INDEX]);
        }
        let is_active = async || Ok(self.passing_index_status().await?.as_deref() == Some("ACTIVE"));
        wait_until("the backfill ends", BACKFILL_TIMEOUT, is_active).await?;
        Ok(vec![LASTING_INDEX, PASSING_INDEX])
    }
}

fn attribute_definitions() -> Value {
    json!(["id", "version"].map(|name| json!({"AttributeName": name, "AttributeType": "N"})))
}

fn index(name: &str) -> Value {
    json!({
        "IndexName": name,
        "KeySchema": [{"AttributeName": "version", "KeyType": "HASH"}],
        "Projection": {"ProjectionType": "KEYS_ONLY"},
    })
}
