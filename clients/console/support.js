// A server and a browser tab of its own for each test.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { after } from "node:test";
import { chromium } from "playwright-core";

const EBBDB = process.env.EBBDB_BINARY ?? `${import.meta.dirname}/../../target/debug/ebbdb`;

/** Where the test clock starts, in epoch seconds. */
export const START = 1_461_925_380;

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium",
  args: ["--disable-gpu", "--disable-quic"],
});
after(() => browser.close());

/** @param {import("node:test").TestContext} t @param {string[]} flags */
async function startServer(t, flags) {
  const server = spawn(EBBDB, ["serve", "--listen=127.0.0.1:0", ...flags], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  t.after(() => server.kill());
  const greeting = await createInterface(server.stdout)[Symbol.asyncIterator]().next();
  const endpoint = /http:\/\/[\d.:]+/.exec(greeting.value)?.[0];
  assert.ok(endpoint, "the server did not start");
  return endpoint;
}

/**
 * The test fails if a page throws, breaks its content security policy or asks another host for anything.
 * @param {import("node:test").TestContext} t
 */
export async function startConsole(t, flags = ["--in-memory", `--test-clock=${START}`]) {
  const [endpoint, page] = await Promise.all([startServer(t, flags), browser.newPage()]);
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("request", (request) => request.url().startsWith(endpoint) || faults.push(request.url()));
  page.on(
    "console",
    (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()),
  );
  t.after(async () => {
    await page.close();
    assert.deepEqual(faults, []);
  });

  /** @param {string} operation @param {object} request */
  async function call(operation, request) {
    const headers = { "X-Amz-Target": `DynamoDB_20120810.${operation}` };
    const reply = await fetch(endpoint, { method: "POST", headers, body: JSON.stringify(request) });
    const text = await reply.text();
    assert.equal(reply.status, 200, text);
    return JSON.parse(text);
  }

  return {
    page,
    call,
    /** @param {string} address */
    open: (address) => page.goto(`${endpoint}/console#/${address}`),
    /** @param {string | RegExp} name */
    press: (name) => page.getByRole("button", { name, exact: true }).last().click(),
    /** @param {string} name */
    follow: (name) => page.getByRole("link", { name, exact: true }).click(),
    /** @param {string} label @param {string} text */
    type: (label, text) => page.getByLabel(label, { exact: true }).fill(text),
    /** Waits until the text is on the page. @param {string | RegExp} text */
    see: (text) => page.getByText(text).filter({ visible: true }).first().waitFor(),

    /** Creates the table `things`, with the String key `id` unless `definition` says otherwise. @param {object[]} items */
    async createThings(items, definition = {}) {
      await call("CreateTable", {
        TableName: "things",
        BillingMode: "PAY_PER_REQUEST",
        AttributeDefinitions: [{ AttributeName: "id", AttributeType: "S" }],
        KeySchema: [{ AttributeName: "id", KeyType: "HASH" }],
        ...definition,
      });
      for (const Item of items) await call("PutItem", { TableName: "things", Item });
    },
    /** @param {string} id */
    thing: async (id) => (await call("GetItem", { TableName: "things", Key: { id: { S: id } } })).Item,
    /** In seconds from the start, or null for never. @param {string} id */
    async deadline(id) {
      const { ExpiresAtMillis } = await call("ExplainItemExpiry", {
        TableName: "things",
        Key: { id: { S: id } },
      });
      return ExpiresAtMillis ? ExpiresAtMillis / 1000 - START : null;
    },
  };
}
