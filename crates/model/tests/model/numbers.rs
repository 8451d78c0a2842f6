use bigdecimal::BigDecimal;
use ebbdb_model::{Item, Value};

use crate::{
    random::{self, for_seeds},
    support::{assert_refusals, update},
};

fn spelling(number: &Value) -> String {
    number.view().as_number().unwrap().to_string()
}

#[test]
fn every_spelling_becomes_the_plain_one() {
    let cases = [
        ("+5", "5"),
        ("-0", "0"),
        ("0e125", "0"),
        (".5", "0.5"),
        ("5.", "5"),
        ("1.e5", "100000"),
        ("+1e-2", "0.01"),
        ("-0042.1200", "-42.12"),
        ("1E125", &format!("1{}", "0".repeat(125))),
        ("1E-130", &format!("0.{}1", "0".repeat(129))),
    ];
    for (text, plain) in cases {
        assert_eq!(spelling(&Value::number(text).unwrap()), plain, "{text}");
    }
}

#[test]
fn what_is_not_a_number_is_refused() {
    let texts =
        ["", "e2", "1+2", "1.2.3", "+-5", "-", ".", "1e", "1.2e3.4", "0x5", "NaN", "1_0", " 1", "1 ", "٣"];
    assert_refusals(Value::number, &texts.map(|text| (text, "cannot be converted to a numeric value")));
}

#[test]
fn numbers_past_the_limits_are_refused() {
    let cases = [
        ("1e126", "overflow"),
        ("0e126", "overflow"),
        ("-10e9223372036854775807", "overflow"),
        ("1e-131", "underflow"),
        ("0.01e-9223372036854775808", "underflow"),
        ("1e9223372036854775808", "cannot be converted"),
        (&"1".repeat(39), "more than 38 significant digits"),
    ];
    assert_refusals(Value::number, &cases);
}

#[test]
fn numbers_have_the_sizes_measured_on_dynamodb() {
    let cases: [(usize, &[&str]); 6] = [
        (1, &["0", "-0"]),
        (2, &["1", "12", "100", "0.15", "0.0000001", "1E125", "1E-100"]),
        (3, &["123", "1234", "1010", "1.5", "1.200", "-42"]),
        (4, &["1.234", "123456", "100.5"]),
        (5, &["3.14159"]),
        (20, &["12345678901234567890123456789012345678"]),
    ];
    for (size, texts) in cases {
        for text in texts {
            assert_eq!(Value::number(text).unwrap().view().size(), size, "{text}");
        }
    }
}

#[test]
fn scaling_drops_the_fraction_and_never_wraps() {
    for (text, scaled) in [("1.2349", Some(1234)), ("-0.5", Some(-500)), ("1e16", None)] {
        assert_eq!(Value::number(text).unwrap().view().as_number().unwrap().scaled(3), scaled, "{text}");
    }
}

#[test]
fn order_and_arithmetic_are_exact() {
    let [sum, difference] = ["SET c = a + b", "SET c = a - b"].map(|text| update(text).unwrap());
    for_seeds(2000, |rng| {
        let texts = [random::number(rng), random::number(rng)];
        let [a, b] = texts.each_ref().map(|text| Value::number(text).unwrap());
        let [exact_a, exact_b] = texts.each_ref().map(|text| text.parse::<BigDecimal>().unwrap());
        assert_eq!(a.view().compare(b.view()), Some(exact_a.cmp(&exact_b)), "{texts:?}");

        let operands = Item::from([("a", a), ("b", b)]);
        for (update, exact) in [(&sum, &exact_a + &exact_b), (&difference, &exact_a - &exact_b)] {
            let result = update.apply(&operands).map(|item| spelling(&item.get("c").unwrap().to_value()));
            let fits = exact.normalized().digits() <= 38;
            assert_eq!(result.ok().map(|text| text.parse().unwrap()), fits.then_some(exact), "{texts:?}");
        }
    });
}
