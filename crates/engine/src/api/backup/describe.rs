//! DescribeBackup and ListBackups.

use super::{backup_arn, backup_named, label, table_and_backup};
use crate::{
    Database, Grant, Result,
    access::shows,
    api::{
        BackupType, BillingMode, IndexDefinition, KeySchemaElement, OnDemandThroughput,
        ProvisionedThroughput, StreamSpecification, TableName, TimeToLiveDescription,
        constraints::Constraints, table::describe,
    },
    backup::Backup,
    catalog::Catalog,
    tally::Tally,
};

const MAX_LISTED: i64 = 100;

requests! {
    pub struct AboutBackup {
        pub backup_arn: Option<String>,
    }

    pub struct ListBackups {
        pub table_name: TableName,
        pub limit: Option<i64>,
        /// In epoch seconds, and inclusive.
        pub time_range_lower_bound: Option<f64>,
        /// In epoch seconds, and exclusive.
        pub time_range_upper_bound: Option<f64>,
        pub exclusive_start_backup_arn: Option<String>,
        pub backup_type: Option<BackupType>,
    }
}

replies! {
    pub struct BackupOutput {
        pub backup_description: BackupDescription,
    }

    pub struct BackupDescription {
        pub backup_details: BackupDetails,
        pub source_table_details: SourceTableDetails,
        pub source_table_feature_details: SourceTableFeatures,
    }

    pub struct BackupDetails {
        pub backup_arn: String,
        pub backup_name: String,
        pub backup_size_bytes: Option<u64>,
        pub backup_status: &'static str,
        pub backup_type: BackupType,
        pub backup_creation_date_time: f64,
    }

    pub struct SourceTable {
        pub table_name: String,
        pub table_id: String,
        pub table_arn: String,
    }

    pub struct SourceTableDetails {
        #[serde(flatten)]
        pub table: SourceTable,
        pub table_size_bytes: u64,
        pub item_count: u64,
        pub key_schema: Option<Vec<KeySchemaElement>>,
        pub table_creation_date_time: Option<f64>,
        pub provisioned_throughput: ProvisionedThroughput,
        pub on_demand_throughput: Option<OnDemandThroughput>,
        pub billing_mode: BillingMode,
    }

    pub struct SourceTableFeatures {
        pub local_secondary_indexes: Option<Vec<IndexDefinition>>,
        pub global_secondary_indexes: Option<Vec<IndexDefinition>>,
        pub stream_description: Option<StreamSpecification>,
        pub time_to_live_description: TimeToLiveDescription,
    }

    pub struct ListBackupsOutput {
        pub backup_summaries: Vec<BackupSummary>,
        pub last_evaluated_backup_arn: Option<String>,
    }

    pub struct BackupSummary {
        #[serde(flatten)]
        pub table: SourceTable,
        #[serde(flatten)]
        pub details: BackupDetails,
    }
}

pub(super) fn details(region: &str, backup: &Backup) -> BackupDetails {
    BackupDetails {
        backup_arn: backup_arn(region, backup),
        backup_name: backup.name.clone(),
        backup_size_bytes: backup.size_bytes,
        backup_status: if backup.size_bytes.is_some() { "AVAILABLE" } else { "CREATING" },
        backup_type: BackupType::User,
        backup_creation_date_time: backup.taken_at.seconds(),
    }
}

impl Database {
    pub(super) fn describe(&self, backup: &Backup) -> BackupOutput {
        let (region, source) = (&self.shared.options.region, &backup.source.table);
        let table = describe(source, &Tally::default(), &Catalog::default(), region);
        let provisioned = table.throughput.provisioned_throughput;
        let indexes = |global| {
            let matching = source.indexes.iter().filter(|index| index.global == global);
            Some(matching.map(IndexDefinition::of).collect::<Vec<_>>()).filter(|list| !list.is_empty())
        };
        let source_table_details = SourceTableDetails {
            table: SourceTable {
                table_name: table.table_name,
                table_id: table.table_id,
                table_arn: table.table_arn,
            },
            table_size_bytes: backup.stored.bytes,
            item_count: backup.stored.items,
            key_schema: table.key_schema,
            table_creation_date_time: table.creation_date_time,
            provisioned_throughput: ProvisionedThroughput {
                read_capacity_units: Some(provisioned.read_capacity_units),
                write_capacity_units: Some(provisioned.write_capacity_units),
            },
            on_demand_throughput: table.throughput.on_demand_throughput,
            billing_mode: source.settings.billing_mode(),
        };
        let source_table_feature_details = SourceTableFeatures {
            local_secondary_indexes: indexes(false),
            global_secondary_indexes: indexes(true),
            stream_description: backup.source.stream_view_type.clone().map(|view_type| StreamSpecification {
                stream_enabled: Some(true),
                stream_view_type: Some(view_type),
            }),
            time_to_live_description: TimeToLiveDescription::of(source),
        };
        let backup_details = details(region, backup);
        BackupOutput {
            backup_description: BackupDescription {
                backup_details,
                source_table_details,
                source_table_feature_details,
            },
        }
    }

    pub async fn describe_backup(&self, request: AboutBackup) -> Result<BackupOutput> {
        Ok(self.describe(backup_named(&*self.catalog().await?, &request.backup_arn)?))
    }

    /// Oldest first.
    pub async fn list_backups(&self, request: ListBackups) -> Result<ListBackupsOutput> {
        self.list_backups_within(request, None).await
    }

    /// As if the tables that `grant` covers were the only ones.
    pub async fn list_backups_within(
        &self,
        request: ListBackups,
        grant: Option<&Grant>,
    ) -> Result<ListBackupsOutput> {
        let table = (!request.table_name.is_missing()).then(|| request.table_name.checked()).transpose()?;
        let start = &request.exclusive_start_backup_arn;
        Constraints::default()
            .range("limit", request.limit, 1..=MAX_LISTED)
            .text("exclusiveStartBackupArn", start, 37..=1024)
            .choice("backupType", &request.backup_type)
            .finish()?;
        let start = start.as_deref().map(table_and_backup).transpose()?.map(|(_, label)| label);
        let times = request.time_range_lower_bound.unwrap_or(f64::MIN)
            ..request.time_range_upper_bound.unwrap_or(f64::MAX);
        let catalog = self.catalog().await?;
        let mut backups: Vec<_> = catalog.backups.values().collect();
        backups.retain(|backup| {
            let name = &backup.source.table.name;
            matches!(request.backup_type, None | Some(BackupType::User | BackupType::All))
                && table.is_none_or(|table| table == name)
                && shows(grant, name)
                && times.contains(&backup.taken_at.seconds())
                && Some(label(backup).as_str()) > start
        });
        backups.sort_by_key(|backup| (backup.taken_at, backup.id));
        let limit = request.limit.unwrap_or(MAX_LISTED) as usize;
        let summaries = backups.iter().take(limit).map(|backup| {
            let description = self.describe(backup).backup_description;
            BackupSummary {
                table: description.source_table_details.table,
                details: description.backup_details,
            }
        });
        Ok(ListBackupsOutput {
            backup_summaries: summaries.collect(),
            last_evaluated_backup_arn: (backups.len() > limit)
                .then(|| backup_arn(&self.shared.options.region, backups[limit - 1])),
        })
    }
}
