"""boto3's resource layer, which speaks in Python's own values."""

from decimal import Decimal
from typing import Any

import pytest
from boto3.dynamodb.conditions import Attr, Key
from boto3.dynamodb.types import Binary
from mypy_boto3_dynamodb.service_resource import Table

from conftest import START, Server

KEY: dict[str, Any] = {"pk": "p", "sk": 1}


def test_python_values_come_back_as_written(table: Table) -> None:
    item: dict[str, Any] = KEY | {
        "text": "潮 🌊",
        "number": Decimal("1234567890123456789.0123456789012345678"),
        "bytes": Binary(b"\x00\xff"),
        "sets": [{"a", "b"}, {Decimal("0.5"), Decimal(2)}, {Binary(b"a"), Binary(b"b")}],
        "map": {"flag": True, "nothing": None},
    }

    table.put_item(Item=item)

    assert table.get_item(Key=KEY)["Item"] == item


def test_batch_writer_puts_and_deletes_more_than_one_batch_holds(table: Table) -> None:
    with table.batch_writer(overwrite_by_pkeys=["pk", "sk"]) as batch:
        for sk in range(60):
            batch.put_item(Item={"pk": "p", "sk": sk})
        for sk in range(0, 60, 2):
            batch.delete_item(Key={"pk": "p", "sk": sk})

    assert [item["sk"] for item in table.scan()["Items"]] == list(range(1, 60, 2))


def test_condition_builders_select_and_filter(table: Table) -> None:
    for sk, name in enumerate(["ash", "aspen", "birch", "alder", "acacia"]):
        table.put_item(Item={"pk": "p", "sk": sk, "name": name})

    page = table.query(
        KeyConditionExpression=Key("pk").eq("p") & Key("sk").between(1, 4),
        FilterExpression=Attr("name").begins_with("a") & ~Attr("name").is_in(["alder"]),
    )

    assert [item["name"] for item in page["Items"]] == ["aspen", "acacia"]
    assert page["ScannedCount"] == 4


def test_key_is_taken_until_its_item_expires(server: Server, table: Table) -> None:
    is_free = Attr("pk").not_exists()
    table.put_item(Item=KEY | {"expires": START + 60})

    server.advance_millis(60_000)
    with pytest.raises(table.meta.client.exceptions.ConditionalCheckFailedException):
        table.put_item(Item=KEY, ConditionExpression=is_free)

    server.advance_millis(1)
    table.put_item(Item=KEY, ConditionExpression=is_free)
    assert table.get_item(Key=KEY)["Item"] == KEY


def test_own_ttl_is_written_as_an_attribute_and_read_only_by_name(server: Server, table: Table) -> None:
    table.put_item(Item=KEY | {"ebb:ttl_ms": 5000})
    server.advance_millis(2000)

    named = table.get_item(Key=KEY, ProjectionExpression="#t", ExpressionAttributeNames={"#t": "ebb:ttl_ms"})

    assert named["Item"] == {"ebb:ttl_ms": 3000}
    assert table.get_item(Key=KEY)["Item"] == KEY
