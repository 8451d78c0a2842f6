// Editing a table's rules. No change is offered until its effect has been shown.

import { call, forecast } from "./api.js";
import { forecastChart } from "./chart.js";
import { card, confirmChange, errorBox, field, fill, grid, guarded, h, hint, select, submit } from "./dom.js";
import { count, duration, items, parseDuration } from "./format.js";
import { announceChange } from "./live.js";
import { may } from "./server.js";

/** @type {Record<string, string>} */
const READS = {
  HIDE: "Hide them",
  ERROR: "Hide them, and fail a get that finds nothing",
  SHOW: "Show them until removal, as DynamoDB does",
};
/** @type {Record<string, string>} */
const REMOVALS = { ACTIVE: "In the background", ON_ACCESS: "When a get or a write names the key" };
/** @type {Record<string, string>} */
const WHEN_FULL = {
  EVICT_LOWEST: "Evict the lowest sort key",
  EVICT_HIGHEST: "Evict the highest sort key",
  REJECT: "Reject the write",
};

/** @param {number | null | undefined} seconds */
const secondsText = (seconds) => (seconds ? duration(seconds * 1000) : "");

/** `null` if it is blank. @param {HTMLInputElement} input @param {string} label */
function secondsIn(input, label) {
  if (!input.value.trim()) return null;
  const seconds = parseDuration(input.value, label) / 1000;
  if (!Number.isInteger(seconds)) throw new Error(`${label} must be a whole number of seconds.`);
  return seconds;
}

/** Each field's label, and its value in words. @param {Policy} policy @returns {Record<keyof Policy, [string, string]>} */
const inWords = (policy) => ({
  MaxAgeSeconds: ["Max age", policy.MaxAgeSeconds == null ? "none" : duration(policy.MaxAgeSeconds * 1000)],
  MaxAgeIsHardLimit: ["Hard limit", policy.MaxAgeIsHardLimit ? "yes" : "no"],
  ExpiredReads: ["Expired items in reads", READS[policy.ExpiredReads]],
  Removal: ["Removal", REMOVALS[policy.Removal]],
  RemovalDelaySeconds: ["Removal delay", secondsText(policy.RemovalDelaySeconds) || "none"],
  MaxItemsPerPartition: [
    "Items per partition",
    policy.MaxItemsPerPartition ? count(policy.MaxItemsPerPartition) : "any number",
  ],
  WhenFull: ["When a partition is full", WHEN_FULL[policy.WhenFull]],
});

/** @param {string[][]} rows each a setting, what it is and what it would be */
const differences = (rows) =>
  grid(
    ["Setting", "Now", "After"],
    h("tbody", {}, ...rows.map((row) => h("tr", {}, ...row.map((text) => h("td", {}, text))))),
  );

/**
 * @param {string} name @param {object} proposal for ForecastExpiry @param {string[][]} changes
 * @param {(isConfirmed: boolean) => Promise<unknown>} apply @param {string} fate of what would expire
 */
function previewAndApply(name, proposal, changes, apply, fate) {
  return confirmChange(`Preview of the change to ${name}`, async (signal) => {
    const result = await forecast(name, proposal, signal);
    const [lost, chart] = [result.ItemsExpiringNow, forecastChart()];
    const about = result.Sampled ? "about " : "";
    const suspect = result.Suspect.reduce((sum, { Count }) => sum + Count, 0);
    const imminent = result.Buckets[0]?.Items ?? 0;
    chart.draw(result);
    const verdict = lost
      ? `This would expire ${about}${count(lost)} of ${items(result.StoredItems)} at once. ${fate}`
      : "Nothing would expire at once.";
    return {
      preview: [
        h("p", { className: `notice ${lost ? "bad" : "good"}`, role: "status" }, verdict),
        imminent > 0 &&
          h("p", "notice warn", `Within a minute, ${about}${items(imminent)} would reach a deadline.`),
        suspect > 0 && h("p", "notice warn", `The TTL value is suspect in ${about}${items(suspect)}.`),
        differences(changes),
        result.StoredItems > 0 && h("div", {}, h("h3", {}, "What would expire when"), chart.element),
        !may("ADMIN") && hint("Applying it takes an admin key."),
      ],
      label: lost ? `Expire ${about}${items(lost)} and apply` : "Apply",
      isHarmful: lost > 0,
      // Without a confirmation, the server refuses a change that has turned harmful since the preview.
      act: may("ADMIN") ? () => apply(lost > 0) : undefined,
    };
  });
}

/** @param {() => Promise<boolean>} change resolves to whether it was made @param {...Child} fields */
function changeForm(change, ...fields) {
  const [errors, outcome] = [errorBox(), h("span", { className: "saved", role: "status" })];
  const onsubmit = guarded(errors, async () => {
    fill(outcome, (await change()) && "Applied.");
    announceChange();
  });
  return h(
    "form",
    { className: "stack", onsubmit, oninput: () => fill(outcome) },
    ...fields,
    errors,
    h("div", "row", submit("Preview…"), outcome),
  );
}

/** @param {Table} table @param {Policy} policy */
function policyForm({ TableName, KeySchema }, policy) {
  const hasNoSortKey = KeySchema.length < 2;
  const maxAge = h("input", { value: secondsText(policy.MaxAgeSeconds), placeholder: "none" });
  const isHard = h("input", { type: "checkbox", checked: policy.MaxAgeIsHardLimit });
  const [reads, removal] = [select(READS, policy.ExpiredReads), select(REMOVALS, policy.Removal)];
  const delay = h("input", { value: secondsText(policy.RemovalDelaySeconds), placeholder: "none" });
  const cap = h("input", {
    type: "number",
    min: "1",
    max: "10000",
    value: String(policy.MaxItemsPerPartition ?? ""),
    placeholder: "any number",
    disabled: hasNoSortKey,
  });
  const whenFull = Object.assign(select(WHEN_FULL, policy.WhenFull), { disabled: hasNoSortKey });

  async function change() {
    /** @type {Policy} */
    const wanted = {
      MaxAgeSeconds: secondsIn(maxAge, "The max age"),
      MaxAgeIsHardLimit: isHard.checked,
      ExpiredReads: reads.value,
      Removal: removal.value,
      RemovalDelaySeconds: secondsIn(delay, "The removal delay") ?? 0,
      MaxItemsPerPartition: cap.value ? cap.valueAsNumber : null,
      WhenFull: whenFull.value,
    };
    const [before, after] = [inWords(policy), inWords(wanted)];
    // Only what was edited is sent, so that another operator's change to the rest stays.
    const edited = /** @type {(keyof Policy)[]} */ (Object.keys(wanted)).filter(
      (key) => before[key][1] !== after[key][1],
    );
    if (edited.length === 0) throw new Error("Change a setting first.");
    const ExpiryPolicy = Object.fromEntries(edited.map((key) => [key, wanted[key]]));
    const changes = edited.map((key) => [...before[key], after[key][1]]);
    return previewAndApply(
      TableName,
      { ExpiryPolicy },
      changes,
      async (Confirm) => {
        await call("UpdateExpiryPolicy", { TableName, ExpiryPolicy, Confirm });
        policy = wanted;
      },
      "That cannot be undone.",
    );
  }

  return changeForm(
    change,
    h(
      "div",
      "columns",
      field("Max age", maxAge, "Counted from an item's last write: 90s, 12h or 30d, for example."),
      field("Hard limit", isHard, "The max age also caps pinned items and their own TTLs."),
      field("Expired items in reads", reads),
      field("Removal", removal),
      field(
        "Items per partition",
        cap,
        hasNoSortKey
          ? "A capped list needs a table with a sort key."
          : "Makes each partition a capped list, of up to 10,000.",
      ),
      field("When a partition is full", whenFull),
      field("Removal delay", delay, "Keeps items stored this long after their deadlines."),
    ),
  );
}

/** @param {Table} table @param {string | undefined} current */
function attributeForm({ TableName }, current) {
  const input = h("input", { value: current ?? "", placeholder: "none", maxLength: 255, spellcheck: false });

  /** The API cannot switch from one attribute to another in one call. @param {string} wanted */
  async function apply(wanted) {
    /** @param {string} AttributeName @param {boolean} Enabled */
    const set = async (AttributeName, Enabled) => {
      await call("UpdateTimeToLive", { TableName, TimeToLiveSpecification: { AttributeName, Enabled } });
      current = Enabled ? AttributeName : undefined;
    };
    if (current) await set(current, false);
    if (wanted) await set(wanted, true);
  }

  async function change() {
    const wanted = input.value.trim();
    if (wanted === (current ?? "")) throw new Error("Change the attribute first.");
    const changes = [["TTL attribute", current ?? "none", wanted || "none"]];
    if (wanted) {
      const fate = "Switching TTL off within the server's undo window brings them back.";
      return previewAndApply(TableName, { AttributeName: wanted }, changes, () => apply(wanted), fate);
    }
    return confirmChange(`Preview of the change to ${TableName}`, async () => ({
      preview: [
        h("p", "notice good", "Nothing would expire at once."),
        differences(changes),
        hint(
          "The attribute would give no more deadlines. What has expired stays expired, unless it is still in the undo window.",
        ),
      ],
      label: "Apply",
      act: may("ADMIN") ? () => apply("") : undefined,
    }));
  }
  return changeForm(
    change,
    h(
      "div",
      "columns",
      field("TTL attribute", input, "A top-level Number in epoch seconds. Leave it blank for none."),
    ),
  );
}

/** @param {Table} table @param {Policy} policy @param {string | undefined} attribute */
export const policyTab = (table, policy, attribute) => [
  !may("ADMIN") && h("p", "notice", "This key can preview a change. Applying one takes an admin key."),
  card(
    "Expiry policy",
    hint(
      "An item's own TTL decides if it has one. Otherwise the earlier of the max age and the TTL attribute does.",
    ),
    policyForm(table, policy),
  ),
  card("Time To Live", attributeForm(table, attribute)),
];
