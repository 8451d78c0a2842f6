use ebbdb_model::expression::{Names, Placeholders, Values};

use crate::support::{assert_refusals, condition, item, projection};

const ITEM: &str = "{'n': 2, 's': 'abc', 'u': 'é𝄞', 'ss': <<'a', 'c'>>, 'l': [1, {'x': 'a'}, 3], 'a.b': 1}";

#[test]
fn conditions_judge_as_dynamodb_does() {
    let cases = [
        ("n = :2", "n <> :2"),
        ("n <> :a", "n < :a"),
        ("gone <> :1", "gone = other_gone"),
        (":1 < n", "n >= :3"),
        ("n BETWEEN :2 AND :3", "s BETWEEN :a AND :ab"),
        ("n in (:a, :2)", "gone IN (:1)"),
        ("ss = :set", "l = :list"),
        ("attribute_exists(l[1].x)", "attribute_exists(l[3])"),
        ("attribute_not_exists(s.x)", "attribute_not_exists(#dotted)"),
        ("attribute_type(ss, :SS)", "attribute_type(s, :SS)"),
        ("begins_with(s, :ab)", "begins_with(n, :a)"),
        ("contains(s, :ab)", "contains(ss, :ab)"),
        ("contains(l, :3)", "contains(l, :a)"),
        ("size(u) = :3", "size(gone) < :1"),
        ("size(l) > size(ss)", "size(n) = :1"),
        ("n = :2 OR n = :1 AND n = :3", "(n = :2 OR n = :1) AND n = :3"),
        ("NOT n = :2 OR n = :2", "NOT (n = :2 OR n = :2)"),
        ("NOT NOT (n) = (:2)", "NOT n = :1 AND n = :1"),
    ];
    for (holds, fails) in cases {
        assert!(condition(holds).unwrap().holds(&item(ITEM)), "{holds}");
        assert!(!condition(fails).unwrap().holds(&item(ITEM)), "{fails}");
    }
}

#[test]
fn bad_conditions_are_refused_in_dynamodbs_words() {
    let cases = [
        ("", "Invalid ConditionExpression: The expression can not be empty;"),
        ("a = = b", r#"Syntax error; token: "=", near: "= = b""#),
        ("attribute_exists(_x)", r#"token: "_", near: "(_x""#),
        ("(a = :1", r#"token: "<EOF>", near: ":1""#),
        ("name = :undefined AND", "Syntax error"),
        ("name = :1", "reserved keyword: name"),
        ("#x = :1", "is not defined; attribute name: #x"),
        ("a = :x", "is not defined; attribute value: :x"),
        ("((a = :1))", "redundant parentheses"),
        ("a = ((b))", "redundant parentheses"),
        ("a = a", "first operand: [a]"),
        ("a < :true", "operator or function: <, operand type: BOOL"),
        ("begins_with(a, :1)", "begins_with, operand type: N"),
        ("size(:1) = a", "size, operand type: N"),
        ("a BETWEEN :2 AND :1", "upper bound to be greater than or equal to lower bound"),
        ("a BETWEEN :1 AND :a", "same data type"),
        ("attribute_type(a, :a)", "Invalid attribute type name"),
        ("attribute_type(a, b)", "Incorrect operand type"),
        ("attribute_exists(:a)", "requires a document path"),
        ("contains(a)", "number of operands: 1"),
        ("size(a)", "not allowed to be used this way"),
        ("if_not_exists(a, :1) = :1", "not allowed in a condition expression"),
        ("Size(a) = :1", "Invalid function name"),
        ("a[2147483648] = :1", "List index is not within the allowable range"),
        (&format!("a IN (:1{})", ",:1".repeat(100)), "number of operands: 101"),
        (&format!("a=b{}", " OR a=b".repeat(150)), "operator count: 301"),
        (&" ".repeat(4097), "expression size: 4097"),
    ];
    assert_refusals(condition, &cases);
}

#[test]
fn placeholders_must_be_well_formed_and_used() {
    let run = |key: &str| {
        let names = Names::from([("#a".into(), "a".into()), (key.into(), "b".into())]);
        let mut placeholders = Placeholders::new(Some(&names), None)?;
        placeholders.projection("#a")?;
        placeholders.finish()
    };
    assert_refusals(
        run,
        &[("#b", "unused in expressions: keys: {#b}"), ("b", "invalid key"), ("#", "invalid key")],
    );
    assert!(Placeholders::new(None, Some(&Values::new())).is_err());
}

#[test]
fn projections_keep_values_in_their_places() {
    let cases = [
        ("n, gone, #dotted", "{'n': 2, 'a.b': 1}"),
        ("l[2], l[0]", "{'l': [1, 3]}"),
        ("l[1].x", "{'l': [{'x': 'a'}]}"),
        ("l[1].y, l[9], s.x", "{}"),
    ];
    for (text, expected) in cases {
        assert_eq!(projection(text).unwrap().apply(&item(ITEM)), item(expected), "{text}");
    }
}

#[test]
fn paths_that_clash_are_refused() {
    let cases = [
        (
            "a.b, a",
            "overlap with each other; must remove or rewrite one of these paths; path one: [a, b], path two: [a]",
        ),
        ("a, a", "overlap"),
        (
            "a[0], a.b",
            "conflict with each other; must remove or rewrite one of these paths; path one: [a, [0]]",
        ),
        (&format!("a{}", ".a".repeat(32)), "nesting levels: 33"),
    ];
    assert_refusals(projection, &cases);
}
