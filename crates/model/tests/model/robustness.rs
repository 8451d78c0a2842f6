//! No input may panic or exhaust the stack, since either stops the server.

use ebbdb_model::{
    Invalid, Item, Value,
    expression::{Action, Condition, Names, Operand, Path, Placeholders, Update},
    json::{decode, write_item},
    partiql::Statement,
};
use fastrand::Rng;

use crate::{
    partiql::plan,
    random::{self, for_seeds, pick},
    support::{condition, projection, update},
};

fn mutated(rng: &mut Rng, text: &str) -> String {
    let mut letters: Vec<_> = text.chars().collect();
    for _ in 0..rng.usize(1..4) {
        let start = rng.usize(..=letters.len());
        let end = letters.len().min(start + rng.usize(..4));
        let noise = [
            "", "(", ")", "[", "]", "{", "'", "\"", "<<", "/*", "--", ".", ",", "-", "?", "#", "𝄞", "9e9",
            " NOT ",
        ];
        letters.splice(start..end, pick(rng, &noise).chars());
    }
    letters.into_iter().collect()
}

#[test]
fn mutated_input_is_run_or_refused_with_a_reason() {
    type Run = fn(&str, &Item) -> Result<(), Invalid>;
    let statement: Run = |text, _| Statement::parse(text, &[]).map(drop);
    let subjects: [(&str, Run); 7] = [
        ("NOT (a.b[0] IN (:1, :a) OR size(b) BETWEEN :1 AND :2) AND contains(a, :a)", |text, item| {
            condition(text).map(|condition| _ = condition.holds(item))
        }),
        ("SET a[1] = if_not_exists(b, :1), b = list_append(a, :list) ADD ab :set", |text, item| {
            update(text)?.apply(item).map(drop)
        }),
        ("a.b, a.a[1], #dotted", |text, item| {
            projection(text).map(|projection| drop(projection.apply(item)))
        }),
        ("pk IN ['a', 'b'] AND (sk < 1 OR sk BETWEEN 2 AND 3) ORDER BY pk DESC", |text, _| {
            plan(text).map(drop)
        }),
        (r#"INSERT INTO "t" VALUE {'a': [-1.5e3, <<'b''c'>>, {'d': null}]}"#, statement),
        ("UPDATE t SET a['b'] = set_add(a.b, <<1>>) WHERE c IS NULL RETURNING ALL NEW *", statement),
        (r#"{"a": {"M": {"b": {"NS": ["1e5", "2"]}, "a": {"L": [{"B": "AA=="}]}}}}"#, |text, _| {
            decode::<Item>(text.as_bytes()).map(drop).map_err(|error| Invalid(error.to_string()))
        }),
    ];
    for_seeds(1500, |rng| {
        let item = random::item(rng, 2);
        for (text, run) in subjects {
            assert_ne!(run(&mutated(rng, text), &item), Err(Invalid::new("")));
        }
    });
}

#[test]
fn damaged_bytes_are_still_written_as_json() {
    for_seeds(1000, |rng| {
        let mut bytes = [random::item(rng, 3).encoded(), &[0]].concat();
        let position = rng.usize(..bytes.len());
        bytes[position] = rng.u8(..12);
        let mut json = Vec::new();
        write_item(&Item::from_encoded(bytes.into()), &mut json);
        assert!(serde_json::from_str::<serde_json::Value>(&String::from_utf8_lossy(&json)).is_ok());
    });
}

/// A server's thread has 2 MB, of which the request itself uses some.
fn on_small_stack(test: fn()) {
    std::thread::Builder::new().stack_size(1 << 20).spawn(test).unwrap().join().unwrap();
}

fn nest(open: &str, core: &str, close: &str, depth: usize) -> String {
    [open.repeat(depth), core.into(), close.repeat(depth)].concat()
}

#[test]
fn the_deepest_legal_conditions_fit_the_stack() {
    on_small_stack(|| {
        for text in [nest("a<b OR (", "a<>b", ")", 149), nest("NOT (", "a<b", ")", 299)] {
            assert!(condition(&text).unwrap().holds(&Item::default()));
        }
        let text = format!("pk = 'a' AND ({})", nest("x=1 OR y=1 AND NOT (", "sk=1", ")", 299));
        assert!(
            !Statement::parse(&format!("DELETE FROM t WHERE {text}"), &[])
                .unwrap()
                .filter
                .unwrap()
                .holds(&Item::default())
        );
        assert_eq!(plan(&text).unwrap().unwrap().len(), 1);
        assert_eq!(plan(&nest("x=1 OR y=1 AND (", "sk=1", ")", 300)), Ok(None));
    });
}

#[test]
fn deeper_nesting_is_refused() {
    on_small_stack(|| {
        let refusals = [
            condition(&"(".repeat(4096)).err(),
            condition(&nest("(", "a", ")", 2000).replace("a)", "a)=b")).err(),
            condition(&nest("NOT ", "a<b", "", 1000)).err(),
            condition(&nest("size(", "a", ")", 600)).err(),
            update(&format!("SET a = {}", "list_append(".repeat(330))).err(),
            update(&format!("SET a = {}", "(".repeat(4000))).err(),
            plan(&"(".repeat(8000)).err(),
            plan(&format!("a = {}", "[".repeat(8000))).err(),
            plan(&format!("a = {}", "{'a':".repeat(1600))).err(),
        ];
        for (position, refusal) in refusals.into_iter().enumerate() {
            assert!(refusal.unwrap().0.contains("levels deep"), "case {position}");
        }
    });
}

#[test]
fn a_long_name_is_not_copied_for_each_use() {
    let names = Names::from([("#long".into(), "n".repeat(65_535).into())]);
    let condition = Placeholders::new(Some(&names), None).unwrap().condition("", "#long = a.#long").unwrap();
    assert_eq!(condition.paths()[0].attribute.as_ptr(), names["#long"].as_ptr());
}

#[test]
fn a_set_or_map_is_refused_before_millions_of_members_are_sorted() {
    let (set, map) = (r#""","#.repeat(750_001), r#""a":{"S":""},"#.repeat(750_001));
    for unfinished in [format!(r#"{{"SS":[{set}"#), format!(r#"{{"M":{{{map}"#)] {
        let error = decode::<Value>(unfinished.as_bytes()).unwrap_err();
        assert_eq!(error.to_string(), "Item size has exceeded the maximum allowed size");
    }
}

#[test]
fn an_error_quotes_only_the_start_of_a_long_value() {
    let long = "é".repeat(100_000);
    for (json, ending) in [
        (format!(r#"{{"N": "{long}"}}"#), "..."),
        (format!(r#"{{"BOOL": "{long}"}}"#), "..."),
        (format!(r#"{{"SS": ["{long}", "{long}"]}}"#), "é...] contains duplicates."),
    ] {
        let message = decode::<Value>(json.as_bytes()).unwrap_err().to_string();
        assert!(message.len() < 70_000 && message.ends_with(ending), "{ending}");
    }
    assert!(Value::number(&long).unwrap_err().to_string().len() < 70_000);
}

// The inputs below would take minutes if the work grew with the product of their dimensions.

#[test]
fn a_clause_of_many_branches_and_many_terms_is_planned() {
    let keys = |count, quote| Vec::from_iter((0..count).map(|key| format!("{quote}{key}{quote}"))).join(",");
    let text = format!("pk IN [{}] AND sk IN [{}]{}", keys(50, "'"), keys(20, ""), " AND sk>-1".repeat(750));
    assert_eq!(plan(&text).unwrap().unwrap().len(), 1000);
}

#[test]
fn legacy_parameters_may_name_every_attribute_of_a_wide_item() {
    let names = || (0..40_000).map(|number| number.to_string());
    let filled = |number: i64| names().map(|name| (name, Value::from(number))).collect::<Item>();
    let all_exist =
        Condition::all(names().map(|name| Condition::Exists(Operand::Path(Path::top_level(name)))).collect());
    assert!(all_exist.holds(&filled(1)));
    let add_one =
        Update::legacy(names().map(|name| (Path::top_level(name), Action::Add(1.into()))).collect());
    assert!(add_one.unwrap().apply(&filled(1)) == Ok(filled(2)));
}
