//! Finds the keys that a `WHERE` clause can match.
//!
//! The clause is applied again to each item read, so a range may be too wide but never too narrow.

use super::OrderBy;
use crate::{
    Item, Result, Value,
    expression::{Comparator, Condition},
    key::{KeyAttribute, KeyCondition, KeyRange, KeySchema, KeyTest},
    refuse,
};

/// Past this many combinations, further terms only filter.
const MAX_BRANCHES: usize = 1000;
const MAX_PARTITIONS: usize = 50;
/// Stands for the partition in a range of sort keys, until it is known which one that is.
const SOME_PARTITION: [u8; 1] = [0];

/// The one key that `filter` pins down with equalities, if it does.
pub fn key_named_by(filter: Option<&Condition>, schema: &KeySchema) -> Result<Option<Item>> {
    let terms = filter.map(Condition::conjuncts).unwrap_or_default();
    let tests: Vec<_> = terms.into_iter().filter_map(|term| KeyTest::from_term(term).ok()).collect();
    let equality = |key: &KeyAttribute| {
        tests.iter().filter(|(name, _)| *name == key.name).find_map(|(_, test)| test.equality())
    };
    let key: Option<Vec<_>> = schema.attributes().map(|key| Some((key, equality(key)?))).collect();
    let Some(key) = key else { return Ok(None) };
    key.iter().try_for_each(|(key, value)| check_kind(key, value))?;
    Ok(Some(Item::from_attributes(key.iter().map(|(key, value)| (key.name.as_bytes(), value.view())))))
}

/// Whether `filter` gives the partition key by `=` or `IN` outside any `OR`.
pub fn names_partition(filter: Option<&Condition>, schema: &KeySchema) -> bool {
    let terms = filter.map(Condition::conjuncts).unwrap_or_default();
    let mut simple = terms.into_iter().filter(|term| !matches!(term, Condition::Any(_)));
    simple.any(|term| branches(term, schema).iter().all(|branch| branch.partition.is_some()))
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
    let branches = filter.map_or_else(|| vec![Branch::default()], |filter| branches(filter, schema));

    if branches.iter().any(|branch| branch.partition.is_none()) {
        if order.is_empty() {
            return Ok(None);
        }
        refuse!(
            "Must have at least one non-optional hash key condition in WHERE clause when using ORDER BY clause."
        );
    }
    let mut reads = Vec::with_capacity(branches.len());
    for branch in &branches {
        reads.extend(branch.partition.as_ref().zip(branch.range(schema, prefix)?));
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
    if reads.chunk_by(|a, b| a.0 == b.0).count() > MAX_PARTITIONS {
        refuse!("Too many decomposed read operations for a given query.");
    }
    let before_merging = reads.len();
    reads.dedup_by(|(next_partition, next), (partition, range)| {
        let overlaps = partition == next_partition && next.start < range.end;
        if overlaps && range.end < next.end {
            range.end = std::mem::take(&mut next.end);
        }
        overlaps
    });
    if reads.len() < before_merging && branches.iter().all(|branch| !branch.is_intricate) {
        refuse!("Overlapping conditions with range keys are not supported in where clause");
    }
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

fn check_kind(key: &KeyAttribute, value: &Value) -> Result<()> {
    match value.kind() {
        kind if kind == key.kind => Ok(()),
        kind if kind.is_ordered() => {
            refuse!(
                "Key attribute's data type should match its data type in table's schema: Key {}",
                key.name
            )
        }
        kind => refuse!("Key value must be of type S, N, or B. Key name: {}, Key type: {kind}", key.name),
    }
}

/// What one way of satisfying the clause says about the keys.
#[derive(Clone, Default)]
struct Branch {
    partition: Option<Value>,
    /// The value that the sort key is said to equal.
    sort_value: Option<Value>,
    /// Behind [`SOME_PARTITION`].
    sort_range: Option<KeyRange>,
    /// A key is tested in more than one way, or in one that gives no range. DynamoDB then refuses
    /// neither overlaps nor keys of the wrong type.
    is_intricate: bool,
}

impl Branch {
    fn of_term(term: &Condition, schema: &KeySchema) -> Self {
        match (KeyTest::from_term(term), schema.sort.first()) {
            (Ok((name, test)), _) if name == schema.partition[0].name => {
                Self { partition: test.equality().cloned(), ..Self::default() }
            }
            (Ok((name, test)), Some(sort)) if name == sort.name => Self {
                sort_value: test.equality().cloned(),
                // A bound of another type narrows nothing; the filter will find that nothing matches it.
                sort_range: test.range(sort, SOME_PARTITION.into()).ok(),
                ..Self::default()
            },
            (_, sort) => Self {
                is_intricate: sort
                    .is_some_and(|sort| term.paths().iter().any(|path| path.attribute == sort.name)),
                ..Self::default()
            },
        }
    }

    fn tests_keys(&self) -> bool {
        self.partition.is_some() || self.sort_value.is_some() || self.sort_range.is_some()
    }

    fn and(&self, other: &Self) -> Self {
        let both = self.sort_range.as_ref().zip(other.sort_range.as_ref());
        let common = both.map(|(a, b)| KeyRange {
            start: (&a.start).max(&b.start).clone(),
            end: (&a.end).min(&b.end).clone(),
        });
        let partitions = self.partition.as_ref().zip(other.partition.as_ref());
        let disagree = both.is_some_and(|(a, b)| a != b) || partitions.is_some_and(|(a, b)| a != b);
        Self {
            partition: self.partition.as_ref().or(other.partition.as_ref()).cloned(),
            sort_value: self.sort_value.as_ref().or(other.sort_value.as_ref()).cloned(),
            sort_range: common.or_else(|| self.sort_range.as_ref().or(other.sort_range.as_ref()).cloned()),
            is_intricate: self.is_intricate || other.is_intricate || disagree,
        }
    }

    /// `None` if it names no partition that there can be.
    fn range(&self, schema: &KeySchema, prefix: &[u8]) -> Result<Option<KeyRange>> {
        let (Some(partition), key) = (&self.partition, &schema.partition[0]) else { return Ok(None) };
        let mut equalities = schema.attributes().zip([partition].into_iter().chain(&self.sort_value));
        if let Err(refusal) = equalities.try_for_each(|(key, value)| check_kind(key, value)) {
            return if self.is_intricate { Ok(None) } else { Err(refusal) };
        }
        let tests = vec![(key.name.as_str().into(), KeyTest::Compare(Comparator::Equal, partition.clone()))];
        let whole = KeyCondition { tests }.range(schema, prefix)?;
        let Some(KeyRange { start, end }) = &self.sort_range else { return Ok(Some(whole)) };
        let within = |bound: &[u8]| match bound.strip_prefix(&SOME_PARTITION) {
            Some(sort_part) => [&whole.start[..], sort_part].concat(),
            None => whole.end.clone(),
        };
        Ok(Some(KeyRange { start: within(start), end: within(end) }))
    }
}

fn branches(condition: &Condition, schema: &KeySchema) -> Vec<Branch> {
    let (Condition::All(terms) | Condition::Any(terms)) = condition else {
        return of_predicate(condition, schema);
    };
    let mut parts = Vec::with_capacity(terms.len());
    // A loop, since the frames of iterators would exhaust the stack of a debug build.
    for term in terms {
        parts.push(branches(term, schema));
    }
    if matches!(condition, Condition::All(_)) { all(parts) } else { either(parts.into_iter().flatten()) }
}

fn of_predicate(predicate: &Condition, schema: &KeySchema) -> Vec<Branch> {
    let Condition::In(subject, candidates) = predicate else {
        return vec![Branch::of_term(predicate, schema)];
    };
    either(candidates.iter().map(|candidate| {
        Branch::of_term(&Condition::Compare(Comparator::Equal, subject.clone(), candidate.clone()), schema)
    }))
}

fn either(alternatives: impl Iterator<Item = Branch>) -> Vec<Branch> {
    let branches: Vec<_> = alternatives.take(MAX_BRANCHES + 1).collect();
    let is_too_wide = branches.len() > MAX_BRANCHES;
    if !is_too_wide && branches.iter().any(Branch::tests_keys) {
        return branches;
    }
    vec![Branch {
        is_intricate: is_too_wide || branches.iter().any(|branch| branch.is_intricate),
        ..Branch::default()
    }]
}

fn all(mut terms: Vec<Vec<Branch>>) -> Vec<Branch> {
    // Plain terms first, so that each is joined to one branch and not to a thousand.
    terms.sort_by_key(Vec::len);
    let skipped = [Branch { is_intricate: true, ..Branch::default() }];
    terms.iter().fold(vec![Branch::default()], |so_far, options| {
        let options = if so_far.len() * options.len() > MAX_BRANCHES { &skipped[..] } else { options };
        so_far.iter().flat_map(|left| options.iter().map(|right| left.and(right))).collect()
    })
}
