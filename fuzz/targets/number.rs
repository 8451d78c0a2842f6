//! The input is two numbers with a space between them, which are checked against `BigDecimal`.

#![no_main]

use bigdecimal::{BigDecimal, ToPrimitive, Zero};
use ebbdb_fuzz::key_bytes;
use ebbdb_model::{
    Item, Value,
    expression::{Action, Formula, Path, Update},
};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (left, right) = text.split_once(' ').unwrap_or((text, "1"));
    let Some(((left, exact_left), (right, exact_right))) = parse(left).zip(parse(right)) else { return };

    let order = exact_left.cmp(&exact_right);
    let key = |number: &Value| key_bytes(&Item::from([("pk", "a".into()), ("sk", number.clone())]));
    assert_eq!(left.view().compare(right.view()), Some(order));
    assert_eq!(key(&left).cmp(&key(&right)), order);
    assert_eq!(left == right, order.is_eq());

    let operands = Box::new([Formula::Value(left), Formula::Value(right)]);
    assert_eq!(evaluate(Formula::Sum(operands.clone())), storable(&exact_left + &exact_right));
    assert_eq!(evaluate(Formula::Difference(operands)), storable(exact_left - exact_right));
});

fn parse(text: &str) -> Option<(Value, BigDecimal)> {
    let value = Value::number(text).ok()?;
    let number = value.view().as_number().unwrap();
    let exact: BigDecimal = text.parse().unwrap();
    assert_eq!(number.to_string(), storable(exact.clone()).unwrap());
    assert_eq!(Value::number(&number.to_string()).as_ref(), Ok(&value));
    let thousandths = (&exact * BigDecimal::from(1000)).with_scale(0).to_i64();
    assert_eq!(number.scaled(3), thousandths.filter(|&scaled| scaled != i64::MIN));
    assert!(value.view().size() <= 22);
    Some((value, exact))
}

/// The canonical spelling, if DynamoDB can hold the number.
fn storable(exact: BigDecimal) -> Option<String> {
    let exact = exact.normalized();
    let magnitude = exact.digits() as i64 - exact.fractional_digit_count() - 1;
    (exact.is_zero() || (exact.digits() <= 38 && (-130..=125).contains(&magnitude)))
        .then(|| exact.to_plain_string())
}

fn evaluate(formula: Formula) -> Option<String> {
    let update = Update::new(vec![(Path::top_level("n"), Action::Set(formula))]).unwrap();
    let item = update.apply(&Item::default()).ok()?;
    Some(item.get("n").unwrap().as_number().unwrap().to_string())
}
