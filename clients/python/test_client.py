"""boto3's low-level clients: waiters, paginators, exceptions and streams."""

from datetime import datetime

import pytest
from mypy_boto3_dynamodb import DynamoDBClient
from mypy_boto3_dynamodb.service_resource import Table

from conftest import SESSION, START, Server


def test_waiters_need_only_one_look(client: DynamoDBClient, table: Table) -> None:
    client.get_waiter("table_exists").wait(TableName=table.name, WaiterConfig={"MaxAttempts": 1})
    assert isinstance(table.creation_date_time, datetime)

    client.delete_table(TableName=table.name)

    client.get_waiter("table_not_exists").wait(TableName=table.name, WaiterConfig={"MaxAttempts": 1})
    assert client.list_tables()["TableNames"] == []


def test_paginators_walk_every_page(client: DynamoDBClient, table: Table) -> None:
    for sk in range(7):
        table.put_item(Item={"pk": "p", "sk": sk})

    scan = client.get_paginator("scan").paginate(TableName=table.name, PaginationConfig={"PageSize": 3})
    query = client.get_paginator("query").paginate(
        TableName=table.name,
        KeyConditionExpression="pk = :p",
        ExpressionAttributeValues={":p": {"S": "p"}},
        ScanIndexForward=False,
        PaginationConfig={"PageSize": 3},
    )

    assert [page["Count"] for page in scan] == [3, 3, 1]
    assert "".join(query.search("Items[].sk.N")) == "6543210"


def test_canceled_transaction_raises_with_its_reasons(client: DynamoDBClient, table: Table) -> None:
    with pytest.raises(client.exceptions.TransactionCanceledException) as canceled:
        client.transact_write_items(
            TransactItems=[
                {"Put": {"TableName": table.name, "Item": {"pk": {"S": "p"}, "sk": {"N": "1"}}}},
                {
                    "ConditionCheck": {
                        "TableName": table.name,
                        "Key": {"pk": {"S": "p"}, "sk": {"N": "2"}},
                        "ConditionExpression": "attribute_exists(pk)",
                    }
                },
            ]
        )

    reasons = canceled.value.response["CancellationReasons"]
    assert [reason["Code"] for reason in reasons] == ["None", "ConditionalCheckFailed"]
    assert table.scan()["Count"] == 0


def test_expiry_reaches_the_stream_as_a_remove_by_the_service(server: Server, table: Table) -> None:
    streams = SESSION.client("dynamodbstreams", endpoint_url=server.endpoint)
    table.put_item(Item={"pk": "p", "sk": 1, "expires": START + 60})
    server.advance_millis(60_001)

    arn = table.latest_stream_arn
    [shard] = streams.describe_stream(StreamArn=arn)["StreamDescription"]["Shards"]
    start = streams.get_shard_iterator(
        StreamArn=arn, ShardId=shard["ShardId"], ShardIteratorType="TRIM_HORIZON"
    )
    insert, remove = streams.get_records(ShardIterator=start["ShardIterator"])["Records"]

    assert (insert["eventName"], remove["eventName"]) == ("INSERT", "REMOVE")
    assert "userIdentity" not in insert
    assert remove["userIdentity"] == {"Type": "Service", "PrincipalId": "dynamodb.amazonaws.com"}
    assert remove["dynamodb"]["OldImage"] == insert["dynamodb"]["NewImage"]
