// The item browser: a scan or a query, a page at a time.

import { call } from "./api.js";
import {
  badge,
  button,
  empty,
  errorBox,
  field,
  fill,
  grid,
  guarded,
  h,
  hint,
  loading,
  select,
  submit,
} from "./dom.js";
import { items, RULES } from "./format.js";
import { openItem, openNewItem } from "./item.js";
import { announceChange, countdown, poll } from "./live.js";
import { may } from "./server.js";
import { attribute, attributes, fromText, keyNames, keyOf, keyType, summary, typeOf } from "./values.js";

const [PAGE_ITEMS, MOST_COLUMNS] = [25, 8];
const COMPARISONS = {
  "#s = :a": "=",
  "#s < :a": "<",
  "#s <= :a": "≤",
  "#s > :a": ">",
  "#s >= :a": "≥",
  "begins_with(#s, :a)": "begins with",
  "#s BETWEEN :a AND :b": "between",
};

/** @typedef {{ operation: "Scan" | "Query", request: object, source: Keyed }} Search */

/** @param {Table} table @param {(search: Search) => void} run */
function searchForm(table, run) {
  const sources = [table, ...(table.GlobalSecondaryIndexes ?? []), ...(table.LocalSecondaryIndexes ?? [])];
  const from = select(Object.fromEntries(sources.map((source, at) => [at, source.IndexName ?? "the table"])));
  const [partition, low, high] = ["any", "any", "upper bound"].map((placeholder) =>
    h("input", { placeholder, spellcheck: false }),
  );
  const [comparison, order] = [select(COMPARISONS), select({ up: "ascending", down: "descending" })];
  const [fields, errors] = [h("div", "contents"), errorBox()];
  const upTo = field("and", high);
  const showRange = () => {
    upTo.hidden = !comparison.value.includes(":b");
  };

  function layOut() {
    const [partitionKey, sortKey] = keyNames(sources[from.selectedIndex]);
    for (const input of [partition, low, high]) input.value = "";
    fill(
      fields,
      field(partitionKey, partition),
      ...(sortKey ? [field("Comparison", comparison), field(sortKey, low), upTo, field("Order", order)] : []),
    );
    showRange();
  }

  /** @returns {Search} */
  function search() {
    const source = sources[from.selectedIndex];
    const [{ IndexName }, [partitionKey, sortKey]] = [source, keyNames(source)];
    if (!partition.value) {
      if (low.value || (sortKey && order.value === "down"))
        throw new Error(`To compare or order by ${sortKey}, give a value for ${partitionKey} too.`);
      return { operation: "Scan", request: { IndexName }, source };
    }
    /** @param {string} name @param {HTMLInputElement} input */
    const value = (name, input) => fromText(keyType(table, name), input.value, name);
    const request = {
      IndexName,
      KeyConditionExpression: low.value ? `#p = :p AND ${comparison.value}` : "#p = :p",
      ExpressionAttributeNames: { "#p": partitionKey, ...(low.value && { "#s": sortKey }) },
      ExpressionAttributeValues: {
        ":p": value(partitionKey, partition),
        ...(low.value && { ":a": value(sortKey, low) }),
        ...(low.value && !upTo.hidden && { ":b": value(sortKey, high) }),
      },
      ScanIndexForward: order.value === "up",
    };
    return { operation: "Query", request, source };
  }

  [from.onchange, comparison.onchange] = [layOut, showRange];
  layOut();
  return h(
    "form",
    { className: "card", role: "search", onsubmit: guarded(errors, () => run(search())) },
    h(
      "div",
      "row search",
      sources.length > 1 && field("Read from", from),
      fields,
      submit("Search"),
      may("WRITE") && button("New item", () => openNewItem(table), "apart"),
    ),
    errors,
  );
}

/** @param {Item} item */
function expiryCells(item) {
  const [deadline, rule] = [item["ebb:expires_at_ms"]?.N, item["ebb:rule"]?.S ?? "NONE"];
  const isPinned = !deadline && item["ebb:ttl_ms"]?.S === "never";
  return [
    h("td", "number", deadline ? countdown(Number(deadline)) : h("span", "hint", "never")),
    h("td", {}, isPinned ? badge("Pinned", "good") : badge(RULES[rule], rule === "NONE" ? "" : "accent")),
  ];
}

/** @param {Table} table @param {Keyed} source @param {Item[]} found */
function itemGrid(table, source, found) {
  const keys = [...new Set([...keyNames(table), ...keyNames(source)])];
  const others = [...new Set(found.flatMap((item) => attributes(item).map(([name]) => name)))].filter(
    (name) => !keys.includes(name),
  );
  const shown = others.sort().slice(0, MOST_COLUMNS);
  const rows = found.map((item) => {
    const key = keyOf(table, item);
    /** @param {string} name */
    const cell = (name) => {
      const value = attribute(item, name);
      return h("td", `data ${value ? typeOf(value) : ""}`, value && summary(value));
    };
    const open = Object.assign(
      button(summary(item[keys[0]]), () => openItem(table, key), "link"),
      { id: `item-${JSON.stringify(key)}` },
    );
    return h(
      "tr",
      {},
      h("td", "data", open),
      ...keys.slice(1).map(cell),
      ...expiryCells(item),
      ...shown.map(cell),
    );
  });
  // The space keeps a name that starts with # from being taken for a column of numbers.
  const headings = [
    ...keys.map((name) => ` ${name}`),
    "#Expires in",
    "Rule",
    ...shown.map((name) => ` ${name}`),
  ];
  return [
    grid(headings, h("tbody", {}, ...rows)),
    others.length > shown.length && hint("Open an item to see the rest of its attributes."),
  ];
}

/** @param {Table} table @param {AbortSignal} signal */
export function itemsTab(table, signal) {
  /** What is wanted: a search, and where each of its pages up to the current one starts. @type {Search & { starts: (Item | undefined)[] }} */
  let view = { operation: "Scan", request: {}, source: table, starts: [undefined] };
  /** @type {Item | undefined} */
  let nextStart;
  let drawn = "";
  const [results, errors, position] = [
    h("div", {}, loading()),
    errorBox(),
    h("p", { className: "hint", role: "status" }),
  ];

  /** @param {typeof view} wanted */
  function go(wanted) {
    [view, nextStart, results.ariaBusy] = [wanted, undefined, "true"];
    announceChange();
  }
  const previous = button(
    "Previous",
    () => view.starts.length > 1 && go({ ...view, starts: view.starts.slice(0, -1) }),
  );
  const next = button("Next", () => nextStart && go({ ...view, starts: [...view.starts, nextStart] }));

  poll({ signal, errors, millis: 2000 }, async () => {
    const asked = view;
    const { operation, request, source, starts } = asked;
    const page = await call(operation, {
      TableName: table.TableName,
      ...request,
      Limit: PAGE_ITEMS,
      ExclusiveStartKey: starts.at(-1),
      ReturnExpiry: "ALL",
    }).finally(() => {
      results.ariaBusy = null;
    });
    if (asked !== view) return;
    nextStart = page.LastEvaluatedKey;
    [previous.disabled, next.disabled] = [starts.length === 1, !nextStart];
    // What is left of an item's own TTL differs at every read, and is not shown.
    const content = JSON.stringify([asked, page], (name, value) => (name === "ebb:ttl_ms" ? value.S : value));
    if (content === drawn) return;
    drawn = content;
    const nothing = nextStart
      ? "Only expired items on this page"
      : starts.length > 1
        ? "No more items"
        : operation === "Query"
          ? "No live item matches"
          : "No live items";
    const scrolledBy = results.firstElementChild?.scrollLeft ?? 0;
    fill(results, ...(page.Items.length ? itemGrid(table, source, page.Items) : [empty(nothing)]));
    results.firstElementChild?.scrollTo(scrolledBy, 0);
    fill(position, `Page ${starts.length} · ${items(page.Items.length)}`);
  });
  return [
    searchForm(table, (search) => go({ ...search, starts: [undefined] })),
    errors,
    h("section", "card", results, h("footer", {}, position, previous, next)),
  ];
}
