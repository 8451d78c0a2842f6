//! GetItem, which also serves as the action of a read transaction.

use std::sync::Arc;

use ebbdb_model::{Item, Name, expression::Names};

use super::{
    ConsumedCapacity, ReturnCapacity, ReturnExpiry, TableName,
    capacity::{Access, Meter},
    constraints::Constraints,
    expressions::{self, PROJECTION},
};
use crate::{
    Database, Error, ExpiredReads, Result,
    catalog::Table,
    read::{Read, Selection, View},
};

requests! {
    pub struct GetItem {
        pub table_name: TableName,
        pub key: Option<Item>,
        pub projection_expression: Option<String>,
        pub expression_attribute_names: Option<Names>,
        pub attributes_to_get: Option<Vec<String>>,
        /// Every read is consistent; this changes only the capacity reported.
        pub consistent_read: Option<bool>,
        pub return_consumed_capacity: Option<ReturnCapacity>,
        pub return_expiry: Option<ReturnExpiry>,
    }
}

#[derive(Clone, Debug)]
pub struct GetItemOutput {
    pub item: Option<Item>,
    pub consumed_capacity: Option<ConsumedCapacity>,
}

/// What a read by key returns of each item.
pub(super) fn selection(
    expression: &Option<String>,
    names: &Option<Names>,
    attributes_to_get: &Option<Vec<String>>,
) -> Result<Selection> {
    Constraints::default().list("attributesToGet", attributes_to_get, 1..=usize::MAX).finish()?;
    let legacy = [("AttributesToGet", attributes_to_get.is_some())];
    let mut placeholders =
        expressions::placeholders(&legacy, &[(PROJECTION, expression.is_some())], names, &None)?;
    let shape = expressions::shape(&mut placeholders, expression, attributes_to_get)?;
    placeholders.finish()?;
    Selection::new(None, shape)
}

/// A read of one item by its key.
pub(super) struct KeyedRead {
    pub table_name: Name,
    pub key: Item,
    pub selection: Selection,
}

impl KeyedRead {
    /// The table and the key of the record.
    pub fn target(&self, view: &View) -> Result<(Arc<Table>, Vec<u8>)> {
        let table = view.catalog().table(&self.table_name)?;
        expressions::check_keys_are_scalars(table, self.selection.returned_paths())?;
        Ok((table.clone(), table.record_key(&self.key)?))
    }
}

struct ParsedGet<'a> {
    request: &'a GetItem,
    read: KeyedRead,
}

impl GetItem {
    pub(super) fn parse(&self) -> Result<KeyedRead> {
        self.table_name.checked()?;
        Constraints::default()
            .choice("returnConsumedCapacity", &self.return_consumed_capacity)
            .choice("returnExpiry", &self.return_expiry)
            .required("key", &self.key)
            .finish()?;
        let selection = selection(
            &self.projection_expression,
            &self.expression_attribute_names,
            &self.attributes_to_get,
        )?
        .returning(&self.return_expiry)?;
        Ok(KeyedRead {
            table_name: self.table_name.as_str().into(),
            key: self.key.clone().unwrap_or_default(),
            selection,
        })
    }
}

impl Read for ParsedGet<'_> {
    type Output = GetItemOutput;

    async fn read(&self, view: &mut View) -> Result<GetItemOutput> {
        let (table, key) = self.read.target(view)?;
        let (item, size) = view.get(&table, &key, &self.read.selection).await?;
        if item.is_none() && table.expiry.policy().expired_reads == ExpiredReads::Error {
            return Err(Error::ItemNotFound);
        }
        let mut meter = Meter::new(&self.request.return_consumed_capacity);
        Ok(GetItemOutput {
            item,
            consumed_capacity: meter.charge(&table, Access::read(self.request.consistent_read), size).one(),
        })
    }
}

impl Database {
    pub async fn get_item(&self, request: GetItem) -> Result<GetItemOutput> {
        self.read(&ParsedGet { read: request.parse()?, request: &request }).await
    }
}
