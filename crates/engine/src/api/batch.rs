//! BatchGetItem and BatchWriteItem.

use std::collections::BTreeMap;

use ebbdb_model::{Item, expression::Names, refuse};

use super::{
    ConsumedCapacity, Empty, ItemCollectionMetrics, ReturnCapacity, ReturnMetrics, TableName,
    capacity::{Access, Meter},
    constraints::Constraints,
    expressions::{PROJECTION, check_keys_are_scalars, first_repeat, placeholders},
    get,
};
use crate::{
    Database, Error, Result,
    read::{Read, Selection, View},
    write::{Change, NoRoom, Together, Write},
};

const MAX_WRITES: usize = 25;
const MAX_GETS: usize = 100;
const MAX_REPLY_BYTES: usize = 16 << 20;

requests! {
    pub struct BatchGetItem {
        pub request_items: Option<BTreeMap<String, KeysAndAttributes>>,
        pub return_consumed_capacity: Option<ReturnCapacity>,
    }

    pub struct BatchWriteItem {
        pub request_items: Option<BTreeMap<String, Vec<WriteRequest>>>,
        pub return_consumed_capacity: Option<ReturnCapacity>,
        pub return_item_collection_metrics: Option<ReturnMetrics>,
    }

    pub struct WriteRequest {
        pub put_request: Option<PutRequest>,
        pub delete_request: Option<DeleteRequest>,
    }

    pub struct PutRequest {
        pub item: Item,
    }

    pub struct DeleteRequest {
        pub key: Item,
    }
}

settings! {
    pub struct KeysAndAttributes {
        pub keys: Option<Vec<Item>>,
        pub projection_expression: Option<String>,
        pub expression_attribute_names: Option<Names>,
        pub attributes_to_get: Option<Vec<String>>,
        pub consistent_read: Option<bool>,
    }
}

#[derive(Clone, Debug, Default)]
pub struct BatchGetItemOutput {
    pub responses: BTreeMap<String, Vec<Item>>,
    /// What did not fit in 16 MB.
    pub unprocessed_keys: BTreeMap<String, KeysAndAttributes>,
    pub consumed_capacity: Option<Vec<ConsumedCapacity>>,
}

replies! {
    /// The reply to a batch or a transaction of writes.
    pub struct WriteManyOutput {
        /// Only a batch has this, and nothing is ever in it.
        pub unprocessed_items: Option<Empty>,
        pub consumed_capacity: Option<Vec<ConsumedCapacity>>,
        pub item_collection_metrics: Option<BTreeMap<String, Vec<ItemCollectionMetrics>>>,
    }
}

/// The request's tables, once their names are known to be valid.
fn tables<'a, T>(operation: &str, items: &'a Option<BTreeMap<String, T>>) -> Result<Vec<(TableName, &'a T)>> {
    let tables: Vec<_> =
        items.iter().flatten().map(|(name, part)| (TableName::from(name.as_str()), part)).collect();
    if tables.is_empty() {
        refuse!("The requestItems parameter is required for {operation}");
    }
    let mut constraints = Constraints::default();
    tables
        .iter()
        .fold(&mut constraints, |constraints, (name, _)| constraints.table_name("requestItems", name))
        .finish()?;
    Ok(tables)
}

pub(super) fn refuse_repeats<'a>(keys: impl IntoIterator<Item = &'a Vec<u8>>) -> Result<()> {
    if first_repeat(keys).is_some() {
        refuse!("Provided list of item keys contains duplicates");
    }
    Ok(())
}

struct ParsedBatchGet<'a> {
    tables: Vec<(TableName, &'a KeysAndAttributes, Selection)>,
    capacity: &'a Option<ReturnCapacity>,
}

impl Read for ParsedBatchGet<'_> {
    type Output = BatchGetItemOutput;

    async fn read(&self, view: &mut View) -> Result<BatchGetItemOutput> {
        let mut resolved = Vec::with_capacity(self.tables.len());
        for (name, wanted, selection) in &self.tables {
            let table = view.catalog().table(name.as_str())?.clone();
            check_keys_are_scalars(&table, selection.returned_paths())?;
            let keys: Vec<_> =
                wanted.keys.iter().flatten().map(|key| table.record_key(key)).collect::<Result<_>>()?;
            resolved.push((table, keys));
        }
        refuse_repeats(resolved.iter().flat_map(|(_, keys)| keys))?;

        let (mut output, mut meter, mut bytes) =
            (BatchGetItemOutput::default(), Meter::new(self.capacity), 0);
        for ((name, wanted, selection), (table, keys)) in self.tables.iter().zip(resolved) {
            let items = output.responses.entry(name.as_sent().into()).or_default();
            for (position, key) in keys.iter().enumerate() {
                let (item, size) = view.get(&table, key, selection).await?;
                bytes += size;
                if bytes > MAX_REPLY_BYTES {
                    let keys = wanted.keys.as_ref().map(|keys| keys[position..].to_vec());
                    output
                        .unprocessed_keys
                        .insert(name.as_sent().into(), KeysAndAttributes { keys, ..(*wanted).clone() });
                    break;
                }
                meter.charge(&table, Access::read(wanted.consistent_read), size);
                items.extend(item);
            }
        }
        Ok(BatchGetItemOutput { consumed_capacity: meter.all(), ..output })
    }
}

impl Database {
    pub async fn batch_get_item(&self, request: BatchGetItem) -> Result<BatchGetItemOutput> {
        let tables = tables("BatchGetItem", &request.request_items)?;
        let count = |wanted: &KeysAndAttributes| wanted.keys.as_ref().map_or(0, Vec::len);
        let mut constraints = Constraints::default();
        for (name, wanted) in &tables {
            let path = format_args!("RequestItems.{}.member.Keys", name.as_sent());
            match count(wanted) {
                0 => constraints.fail("", path, "Member must have length greater than or equal to 1"),
                1..=MAX_GETS => continue,
                _ => constraints.fail("", path, "Member must have length less than or equal to 100"),
            };
        }
        constraints.choice("returnConsumedCapacity", &request.return_consumed_capacity).finish()?;
        if tables.iter().map(|(_, wanted)| count(wanted)).sum::<usize>() > MAX_GETS {
            refuse!("Too many items requested for the BatchGetItem call");
        }
        let any = |has: fn(&KeysAndAttributes) -> bool| tables.iter().any(|(_, wanted)| has(wanted));
        let legacy = [("AttributesToGet", any(|wanted| wanted.attributes_to_get.is_some()))];
        let expressions = [(PROJECTION, any(|wanted| wanted.projection_expression.is_some()))];
        placeholders(&legacy, &expressions, &None, &None)?;
        let parsed = tables.into_iter().map(|(name, wanted)| {
            let KeysAndAttributes {
                projection_expression,
                expression_attribute_names,
                attributes_to_get,
                ..
            } = wanted;
            Ok((
                name,
                wanted,
                get::selection(projection_expression, expression_attribute_names, attributes_to_get)?,
            ))
        });
        self.read(&ParsedBatchGet {
            tables: parsed.collect::<Result<_>>()?,
            capacity: &request.return_consumed_capacity,
        })
        .await
    }

    pub async fn batch_write_item(&self, request: BatchWriteItem) -> Result<WriteManyOutput> {
        let tables = tables("BatchWriteItem", &request.request_items)?;
        let mut constraints = Constraints::default();
        for (name, requests) in
            tables.iter().filter(|(_, requests)| !(1..=MAX_WRITES).contains(&requests.len()))
        {
            let members =
                if requests.is_empty() { String::new() } else { format!("{} members", requests.len()) };
            constraints.fail(
                format_args!("'{{{}=[{members}]}}' ", name.as_sent()),
                "requestItems",
                "Map value must satisfy constraint: [Member must have length less than or equal to 25, \
                 Member must have length greater than or equal to 1]",
            );
        }
        constraints
            .choice("returnConsumedCapacity", &request.return_consumed_capacity)
            .choice("returnItemCollectionMetrics", &request.return_item_collection_metrics)
            .finish()?;
        if tables.iter().map(|(_, requests)| requests.len()).sum::<usize>() > MAX_WRITES {
            refuse!("Too many items requested for the BatchWriteItem call");
        }

        let (catalog, mut writes) = (self.catalog().await?, Vec::with_capacity(MAX_WRITES));
        for (name, requests) in tables {
            let table = catalog.table(name.as_str())?;
            for request in requests {
                let change = match (&request.put_request, &request.delete_request) {
                    (Some(put), None) => Change::Put(put.item.clone()),
                    (None, Some(delete)) => Change::Delete(delete.key.clone()),
                    _ => refuse!("A WriteRequest must contain exactly one of PutRequest and DeleteRequest"),
                };
                writes.push(Write::new(table, change, None).map_err(|error| match error {
                    Error::KeyMismatch(_) => Error::key_mismatch(),
                    other => other,
                })?);
            }
        }
        refuse_repeats(writes.iter().map(|write| &write.key))?;

        let outcomes = self.write_items(self.keys_ahead(&writes), async move |txn| {
            // One bad write refuses the whole batch, so all are planned before any is applied.
            let mut plans = Vec::with_capacity(writes.len());
            for write in &writes {
                plans.push(write.plan(txn).await?);
            }
            let room = txn.find_room(&plans, Together::Batch).await?.map_err(|NoRoom(_, refusal)| refusal)?;
            Ok(txn.apply_all(plans, room))
        });
        let (outcomes, mut meter) = (outcomes.await?, Meter::new(&request.return_consumed_capacity));
        Ok(WriteManyOutput {
            unprocessed_items: Some(Empty {}),
            consumed_capacity: meter.charge_writes(&outcomes, Access::Write).all(),
            item_collection_metrics: ItemCollectionMetrics::by_table(
                &outcomes,
                &request.return_item_collection_metrics,
            ),
        })
    }
}
