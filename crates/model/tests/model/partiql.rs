use ebbdb_model::{
    Invalid, Item, Kind,
    key::KeyRange,
    partiql::{Statement, Verb, ranges_to_read},
};
use fastrand::Rng;

use crate::{
    random::{for_seeds, pick},
    support::{PREFIX, assert_refusals, item, key, schema},
};

const ITEM: &str = "{'n': 2, 's': 'it''s', 'z': null, 'ss': <<'a'>>, 'm': {'l': [1, 2]}}";

fn parse(text: &str) -> Result<Statement, Invalid> {
    Statement::parse(text, &[])
}

fn select(clauses: &str) -> Result<Statement, Invalid> {
    parse(&format!("SELECT * FROM t WHERE {clauses}"))
}

pub fn plan(clauses: &str) -> Result<Option<Vec<KeyRange>>, Invalid> {
    let Statement { verb: Verb::Select { order, .. }, filter, .. } = select(clauses)? else { unreachable!() };
    Ok(ranges_to_read(filter.as_ref(), &order, &schema(Kind::N), PREFIX)?.map(|(ranges, _)| ranges))
}

#[test]
fn where_clauses_judge_as_dynamodb_does() {
    let cases = [
        ("n = .2e1 -- a note", "n != 2"),
        (r#""s" /* a note */ = 'it''s'"#, "s > 1"),
        ("n not between 3 and 4", "n NOT IN [1, 2]"),
        ("z IS NULL AND gone IS MISSING", "gone IS NULL OR z IS MISSING"),
        ("m['l'][1] IS NUMERIC", "m.l IS NOT LIST"),
        ("m = {'l': [1, 2]}", "m.l = [2, 1]"),
        ("BEGINS_WITH(s, 'it') = true", "contains(ss, 'a') = false"),
        ("NOT gone = 1", "size(m.l) < 2"),
    ];
    for (holds, fails) in cases {
        assert!(select(holds).unwrap().filter.unwrap().holds(&item(ITEM)), "{holds}");
        assert!(!select(fails).unwrap().filter.unwrap().holds(&item(ITEM)), "{fails}");
    }
}

#[test]
fn columns_lift_nested_values() {
    let Verb::Select { columns, .. } = parse("SELECT n, m.l[1], gone FROM t").unwrap().verb else { panic!() };
    assert_eq!(columns.unwrap().apply(&item(ITEM)), item("{'n': 2, 'l[1]': 2}"));
}

#[test]
fn parameters_bind_in_the_order_of_the_text() {
    let text = "FROM t WHERE n = ? SET n = n + ?, ss = set_add(ss, <<?>>) REMOVE m.l[0]";
    let Statement { verb, filter, .. } = Statement::parse(text, &[2.into(), 5.into(), "b".into()]).unwrap();
    let Verb::Update(update) = verb else { panic!() };
    assert!(filter.unwrap().holds(&item(ITEM)));
    let changes = item("{'n': 7, 'ss': <<'a', 'b'>>, 'm': {'l': [2]}}");
    assert_eq!(update.apply(&item(ITEM)), Ok(item(ITEM).merged(&changes)));
}

#[test]
fn bad_statements_are_refused_in_dynamodbs_words() {
    let cases = [
        ("SLECT * FROM t", "can't be processed: Expected data manipulation"),
        ("SELECT * FROM t WHERE", "Unexpected term"),
        ("SELECT * FROM t WHERE a = 1 e5", "Unexpected token after expression"),
        ("SELECT * FROM t WHERE a = 1 OR", "Missing right-hand side"),
        ("SELECT * FROM t WHERE ORDER BY a", "Unexpected keyword"),
        ("SELECT * FROM t WHERE IS NULL", "Unexpected operator"),
        ("SELECT * FROM t WHERE a IS FOO", "Expected type name"),
        ("SELECT * FROM t WHERE m.inner = 1", "Invalid path dot component"),
        ("SELECT * FROM t WHERE a = ?", "Number of parameters"),
        ("SELECT * FROM t WHERE a < true", "operand type: BOOL"),
        ("SELECT * FROM t WHERE a IN []", "at least one member"),
        ("SELECT * FROM t WHERE a = 1e126", "supported range under root"),
        ("SELECT * FROM t\nWHERE EXISTS(a)", "Unrecognized function: exists at 2:7:6"),
        ("SELECT size(a) FROM t", "Unexpected path component at 1:8:4"),
        ("SELECT a.x, b.x FROM t", "Duplicate identifiers in select clause: x"),
        ("SELECT * FROM t u", "Aliasing is not supported"),
        ("SELECT * FROM t.i.x", "at most 2 components"),
        (r#"SELECT * FROM """#, "cannot be an empty string"),
        ("UPDATE t SET a[''] = 1 WHERE pk = 'a'", "cannot be an empty string"),
        ("INSERT INTO t VALUE {'a': <<>>}", "Empty bags"),
        ("INSERT INTO t VALUE {'a': <<'x', 'x'>>}", "[x, x] contains duplicates"),
        ("INSERT INTO t VALUE {'a': 1, 'a': 2}", "Duplicate keys in tuple"),
        ("INSERT INTO t.i VALUE {}", "single table name"),
        ("UPDATE t.i SET a = 1", "not supported on an index"),
        ("UPDATE t SET a = set_add(b, <<1>>)", "SET_ADD must equal the assignment value at 1:18:7"),
        ("UPDATE t SET a = set_delete(a, 1)", "type SET at 1:29:1"),
        ("DELETE FROM WHERE a = 1", "Expected identifier for simple path"),
        ("DELETE FROM t RETURNING ALL NEW *", "Only RETURNING ALL OLD *"),
    ];
    assert_refusals(parse, &cases);
}

#[test]
fn a_clause_is_read_as_one_range_for_each_branch() {
    let cases = [
        ("x = 1", None),
        ("pk = 'a' OR x = 1", None),
        ("pk = 'a' AND (x = 1 OR x = 2)", Some(1)),
        ("pk IN ['a', 'b'] AND (sk < 2 OR sk > 2)", Some(4)),
        ("pk = 'a' AND sk <> 1 OR pk = 'a' AND sk = 2", Some(1)),
        ("pk = 'a' AND (sk = 0 OR x = 0) AND (sk = 1 OR x = 1)", Some(1)),
        ("pk = true AND sk >= 1 AND sk <= 2", Some(0)),
    ];
    for (clause, ranges) in cases {
        assert_eq!(plan(clause).unwrap().map(|ranges| ranges.len()), ranges, "{clause}");
    }
}

#[test]
fn clauses_that_dynamodb_cannot_plan_are_refused() {
    let partitions: Vec<_> = (0..51).map(|number| format!("'{number}'")).collect();
    let cases = [
        ("pk = 'a' AND (sk <= 2 OR sk >= 2)", "Overlapping conditions"),
        ("pk = 'a' AND (sk = 1 OR x = 3)", "Overlapping conditions"),
        ("pk = 'a' AND sk IN [1, 1.0]", "Overlapping conditions"),
        (&format!("pk IN [{}]", partitions.join(",")), "Too many decomposed read operations"),
        ("pk = 1", "should match its data type in table's schema: Key pk"),
        ("pk = 'a' AND (sk = true OR sk = 1)", "Key name: sk, Key type: BOOL"),
        ("x = 1 ORDER BY sk", "at least one non-optional hash key condition"),
        ("pk = 'a' ORDER BY x", "must be part of the primary key"),
        ("pk IN ['a', 'b'] ORDER BY sk", "Must have hash key in ORDER BY"),
    ];
    assert_refusals(plan, &cases);
}

fn clause(rng: &mut Rng, depth: usize) -> String {
    let (name, number) = (pick(rng, &["sk", "sk", "x"]), rng.i8(-2..3));
    match rng.u8(..if depth == 0 { 5 } else { 11 }) {
        0 => format!("pk {}", pick(rng, &["= 'a'", "= 'b'", "> 'a'", "IN ['b', 'c']"])),
        1 => format!("{name} IN [{number}, 3]"),
        2 => format!("{name} BETWEEN {number} AND 2"),
        3 | 4 => format!("{name} {} {number}", pick(rng, &["=", "<>", "<", "<=", ">", ">="])),
        5 => format!("NOT {}", clause(rng, depth - 1)),
        _ => format!("({} {} {})", clause(rng, depth - 1), pick(rng, &["AND", "OR"]), clause(rng, depth - 1)),
    }
}

#[test]
fn planned_ranges_hold_every_match_exactly_once() {
    let rows = ["a", "b", "c"].into_iter().flat_map(|pk| (-6..8).map(move |n| (pk, n / 2, n % 3)));
    let rows: Vec<_> =
        rows.map(|(pk, sk, x)| Item::from([("pk", pk.into()), ("sk", sk.into()), ("x", x.into())])).collect();
    for_seeds(1500, |rng| {
        let text =
            format!("{}{}", pick(rng, &["", "pk = 'a' AND ", "pk IN ['a', 'b'] AND "]), clause(rng, 3));
        let ranges = match plan(&text) {
            Ok(ranges) => ranges.unwrap_or_else(|| vec![KeyRange::prefixed(PREFIX)]),
            Err(refusal) => return assert!(refusal.0.starts_with("Overlapping"), "{text}: {refusal}"),
        };
        let filter = select(&text).unwrap().filter.unwrap();
        for row in rows.iter().filter(|row| filter.holds(row)) {
            let key = key(&schema(Kind::N), row);
            assert_eq!(ranges.iter().filter(|range| range.contains(&key)).count(), 1, "{text} {row:?}");
        }
    });
}
