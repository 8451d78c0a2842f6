//! The parameters from before expressions: `Expected`, `AttributeUpdates`, `KeyConditions`,
//! `QueryFilter` and `ScanFilter`.

use std::collections::BTreeMap;

use ebbdb_model::{
    Kind, Value,
    expression::{Action, Comparator, Condition, Formula, Operand, Path, Update},
    refuse,
};

use super::{AttributeAction, ComparisonOperator, ConditionalOperator, constraints::Constraints};
use crate::Result;

requests! {
    /// One attribute's test. Only `Expected` may use `value` and `exists`.
    pub struct LegacyCondition {
        pub comparison_operator: Option<ComparisonOperator>,
        pub attribute_value_list: Option<Vec<Value>>,
        pub value: Option<Value>,
        pub exists: Option<bool>,
    }

    pub struct AttributeValueUpdate {
        pub action: Option<AttributeAction>,
        pub value: Option<Value>,
    }
}

pub(super) type Conditions = Option<BTreeMap<String, LegacyCondition>>;

pub(super) fn check_operators(constraints: &mut Constraints, parameter: &str, conditions: &Conditions) {
    for (name, condition) in conditions.iter().flatten() {
        let path = format_args!("{parameter}.{name}.member.comparisonOperator");
        if parameter != "expected" {
            constraints.required(path, &condition.comparison_operator);
        }
        constraints.choice(path, &condition.comparison_operator);
    }
}

/// `Expected` has its own words for a comparison with nothing.
pub(super) fn expected(
    conditions: &Conditions,
    joiner: &Option<ConditionalOperator>,
) -> Result<Option<Condition>> {
    for (name, test) in conditions.iter().flatten() {
        if let (Some(operator), None, None, None) =
            (&test.comparison_operator, &test.value, &test.attribute_value_list, test.exists)
            && !matches!(operator, ComparisonOperator::Null | ComparisonOperator::NotNull)
        {
            refuse!(parameter:
                "Value or AttributeValueList must be used with ComparisonOperator: {} for Attribute: {name}",
                operator.as_str()
            );
        }
    }
    condition(conditions, joiner)
}

pub(super) fn condition(
    conditions: &Conditions,
    joiner: &Option<ConditionalOperator>,
) -> Result<Option<Condition>> {
    let terms = conditions.iter().flatten().map(|(name, condition)| condition.lower(name));
    let terms = terms.collect::<Result<Vec<_>>>()?;
    Ok(match joiner {
        Some(_) if terms.len() < 2 => {
            refuse!("ConditionalOperator can only be used when Filter or Expected has two or more elements")
        }
        _ if terms.is_empty() => None,
        Some(ConditionalOperator::Or) => Some(Condition::any(terms)),
        _ => Some(Condition::all(terms)),
    })
}

impl LegacyCondition {
    fn lower(&self, name: &str) -> Result<Condition> {
        let values = match (&self.value, &self.attribute_value_list) {
            (Some(_), Some(_)) => {
                refuse!(parameter: "Value and AttributeValueList cannot be used together for Attribute: {name}")
            }
            (Some(value), None) => std::slice::from_ref(value),
            (None, list) => list.as_deref().unwrap_or_default(),
        };
        let operator = match (&self.comparison_operator, self.exists) {
            (Some(_), Some(_)) => {
                refuse!(parameter: "Exists and ComparisonOperator cannot be used together for Attribute: {name}")
            }
            (Some(operator), None) => operator,
            (None, _) if self.attribute_value_list.is_some() => {
                refuse!(parameter: "AttributeValueList can only be used with a ComparisonOperator for Attribute: {name}")
            }
            (None, Some(false)) if values.is_empty() => &ComparisonOperator::Null,
            (None, Some(false)) => {
                refuse!(parameter: "Value cannot be used when Exists is false for Attribute: {name}")
            }
            (None, exists) if values.is_empty() => {
                let exists = if exists.is_some() { "true" } else { "null" };
                refuse!(parameter: "Value must be provided when Exists is {exists} for Attribute: {name}")
            }
            (None, _) => &ComparisonOperator::Eq,
        };
        check_operands(operator, values)?;
        comparison(operator, Operand::Path(Path::checked(name)?), values)
    }
}

fn check_operands(operator: &ComparisonOperator, values: &[Value]) -> Result<()> {
    use ComparisonOperator::{BeginsWith, Between, Contains, Eq, In, Ne, NotContains};
    let suits = |kind: Kind| match operator {
        Eq | Ne => true,
        BeginsWith => matches!(kind, Kind::S | Kind::B),
        Contains | NotContains => kind.is_ordered() || matches!(kind, Kind::Bool | Kind::Null),
        _ => kind.is_ordered(),
    };
    if let Some(kind) = values.iter().map(Value::kind).find(|kind| !suits(*kind)) {
        refuse!(parameter: "ComparisonOperator {} is not valid for {kind} AttributeValue type", operator.as_str());
    }
    if matches!(operator, In | Between) && values.iter().any(|value| value.kind() != values[0].kind()) {
        refuse!(parameter: "AttributeValues inside AttributeValueList must be of same type");
    }
    Ok(())
}

fn comparison(operator: &ComparisonOperator, subject: Operand, values: &[Value]) -> Result<Condition> {
    use ComparisonOperator::*;
    let operand = |value: &Value| Operand::Value(value.clone());
    Ok(match (operator, values) {
        (Null, []) => Condition::NotExists(subject),
        (NotNull, []) => Condition::Exists(subject),
        (Eq, [value]) => Condition::Compare(Comparator::Equal, subject, operand(value)),
        (Ne, [value]) => Condition::Compare(Comparator::NotEqual, subject, operand(value)),
        (Lt, [value]) => Condition::Compare(Comparator::Less, subject, operand(value)),
        (Le, [value]) => Condition::Compare(Comparator::LessOrEqual, subject, operand(value)),
        (Gt, [value]) => Condition::Compare(Comparator::Greater, subject, operand(value)),
        (Ge, [value]) => Condition::Compare(Comparator::GreaterOrEqual, subject, operand(value)),
        (BeginsWith, [value]) => Condition::BeginsWith(subject, operand(value)),
        (Contains, [value]) => Condition::Contains(subject, operand(value)),
        // Unlike `NOT contains`, this needs the attribute to be there.
        (NotContains, [value]) => Condition::All(vec![
            Condition::Exists(subject.clone()),
            !Condition::Contains(subject, operand(value)),
        ]),
        (In, [_, ..]) => Condition::In(subject, values.iter().map(operand).collect()),
        (Between, [low, high]) if low.view().compare(high.view()).is_some_and(std::cmp::Ordering::is_gt) => {
            refuse!(
                "The BETWEEN condition was provided a range where the lower bound is greater than the upper bound"
            )
        }
        (Between, [low, high]) => Condition::Between(subject, operand(low), operand(high)),
        _ => {
            refuse!(parameter: "Invalid number of argument(s) for the {} ComparisonOperator", operator.as_str())
        }
    })
}

pub(super) fn update(updates: &BTreeMap<String, AttributeValueUpdate>) -> Result<Update> {
    let mut actions = Vec::with_capacity(updates.len());
    for (name, AttributeValueUpdate { action, value }) in updates {
        let action = match (action.as_ref().unwrap_or(&AttributeAction::Put), value.clone()) {
            (AttributeAction::Delete, None) => Action::Remove,
            (_, None) => {
                refuse!(parameter: "Only DELETE action is allowed when no attribute value is specified")
            }
            (AttributeAction::Delete, Some(set)) if set.kind().member().is_some() => Action::Delete(set),
            (AttributeAction::Delete, Some(other)) => {
                refuse!(parameter: "DELETE action with value is not supported for the type {}", other.kind())
            }
            (AttributeAction::Add, Some(value)) => match value.kind() {
                Kind::N | Kind::L | Kind::SS | Kind::NS | Kind::BS => Action::Add(value),
                kind => refuse!(parameter: "ADD action is not supported for the type {kind}"),
            },
            (_, Some(value)) => Action::Set(Formula::Value(value)),
        };
        actions.push((Path::checked(name)?, action));
    }
    Ok(Update::legacy(actions)?)
}
