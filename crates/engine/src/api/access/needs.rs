//! What each request needs of an access key, besides the role of its operation.
//!
//! A request is judged by the names in it, before any is looked up, so that a key learns nothing of
//! tables outside its pattern: not even whether they exist.

use std::collections::BTreeMap;

use ebbdb_model::{Value, partiql::Statement};

use crate::{
    AccessKey, Database, Error, Result, Role,
    api::{constraints::table_in_arn, streams::stream_of_iterator, *},
};

/// More than the longest statement that is run, whatever its characters.
const MAX_STATEMENT_BYTES: usize = 32 << 10;

/// A request that can say what it touches. The server dispatches no other kind.
pub trait Needs {
    /// Fails with [`Error::AccessDenied`] unless `caller` may touch it all.
    fn demand_of(&self, caller: &Caller) -> Result<()>;
}

/// Each line names request types, and then says what one of them needs.
macro_rules! needs {
    ($($($request:ty),+ => $demand:expr;)*) => {$($(
        impl Needs for $request {
            fn demand_of(&self, caller: &Caller) -> Result<()> {
                let demand: fn(&Self, &Caller) -> Result<()> = $demand;
                demand(self, caller)
            }
        }
    )+)*};
}

needs! {
    GetItem, PutItem, UpdateItem, DeleteItem, Query, Scan,
    AboutTable, CreateTable, UpdateTable, UpdateContinuousBackups,
    UpdateTimeToLive, UpdateExpiryPolicy, ExplainItemExpiry, ForecastExpiry, ResumeExpiry, CreateBackup
        => |request, caller| caller.demand_table(request.table_name.as_str());

    NoParameters, SetClock, CreateAccessKey, RevokeAccessKey => |_, caller| caller.demand_whole_database();

    BatchGetItem, BatchWriteItem => |request, caller| caller.demand_each_table(&request.request_items);
    TransactGetItems, TransactWriteItems => |request, caller| request.transact_items.demand_of(caller);
    TransactGetItem => |action, caller| action.get.demand_of(caller);
    TransactWriteItem => |TransactWriteItem { condition_check, put, delete, update }, caller| {
        condition_check.demand_of(caller)?;
        put.demand_of(caller)?;
        delete.demand_of(caller)?;
        update.demand_of(caller)
    };

    ExecuteStatement, MemberStatement
        => |request, caller| caller.demand_statement(&request.statement, &request.parameters);
    BatchExecuteStatement => |request, caller| request.statements.demand_of(caller);
    ExecuteTransaction => |request, caller| request.transact_statements.demand_of(caller);

    TagResource, UntagResource, ListTagsOfResource => |request, caller| caller.demand_arn(&request.resource_arn);
    DescribeStream, GetShardIterator => |request, caller| caller.demand_arn(&request.stream_arn);
    AboutBackup => |request, caller| caller.demand_arn(&request.backup_arn);
    RestoreTableFromBackup => |request, caller| {
        caller.demand_arn(&request.backup_arn)?;
        caller.demand_table(request.target_table_name.as_str())
    };
    GetRecords => |request, caller| caller.demand_iterator(&request.shard_iterator);

    // What these list is narrowed instead.
    ListTables => |_, _| Ok(());
    ListStreams, ListBackups => |request, caller| {
        if request.table_name.is_missing() { Ok(()) } else { caller.demand_table(request.table_name.as_str()) }
    };
}

impl<T: Needs> Needs for Option<T> {
    fn demand_of(&self, caller: &Caller) -> Result<()> {
        self.as_ref().map_or(Ok(()), |part| part.demand_of(caller))
    }
}

impl<T: Needs> Needs for Box<T> {
    fn demand_of(&self, caller: &Caller) -> Result<()> {
        T::demand_of(self, caller)
    }
}

impl<T: Needs> Needs for Vec<T> {
    fn demand_of(&self, caller: &Caller) -> Result<()> {
        self.iter().try_for_each(|part| part.demand_of(caller))
    }
}

/// The holder of a key.
pub struct Caller<'a> {
    database: &'a Database,
    key: &'a AccessKey,
}

impl Caller<'_> {
    fn demand(&self, is_met: bool, what: std::fmt::Arguments) -> Result<()> {
        let denial = || format!("The access key {} is not authorized to {what}", self.key.id);
        if is_met { Ok(()) } else { Err(Error::AccessDenied(denial())) }
    }

    fn has_pattern(&self) -> bool {
        self.key.grant.table_pattern.is_some()
    }

    pub fn demand_role(&self, role: Role) -> Result<()> {
        self.demand(self.key.grant.role >= role, format_args!("do this, which takes the role {role:?}"))
    }

    fn demand_whole_database(&self) -> Result<()> {
        self.demand(!self.has_pattern(), format_args!("do this, which takes a key without a table pattern"))
    }

    fn demand_table(&self, name: &str) -> Result<()> {
        self.demand(self.key.grant.covers(name), format_args!("access the table '{name:.255}'"))
    }

    fn demand_each_table<T>(&self, by_table: &Option<BTreeMap<String, T>>) -> Result<()> {
        let mut names = by_table.iter().flat_map(BTreeMap::keys);
        names.try_for_each(|name| self.demand_table(TableName::from(name.as_str()).as_str()))
    }

    /// The ARN of a table, or of something that belongs to one.
    fn demand_arn(&self, arn: &Option<String>) -> Result<()> {
        let path = arn.as_deref().and_then(table_in_arn).unwrap_or_default();
        self.demand_table(path.split('/').next().unwrap_or_default())
    }

    /// Anyone can write an iterator, so it is judged each time by the stream that it names.
    fn demand_iterator(&self, iterator: &Option<String>) -> Result<()> {
        let catalog = self.database.shared.published.load().catalog.clone();
        let id = iterator.as_deref().and_then(stream_of_iterator);
        let stream = id.and_then(|id| catalog.streams.get(&id));
        let is_covered =
            stream.map_or(!self.has_pattern(), |stream| self.key.grant.covers(&stream.table_name));
        self.demand(is_covered, format_args!("read the stream of this shard iterator"))
    }

    fn demand_statement(&self, text: &Option<String>, parameters: &Option<Vec<Value>>) -> Result<()> {
        if self.key.grant.role >= Role::Write && !self.has_pattern() {
            return Ok(());
        }
        let text = text.as_deref().unwrap_or_default();
        self.demand(text.len() <= MAX_STATEMENT_BYTES, format_args!("run a statement this long"))?;
        // One that does not parse will be refused for that, and touches nothing.
        let Ok(statement) = Statement::parse(text, parameters.as_deref().unwrap_or_default()) else {
            return Ok(());
        };
        self.demand_role(if statement.is_read() { Role::Read } else { Role::Write })?;
        self.demand_table(&statement.table)
    }
}

impl Database {
    pub fn caller<'a>(&'a self, key: &'a AccessKey) -> Caller<'a> {
        Caller { database: self, key }
    }
}
