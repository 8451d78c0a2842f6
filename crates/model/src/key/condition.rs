//! Key conditions: the few condition shapes that select one contiguous range of keys.

use super::{
    KeyAttribute, KeyFault, KeyRange, KeySchema, TERMINATOR, put_partition, put_sort_part, range::past_prefix,
};
use crate::{
    Invalid, Name, Result, Value,
    expression::{Comparator, Condition, Operand},
    refuse,
};

/// Four partition attributes and four sort attributes.
const MAX_TESTS: usize = 8;

#[derive(Clone, Debug)]
pub enum KeyTest {
    Compare(Comparator, Value),
    Between(Value, Value),
    BeginsWith(Value),
}

/// At most one test for each attribute, all of which must hold.
#[derive(Clone, Debug, Default)]
pub struct KeyCondition {
    pub tests: Vec<(Name, KeyTest)>,
}

impl KeyCondition {
    pub fn from_condition(condition: &Condition) -> Result<Self> {
        let mut key = Self::default();
        for term in condition.conjuncts() {
            let (name, test) = KeyTest::from_term(term)?;
            if key.test_of(&name).is_some() {
                refuse!(
                    "Invalid KeyConditionExpression: KeyConditionExpressions must only contain one condition per key"
                );
            }
            if key.tests.len() == MAX_TESTS {
                refuse!("Query key condition not supported");
            }
            key.tests.push((name, test));
        }
        Ok(key)
    }

    fn test_of(&self, name: &str) -> Option<&KeyTest> {
        self.tests.iter().find(|(tested, _)| tested == name).map(|(_, test)| test)
    }

    /// Sort attributes are tested from the left, and only the last test may be a range.
    fn check_sort_prefix(&self, sort: &[KeyAttribute]) -> Result<()> {
        let Some(last) = sort.iter().rposition(|key| self.test_of(&key.name).is_some()) else {
            return Ok(());
        };
        let is_open = |key: &&KeyAttribute| self.test_of(&key.name).and_then(KeyTest::equality).is_none();
        let open: Vec<_> = sort[..last].iter().filter(is_open).map(|key| key.name.as_str()).collect();
        if !open.is_empty() {
            refuse!(
                "RANGE key attributes {} must have equality conditions specified in the query because a \
                 condition is present on key attribute {}",
                open.join(", "),
                sort[last].name
            );
        }
        Ok(())
    }

    /// The keys behind `prefix` that the condition selects.
    pub fn range(&self, schema: &KeySchema, prefix: &[u8]) -> Result<KeyRange> {
        let unsupported = || Invalid::new("Query key condition not supported");
        let missed =
            |key: &KeyAttribute| Invalid(format!("Query condition missed key schema element: {}", key.name));

        let (tests, attributes) = (self.tests.len(), schema.attributes().count());
        if tests > attributes.max(2) {
            refuse!(
                "The number of query conditions ({tests}) exceeds the number of key attributes defined in the \
                 schema ({attributes})"
            );
        }

        let mut partition = Vec::with_capacity(schema.partition.len());
        for attribute in &schema.partition {
            match self.test_of(&attribute.name).map(KeyTest::equality) {
                Some(Some(value)) => partition.push(Ok((attribute, value.view()))),
                _ if schema.partition.len() > 1 => {
                    refuse!(
                        "HASH key attribute {} must have an equality condition in the query",
                        attribute.name
                    )
                }
                Some(None) => return Err(unsupported()),
                None => return Err(missed(attribute)),
            }
        }
        self.check_sort_prefix(&schema.sort)?;
        let sort_tests = self.tests.len() - partition.len();
        let mut key = Vec::with_capacity(64);
        key.extend_from_slice(prefix);
        put_partition(partition.into_iter(), &mut key).map_err(in_condition)?;

        for position in 0..sort_tests {
            let attribute = schema.sort.get(position).ok_or_else(unsupported)?;
            let test = self.test_of(&attribute.name).ok_or_else(|| missed(attribute))?;
            if position + 1 == sort_tests {
                return test.range(attribute, key).map_err(in_condition);
            }
            let value = test.equality().ok_or_else(unsupported)?;
            put_sort_part(attribute, value.view(), &mut key).map_err(in_condition)?;
        }
        Ok(KeyRange { end: past_prefix(key.clone()), start: key })
    }
}

fn in_condition(fault: KeyFault) -> Invalid {
    match fault {
        KeyFault::WrongKind(..) => Invalid::parameter("Condition parameter type does not match schema type"),
        other => other.into(),
    }
}

impl KeyTest {
    /// The attribute that one term of a condition tests, and how.
    pub fn from_term(term: &Condition) -> Result<(Name, Self)> {
        use Operand::{Path, Value};
        let (path, test) = match term {
            Condition::Compare(comparator, left, right) if *comparator != Comparator::NotEqual => {
                match (left, right) {
                    (Path(path), Value(value)) => (path, Self::Compare(*comparator, value.clone())),
                    (Value(value), Path(path)) => (path, Self::Compare(comparator.mirrored(), value.clone())),
                    (Operand::Size(_), _) | (_, Operand::Size(_)) => {
                        refuse!("KeyConditionExpressions cannot contain nested operations")
                    }
                    (Path(_), Path(_)) => {
                        refuse!(
                            "Invalid condition in KeyConditionExpression: Multiple attribute names used in one condition"
                        )
                    }
                    (Value(_), Value(_)) => {
                        refuse!("Invalid condition in KeyConditionExpression: No key attribute specified")
                    }
                }
            }
            Condition::Between(Path(path), Value(low), Value(high)) => {
                (path, Self::Between(low.clone(), high.clone()))
            }
            Condition::BeginsWith(Path(path), Value(prefix)) => (path, Self::BeginsWith(prefix.clone())),
            Condition::Between(..) | Condition::BeginsWith(..) => refuse!(
                "Invalid condition in KeyConditionExpression: {} operator must have the key attribute as its \
                 first operand",
                term.operator()
            ),
            _ => refuse!("Invalid operator used in KeyConditionExpression: {}", term.operator()),
        };
        if !path.is_top_level() {
            refuse!("KeyConditionExpressions cannot have conditions on nested attributes");
        }
        Ok((path.attribute.clone(), test))
    }

    pub fn equality(&self) -> Option<&Value> {
        match self {
            Self::Compare(Comparator::Equal, value) => Some(value),
            _ => None,
        }
    }

    pub(crate) fn range<'s>(
        &self,
        attribute: &'s KeyAttribute,
        prefix: Vec<u8>,
    ) -> Result<KeyRange, KeyFault<'s>> {
        let at = |value: &Value| {
            let mut key = prefix.clone();
            put_sort_part(attribute, value.view(), &mut key).map(|()| key)
        };
        let (start, end) = match self {
            Self::Compare(Comparator::Less, value) => (prefix.clone(), at(value)?),
            Self::Compare(Comparator::LessOrEqual, value) => (prefix.clone(), past_prefix(at(value)?)),
            Self::Compare(Comparator::Greater, value) => (past_prefix(at(value)?), past_prefix(prefix)),
            Self::Compare(Comparator::GreaterOrEqual, value) => (at(value)?, past_prefix(prefix)),
            Self::Compare(_, value) => return Ok(KeyRange::prefixed(&at(value)?)),
            Self::Between(low, high) => (at(low)?, past_prefix(at(high)?)),
            Self::BeginsWith(value) => {
                let whole = at(value)?;
                return Ok(KeyRange::prefixed(&whole[..whole.len() - TERMINATOR.len()]));
            }
        };
        Ok(KeyRange { start, end })
    }
}
