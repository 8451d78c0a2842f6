//! PutItem, UpdateItem and DeleteItem, which also serve as the actions of a transaction.

use std::collections::BTreeMap;

use ebbdb_model::{
    Item,
    expression::{Condition, Names, Placeholders, Values},
    refuse,
};

use super::{
    AttributeValueUpdate, ConditionalOperator, ConsumedCapacity, ItemCollectionMetrics, LegacyCondition,
    ReturnCapacity, ReturnMetrics, ReturnOnFailure, ReturnValues, TableName,
    capacity::{Access, Meter},
    constraints::Constraints,
    expressions::{self, Given},
    legacy,
};
use crate::{
    Database, Result,
    catalog::Catalog,
    write::{Change, Write},
};

/// Declares a write request with the parameters that all of them have.
macro_rules! write_request {
    ($name:ident { $($own:tt)* }) => {
        requests! {
            pub struct $name {
                pub table_name: TableName,
                $($own)*
                pub condition_expression: Option<String>,
                pub expression_attribute_names: Option<Names>,
                pub expression_attribute_values: Option<Values>,
                pub expected: Option<BTreeMap<String, LegacyCondition>>,
                pub conditional_operator: Option<ConditionalOperator>,
                pub return_values: Option<ReturnValues>,
                pub return_values_on_condition_check_failure: Option<ReturnOnFailure>,
                pub return_consumed_capacity: Option<ReturnCapacity>,
                pub return_item_collection_metrics: Option<ReturnMetrics>,
            }
        }

        impl $name {
            pub(super) fn common(&self) -> Common<'_> {
                Common {
                    table_name: &self.table_name,
                    condition: &self.condition_expression,
                    names: &self.expression_attribute_names,
                    values: &self.expression_attribute_values,
                    expected: &self.expected,
                    joiner: &self.conditional_operator,
                    return_values: &self.return_values,
                    on_failure: &self.return_values_on_condition_check_failure,
                    capacity: &self.return_consumed_capacity,
                    metrics: &self.return_item_collection_metrics,
                }
            }
        }
    };
}

write_request!(PutItem { pub item: Option<Item>, });
write_request!(DeleteItem { pub key: Option<Item>, });
write_request!(UpdateItem {
    pub key: Option<Item>,
    pub update_expression: Option<String>,
    pub attribute_updates: Option<BTreeMap<String, AttributeValueUpdate>>,
});

#[derive(Clone, Debug)]
pub struct WriteOutput {
    pub attributes: Option<Item>,
    pub consumed_capacity: Option<ConsumedCapacity>,
    pub item_collection_metrics: Option<ItemCollectionMetrics>,
}

#[derive(Clone, Copy)]
pub(super) struct Common<'a> {
    pub table_name: &'a TableName,
    pub condition: &'a Option<String>,
    names: &'a Option<Names>,
    values: &'a Option<Values>,
    expected: &'a legacy::Conditions,
    joiner: &'a Option<ConditionalOperator>,
    return_values: &'a Option<ReturnValues>,
    on_failure: &'a Option<ReturnOnFailure>,
    capacity: &'a Option<ReturnCapacity>,
    metrics: &'a Option<ReturnMetrics>,
}

/// A write with its expressions parsed, before its table has been looked up.
pub(super) struct Parsed<'a> {
    common: Common<'a>,
    change: Change,
    condition: Option<Condition>,
}

impl<'a> Common<'a> {
    /// `subject` is the request's `Item` or `Key`, and `path` says which.
    fn check(&self, path: &str, subject: &Option<Item>) -> Result<Item> {
        self.table_name.checked()?;
        let mut constraints = Constraints::default();
        legacy::check_operators(&mut constraints, "expected", self.expected);
        constraints
            .choice("returnConsumedCapacity", self.capacity)
            .choice("returnItemCollectionMetrics", self.metrics)
            .choice("returnValues", self.return_values)
            .choice("returnValuesOnConditionCheckFailure", self.on_failure)
            .choice("conditionalOperator", self.joiner)
            .required(path, subject)
            .finish()?;
        Ok(subject.clone().unwrap_or_default())
    }

    fn placeholders(&self, own_legacy: Given, own_expressions: Given) -> Result<Placeholders<'a>> {
        let legacy = [("Expected", self.expected.is_some()), ("ConditionalOperator", self.joiner.is_some())];
        let expressions = [own_expressions, &[("ConditionExpression", self.condition.is_some())]].concat();
        expressions::placeholders(&[own_legacy, &legacy].concat(), &expressions, self.names, self.values)
    }

    fn with_change(self, change: Change, mut placeholders: Placeholders) -> Result<Parsed<'a>> {
        let condition = expressions::condition(&mut placeholders, "ConditionExpression", self.condition)?;
        placeholders.finish()?;
        Ok(Parsed {
            common: self,
            change,
            condition: condition.or(legacy::expected(self.expected, self.joiner)?),
        })
    }

    /// For a write that has no expression but its condition.
    pub fn parse(self, path: &str, subject: &Option<Item>, change: fn(Item) -> Change) -> Result<Parsed<'a>> {
        let subject = self.check(path, subject)?;
        if !matches!(self.return_values, None | Some(ReturnValues::None | ReturnValues::AllOld)) {
            refuse!("ReturnValues can only be ALL_OLD or NONE");
        }
        self.with_change(change(subject), self.placeholders(&[], &[])?)
    }

    /// Whether it has a parameter that the action of a transaction cannot have.
    pub fn is_standalone(&self) -> bool {
        self.expected.is_some()
            || self.return_values.is_some()
            || self.capacity.is_some()
            || self.metrics.is_some()
    }
}

impl UpdateItem {
    pub(super) fn parse(&self) -> Result<Parsed<'_>> {
        let common = self.common();
        let key = common.check("key", &self.key)?;
        let mut constraints = Constraints::default();
        for (name, update) in self.attribute_updates.iter().flatten() {
            constraints.choice(format_args!("attributeUpdates.{name}.member.action"), &update.action);
        }
        constraints.finish()?;
        let mut placeholders = common.placeholders(
            &[("AttributeUpdates", self.attribute_updates.is_some())],
            &[("UpdateExpression", self.update_expression.is_some())],
        )?;
        let update = match &self.update_expression {
            Some(text) => Some(placeholders.update(text)?),
            None => self.attribute_updates.as_ref().map(legacy::update).transpose()?,
        };
        common.with_change(Change::Update { key, update }, placeholders)
    }
}

impl Parsed<'_> {
    pub fn bind(self, catalog: &Catalog) -> Result<Write> {
        let mut write =
            Write::new(catalog.table(self.common.table_name.as_str())?, self.change, self.condition)?;
        write.return_values = self.common.return_values.clone().unwrap_or(ReturnValues::None);
        write.return_item_on_failure = *self.common.on_failure == Some(ReturnOnFailure::AllOld);
        Ok(write)
    }
}

impl Database {
    pub async fn put_item(&self, request: PutItem) -> Result<WriteOutput> {
        self.write_item(request.common().parse("item", &request.item, Change::Put)?).await
    }

    pub async fn update_item(&self, request: UpdateItem) -> Result<WriteOutput> {
        self.write_item(request.parse()?).await
    }

    pub async fn delete_item(&self, request: DeleteItem) -> Result<WriteOutput> {
        self.write_item(request.common().parse("key", &request.key, Change::Delete)?).await
    }

    async fn write_item(&self, parsed: Parsed<'_>) -> Result<WriteOutput> {
        let common = parsed.common;
        let write = parsed.bind(&*self.catalog().await?)?;
        let outcome =
            self.write_items(self.keys_ahead([&write]), async move |txn| write.run(txn).await).await?;
        Ok(WriteOutput {
            consumed_capacity: Meter::new(common.capacity).charge_write(&outcome, Access::Write).one(),
            item_collection_metrics: ItemCollectionMetrics::of(&outcome, common.metrics),
            attributes: outcome.returned,
        })
    }
}
