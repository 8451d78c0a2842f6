// An Express application that keeps its sessions in ebbdb through connect-dynamodb.

import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { ScanCommand, UpdateTimeToLiveCommand } from "@aws-sdk/client-dynamodb";
import connectDynamoDB from "connect-dynamodb";
import express from "express";
import session from "express-session";
import { START, startServer } from "./server.js";

const MINUTE = 60_000;

/**
 * Serves an application whose sessions last ten idle minutes, and logs in to it.
 * @param {import("node:test").TestContext} t
 */
async function logIn(t) {
  const { client, advanceMillis } = await startServer(t);
  // The store works out deadlines from the application's clock, so that must agree with the server's.
  t.mock.timers.enable({ apis: ["Date"], now: START * 1000 });
  const store = new (connectDynamoDB(session))({ client, table: "sessions" });
  await store.initialize();
  const TimeToLiveSpecification = { Enabled: true, AttributeName: "expires" };
  await client.send(new UpdateTimeToLiveCommand({ TableName: "sessions", TimeToLiveSpecification }));

  const app = express();
  const cookie = { maxAge: 10 * MINUTE };
  app.use(session({ store, cookie, secret: "for tests", resave: false, saveUninitialized: false }));
  app.post("/login", (request, response) => {
    Object.assign(request.session, { user: "ada" });
    response.end();
  });
  app.get("/user", (request, response) => {
    response.send("user" in request.session ? request.session.user : "nobody");
  });
  const listener = app.listen(0, "127.0.0.1");
  t.after(() => listener.close());
  await once(listener, "listening");

  const { port } = /** @type {import("node:net").AddressInfo} */ (listener.address());
  const login = await fetch(`http://127.0.0.1:${port}/login`, { method: "POST" });
  await login.text();
  const headers = { cookie: login.headers.getSetCookie()[0].split(";")[0] };
  return {
    advanceMillis,
    user: async () => (await fetch(`http://127.0.0.1:${port}/user`, { headers })).text(),
    storedSessions: async () => (await client.send(new ScanCommand({ TableName: "sessions" }))).Count,
  };
}

test("a session is created, and vanishes a millisecond after its deadline", async (t) => {
  const { advanceMillis, user, storedSessions } = await logIn(t);
  assert.equal(await user(), "ada");

  // Only the server's clock moves, or the store would hide the session by itself.
  await advanceMillis(10 * MINUTE);
  assert.equal(await storedSessions(), 1);

  await advanceMillis(1);
  assert.equal(await storedSessions(), 0);
  assert.equal(await user(), "nobody");
});

test("a visit touches the session, which moves its deadline", async (t) => {
  const { advanceMillis, user, storedSessions } = await logIn(t);

  t.mock.timers.tick(6 * MINUTE);
  await advanceMillis(6 * MINUTE);
  assert.equal(await user(), "ada");

  await advanceMillis(10 * MINUTE);
  assert.equal(await storedSessions(), 1);

  await advanceMillis(1);
  assert.equal(await user(), "nobody");
});
