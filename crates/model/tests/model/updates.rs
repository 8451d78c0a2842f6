use ebbdb_model::{Invalid, Item};

use crate::support::{assert_refusals, item, update};

const ITEM: &str = "{'n': 2, 'ss': <<'a', 'b'>>, 'l': [1, 2, 3], 'm': {'x': 1}}";

fn updated(text: &str) -> Result<Item, Invalid> {
    update(text)?.apply(&item(ITEM))
}

#[test]
fn updates_change_only_what_they_name() {
    let cases = [
        ("SET n = :a, o = n", "{'n': 'a', 'o': 2}"),
        ("SET n = (n - :3), o = if_not_exists(o, :1) + n", "{'n': -1, 'o': 3}"),
        ("SET l = list_append(:list, if_not_exists(l, :list))", "{'l': [9, 1, 2, 3]}"),
        ("SET l[9] = :a, l[7] = :ab", "{'l': [1, 2, 3, 'ab', 'a']}"),
        ("REMOVE l[0], l[2], l[9], gone SET l[1] = :a", "{'l': ['a']}"),
        ("set m.y = :2 remove m.x", "{'m': {'y': 2}}"),
        ("ADD n :1, o :3, ss :set", "{'n': 3, 'o': 3, 'ss': <<'a', 'b', 'c'>>}"),
        ("DELETE ss :set, gone :set", "{'ss': <<'b'>>}"),
    ];
    for (text, changes) in cases {
        assert_eq!(updated(text), Ok(item(ITEM).merged(&item(changes))), "{text}");
    }
}

#[test]
fn a_set_goes_with_its_last_member() {
    assert_eq!(update("DELETE ss :set").unwrap().apply(&item("{'ss': <<'a'>>}")), Ok(Item::default()));
}

#[test]
fn updated_values_are_read_from_the_item_by_position() {
    let cases =
        [("SET m.y = :2", "{'m': {'y': 2}}"), ("SET l[9] = :a", "{}"), ("REMOVE l[1], n", "{'l': [3]}")];
    for (text, expected) in cases {
        assert_eq!(update(text).unwrap().targeted(&updated(text).unwrap()), item(expected), "{text}");
    }
}

#[test]
fn bad_updates_are_refused_in_dynamodbs_words() {
    let cases = [
        ("INVALID SYNTAX HERE", r#"token: "INVALID", near: "INVALID SYNTAX""#),
        ("SET a = :1 + :1 + :1", "Syntax error"),
        ("SET a = :1 SET b = :1", r#"The "SET" section can only be used once"#),
        ("SET m = :1 REMOVE m.x", "overlap"),
        ("SET a = n + :a", "operator or function: +, operand type: S"),
        ("SET a = list_append(l, :1)", "list_append, operand type: N"),
        ("SET a = list_append(list_append(l, l), l)", "not allowed to be used this way"),
        ("SET a = if_not_exists(:1, :1)", "requires a document path"),
        ("SET a = size(l)", "not allowed in an update expression"),
        ("ADD l :list", "operator: ADD, operand type: LIST"),
        ("DELETE n :1", "operator: DELETE, operand type: NUMBER"),
        ("SET a = gone", "refers to an attribute that does not exist"),
        ("SET a = l + :1", "incorrect data type"),
        ("ADD ss :1", "incorrect data type"),
        ("SET gone.x = :1", "invalid for update"),
        ("REMOVE m[0]", "invalid for update"),
        ("SET a = :largest + :largest", "Number overflow"),
        ("SET a = :largest + :1", "Number overflow"),
    ];
    assert_refusals(updated, &cases);
}
