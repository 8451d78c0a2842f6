import assert from "node:assert/strict";
import test from "node:test";
import { START, startConsole } from "./support.js";

const MARKUP = "<script>document.title = 'ran'</script><img src=x>";

test("a max age is previewed and confirmed, and items go as the clock moves", async (t) => {
  const { page, call, open, press, follow, type, see, createThings } = await startConsole(t);
  const policy = async () => (await call("DescribeExpiry", { TableName: "things" })).ExpiryPolicy;
  await createThings([{ id: { S: "old-1" } }, { id: { S: "old-2" } }]);
  await call("SetClock", { AdvanceMillis: 2 * 3_600_000 });
  await call("PutItem", { TableName: "things", Item: { id: { S: "recent" } } });

  await open("");
  await follow("things");
  await press("Enable a stream…");
  await press("Enable");
  await see("Waiting for an expiry");

  await follow("Policy");
  await type("Max age", "1h");
  await page.keyboard.press("Enter");
  await see("This would expire 2 of 3 items at once.");
  assert.equal((await policy()).MaxAgeSeconds, undefined);
  await press("Expire 2 items and apply");
  await see("Max age 1h");
  assert.equal((await policy()).MaxAgeSeconds, 3600);

  await follow("Items");
  await see("Page 1 · 1 item");
  await press("+1m");
  await page.getByRole("row", { name: "recent 59m Max age" }).waitFor();
  await press("+1h");
  await see("No live items");

  await follow("Live feed");
  await see("3 expired or evicted");
  await see("recent");
});

test("markup in an item shows as text wherever the item does", async (t) => {
  const { page, call, open, press, follow, see, createThings } = await startConsole(t);
  const item = {
    id: { S: MARKUP },
    [MARKUP]: { L: [{ S: MARKUP }] },
    ttl: { S: MARKUP },
    "ebb:ttl_ms": { N: "1" },
  };
  await createThings([item], { StreamSpecification: { StreamEnabled: true, StreamViewType: "OLD_IMAGE" } });
  await call("UpdateTimeToLive", {
    TableName: "things",
    TimeToLiveSpecification: { Enabled: true, AttributeName: "ttl" },
  });
  async function assertOnlyText() {
    await see(MARKUP);
    assert.equal(await page.locator("body script, main img, dialog img").count(), 0);
    assert.equal(await page.title(), "things · ebbdb");
  }

  await open("things");
  await see("Not a Number");
  await assertOnlyText();
  await follow("Items");
  await see("Page 1");
  await press(MARKUP);
  assert.equal(await page.getByLabel("Value of ttl").inputValue(), MARKUP);
  await assertOnlyText();
  await press("Close");
  await press("+1s");
  await follow("Live feed");
  await see("1 expired or evicted");
  await assertOnlyText();
});

test("the wrong TTL attribute shows its cost, and bad settings their cause", async (t) => {
  const { page, call, open, press, type, see, createThings } = await startConsole(t);
  await createThings([{ id: { S: "a" }, created: { N: `${START - 60}` }, expires: { N: `${START + 60}` } }]);
  await open("things/policy");
  for (const [text, cause] of [
    ["30", "with its unit"],
    ["1500ms", "whole number of seconds"],
    ["0s", "MaxAgeSeconds"],
  ]) {
    await type("Max age", text);
    await page.keyboard.press("Enter");
    await see(cause);
  }
  await press("Close");

  await type("TTL attribute", "created");
  await press("Preview…");
  await see("This would expire 1 of 1 item at once.");
  await press("Cancel");
  await type("TTL attribute", "expires");
  await press("Preview…");
  await see("Within a minute, 1 item would reach a deadline.");
  await press("Apply");
  await see("TTL on expires");
  assert.equal((await call("Scan", { TableName: "things" })).Count, 1);
});

test("a restored table shows its hold until expiry is resumed", async (t) => {
  const { call, open, press, see, createThings } = await startConsole(t);
  await createThings([{ id: { S: "a" }, "ebb:ttl_ms": { N: "1000" } }]);
  const { BackupDetails } = await call("CreateBackup", { TableName: "things", BackupName: "before" });
  await call("SetClock", { AdvanceMillis: 2000 });
  await call("RestoreTableFromBackup", { BackupArn: BackupDetails.BackupArn, TargetTableName: "restored" });

  await open("restored/items");
  await see("Expiry is held.");
  await press("Resume expiry…");
  await press("Expire 1 item and resume");
  await see("No live items");
  assert.equal((await call("DescribeExpiry", { TableName: "restored" })).Held, undefined);
});

test("the demo has suspect values and a feed that fills by itself", async (t) => {
  const { page, open, follow, see } = await startConsole(t, ["--demo"]);
  await open("");
  await see("per partition");
  await follow("sessions");
  await see("Looks like milliseconds");
  await see("expired or evicted");
  assert.equal(await page.getByRole("form", { name: "Test clock" }).count(), 0);
});
