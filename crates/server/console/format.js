// Numbers, times and durations as people read and write them.

const UNITS = {
  y: 365 * 86_400_000,
  w: 7 * 86_400_000,
  d: 86_400_000,
  h: 3_600_000,
  m: 60_000,
  s: 1000,
  ms: 1,
};
const SPELLINGS = {
  y: /^y(ears?)?$/,
  w: /^w(eeks?)?$/,
  d: /^d(ays?)?$/,
  h: /^h(ours?|rs?)?$/,
  m: /^m(in(ute)?s?)?$/,
  s: /^s(ec(ond)?s?)?$/,
  ms: /^ms$/,
};
const LAST_DATE = 253_402_300_799_999;

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/** @param {number} number */
export const count = (number) => whole.format(number);

/** @param {number} number */
export const compact = (number) => short.format(number);

/** @param {number} number */
export const items = (number) => `${count(number)} ${number === 1 ? "item" : "items"}`;

/** @param {number} number */
export function bytes(number) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, number)) / 3));
  return `${Number((number / 1000 ** power).toFixed(1))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** @param {number} millis since the epoch */
export const time = (millis) =>
  millis > LAST_DATE
    ? "after the year 9999"
    : `${new Date(millis).toISOString().slice(0, 19).replace("T", " ")} UTC`;

/** Such as "2h 30m": exact, unless cut to the `most` largest units. @param {number} millis */
export function duration(millis, most = Infinity) {
  let left = Math.floor(millis);
  const parts = Object.entries(UNITS).flatMap(([unit, size]) => {
    if (unit === "w") return [];
    const amount = Math.floor(left / size);
    left -= amount * size;
    return amount > 0 || left < Math.floor(millis) ? [{ unit, amount }] : [];
  });
  const shown = parts.slice(0, most).filter(({ amount }) => amount > 0);
  return shown.map(({ unit, amount }) => `${amount}${unit}`).join(" ") || "0s";
}

/** An item is still live at its deadline. @param {number} millis */
export const remaining = (millis) => (millis < 0 ? "expired" : duration(Math.ceil(millis / 1000) * 1000, 2));

/** Milliseconds from such as "90m", "1.5 days" or "2h 30m". @param {string} text @param {string} label */
export function parseDuration(text, label) {
  const part = /(\d+(?:\.\d+)?)\s*([a-z]+)\s*/g;
  const terms = [...text.matchAll(part)].map(([, amount, word]) => {
    const unit = Object.entries(SPELLINGS).find(([, spelling]) => spelling.test(word))?.[0];
    return Number(amount) * UNITS[/** @type {keyof typeof UNITS} */ (unit)];
  });
  const millis = Math.round(terms.reduce((sum, term) => sum + term, 0));
  if (terms.length === 0 || text.replace(part, "").trim() || Number.isNaN(millis)) {
    throw new Error(`${label} must be a duration with its unit, such as 90s, 2h 30m or 30d.`);
  }
  if (!Number.isSafeInteger(millis)) throw new Error(`${label} is too long.`);
  return millis;
}

/** @type {Record<string, string>} */
export const RULES = { ATTRIBUTE: "TTL attribute", MAX_AGE: "Max age", ITEM: "Own TTL", NONE: "No rule" };
