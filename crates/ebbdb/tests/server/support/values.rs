//! Items written as Rust literals.

use std::collections::HashMap;

use aws_sdk_dynamodb::types::AttributeValue;

pub type Item = HashMap<String, AttributeValue>;

/// `item! { "name": "Ada", "age": 36 }`
macro_rules! item {
    ($($name:literal: $value:expr),* $(,)?) => {
        $crate::support::Item::from([$(($name.to_string(), $crate::support::value($value))),*])
    };
}
pub(crate) use item;

pub fn value(literal: impl Literal) -> AttributeValue {
    literal.into_value()
}

pub trait Literal {
    fn into_value(self) -> AttributeValue;
}

impl Literal for &str {
    fn into_value(self) -> AttributeValue {
        AttributeValue::S(self.into())
    }
}

impl Literal for u64 {
    fn into_value(self) -> AttributeValue {
        AttributeValue::N(self.to_string())
    }
}

impl Literal for Item {
    fn into_value(self) -> AttributeValue {
        AttributeValue::M(self)
    }
}

impl Literal for AttributeValue {
    fn into_value(self) -> AttributeValue {
        self
    }
}

/// The whole number that each item has under `name`.
pub fn numbers(items: &[Item], name: &str) -> Vec<u64> {
    items.iter().map(|item| item[name].as_n().unwrap().parse().unwrap()).collect()
}

pub fn sorted<T: Ord>(mut list: Vec<T>) -> Vec<T> {
    list.sort();
    list
}
