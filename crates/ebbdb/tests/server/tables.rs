//! Making, listing and deleting tables.

use aws_sdk_dynamodb::types::{TableStatus, Tag, TimeToLiveStatus};

use crate::support::*;

#[tokio::test]
async fn table_is_described_as_it_was_made() -> Outcome {
    let tag = Tag::builder().key("team").value("games").build()?;
    let table = Table::with(|request| request.tags(tag.clone())).await?;
    enable_ttl(&table.client, TABLE, "expires").await?;

    let described = table.describe().await?;
    let tags = table.client.list_tags_of_resource().set_resource_arn(described.table_arn).send().await?;
    let ttl = table.client.describe_time_to_live().table_name(TABLE).send().await?;
    let ttl = ttl.time_to_live_description.unwrap();

    assert_eq!(described.table_status, Some(TableStatus::Active));
    assert_eq!(described.key_schema, key_schema("pk", "sk"));
    assert_eq!(tags.tags(), [tag]);
    assert_eq!(ttl.time_to_live_status, Some(TimeToLiveStatus::Enabled));
    assert_eq!(ttl.attribute_name(), Some("expires"));
    Ok(())
}

#[tokio::test]
async fn tables_are_listed_by_name_across_pages() -> Outcome {
    let server = Server::new();
    let client = server.client();
    for name in ["ccc", "aaa", "bbb"] {
        create_table(&client, name).send().await?;
    }

    let pages = client.list_tables().limit(2).into_paginator().send().try_collect().await?;

    let names: Vec<_> = pages.iter().map(|page| page.table_names().join(" ")).collect();
    assert_eq!(names, ["aaa bbb", "ccc"]);
    Ok(())
}

#[tokio::test]
async fn name_is_taken_until_its_table_is_deleted_and_then_starts_empty() -> Outcome {
    let table = Table::new().await?;
    table.put(key(1)).send().await?;
    assert_eq!(exception(create_table(&table.client, TABLE).send().await), "ResourceInUseException");

    table.client.delete_table().table_name(TABLE).send().await?;
    assert_eq!(exception(table.get(key(1)).send().await), "ResourceNotFoundException");

    create_table(&table.client, TABLE).send().await?;
    assert_eq!(table.items().await?, []);
    Ok(())
}
