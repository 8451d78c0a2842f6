//! The input is read as a condition, an update and a projection, and what parses is evaluated.

#![no_main]

use std::sync::LazyLock;

use ebbdb_fuzz::{PREFIX, assert_canonical, items, key_bytes, schema};
use ebbdb_model::{
    Item,
    expression::{Condition, Names, Placeholders, Projection, Update, Values},
    key::KeyCondition,
};

static ITEMS: LazyLock<Vec<Item>> = LazyLock::new(items);
static NAMES: LazyLock<Names> =
    LazyLock::new(|| [("#m".into(), "m".into()), ("#d".into(), "a.b".into())].into());
/// `:n` is the first item's `n`, and so on.
static VALUES: LazyLock<Values> = LazyLock::new(|| {
    let placeholder = |name| format!(":{}", String::from_utf8_lossy(name)).into();
    let values = ITEMS[0].attributes().map(|(name, value)| (placeholder(name), value.to_value()));
    values.chain([(":type".into(), "SS".into())]).collect()
});

fn placeholders() -> Placeholders<'static> {
    Placeholders::new(Some(&NAMES), Some(&VALUES)).unwrap()
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(condition) = placeholders().condition("ConditionExpression", text) {
        check_condition(&condition, text);
        check_key_range(&condition);
    }
    if let Ok(update) = placeholders().update(text) {
        ITEMS.iter().for_each(|item| check_update(&update, item));
    }
    if let Ok(projection) = placeholders().projection(text) {
        ITEMS.iter().for_each(|item| check_projection(&projection, item));
    }
});

/// It depends only on the paths that it names, and its negation says the opposite.
fn check_condition(condition: &Condition, text: &str) {
    let (paths, negation) = (condition.paths(), placeholders().condition("", &format!("NOT ({text})")));
    for item in &*ITEMS {
        let named = item.retain(|name| paths.iter().any(|path| path.attribute.as_bytes() == name));
        assert_eq!(condition.holds(item), condition.holds(&named));
        assert!(negation.iter().all(|negation| negation.holds(item) != condition.holds(item)));
    }
}

/// As a key condition, its range has exactly the items of which it holds.
fn check_key_range(condition: &Condition) {
    let Ok(range) = KeyCondition::from_condition(condition).and_then(|key| key.range(&schema(), PREFIX))
    else {
        return;
    };
    for item in &*ITEMS {
        assert_eq!(range.contains(&key_bytes(item)), condition.holds(item), "{item:?}");
    }
}

/// It changes only its targets.
fn check_update(update: &Update, old: &Item) {
    let Ok(new) = update.apply(old) else { return };
    let is_spared = |name: &[u8]| update.targets().iter().all(|path| path.attribute.as_bytes() != name);
    assert_eq!(new.retain(is_spared), old.retain(is_spared));
    assert_canonical(&new);
    assert_canonical(&update.targeted(&new));
}

/// It returns something exactly when one of its paths is there.
fn check_projection(projection: &Projection, item: &Item) {
    let projected = projection.apply(item);
    assert_eq!(projected.is_empty(), projection.paths().iter().all(|path| path.find(item).is_none()));
    assert!(projected.size() <= item.size());
    assert_canonical(&projected);
}
