//! BatchWriteItem and BatchGetItem.

use aws_sdk_dynamodb::types::{DeleteRequest, KeysAndAttributes, PutRequest, WriteRequest};

use crate::support::*;

fn put(item: Item) -> WriteRequest {
    WriteRequest::builder().put_request(PutRequest::builder().set_item(Some(item)).build().unwrap()).build()
}

fn delete(key: Item) -> WriteRequest {
    let request = DeleteRequest::builder().set_key(Some(key)).build().unwrap();
    WriteRequest::builder().delete_request(request).build()
}

fn keys(sort_keys: &[u64]) -> KeysAndAttributes {
    KeysAndAttributes::builder().set_keys(Some(sort_keys.iter().copied().map(key).collect())).build().unwrap()
}

#[tokio::test]
async fn batches_write_and_read_across_tables() -> Outcome {
    let table = Table::new().await?;
    create_table(&table.client, "Others").send().await?;
    table.put(key(1)).send().await?;

    let write = table.client.batch_write_item().request_items("Others", vec![put(key(9))]);
    let written = write.request_items(TABLE, vec![delete(key(1)), put(key(2)), put(key(3))]).send().await?;
    let get = table.client.batch_get_item().request_items("Others", keys(&[9]));
    let read = get.request_items(TABLE, keys(&[1, 2, 3])).send().await?;

    let found = read.responses.unwrap();
    assert_eq!(sorted(numbers(&found[TABLE], "sk")), [2, 3]);
    assert_eq!(found["Others"], [key(9)]);
    // Clients loop until these are empty, so they must be there.
    assert_eq!(written.unprocessed_items, Some([].into()));
    assert_eq!(read.unprocessed_keys, Some([].into()));
    Ok(())
}

#[tokio::test]
async fn batch_get_leaves_out_expired_items() -> Outcome {
    let table = Table::new().await?;
    table.delay_removal();
    let writes = vec![put(row(1, item! { "ebb:ttl_ms": 10 })), put(key(2))];
    table.client.batch_write_item().request_items(TABLE, writes).send().await?;
    table.server.advance_millis(11);

    let read = table.client.batch_get_item().request_items(TABLE, keys(&[1, 2])).send().await?;

    assert_eq!(read.responses.unwrap()[TABLE], [key(2)]);
    Ok(())
}

#[tokio::test]
async fn refused_batch_writes_nothing() -> Outcome {
    let table = Table::new().await?;
    let too_many = (1..=26).map(key).map(put).collect();
    let same_key_twice = vec![put(key(1)), put(key(2)), delete(key(2))];
    let missing_sort_key = vec![put(key(1)), put(item! { "pk": "p" })];

    for writes in [too_many, same_key_twice, missing_sort_key] {
        let batch = table.client.batch_write_item().request_items(TABLE, writes);
        assert_eq!(exception(batch.send().await), "ValidationException");
    }
    assert_eq!(table.items().await?, []);
    Ok(())
}
