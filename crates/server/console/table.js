// What the pages of one table share: its heading, its tabs and the banner of a hold.

import { call, ttlAttribute } from "./api.js";
import { button, confirmChange, errorBox, h, hint, patch } from "./dom.js";
import { feedCard } from "./feed.js";
import { items, time } from "./format.js";
import { itemsTab } from "./items.js";
import { announceChange, poll } from "./live.js";
import { overviewTab, statistics } from "./overview.js";
import { policyTab } from "./policy.js";
import { may } from "./server.js";
import { describeExpiry, ruleBadges } from "./vitals.js";

const TABS = { overview: "Overview", items: "Items", policy: "Policy", feed: "Live feed" };

/** @param {string} TableName */
async function resume(TableName) {
  await confirmChange(`Resume expiry of ${TableName}`, async () => {
    const { ItemsExpiringNow: lost } = await call("ResumeExpiry", { TableName, DryRun: true });
    return {
      preview: [
        h(
          "p",
          `notice ${lost ? "bad" : "good"}`,
          lost ? `${items(lost)} would expire at once, for good.` : "Nothing would expire at once.",
        ),
      ],
      label: lost ? `Expire ${items(lost)} and resume` : "Resume",
      isHarmful: lost > 0,
      act: () => call("ResumeExpiry", { TableName, Confirm: lost > 0 }),
    };
  });
  announceChange();
}

/** @param {string} name @param {NonNullable<Expiry["Held"]>} held */
const heldBanner = (name, held) =>
  h(
    "div",
    "notice warn row spread",
    h(
      "p",
      {},
      h("strong", {}, "Expiry is held. "),
      `This table comes from a backup of ${time(held.BackupTakenAtMillis)}, with ${items(held.ItemsOverdueWhenRestored)} overdue when it was restored. Nothing is hidden or removed until expiry resumes.`,
    ),
    may("ADMIN") ? button("Resume expiry…", () => resume(name)) : hint("Resuming takes an admin key."),
  );

/** @param {string} name @param {string} tab @param {AbortSignal} signal */
export async function tablePage(name, tab, signal) {
  const readRules = () => Promise.all([describeExpiry(name), ttlAttribute(name)]);
  const [{ Table: table }, [expiry, attribute]] = await Promise.all([
    call("DescribeTable", { TableName: name }),
    readRules(),
  ]);
  const current = Object.hasOwn(TABS, tab) ? tab : "overview";
  const [rules, banner, figures, errors] = [h("div"), h("div"), h("div", "statistics"), errorBox()];

  /** @param {Expiry} expiry @param {string | undefined} attribute */
  function draw(expiry, attribute) {
    patch(rules, ruleBadges(expiry, attribute));
    patch(banner, expiry.Held && heldBanner(name, expiry.Held));
    patch(figures, ...statistics(name, expiry));
  }
  draw(expiry, attribute);
  poll({ signal, errors }, async () => draw(...(await readRules())));

  const content = {
    overview: () => [figures, ...overviewTab(table, signal)],
    items: () => itemsTab(table, signal),
    policy: () => policyTab(table, expiry.ExpiryPolicy, attribute),
    feed: () => [feedCard(table, signal, 200)],
  }[/** @type {keyof typeof TABS} */ (current)]();
  const links = Object.entries(TABS).map(([id, label]) =>
    h("a", { id: `tab-${id}`, href: `#/${name}/${id}`, ariaCurrent: id === current ? "page" : null }, label),
  );
  return [
    h("header", "row", h("h1", {}, h("a", { href: "#/" }, "Tables"), h("span", "hint", " / "), name), rules),
    h("nav", { className: "tabs", ariaLabel: "Pages of this table" }, ...links),
    errors,
    banner,
    ...content,
  ];
}
