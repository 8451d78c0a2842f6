use ebbdb_model::{
    Item, Value,
    json::{DecodeError, decode, write_item},
};

use crate::{
    random::{self, for_seeds},
    support::{assert_refusals, item, value},
};

fn read(json: &str) -> Result<Value, DecodeError> {
    decode(json.as_bytes())
}

#[test]
fn json_is_read_into_one_form() {
    let cases = [
        (r#"{"NS": ["10", "9.0", "-1"]}"#, "<<-1, 9, 10>>"),
        (r#"{"SS": ["b", ""]}"#, "<<'', 'b'>>"),
        (r#"{"M": {"b": {"NULL": true}, "a": {"L": [{"BOOL": false}]}}}"#, "{'a': [false], 'b': null}"),
        (r#"{"M": {"a": {"N": "1"}, "a": {"N": "2"}}}"#, "{'a': 2}"),
        (r#"{"N": null, "S": "\u00e9", "Other": 1}"#, "'é'"),
    ];
    for (json, literal) in cases {
        assert_eq!(read(json), Ok(value(literal)), "{json}");
    }
}

#[test]
fn values_that_dynamodb_refuses_are_invalid() {
    let cases = [
        ("{}", "AttributeValue is empty"),
        (r#"{"S": "a", "N": "1"}"#, "more than one datatypes"),
        (r#"{"NULL": false}"#, "must have the value of true"),
        (r#"{"SS": []}"#, "An string set  may not be empty"),
        (r#"{"NS": []}"#, "An number set  may not be empty"),
        (r#"{"BS": []}"#, "Binary sets should not be empty"),
        (r#"{"SS": ["b", "a", "b"]}"#, "[b, a, b] contains duplicates"),
        (r#"{"NS": ["1", "1.0"]}"#, "contains duplicates"),
        (r#"{"BS": ["AA==", "AA=="]}"#, "of type BS contains duplicates"),
        (r#"{"M": {"": {"S": "a"}}}"#, "Empty attribute name"),
    ];
    assert_refusals(read, &cases);
    assert!(cases.iter().all(|(json, _)| matches!(read(json), Err(DecodeError::Invalid(_)))));
}

#[test]
fn json_of_the_wrong_shape_is_malformed() {
    for json in ["", "[]", r#"{"S": 1}"#, r#"{"B": "A"}"#, r#"{"L": {}}"#, r#"{"S": "a"} x"#] {
        assert!(matches!(read(json), Err(DecodeError::Malformed(_))), "{json}");
    }
}

#[test]
fn an_attribute_nests_at_most_31_deep() {
    let nested =
        |depth| format!(r#"{{"a": {}{{"N": "1"}}{}}}"#, r#"{"L": ["#.repeat(depth), "]}".repeat(depth));
    let read = |json: &str| decode::<Item>(json.as_bytes());
    assert!(read(&nested(31)).is_ok());
    assert_refusals(read, &[(&nested(32), "Nesting Levels"), (&nested(10_000), "Nesting Levels")]);
}

#[test]
fn an_item_counts_its_names_and_values() {
    let cases = [
        ("{'é': 'ab'}", 4),
        ("{'a': null, 'b': true}", 4),
        ("{'a': <<'b', 'cd'>>}", 4),
        ("{'a': [1, {'b': 'c'}]}", 14),
    ];
    for (literal, size) in cases {
        assert_eq!(item(literal).size(), size, "{literal}");
    }
}

#[test]
fn items_survive_a_round_trip_through_json() {
    for_seeds(1000, |rng| {
        let (item, mut json) = (random::item(rng, 4), Vec::new());
        write_item(&item, &mut json);
        assert_eq!(decode(&json), Ok(item));
    });
}
