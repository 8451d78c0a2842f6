//! Which method of the database each `X-Amz-Target` names.

use ebbdb_engine::{Database, api::NoParameters};
use ebbdb_model::json::decode;
use serde_json::json;

use crate::{
    failure::Failure,
    json::{Serde, to_json},
};

/// Parts of the names of DynamoDB's operations that depend on the rest of AWS.
const ONLY_IN_AWS: [&str; 8] = [
    "GlobalTable",
    "Replica",
    "Kinesis",
    "ContributorInsights",
    "ResourcePolicy",
    "Export",
    "Import",
    "Bulk",
];

pub(crate) async fn call<'a>(
    database: &Database,
    target: &str,
    host: impl FnOnce() -> &'a str,
    body: &[u8],
) -> Result<Vec<u8>, Failure> {
    // Replies that hold items have writers of their own, and the rest go through serde.
    macro_rules! direct {
        ($method:ident) => {
            to_json(&Box::pin(database.$method(decode(body)?)).await?)
        };
    }
    macro_rules! serde {
        ($method:ident) => {
            to_json(&Serde(Box::pin(database.$method(decode(body)?)).await?))
        };
    }

    Ok(match target.split_once('.').unwrap_or_default() {
        ("DynamoDB_20120810", operation) => match operation {
            "GetItem" => direct!(get_item),
            "PutItem" => direct!(put_item),
            "UpdateItem" => direct!(update_item),
            "DeleteItem" => direct!(delete_item),
            "Query" => direct!(query),
            "Scan" => direct!(scan),
            "BatchGetItem" => direct!(batch_get_item),
            "BatchWriteItem" => serde!(batch_write_item),
            "TransactGetItems" => direct!(transact_get_items),
            "TransactWriteItems" => serde!(transact_write_items),
            "ExecuteStatement" => direct!(execute_statement),
            "BatchExecuteStatement" => direct!(batch_execute_statement),
            "ExecuteTransaction" => direct!(execute_transaction),

            "CreateTable" => serde!(create_table),
            "UpdateTable" => serde!(update_table),
            "DeleteTable" => serde!(delete_table),
            "DescribeTable" => serde!(describe_table),
            "ListTables" => serde!(list_tables),
            "TagResource" => serde!(tag_resource),
            "UntagResource" => serde!(untag_resource),
            "ListTagsOfResource" => serde!(list_tags_of_resource),
            "DescribeContinuousBackups" => serde!(describe_continuous_backups),
            "UpdateContinuousBackups" => serde!(update_continuous_backups),
            "DescribeLimits" => serde!(describe_limits),
            "DescribeEndpoints" => {
                let NoParameters {} = decode(body)?;
                to_json(&Serde(json!({ "Endpoints": [{ "Address": host(), "CachePeriodInMinutes": 1440 }] })))
            }

            "UpdateTimeToLive" => serde!(update_time_to_live),
            "DescribeTimeToLive" => serde!(describe_time_to_live),
            "UpdateExpiryPolicy" => serde!(update_expiry_policy),
            "DescribeExpiry" => serde!(describe_expiry),
            "ExplainItemExpiry" => serde!(explain_item_expiry),
            "SetClock" => serde!(set_clock),
            _ => return Err(unknown(operation)),
        },
        ("DynamoDBStreams_20120810", operation) => match operation {
            "GetRecords" => direct!(get_records),
            "GetShardIterator" => serde!(get_shard_iterator),
            "DescribeStream" => serde!(describe_stream),
            "ListStreams" => serde!(list_streams),
            _ => return Err(unknown(operation)),
        },
        _ => {
            let reason = "X-Amz-Target must name an operation, as in DynamoDB_20120810.ListTables";
            return Err(Failure::UnknownOperation(reason.into()));
        }
    })
}

fn unknown(operation: &str) -> Failure {
    Failure::UnknownOperation(if ONLY_IN_AWS.iter().any(|part| operation.contains(part)) {
        format!("{operation} depends on other AWS services or regions, so ebbdb does not support it")
    } else {
        format!("ebbdb does not support the operation {operation}")
    })
}
