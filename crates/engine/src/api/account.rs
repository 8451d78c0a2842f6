//! What a client may ask of the service as a whole.

use crate::{Database, Result};

requests! {
    /// The request of an operation that has no parameters.
    pub struct NoParameters {}
}

replies! {
    /// The reply of an operation that returns nothing.
    pub struct Empty {}

    pub struct Limits {
        pub account_max_read_capacity_units: u64,
        pub account_max_write_capacity_units: u64,
        pub table_max_read_capacity_units: u64,
        pub table_max_write_capacity_units: u64,
    }
}

impl Database {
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
