//! The check finds each kind of disagreement. Every other script shows that it invents none.

use ebbdb_engine::{Database, api::NoParameters};
use ebbdb_store::{Batch, Bytes, MemoryStore, Space, Store};
use futures::{TryStreamExt, executor::block_on};

use crate::harness::{request, test_clock};

/// Every key and value of a small database, and the store that holds them.
async fn sample() -> (MemoryStore, Vec<(Space, Bytes, Bytes)>) {
    let mut store = MemoryStore::default();
    let db = Database::on_store(store.clone(), test_clock()).unwrap();
    for line in [
        "create-table",
        "policy MaxItemsPerPartition=5",
        "put a owner=ann colour=red rank=1 ebb:ttl_ms=1000",
        "put b owner=bob",
    ] {
        request(&db, line).await.unwrap();
    }
    drop(db);
    let (snapshot, mut entries) = (store.snapshot().await.unwrap(), Vec::new());
    for space in [Space::Data, Space::Queue, Space::Log] {
        let stored: Vec<_> = snapshot.scan(space, &[], &[0xff], true).try_collect().await.unwrap();
        entries.extend(stored.into_iter().map(|(key, value)| (space, key, value)));
    }
    (store, entries)
}

/// What the check says after `spoil` has been done to the entry at `position`.
fn problems_after(position: usize, spoil: impl FnOnce(&mut Batch, Space, Bytes, Bytes)) -> Vec<String> {
    block_on(async {
        let ((mut store, mut entries), mut batch) = (sample().await, Batch::default());
        let (space, key, value) = entries.remove(position);
        spoil(&mut batch, space, key, value);
        store.commit(batch).await.unwrap();
        let db = Database::on_store(store, test_clock()).unwrap();
        let problems = db.check(NoParameters {}).await.unwrap().problems;
        assert_eq!(db.health().is_ok(), problems.is_empty());
        problems.into_iter().collect()
    })
}

#[test]
fn any_missing_stray_or_altered_entry_is_found() {
    let (_, entries) = block_on(sample());
    // Two items, four index entries and a list's count; one queue entry; two stream records.
    assert_eq!(entries.len(), 10);
    let census = 6;
    for position in 0..entries.len() {
        assert_eq!(problems_after(position, |_, _, _, _| {}), [""; 0]);
        let missing = problems_after(position, |batch, space, key, _| batch.delete(space, key));
        assert_eq!(missing.is_empty(), position == census, "entry {position} went missing: {missing:?}");
        let stray = problems_after(position, |batch, space, key, value| {
            batch.put(space, [&key, &[1][..]].concat(), value)
        });
        assert!(!stray.is_empty(), "entry {position} was copied");
        let altered = problems_after(position, |batch, space, key, value| {
            batch.put(space, key, [&[9], &value[..]].concat())
        });
        assert!(!altered.is_empty(), "entry {position} was altered");
    }
}

#[test]
fn problems_say_what_disagrees() {
    assert_eq!(
        problems_after(7, |batch, space, key, _| batch.delete(space, key)),
        ["table things: the expiry queue does not match the items: it has 0 entries, and they call for 1"]
    );
    assert_eq!(
        problems_after(0, |batch, space, _, value| batch.put(space, [0, 0, 9, 9, 1], value)),
        ["the store: stored data is damaged: there are keys that belong to nothing"]
    );
}
