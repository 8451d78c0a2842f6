// A table's figures, as both the list of tables and a table's own page show them.

import { call } from "./api.js";
import { sparkline } from "./chart.js";
import { badge, h } from "./dom.js";
import { compact, count, duration } from "./format.js";

const READINGS_KEPT = 30;
/** The rate is taken over this many readings, and after a longer gap than this it starts again. */
const [RATE_READINGS, LONGEST_GAP_MILLIS] = [6, 60_000];
/** Removal is promised to start within a second. */
const LATE_MILLIS = 1000;

/** By table. @type {Map<string, { at: number, removed: number }[]>} */
const histories = new Map();

/** Also notes the count of removals, from which the rate comes. @param {string} TableName */
export async function describeExpiry(TableName) {
  const expiry = await call("DescribeExpiry", { TableName });
  // In real time, since a test clock stands still.
  const reading = { at: performance.now(), removed: expiry.RemovedItems };
  const history = histories.get(TableName) ?? [];
  const last = history.at(-1);
  if (!last || reading.removed < last.removed || reading.at - last.at > LONGEST_GAP_MILLIS)
    histories.set(TableName, [reading]);
  else if (reading.at - last.at > 500) histories.set(TableName, [...history.slice(-READINGS_KEPT), reading]);
  return expiry;
}

/** @param {string} name */
export function removalRate(name) {
  const history = histories.get(name) ?? [];
  /** @param {number} from @param {number} to */
  const rate = (from, to) =>
    (1000 * (history[to].removed - history[from].removed)) / (history[to].at - history[from].at);
  const rates = history.slice(1).map((_, at) => rate(at, at + 1));
  const text = rates.length
    ? `${compact(rate(Math.max(0, history.length - RATE_READINGS), rates.length))}/s`
    : "…";
  return h("span", "rate", h("span", {}, text), sparkline(rates, READINGS_KEPT));
}

/** @param {Expiry} expiry */
export const lag = ({ LagMillis }) =>
  h("span", LagMillis > LATE_MILLIS ? "late" : "", LagMillis ? duration(LagMillis, 2) : "none");

/** @param {Expiry} expiry @param {string | undefined} ttlAttribute */
export function ruleBadges({ ExpiryPolicy: policy, Held }, ttlAttribute) {
  const rules = [
    ttlAttribute && `TTL on ${ttlAttribute}`,
    policy.MaxAgeSeconds &&
      `${policy.MaxAgeIsHardLimit ? "Hard max" : "Max"} age ${duration(policy.MaxAgeSeconds * 1000)}`,
    policy.MaxItemsPerPartition && `${count(policy.MaxItemsPerPartition)} per partition`,
    policy.Removal === "ON_ACCESS" && "Removal on access",
    policy.ExpiredReads === "SHOW" && "Shows expired items",
  ].flatMap((text) => (text ? badge(text, "accent") : []));
  return h(
    "span",
    "row tight",
    Held && badge("Held", "warn"),
    ...(rules.length ? rules : [badge("No table rules")]),
  );
}
