//! UpdateTimeToLive and DescribeTimeToLive.

use ebbdb_model::refuse;

use crate::{
    Database, Result,
    api::{AboutTable, TableName, constraints::Constraints},
    catalog::Table,
    expiry::{TtlAttribute, reserved},
};

requests! {
    pub struct UpdateTimeToLive {
        pub table_name: TableName,
        pub time_to_live_specification: Option<TimeToLiveSpecification>,
    }
}

settings! {
    pub struct TimeToLiveSpecification {
        pub enabled: Option<bool>,
        pub attribute_name: Option<String>,
    }
}

replies! {
    pub struct UpdateTimeToLiveOutput {
        pub time_to_live_specification: TimeToLiveSpecification,
    }

    pub struct DescribeTimeToLiveOutput {
        pub time_to_live_description: TimeToLiveDescription,
    }

    pub struct TimeToLiveDescription {
        pub time_to_live_status: &'static str,
        pub attribute_name: Option<String>,
    }
}

impl TimeToLiveDescription {
    pub(in crate::api) fn of(table: &Table) -> Self {
        let attribute_name = table.expiry.rules.attribute.as_ref().map(|attribute| attribute.name.clone());
        Self {
            time_to_live_status: if attribute_name.is_some() { "ENABLED" } else { "DISABLED" },
            attribute_name,
        }
    }
}

impl Database {
    pub async fn update_time_to_live(&self, request: UpdateTimeToLive) -> Result<UpdateTimeToLiveOutput> {
        let table_name = request.table_name.checked()?.to_owned();
        Constraints::default()
            .required("timeToLiveSpecification", &request.time_to_live_specification)
            .finish()?;
        let specification = request.time_to_live_specification.unwrap_or_default();
        Constraints::default()
            .required("timeToLiveSpecification.enabled", &specification.enabled)
            .required_text("timeToLiveSpecification.attributeName", &specification.attribute_name, 1..=255)
            .finish()?;
        let enable = specification.enabled == Some(true);
        let name = specification.attribute_name.clone().unwrap_or_default();
        reserved::check_ordinary(&name, "the TTL attribute")?;

        let undo_window = self.shared.options.ttl_undo_window;
        let changed = self.write(async move |txn| {
            let mut table = (**txn.catalog.managed_table(&table_name)?).clone();
            match &table.expiry.rules.attribute {
                Some(current) if current.name != name => {
                    refuse!(
                        "TimeToLive is active on a different AttributeName: current AttributeName is {}",
                        current.name
                    )
                }
                Some(_) if enable => refuse!("TimeToLive is already enabled"),
                None if !enable => refuse!("TimeToLive is already disabled"),
                _ => {}
            }
            let now = txn.now;
            txn.change_rules(&mut table, |rules| {
                rules.attribute =
                    enable.then(|| TtlAttribute::new(&name, rules.generation, now, undo_window));
            });
            txn.save_table(table);
            Ok(())
        });
        changed.await.map(|()| UpdateTimeToLiveOutput { time_to_live_specification: specification })
    }

    pub async fn describe_time_to_live(&self, request: AboutTable) -> Result<DescribeTimeToLiveOutput> {
        let catalog = self.catalog().await?;
        let table = catalog.managed_table(request.table_name.checked()?)?;
        Ok(DescribeTimeToLiveOutput { time_to_live_description: TimeToLiveDescription::of(table) })
    }
}
