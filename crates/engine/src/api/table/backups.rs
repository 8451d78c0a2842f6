//! Point-in-time recovery, which is always off. Tools such as Terraform read it and switch it off.

use ebbdb_model::refuse;
use serde_json::{Value, json};

use super::AboutTable;
use crate::{
    Database, Error, Result,
    api::{TableName, constraints::Constraints},
};

requests! {
    pub struct UpdateContinuousBackups {
        pub table_name: TableName,
        pub point_in_time_recovery_specification: Option<RecoverySpecification>,
    }

    pub struct RecoverySpecification {
        pub point_in_time_recovery_enabled: Option<bool>,
        pub recovery_period_in_days: Option<i64>,
    }
}

impl Database {
    pub async fn describe_continuous_backups(&self, request: AboutTable) -> Result<Value> {
        let name = request.table_name.checked()?;
        self.catalog().await?.table(name).map_err(|_| Error::TableNotFound(name.into()))?;
        Ok(json!({ "ContinuousBackupsDescription": {
            "ContinuousBackupsStatus": "DISABLED",
            "PointInTimeRecoveryDescription": { "PointInTimeRecoveryStatus": "DISABLED" },
        }}))
    }

    pub async fn update_continuous_backups(&self, request: UpdateContinuousBackups) -> Result<Value> {
        const PATH: &str = "pointInTimeRecoverySpecification";
        Constraints::default().required(PATH, &request.point_in_time_recovery_specification).finish()?;
        let wanted = request.point_in_time_recovery_specification.unwrap_or_default();
        Constraints::default()
            .required(
                format_args!("{PATH}.pointInTimeRecoveryEnabled"),
                &wanted.point_in_time_recovery_enabled,
            )
            .range(format_args!("{PATH}.recoveryPeriodInDays"), wanted.recovery_period_in_days, 1..=35)
            .finish()?;
        let description =
            self.describe_continuous_backups(AboutTable { table_name: request.table_name }).await?;
        if wanted.point_in_time_recovery_enabled == Some(true) {
            refuse!("ebbdb has no point-in-time recovery, so it can only be disabled");
        }
        Ok(description)
    }
}
