import assert from "node:assert/strict";
import { test } from "node:test";
import { CreateTableCommand, DynamoDBClient } from "@aws-sdk/client-dynamodb";
import { ebbdb } from "./extra-operations.js";
import { startServer } from "./server.js";

test("ebbdb's own operations are signed, answered and refused like the others", async (t) => {
  const server = await startServer(t);
  const key = await ebbdb(server.client, "CreateAccessKey", { Role: "ADMIN" });
  const client = new DynamoDBClient({
    endpoint: server.endpoint,
    region: "us-east-1",
    credentials: { accessKeyId: key.AccessKeyId, secretAccessKey: key.SecretAccessKey },
  });
  const change = { TableName: "battles", ExpiryPolicy: { MaxAgeSeconds: 60 } };

  await assert.rejects(ebbdb(client, "UpdateExpiryPolicy", change), { name: "ResourceNotFoundException" });
  await client.send(
    new CreateTableCommand({
      TableName: "battles",
      BillingMode: "PAY_PER_REQUEST",
      AttributeDefinitions: [{ AttributeName: "id", AttributeType: "S" }],
      KeySchema: [{ AttributeName: "id", KeyType: "HASH" }],
    }),
  );

  assert.equal((await ebbdb(client, "UpdateExpiryPolicy", change)).ExpiryPolicy.MaxAgeSeconds, 60);
});
