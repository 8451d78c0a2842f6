//! Turns a statement about one item into the read or write that any other operation would make.

use ebbdb_model::{
    Item,
    expression::{Condition, Operand, Path},
    partiql::{Returning, Statement, Verb, key_named_by},
    refuse,
};

use crate::{
    Result,
    api::{ReturnValues, get::KeyedRead},
    catalog::Catalog,
    read::{Selection, Shape},
    write::{Change, Write},
};

/// What a `SELECT` keeps and returns.
pub(super) fn selection(statement: &mut Statement) -> Result<Selection> {
    let shape = match &mut statement.verb {
        Verb::Select { columns, .. } => columns.take().map_or(Shape::Whole, Shape::Columns),
        _ => Shape::Whole,
    };
    Selection::new(statement.filter.take(), shape)
}

/// A `SELECT` within the batch or transaction `operation`.
pub(super) fn get(mut statement: Statement, catalog: &Catalog, operation: &str) -> Result<KeyedRead> {
    let table = catalog.table(&statement.table)?;
    let filter = statement.filter.as_ref();
    let is_only_key = filter.is_some_and(|filter| filter.conjuncts().len() == table.key.attributes().count());
    let Some(key) = key_named_by(filter, &table.key)?.filter(|_| is_only_key && statement.index.is_none())
    else {
        refuse!("Select statements within {operation} must specify the primary key in the where clause.");
    };
    Ok(KeyedRead { selection: selection(&mut statement)?, table_name: statement.table.into(), key })
}

pub(super) fn standalone_write(
    statement: Statement,
    catalog: &Catalog,
    show_item_on_failure: bool,
) -> Result<Write> {
    if matches!(statement.verb, Verb::Exists) {
        refuse!("EXISTS can only be used in ExecuteTransaction write requests.");
    }
    write(statement, catalog, show_item_on_failure)
}

pub(super) fn write(statement: Statement, catalog: &Catalog, show_item_on_failure: bool) -> Result<Write> {
    let Statement { table, index, verb, filter, returning } = statement;
    let table = catalog.table(&table)?;
    let key = || -> Result<Item> {
        let Some(key) = key_named_by(filter.as_ref(), &table.key)?.filter(|_| index.is_none()) else {
            refuse!("Where clause does not contain a mandatory equality on all key attributes");
        };
        Ok(key)
    };
    let is_absent = Condition::NotExists(Operand::Path(Path::top_level(&table.key.partition[0].name)));
    let is_insert = matches!(verb, Verb::Insert(_));
    // The whole clause is the condition, so its test of the key fails for an absent item.
    let (change, condition) = match verb {
        Verb::Insert(item) => (Change::Put(item), Some(is_absent)),
        Verb::Update(update) => (Change::Update { key: key()?, update: Some(update) }, filter),
        Verb::Delete => {
            (Change::Delete(key()?), filter.map(|filter| Condition::Any(vec![is_absent, filter])))
        }
        Verb::Exists | Verb::Select { .. } => {
            let key = key()?;
            if filter.as_ref().is_none_or(|filter| filter.conjuncts().len() == key.attributes().count()) {
                refuse!("EXISTS() must contain a single item read with additional condition");
            }
            (Change::Check(key), filter)
        }
    };
    let mut write = Write::new(table, change, condition)?;
    (write.is_insert, write.return_item_on_failure) = (is_insert, show_item_on_failure);
    write.return_values = match returning {
        None => ReturnValues::None,
        Some(Returning { all: true, new: false }) => ReturnValues::AllOld,
        Some(Returning { all: true, new: true }) => ReturnValues::AllNew,
        Some(Returning { all: false, new: false }) => ReturnValues::UpdatedOld,
        Some(Returning { all: false, new: true }) => ReturnValues::UpdatedNew,
    };
    Ok(write)
}
