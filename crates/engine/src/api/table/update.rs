//! UpdateTable.

use ebbdb_model::refuse;

use super::{
    AttributeDefinition, IndexDefinition, OnDemandThroughput, ProvisionedThroughput, SseSpecification,
    StreamSpecification, TableOutput, WarmThroughput,
    describe::describe,
    indexes::check_definitions,
    settings::{check_provisioned, refuse_encryption},
};
use crate::{
    Database, Error, Result,
    api::{
        BillingMode, TableClass, TableName,
        constraints::{Constraints, numbered},
        expressions::first_repeat,
    },
    catalog::Table,
    index::Index,
    layout::Id,
    write::Txn,
};

requests! {
    pub struct UpdateTable {
        pub table_name: TableName,
        pub attribute_definitions: Option<Vec<AttributeDefinition>>,
        pub global_secondary_index_updates: Option<Vec<IndexUpdate>>,
        pub stream_specification: Option<StreamSpecification>,
        pub billing_mode: Option<BillingMode>,
        pub provisioned_throughput: Option<ProvisionedThroughput>,
        pub on_demand_throughput: Option<OnDemandThroughput>,
        pub warm_throughput: Option<WarmThroughput>,
        pub table_class: Option<TableClass>,
        pub deletion_protection_enabled: Option<bool>,
        #[serde(rename = "SSESpecification")]
        pub sse_specification: Option<SseSpecification>,
    }

    /// Exactly one of the three.
    pub struct IndexUpdate {
        pub create: Option<IndexDefinition>,
        pub update: Option<IndexThroughput>,
        pub delete: Option<AboutIndex>,
    }

    pub struct IndexThroughput {
        pub index_name: String,
        pub provisioned_throughput: Option<ProvisionedThroughput>,
        pub on_demand_throughput: Option<OnDemandThroughput>,
        pub warm_throughput: Option<WarmThroughput>,
    }

    pub struct AboutIndex {
        pub index_name: String,
    }
}

impl IndexUpdate {
    fn check(&self, number: usize, constraints: &mut Constraints) -> Result<&str> {
        let path = format_args!("globalSecondaryIndexUpdates.{number}.member");
        match (&self.create, &self.update, &self.delete) {
            (Some(create), None, None) => {
                create.check(constraints, format_args!("{path}.create."), true);
                Ok(create.index_name.as_deref().unwrap_or_default())
            }
            (None, Some(update), None) => {
                constraints.name(format_args!("{path}.update.indexName"), Some(&update.index_name));
                check_provisioned(
                    constraints,
                    format_args!("{path}.update."),
                    &update.provisioned_throughput,
                );
                Ok(&update.index_name)
            }
            (None, None, Some(delete)) => {
                constraints.name(format_args!("{path}.delete.indexName"), Some(&delete.index_name));
                Ok(&delete.index_name)
            }
            _ => refuse!(parameter:
                "Exactly one of GlobalSecondaryIndexUpdate.Update, GlobalSecondaryIndexUpdate.Create and \
                 GlobalSecondaryIndexUpdate.Delete must be given"
            ),
        }
    }
}

fn global_index<'a>(table: &'a mut Table, name: &str) -> Result<&'a mut Index> {
    let index = table.indexes.iter_mut().find(|index| index.global && index.name == name);
    index.ok_or_else(|| {
        Error::NotFound(format!("Requested resource not found: Index {name} for table {}", table.name))
    })
}

impl UpdateTable {
    fn index_updates(&self) -> impl Iterator<Item = &IndexUpdate> {
        self.global_secondary_index_updates.iter().flatten()
    }

    fn check(&self) -> Result<()> {
        self.table_name.checked()?;
        let mut constraints = Constraints::default();
        constraints.choice("billingMode", &self.billing_mode).choice("tableClass", &self.table_class);
        check_definitions(&mut constraints, &self.attribute_definitions);
        check_provisioned(&mut constraints, "", &self.provisioned_throughput);
        StreamSpecification::check(&self.stream_specification, &mut constraints);
        let updates = numbered(&self.global_secondary_index_updates);
        let index_names: Vec<_> =
            updates.map(|(number, update)| update.check(number, &mut constraints)).collect::<Result<_>>()?;
        constraints.finish()?;
        if let Some(name) = first_repeat(&index_names) {
            refuse!(parameter: "Only one global secondary index update per index is allowed simultaneously. Index: {name}");
        }
        if self.provisioned_throughput.is_none() && !self.changes_more_than_throughput() {
            refuse!(
                "At least one of ProvisionedThroughput, BillingMode, UpdateStreamEnabled, GlobalSecondaryIndexUpdates \
                 or SSESpecification or ReplicaUpdates is required"
            );
        }
        refuse_encryption(&self.sse_specification)
    }

    fn changes_more_than_throughput(&self) -> bool {
        self.index_updates().next().is_some()
            || self.stream_specification.is_some()
            || self.billing_mode.is_some()
            || self.on_demand_throughput.is_some()
            || self.warm_throughput.is_some()
            || self.table_class.is_some()
            || self.deletion_protection_enabled.is_some()
            || self.sse_specification.is_some()
    }

    fn change_settings(&self, table: &mut Table) -> Result<()> {
        let settings = &mut table.settings;
        if let Some(same) = self
            .provisioned_throughput
            .as_ref()
            .filter(|&new| Some(new) == settings.throughput.provisioned.as_ref())
            && (self.index_updates().next().is_none() && self.stream_specification.is_none())
            && self.deletion_protection_enabled.is_none()
        {
            let (read, write) =
                (same.read_capacity_units.unwrap_or(0), same.write_capacity_units.unwrap_or(0));
            refuse!(
                "The provisioned throughput for the table will not change. The requested value equals the current \
                 value. Current ReadCapacityUnits provisioned for the table: {read}. Requested ReadCapacityUnits: \
                 {read}. Current WriteCapacityUnits provisioned for the table: {write}. Requested \
                 WriteCapacityUnits: {write}."
            );
        }
        settings.class = self.table_class.clone().or(settings.class.take());
        settings.deletion_protection =
            self.deletion_protection_enabled.unwrap_or(settings.deletion_protection);
        table.change_billing(
            &self.billing_mode,
            &self.provisioned_throughput,
            &self.on_demand_throughput,
            &self.warm_throughput,
        )
    }

    /// Changes the copy `table`, and returns the indexes to drop and the one to add.
    fn change_indexes(&self, table: &mut Table) -> Result<(Vec<Id>, Option<Index>)> {
        let (mut dropped, mut added) = (Vec::new(), None);
        for IndexUpdate { create, update, delete } in self.index_updates() {
            if let Some(update) = update {
                let throughput = &mut global_index(table, &update.index_name)?.throughput;
                throughput.update(
                    &update.provisioned_throughput,
                    &update.on_demand_throughput,
                    &update.warm_throughput,
                );
            }
            if let Some(delete) = delete {
                dropped.push(global_index(table, &delete.index_name)?.id);
            }
            let Some(create) = create else { continue };
            if table.index(create.index_name.as_deref().unwrap_or_default()).is_some() {
                refuse!("Attempting to create an index which already exists");
            }
            let mut index = create.index(table, &self.attribute_definitions, true)?;
            // DynamoDB keeps the type that an attribute already has, whatever the request says.
            for attribute in index.key.partition.iter_mut().chain(&mut index.key.sort) {
                attribute.kind = table
                    .key_attributes()
                    .find(|known| known.name == attribute.name)
                    .unwrap_or(attribute)
                    .kind;
            }
            if added.replace(index).is_some() {
                return Err(Error::LimitExceeded(
                    "Subscriber limit exceeded: Only 1 online index can be created or deleted simultaneously per table".into(),
                ));
            }
        }
        Ok((dropped, added))
    }

    fn apply(&self, txn: &mut Txn) -> Result<Table> {
        let mut table = (**txn.catalog.managed_table(self.table_name.as_str())?).clone();
        self.change_settings(&mut table)?;
        let (dropped, added) = self.change_indexes(&mut table)?;
        let stream = self.stream_specification.as_ref().map(|given| match given.stream_enabled {
            Some(true) => given.wanted(),
            _ => Ok(None),
        });
        // The last step that can fail, so the first that may touch more than the copy.
        match (stream.transpose()?, table.stream) {
            (Some(Some(_)), Some(_)) => {
                refuse!("Table already has an enabled stream: TableName: {}", table.name)
            }
            (Some(None), None) => refuse!("Table has no stream to disable: TableName: {}", table.name),
            (Some(Some(view_type)), None) => txn.open_stream(view_type, &mut table),
            (Some(None), Some(_)) => txn.close_stream(&mut table),
            (None, _) => {}
        }
        dropped.into_iter().for_each(|id| txn.drop_index(id, &mut table));
        added.into_iter().for_each(|index| txn.add_index(index, &mut table));
        Ok(table)
    }
}

impl Database {
    pub async fn update_table(&self, request: UpdateTable) -> Result<TableOutput> {
        request.check()?;
        let region = self.shared.options.region.clone();
        let updated = self.write(async move |txn| {
            let table = request.apply(txn)?;
            let table = txn.save_table(table);
            Ok(TableOutput { table_description: describe(&table, &txn.tally(&table), &txn.catalog, &region) })
        });
        updated.await
    }
}
