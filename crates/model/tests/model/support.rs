//! Short ways to write items and expressions.

use std::fmt::Debug;

use ebbdb_model::{
    Invalid, Item, Kind, Value,
    expression::{Condition, Names, Placeholders, Projection, Update, Values},
    key::{KeyAttribute, KeySchema},
    partiql::{Statement, Verb},
};

pub const PREFIX: &[u8] = &[7];

/// An item from a PartiQL literal, such as `{'n': 1, 'set': <<'a'>>}`.
pub fn item(literal: &str) -> Item {
    match Statement::parse(&format!("INSERT INTO t VALUE {literal}"), &[]) {
        Ok(Statement { verb: Verb::Insert(item), .. }) => item,
        other => panic!("{literal} is no item: {other:?}"),
    }
}

pub fn value(literal: &str) -> Value {
    item(&format!("{{'v': {literal}}}")).get("v").unwrap().to_value()
}

/// The key `pk`, a string, and `sk`.
pub fn schema(sort: Kind) -> KeySchema {
    let attribute = |name: &str, kind| vec![KeyAttribute { name: name.into(), kind }];
    KeySchema { partition: attribute("pk", Kind::S), sort: attribute("sk", sort) }
}

pub fn key(schema: &KeySchema, item: &Item) -> Vec<u8> {
    let mut key = PREFIX.to_vec();
    schema.encode(item, &mut key).unwrap();
    key
}

/// Offers the placeholders that the examples use, each named for what it holds.
fn with_placeholders<T>(parse: impl FnOnce(&mut Placeholders) -> T) -> T {
    let names = Names::from([("#dotted".into(), "a.b".into())]);
    let literals = "{':1': 1, ':2': 2, ':3': 3, ':a': 'a', ':ab': 'ab', ':SS': 'SS', ':true': true, \
                    ':list': [9], ':set': <<'a', 'c'>>, ':largest': 9e125}";
    let literals = item(literals);
    let values: Values = literals
        .attributes()
        .map(|(key, value)| (str::from_utf8(key).unwrap().into(), value.to_value()))
        .collect();
    parse(&mut Placeholders::new(Some(&names), Some(&values)).unwrap())
}

pub fn condition(text: &str) -> Result<Condition, Invalid> {
    with_placeholders(|placeholders| placeholders.condition("ConditionExpression", text))
}

pub fn update(text: &str) -> Result<Update, Invalid> {
    with_placeholders(|placeholders| placeholders.update(text))
}

pub fn projection(text: &str) -> Result<Projection, Invalid> {
    with_placeholders(|placeholders| placeholders.projection(text))
}

/// Each input must be refused with a reason that contains the text beside it.
#[track_caller]
pub fn assert_refusals<T: Debug, E: ToString>(run: impl Fn(&str) -> Result<T, E>, cases: &[(&str, &str)]) {
    for (input, expected) in cases {
        let reason = run(input).expect_err(input).to_string();
        assert!(reason.contains(expected), "{input}\n  expected: {expected}\n  got: {reason}");
    }
}
