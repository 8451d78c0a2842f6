#!/usr/bin/env python3
"""A game's battle history that keeps 30 days, though the game knows nothing about expiry.

Start a fresh server on a test clock, then run this script (it needs boto3):

    cargo run -- serve --in-memory --test-clock
    examples/battle_history.py

Set EBBDB_ENDPOINT if the server is not on its default address.
"""

import json
import os
import sys
from datetime import timedelta
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import boto3
from boto3.dynamodb.conditions import Key

ENDPOINT = os.environ.get("EBBDB_ENDPOINT", "http://127.0.0.1:8000")


def call(operation: str, **request: object) -> None:
    """Sends one of ebbdb's own operations, which boto3 has no method for."""
    headers = {"X-Amz-Target": f"DynamoDB_20120810.{operation}"}
    try:
        urlopen(Request(ENDPOINT, json.dumps(request).encode(), headers)).close()
    except HTTPError as refusal:
        sys.exit(f"{operation} failed: {refusal.read().decode()}")


def let_pass(time: timedelta) -> None:
    call("SetClock", AdvanceMillis=time // timedelta(milliseconds=1))


def expect_history(when: str, expected: list[str]) -> None:
    found = battles.query(KeyConditionExpression=Key("Player").eq("ada"))["Items"]
    opponents = [battle["Opponent"] for battle in found]
    print(f"{when}: {opponents}")
    if opponents != expected:
        sys.exit(f"but expected: {expected}")


dynamodb = boto3.resource(
    "dynamodb",
    endpoint_url=ENDPOINT,
    region_name="us-east-1",
    aws_access_key_id="any",
    aws_secret_access_key="any",
)
battles = dynamodb.create_table(
    TableName="BattleHistory",
    KeySchema=[
        {"AttributeName": "Player", "KeyType": "HASH"},
        {"AttributeName": "Battle", "KeyType": "RANGE"},
    ],
    AttributeDefinitions=[
        {"AttributeName": "Player", "AttributeType": "S"},
        {"AttributeName": "Battle", "AttributeType": "N"},
    ],
    BillingMode="PAY_PER_REQUEST",
)

# The game writes plain items, on days 0, 10 and 20.
for number, opponent in enumerate(["goblin", "troll", "dragon"]):
    battles.put_item(Item={"Player": "ada", "Battle": number, "Opponent": opponent})
    let_pass(timedelta(days=10))

# On day 30 an operator sets a max age. It covers the battles that are already there.
call("UpdateExpiryPolicy", TableName=battles.name, ExpiryPolicy={"MaxAgeSeconds": 30 * 24 * 3600})
expect_history("day 30", ["goblin", "troll", "dragon"])

let_pass(timedelta(milliseconds=1))
expect_history("a millisecond later", ["troll", "dragon"])

# Age counts from the last write, so an update gives a battle another 30 days.
battles.update_item(
    Key={"Player": "ada", "Battle": 1},
    UpdateExpression="ADD Replays :one",
    ExpressionAttributeValues={":one": 1},
)
let_pass(timedelta(days=25))
expect_history("day 55", ["troll"])

let_pass(timedelta(days=6))
expect_history("day 61", [])
