//! ForecastExpiry: what will expire when, under the table's rules or under proposed ones.
//!
//! Keys begin with a hash of the partition, so the front of a table is a random sample of its
//! partitions, and how far into the hashes it reaches says how large a sample.

use std::{collections::BTreeMap, time::Duration};

use ebbdb_model::Item;
use futures::TryStreamExt;

use super::loss::Loss;
use crate::{
    Database, PolicyChange, Result, Suspect, Timestamp,
    api::{TableName, constraints::Constraints},
    catalog::Table,
    expiry::{Expiry, TtlAttribute, reserved},
    layout,
    tally::Count,
    time::Now,
};

const HOUR: u64 = 3600;
const DAY: u64 = 24 * HOUR;
/// Where the buckets end, in seconds from now. One more takes all that is later.
const HORIZONS: [u64; 18] = [
    60,
    300,
    900,
    HOUR,
    3 * HOUR,
    6 * HOUR,
    12 * HOUR,
    DAY,
    2 * DAY,
    4 * DAY,
    7 * DAY,
    14 * DAY,
    30 * DAY,
    60 * DAY,
    90 * DAY,
    180 * DAY,
    365 * DAY,
    1826 * DAY,
];
const SAMPLE_ITEMS: i64 = 750_000;
/// A sample of large items is complete when it has this many bytes for each item that was asked for.
const BYTES_PER_ITEM: u64 = 1024;
/// Items of one partition tend to be alike, so a sample needs a partition for every so many items.
const ITEMS_PER_PARTITION: u64 = 40;
/// A sample must also predict the table's size this well, or it has missed or met a huge partition.
const TOLERANCE: f64 = 0.015;
/// Fewer losses than this say too little of how many there are, and none says nothing.
const TELLING_LOSSES: u64 = 100;
const SAMPLE_KEYS: usize = 5;

requests! {
    pub struct ForecastExpiry {
        pub table_name: TableName,
        /// Try out TTL on this attribute.
        pub attribute_name: Option<String>,
        /// Try out this change to the policy.
        pub expiry_policy: Option<PolicyChange>,
        /// Read at least this many items. A table with less than twice as many is read whole.
        pub sample_size: Option<i64>,
    }
}

replies! {
    pub struct Forecast {
        pub now_millis: Timestamp,
        pub stored_items: u64,
        /// What the proposal would expire or evict at once. It is 0 only if that is nothing.
        pub items_expiring_now: u64,
        /// Past their deadlines, whether already or by the proposal.
        pub overdue: Amount,
        pub buckets: Vec<Bucket>,
        pub never_expiring: Amount,
        pub suspect: Vec<Suspects>,
        /// Whether the counts are estimates from `ItemsRead` items.
        pub sampled: bool,
        pub items_read: u64,
    }

    #[derive(Copy, Default, PartialEq, Eq)]
    pub struct Amount {
        pub items: u64,
        pub bytes: u64,
    }

    /// The items whose deadlines are later than those of the bucket before, up to and including `UntilMillis`.
    pub struct Bucket {
        pub from_millis: Timestamp,
        pub until_millis: Timestamp,
        #[serde(flatten)]
        pub amount: Amount,
    }

    pub struct Suspects {
        pub kind: Suspect,
        pub count: u64,
        pub sample_keys: Vec<Item>,
    }
}

impl Amount {
    fn add(&mut self, bytes: usize) {
        self.items += 1;
        self.bytes += bytes as u64;
    }
}

impl Database {
    fn proposed_rules(&self, request: &ForecastExpiry, table: &Table, now: Now) -> Result<Expiry> {
        let mut expiry = table.expiry.clone();
        if let Some(change) = &request.expiry_policy {
            let policy = table.changed_policy(change)?;
            expiry = expiry.changed(now, |rules| rules.policy = policy);
        }
        let current = table.expiry.rules.attribute.as_ref().map(|attribute| &attribute.name);
        if let Some(name) = request.attribute_name.as_ref().filter(|name| Some(*name) != current) {
            reserved::check_ordinary(name, "the TTL attribute")?;
            let window = self.shared.options.ttl_undo_window;
            expiry = expiry.changed(now, |rules| {
                rules.attribute = Some(TtlAttribute::new(name, rules.generation, now, window))
            });
        }
        Ok(expiry)
    }

    pub async fn forecast_expiry(&self, request: ForecastExpiry) -> Result<Forecast> {
        Constraints::default()
            .table_name("tableName", &request.table_name)
            .text("attributeName", &request.attribute_name, 1..=255)
            .range("sampleSize", request.sample_size, 1000..=i64::MAX)
            .finish()?;
        let view = self.view().await?;
        let (table, now) = (view.catalog().managed_table(request.table_name.as_str())?, view.now.at);
        let (expiry, stored) =
            (self.proposed_rules(&request, table, view.now)?, view.tally(table).await?.stored);
        let sample_size = request.sample_size.unwrap_or(SAMPLE_ITEMS) as u64;

        let (mut survey, mut loss) = (Survey::new(now), Loss::new(table, &expiry, view.now));
        let (mut records, mut sampled) = (view.records(table), false);
        while let Some((key, record)) = records.try_next().await? {
            sampled = survey.is_large_enough(sample_size, &loss, stored)
                && loss.is_new_partition(&key)
                && survey.predicts(stored, &key);
            if sampled {
                break;
            }
            survey.add(loss.see(&key, &record).deadline.at, record.size);
            if let Some(kind) =
                expiry.rules.attribute.as_ref().and_then(|attribute| attribute.read(&record).1)
            {
                survey.add_suspect(kind, || table.key.extract(&record.item));
            }
        }
        Ok(survey.into_forecast(stored, loss.total(), sampled))
    }
}

/// The counts of what has been read so far.
struct Survey {
    now: Timestamp,
    read: Amount,
    overdue: Amount,
    buckets: Vec<Bucket>,
    never: Amount,
    suspect: BTreeMap<Suspect, Suspects>,
}

impl Survey {
    fn new(now: Timestamp) -> Self {
        let ends = HORIZONS.map(|seconds| now + Duration::from_secs(seconds));
        let starts = [now].into_iter().chain(ends);
        let spans = starts.zip(ends.into_iter().chain(ends.last().copied()));
        let buckets = spans.map(|(from_millis, until_millis)| Bucket {
            from_millis,
            until_millis,
            amount: Amount::default(),
        });
        let nothing = Amount::default();
        Self {
            now,
            read: nothing,
            overdue: nothing,
            buckets: buckets.collect(),
            never: nothing,
            suspect: BTreeMap::new(),
        }
    }

    fn add(&mut self, deadline: Timestamp, bytes: usize) {
        self.read.add(bytes);
        if deadline < self.now {
            self.overdue.add(bytes);
        } else if deadline == Timestamp::NEVER {
            self.never.add(bytes);
        } else {
            let position =
                self.buckets[..HORIZONS.len()].partition_point(|bucket| bucket.until_millis < deadline);
            let bucket = &mut self.buckets[position];
            bucket.until_millis = bucket.until_millis.max(deadline);
            bucket.amount.add(bytes);
        }
    }

    fn add_suspect(&mut self, kind: Suspect, key: impl FnOnce() -> Item) {
        let suspects =
            self.suspect.entry(kind).or_insert(Suspects { kind, count: 0, sample_keys: Vec::new() });
        suspects.count += 1;
        if suspects.sample_keys.len() < SAMPLE_KEYS {
            suspects.sample_keys.push(key());
        }
    }

    fn is_large_enough(&self, sample_size: u64, loss: &Loss, stored: Count) -> bool {
        self.read.items.max(self.read.bytes / BYTES_PER_ITEM) >= sample_size
            && self.read.items <= stored.items / 2
            && loss.partitions >= sample_size / ITEMS_PER_PARTITION
            && (loss.total() >= TELLING_LOSSES || !loss.is_possible())
    }

    /// Whether the items before `next_key` are the share of the table that their hashes are of all.
    fn predicts(&self, stored: Count, next_key: &[u8]) -> bool {
        let hash = layout::item_key(next_key).first_chunk().map_or(0, |hash| u32::from_be_bytes(*hash));
        let expected = stored.items as f64 * f64::from(hash) / f64::from(u32::MAX);
        (self.read.items as f64 / expected - 1.0).abs() <= TOLERANCE
    }

    fn into_forecast(self, stored: Count, lost: u64, sampled: bool) -> Forecast {
        let scale = |count: u64, whole: u64, read: u64| {
            (count as f64 * whole as f64 / read.max(1) as f64).round() as u64
        };
        let items = |count| scale(count, stored.items, self.read.items);
        let amount = |part: Amount| Amount {
            items: items(part.items),
            bytes: scale(part.bytes, stored.bytes, self.read.bytes),
        };
        let used = self.buckets.iter().rposition(|bucket| bucket.amount.items > 0).map_or(0, |last| last + 1);
        Forecast {
            now_millis: self.now,
            stored_items: stored.items,
            items_expiring_now: items(lost),
            overdue: amount(self.overdue),
            buckets: self.buckets[..used]
                .iter()
                .map(|bucket| Bucket { amount: amount(bucket.amount), ..*bucket })
                .collect(),
            never_expiring: amount(self.never),
            suspect: self
                .suspect
                .into_values()
                .map(|suspects| Suspects { count: items(suspects.count), ..suspects })
                .collect(),
            sampled,
            items_read: self.read.items,
        }
    }
}
