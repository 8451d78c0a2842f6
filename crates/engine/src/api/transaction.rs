//! TransactWriteItems and TransactGetItems.
//!
//! Writes run one at a time and reads see one commit, so both are serializable as they stand, and
//! no transaction is ever cancelled for a conflict.

use std::{fmt::Debug, io::Write as _};

use ebbdb_model::{Item, Value, refuse};
use xxhash_rust::xxh3::Xxh3Default;

use super::{
    ConsumedCapacity, DeleteItem, GetItem, ItemCollectionMetrics, PutItem, ReturnCapacity, ReturnMetrics,
    UpdateItem, WriteManyOutput,
    capacity::{Access, Meter},
    constraints::{Constraints, numbered},
    expressions::first_repeat,
    get::KeyedRead,
    write::{Common, Parsed},
};
use crate::{
    Database, Error, Result,
    catalog::{Catalog, TOKEN_KEY},
    layout::Id,
    read::{Read, View},
    write::{Change, NoRoom, Outcome, Plan, Room, Together, Txn, Write},
};

pub(super) const MAX_ACTIONS: usize = 100;
const MAX_BYTES: usize = 4 << 20;

requests! {
    pub struct TransactWriteItems {
        pub transact_items: Option<Vec<TransactWriteItem>>,
        pub client_request_token: Option<String>,
        pub return_consumed_capacity: Option<ReturnCapacity>,
        pub return_item_collection_metrics: Option<ReturnMetrics>,
    }

    /// Exactly one of the four. A condition check has the parameters of a delete.
    pub struct TransactWriteItem {
        pub condition_check: Option<Box<DeleteItem>>,
        pub put: Option<Box<PutItem>>,
        pub delete: Option<Box<DeleteItem>>,
        pub update: Option<Box<UpdateItem>>,
    }

    pub struct TransactGetItems {
        pub transact_items: Option<Vec<TransactGetItem>>,
        pub return_consumed_capacity: Option<ReturnCapacity>,
    }

    pub struct TransactGetItem {
        pub get: GetItem,
    }
}

#[derive(Clone, Debug)]
pub struct TransactGetOutput {
    /// One for each read, in order.
    pub responses: Vec<Option<Item>>,
    pub consumed_capacity: Option<Vec<ConsumedCapacity>>,
}

impl TransactWriteItem {
    /// The action's name in DynamoDB's paths, and its parameters.
    fn action(&self) -> Result<(&'static str, Common<'_>)> {
        match (&self.condition_check, &self.put, &self.delete, &self.update) {
            (Some(check), None, None, None) => Ok(("conditionCheck", check.common())),
            (None, Some(put), None, None) => Ok(("put", put.common())),
            (None, None, Some(delete), None) => Ok(("delete", delete.common())),
            (None, None, None, Some(update)) => Ok(("update", update.common())),
            (None, None, None, None) => {
                refuse!(
                    "Invalid Request: TransactWriteRequest should contain Delete or Put or Update request"
                )
            }
            _ => refuse!("TransactItems can only contain one of Check, Put, Update or Delete"),
        }
    }

    fn check(&self, number: usize, constraints: &mut Constraints) -> Result<()> {
        let (action, common) = self.action()?;
        let path = format_args!("transactItems.{number}.member.{action}");
        constraints.table_name(format_args!("{path}.tableName"), common.table_name);
        if let Some(update) = &self.update {
            constraints.required(format_args!("{path}.updateExpression"), &update.update_expression);
        } else if self.condition_check.is_some() {
            constraints.required(format_args!("{path}.conditionExpression"), common.condition);
        }
        if common.is_standalone() {
            refuse!(
                "An action of a transaction takes neither Expected nor ReturnValues, capacity or metrics parameters"
            );
        }
        Ok(())
    }

    fn parse(&self) -> Result<Parsed<'_>> {
        match (&self.condition_check, &self.put, &self.delete, &self.update) {
            (Some(check), ..) => check.common().parse("key", &check.key, Change::Check),
            (_, Some(put), ..) => put.common().parse("item", &put.item, Change::Put),
            (_, _, Some(delete), _) => delete.common().parse("key", &delete.key, Change::Delete),
            (.., update) => update.as_ref().expect("`check` has seen one of the four").parse(),
        }
    }
}

/// A key that does not fit its table cancels a transaction, where other mistakes refuse it.
fn cancel_for_bad_keys<T>(actions: Vec<Result<T>>) -> Result<Vec<T>> {
    let errors = || actions.iter().map(|action| action.as_ref().err());
    if let Some(refusal) = errors().flatten().find(|error| !matches!(error, Error::KeyMismatch(_))) {
        return Err(refusal.clone());
    }
    // DynamoDB stops at the first, and has no complaint about the rest.
    if let Some(first) = errors().position(|error| error.is_some()) {
        let reasons =
            errors().enumerate().map(|(position, error)| error.filter(|_| position == first).cloned());
        return Err(Error::Canceled(reasons.collect()));
    }
    actions.into_iter().collect()
}

fn refuse_repeats<'a>(keys: impl IntoIterator<Item = &'a Vec<u8>>) -> Result<()> {
    if first_repeat(keys).is_some() {
        refuse!("Transaction request cannot include multiple operations on one item");
    }
    Ok(())
}

fn check_size(bytes: usize) -> Result<()> {
    if bytes > MAX_BYTES {
        refuse!("Transaction payload size cannot exceed 4MB. Payload Size: {bytes}");
    }
    Ok(())
}

/// Remembers that the transaction with a `ClientRequestToken` has been applied.
pub(super) struct Receipt {
    write: Write,
    item: Item,
}

impl Receipt {
    pub fn new(catalog: &Catalog, token: &Option<String>, actions: &impl Debug) -> Result<Option<Self>> {
        let Some(token) = token else { return Ok(None) };
        let mut digest = Xxh3Default::new();
        write!(digest, "{actions:?}").expect("hashing cannot fail");
        let item = Item::from([
            (TOKEN_KEY, token.as_str().into()),
            ("digest", Value::binary(&digest.digest128().to_be_bytes())),
        ]);
        Ok(Some(Self {
            write: Write::new(catalog.table_by_id(Id::SYSTEM)?, Change::Put(item.clone()), None)?,
            item,
        }))
    }
}

/// A cancelled transaction has still named its keys.
async fn cancel(txn: &mut Txn, writes: &[Write], reasons: Vec<Option<Error>>) -> Error {
    let accessed = txn.access(&writes.iter().map(Write::target).collect::<Vec<_>>()).await;
    accessed.err().unwrap_or(Error::Canceled(reasons))
}

/// Applies all of `writes` or none. Returns `None` if the receipt shows that this was done before.
async fn apply_all(
    txn: &mut Txn,
    writes: &[Write],
    receipt: Option<&Receipt>,
) -> Result<Option<Vec<Outcome>>> {
    let mut receipt_plan = None;
    if let Some(receipt) = receipt {
        match receipt_plan.insert(receipt.write.plan(txn).await?).old_item() {
            Some(earlier) if *earlier == receipt.item => return Ok(None),
            Some(_) => return Err(Error::TokenMismatch),
            None => {}
        }
    }
    let mut plans = Vec::with_capacity(writes.len());
    for write in writes {
        match write.plan(txn).await {
            Err(error) if error.is_internal() || matches!(error, Error::NotFound(_)) => return Err(error),
            planned => plans.push(planned),
        }
    }
    if plans.iter().any(Result::is_err) {
        return Err(cancel(txn, writes, plans.into_iter().map(Result::err).collect()).await);
    }
    let plans: Vec<_> = plans.into_iter().flatten().collect();
    check_size(plans.iter().map(Plan::written_bytes).sum())?;
    let room = match txn.find_room(&plans, Together::Transaction).await? {
        Ok(room) => room,
        Err(NoRoom(full, refusal)) => {
            let reasons = (0..plans.len()).map(|position| (position == full).then(|| refusal.clone()));
            return Err(cancel(txn, writes, reasons.collect()).await);
        }
    };
    txn.apply_all(receipt_plan.into_iter().collect(), Room::default());
    Ok(Some(txn.apply_all(plans, room)))
}

/// Reads by key at one time.
pub(super) struct ReadTransaction<'a> {
    pub reads: Vec<KeyedRead>,
    pub capacity: &'a Option<ReturnCapacity>,
}

impl Read for ReadTransaction<'_> {
    type Output = TransactGetOutput;

    async fn read(&self, view: &mut View) -> Result<TransactGetOutput> {
        let targets = self.reads.iter().map(|read| read.target(view));
        let targets = cancel_for_bad_keys(targets.collect())?;
        refuse_repeats(targets.iter().map(|(_, key)| key))?;
        let (mut responses, mut meter, mut bytes) = (Vec::new(), Meter::new(self.capacity), 0);
        for ((table, key), read) in targets.iter().zip(&self.reads) {
            let (item, size) = view.get(table, key, &read.selection).await?;
            bytes += size;
            check_size(bytes)?;
            meter.charge(table, Access::TransactionalRead, size);
            responses.push(item.filter(|item| !item.is_empty()));
        }
        Ok(TransactGetOutput { responses, consumed_capacity: meter.all() })
    }
}

impl Database {
    pub async fn transact_write_items(&self, request: TransactWriteItems) -> Result<WriteManyOutput> {
        let mut constraints = Constraints::default();
        constraints
            .required_list("transactItems", &request.transact_items, 1..=MAX_ACTIONS)
            .text("clientRequestToken", &request.client_request_token, 1..=36)
            .choice("returnConsumedCapacity", &request.return_consumed_capacity)
            .choice("returnItemCollectionMetrics", &request.return_item_collection_metrics)
            .finish()?;
        numbered(&request.transact_items)
            .try_for_each(|(number, action)| action.check(number, &mut constraints))?;
        constraints.finish()?;

        let parsed: Vec<_> =
            request.transact_items.iter().flatten().map(TransactWriteItem::parse).collect::<Result<_>>()?;
        let catalog = self.catalog().await?;
        let writes = cancel_for_bad_keys(parsed.into_iter().map(|parsed| parsed.bind(&catalog)).collect())?;
        let receipt = Receipt::new(&catalog, &request.client_request_token, &request.transact_items)?;
        self.transact(
            writes,
            receipt,
            &request.return_consumed_capacity,
            &request.return_item_collection_metrics,
        )
        .await
    }

    pub(super) async fn transact(
        &self,
        writes: Vec<Write>,
        receipt: Option<Receipt>,
        capacity: &Option<ReturnCapacity>,
        metrics: &Option<ReturnMetrics>,
    ) -> Result<WriteManyOutput> {
        refuse_repeats(writes.iter().map(|write| &write.key))?;
        check_size(writes.iter().map(|write| write.size).sum())?;
        let sizes: Vec<_> = writes.iter().map(|write| (write.table_id, write.size)).collect();
        let keys = self.keys_ahead(writes.iter().chain(receipt.iter().map(|receipt| &receipt.write)));
        let outcomes =
            self.write_items(keys, async move |txn| apply_all(txn, &writes, receipt.as_ref()).await).await?;

        let mut meter = Meter::new(capacity);
        let Some(outcomes) = outcomes else {
            // DynamoDB charges a repeat as reads of the items.
            let catalog = self.catalog().await?;
            for (table, size) in
                sizes.into_iter().filter_map(|(id, size)| Some((catalog.table_by_id(id).ok()?, size)))
            {
                meter.charge(table, Access::TransactionalRead, size);
            }
            return Ok(WriteManyOutput {
                unprocessed_items: None,
                consumed_capacity: meter.all(),
                item_collection_metrics: None,
            });
        };
        Ok(WriteManyOutput {
            unprocessed_items: None,
            consumed_capacity: meter.charge_writes(&outcomes, Access::TransactionalWrite).all(),
            item_collection_metrics: ItemCollectionMetrics::by_table(&outcomes, metrics),
        })
    }

    pub async fn transact_get_items(&self, request: TransactGetItems) -> Result<TransactGetOutput> {
        let mut constraints = Constraints::default();
        constraints
            .required_list("transactItems", &request.transact_items, 1..=MAX_ACTIONS)
            .choice("returnConsumedCapacity", &request.return_consumed_capacity)
            .finish()?;
        for (number, action) in numbered(&request.transact_items) {
            constraints.table_name(
                format_args!("transactItems.{number}.member.get.tableName"),
                &action.get.table_name,
            );
        }
        constraints.finish()?;
        let reads = request.transact_items.iter().flatten().map(|action| action.get.parse());
        self.read(&ReadTransaction {
            reads: reads.collect::<Result<_>>()?,
            capacity: &request.return_consumed_capacity,
        })
        .await
    }
}
