import assert from "node:assert/strict";
import test from "node:test";
import { startConsole } from "./support.js";

const DIGITS = "12345678901234567890123456789012345678";
const EVERY_TYPE = {
  id: { S: "a" },
  text: { S: " two\r\nlines " },
  number: { N: DIGITS },
  binary: { B: "AP8=" },
  flag: { BOOL: false },
  nothing: { NULL: true },
  list: { L: [{ N: `-0.${DIGITS}` }, { S: "" }] },
  map: { M: { inner: { NS: [DIGITS] } } },
  texts: { SS: ["a", "b"] },
  numbers: { NS: ["1", DIGITS] },
  binaries: { BS: ["AQ==", "Ag=="] },
  constructor: { S: "" },
};

test("an edit keeps all ten types exactly, and the item's own TTL", async (t) => {
  const { page, open, press, type, createThings, thing, deadline } = await startConsole(t);
  await createThings([{ ...EVERY_TYPE, spare: { S: "x" }, "ebb:ttl_ms": { N: "90000" } }]);
  await open("things/items");
  await press("+1s");
  await press("a");
  // A trailing space changes none of these, but makes the editor read each from its text.
  for (const name of Object.keys(EVERY_TYPE).slice(1, -1)) {
    await type(
      `Value of ${name}`,
      `${await page.getByLabel(`Value of ${name}`, { exact: true }).inputValue()} `,
    );
  }
  await press("Remove spare");
  await press("Add attribute");
  await type("Name of the new attribute", "a.b c");
  await page.getByLabel("Type of the new attribute").selectOption("Number");
  await type("Value of the new attribute", `-${DIGITS}`);
  await press("Save");
  await page.getByRole("dialog").waitFor({ state: "detached" });

  assert.deepEqual(await thing("a"), { ...EVERY_TYPE, "a.b c": { N: `-${DIGITS}` } });
  assert.equal(await deadline("a"), 90);
});

test("an edit neither overwrites a newer value nor revives an expired item", async (t) => {
  const { call, open, press, type, see, createThings, thing } = await startConsole(t);
  const item = { id: { S: "a" }, note: { S: "first" }, "ebb:ttl_ms": { N: "1000" } };
  await createThings([item]);
  await open("things/items");
  await press("a");
  await type("Value of note", "mine");

  await call("PutItem", { TableName: "things", Item: { ...item, note: { S: "theirs" } } });
  await press("Save");
  await see("Another write has changed this meanwhile");
  assert.equal((await thing("a")).note.S, "theirs");

  await call("SetClock", { AdvanceMillis: 1001 });
  await press("Save");
  await see("has expired or been deleted, so nothing was written");
  assert.equal(await thing("a"), undefined);
});

test("an item is created, extended, pinned, released and deleted", async (t) => {
  const { page, open, press, type, see, createThings, thing, deadline } = await startConsole(t);
  await createThings([{ id: { S: "taken" } }]);
  await open("things/items");
  await press("New item");
  await type("Value of id", "taken");
  await type("Own TTL", "30m");
  await press("Create");
  await see("already an item with this key");
  await type("Value of id", "new");
  await page.keyboard.press("Enter");

  await press("new");
  await press("Extend by");
  await see("Expires in 1h 30m");
  assert.equal(await deadline("new"), 5400);
  await press("Pin");
  await see("It is pinned");
  assert.equal(await deadline("new"), null);
  await press("Follow the table's rules…");
  await press("Clear");
  await see("No rule gives it a deadline.");
  await press("Delete…");
  await press("Delete");
  await see("Page 1 · 1 item");
  assert.equal(await thing("new"), undefined);
});

test("a query on an index pages in order, and opens whole items", async (t) => {
  const { page, open, press, type, see, createThings } = await startConsole(t);
  const items = Array.from({ length: 40 }, (_, at) => ({
    id: { S: `item-${at}` },
    shelf: { S: "top" },
    rank: { N: `${at}` },
    note: { S: "not in the index" },
  }));
  const KeySchema = [
    { AttributeName: "shelf", KeyType: "HASH" },
    { AttributeName: "rank", KeyType: "RANGE" },
  ];
  await createThings(items, {
    AttributeDefinitions: Object.entries({ id: "S", shelf: "S", rank: "N" }).map(
      ([AttributeName, AttributeType]) => ({ AttributeName, AttributeType }),
    ),
    GlobalSecondaryIndexes: [
      { IndexName: "by-shelf", KeySchema, Projection: { ProjectionType: "KEYS_ONLY" } },
    ],
  });
  await open("things/items");
  await page.getByLabel("Read from").selectOption("by-shelf");
  await type("shelf", "top");
  await page.getByLabel("Comparison").selectOption("between");
  await type("rank", "5");
  await type("and", "31");
  await page.getByLabel("Order").selectOption("descending");
  await press("Search");
  await page.getByRole("columnheader", { name: "note" }).waitFor({ state: "detached" });
  await press("Next");
  await see("Page 2 · 2 items");
  assert.deepEqual(await page.locator("tbody button").allTextContents(), ["item-6", "item-5"]);
  await press("item-5");
  assert.equal(await page.getByLabel("Value of note").inputValue(), "not in the index");
});
