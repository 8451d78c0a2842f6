//! GetShardIterator and GetRecords.

use std::{fmt, time::Duration};

use ebbdb_model::{Invalid, refuse};
use ebbdb_store::Space;
use futures::TryStreamExt;

use super::{Change, no_such_stream, position_of, shard_id};
use crate::{
    Database, Error, Result, Timestamp,
    api::{ShardIteratorType, StreamViewType, constraints::Constraints},
    layout::{self, Id},
    read::View,
    stream::Shard,
};

const ITERATOR_LIFETIME: Duration = Duration::from_secs(15 * 60);
const MAX_RECORDS: i64 = 1000;
const PAGE_BYTES: usize = 1 << 20;

requests! {
    pub struct GetShardIterator {
        pub stream_arn: Option<String>,
        pub shard_id: Option<String>,
        pub shard_iterator_type: Option<ShardIteratorType>,
        pub sequence_number: Option<String>,
        /// In epoch seconds.
        pub timestamp: Option<f64>,
    }

    pub struct GetRecords {
        pub shard_iterator: Option<String>,
        pub limit: Option<i64>,
    }
}

replies! {
    pub struct GetShardIteratorOutput {
        pub shard_iterator: String,
    }
}

#[derive(Clone, Debug)]
pub struct GetRecordsOutput {
    /// Tells this stream's events from those of every other.
    pub stream_id: u32,
    pub region: String,
    pub view_type: StreamViewType,
    /// The position of the first change; the rest follow it without gaps.
    pub first_position: u64,
    pub changes: Vec<Change>,
    /// `None` at the end of a closed shard.
    pub next_shard_iterator: Option<String>,
}

struct Cursor {
    stream: Id,
    /// `None` is the oldest change, wherever trimming has left that.
    position: Option<u64>,
    issued_at: Timestamp,
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let position = self.position.map_or_else(|| "oldest".into(), |position| position.to_string());
        write!(f, "{}|{position}|{}", self.stream.0, self.issued_at.millis())
    }
}

impl Cursor {
    fn parse(text: &str) -> Option<Self> {
        let [stream, position, issued_at] = text.split('|').collect::<Vec<_>>().try_into().ok()?;
        Some(Self {
            stream: Id(stream.parse().ok()?),
            position: if position == "oldest" { None } else { Some(position.parse().ok()?) },
            issued_at: Timestamp::from_millis(issued_at.parse().ok()?),
        })
    }
}

pub(in crate::api) fn stream_of_iterator(iterator: &str) -> Option<Id> {
    Cursor::parse(iterator).map(|cursor| cursor.stream)
}

/// The position of the first change made at or after `seconds`.
async fn position_at(view: &View, stream: Id, shard: &Shard, seconds: f64) -> Result<u64> {
    let (mut low, mut high) = (shard.first, shard.next);
    while low < high {
        let middle = low.midpoint(high);
        let stored = view.snapshot().get(Space::Log, &layout::log_key(stream, middle)).await?;
        let change = Change::decode(&stored.ok_or_else(|| Error::Damaged("a stream has a gap".into()))?)?;
        (low, high) = if change.time.seconds() < seconds { (middle + 1, high) } else { (low, middle) };
    }
    Ok(low)
}

impl Database {
    pub async fn get_shard_iterator(&self, request: GetShardIterator) -> Result<GetShardIteratorOutput> {
        use ShardIteratorType::{AfterSequenceNumber, AtSequenceNumber, AtTimestamp, Latest, TrimHorizon};
        Constraints::default()
            .required_text("streamArn", &request.stream_arn, 37..=1024)
            .required_text("shardId", &request.shard_id, 28..=65)
            .required_choice("shardIteratorType", &request.shard_iterator_type)
            .text("sequenceNumber", &request.sequence_number, 21..=40)
            .finish()?;
        let view = self.view().await?;
        let stream = view.stream_named(request.stream_arn.as_deref().unwrap_or_default())?;
        if request.shard_id != Some(shard_id(stream)) {
            return Err(Error::NotFound("Requested resource not found: Shard does not exist".into()));
        }
        let shard = view.shard(stream.id).await?;
        let position = match (request.shard_iterator_type, request.sequence_number, request.timestamp) {
            (Some(TrimHorizon), None, None) => None,
            (Some(Latest), None, None) => Some(shard.next),
            (Some(AtTimestamp), None, Some(seconds)) => {
                Some(position_at(&view, stream.id, &shard, seconds).await?)
            }
            (Some(kind @ (AtSequenceNumber | AfterSequenceNumber)), Some(number), None) => {
                // An empty shard still reports a starting sequence number.
                let Some(position) = position_of(&number).filter(|position| *position < shard.next.max(1))
                else {
                    refuse!("Invalid SequenceNumber for the shard: {number}");
                };
                Some(position + u64::from(kind == AfterSequenceNumber))
            }
            _ => refuse!(
                "A SequenceNumber must be given for AT_SEQUENCE_NUMBER and AFTER_SEQUENCE_NUMBER, a Timestamp for \
                 AT_TIMESTAMP, and neither for any other ShardIteratorType"
            ),
        };
        if position.is_some_and(|position| position < shard.first) {
            return Err(Error::Trimmed);
        }
        let cursor = Cursor { stream: stream.id, position, issued_at: self.shared.clock.wall() };
        Ok(GetShardIteratorOutput { shard_iterator: cursor.to_string() })
    }

    pub async fn get_records(&self, request: GetRecords) -> Result<GetRecordsOutput> {
        Constraints::default()
            .required_text("shardIterator", &request.shard_iterator, 1..=2048)
            .range("limit", request.limit, 1..=MAX_RECORDS)
            .finish()?;
        let text = request.shard_iterator.unwrap_or_default();
        let cursor = Cursor::parse(&text).ok_or_else(|| Invalid::new("Invalid ShardIterator"))?;
        let (view, now) = (self.view().await?, self.shared.clock.wall());
        if now > cursor.issued_at + ITERATOR_LIFETIME {
            return Err(Error::IteratorExpired);
        }
        let stream = view.catalog().streams.get(&cursor.stream).ok_or_else(|| no_such_stream(&text))?;
        let shard = view.shard(stream.id).await?;
        let first_position = cursor.position.unwrap_or(shard.first);
        if first_position < shard.first {
            return Err(Error::Trimmed);
        }

        let end = first_position.saturating_add(request.limit.unwrap_or(MAX_RECORDS) as u64).min(shard.next);
        let [from, to] = [first_position, end].map(|position| layout::log_key(stream.id, position));
        let (mut stored, mut changes, mut bytes) =
            (view.snapshot().scan(Space::Log, &from, &to, true), Vec::new(), 0);
        while bytes < PAGE_BYTES
            && let Some((_, change)) = stored.try_next().await?
        {
            bytes += change.len();
            changes.push(Change::decode(&change)?);
        }
        let next = first_position + changes.len() as u64;
        let is_finished = shard.closed_at.is_some() && next >= shard.next;
        Ok(GetRecordsOutput {
            stream_id: stream.id.0,
            region: self.shared.options.region.clone(),
            view_type: stream.view_type.clone(),
            first_position,
            changes,
            next_shard_iterator: (!is_finished)
                .then(|| Cursor { position: Some(next), issued_at: now, ..cursor }.to_string()),
        })
    }
}
