//! Local and global secondary indexes.

use aws_sdk_dynamodb::types::{
    CreateGlobalSecondaryIndexAction, DeleteGlobalSecondaryIndexAction, GlobalSecondaryIndex,
    GlobalSecondaryIndexUpdate, IndexStatus, LocalSecondaryIndex, Projection, ProjectionType,
    ScalarAttributeType,
};

use crate::support::*;

fn projection(kind: ProjectionType) -> Projection {
    Projection::builder().projection_type(kind).build()
}

/// The global `ByGuild` holds only keys, and the local `ByScore` whole items.
async fn indexed_table() -> Outcome<Table> {
    let global = GlobalSecondaryIndex::builder()
        .index_name("ByGuild")
        .set_key_schema(key_schema("guild", "score"))
        .projection(projection(ProjectionType::KeysOnly))
        .build()?;
    let local = LocalSecondaryIndex::builder()
        .index_name("ByScore")
        .set_key_schema(key_schema("pk", "score"))
        .projection(projection(ProjectionType::All))
        .build()?;
    Table::with(|request| {
        request
            .attribute_definitions(attribute("guild", ScalarAttributeType::S))
            .attribute_definitions(attribute("score", ScalarAttributeType::N))
            .global_secondary_indexes(global)
            .local_secondary_indexes(local)
    })
    .await
}

/// Reads one item a page, so that every test also resumes from an index key.
async fn read_index(table: &Table, index: &str, name: &str, partition: &str) -> Outcome<Vec<Item>> {
    let query = table.query(name, partition).index_name(index).limit(1);
    Ok(query.into_paginator().items().send().try_collect().await?)
}

async fn by_guild(table: &Table, guild: &str) -> Outcome<Vec<Item>> {
    read_index(table, "ByGuild", "guild", guild).await
}

async fn by_score(table: &Table) -> Outcome<Vec<Item>> {
    read_index(table, "ByScore", "pk", "p").await
}

#[tokio::test]
async fn indexes_are_ordered_sparse_and_projected() -> Outcome {
    let table = indexed_table().await?;
    let member = row(1, item! { "guild": "red", "score": 30, "motto": "onward" });
    let loner = row(2, item! { "score": 4 });
    table.fill([member.clone(), loner.clone(), key(3)]).await?;

    assert_eq!(by_guild(&table, "red").await?, [row(1, item! { "guild": "red", "score": 30 })]);
    assert_eq!(by_score(&table).await?, [loner, member]);
    Ok(())
}

#[tokio::test]
async fn entries_follow_updates_and_deletes() -> Outcome {
    let table = indexed_table().await?;
    table.fill((1..=3).map(|sk| row(sk, item! { "guild": "red", "score": sk }))).await?;

    table.update(key(1), "SET guild = :guild", item! { ":guild": "blue" }).send().await?;
    table.delete(key(2)).send().await?;

    assert_eq!(numbers(&by_guild(&table, "blue").await?, "sk"), [1]);
    assert_eq!(numbers(&by_guild(&table, "red").await?, "sk"), [3]);
    Ok(())
}

#[tokio::test]
async fn item_leaves_every_index_at_its_deadline() -> Outcome {
    let table = indexed_table().await?;
    table.delay_removal();
    table.put(row(1, item! { "guild": "red", "score": 1, "ebb:ttl_ms": 10 })).send().await?;

    table.server.advance_millis(10);
    assert_eq!((by_guild(&table, "red").await?.len(), by_score(&table).await?.len()), (1, 1));

    table.server.advance_millis(1);
    assert_eq!((by_guild(&table, "red").await?.len(), by_score(&table).await?.len()), (0, 0));
    Ok(())
}

#[tokio::test]
async fn global_index_is_added_to_a_live_table_and_dropped_again() -> Outcome {
    let table = Table::new().await?;
    table.fill([row(1, item! { "guild": "red" }), row(2, item! { "guild": 7 }), key(3)]).await?;
    let update_table = || table.client.update_table().table_name(TABLE);

    let create = CreateGlobalSecondaryIndexAction::builder()
        .index_name("ByGuild")
        .set_key_schema(key_schema("guild", "sk"))
        .projection(projection(ProjectionType::All))
        .build()?;
    update_table()
        .attribute_definitions(attribute("guild", ScalarAttributeType::S))
        .attribute_definitions(attribute("sk", ScalarAttributeType::N))
        .global_secondary_index_updates(GlobalSecondaryIndexUpdate::builder().create(create).build())
        .send()
        .await?;
    // SetClock returns when background work is done, the backfill included.
    table.server.advance_millis(0);
    assert_eq!(table.describe().await?.global_secondary_indexes()[0].index_status, Some(IndexStatus::Active));
    assert_eq!(numbers(table.scan().index_name("ByGuild").send().await?.items(), "sk"), [1]);

    let delete = DeleteGlobalSecondaryIndexAction::builder().index_name("ByGuild").build()?;
    let change = GlobalSecondaryIndexUpdate::builder().delete(delete).build();
    update_table().global_secondary_index_updates(change).send().await?;
    assert_eq!(exception(table.scan().index_name("ByGuild").send().await), "ValidationException");
    Ok(())
}
