import assert from "node:assert/strict";
import test from "node:test";
import { startConsole } from "./support.js";

test("a read key signs in, sees items and is offered no change", async (t) => {
  const { page, call, open, press, follow, type, see, createThings } = await startConsole(t);
  /** @param {...string} names */
  async function assertNotOffered(...names) {
    for (const name of names) assert.equal(await page.getByRole("button", { name }).count(), 0, name);
  }
  await createThings([{ id: { S: "café" }, note: { S: "readable" } }]);
  const key = await call("CreateAccessKey", { Role: "READ" });

  await open("things/items");
  await type("Access key ID", key.AccessKeyId);
  await type("Secret access key", "mistyped");
  await press("Sign in");
  await page.getByRole("alert").getByText("signature").waitFor();
  await type("Secret access key", key.SecretAccessKey);
  await press("Sign in");
  await see("read key");

  await page.reload();
  await press("café");
  assert.equal(await page.getByLabel("Value of note").isEditable(), false);
  await assertNotOffered("New item", "Save", "Delete", "Pin", "Advance");
  await page.keyboard.press("Escape");

  await follow("Policy");
  await type("Max age", "1h");
  await page.keyboard.press("Enter");
  await see("Applying it takes an admin key.");
  await assertNotOffered("Apply");
  await press("Cancel");

  await press("Sign out");
  await see("Access key ID");
  assert.equal(await page.evaluate(() => sessionStorage.length + localStorage.length), 0);
});

test("an open console asks for a key once the server has one", async (t) => {
  const { page, call, open, see } = await startConsole(t);
  await open("");
  await see("No tables yet");
  await call("CreateAccessKey", { Role: "ADMIN" });
  await see("Access key ID");

  await page.addInitScript(() => Reflect.deleteProperty(Crypto.prototype, "subtle"));
  await page.reload();
  await see("only on HTTPS or localhost");
});
