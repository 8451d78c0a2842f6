// A table at a glance: its figures, what expires when, and suspect TTL values.

import { forecast } from "./api.js";
import { forecastChart } from "./chart.js";
import { badge, button, card, empty, errorBox, fill, h, hint, loading, patch } from "./dom.js";
import { feedCard } from "./feed.js";
import { count, items, RULES } from "./format.js";
import { openItem } from "./item.js";
import { poll } from "./live.js";
import { keyText } from "./values.js";
import { lag, removalRate } from "./vitals.js";

/** The smallest sample that the server takes, for a first picture at any table size. */
const QUICK = { SampleSize: 1000 };

/** @type {Record<string, [string, string]>} */
const SUSPECTS = {
  NOT_A_NUMBER: ["Not a Number", "The value is ignored."],
  NOT_POSITIVE: ["Zero or less", "The value is ignored."],
  TOO_OLD: ["Over five years old", "The value is ignored."],
  MILLISECONDS: ["Looks like milliseconds", "Millennia away, as seconds."],
  TOO_LARGE: ["Too large", "It means never."],
};

/** By table, to show while a new one is on its way. @type {Map<string, Forecast>} */
const lastForecasts = new Map();

/** @param {string} name @param {Expiry} expiry */
export function statistics(name, expiry) {
  /** @param {string} label @param {Child} value @param {string} note */
  const tile = (label, value, note) =>
    h("div", "card", h("h2", {}, label), h("p", "figure", value), hint(note));
  const byRule = Object.entries(expiry.RemovedByRule).flatMap(([rule, removed]) =>
    removed ? `${RULES[rule]}: ${count(removed)}` : [],
  );
  const evicted = expiry.EvictedItems ? [`${count(expiry.EvictedItems)} more evicted`] : [];
  return [
    tile(
      "Stored items",
      count(expiry.StoredItems),
      expiry.LateUpdates
        ? `Updates that came too late: ${count(expiry.LateUpdates)}`
        : "Expired ones too, until removed",
    ),
    tile(
      "Removed",
      count(expiry.RemovedItems),
      [...byRule, ...evicted].join(" · ") || "Nothing has expired yet",
    ),
    tile("Removal rate", removalRate(name), "Over the last few seconds"),
    tile("Lag", lag(expiry), "How overdue the oldest removal is"),
  ];
}

/** @param {Table} table @param {Forecast} forecast */
function suspects(table, { Suspect, Sampled }) {
  if (Suspect.length === 0) {
    return [
      empty(
        Sampled ? "None in the sample" : "None",
        hint("TTL values that are ignored or look like mistakes show up here."),
      ),
    ];
  }
  return Suspect.map(({ Kind, Count, SampleKeys }) => {
    const [name, effect] = SUSPECTS[Kind] ?? [Kind, ""];
    const keys = SampleKeys.map((key) =>
      Object.assign(
        button(keyText(table, key), () => openItem(table, key), "link"),
        { id: `suspect-${JSON.stringify(key)}` },
      ),
    );
    return h(
      "div",
      "suspect",
      h(
        "div",
        "row tight",
        h("strong", {}, name),
        badge(`${Sampled ? "about " : ""}${items(Count)}`, "warn"),
        hint(effect),
      ),
      h("div", "row tight", ...keys),
    );
  });
}

/** @param {Table} table @param {AbortSignal} signal */
export function overviewTab(table, signal) {
  const name = table.TableName;
  const [chart, errors, note] = [forecastChart(), errorBox(), hint("")];
  const [picture, suspect] = [h("div", {}, loading()), h("div", "stack", loading())];

  /** @param {Forecast} result */
  function draw(result, isRough = false) {
    lastForecasts.set(name, result);
    chart.draw(result);
    if (result.StoredItems === 0)
      patch(picture, empty("This table is empty", hint("Its items will show here by their deadlines.")));
    else if (!picture.contains(chart.element)) fill(picture, chart.element);
    const basis = result.Sampled
      ? `Estimated from ${count(result.ItemsRead)} of ${items(result.StoredItems)}.`
      : "Every item is counted.";
    patch(
      note,
      result.StoredItems > 0 && `Items by the time they have left. ${basis}`,
      isRough && " Refining…",
    );
    patch(suspect, ...suspects(table, result));
  }

  const last = lastForecasts.get(name);
  if (last) draw(last, true);
  let hasPicture = Boolean(last);
  poll({ signal, errors, millis: 2000 }, async () => {
    if (!hasPicture) {
      const rough = await forecast(name, QUICK, signal);
      hasPicture = true;
      draw(rough, rough.Sampled);
      if (!rough.Sampled) return;
    }
    draw(await forecast(name, {}, signal));
  });
  return [
    card("What expires when", note, errors, picture),
    h("div", "columns", card("Suspect TTL values", suspect), feedCard(table, signal, 5)),
  ];
}
