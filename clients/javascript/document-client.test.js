// The JavaScript SDK's document client, which speaks in JavaScript's own values.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  ConditionalCheckFailedException,
  CreateTableCommand,
  waitUntilTableExists,
} from "@aws-sdk/client-dynamodb";
import { DynamoDBDocument, paginateQuery } from "@aws-sdk/lib-dynamodb";
import { startServer } from "./server.js";

const TableName = "Things";
const Key = { pk: "p", sk: 1 };

/** @param {import("node:test").TestContext} t */
async function startWithTable(t) {
  const { client, advanceMillis } = await startServer(t);
  await client.send(
    new CreateTableCommand({
      TableName,
      KeySchema: [
        { AttributeName: "pk", KeyType: "HASH" },
        { AttributeName: "sk", KeyType: "RANGE" },
      ],
      AttributeDefinitions: [
        { AttributeName: "pk", AttributeType: "S" },
        { AttributeName: "sk", AttributeType: "N" },
      ],
      BillingMode: "PAY_PER_REQUEST",
    }),
  );
  await waitUntilTableExists({ client, maxWaitTime: 30 }, { TableName });
  return { documents: DynamoDBDocument.from(client), advanceMillis };
}

test("JavaScript values come back as written", async (t) => {
  const { documents } = await startWithTable(t);
  const Item = {
    ...Key,
    text: "潮 🌊",
    numbers: [0.1, -1e-7, 12345678901234567890123456789012345678n],
    bytes: Uint8Array.of(0, 255),
    sets: [new Set(["a", "b"]), new Set([1, 2]), new Set([Uint8Array.of(1)])],
    map: { flag: true, nothing: null },
  };

  await documents.put({ TableName, Item });

  assert.deepEqual((await documents.get({ TableName, Key })).Item, Item);
});

test("the paginator walks a batch of items page by page", async (t) => {
  const { documents } = await startWithTable(t);
  const puts = [1, 2, 3, 4, 5].map((sk) => ({ PutRequest: { Item: { pk: "p", sk } } }));
  await documents.batchWrite({ RequestItems: { [TableName]: puts } });

  const query = { TableName, KeyConditionExpression: "pk = :p", ExpressionAttributeValues: { ":p": "p" } };
  const pages = [];
  for await (const page of paginateQuery({ client: documents, pageSize: 2 }, query)) {
    pages.push(page.Items?.map((item) => item.sk));
  }

  assert.deepEqual(pages, [[1, 2], [3, 4], [5]]);
});

test("a key is taken until its item's own TTL has run out", async (t) => {
  const { documents, advanceMillis } = await startWithTable(t);
  const take = () => documents.put({ TableName, Item: Key, ConditionExpression: "attribute_not_exists(pk)" });
  await documents.put({ TableName, Item: { ...Key, "ebb:ttl_ms": 5000 } });

  await advanceMillis(5000);
  await assert.rejects(take, ConditionalCheckFailedException);

  await advanceMillis(1);
  await assert.doesNotReject(take);
});

test("a transaction's writes are read by a PartiQL statement", async (t) => {
  const { documents } = await startWithTable(t);
  const addGold = { UpdateExpression: "ADD gold :n", ExpressionAttributeValues: { ":n": 7 } };

  await documents.transactWrite({
    TransactItems: [
      { Update: { TableName, Key, ...addGold } },
      { Put: { TableName, Item: { pk: "p", sk: 2, gold: 3 } } },
    ],
  });

  const select = { Statement: "SELECT gold FROM Things WHERE pk = ?", Parameters: ["p"] };
  assert.deepEqual((await documents.executeStatement(select)).Items, [{ gold: 7 }, { gold: 3 }]);
});
