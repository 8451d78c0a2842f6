//! The DynamoDB Streams API. Every stream has one shard, so its changes are in commit order.

mod describe;
mod records;

use std::sync::Arc;

pub use describe::*;
use ebbdb_model::refuse;
pub(super) use records::stream_of_iterator;
pub use records::*;

use super::constraints::{table_arn, table_in_arn};
pub use crate::stream::{Change, ChangeKind};
use crate::{
    Error, Result,
    layout::{self, Id},
    read::View,
    stream::{Shard, Stream},
};

/// Added to a change's position, so that every sequence number has the 21 digits that clients
/// demand, with no leading zero, and sorts the same as text and as a number.
const SEQUENCE_BASE: u128 = 100_000_000_000_000_000_001;

pub fn sequence_number(position: u64) -> u128 {
    SEQUENCE_BASE + u128::from(position)
}

fn position_of(sequence_number: &str) -> Option<u64> {
    sequence_number.parse::<u128>().ok()?.checked_sub(SEQUENCE_BASE)?.try_into().ok()
}

pub(super) fn stream_arn(region: &str, stream: &Stream) -> String {
    format!("{}/stream/{}", table_arn(region, &stream.table_name), stream.label())
}

fn table_and_label(arn: &str) -> Result<(&str, &str)> {
    let Some(parts) = table_in_arn(arn).and_then(|rest| rest.split_once("/stream/")) else {
        refuse!("Invalid StreamArn: {arn}");
    };
    Ok(parts)
}

fn shard_id(stream: &Stream) -> String {
    format!("shardId-{:020}-{:08x}", stream.created_at.millis(), stream.id.0)
}

fn no_such_stream(shown: &str) -> Error {
    Error::NotFound(format!("Requested resource not found: Stream: {shown} not found"))
}

impl View {
    fn stream_named(&self, arn: &str) -> Result<&Arc<Stream>> {
        let (table, label) = table_and_label(arn)?;
        let mut streams = self.catalog().streams.values();
        streams
            .find(|stream| stream.table_name == table && stream.label() == label)
            .ok_or_else(|| no_such_stream(arn))
    }

    async fn shard(&self, stream: Id) -> Result<Shard> {
        layout::load(&**self.snapshot(), stream)
            .await?
            .ok_or_else(|| Error::Damaged("a stream has no shard".into()))
    }
}
