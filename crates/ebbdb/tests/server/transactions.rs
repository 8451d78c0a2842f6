//! TransactWriteItems and TransactGetItems.

use aws_sdk_dynamodb::{
    operation::transact_write_items::{
        TransactWriteItemsError::TransactionCanceledException, builders::TransactWriteItemsFluentBuilder,
    },
    types::{
        ConditionCheck, Get, ReturnValuesOnConditionCheckFailure, TransactGetItem, TransactWriteItem, Update,
    },
};

use crate::support::*;

fn purse(sk: u64, gold: u64) -> Item {
    row(sk, item! { "gold": gold })
}

/// Moves gold from purse 1 to purse 2, if there is enough.
fn transfer(table: &Table, amount: u64) -> TransactWriteItemsFluentBuilder {
    let update = |sk, expression| {
        Update::builder()
            .table_name(TABLE)
            .set_key(Some(key(sk)))
            .update_expression(expression)
            .expression_attribute_values(":amount", value(amount))
    };
    let credit = update(2, "ADD gold :amount");
    let debit = update(1, "SET gold = gold - :amount")
        .condition_expression("gold >= :amount")
        .return_values_on_condition_check_failure(ReturnValuesOnConditionCheckFailure::AllOld);
    let actions =
        [credit, debit].map(|update| TransactWriteItem::builder().update(update.build().unwrap()).build());
    table.client.transact_write_items().set_transact_items(Some(actions.into()))
}

async fn read_together(table: &Table, sort_keys: &[u64]) -> Outcome<Vec<Option<Item>>> {
    let mut request = table.client.transact_get_items();
    for sk in sort_keys {
        let get = Get::builder().table_name(TABLE).set_key(Some(key(*sk))).build()?;
        request = request.transact_items(TransactGetItem::builder().get(get).build());
    }
    Ok(request.send().await?.responses().iter().map(|response| response.item.clone()).collect())
}

#[tokio::test]
async fn transaction_applies_every_action_and_reads_back_in_the_order_asked() -> Outcome {
    let table = Table::new().await?;
    table.put(purse(1, 10)).send().await?;

    transfer(&table, 3).send().await?;

    assert_eq!(read_together(&table, &[2, 9, 1]).await?, [Some(purse(2, 3)), None, Some(purse(1, 7))]);
    Ok(())
}

#[tokio::test]
async fn canceled_transaction_changes_nothing_and_gives_a_reason_for_each_action() -> Outcome {
    let table = Table::new().await?;
    table.put(purse(1, 10)).send().await?;

    let error = transfer(&table, 11).send().await.unwrap_err().into_service_error();

    let TransactionCanceledException(canceled) = error else { panic!("{error:?}") };
    let reasons: Vec<_> =
        canceled.cancellation_reasons().iter().map(|why| (why.code(), why.item())).collect();
    assert_eq!(reasons, [(Some("None"), None), (Some("ConditionalCheckFailed"), Some(&purse(1, 10)))]);
    assert_eq!(table.items().await?, [purse(1, 10)]);
    Ok(())
}

#[tokio::test]
async fn token_makes_a_retry_harmless_and_cannot_be_reused() -> Outcome {
    let table = Table::new().await?;
    table.put(purse(1, 10)).send().await?;
    let pay = |amount| transfer(&table, amount).client_request_token("once").send();

    pay(3).await?;
    pay(3).await?;

    assert_eq!(exception(pay(4).await), "IdempotentParameterMismatchException");
    assert_eq!(table.items().await?, [purse(1, 7), purse(2, 3)]);
    Ok(())
}

#[tokio::test]
async fn expired_item_is_absent_in_a_transaction() -> Outcome {
    let table = Table::new().await?;
    table.delay_removal();
    table.put(row(1, item! { "ebb:ttl_ms": 10 })).send().await?;
    let exists = ConditionCheck::builder().table_name(TABLE).set_key(Some(key(1)));
    let exists = exists.condition_expression("attribute_exists(pk)").build()?;
    let action = TransactWriteItem::builder().condition_check(exists).build();
    let check = || table.client.transact_write_items().transact_items(action.clone()).send();
    check().await?;

    table.server.advance_millis(11);

    assert_eq!(exception(check().await), "TransactionCanceledException");
    assert_eq!(read_together(&table, &[1]).await?, [None]);
    Ok(())
}
