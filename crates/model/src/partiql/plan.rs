//! Finds the keys that a `WHERE` clause can match.
//!
//! The clause is applied again to each item read, so a range may be too wide but never too narrow.

use super::OrderBy;
use crate::{
    Item, Name, Result, Value,
    expression::{Comparator, Condition, Operand},
    key::{KeyAttribute, KeyCondition, KeyRange, KeySchema, KeyTest},
    refuse,
};

/// Past this many combinations, further terms only filter.
const MAX_BRANCHES: usize = 1000;

/// Tests on key attributes that hold together in one way of satisfying the clause.
type Branch = Vec<(Name, KeyTest)>;

/// The one key that `filter` pins down with equalities, if it does.
pub fn key_named_by(filter: Option<&Condition>, schema: &KeySchema) -> Result<Option<Item>> {
    let terms = filter.map(Condition::conjuncts).unwrap_or_default();
    let tests: Branch = terms.into_iter().filter_map(|term| KeyTest::from_term(term).ok()).collect();
    let mut key = Vec::new();
    for attribute in schema.attributes() {
        let Some(value) = equality(&tests, attribute)? else { return Ok(None) };
        key.push((attribute.name.as_bytes(), value.view()));
    }
    Ok(Some(Item::from_attributes(key)))
}

/// Disjoint ranges behind `prefix` in the order to read them, and whether each is read forward.
/// `None` if the whole table or index must be scanned.
pub fn ranges_to_read(
    filter: Option<&Condition>,
    order: &[OrderBy],
    schema: &KeySchema,
    prefix: &[u8],
) -> Result<Option<(Vec<KeyRange>, bool)>> {
    if let Some(stray) = order.iter().find(|by| !schema.contains(by.attribute.as_bytes())) {
        refuse!("Variable reference {} in ORDER BY clause must be part of the primary key", stray.attribute);
    }
    let direction =
        |key: &KeyAttribute| order.iter().find(|by| by.attribute == key.name).map(|by| by.ascending);
    let partition_key = &schema.partition[0];
    let branches = filter.map_or_else(|| vec![Branch::new()], |filter| branches(filter, schema));

    let mut reads = Vec::with_capacity(branches.len());
    for branch in &branches {
        let Some(partition) = equality(branch, partition_key)? else {
            if order.is_empty() {
                return Ok(None);
            }
            refuse!(
                "Must have at least one non-optional hash key condition in WHERE clause when using ORDER BY clause."
            );
        };
        reads.push((partition, range_of(branch, partition, schema, prefix)?));
    }
    if !order.is_empty()
        && direction(partition_key).is_none()
        && reads.iter().any(|read| read.0 != reads[0].0)
    {
        refuse!(
            "Must have hash key in ORDER BY clause when more than one hash key condition specified in WHERE clause."
        );
    }

    reads.retain(|(_, range)| range.start < range.end);
    reads.sort_by(|a, b| a.1.start.cmp(&b.1.start));
    reads.dedup_by(|(next_partition, next), (partition, range)| {
        let overlaps = partition == next_partition && next.start < range.end;
        if overlaps && range.end < next.end {
            range.end = std::mem::take(&mut next.end);
        }
        overlaps
    });
    let forward = schema.sort.first().and_then(direction).unwrap_or(true);
    if !forward {
        reads.reverse();
    }
    let ascending = direction(partition_key).unwrap_or(true);
    reads.sort_by(|a, b| {
        let order = partition_key.kind.order(a.0.view().payload, b.0.view().payload);
        if ascending { order } else { order.reverse() }
    });
    Ok(Some((reads.into_iter().map(|(_, range)| range).collect(), forward)))
}

fn equality<'a>(branch: &'a Branch, key: &KeyAttribute) -> Result<Option<&'a Value>> {
    let value = branch.iter().filter(|(name, _)| *name == key.name).find_map(|(_, test)| test.equality());
    match value.map(Value::kind) {
        Some(kind) if !kind.is_ordered() => {
            refuse!("Key value must be of type S, N, or B. Key name: {}, Key type: {kind}", key.name)
        }
        Some(kind) if kind != key.kind => {
            refuse!(
                "Key attribute's data type should match its data type in table's schema: Key {}",
                key.name
            )
        }
        _ => Ok(value),
    }
}

fn range_of(branch: &Branch, partition: &Value, schema: &KeySchema, prefix: &[u8]) -> Result<KeyRange> {
    let partition =
        (Name::from(&schema.partition[0].name), KeyTest::Compare(Comparator::Equal, partition.clone()));
    let mut range = KeyCondition { tests: vec![partition.clone()] }.range(schema, prefix)?;
    for sort_test in branch.iter().filter(|(name, _)| *name != partition.0) {
        // A bound of another type narrows nothing; the filter will find that nothing matches it.
        if let Ok(narrower) =
            (KeyCondition { tests: vec![partition.clone(), sort_test.clone()] }).range(schema, prefix)
        {
            range = KeyRange { start: range.start.max(narrower.start), end: range.end.min(narrower.end) };
        }
    }
    Ok(range)
}

fn branches(condition: &Condition, schema: &KeySchema) -> Vec<Branch> {
    let either = |alternatives: Vec<Branch>| {
        if alternatives.iter().any(Branch::is_empty) { vec![Branch::new()] } else { alternatives }
    };
    match condition {
        Condition::Any(terms) => either(terms.iter().flat_map(|term| branches(term, schema)).collect()),
        Condition::In(subject, candidates) => {
            let equal = |candidate: &Operand| {
                Condition::Compare(Comparator::Equal, subject.clone(), candidate.clone())
            };
            branches(&Condition::Any(candidates.iter().map(equal).collect()), schema)
        }
        Condition::All(terms) => terms.iter().fold(vec![Branch::new()], |so_far, term| {
            let options = branches(term, schema);
            if so_far.len() * options.len() > MAX_BRANCHES {
                return so_far;
            }
            so_far.iter().flat_map(|left| options.iter().map(|right| [&left[..], right].concat())).collect()
        }),
        term => vec![
            KeyTest::from_term(term)
                .into_iter()
                .filter(|(name, _)| schema.contains(name.as_bytes()))
                .collect(),
        ],
    }
}
