//! Query and Scan, which differ only in how they choose a range of keys.

use std::collections::BTreeMap;

use ebbdb_model::{
    Invalid, Item,
    expression::{Names, Placeholders, Values},
    key::{KeyCondition, KeyRange},
    refuse,
};

use super::{
    ConditionalOperator, ConsumedCapacity, LegacyCondition, ReturnCapacity, ReturnExpiry, Select, TableName,
    capacity::{Access, Meter},
    constraints::Constraints,
    expressions::{self, PROJECTION},
    legacy,
};
use crate::{
    Database, Result,
    read::{PageRequest, Read, Selection, Source, View},
};

const MAX_SEGMENTS: i64 = 1_000_000;

/// Declares a request for a page with the parameters that both kinds have.
macro_rules! page_request {
    ($name:ident { $($own:tt)* }) => {
        requests! {
            pub struct $name {
                pub table_name: TableName,
                pub index_name: Option<String>,
                $($own)*
                pub filter_expression: Option<String>,
                pub projection_expression: Option<String>,
                pub expression_attribute_names: Option<Names>,
                pub expression_attribute_values: Option<Values>,
                pub attributes_to_get: Option<Vec<String>>,
                pub conditional_operator: Option<ConditionalOperator>,
                pub select: Option<Select>,
                pub limit: Option<i64>,
                pub exclusive_start_key: Option<Item>,
                pub consistent_read: Option<bool>,
                pub return_consumed_capacity: Option<ReturnCapacity>,
                pub return_expiry: Option<ReturnExpiry>,
            }
        }

        impl $name {
            fn common<'a>(&'a self, legacy_filter: &'a legacy::Conditions) -> Common<'a> {
                Common {
                    table_name: &self.table_name,
                    index_name: self.index_name.as_deref(),
                    filter: &self.filter_expression,
                    legacy_filter,
                    projection: &self.projection_expression,
                    names: &self.expression_attribute_names,
                    values: &self.expression_attribute_values,
                    attributes_to_get: &self.attributes_to_get,
                    joiner: &self.conditional_operator,
                    select: &self.select,
                    limit: self.limit,
                    start: &self.exclusive_start_key,
                    consistent: self.consistent_read,
                    capacity: &self.return_consumed_capacity,
                    expiry: &self.return_expiry,
                }
            }
        }
    };
}

page_request!(Query {
    pub key_condition_expression: Option<String>,
    pub key_conditions: Option<BTreeMap<String, LegacyCondition>>,
    pub query_filter: Option<BTreeMap<String, LegacyCondition>>,
    pub scan_index_forward: Option<bool>,
});
page_request!(Scan {
    pub scan_filter: Option<BTreeMap<String, LegacyCondition>>,
    pub segment: Option<i64>,
    pub total_segments: Option<i64>,
});

#[derive(Clone, Debug)]
pub struct PageOutput {
    /// `None` if only the count was asked for.
    pub items: Option<Vec<Item>>,
    pub count: usize,
    pub scanned_count: usize,
    pub last_evaluated_key: Option<Item>,
    pub consumed_capacity: Option<ConsumedCapacity>,
}

struct Common<'a> {
    table_name: &'a TableName,
    index_name: Option<&'a str>,
    filter: &'a Option<String>,
    legacy_filter: &'a legacy::Conditions,
    projection: &'a Option<String>,
    names: &'a Option<Names>,
    values: &'a Option<Values>,
    attributes_to_get: &'a Option<Vec<String>>,
    joiner: &'a Option<ConditionalOperator>,
    select: &'a Option<Select>,
    limit: Option<i64>,
    start: &'a Option<Item>,
    consistent: Option<bool>,
    capacity: &'a Option<ReturnCapacity>,
    expiry: &'a Option<ReturnExpiry>,
}

enum Keys {
    Matching { condition: KeyCondition, forward: bool },
    Segment { segment: u32, total: u32 },
}

struct ParsedPage<'a> {
    common: Common<'a>,
    keys: Keys,
    selection: Selection,
}

impl<'a> Common<'a> {
    fn constraints(&self, legacy_filter_path: &str) -> Result<Constraints> {
        self.table_name.checked()?;
        let mut constraints = Constraints::default();
        legacy::check_operators(&mut constraints, legacy_filter_path, self.legacy_filter);
        constraints
            .choice("returnConsumedCapacity", self.capacity)
            .choice("conditionalOperator", self.joiner)
            .choice("returnExpiry", self.expiry)
            .choice("select", self.select)
            .list("attributesToGet", self.attributes_to_get, 1..=usize::MAX)
            .name("indexName", self.index_name);
        Ok(constraints)
    }

    fn check_select(&self) -> Result<()> {
        let projected_by = if self.projection.is_some() { PROJECTION } else { "AttributesToGet" };
        let is_projected = self.projection.is_some() || self.attributes_to_get.is_some();
        match self.select {
            Some(Select::SpecificAttributes) if !is_projected => {
                refuse!(
                    "Must specify the AttributesToGet or ProjectionExpression when choosing to get SPECIFIC_ATTRIBUTES"
                )
            }
            None | Some(Select::SpecificAttributes) => Ok(()),
            Some(Select::Count) if is_projected => {
                refuse!("Cannot specify the {projected_by} when choosing to get only the Count")
            }
            Some(all) if is_projected => {
                refuse!("Cannot specify the {projected_by} when choosing to get {}", all.as_str())
            }
            Some(Select::AllProjectedAttributes) if self.index_name.is_none() => {
                refuse!("ALL_PROJECTED_ATTRIBUTES can be used only when Querying using an IndexName")
            }
            Some(_) => Ok(()),
        }
    }

    fn placeholders(&self, legacy_filter: &'static str, query: Option<&Query>) -> Result<Placeholders<'a>> {
        let legacy = [
            ("AttributesToGet", self.attributes_to_get.is_some()),
            (legacy_filter, self.legacy_filter.is_some()),
            ("ConditionalOperator", self.joiner.is_some()),
            ("KeyConditions", query.is_some_and(|query| query.key_conditions.is_some())),
        ];
        let expressions = [
            (PROJECTION, self.projection.is_some()),
            ("FilterExpression", self.filter.is_some()),
            ("KeyConditionExpression", query.is_some_and(|query| query.key_condition_expression.is_some())),
        ];
        // `KeyConditions` is the one legacy parameter that may stand beside expressions.
        let legacy = if expressions[2].1 { &legacy[..] } else { &legacy[..3] };
        let expressions = if query.is_some() { &expressions[..] } else { &expressions[..2] };
        expressions::placeholders(legacy, expressions, self.names, self.values)
    }

    fn parse(self, keys: Keys, mut placeholders: Placeholders) -> Result<ParsedPage<'a>> {
        let filter = expressions::condition(&mut placeholders, "FilterExpression", self.filter)?;
        let shape = expressions::shape(&mut placeholders, self.projection, self.attributes_to_get)?;
        placeholders.finish()?;
        self.check_select()?;
        let selection =
            Selection::new(filter.or(legacy::condition(self.legacy_filter, self.joiner)?), shape)?
                .returning(self.expiry)?;
        Ok(ParsedPage { common: self, keys, selection })
    }
}

impl Query {
    fn parse(&self) -> Result<ParsedPage<'_>> {
        let common = self.common(&self.query_filter);
        let mut constraints = common.constraints("queryFilter")?;
        legacy::check_operators(&mut constraints, "keyConditions", &self.key_conditions);
        if self.limit.is_some_and(|limit| limit < 1) {
            constraints.fail("", "Limit", "Member must have value greater than or equal to 1");
        }
        constraints.finish()?;

        let mut placeholders = common.placeholders("QueryFilter", Some(self))?;
        let condition = match expressions::condition(
            &mut placeholders,
            "KeyConditionExpression",
            &self.key_condition_expression,
        )? {
            Some(condition) => KeyCondition::from_condition(&condition)?,
            None => {
                let Some(condition) = legacy::condition(&self.key_conditions, &None)? else {
                    refuse!(
                        "Either the KeyConditions or KeyConditionExpression parameter must be specified in the request."
                    );
                };
                KeyCondition::from_condition(&condition).map_err(|_| {
                    Invalid::new("Attempted conditional constraint is not an indexable operation")
                })?
            }
        };
        common.parse(
            Keys::Matching { condition, forward: self.scan_index_forward.unwrap_or(true) },
            placeholders,
        )
    }
}

impl Scan {
    fn parse(&self) -> Result<ParsedPage<'_>> {
        let common = self.common(&self.scan_filter);
        common
            .constraints("scanFilter")?
            .positive("limit", self.limit)
            .range("segment", self.segment, 0..=MAX_SEGMENTS - 1)
            .range("totalSegments", self.total_segments, 1..=MAX_SEGMENTS)
            .finish()?;
        let (segment, total) = match (self.segment, self.total_segments) {
            (None, None) => (0, 1),
            (Some(_), None) => refuse!(
                "The TotalSegments parameter is required but was not present in the request when Segment parameter \
                 is present"
            ),
            (None, Some(_)) => refuse!(
                "The Segment parameter is required but was not present in the request when parameter TotalSegments \
                 is present"
            ),
            (Some(segment), Some(total)) if segment >= total => refuse!(
                "The Segment parameter is zero-based and must be less than parameter TotalSegments: Segment: \
                 {segment} is not less than TotalSegments: {total}"
            ),
            (Some(segment), Some(total)) => (segment as u32, total as u32),
        };
        let placeholders = common.placeholders("ScanFilter", None)?;
        common.parse(Keys::Segment { segment, total }, placeholders)
    }
}

impl ParsedPage<'_> {
    fn check_against(&self, source: Source) -> Result<()> {
        let is_query = matches!(self.keys, Keys::Matching { .. });
        if let Some(index) = source.global_index() {
            if self.common.consistent == Some(true) {
                refuse!("Consistent reads are not supported on global secondary indexes");
            }
            if *self.common.select == Some(Select::AllAttributes) && !index.projects_all() {
                refuse!(parameter:
                    "Select type ALL_ATTRIBUTES is not supported for global secondary index {} because its \
                     projection type is not ALL",
                    index.name
                );
            }
            source.check_projects(&self.selection, is_query)?;
        }
        let filtered = self.selection.filtered_paths();
        let on_key = filtered.iter().find(|path| source.key().contains(path.attribute.as_bytes()));
        if let Some(path) = on_key.filter(|_| is_query) {
            let filter = if self.common.filter.is_some() { "Filter Expression" } else { "QueryFilter" };
            refuse!(
                "{filter} can only contain non-primary key attributes: Primary key attribute: {}",
                path.attribute
            );
        }
        expressions::check_keys_are_scalars(
            source.table,
            filtered.into_iter().chain(self.selection.returned_paths()),
        )
    }

    /// Whether this is a query of a table whose partitions hold one item, which has no second page.
    fn is_of_one_item(&self, source: Source) -> bool {
        matches!(self.keys, Keys::Matching { .. }) && source.index.is_none() && source.key().sort.is_empty()
    }

    fn range(&self, source: Source) -> Result<(KeyRange, bool)> {
        let prefix = source.id().prefix();
        let (mut range, forward) = match &self.keys {
            Keys::Matching { condition, forward } => (condition.range(source.key(), &prefix)?, *forward),
            Keys::Segment { segment, total } => (KeyRange::segment(&prefix, *segment, *total), true),
        };
        let Some(start) = self.common.start else { return Ok((range, forward)) };
        let position = source.position_of(start)?;
        match self.keys {
            _ if self.is_of_one_item(source) => {
                refuse!("The provided exclusive start key is invalid: ExclusiveStartKey: {start:?}")
            }
            _ if range.contains(&position) => range.resume_after(&position, forward),
            Keys::Matching { .. } => {
                refuse!("The provided starting key is outside query boundaries based on provided conditions")
            }
            Keys::Segment { segment, total } => refuse!(
                "The provided starting key is invalid: Invalid ExclusiveStartKey. Please use ExclusiveStartKey with \
                 correct Segment. TotalSegments: {total} Segment: {segment}"
            ),
        }
        Ok((range, forward))
    }
}

impl Read for ParsedPage<'_> {
    type Output = PageOutput;

    async fn read(&self, view: &mut View) -> Result<PageOutput> {
        let common = &self.common;
        let table = view.catalog().table(common.table_name.as_str())?.clone();
        let source = Source::new(&table, common.index_name)?;
        self.check_against(source)?;
        let (range, forward) = self.range(source)?;
        let request = PageRequest {
            source,
            ranges: &[range],
            forward,
            limit: common.limit.map_or(usize::MAX, |limit| limit as usize),
            selection: &self.selection,
            all_attributes: *common.select == Some(Select::AllAttributes),
            count_only: *common.select == Some(Select::Count),
        };
        let page = view.page(&request).await?;
        Ok(PageOutput {
            consumed_capacity: Meter::new(common.capacity)
                .charge_page(source, &page, 1, Access::read(common.consistent))
                .one(),
            items: (!request.count_only).then_some(page.items),
            count: page.count,
            scanned_count: page.scanned,
            last_evaluated_key: page.last.filter(|_| !self.is_of_one_item(source)).map(|(_, key)| key),
        })
    }
}

impl Database {
    pub async fn query(&self, request: Query) -> Result<PageOutput> {
        self.read(&request.parse()?).await
    }

    pub async fn scan(&self, request: Scan) -> Result<PageOutput> {
        self.read(&request.parse()?).await
    }
}
