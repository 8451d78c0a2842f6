// One item: when it expires and why, and changing it.

import { call, isRefusal } from "./api.js";
import {
  badge,
  button,
  confirmChange,
  empty,
  errorBox,
  field,
  fill,
  guarded,
  h,
  hint,
  loading,
  messageOf,
  openDialog,
  patch,
  submit,
} from "./dom.js";
import { attributeEditor } from "./editor.js";
import { parseDuration, RULES, time } from "./format.js";
import { announceChange, countdown, poll } from "./live.js";
import { may } from "./server.js";
import { keyNames, keyText } from "./values.js";

const [TTL, EXPIRES_AT] = ["ebb:ttl_ms", "ebb:expires_at_ms"];
const GONE = "This item has expired or been deleted, so nothing was written.";

/** @typedef {{ expression: string, conditions?: string[], names: Record<string, string>, values?: Item }} Update */

/**
 * An update keeps the item's own TTL and whatever it does not name, and the condition on the key
 * keeps it from bringing back an item that has gone meanwhile.
 * @param {Table} table @param {Item} Key @param {Update} update
 */
async function updateLiveItem(table, Key, { expression, conditions = [], names, values = {} }) {
  try {
    await call("UpdateItem", {
      TableName: table.TableName,
      Key,
      UpdateExpression: expression,
      ConditionExpression: ["attribute_exists(#key)", ...conditions].join(" AND "),
      ExpressionAttributeNames: { ...names, "#key": keyNames(table)[0] },
      ExpressionAttributeValues: Object.keys(values).length ? values : undefined,
      ReturnValuesOnConditionCheckFailure: "ALL_OLD",
    });
  } catch (error) {
    if (!isRefusal(error, "ConditionalCheckFailedException")) throw error;
    throw new Error(
      error.item
        ? "Another write has changed this meanwhile, so nothing was written. Open the item again."
        : GONE,
    );
  } finally {
    announceChange();
  }
}

/** Each attribute must still be as it was when the editor opened. @param {import("./editor.js").Edit[]} edits @returns {Update} */
function updateOf(edits) {
  const sets = edits.flatMap(({ after }, at) => (after ? `#${at} = :a${at}` : []));
  const removals = edits.flatMap(({ after }, at) => (after ? [] : `#${at}`));
  const values = edits.flatMap(({ before, after }, at) => [
    [`:b${at}`, before],
    [`:a${at}`, after],
  ]);
  return {
    expression: [sets.length && `SET ${sets.join(", ")}`, removals.length && `REMOVE ${removals.join(", ")}`]
      .filter(Boolean)
      .join(" "),
    conditions: edits.map(({ before }, at) => (before ? `#${at} = :b${at}` : `attribute_not_exists(#${at})`)),
    names: Object.fromEntries(edits.map(({ name }, at) => [`#${at}`, name])),
    values: Object.fromEntries(values.filter(([, value]) => value)),
  };
}

/** @param {Value} ttl @returns {Update} */
const settingTtl = (ttl) => ({ expression: "SET #t = :t", names: { "#t": TTL }, values: { ":t": ttl } });

/** @param {Explanation} explanation */
function explained({ State, Rule, ExpiresAtMillis: deadline, ModifiedAtMillis, Notes }) {
  const headline =
    State === "ABSENT"
      ? ["Gone"]
      : deadline == null
        ? ["Never expires"]
        : State === "EXPIRED"
          ? ["Expired, and still stored"]
          : ["Expires in ", countdown(deadline)];
  const isPinned = Rule === "ITEM" && deadline == null;
  return [
    h(
      "div",
      "row",
      h("p", "figure", ...headline),
      State !== "ABSENT" && (isPinned ? badge("Pinned", "good") : badge(RULES[Rule], "accent")),
    ),
    h("p", {}, Notes.join(" ")),
    ModifiedAtMillis != null && hint(`Last written at ${time(ModifiedAtMillis)}.`),
  ];
}

/** @param {Table} table @param {Item} Key @param {AbortSignal} signal */
function lifetime(table, Key, signal) {
  const [account, errors, readErrors] = [h("div", "stack tight", loading()), errorBox(), errorBox()];
  const amount = h("input", { value: "1h", size: 7, ariaLabel: "Duration" });
  const millis = () => ({ N: String(parseDuration(amount.value, "The time")) });
  /** @param {string} label @param {() => Update} update */
  const action = (label, update) =>
    button(
      label,
      guarded(errors, () => updateLiveItem(table, Key, update())),
    );

  const extend = action("Extend by", () => ({
    expression: "SET #e = #e + :t",
    conditions: ["attribute_exists(#e)"],
    names: { "#e": EXPIRES_AT },
    values: { ":t": millis() },
  }));
  const pin = action("Pin", () => settingTtl({ S: "never" }));
  const clear = button("Follow the table's rules…", () =>
    confirmChange("Clear the item's own TTL", async () => ({
      preview: [
        h(
          "p",
          {},
          "The table's rules will decide. If its TTL attribute is in the past, the item expires at once.",
        ),
      ],
      label: "Clear",
      isHarmful: true,
      act: () => updateLiveItem(table, Key, { expression: "REMOVE #t", names: { "#t": TTL } }),
    })),
  );
  const controls = h(
    "fieldset",
    { className: "row tight", disabled: true },
    extend,
    action("Expire in", () => settingTtl(millis())),
    amount,
    h("span", "apart"),
    pin,
    clear,
  );

  poll({ signal, errors: readErrors }, async () => {
    const explanation = await call("ExplainItemExpiry", { TableName: table.TableName, Key });
    patch(account, ...explained(explanation));
    const [hasDeadline, isOwn] = [explanation.ExpiresAtMillis != null, explanation.Rule === "ITEM"];
    [controls.disabled, extend.disabled, pin.disabled, clear.disabled] = [
      explanation.State === "ABSENT",
      !hasDeadline,
      isOwn && !hasDeadline,
      !isOwn,
    ];
  });
  return h("section", "lifetime stack", account, may("WRITE") && controls, errors, readErrors);
}

/** @param {Table} table @param {Item} Key @param {Item} item @param {() => void} close */
function editForm(table, Key, item, close) {
  const [editor, errors] = [attributeEditor(table, item, !may("WRITE")), errorBox()];
  const onsubmit = guarded(errors, async () => {
    const edits = editor.edits();
    if (edits.length) await updateLiveItem(table, Key, updateOf(edits));
    close();
  });
  async function remove() {
    const isDeleted = await confirmChange("Delete the item", async () => ({
      preview: [h("p", "data", keyText(table, Key)), h("p", {}, "This cannot be undone.")],
      label: "Delete",
      isHarmful: true,
      act: () => call("DeleteItem", { TableName: table.TableName, Key }),
    }));
    if (isDeleted) close();
    announceChange();
  }
  return h(
    "form",
    { className: "stack", onsubmit },
    editor.element,
    errors,
    may("WRITE") &&
      h(
        "footer",
        {},
        hint("Saving keeps its own TTL, and restarts any max age."),
        button("Delete…", remove),
        submit("Save"),
      ),
  );
}

/** Reads the item afresh, since an index may hold only part of it. @param {Table} table @param {Item} Key */
export async function openItem(table, Key) {
  const [expiry, body] = [h("div"), h("div", {}, loading())];
  const { close, signal } = openDialog(keyText(table, Key), expiry, body);
  fill(expiry, lifetime(table, Key, signal));
  const gone = empty("This item has expired or been deleted");
  try {
    const { Item: item } = await call("GetItem", { TableName: table.TableName, Key, ConsistentRead: true });
    fill(body, item ? editForm(table, Key, item, close) : gone);
  } catch (error) {
    fill(body, isRefusal(error, "ItemNotFoundException") ? gone : fill(errorBox(), messageOf(error)));
  }
}

/** @param {Table} table */
export function openNewItem(table) {
  const [editor, errors] = [attributeEditor(table, undefined, false), errorBox()];
  const ttl = h("input", { placeholder: "none" });
  const onsubmit = guarded(errors, async () => {
    const text = ttl.value.trim();
    const own = text && {
      [TTL]: text === "never" ? { S: text } : { N: String(parseDuration(text, "The item's own TTL")) },
    };
    await call("PutItem", {
      TableName: table.TableName,
      Item: { ...Object.fromEntries(editor.edits().map(({ name, after }) => [name, after])), ...own },
      ConditionExpression: "attribute_not_exists(#key)",
      ExpressionAttributeNames: { "#key": keyNames(table)[0] },
    }).catch((error) => {
      throw isRefusal(error, "ConditionalCheckFailedException")
        ? new Error("There is already an item with this key.")
        : error;
    });
    announceChange();
    close();
  });
  const form = h(
    "form",
    { className: "stack", onsubmit },
    editor.element,
    field(
      "Own TTL",
      ttl,
      "A duration such as 30m, or never to pin it. Leave it blank to follow the table's rules.",
    ),
    errors,
    h("footer", {}, submit("Create")),
  );
  const { close } = openDialog(`New item in ${table.TableName}`, form);
  form.querySelector("textarea")?.focus();
}
