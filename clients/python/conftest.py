"""A server of its own for each test, and boto3 pointed at it."""

import json
import os
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.request import Request, urlopen

import boto3
import pytest
from mypy_boto3_dynamodb import DynamoDBClient, DynamoDBServiceResource
from mypy_boto3_dynamodb.service_resource import Table

ROOT = Path(__file__).parents[2]
EBBDB = os.environ.get("EBBDB_BINARY", ROOT / "target/debug/ebbdb")
START = 1_461_925_380
"""Where the test clock starts, in epoch seconds."""

SESSION = boto3.Session(aws_access_key_id="any", aws_secret_access_key="any", region_name="us-east-1")


@dataclass
class Server:
    endpoint: str

    def advance_millis(self, millis: int) -> None:
        body = json.dumps({"AdvanceMillis": millis}).encode()
        urlopen(Request(self.endpoint, body, {"X-Amz-Target": "DynamoDB_20120810.SetClock"})).close()


@pytest.fixture
def server() -> Iterator[Server]:
    command = [EBBDB, "serve", "--listen=127.0.0.1:0", "--in-memory", f"--test-clock={START}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            endpoint = re.search(r"http://\S+", process.stdout.readline())
            assert endpoint, "the server did not start"
            yield Server(endpoint[0])
        finally:
            process.kill()


@pytest.fixture
def client(server: Server) -> DynamoDBClient:
    return SESSION.client("dynamodb", endpoint_url=server.endpoint)


@pytest.fixture
def resource(server: Server) -> DynamoDBServiceResource:
    return SESSION.resource("dynamodb", endpoint_url=server.endpoint)


@pytest.fixture
def table(resource: DynamoDBServiceResource) -> Table:
    """Keyed by the string `pk` and the number `sk`, with a stream and TTL on `expires`."""
    table = resource.create_table(
        TableName="Things",
        KeySchema=[{"AttributeName": "pk", "KeyType": "HASH"}, {"AttributeName": "sk", "KeyType": "RANGE"}],
        AttributeDefinitions=[
            {"AttributeName": "pk", "AttributeType": "S"},
            {"AttributeName": "sk", "AttributeType": "N"},
        ],
        BillingMode="PAY_PER_REQUEST",
        StreamSpecification={"StreamEnabled": True, "StreamViewType": "NEW_AND_OLD_IMAGES"},
    )
    resource.meta.client.update_time_to_live(
        TableName=table.name, TimeToLiveSpecification={"Enabled": True, "AttributeName": "expires"}
    )
    return table
