//! DescribeTable, ListTables and the other operations that only report on tables.

use std::collections::BTreeMap;

use super::{
    AttributeDefinition, IndexProjection, KeySchemaElement, OnDemandThroughput, StreamSpecification,
    Throughput, key_schema_elements,
};
use crate::{
    Database, Grant, Result,
    access::shows,
    api::{
        AttributeType, BillingMode, TableClass, TableName,
        constraints::{Constraints, table_arn},
        streams::stream_arn,
    },
    catalog::{Catalog, Table},
    index::Index,
    tally::Tally,
};

const MAX_LISTED: i64 = 100;

requests! {
    /// The request of an operation whose only parameter is a table.
    pub struct AboutTable {
        pub table_name: TableName,
    }

    pub struct ListTables {
        pub exclusive_start_table_name: Option<String>,
        pub limit: Option<i64>,
    }
}

replies! {
    pub struct ListTablesOutput {
        pub table_names: Vec<String>,
        pub last_evaluated_table_name: Option<String>,
    }

    pub struct DescribeTableOutput {
        pub table: TableDescription,
    }

    pub struct TableOutput {
        pub table_description: TableDescription,
    }

    pub struct TableDescription {
        pub table_name: String,
        pub table_arn: String,
        pub table_id: String,
        pub table_status: &'static str,
        /// The reply to DeleteTable has no time, attributes, key or indexes.
        pub creation_date_time: Option<f64>,
        pub attribute_definitions: Option<Vec<AttributeDefinition>>,
        pub key_schema: Option<Vec<KeySchemaElement>>,
        /// Exact, and includes expired items that are not yet removed.
        pub item_count: u64,
        pub table_size_bytes: u64,
        pub local_secondary_indexes: Option<Vec<IndexDescription>>,
        pub global_secondary_indexes: Option<Vec<IndexDescription>>,
        pub stream_specification: Option<StreamSpecification>,
        pub latest_stream_arn: Option<String>,
        pub latest_stream_label: Option<String>,
        pub billing_mode_summary: Option<BillingModeSummary>,
        pub table_class_summary: Option<TableClassSummary>,
        pub restore_summary: Option<RestoreSummary>,
        pub deletion_protection_enabled: bool,
        #[serde(flatten)]
        pub throughput: ThroughputDescription,
    }

    pub struct IndexDescription {
        pub index_name: String,
        pub index_arn: String,
        pub key_schema: Vec<KeySchemaElement>,
        pub projection: IndexProjection,
        pub item_count: u64,
        pub index_size_bytes: u64,
        pub index_status: Option<&'static str>,
        pub backfilling: Option<bool>,
        #[serde(flatten)]
        pub throughput: Option<ThroughputDescription>,
    }

    pub struct ThroughputDescription {
        pub provisioned_throughput: ProvisionedDescription,
        pub on_demand_throughput: Option<OnDemandThroughput>,
        pub warm_throughput: WarmDescription,
    }

    pub struct ProvisionedDescription {
        pub read_capacity_units: i64,
        pub write_capacity_units: i64,
        pub number_of_decreases_today: i64,
    }

    pub struct WarmDescription {
        pub read_units_per_second: i64,
        pub write_units_per_second: i64,
        pub status: &'static str,
    }

    pub struct BillingModeSummary {
        pub billing_mode: BillingMode,
        pub last_update_to_pay_per_request_date_time: f64,
    }

    pub struct RestoreSummary {
        pub source_backup_arn: Option<String>,
        pub source_table_arn: Option<String>,
        /// When the backup was taken.
        pub restore_date_time: f64,
        pub restore_in_progress: bool,
    }

    pub struct TableClassSummary {
        pub table_class: TableClass,
    }
}

fn describe_throughput(throughput: &Throughput) -> ThroughputDescription {
    let provisioned = throughput.provisioned.clone().unwrap_or_default();
    let (read, write) = (provisioned.read_capacity_units, provisioned.write_capacity_units);
    ThroughputDescription {
        provisioned_throughput: ProvisionedDescription {
            read_capacity_units: read.unwrap_or(0),
            write_capacity_units: write.unwrap_or(0),
            number_of_decreases_today: 0,
        },
        on_demand_throughput: Some(throughput.on_demand.clone())
            .filter(|limits| *limits != OnDemandThroughput::default()),
        // The last resort is what DynamoDB gives a new on-demand table.
        warm_throughput: WarmDescription {
            read_units_per_second: throughput.warm.read_units_per_second.or(read).unwrap_or(12_000),
            write_units_per_second: throughput.warm.write_units_per_second.or(write).unwrap_or(4_000),
            status: "ACTIVE",
        },
    }
}

fn describe_index(index: &Index, tally: &Tally, table_arn: &str) -> IndexDescription {
    IndexDescription {
        index_name: index.name.clone(),
        index_arn: format!("{table_arn}/index/{}", index.name),
        key_schema: key_schema_elements(&index.key),
        projection: index.projection.clone(),
        item_count: tally.index(index.id).items,
        index_size_bytes: tally.index(index.id).bytes,
        index_status: index.global.then_some(if index.backfilling { "CREATING" } else { "ACTIVE" }),
        backfilling: index.backfilling.then_some(true),
        throughput: index.global.then(|| describe_throughput(&index.throughput)),
    }
}

pub(in crate::api) fn describe(
    table: &Table,
    tally: &Tally,
    catalog: &Catalog,
    region: &str,
) -> TableDescription {
    let arn = table_arn(region, &table.name);
    let indexes = |global: bool| {
        let matching = table.indexes.iter().filter(|index| index.global == global);
        Some(matching.map(|index| describe_index(index, tally, &arn)).collect::<Vec<_>>())
            .filter(|list| !list.is_empty())
    };
    let kinds: BTreeMap<_, _> = table.key_attributes().map(|key| (&key.name, key.kind)).collect();
    let definitions = kinds.into_iter().map(|(name, kind)| AttributeDefinition {
        attribute_name: Some(name.clone()),
        attribute_type: Some(AttributeType::from(ebbdb_model::Name::from(kind.name()))),
    });
    let latest_stream = table.latest_stream.and_then(|id| catalog.streams.get(&id));
    let settings = &table.settings;
    TableDescription {
        table_name: table.name.clone(),
        table_id: format!("{:08x}-0000-4000-8000-{:012x}", table.id.0, table.created_at.millis()),
        table_status: if table.is_being_restored() { "CREATING" } else { "ACTIVE" },
        creation_date_time: Some(table.created_at.seconds()),
        attribute_definitions: Some(definitions.collect()),
        key_schema: Some(key_schema_elements(&table.key)),
        item_count: tally.stored.items,
        table_size_bytes: tally.stored.bytes,
        local_secondary_indexes: indexes(false),
        global_secondary_indexes: indexes(true),
        stream_specification: latest_stream.filter(|_| table.stream.is_some()).map(|stream| {
            StreamSpecification {
                stream_enabled: Some(true),
                stream_view_type: Some(stream.view_type.clone()),
            }
        }),
        latest_stream_arn: latest_stream.map(|stream| stream_arn(region, stream)),
        latest_stream_label: latest_stream.map(|stream| stream.label()),
        billing_mode_summary: settings.pay_per_request.then_some(BillingModeSummary {
            billing_mode: BillingMode::PayPerRequest,
            last_update_to_pay_per_request_date_time: table.created_at.seconds(),
        }),
        table_class_summary: settings.class.clone().map(|table_class| TableClassSummary { table_class }),
        restore_summary: table.restore.as_ref().map(|restore| {
            let (source_backup_arn, source_table_arn) = restore.source.clone().unzip();
            let (restore_date_time, restore_in_progress) = (restore.taken_at.seconds(), restore.in_progress);
            RestoreSummary { source_backup_arn, source_table_arn, restore_date_time, restore_in_progress }
        }),
        deletion_protection_enabled: settings.deletion_protection,
        throughput: describe_throughput(&settings.throughput),
        table_arn: arn,
    }
}

impl Database {
    pub async fn describe_table(&self, request: AboutTable) -> Result<DescribeTableOutput> {
        let view = self.view().await?;
        let table = view.catalog().described_table(request.table_name.checked()?)?;
        Ok(DescribeTableOutput {
            table: describe(table, &view.tally(table).await?, view.catalog(), &self.shared.options.region),
        })
    }

    pub async fn list_tables(&self, request: ListTables) -> Result<ListTablesOutput> {
        self.list_tables_within(request, None).await
    }

    /// As if the tables that `grant` covers were the only ones.
    pub async fn list_tables_within(
        &self,
        request: ListTables,
        grant: Option<&Grant>,
    ) -> Result<ListTablesOutput> {
        let start = request.exclusive_start_table_name.as_deref();
        Constraints::default()
            .name("exclusiveStartTableName", start)
            .range("limit", request.limit, 1..=MAX_LISTED)
            .finish()?;
        let catalog = self.catalog().await?;
        let mut names = catalog
            .tables()
            .map(|table| &table.name)
            .filter(|name| Some(name.as_str()) > start && shows(grant, name));
        let table_names: Vec<_> =
            names.by_ref().take(request.limit.unwrap_or(MAX_LISTED) as usize).cloned().collect();
        Ok(ListTablesOutput {
            last_evaluated_table_name: names.next().and(table_names.last().cloned()),
            table_names,
        })
    }
}
