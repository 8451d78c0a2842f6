use ebbdb_model::{
    Invalid, Item, Kind, Value,
    expression::{Placeholders, Values},
    key::{KeyCondition, KeyRange},
};

use crate::{
    random::{self, for_seeds, pick},
    support::{PREFIX, assert_refusals, condition, item, key, schema},
};

fn row(partition: &str, sort: &Value) -> Item {
    Item::from([("pk", partition.into()), ("sk", sort.clone())])
}

#[test]
fn keys_sort_as_their_values_do_and_none_begins_another() {
    for_seeds(3000, |rng| {
        let kind = random::key_kind(rng);
        let [a, b] = [random::scalar(rng, kind), random::scalar(rng, kind)];
        let [key_a, key_b] = [&a, &b].map(|sort| key(&schema(kind), &row("p", sort)));
        assert_eq!(Some(key_a.cmp(&key_b)), a.view().compare(b.view()), "{a:?} {b:?}");
        assert_eq!(key_a.starts_with(&key_b), a == b, "{a:?} {b:?}");
    });
}

#[test]
fn a_key_range_holds_exactly_what_its_condition_accepts() {
    for_seeds(1000, |rng| {
        let kind = random::key_kind(rng);
        let mut bounds = [random::scalar(rng, kind), random::scalar(rng, kind)];
        bounds.sort_by(|a, b| a.view().compare(b.view()).unwrap());
        let [low, high] = bounds;
        let values = Values::from([(":p".into(), "p".into()), (":a".into(), low), (":b".into(), high)]);
        let tests = [
            "sk = :a",
            "sk < :a",
            "sk <= :a",
            ":a < sk",
            "sk >= :b",
            "sk BETWEEN :a AND :b",
            "begins_with(sk, :a)",
        ];
        let text = format!("pk = :p AND {}", pick(rng, &tests[..tests.len() - usize::from(kind == Kind::N)]));
        let condition = Placeholders::new(None, Some(&values)).unwrap().condition("", &text).unwrap();
        let range = KeyCondition::from_condition(&condition).unwrap().range(&schema(kind), PREFIX).unwrap();
        for _ in 0..30 {
            let row = row(pick(rng, &["p", "p", "p\0"]), &random::scalar(rng, kind));
            assert_eq!(
                range.contains(&key(&schema(kind), &row)),
                condition.holds(&row),
                "{text} {values:?} {row:?}"
            );
        }
    });
}

#[test]
fn every_key_is_in_exactly_one_segment() {
    for_seeds(200, |rng| {
        let (total, key) = (rng.u32(1..50), key(&schema(Kind::N), &row(&random::number(rng), &1.into())));
        assert_eq!(
            (0..total).filter(|&segment| KeyRange::segment(PREFIX, segment, total).contains(&key)).count(),
            1
        );
    });
}

#[test]
fn bad_keys_are_refused() {
    let encode =
        |literal: &str| schema(Kind::S).encode(&item(literal), &mut Vec::new()).map_err(Invalid::from);
    let sized = |pk, sk| format!("{{'pk': '{}', 'sk': '{}'}}", "p".repeat(pk), "s".repeat(sk));
    assert_eq!(encode(&sized(2048, 1024)), Ok(()));
    let cases = [
        ("{'pk': 'p'}", "Missing the key sk"),
        ("{'pk': 1, 'sk': 's'}", "Type mismatch for key pk expected: S actual: N"),
        (&sized(1, 0), "empty string value. Key: sk"),
        (&sized(2049, 1), "limit of2048 bytes"),
        (&sized(1, 1025), "limit of 1024 bytes"),
    ];
    assert_refusals(encode, &cases);
}

#[test]
fn conditions_that_select_no_single_range_are_refused() {
    let range = |text: &str| KeyCondition::from_condition(&condition(text)?)?.range(&schema(Kind::N), PREFIX);
    let cases = [
        ("sk = :1", "missed key schema element: pk"),
        ("pk = :a AND x = :1", "missed key schema element: sk"),
        ("pk > :a", "Query key condition not supported"),
        ("pk = :a OR sk = :1", "Invalid operator used in KeyConditionExpression: OR"),
        ("pk = :a AND sk <> :1", "Invalid operator used in KeyConditionExpression: <>"),
        ("pk = :a AND sk > :1 AND sk < :3", "one condition per key"),
        ("pk = :a AND sk = :1 AND x = :1", "The number of query conditions (3) exceeds"),
        ("pk = :a AND begins_with(sk, :a)", "does not match schema type"),
        ("pk.x = :a", "nested attributes"),
        ("pk = sk", "Multiple attribute names"),
    ];
    assert_refusals(range, &cases);
}
