//! The operations: their requests, their replies and DynamoDB's validation of them.
//!
//! Names follow DynamoDB's API reference. Requests are read from its JSON with [`serde`], and a
//! parameter that they do not list is refused rather than ignored.

/// Declares requests, or parts of them. Whatever can grow in them is read within a budget.
macro_rules! requests {
    ($($definition:item)*) => {$(
        #[serde_with::apply(
            Option<Vec<_>> => #[serde(deserialize_with = "ebbdb_model::json::bounded")],
            Option<BTreeMap<_, _>> => #[serde(deserialize_with = "ebbdb_model::json::bounded")],
            Option<Box<_>> => #[serde(deserialize_with = "ebbdb_model::json::bounded")],
            Option<Names> => #[serde(deserialize_with = "ebbdb_model::json::bounded")],
            Option<Values> => #[serde(deserialize_with = "ebbdb_model::json::bounded")],
            Option<PolicyChange> => #[serde(deserialize_with = "ebbdb_model::json::bounded")],
        )]
        #[derive(Clone, Debug, Default, serde::Deserialize)]
        #[serde(rename_all = "PascalCase", default, deny_unknown_fields)]
        $definition
    )*};
}

/// Declares replies, or parts of them. A field that is `None` is left out of the JSON.
macro_rules! replies {
    ($($definition:item)*) => {$(
        #[serde_with::skip_serializing_none]
        #[derive(Clone, Debug, serde::Serialize)]
        #[serde(rename_all = "PascalCase")]
        $definition
    )*};
}

/// Declares shapes that are sent, stored and sent back.
macro_rules! settings {
    ($($definition:item)*) => {$(
        requests! {
            #[serde_with::skip_serializing_none]
            #[derive(PartialEq, Eq, serde::Serialize)]
            $definition
        }
    )*};
}

mod access;
mod account;
mod backup;
mod batch;
mod capacity;
mod choice;
mod constraints;
mod expiry;
mod expressions;
mod get;
mod legacy;
mod query;
mod statement;
mod streams;
mod table;
mod transaction;
mod write;

pub use access::*;
pub use account::*;
pub use backup::*;
pub use batch::*;
pub use capacity::{Capacity, ConsumedCapacity, ItemCollectionMetrics};
pub use choice::*;
pub use constraints::TableName;
pub use ebbdb_model::expression::{Names, Values};
pub use expiry::*;
pub use get::*;
pub use legacy::{AttributeValueUpdate, LegacyCondition};
pub use query::*;
pub use statement::*;
pub use streams::*;
pub use table::*;
pub use transaction::*;
pub use write::*;
