//! The input is a statement. What parses is planned and evaluated.

#![no_main]

use std::sync::LazyLock;

use ebbdb_fuzz::{PREFIX, assert_canonical, items, key_bytes, schema};
use ebbdb_model::{
    Item, Value,
    partiql::{OrderBy, Statement, Verb, key_named_by, ranges_to_read},
};

static ITEMS: LazyLock<Vec<Item>> = LazyLock::new(items);

libfuzzer_sys::fuzz_target!(|text: &str| {
    let values = ITEMS[0].attributes().map(|(_, value)| value.to_value());
    let parameters: Vec<Value> = values.take(text.matches('?').count()).collect();
    let Ok(statement) = Statement::parse(text, &parameters) else { return };
    match &statement.verb {
        Verb::Select { columns, order } => {
            columns.iter().for_each(|columns| drop(columns.apply(&ITEMS[0])));
            check_plan(&statement, order);
        }
        Verb::Insert(item) => assert_canonical(item),
        Verb::Update(update) => {
            ITEMS.iter().flat_map(|item| update.apply(item)).for_each(|new| assert_canonical(&new))
        }
        Verb::Delete | Verb::Exists => {}
    }
    if let Ok(Some(key)) = key_named_by(statement.filter.as_ref(), &schema()) {
        matches(&statement).for_each(|item| assert_eq!(schema().extract(item), key));
    }
});

fn matches(statement: &Statement) -> impl Iterator<Item = &Item> {
    ITEMS.iter().filter(|item| statement.filter.as_ref().is_none_or(|filter| filter.holds(item)))
}

/// Each item that the statement matches is in exactly one of the ranges that it reads.
fn check_plan(statement: &Statement, order: &[OrderBy]) {
    let Ok(Some((ranges, _))) = ranges_to_read(statement.filter.as_ref(), order, &schema(), PREFIX) else {
        return;
    };
    for item in matches(statement) {
        let key = key_bytes(item);
        assert_eq!(ranges.iter().filter(|range| range.contains(&key)).count(), 1, "{item:?}");
    }
}
