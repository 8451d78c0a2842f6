//! RestoreTableFromBackup. The new table keeps its expiry rules, but they are held.

use ebbdb_model::refuse;

use super::{AWAITED_BYTES, backup_arn, check_room_for_transfer, finished_backup};
use crate::{
    Database, Result,
    api::{
        AboutTable, BillingMode, IndexDefinition, OnDemandThroughput, ProvisionedThroughput,
        SseSpecification, TableName, TableOutput,
        constraints::{Constraints, numbered, table_arn},
        table::{check_provisioned, refuse_encryption},
    },
    backup::{Loader, Restore, StoredFrames},
    catalog::Table,
};

requests! {
    pub struct RestoreTableFromBackup {
        pub target_table_name: TableName,
        pub backup_arn: Option<String>,
        pub billing_mode_override: Option<BillingMode>,
        /// Which of the backup's indexes to keep.
        pub global_secondary_index_override: Option<Vec<IndexDefinition>>,
        pub local_secondary_index_override: Option<Vec<IndexDefinition>>,
        pub provisioned_throughput_override: Option<ProvisionedThroughput>,
        pub on_demand_throughput_override: Option<OnDemandThroughput>,
        #[serde(rename = "SSESpecificationOverride")]
        pub sse_specification_override: Option<SseSpecification>,
    }
}

impl RestoreTableFromBackup {
    fn index_overrides(&self) -> [(&'static str, &Option<Vec<IndexDefinition>>, bool); 2] {
        [
            ("global", &self.global_secondary_index_override, true),
            ("local", &self.local_secondary_index_override, false),
        ]
    }

    fn check(&self) -> Result<()> {
        let mut constraints = Constraints::default();
        constraints
            .table_name("targetTableName", &self.target_table_name)
            .choice("billingModeOverride", &self.billing_mode_override);
        check_provisioned(&mut constraints, "", &self.provisioned_throughput_override);
        for (scope, list, global) in self.index_overrides() {
            for (number, index) in numbered(list) {
                index.check(
                    &mut constraints,
                    format_args!("{scope}SecondaryIndexOverride.{number}.member."),
                    global,
                );
            }
        }
        constraints.finish()?;
        refuse_encryption(&self.sse_specification_override)
    }

    /// As in DynamoDB, tags, deletion protection and the stream do not come along.
    fn table_like(&self, source: &Table) -> Result<Table> {
        let mut table = Table { name: self.target_table_name.as_str().into(), ..source.clone() };
        (table.settings.tags, table.settings.deletion_protection) = Default::default();
        for (_, list, global) in self.index_overrides() {
            let Some(list) = list else { continue };
            table
                .indexes
                .retain(|index| index.global != global || list.iter().any(|kept| kept.describes(index)));
            for kept in list {
                let Some(index) =
                    table.indexes.iter_mut().find(|index| index.global == global && kept.describes(index))
                else {
                    let name = kept.index_name.as_deref().unwrap_or_default();
                    refuse!(parameter: "Index {name} does not match a secondary index that existed in the source table");
                };
                index.throughput.update(
                    &kept.provisioned_throughput,
                    &kept.on_demand_throughput,
                    &kept.warm_throughput,
                );
            }
        }
        table.change_billing(
            &self.billing_mode_override,
            &self.provisioned_throughput_override,
            &self.on_demand_throughput_override,
            &None,
        )?;
        Ok(table)
    }
}

impl Database {
    pub async fn restore_table_from_backup(&self, request: RestoreTableFromBackup) -> Result<TableOutput> {
        request.check()?;
        let (view, region) = (self.view().await?, &self.shared.options.region);
        let backup = finished_backup(view.catalog(), &request.backup_arn)?.clone();
        let model = Table { created_at: view.now.at, ..request.table_like(&backup.source.table)? };
        let source = Some((backup_arn(region, &backup), table_arn(region, &backup.source.table.name)));
        let restore = Restore { source, taken_at: backup.taken_at, ..Restore::default() };
        // The snapshot keeps the frames, even if the backup is deleted meanwhile.
        let (frames, now) = (StoredFrames::new(view.snapshot().clone(), backup.id), view.now.at);
        drop(view);

        let database = self.clone();
        let (begun, loaded) = self.begin_transfer(
            async move |txn| {
                check_room_for_transfer(&txn.catalog)?;
                txn.begin_restore(&model, restore.clone())
            },
            async move |table| database.load_frames(Loader::new(table, now), frames).await,
        );
        begun.await?;
        if backup.stored.bytes < AWAITED_BYTES {
            loaded.await?;
        }
        self.catch_up().await?;
        let described = self.describe_table(AboutTable { table_name: request.target_table_name }).await?;
        Ok(TableOutput { table_description: described.table })
    }

    async fn load_frames(&self, mut loader: Loader, mut frames: StoredFrames) -> Result<()> {
        let load = async {
            while let Some(records) = frames.next_records().await? {
                loader.add(self, &records).await?;
            }
            loader.finish(self, None).await
        };
        let (loaded, table) = (load.await, loader.table);
        let Err(cause) = loaded else {
            let (name, overdue) = (&table.name, loader.items_overdue);
            tracing::warn!(
                "{name} is restored with its expiry held: {overdue} of its items expire when that is resumed"
            );
            return Ok(());
        };
        tracing::error!("cannot restore {}: {cause}", table.name);
        let dropped = self.committer.submit(async move |txn| {
            txn.abandon_transfers(&[table.id].into());
            Ok(())
        });
        dropped.await.and(Err(cause))
    }
}
