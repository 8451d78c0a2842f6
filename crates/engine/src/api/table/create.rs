//! CreateTable and DeleteTable. Both take effect before they return.

use ebbdb_model::refuse;

use super::{
    AboutTable, AttributeDefinition, IndexDefinition, KeySchemaElement, OnDemandThroughput,
    ProvisionedThroughput, SseSpecification, StreamSpecification, TableDescription, TableOutput, Tag,
    WarmThroughput,
    describe::describe,
    indexes::{check_definitions, check_key_schema, defined_names, key_schema},
    settings::{check_billing, check_provisioned, refuse_encryption},
    tags,
};
use crate::{
    Database, Error, ExpiryPolicy, Result, Timestamp,
    api::{
        AttributeType, BillingMode, KeyType, TableClass, TableName,
        constraints::{Constraints, numbered},
        expressions::first_repeat,
    },
    catalog::Table,
    layout::Id,
};

requests! {
    pub struct CreateTable {
        pub table_name: TableName,
        pub attribute_definitions: Option<Vec<AttributeDefinition>>,
        pub key_schema: Option<Vec<KeySchemaElement>>,
        pub local_secondary_indexes: Option<Vec<IndexDefinition>>,
        pub global_secondary_indexes: Option<Vec<IndexDefinition>>,
        pub stream_specification: Option<StreamSpecification>,
        pub billing_mode: Option<BillingMode>,
        pub provisioned_throughput: Option<ProvisionedThroughput>,
        pub on_demand_throughput: Option<OnDemandThroughput>,
        pub warm_throughput: Option<WarmThroughput>,
        pub table_class: Option<TableClass>,
        pub deletion_protection_enabled: Option<bool>,
        pub tags: Option<Vec<Tag>>,
        #[serde(rename = "SSESpecification")]
        pub sse_specification: Option<SseSpecification>,
    }
}

impl CreateTable {
    /// The simplest table: one string as its key, billed by request.
    pub fn with_string_key(table_name: &str, key: &str) -> Self {
        let attribute_name = Some(key.to_owned());
        Self {
            table_name: table_name.into(),
            key_schema: Some(vec![KeySchemaElement {
                attribute_name: attribute_name.clone(),
                key_type: Some(KeyType::Hash),
            }]),
            attribute_definitions: Some(vec![AttributeDefinition {
                attribute_name,
                attribute_type: Some(AttributeType::S),
            }]),
            billing_mode: Some(BillingMode::PayPerRequest),
            ..Self::default()
        }
    }

    /// The two lists of indexes, with their names in DynamoDB's paths and whether they are global.
    fn index_lists(&self) -> [(&'static str, &Option<Vec<IndexDefinition>>, bool); 2] {
        [("global", &self.global_secondary_indexes, true), ("local", &self.local_secondary_indexes, false)]
    }

    fn check_constraints(&self) -> Result<()> {
        if self.table_name.is_missing() {
            refuse!("The parameter 'TableName' is required but was not present in the request");
        }
        self.table_name.checked()?;
        let mut constraints = Constraints::default();
        constraints
            .required("attributeDefinitions", &self.attribute_definitions)
            .choice("billingMode", &self.billing_mode)
            .choice("tableClass", &self.table_class);
        check_definitions(&mut constraints, &self.attribute_definitions);
        check_key_schema(&mut constraints, "", &self.key_schema, 2);
        check_provisioned(&mut constraints, "", &self.provisioned_throughput);
        StreamSpecification::check(&self.stream_specification, &mut constraints);
        for (scope, list, global) in self.index_lists() {
            for (number, index) in numbered(list) {
                index.check(
                    &mut constraints,
                    format_args!("{scope}SecondaryIndexes.{number}.member."),
                    global,
                );
            }
        }
        constraints.finish()
    }

    /// The table that this describes, with no ids given yet.
    fn table(&self, mut policy: ExpiryPolicy) -> Result<Table> {
        self.check_constraints()?;
        refuse_encryption(&self.sse_specification)?;
        let definitions = &self.attribute_definitions;
        let pay_per_request = check_billing(
            self.billing_mode.as_ref().unwrap_or(&BillingMode::Provisioned),
            &self.provisioned_throughput,
        )?;
        if self.key_schema.iter().flatten().count() > defined_names(definitions).count() {
            refuse!("Invalid KeySchema: Some index key attribute have no definition");
        }
        if let Some(name) = first_repeat(defined_names(definitions)) {
            refuse!(parameter: "Duplicate AttributeName in AttributeDefinitions: {name}");
        }
        let key = key_schema(&self.key_schema, definitions, 1)?;
        // Without a sort key a partition has one item, so a default cap has nothing to do.
        policy.max_items_per_partition.take_if(|_| key.sort.is_empty());
        let mut table = Table::new(Id::SYSTEM, self.table_name.as_str(), key, policy, Timestamp::EPOCH);
        let settings = &mut table.settings;
        (settings.pay_per_request, settings.class) = (pay_per_request, self.table_class.clone());
        settings.deletion_protection = self.deletion_protection_enabled == Some(true);
        settings.throughput.update(
            &self.provisioned_throughput,
            &self.on_demand_throughput,
            &self.warm_throughput,
        );
        tags::add(&mut settings.tags, &self.tags)?;

        for (_, list, global) in self.index_lists() {
            if list.as_ref().is_some_and(Vec::is_empty) {
                refuse!(parameter: "List of {}SecondaryIndexes is empty", if global { "Global" } else { "Local" });
            }
            for definition in list.iter().flatten() {
                table.indexes.push(definition.index(&table, definitions, global)?);
            }
        }
        if defined_names(definitions).any(|name| table.key_attributes().all(|key| key.name != name)) {
            refuse!(parameter:
                "Number of attributes in KeySchema does not exactly match number of attributes defined in AttributeDefinitions"
            );
        }
        Ok(table)
    }
}

impl Database {
    pub async fn create_table(&self, request: CreateTable) -> Result<TableOutput> {
        let draft = request.table(self.shared.options.default_expiry_policy.clone())?;
        let view_type =
            request.stream_specification.as_ref().map(StreamSpecification::wanted).transpose()?.flatten();
        let region = self.shared.options.region.clone();
        let created = self.write(async move |txn| {
            if txn.catalog.has_table(&draft.name) {
                return Err(Error::InUse(format!("Table already exists: {}", draft.name)));
            }
            let mut table =
                Table { id: txn.new_id(), created_at: txn.now.at, indexes: Vec::new(), ..draft.clone() };
            draft.indexes.iter().for_each(|index| txn.add_index(index.clone(), &mut table));
            view_type.iter().for_each(|view_type| txn.open_stream(view_type.clone(), &mut table));
            txn.renew_list(&mut table);
            let table = txn.save_table(table);
            Ok(TableOutput { table_description: describe(&table, &txn.tally(&table), &txn.catalog, &region) })
        });
        created.await
    }

    pub async fn delete_table(&self, request: AboutTable) -> Result<TableOutput> {
        request.table_name.checked()?;
        let region = self.shared.options.region.clone();
        let deleted = self.write(async move |txn| {
            let table = txn.catalog.managed_table(request.table_name.as_str())?.clone();
            if table.settings.deletion_protection {
                refuse!(
                    "Resource cannot be deleted as it is currently protected against deletion. Disable deletion \
                     protection first."
                );
            }
            let table_description = TableDescription {
                table_status: "DELETING",
                creation_date_time: None,
                attribute_definitions: None,
                key_schema: None,
                local_secondary_indexes: None,
                global_secondary_indexes: None,
                ..describe(&table, &txn.tally(&table), &txn.catalog, &region)
            };
            txn.drop_table(&table);
            Ok(TableOutput { table_description })
        });
        deleted.await
    }
}
