//! PartiQL statements: alone, in batches and in transactions.

use aws_sdk_dynamodb::{
    operation::execute_statement::builders::ExecuteStatementFluentBuilder,
    types::{BatchStatementErrorCodeEnum, BatchStatementRequest, ParameterizedStatement},
};

use crate::support::*;

fn execute(table: &Table, statement: &str) -> ExecuteStatementFluentBuilder {
    table.client.execute_statement().statement(statement)
}

fn insert(sk: u64) -> String {
    format!("INSERT INTO Things VALUE {{'pk': 'p', 'sk': {sk}}}")
}

#[tokio::test]
async fn statements_insert_update_select_and_delete() -> Outcome {
    let table = Table::new().await?;

    execute(&table, &insert(1)).send().await?;
    assert_eq!(exception(execute(&table, &insert(1)).send().await), "DuplicateItemException");

    let update = execute(&table, "UPDATE Things SET gold = ? WHERE pk = 'p' AND sk = 1 RETURNING ALL NEW *");
    assert_eq!(update.parameters(value(5)).send().await?.items(), [row(1, item! { "gold": 5 })]);

    let select = execute(&table, r#"SELECT gold FROM "Things" WHERE pk = ? AND gold > 4"#);
    assert_eq!(select.parameters(value("p")).send().await?.items(), [item! { "gold": 5 }]);

    execute(&table, "DELETE FROM Things WHERE pk = 'p' AND sk = 1").send().await?;
    assert_eq!(table.items().await?, []);
    Ok(())
}

#[tokio::test]
async fn select_resumes_from_its_token() -> Outcome {
    let table = Table::new().await?;
    table.fill((1..=3).map(key)).await?;
    let select = || execute(&table, "SELECT * FROM Things WHERE pk = 'p' ORDER BY sk DESC").limit(2);

    let first = select().send().await?;
    let second = select().set_next_token(first.next_token.clone()).send().await?;

    assert_eq!(first.items(), [key(3), key(2)]);
    assert_eq!((second.items, second.next_token), (Some(vec![key(1)]), None));
    Ok(())
}

#[tokio::test]
async fn statements_set_and_read_an_items_own_ttl() -> Outcome {
    let table = Table::new().await?;
    table.delay_removal();
    execute(&table, "INSERT INTO Things VALUE {'pk': 'p', 'sk': 1, 'ebb:ttl_ms': 100}").send().await?;
    let time_left = || execute(&table, r#"SELECT "ebb:ttl_ms" FROM Things"#).send();

    table.server.advance_millis(60);
    assert_eq!(time_left().await?.items(), [item! { "ebb:ttl_ms": 40 }]);

    table.server.advance_millis(41);
    assert_eq!(time_left().await?.items(), []);
    Ok(())
}

#[tokio::test]
async fn batch_reports_a_failed_statement_and_runs_the_others() -> Outcome {
    let table = Table::new().await?;
    table.put(key(1)).send().await?;
    let inserts = [1, 2].map(|sk| BatchStatementRequest::builder().statement(insert(sk)).build().unwrap());

    let batch = table.client.batch_execute_statement().set_statements(Some(inserts.into())).send().await?;

    let codes: Vec<_> = batch.responses().iter().map(|response| response.error()?.code()).collect();
    assert_eq!(codes, [Some(&BatchStatementErrorCodeEnum::DuplicateItem), None]);
    assert_eq!(table.items().await?, [key(1), key(2)]);
    Ok(())
}

#[tokio::test]
async fn transaction_runs_all_of_its_statements_or_none() -> Outcome {
    let table = Table::new().await?;
    let insert_both = |pair: [u64; 2]| {
        let inserts = pair.map(|sk| ParameterizedStatement::builder().statement(insert(sk)).build().unwrap());
        table.client.execute_transaction().set_transact_statements(Some(inserts.into())).send()
    };

    insert_both([1, 2]).await?;

    assert_eq!(exception(insert_both([3, 2]).await), "TransactionCanceledException");
    assert_eq!(table.items().await?, [key(1), key(2)]);
    Ok(())
}
