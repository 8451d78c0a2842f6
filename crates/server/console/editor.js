// The form for an item's attributes, one row for each.

import { button, h, select } from "./dom.js";
import {
  attributes,
  EXAMPLES,
  fromText,
  keyNames,
  keyType,
  parseJson,
  TYPES,
  toText,
  typeOf,
} from "./values.js";

/** @typedef {{ name: string, before?: Value, after?: Value }} Edit */

/**
 * @param {string} name blank for an attribute that is being added
 * @param {Value | undefined} before
 * @param {{ keyType?: keyof Value, isReadOnly?: boolean }} options
 */
function attributeRow(name, before, { keyType, isReadOnly = false }) {
  // A text area turns carriage returns into line feeds, so a string that has one is edited as JSON.
  const isQuoted = Boolean(before?.S?.includes("\r"));
  const text = before ? (isQuoted ? JSON.stringify(before.S) : toText(before)) : "";
  const label = name || "the new attribute";
  const nameInput = h("input", {
    placeholder: "name",
    ariaLabel: "Name of the new attribute",
    required: true,
    spellcheck: false,
  });
  const type = select(
    isQuoted ? { ...TYPES, S: "String, as JSON" } : TYPES,
    keyType ?? (before && typeOf(before)),
  );
  const chosenType = () => /** @type {keyof Value} */ (type.value);
  const input = h("textarea", {
    value: text,
    rows: Math.min(8, text.split("\n").length),
    ariaLabel: `Value of ${label}`,
    placeholder: before ? "" : EXAMPLES[chosenType()],
    readOnly: isReadOnly,
    spellcheck: false,
  });
  Object.assign(type, { ariaLabel: `Type of ${label}`, disabled: isReadOnly || Boolean(keyType) });
  // Enter in a one-line value saves, as in any form, and does not slip a line break into it.
  input.onkeydown = (event) => {
    const isOneLine = !input.value.includes("\n") && !["L", "M"].includes(type.value);
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || !isOneLine) return;
    event.preventDefault();
    input.form?.requestSubmit();
  };
  type.onchange = () => {
    input.placeholder = EXAMPLES[chosenType()];
  };
  const remove = Object.assign(
    button("✕", () => element.remove(), "quiet"),
    { ariaLabel: `Remove ${label}` },
  );
  /** @type {HTMLElement} */
  const element = h(
    "div",
    "attribute",
    name ? h("span", keyType ? "data key" : "data", name) : nameInput,
    type,
    input,
    !keyType && !isReadOnly && remove,
  );

  /** Nothing for a row that was left as it was. @returns {Edit[]} */
  function edits() {
    if (!element.parentNode) return before ? [{ name, before }] : [];
    if (before && input.value === text && chosenType() === typeOf(before)) return [];
    const own = name || nameInput.value;
    const after =
      isQuoted && chosenType() === "S"
        ? { S: String(parseJson(input.value, new Error(`${own} must be a JSON string, in double quotes.`))) }
        : fromText(chosenType(), input.value, own);
    return [{ name: own, before, after }];
  }
  return { element, edits, name: () => name || nameInput.value };
}

/** @param {Table} table @param {Item | undefined} item none for a new one @param {boolean} isReadOnly */
export function attributeEditor(table, item, isReadOnly) {
  const keys = keyNames(table);
  const rows = [
    ...keys.map((name) =>
      attributeRow(name, item?.[name], { keyType: keyType(table, name), isReadOnly: Boolean(item) }),
    ),
    ...attributes(item ?? {})
      .filter(([name]) => !keys.includes(name))
      .map(([name, value]) => attributeRow(name, value, { isReadOnly })),
  ];
  const list = h("div", "stack tight", ...rows.map((row) => row.element));

  function add() {
    const row = attributeRow("", undefined, {});
    rows.push(row);
    list.append(row.element);
    row.element.querySelector("input")?.focus();
  }

  /** One for each attribute that was added, changed or removed. */
  function edits() {
    const names = rows.filter((row) => row.element.parentNode).map((row) => row.name());
    const repeated = names.find((name, at) => names.indexOf(name) !== at);
    if (repeated !== undefined) throw new Error(`There are two attributes called ${repeated}.`);
    /** One that was removed and added again is a change. @type {Map<string, Edit>} */
    const byName = new Map();
    for (const edit of rows.flatMap((row) => row.edits())) {
      byName.set(edit.name, { ...edit, before: byName.get(edit.name)?.before ?? edit.before });
    }
    return [...byName.values()];
  }
  return {
    element: h(
      "div",
      "stack tight",
      list,
      !isReadOnly && h("div", {}, button("Add attribute", add, "quiet")),
    ),
    edits,
  };
}
