// The list of tables.

import { call, isRefusal, ttlAttribute } from "./api.js";
import { badge, button, empty, errorBox, fill, grid, h, hint, loading, patch } from "./dom.js";
import { count } from "./format.js";
import { announceChange, poll } from "./live.js";
import { server } from "./server.js";
import { describeExpiry, lag, removalRate, ruleBadges } from "./vitals.js";

/** Each row costs two requests a refresh. */
const ROWS = 25;

async function listTables() {
  const names = [];
  /** @type {string | undefined} */
  let after;
  do {
    const page = await call("ListTables", { ExclusiveStartTableName: after });
    names.push(...page.TableNames);
    after = page.LastEvaluatedTableName;
  } while (after);
  return names;
}

/** The cells after the name. @param {string} name */
async function figuresOf(name) {
  try {
    const [expiry, attribute] = await Promise.all([describeExpiry(name), ttlAttribute(name)]);
    const suspect = expiry.SuspectWrites ? badge(count(expiry.SuspectWrites), "warn") : "0";
    return [
      ruleBadges(expiry, attribute),
      count(expiry.StoredItems),
      count(expiry.RemovedItems),
      removalRate(name),
      lag(expiry),
      suspect,
    ];
  } catch (error) {
    // It is being restored, or has just been deleted.
    if (isRefusal(error, "ResourceNotFoundException", "ResourceInUseException"))
      return [badge("Not available")];
    throw error;
  }
}

/** @param {AbortSignal} signal */
export function tablesPage(signal) {
  const headings = [
    "Table",
    "Rules",
    "#Stored items",
    "#Removed",
    "#Removal rate",
    "#Lag",
    "#Suspect writes",
  ];
  const [rows, status, errors] = [h("tbody"), h("div", {}, loading()), errorBox()];
  const list = Object.assign(grid(headings, rows), { hidden: true });
  const filter = h("input", {
    type: "search",
    placeholder: "Filter by name",
    ariaLabel: "Filter by name",
    oninput: announceChange,
  });
  let most = ROWS;
  const showMore = () => {
    most += ROWS;
    announceChange();
  };

  /** @param {string} name */
  const rowOf = (name) =>
    h(
      "tr",
      { id: `table-${name}` },
      h("th", { scope: "row" }, h("a", { href: `#/${name}` }, name)),
      ...headings.slice(1).map((heading) => h("td", heading.startsWith("#") ? "number" : "")),
    );

  poll({ signal, errors }, async () => {
    const all = await listTables();
    const matching = all.filter((name) => name.toLowerCase().includes(filter.value.trim().toLowerCase()));
    const names = matching.slice(0, most);
    const figures = await Promise.all(names.map(figuresOf));
    // Rows stay while their figures change, so that a link is never replaced under the pointer.
    if (names.map((name) => `table-${name}`).join() !== [...rows.rows].map((row) => row.id).join())
      fill(rows, ...names.map(rowOf));
    for (const [at, cells] of figures.entries()) {
      for (const [column, cell] of cells.entries()) patch(rows.rows[at].cells[column + 1], cell);
    }
    list.hidden = names.length === 0;
    const advice = server.TablePattern
      ? `This key sees only tables that match ${server.TablePattern}.`
      : `Create one at ${location.origin} with any DynamoDB client, or look around with ebbdb serve --demo.`;
    patch(
      status,
      all.length === 0
        ? empty("No tables yet", hint(advice))
        : names.length === 0 && empty("No table has such a name"),
      matching.length > most &&
        h("footer", {}, hint(`${most} of ${count(matching.length)} tables`), button("Show more", showMore)),
    );
  });
  return [
    h("header", "row spread", h("h1", {}, "Tables"), filter),
    errors,
    h("section", "card", list, status),
  ];
}
