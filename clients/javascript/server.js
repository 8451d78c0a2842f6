// A server of its own for each test, and the SDK pointed at it.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { DynamoDBClient } from "@aws-sdk/client-dynamodb";

const EBBDB = process.env.EBBDB_BINARY ?? `${import.meta.dirname}/../../target/debug/ebbdb`;

/** Where the test clock starts, in epoch seconds. */
export const START = 1_461_925_380;

/**
 * Starts a server that lasts until the end of the test.
 * @param {import("node:test").TestContext} t
 */
export async function startServer(t) {
  const flags = ["--listen=127.0.0.1:0", "--in-memory", `--test-clock=${START}`];
  const server = spawn(EBBDB, ["serve", ...flags], { stdio: ["ignore", "pipe", "inherit"] });
  t.after(() => server.kill());
  const greeting = await createInterface(server.stdout)[Symbol.asyncIterator]().next();
  const endpoint = /http:\/\/\S+/.exec(greeting.value)?.[0];
  assert.ok(endpoint, "the server did not start");

  return {
    endpoint,
    client: new DynamoDBClient({
      endpoint,
      region: "us-east-1",
      credentials: { accessKeyId: "any", secretAccessKey: "any" },
      // A retry would hide a failure.
      maxAttempts: 1,
    }),

    /** @param {number} millis */
    async advanceMillis(millis) {
      const reply = await fetch(endpoint, {
        method: "POST",
        headers: { "X-Amz-Target": "DynamoDB_20120810.SetClock" },
        body: JSON.stringify({ AdvanceMillis: millis }),
      });
      assert.equal(reply.status, 200, await reply.text());
    },
  };
}
