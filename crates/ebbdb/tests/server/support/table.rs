//! The table that most tests use, and SDK requests that already name it.

use aws_sdk_dynamodb::{
    Client,
    operation::{
        create_table::builders::CreateTableFluentBuilder, delete_item::builders::DeleteItemFluentBuilder,
        get_item::builders::GetItemFluentBuilder, put_item::builders::PutItemFluentBuilder,
        query::builders::QueryFluentBuilder, scan::builders::ScanFluentBuilder,
        update_item::builders::UpdateItemFluentBuilder,
    },
    types::{
        AttributeDefinition, BillingMode, KeySchemaElement, KeyType, ScalarAttributeType, TableDescription,
        TimeToLiveSpecification,
    },
};
use serde_json::{Value, json};

use super::{Item, Outcome, Server, item, value};

/// Its partition key is the string `pk`, and its sort key the number `sk`.
pub const TABLE: &str = "Things";

/// Tests that need only one partition use `p`.
pub fn key(sk: u64) -> Item {
    item! { "pk": "p", "sk": sk }
}

/// The item at `key(sk)` with these other attributes.
pub fn row(sk: u64, attributes: Item) -> Item {
    key(sk).into_iter().chain(attributes).collect()
}

pub fn attribute(name: &str, kind: ScalarAttributeType) -> AttributeDefinition {
    AttributeDefinition::builder().attribute_name(name).attribute_type(kind).build().unwrap()
}

pub fn key_schema(partition: &str, sort: &str) -> Option<Vec<KeySchemaElement>> {
    let element = |name, role| KeySchemaElement::builder().attribute_name(name).key_type(role).build().ok();
    Some(vec![element(partition, KeyType::Hash)?, element(sort, KeyType::Range)?])
}

pub fn create_table(client: &Client, name: &str) -> CreateTableFluentBuilder {
    client
        .create_table()
        .table_name(name)
        .attribute_definitions(attribute("pk", ScalarAttributeType::S))
        .attribute_definitions(attribute("sk", ScalarAttributeType::N))
        .set_key_schema(key_schema("pk", "sk"))
        .billing_mode(BillingMode::PayPerRequest)
}

pub async fn enable_ttl(client: &Client, table: &str, attribute: &str) -> Outcome {
    let ttl = TimeToLiveSpecification::builder().enabled(true).attribute_name(attribute).build()?;
    client.update_time_to_live().table_name(table).time_to_live_specification(ttl).send().await?;
    Ok(())
}

/// [`TABLE`] and the server that holds it.
pub struct Table {
    pub client: Client,
    pub server: Server,
}

impl Table {
    pub async fn new() -> Outcome<Self> {
        Self::create_on(Server::new()).await
    }

    pub async fn create_on(server: Server) -> Outcome<Self> {
        let table = Self::found_on(server);
        create_table(&table.client, TABLE).send().await?;
        Ok(table)
    }

    /// A new table with more settings than its key.
    pub async fn with(
        settings: impl FnOnce(CreateTableFluentBuilder) -> CreateTableFluentBuilder,
    ) -> Outcome<Self> {
        let table = Self::found_on(Server::new());
        settings(create_table(&table.client, TABLE)).send().await?;
        Ok(table)
    }

    pub fn found_on(server: Server) -> Self {
        Self { client: server.client(), server }
    }

    pub fn put(&self, item: Item) -> PutItemFluentBuilder {
        self.client.put_item().table_name(TABLE).set_item(Some(item))
    }

    pub fn get(&self, key: Item) -> GetItemFluentBuilder {
        self.client.get_item().table_name(TABLE).set_key(Some(key))
    }

    pub fn update(&self, key: Item, expression: &str, values: Item) -> UpdateItemFluentBuilder {
        let update = self.client.update_item().table_name(TABLE).set_key(Some(key));
        update.update_expression(expression).set_expression_attribute_values(Some(values))
    }

    pub fn delete(&self, key: Item) -> DeleteItemFluentBuilder {
        self.client.delete_item().table_name(TABLE).set_key(Some(key))
    }

    /// The partition whose key attribute `name` holds `partition`.
    pub fn query(&self, name: &str, partition: &str) -> QueryFluentBuilder {
        let query = self.client.query().table_name(TABLE).key_condition_expression(format!("{name} = :key"));
        query.expression_attribute_values(":key", value(partition))
    }

    pub fn scan(&self) -> ScanFluentBuilder {
        self.client.scan().table_name(TABLE)
    }

    pub async fn fill(&self, items: impl IntoIterator<Item = Item>) -> Outcome {
        for item in items {
            self.put(item).send().await?;
        }
        Ok(())
    }

    pub async fn item(&self, sk: u64) -> Outcome<Option<Item>> {
        Ok(self.get(key(sk)).send().await?.item)
    }

    pub async fn items(&self) -> Outcome<Vec<Item>> {
        Ok(self.scan().into_paginator().items().send().try_collect().await?)
    }

    pub async fn describe(&self) -> Outcome<TableDescription> {
        Ok(self.client.describe_table().table_name(TABLE).send().await?.table.unwrap())
    }

    pub fn describe_expiry(&self) -> Value {
        self.server.call("DescribeExpiry", &json!({ "TableName": TABLE })).ok()
    }

    pub fn set_policy(&self, policy: &Value) {
        self.server.call("UpdateExpiryPolicy", &json!({ "TableName": TABLE, "ExpiryPolicy": policy })).ok();
    }

    /// Leaves expired items stored, so that a test sees them hidden rather than merely gone.
    pub fn delay_removal(&self) {
        self.set_policy(&json!({ "RemovalDelaySeconds": 86_400 }));
    }
}
