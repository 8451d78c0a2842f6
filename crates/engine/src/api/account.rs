//! What a client may ask of the service as a whole.

use crate::{Database, Grant, Result, Timestamp};

requests! {
    /// The request of an operation that has no parameters.
    pub struct NoParameters {}
}

replies! {
    /// The reply of an operation that returns nothing.
    pub struct Empty {}

    pub struct ServerDescription {
        pub version: &'static str,
        pub region: String,
        /// The time by which items expire.
        pub now_millis: Timestamp,
        pub test_clock: bool,
        pub warnings: Vec<String>,
        /// What the key that asked may do.
        #[serde(flatten)]
        pub grant: Option<Grant>,
    }

    pub struct Limits {
        pub account_max_read_capacity_units: u64,
        pub account_max_write_capacity_units: u64,
        pub table_max_read_capacity_units: u64,
        pub table_max_write_capacity_units: u64,
    }
}

impl Database {
    pub fn describe_server(&self, grant: Option<&Grant>) -> ServerDescription {
        ServerDescription {
            version: env!("CARGO_PKG_VERSION"),
            region: self.shared.options.region.clone(),
            now_millis: self.published_view().now.at,
            test_clock: self.shared.clock.is_test(),
            warnings: self.warnings(),
            grant: grant.cloned(),
        }
    }

    /// DynamoDB's default quotas. ebbdb enforces none of them.
    pub async fn describe_limits(&self, _: NoParameters) -> Result<Limits> {
        Ok(Limits {
            account_max_read_capacity_units: 80_000,
            account_max_write_capacity_units: 80_000,
            table_max_read_capacity_units: 40_000,
            table_max_write_capacity_units: 40_000,
        })
    }
}
