"""ebbdb's own operations through boto3 and the AWS CLI, with the model that `ebbdb aws-model` prints."""

import json
import subprocess
from pathlib import Path
from typing import Any

import boto3
import pytest
from botocore.awsrequest import AWSResponse
from mypy_boto3_dynamodb.service_resource import Table

from conftest import EBBDB, START, Server


@pytest.fixture(autouse=True)
def model(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    file = tmp_path / "dynamodb/2012-08-10/service-2.sdk-extras.json"
    file.parent.mkdir(parents=True)
    file.write_bytes(subprocess.check_output([EBBDB, "aws-model"]))
    monkeypatch.setenv("AWS_DATA_PATH", str(tmp_path))


def extended_client(server: Server, key: str = "any", secret: str = "any") -> Any:  # noqa: ANN401
    """No stub has its methods. It fails on a field that the model lacks, which boto3 would drop."""

    def compare(http_response: AWSResponse, parsed: dict[str, Any], **_: object) -> None:
        if http_response.status_code == 200:
            fields = {name: value for name, value in parsed.items() if name != "ResponseMetadata"}
            assert fields == json.loads(http_response.content)

    client = boto3.Session(key, secret, region_name="us-east-1").client(
        "dynamodb", endpoint_url=server.endpoint
    )
    client.meta.events.register("after-call.dynamodb", compare)
    return client


def test_expiry_operations(server: Server, table: Table) -> None:
    client, name = extended_client(server), table.name
    key = {"pk": {"S": "a"}, "sk": {"N": "1"}}
    table.put_item(Item={"pk": "a", "sk": 1, "expires": "soon"})

    client.update_expiry_policy(TableName=name, ExpiryPolicy={"MaxAgeSeconds": 60, "MaxItemsPerPartition": 5})
    assert client.explain_item_expiry(TableName=name, Key=key)["ExpiresAtMillis"] == (START + 60) * 1000
    assert client.get_item(TableName=name, Key=key, ReturnExpiry="ALL")["Item"]["ebb:rule"] == {
        "S": "MAX_AGE"
    }
    assert client.forecast_expiry(TableName=name)["Suspect"][0]["SampleKeys"] == [key]
    assert client.set_clock(AdvanceMillis=60_001)["EpochMillis"] == (START + 60) * 1000 + 1
    assert client.describe_expiry(TableName=name)["RemovedByRule"]["MAX_AGE"] == 1

    policy = client.update_expiry_policy(TableName=name, Reset=["MaxAgeSeconds"])["ExpiryPolicy"]
    assert (policy.get("MaxAgeSeconds"), policy["MaxItemsPerPartition"]) == (None, 5)
    with pytest.raises(client.exceptions.ClientError, match="both in ExpiryPolicy and in Reset"):
        client.update_expiry_policy(
            TableName=name, ExpiryPolicy={"MaxAgeSeconds": 1}, Reset=["MaxAgeSeconds"]
        )
    assert client.resume_expiry(TableName=name)["ItemsExpiringNow"] == 0


def test_server_operations(server: Server) -> None:
    key = extended_client(server).create_access_key(Role="ADMIN")
    client = extended_client(server, key["AccessKeyId"], key["SecretAccessKey"])

    reader = client.create_access_key(Role="READ", TablePattern="game-*")
    client.revoke_access_key(AccessKeyId=reader["AccessKeyId"])

    assert [key["Revoked"] for key in client.list_access_keys()["AccessKeys"]] == [False, True]
    assert client.describe_server()["Role"] == "ADMIN"
    assert client.check_database()["Problems"] == []
    assert client.accept_clock()["HadLeapt"] is False
    assert "ErasedThroughMillis" not in client.erase()


def test_aws_cli(server: Server, table: Table) -> None:
    command = ["aws", "dynamodb", "update-expiry-policy", "--table-name", table.name]
    settings = ["--endpoint-url", server.endpoint, "--region", "us-east-1", "--output", "json"]

    reply = subprocess.check_output([*command, "--expiry-policy", "MaxAgeSeconds=2592000", *settings])

    assert json.loads(reply)["ExpiryPolicy"]["MaxAgeSeconds"] == 2_592_000
