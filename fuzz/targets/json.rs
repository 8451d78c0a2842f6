//! The input is an operation's name, a space and its request; or else an item.

#![no_main]

use ebbdb_engine::{Database, Item, Result};
use ebbdb_fuzz::{assert_canonical, database};
use ebbdb_model::json::decode;
use futures::executor::block_on;
use serde::de::DeserializeOwned;
use serde_json::json;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (name, body) = input.split_at(input.iter().position(|&byte| byte == b' ').unwrap_or(0));
    macro_rules! one_of {
        ($($operation:ident)*) => {
            $(if name == stringify!($operation).as_bytes() {
                return run(Database::$operation, body);
            })*
        };
    }
    one_of! {
        get_item put_item update_item delete_item query scan batch_get_item batch_write_item
        transact_get_items transact_write_items execute_statement batch_execute_statement execute_transaction
        create_table update_table delete_table describe_table list_tables update_continuous_backups
        tag_resource untag_resource list_tags_of_resource
        update_time_to_live update_expiry_policy forecast_expiry explain_item_expiry set_clock
        list_streams describe_stream get_shard_iterator get_records
    }
    if let Ok(item) = decode::<Item>(input) {
        assert_eq!(item.check_shape(), Ok(()));
        assert_canonical(&item);
    }
});

/// No request is the database's fault, stops its writes or stores a malformed item.
fn run<R: DeserializeOwned, T>(operation: impl AsyncFnOnce(&Database, R) -> Result<T>, body: &[u8]) {
    let Ok(request) = decode(body) else { return };
    let db = database::open(None).unwrap();
    if let Err(error) = block_on(operation(&db, request)) {
        assert!(!error.is_internal(), "{error}");
    }
    block_on(db.settle()).unwrap();
    if let Ok(page) = database::send(&db, Database::scan, json!({"TableName": "things"})) {
        page.items.iter().flatten().for_each(assert_canonical);
    }
}
