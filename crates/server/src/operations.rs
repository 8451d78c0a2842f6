//! Which method of the database each `X-Amz-Target` names, and the role that it takes.
//!
//! A new operation is a line here, and a line in the engine's `needs.rs` that names its tables. It
//! does not compile without both.

use std::{io, sync::Arc};

use bytes::Bytes;
use ebbdb_engine::{
    AccessKey, Database,
    Role::{self, Admin, Read, Write},
    api::{Needs, NoParameters},
};
use ebbdb_model::json::decode;
use futures::{StreamExt, TryStreamExt};
use serde::Deserialize;
use serde_json::json;

use crate::{
    body::Pieces,
    failure::Failure,
    json::{Serde, ToJson, to_json},
    limits::{Budget, Charge},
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

pub(crate) enum Answer {
    Json(Vec<u8>),
    Streamed(Pieces),
}

impl Answer {
    fn json(reply: &impl ToJson) -> Self {
        Self::Json(to_json(reply))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub database: &'a Database,
    /// `None` on a server without keys, where anything is allowed.
    pub key: Option<&'a AccessKey>,
    pub body: &'a [u8],
    pub budget: &'a Arc<Budget>,
}

impl<'a> Call<'a> {
    /// The request, if the key has `role` for all that it touches.
    fn request<R: Deserialize<'a> + Needs>(self, role: Role) -> Result<R, Failure> {
        let Some(key) = self.key else { return Ok(decode(self.body)?) };
        let caller = self.database.caller(key);
        caller.demand_role(role)?;
        let request: R = decode(self.body)?;
        request.demand_of(&caller)?;
        Ok(request)
    }

    fn answer(self, target: &str, reply: &impl ToJson) -> Result<Answer, Failure> {
        // Writing it is most of the work, which would be wasted if there is no room to send it.
        if only_reads(target) {
            Charge::default().cover(self.budget, reply.size_hint())?;
        }
        Ok(Answer::json(reply))
    }
}

pub(crate) async fn dispatch<'a>(
    call: Call<'_>,
    target: &str,
    host: impl FnOnce() -> &'a str,
) -> Result<Answer, Failure> {
    let (database, grant) = (call.database, call.key.map(|key| &key.grant));
    // Replies that hold items have writers of their own, and the rest go through serde.
    macro_rules! direct {
        ($role:ident, $method:ident) => {
            call.answer(target, &Box::pin(database.$method(call.request($role)?)).await?)?
        };
    }
    macro_rules! serde {
        ($role:ident, $method:ident $(, $more:expr)*) => {
            Answer::json(&Serde(Box::pin(database.$method(call.request($role)? $(, $more)*)).await?))
        };
    }

    Ok(match target.split_once('.').unwrap_or_default() {
        ("DynamoDB_20120810", operation) => match operation {
            "GetItem" => direct!(Read, get_item),
            "PutItem" => direct!(Write, put_item),
            "UpdateItem" => direct!(Write, update_item),
            "DeleteItem" => direct!(Write, delete_item),
            "Query" => direct!(Read, query),
            "Scan" => direct!(Read, scan),
            "BatchGetItem" => direct!(Read, batch_get_item),
            "BatchWriteItem" => serde!(Write, batch_write_item),
            "TransactGetItems" => direct!(Read, transact_get_items),
            "TransactWriteItems" => serde!(Write, transact_write_items),
            // A statement that is no SELECT demands more.
            "ExecuteStatement" => direct!(Read, execute_statement),
            "BatchExecuteStatement" => direct!(Read, batch_execute_statement),
            "ExecuteTransaction" => direct!(Read, execute_transaction),

            "CreateTable" => serde!(Admin, create_table),
            "UpdateTable" => serde!(Admin, update_table),
            "DeleteTable" => serde!(Admin, delete_table),
            "DescribeTable" => serde!(Read, describe_table),
            "ListTables" => serde!(Read, list_tables_within, grant),
            "TagResource" => serde!(Admin, tag_resource),
            "UntagResource" => serde!(Admin, untag_resource),
            "ListTagsOfResource" => serde!(Read, list_tags_of_resource),
            "DescribeContinuousBackups" => serde!(Read, describe_continuous_backups),
            "UpdateContinuousBackups" => serde!(Admin, update_continuous_backups),

            "CreateBackup" => serde!(Admin, create_backup),
            "DeleteBackup" => serde!(Admin, delete_backup),
            "RestoreTableFromBackup" => serde!(Admin, restore_table_from_backup),
            "DescribeBackup" => serde!(Read, describe_backup),
            "ListBackups" => serde!(Read, list_backups_within, grant),
            "DownloadBackup" => {
                let NoParameters {} = call.request(Admin)?;
                let pieces = Box::pin(database.backup()).await?.map_ok(Bytes::from);
                let pieces = pieces.inspect_err(|cause| tracing::error!("a backup failed: {cause}"));
                Answer::Streamed(pieces.map_err(io::Error::other).boxed())
            }
            "CheckDatabase" => serde!(Admin, check),
            "Erase" => serde!(Admin, erase),

            // These say nothing of any table, so every key may ask.
            "DescribeServer" => {
                let NoParameters {} = decode(call.body)?;
                Answer::json(&Serde(database.describe_server(grant)))
            }
            "DescribeLimits" => Answer::json(&Serde(database.describe_limits(decode(call.body)?).await?)),
            "DescribeEndpoints" => {
                let NoParameters {} = decode(call.body)?;
                let endpoint = json!({ "Address": host(), "CachePeriodInMinutes": 1440 });
                Answer::json(&Serde(json!({ "Endpoints": [endpoint] })))
            }

            "UpdateTimeToLive" => serde!(Admin, update_time_to_live),
            "DescribeTimeToLive" => serde!(Read, describe_time_to_live),
            "UpdateExpiryPolicy" => serde!(Admin, update_expiry_policy),
            "DescribeExpiry" => serde!(Read, describe_expiry),
            "ExplainItemExpiry" => serde!(Read, explain_item_expiry),
            "ForecastExpiry" => serde!(Read, forecast_expiry),
            "ResumeExpiry" => serde!(Admin, resume_expiry),
            "AcceptClock" => serde!(Admin, accept_clock),
            "SetClock" => serde!(Admin, set_clock),

            "CreateAccessKey" => serde!(Admin, create_access_key),
            "ListAccessKeys" => serde!(Admin, list_access_keys),
            "RevokeAccessKey" => serde!(Admin, revoke_access_key),
            _ => return Err(unknown(operation)),
        },
        ("DynamoDBStreams_20120810", operation) => match operation {
            "GetRecords" => direct!(Read, get_records),
            "GetShardIterator" => serde!(Read, get_shard_iterator),
            "DescribeStream" => serde!(Read, describe_stream),
            "ListStreams" => serde!(Read, list_streams_within, grant),
            _ => return Err(unknown(operation)),
        },
        _ => {
            let reason = "X-Amz-Target must name an operation, as in DynamoDB_20120810.ListTables";
            return Err(Failure::UnknownOperation(reason.into()));
        }
    })
}

/// Whether this is one of the reads with large replies, which can be dropped and asked for again.
pub(crate) fn only_reads(target: &str) -> bool {
    let operation = target.rsplit('.').next().unwrap_or_default();
    matches!(operation, "GetItem" | "Query" | "Scan" | "BatchGetItem" | "TransactGetItems" | "GetRecords")
}

fn unknown(operation: &str) -> Failure {
    Failure::UnknownOperation(if ONLY_IN_AWS.iter().any(|part| operation.contains(part)) {
        format!("{operation} depends on other AWS services or regions, so ebbdb does not support it")
    } else {
        format!("ebbdb does not support the operation {operation}")
    })
}
