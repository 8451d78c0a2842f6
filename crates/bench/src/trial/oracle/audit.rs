//! After a restart: the stream, the table and its indexes, each held against the ledger.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::ledger::{Event, Key, Version};
use super::{KEYS, Oracle, number};
use crate::client::Client;
use crate::clock::{Timestamp, wait_until};

const REMOVAL_TIMEOUT: Duration = Duration::from_secs(30);

impl Oracle {
    pub async fn audit(&mut self) -> Result<()> {
        let indexes = self.audit_schema().await?;
        self.replay_stream().await?;
        self.ledger.get_mut().settle()?;

        let expired = self.audit_items(None).await.context("in the table")?;
        for index in indexes {
            self.audit_items(Some(index)).await.with_context(|| format!("in the index {index}"))?;
        }
        wait_until("every expired item has its REMOVE", REMOVAL_TIMEOUT, async || {
            self.replay_stream().await?;
            Ok(!expired.iter().any(|&key| self.ledger.get_mut().is_stored(key)))
        })
        .await
    }

    /// Checks that the records which earlier audits read are all still there.
    pub async fn audit_whole_stream(&self) -> Result<()> {
        let mut audited = self.audited.iter();
        self.read_stream(None, |record| {
            let found = sequence_number(record)?;
            ensure!(audited.next().is_none_or(|it| it == found), "the stream has changed at record {found}");
            Ok(())
        })
        .await?;
        ensure!(audited.len() == 0, "the stream has lost its last {} records", audited.len());
        Ok(())
    }

    async fn replay_stream(&mut self) -> Result<()> {
        let mut replayed = Vec::new();
        self.read_stream(self.audited.last().map(String::as_str), |record| {
            let (key, event) = parse(record).with_context(|| format!("reading {record}"))?;
            if matches!(event, Event::Expire) {
                self.count("Expiries, each with one service REMOVE");
            }
            replayed.push(sequence_number(record)?.to_owned());
            self.ledger.borrow_mut().replay(key, event, Timestamp::now())
        })
        .await?;
        self.audited.extend(replayed);
        Ok(())
    }

    async fn read_stream(
        &self,
        after: Option<&str>,
        mut each: impl FnMut(&Value) -> Result<()>,
    ) -> Result<()> {
        let mut iterator = self.table.shard_iterator(after).await?;
        let mut client = Client::connect(self.table.address).await?;
        loop {
            let mut page = client.call("GetRecords", json!({"ShardIterator": iterator})).await?;
            let records = page["Records"].as_array().context("GetRecords has no Records")?;
            if records.is_empty() {
                return Ok(());
            }
            records.iter().try_for_each(&mut each)?;
            iterator = page["NextShardIterator"].take();
        }
    }

    /// Returns the keys whose items have expired but have no REMOVE so far.
    async fn audit_items(&self, index: Option<&str>) -> Result<Vec<Key>> {
        let asked = Timestamp::now();
        let found = self.scan(index).await?;
        let (now, mut expired) = (Timestamp::now(), Vec::new());
        for key in KEYS {
            if self.ledger.borrow_mut().read(key, found.get(&key).copied(), asked, now)? {
                expired.push(key);
            }
        }
        Ok(expired)
    }

    async fn scan(&self, index: Option<&str>) -> Result<BTreeMap<Key, Version>> {
        let mut request = json!({"ProjectionExpression": "id, version"});
        if let Some(index) = index {
            request["IndexName"] = json!(index);
        }
        let mut found = BTreeMap::new();
        loop {
            let mut page = self.table.call("Scan", request.clone()).await?;
            for item in page["Items"].as_array().context("Scan has no Items")? {
                let (key, version) =
                    number(item, "id")?.zip(number(item, "version")?).context("a null item")?;
                ensure!(KEYS.contains(&key) && found.insert(key, version).is_none(), "a stray item: {item}");
            }
            match page["LastEvaluatedKey"].take() {
                Value::Null => return Ok(found),
                key => request["ExclusiveStartKey"] = key,
            }
        }
    }
}

fn sequence_number(record: &Value) -> Result<&str> {
    record["dynamodb"]["SequenceNumber"].as_str().context("a record has no SequenceNumber")
}

fn parse(record: &Value) -> Result<(Key, Event)> {
    let change = &record["dynamodb"];
    let by_service =
        record["userIdentity"] == json!({"Type": "Service", "PrincipalId": "dynamodb.amazonaws.com"});
    let event = match (record["eventName"].as_str(), number(&change["NewImage"], "version")?, by_service) {
        (Some("INSERT"), Some(version), false) => Event::Insert(version),
        (Some("MODIFY"), Some(version), false) => Event::Modify(version),
        (Some("REMOVE"), None, false) => Event::Delete,
        (Some("REMOVE"), None, true) => Event::Expire,
        _ => bail!("it is no known kind of record"),
    };
    Ok((number(&change["Keys"], "id")?.context("it has no key")?, event))
}
