//! Single items: their values, and what a write returns.

use aws_sdk_dynamodb::{
    operation::put_item::PutItemError::ConditionalCheckFailedException,
    primitives::Blob,
    types::{AttributeValue::*, ReturnConsumedCapacity, ReturnValue, ReturnValuesOnConditionCheckFailure},
};

use crate::support::*;

#[tokio::test]
async fn all_ten_types_come_back_as_written() -> Outcome {
    let table = Table::new().await?;
    let every_type = item! {
        "string": "潮 \"ebb\"\\\n\u{0}🌊",
        "number": N("-1234567890123456789.0123456789012345678".into()),
        "binary": B(Blob::new(Vec::from_iter(0..=255))),
        "boolean": Bool(false),
        "null": Null(true),
        "strings": Ss(vec!["a".into(), "b".into()]),
        "numbers": Ns(vec!["1.5".into(), "2".into()]),
        "binaries": Bs(vec![Blob::new([0]), Blob::new([255])]),
        "list": L(vec![value(""), value(7), L(vec![])]),
        "map": item! { "inner": item! {} },
    };
    let mut written = row(1, every_type.clone());
    written.insert("nested".into(), L(vec![M(every_type)]));

    table.put(written.clone()).send().await?;

    assert_eq!(table.item(1).await?, Some(written));
    Ok(())
}

#[tokio::test]
async fn arithmetic_is_exact_to_38_digits() -> Outcome {
    let table = Table::new().await?;
    let add = |amount: &str| table.update(key(1), "ADD n :n", item! { ":n": N(amount.into()) }).send();

    add(&"9".repeat(37)).await?;
    add("0.5").await?;

    assert_eq!(table.item(1).await?, Some(row(1, item! { "n": N("9".repeat(37) + ".5") })));
    assert_eq!(exception(add("0.01").await), "ValidationException");
    Ok(())
}

#[tokio::test]
async fn update_returns_what_each_mode_names() -> Outcome {
    let table = Table::new().await?;
    let before = row(1, item! { "kept": 1, "changed": 1, "dropped": 1 });
    let after = row(1, item! { "kept": 1, "changed": 2, "added": 2 });

    for (mode, expected) in [
        (ReturnValue::None, None),
        (ReturnValue::AllOld, Some(before.clone())),
        (ReturnValue::AllNew, Some(after)),
        (ReturnValue::UpdatedOld, Some(item! { "changed": 1, "dropped": 1 })),
        (ReturnValue::UpdatedNew, Some(item! { "changed": 2, "added": 2 })),
    ] {
        table.put(before.clone()).send().await?;
        let update = table.update(key(1), "SET changed = :n, added = :n REMOVE dropped", item! { ":n": 2 });
        assert_eq!(update.return_values(mode.clone()).send().await?.attributes, expected, "{mode}");
    }
    Ok(())
}

#[tokio::test]
async fn put_and_delete_return_the_old_item_only_when_asked() -> Outcome {
    let table = Table::new().await?;
    let version = |n| row(1, item! { "version": n });
    let put = |n, mode| table.put(version(n)).return_values(mode).send();
    let delete = |mode| table.delete(key(1)).return_values(mode).send();

    assert_eq!(put(1, ReturnValue::AllOld).await?.attributes, None);
    assert_eq!(put(2, ReturnValue::AllOld).await?.attributes, Some(version(1)));
    assert_eq!(put(3, ReturnValue::None).await?.attributes, None);
    for mode in [ReturnValue::AllNew, ReturnValue::UpdatedOld, ReturnValue::UpdatedNew] {
        assert_eq!(exception(put(4, mode.clone()).await), "ValidationException");
        assert_eq!(exception(delete(mode).await), "ValidationException");
    }
    assert_eq!(delete(ReturnValue::AllOld).await?.attributes, Some(version(3)));
    assert_eq!(delete(ReturnValue::AllOld).await?.attributes, None);
    Ok(())
}

#[tokio::test]
async fn failed_condition_changes_nothing_and_can_return_the_item() -> Outcome {
    let table = Table::new().await?;
    let first = row(1, item! { "version": 1 });
    table.put(first.clone()).send().await?;

    let second = table
        .put(row(1, item! { "version": 2 }))
        .condition_expression("attribute_not_exists(pk)")
        .return_values_on_condition_check_failure(ReturnValuesOnConditionCheckFailure::AllOld);

    match second.send().await.unwrap_err().into_service_error() {
        ConditionalCheckFailedException(failure) => assert_eq!(failure.item(), Some(&first)),
        other => panic!("{other:?}"),
    }
    assert_eq!(table.item(1).await?, Some(first));
    Ok(())
}

#[tokio::test]
async fn projection_picks_nested_paths() -> Outcome {
    let table = Table::new().await?;
    let stats = item! { "wins": 3, "ranks": L(vec![value(9), value(4)]) };
    table.put(row(1, item! { "stats": stats })).send().await?;

    let found = table.get(key(1)).projection_expression("sk, stats.ranks[1], absent").send().await?;

    assert_eq!(found.item, Some(item! { "sk": 1, "stats": item! { "ranks": L(vec![value(4)]) } }));
    Ok(())
}

#[tokio::test]
async fn consumed_capacity_follows_the_size_of_the_item() -> Outcome {
    let table = Table::new().await?;
    let put = table.put(row(1, item! { "text": &*"x".repeat(5000) }));

    let written = put.return_consumed_capacity(ReturnConsumedCapacity::Total).send().await?;
    let read = table.get(key(1)).return_consumed_capacity(ReturnConsumedCapacity::Total).send().await?;

    assert_eq!(written.consumed_capacity.unwrap().capacity_units, Some(5.0));
    assert_eq!(read.consumed_capacity.unwrap().capacity_units, Some(1.0));
    Ok(())
}
