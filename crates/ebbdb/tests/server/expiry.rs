//! Expiry as an application sees it, and the operations that DynamoDB lacks.

use aws_sdk_dynamodb::types::{BillingMode, ScalarAttributeType};
use serde_json::json;
use tokio::task::JoinSet;

use crate::support::*;

#[tokio::test]
async fn sessions_vanish_a_millisecond_after_their_deadlines() -> Outcome {
    let server = Server::new();
    let client = server.client();
    client
        .create_table()
        .table_name("SessionData")
        .attribute_definitions(attribute("UserName", ScalarAttributeType::S))
        .attribute_definitions(attribute("SessionId", ScalarAttributeType::S))
        .set_key_schema(key_schema("UserName", "SessionId"))
        .billing_mode(BillingMode::PayPerRequest)
        .send()
        .await?;
    enable_ttl(&client, "SessionData", "ExpirationTime").await?;
    for (user, id, created, expires) in [
        ("user1", "74686572652773", 1461931200, 1461938400),
        ("user2", "6e6f7468696e67", 1461920400, 1461927600),
        ("user3", "746f2073656520", 1461922200, 1461929400),
        ("user4", "68657265212121", 1461925380, 1461932580),
        ("user5", "6e6572642e2e2e", 1461920400, 1461927600),
    ] {
        let session =
            item! { "UserName": user, "SessionId": id, "CreationTime": created, "ExpirationTime": expires };
        client.put_item().table_name("SessionData").set_item(Some(session)).send().await?;
    }
    let users_at = async |millis: u64| -> Outcome<String> {
        server.call("SetClock", &json!({ "EpochMillis": millis })).ok();
        let page = client.scan().table_name("SessionData").send().await?;
        let users = page.items().iter().map(|session| session["UserName"].as_s().unwrap().as_str());
        Ok(sorted(users.collect()).join(" "))
    };

    assert_eq!(users_at(1_461_927_600_000).await?, "user1 user2 user3 user4 user5");
    assert_eq!(users_at(1_461_927_600_001).await?, "user1 user3 user4");
    assert_eq!(users_at(1_461_938_400_000).await?, "user1");
    assert_eq!(users_at(1_461_938_400_001).await?, "");
    Ok(())
}

#[tokio::test]
async fn exactly_one_of_twenty_clients_takes_a_lock_whose_holder_has_expired() -> Outcome {
    // On disk, so that the contenders meet in one group commit.
    let directory = tempfile::tempdir()?;
    let table = Table::create_on(Server::start(serve_from(&directory).arg("--test-clock"))).await?;
    table.delay_removal();
    let winners = async || {
        let attempts = (0..20).map(|holder| {
            let lock = row(1, item! { "holder": holder, "ebb:ttl_ms": 5000 });
            let put = table.server.client().put_item().table_name(TABLE).set_item(Some(lock));
            async move { (holder, put.condition_expression("attribute_not_exists(pk)").send().await) }
        });
        let mut winners = Vec::new();
        for (holder, attempt) in JoinSet::from_iter(attempts).join_all().await {
            match attempt {
                Ok(_) => winners.push(holder),
                lost => assert_eq!(exception(lost), "ConditionalCheckFailedException"),
            }
        }
        winners
    };
    table.put(row(1, item! { "holder": 99, "ebb:ttl_ms": 5000 })).send().await?;

    for _ in 0..3 {
        table.server.advance_millis(5000);
        assert!(winners().await.is_empty(), "the lock is held until its deadline has passed");

        table.server.advance_millis(1);
        let winners = winners().await;
        assert_eq!(winners.len(), 1, "{winners:?}");
        assert_eq!(numbers(&table.items().await?, "holder"), winners);
    }
    Ok(())
}

#[tokio::test]
async fn policy_that_would_expire_items_at_once_needs_confirming() -> Outcome {
    let table = Table::new().await?;
    table.fill([1, 2].map(key)).await?;
    table.server.advance_millis(61_000);
    table.put(key(3)).send().await?;
    let shorten = |flag: &str, is_set: bool| {
        let request = json!({ "TableName": TABLE, "ExpiryPolicy": { "MaxAgeSeconds": 60 }, flag: is_set });
        table.server.call("UpdateExpiryPolicy", &request)
    };

    shorten("Confirm", false).assert_invalid("2 stored items");
    assert_eq!(shorten("DryRun", true).ok()["ItemsExpiringNow"], 2);
    assert_eq!(table.items().await?.len(), 3);

    assert_eq!(shorten("Confirm", true).ok()["ExpiryPolicy"]["MaxAgeSeconds"], 60);
    assert_eq!(table.items().await?, [key(3)]);
    Ok(())
}

#[tokio::test]
async fn item_is_explained_and_counted_from_life_to_removal() -> Outcome {
    let table = Table::new().await?;
    table.set_policy(&json!({ "MaxAgeSeconds": 60, "RemovalDelaySeconds": 10 }));
    table.put(key(1)).send().await?;
    let request = json!({ "TableName": TABLE, "Key": { "pk": { "S": "p" }, "sk": { "N": "1" } } });
    let explain = || table.server.call("ExplainItemExpiry", &request).ok();
    let status = || {
        let counts = table.describe_expiry();
        json!([explain()["State"], counts["StoredItems"], counts["RemovedItems"], counts["LagMillis"]])
    };

    assert_eq!(explain()["Rule"], "MAX_AGE");
    assert_eq!(explain()["ModifiedAtMillis"], START * 1000);
    assert_eq!(explain()["ExpiresAtMillis"], (START + 60) * 1000);
    assert_eq!(status(), json!(["LIVE", 1, 0, 0]));

    table.server.advance_millis(60_001);
    assert_eq!(status(), json!(["EXPIRED", 1, 0, 0]));

    table.server.advance_millis(10_000);
    assert_eq!(status(), json!(["ABSENT", 0, 1, 0]));
    Ok(())
}

#[tokio::test]
async fn error_policy_reaches_the_sdk_as_item_not_found() -> Outcome {
    let table = Table::new().await?;
    table.set_policy(&json!({ "ExpiredReads": "ERROR" }));
    table.put(row(1, item! { "ebb:ttl_ms": 10 })).send().await?;
    assert_eq!(table.item(1).await?, Some(key(1)));

    table.server.advance_millis(11);

    assert_eq!(exception(table.get(key(1)).send().await), "ItemNotFoundException");
    Ok(())
}

#[test]
fn only_a_test_clock_can_be_set_and_only_forward() {
    let back = json!({ "EpochMillis": START * 1000 - 1 });
    Server::new().call("SetClock", &back).assert_invalid("only moves forward");

    let on_real_clock = Server::start(serve().arg("--in-memory"));
    on_real_clock.call("SetClock", &json!({ "AdvanceMillis": 1 })).assert_invalid("--test-clock");
}
