//! What the targets share: data to work on, and the properties of every item.

pub mod database;

use ebbdb_model::{
    Item, Kind,
    json::{decode, write_item},
    key::{KeyAttribute, KeySchema},
};

/// The key of the table `things`.
pub fn schema() -> KeySchema {
    let attribute = |name: &str, kind| vec![KeyAttribute { name: name.into(), kind }];
    KeySchema { partition: attribute("pk", Kind::S), sort: attribute("sk", Kind::N) }
}

/// Items of that table, with an attribute of every kind among them.
pub fn items() -> Vec<Item> {
    let item = |pk, sk| {
        let rest = match sk {
            "1" => {
                r#", "n": {"N": "1.5"}, "s": {"S": "ab"}, "b": {"B": "AP8="}, "t": {"BOOL": true},
                "z": {"NULL": true}, "ss": {"SS": ["a", "b"]}, "ns": {"NS": ["1", "2"]}, "bs": {"BS": ["AA=="]},
                "l": {"L": [{"N": "1"}, {"L": []}, {"M": {"a": {"S": "a"}}}]},
                "m": {"M": {"a": {"N": "9e125"}, "l": {"L": [{"S": ""}]}, "m": {"M": {}}}}"#
            }
            "2" => r#", "s": {"S": "b"}, "ttl": {"N": "1000000010"}"#,
            _ => "",
        };
        decode(format!(r#"{{"pk": {{"S": "{pk}"}}, "sk": {{"N": "{sk}"}}{rest}}}"#).as_bytes()).unwrap()
    };
    vec![item("a", "1"), item("a", "2"), item("a", "-0.5"), item("b", "0")]
}

pub fn key_bytes(item: &Item) -> Vec<u8> {
    let mut key = PREFIX.to_vec();
    schema().encode(item, &mut key).unwrap();
    key
}

/// Stands for the table in keys.
pub const PREFIX: &[u8] = &[1];

pub fn to_json(item: &Item) -> Vec<u8> {
    let mut json = Vec::new();
    write_item(item, &mut json);
    json
}

/// An item has one encoding, so it comes back from its JSON as the same bytes.
pub fn assert_canonical(item: &Item) {
    assert_eq!(decode::<Item>(&to_json(item)).as_ref(), Ok(item));
}
