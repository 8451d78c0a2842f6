//! Settings that are stored and reported so that clients work unchanged, but have no other effect,
//! and those that would be a false promise if they were accepted.

use std::{collections::BTreeMap, fmt::Display};

use ebbdb_model::refuse;
use serde::{Deserialize, Serialize};

use crate::{
    Result,
    api::{BillingMode, StreamViewType, TableClass, constraints::Constraints},
    catalog::Table,
};

const MAX_UNITS: i64 = 1_000_000_000_000;

settings! {
    pub struct ProvisionedThroughput {
        pub read_capacity_units: Option<i64>,
        pub write_capacity_units: Option<i64>,
    }

    pub struct OnDemandThroughput {
        pub max_read_request_units: Option<i64>,
        pub max_write_request_units: Option<i64>,
    }

    pub struct WarmThroughput {
        pub read_units_per_second: Option<i64>,
        pub write_units_per_second: Option<i64>,
    }

    pub struct StreamSpecification {
        pub stream_enabled: Option<bool>,
        pub stream_view_type: Option<StreamViewType>,
    }

    pub struct SseSpecification {
        pub enabled: Option<bool>,
        #[serde(rename = "SSEType")]
        pub sse_type: Option<String>,
        #[serde(rename = "KMSMasterKeyId")]
        pub kms_master_key_id: Option<String>,
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Settings {
    pub pay_per_request: bool,
    pub throughput: Throughput,
    pub class: Option<TableClass>,
    pub deletion_protection: bool,
    pub tags: BTreeMap<String, String>,
}

impl Settings {
    pub(in crate::api) fn billing_mode(&self) -> BillingMode {
        if self.pay_per_request { BillingMode::PayPerRequest } else { BillingMode::Provisioned }
    }
}

impl Table {
    /// Takes over what a request gives, and keeps the rest.
    pub(in crate::api) fn change_billing(
        &mut self,
        mode: &Option<BillingMode>,
        provisioned: &Option<ProvisionedThroughput>,
        on_demand: &Option<OnDemandThroughput>,
        warm: &Option<WarmThroughput>,
    ) -> Result<()> {
        let settings = &mut self.settings;
        if mode.is_some() || provisioned.is_some() {
            settings.pay_per_request =
                check_billing(mode.as_ref().unwrap_or(&settings.billing_mode()), provisioned)?;
        }
        settings.throughput.update(provisioned, on_demand, warm);
        if settings.pay_per_request {
            settings.throughput.provisioned = None;
            self.indexes.iter_mut().for_each(|index| index.throughput.provisioned = None);
        }
        Ok(())
    }
}

/// Of a table or a global index.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Throughput {
    pub provisioned: Option<ProvisionedThroughput>,
    pub on_demand: OnDemandThroughput,
    pub warm: WarmThroughput,
}

impl Throughput {
    /// Takes over what a request gives, and keeps the rest.
    pub(in crate::api) fn update(
        &mut self,
        provisioned: &Option<ProvisionedThroughput>,
        on_demand: &Option<OnDemandThroughput>,
        warm: &Option<WarmThroughput>,
    ) {
        self.provisioned = provisioned.clone().or(self.provisioned.take());
        let (on_demand, warm) = (on_demand.clone().unwrap_or_default(), warm.clone().unwrap_or_default());
        for (stored, given) in [
            (&mut self.on_demand.max_read_request_units, on_demand.max_read_request_units),
            (&mut self.on_demand.max_write_request_units, on_demand.max_write_request_units),
            (&mut self.warm.read_units_per_second, warm.read_units_per_second),
            (&mut self.warm.write_units_per_second, warm.write_units_per_second),
        ] {
            // -1 takes a setting away.
            *stored = given.or(*stored).filter(|units| *units > 0);
        }
    }
}

pub(in crate::api) fn check_provisioned(
    constraints: &mut Constraints,
    prefix: impl Display,
    given: &Option<ProvisionedThroughput>,
) {
    let Some(given) = given else { return };
    for (name, units) in [("write", given.write_capacity_units), ("read", given.read_capacity_units)] {
        let path = format_args!("{prefix}provisionedThroughput.{name}CapacityUnits");
        constraints.required(path, &units).positive(path, units);
    }
}

/// Whether the table is billed by request, given the mode that it is to have.
pub(super) fn check_billing(mode: &BillingMode, provisioned: &Option<ProvisionedThroughput>) -> Result<bool> {
    let given = provisioned.clone().unwrap_or_default();
    for (name, units) in [("Read", given.read_capacity_units), ("Write", given.write_capacity_units)] {
        if let Some(units) = units.filter(|units| *units > MAX_UNITS) {
            refuse!("Given value {units} for {name}CapacityUnits is out of bounds");
        }
    }
    match (*mode == BillingMode::PayPerRequest, provisioned) {
        (true, Some(_)) => refuse!(parameter:
            "Neither ReadCapacityUnits nor WriteCapacityUnits can be specified when BillingMode is PAY_PER_REQUEST"
        ),
        (false, None) => refuse!(parameter:
            "ReadCapacityUnits and WriteCapacityUnits must both be specified when BillingMode is PROVISIONED"
        ),
        (pay_per_request, _) => Ok(pay_per_request),
    }
}

impl StreamSpecification {
    pub(super) fn check(given: &Option<Self>, constraints: &mut Constraints) {
        if let Some(given) = given {
            constraints
                .required("streamSpecification.streamEnabled", &given.stream_enabled)
                .choice("streamSpecification.streamViewType", &given.stream_view_type);
        }
    }

    /// The view type of the stream that it asks for; `None` if it asks for there to be none.
    pub(super) fn wanted(&self) -> Result<Option<StreamViewType>> {
        match (self.stream_enabled == Some(true), &self.stream_view_type) {
            (true, None) => refuse!(parameter: "StreamViewType must be specified when StreamEnabled is true"),
            (false, Some(_)) => {
                refuse!(parameter: "Table is being created with a stream disabled, UpdateViewType should not be specified")
            }
            (_, view_type) => Ok(view_type.clone()),
        }
    }
}

pub(in crate::api) fn refuse_encryption(given: &Option<SseSpecification>) -> Result<()> {
    if given.as_ref().is_some_and(|sse| sse.enabled == Some(true) || sse.kms_master_key_id.is_some()) {
        refuse!(
            "ebbdb cannot encrypt a table with a KMS key: leave SSESpecification out, and keep the data directory \
             on an encrypted volume"
        );
    }
    Ok(())
}
