//! The shapes of the replies that hold items.

use ebbdb_engine::{
    Item,
    api::{
        BatchGetItemOutput, BatchStatementOutput, Change, ChangeKind, GetItemOutput, GetRecordsOutput,
        MemberResponse, PageOutput, StatementOutput, TransactGetOutput, WriteOutput, sequence_number,
    },
};

use super::{Object, Serde, ToJson};
use crate::failure::MemberError;

const CAPACITY: &str = "ConsumedCapacity";

impl ToJson for GetItemOutput {
    fn write(&self, out: &mut Vec<u8>) {
        Object::new(out).optional("Item", &self.item).optional_serde(CAPACITY, &self.consumed_capacity).end();
    }

    fn size_hint(&self) -> usize {
        self.item.size_hint()
    }
}

impl ToJson for WriteOutput {
    fn write(&self, out: &mut Vec<u8>) {
        Object::new(out)
            .optional("Attributes", &self.attributes)
            .optional_serde(CAPACITY, &self.consumed_capacity)
            .optional_serde("ItemCollectionMetrics", &self.item_collection_metrics)
            .end();
    }
}

impl ToJson for PageOutput {
    fn write(&self, out: &mut Vec<u8>) {
        Object::new(out)
            .field("Count", &Serde(self.count))
            .field("ScannedCount", &Serde(self.scanned_count))
            .optional("Items", &self.items)
            .optional("LastEvaluatedKey", &self.last_evaluated_key)
            .optional_serde(CAPACITY, &self.consumed_capacity)
            .end();
    }

    fn size_hint(&self) -> usize {
        self.items.as_ref().map_or(0, Vec::size_hint)
    }
}

impl ToJson for BatchGetItemOutput {
    fn write(&self, out: &mut Vec<u8>) {
        Object::new(out)
            .field("Responses", &self.responses)
            .field("UnprocessedKeys", &Serde(&self.unprocessed_keys))
            .optional_serde(CAPACITY, &self.consumed_capacity)
            .end();
    }

    fn size_hint(&self) -> usize {
        self.responses.size_hint()
    }
}

/// One read of a transaction.
impl ToJson for Option<Item> {
    fn write(&self, out: &mut Vec<u8>) {
        Object::new(out).optional("Item", self).end();
    }

    fn size_hint(&self) -> usize {
        self.as_ref().map_or(0, Item::size_hint)
    }
}

impl ToJson for TransactGetOutput {
    fn write(&self, out: &mut Vec<u8>) {
        Object::new(out)
            .field("Responses", &self.responses)
            .optional_serde(CAPACITY, &self.consumed_capacity)
            .end();
    }

    fn size_hint(&self) -> usize {
        self.responses.size_hint()
    }
}

impl ToJson for StatementOutput {
    fn write(&self, out: &mut Vec<u8>) {
        Object::new(out)
            .field("Items", &self.items)
            .optional("NextToken", &self.next_token)
            .optional("LastEvaluatedKey", &self.last_evaluated_key)
            .optional_serde(CAPACITY, &self.consumed_capacity)
            .end();
    }

    fn size_hint(&self) -> usize {
        self.items.size_hint()
    }
}

impl ToJson for MemberResponse {
    fn write(&self, out: &mut Vec<u8>) {
        let response = Object::new(out).optional("TableName", &self.table_name);
        match &self.result {
            Ok(item) => response.optional("Item", item),
            Err(error) => response.field("Error", &MemberError(Some(error))),
        }
        .end();
    }
}

impl ToJson for BatchStatementOutput {
    fn write(&self, out: &mut Vec<u8>) {
        Object::new(out)
            .field("Responses", &self.responses)
            .optional_serde(CAPACITY, &self.consumed_capacity)
            .end();
    }
}

impl ToJson for GetRecordsOutput {
    fn write(&self, out: &mut Vec<u8>) {
        let positioned = self.changes.iter().zip(self.first_position..);
        let records: Vec<_> =
            positioned.map(|(change, position)| StreamRecord { page: self, change, position }).collect();
        Object::new(out)
            .field("Records", &records)
            .optional("NextShardIterator", &self.next_shard_iterator)
            .end();
    }

    fn size_hint(&self) -> usize {
        let images = self.changes.iter().flat_map(|change| change.old_image.iter().chain(&change.new_image));
        self.changes.len() * 400 + images.map(Item::size_hint).sum::<usize>()
    }
}

struct StreamRecord<'a> {
    page: &'a GetRecordsOutput,
    change: &'a Change,
    position: u64,
}

impl ToJson for StreamRecord<'_> {
    fn write(&self, out: &mut Vec<u8>) {
        let Self { page, change, position } = *self;
        let name = match change.kind {
            ChangeKind::Insert => "INSERT",
            ChangeKind::Modify => "MODIFY",
            ChangeKind::Remove | ChangeKind::Expire => "REMOVE",
        };
        let record = Object::new(out)
            .field("eventID", &format!("{:016x}{position:016x}", page.stream_id))
            .field("eventName", name)
            .field("eventVersion", "1.1")
            .field("eventSource", "aws:dynamodb")
            .field("awsRegion", &page.region)
            .with("dynamodb", |out| {
                Object::new(out)
                    .field("ApproximateCreationDateTime", &Serde(change.time.millis() / 1000))
                    .field("Keys", &change.keys)
                    .optional("NewImage", &change.new_image)
                    .optional("OldImage", &change.old_image)
                    .field("SequenceNumber", itoa::Buffer::new().format(sequence_number(position)))
                    .field("SizeBytes", &Serde(change.size()))
                    .field("StreamViewType", page.view_type.as_str())
                    .end();
            });
        match change.kind {
            ChangeKind::Expire => record.with("userIdentity", |out| {
                Object::new(out)
                    .field("Type", "Service")
                    .field("PrincipalId", "dynamodb.amazonaws.com")
                    .end();
            }),
            _ => record,
        }
        .end();
    }
}
