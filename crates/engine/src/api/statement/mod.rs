//! ExecuteStatement, BatchExecuteStatement and ExecuteTransaction.

mod lower;
mod select;

use ebbdb_model::{Invalid, Item, Value, partiql::Statement, refuse};

use self::select::{ManyGets, ParsedSelect};
use super::{
    ConsumedCapacity, ReturnCapacity, ReturnOnFailure, TransactGetOutput,
    batch::refuse_repeats,
    capacity::{Access, Meter},
    constraints::{Constraints, numbered},
    transaction::{MAX_ACTIONS, ReadTransaction, Receipt},
};
use crate::{Database, Error, Result, write::Write};

const MAX_BATCH: usize = 25;
const MAX_STATEMENT_CHARS: usize = 8192;

requests! {
    pub struct ExecuteStatement {
        pub statement: Option<String>,
        pub parameters: Option<Vec<Value>>,
        pub consistent_read: Option<bool>,
        pub return_values_on_condition_check_failure: Option<ReturnOnFailure>,
        pub limit: Option<i64>,
        pub next_token: Option<String>,
        pub return_consumed_capacity: Option<ReturnCapacity>,
    }

    pub struct BatchExecuteStatement {
        pub statements: Option<Vec<MemberStatement>>,
        pub return_consumed_capacity: Option<ReturnCapacity>,
    }

    pub struct ExecuteTransaction {
        pub transact_statements: Option<Vec<MemberStatement>>,
        pub client_request_token: Option<String>,
        pub return_consumed_capacity: Option<ReturnCapacity>,
    }

    /// One statement of a batch or a transaction.
    pub struct MemberStatement {
        pub statement: Option<String>,
        pub parameters: Option<Vec<Value>>,
        pub consistent_read: Option<bool>,
        pub return_values_on_condition_check_failure: Option<ReturnOnFailure>,
    }
}

#[derive(Clone, Debug)]
pub struct StatementOutput {
    pub items: Vec<Item>,
    pub next_token: Option<String>,
    pub last_evaluated_key: Option<Item>,
    pub consumed_capacity: Option<ConsumedCapacity>,
}

#[derive(Clone, Debug)]
pub struct BatchStatementOutput {
    pub responses: Vec<MemberResponse>,
    pub consumed_capacity: Option<Vec<ConsumedCapacity>>,
}

#[derive(Clone, Debug)]
pub struct MemberResponse {
    /// `None` if the statement was refused before it ran.
    pub table_name: Option<String>,
    pub result: Result<Option<Item>>,
}

impl MemberResponse {
    fn refused(error: Error) -> Self {
        Self { table_name: None, result: Err(error) }
    }
}

impl MemberStatement {
    fn check(&self, prefix: impl std::fmt::Display, constraints: &mut Constraints) {
        constraints
            .required_text(format_args!("{prefix}statement"), &self.statement, 1..=MAX_STATEMENT_CHARS)
            .list(format_args!("{prefix}parameters"), &self.parameters, 1..=usize::MAX)
            .choice(
                format_args!("{prefix}returnValuesOnConditionCheckFailure"),
                &self.return_values_on_condition_check_failure,
            );
    }

    fn parse(&self) -> Result<Statement> {
        Ok(Statement::parse(
            self.statement.as_deref().unwrap_or_default(),
            self.parameters.as_deref().unwrap_or_default(),
        )?)
    }

    fn shows_item_on_failure(&self) -> bool {
        self.return_values_on_condition_check_failure == Some(ReturnOnFailure::AllOld)
    }
}

fn check_members(
    path: &str,
    members: &Option<Vec<MemberStatement>>,
    most: usize,
    constraints: &mut Constraints,
) -> Result<()> {
    constraints.required_list(path, members, 1..=most).finish()?;
    numbered(members)
        .for_each(|(number, member)| member.check(format_args!("{path}.{number}.member."), constraints));
    constraints.finish()
}

/// Whether the statements are all reads; `None` if they are a mixture.
fn are_reads<'a>(statements: impl Iterator<Item = &'a Statement>) -> Option<bool> {
    let (reads, writes): (Vec<_>, Vec<_>) = statements.partition(|statement| statement.is_read());
    (reads.is_empty() || writes.is_empty()).then_some(writes.is_empty())
}

impl Database {
    pub async fn execute_statement(&self, request: ExecuteStatement) -> Result<StatementOutput> {
        let ExecuteStatement { statement, parameters, consistent_read, limit, next_token, .. } = request;
        let (capacity, on_failure) =
            (&request.return_consumed_capacity, request.return_values_on_condition_check_failure);
        let member = MemberStatement {
            statement,
            parameters,
            consistent_read,
            return_values_on_condition_check_failure: on_failure,
        };
        let mut constraints = Constraints::default();
        member.check("", &mut constraints);
        constraints
            .positive("limit", limit)
            .text("nextToken", &next_token, 1..=32_768)
            .choice("returnConsumedCapacity", capacity)
            .finish()?;

        let statement = member.parse()?;
        if statement.is_read() {
            return self
                .read(&ParsedSelect::new(statement, consistent_read, limit, next_token, capacity)?)
                .await;
        }
        if next_token.is_some() {
            refuse!("NextToken can only be used with a SELECT statement");
        }
        let write =
            lower::standalone_write(statement, &*self.catalog().await?, member.shows_item_on_failure())?;
        let outcome =
            self.write_items(self.keys_ahead([&write]), async move |txn| write.run(txn).await).await?;
        Ok(StatementOutput {
            consumed_capacity: Meter::new(capacity).charge_write(&outcome, Access::Write).one(),
            items: outcome.returned.into_iter().collect(),
            next_token: None,
            last_evaluated_key: None,
        })
    }

    pub async fn batch_execute_statement(
        &self,
        request: BatchExecuteStatement,
    ) -> Result<BatchStatementOutput> {
        let capacity = &request.return_consumed_capacity;
        check_members(
            "statements",
            &request.statements,
            MAX_BATCH,
            Constraints::default().choice("returnConsumedCapacity", capacity),
        )?;
        let members = request.statements.unwrap_or_default();
        let statements: Vec<_> = members.iter().map(MemberStatement::parse).collect();
        let Some(are_reads) = are_reads(statements.iter().flatten()) else {
            refuse!("Read and write requests together in the same batch is not supported.");
        };
        let (catalog, pairs) = (self.catalog().await?, statements.into_iter().zip(&members));
        if are_reads {
            let gets = pairs.map(|(statement, member)| {
                Ok((
                    lower::get(statement?, &catalog, "BatchExecuteStatement")?,
                    Access::read(member.consistent_read),
                ))
            });
            return self.read(&ManyGets { gets: gets.collect(), capacity }).await;
        }
        let writes = pairs.map(|(statement, member)| {
            lower::standalone_write(statement?, &catalog, member.shows_item_on_failure())
        });
        self.run_each(writes.collect(), capacity).await
    }

    async fn run_each(
        &self,
        writes: Vec<Result<Write>>,
        capacity: &Option<ReturnCapacity>,
    ) -> Result<BatchStatementOutput> {
        refuse_repeats(writes.iter().flatten().map(|write| &write.key))?;
        let capacity = capacity.clone();
        let batch = self.write_items(self.keys_ahead(writes.iter().flatten()), async move |txn| {
            let (mut responses, mut meter) = (Vec::with_capacity(writes.len()), Meter::new(&capacity));
            for write in &writes {
                responses.push(match write {
                    Err(refusal) => MemberResponse::refused(refusal.clone()),
                    Ok(write) => MemberResponse {
                        table_name: txn
                            .catalog
                            .table_by_id(write.table_id)
                            .ok()
                            .map(|table| table.name.clone()),
                        result: write.run(txn).await.map(|outcome| {
                            meter.charge_write(&outcome, Access::Write);
                            outcome.returned
                        }),
                    },
                });
            }
            Ok(BatchStatementOutput { responses, consumed_capacity: meter.all() })
        });
        batch.await
    }

    pub async fn execute_transaction(&self, request: ExecuteTransaction) -> Result<TransactGetOutput> {
        let (capacity, token) = (&request.return_consumed_capacity, &request.client_request_token);
        let mut constraints = Constraints::default();
        constraints.text("clientRequestToken", token, 1..=36).choice("returnConsumedCapacity", capacity);
        check_members("transactStatements", &request.transact_statements, MAX_ACTIONS, &mut constraints)?;
        let members = request.transact_statements.as_deref().unwrap_or_default();
        let statements = each_in_transaction(members, MemberStatement::parse)?;
        let Some(are_reads) = are_reads(statements.iter()) else {
            refuse!(
                "ExecuteTransaction API does not support both read and write operations in the same request."
            );
        };
        let catalog = self.catalog().await?;
        if are_reads {
            let reads = each_in_transaction(statements, |statement| {
                if statement.index.is_some() {
                    refuse!("Reads on indices are not supported within transactions.");
                }
                lower::get(statement, &catalog, "ExecuteTransaction")
            })?;
            return self.read(&ReadTransaction { reads, capacity }).await;
        }
        let writes = each_in_transaction(statements.into_iter().zip(members), |(statement, member)| {
            if statement.returning.is_some() {
                refuse!("RETURNING clause is not supported in ExecuteTransaction.");
            }
            lower::write(statement, &catalog, member.shows_item_on_failure())
        })?;
        let output = self.transact(writes, Receipt::new(&catalog, token, &members)?, capacity, &None).await?;
        Ok(TransactGetOutput { responses: Vec::new(), consumed_capacity: output.consumed_capacity })
    }
}

/// Maps the members of a transaction, and says in a refusal which of them it is about.
fn each_in_transaction<T, U>(
    members: impl IntoIterator<Item = T>,
    step: impl Fn(T) -> Result<U>,
) -> Result<Vec<U>> {
    let located = members.into_iter().enumerate().map(|(position, member)| match step(member) {
        Err(Error::Invalid(reason) | Error::KeyMismatch(reason)) => {
            Err(Invalid(format!("Validation failed in TransactStatements[{position}]: {reason}")).into())
        }
        other => other,
    });
    located.collect()
}
