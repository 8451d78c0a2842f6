// The two drawings: what expires when, and a sparkline. Colours come from the style sheet.

import { grid, h, patch } from "./dom.js";
import { bytes, compact, count, duration, items } from "./format.js";

const [TOP, BASE, HEIGHT] = [22, 170, 196];
/** Enough for the axis to read as time even when all is due at once. */
const FEWEST_BUCKETS = [60, 300, 900, 3600, 10_800, 21_600];
const LAST_BUCKET = 18;

/** @param {string} tag @param {Record<string, string | number>} attributes @param {...(Node | string)} children */
function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/** @param {Forecast} forecast */
function barsOf({ Overdue, Buckets, NeverExpiring, NowMillis }) {
  const padding = FEWEST_BUCKETS.slice(Buckets.length).map((seconds) => ({
    Items: 0,
    Bytes: 0,
    UntilMillis: NowMillis + seconds * 1000,
  }));
  const spans = [...Buckets, ...padding];
  const ends = spans.map((span) => duration(span.UntilMillis - NowMillis, 1));
  const timed = spans.map((span, at) => ({
    ...span,
    tone: "due",
    label: at === LAST_BUCKET ? "later" : `≤${ends[at]}`,
    name:
      at === LAST_BUCKET
        ? `After ${ends[at - 1]}`
        : at
          ? `In ${ends[at - 1]} to ${ends[at]}`
          : `Within ${ends[at]}`,
  }));
  return [
    { ...Overdue, tone: "overdue", label: "past", name: "Past the deadline" },
    ...timed,
    { ...NeverExpiring, tone: "never", label: "never", name: "Never" },
  ];
}

/** A bar chart of a forecast, with the same figures as a table. */
export function forecastChart() {
  const [picture, rows] = [h("div", { className: "scroll chart", tabIndex: 0 }), h("tbody")];
  const figures = h(
    "details",
    {},
    h("summary", {}, "Show as a table"),
    grid(["Expires", "#Items", "#Size"], rows),
  );

  /** @param {Forecast} forecast */
  function draw(forecast) {
    const bars = barsOf(forecast);
    const [most, step] = [Math.max(1, ...bars.map((bar) => bar.Items)), 100 / bars.length];
    const shapes = bars.map((bar, at) => {
      const height = bar.Items && Math.max(2, (bar.Items / most) * (BASE - TOP));
      const middle = `${(at + 0.5) * step}%`;
      return svg(
        "g",
        { class: bar.tone },
        svg("title", {}, `${bar.name}: ${items(bar.Items)}, ${bytes(bar.Bytes)}`),
        svg("rect", {
          x: `${(at + 0.14) * step}%`,
          width: `${0.72 * step}%`,
          y: BASE - height,
          height,
          rx: 2,
        }),
        svg(
          "text",
          { x: middle, y: BASE - height - 6, class: "amount" },
          bar.Items ? compact(bar.Items) : "",
        ),
        svg("text", { x: middle, y: BASE + 18 }, bar.label),
      );
    });
    const axis = svg("line", { x1: 0, x2: "100%", y1: BASE, y2: BASE });
    const label = "Items by when they expire. The table that follows has the figures.";
    // The width is the least at which the labels fit; the style sheet stretches it.
    patch(
      picture,
      svg(
        "svg",
        { role: "img", "aria-label": label, width: bars.length * 46, height: HEIGHT },
        axis,
        ...shapes,
      ),
    );
    patch(
      rows,
      ...bars
        .filter((bar) => bar.Items)
        .map((bar) =>
          h(
            "tr",
            {},
            h("td", {}, bar.name),
            h("td", "number", count(bar.Items)),
            h("td", "number", bytes(bar.Bytes)),
          ),
        ),
    );
  }
  return { element: h("div", {}, picture, figures), draw };
}

/** The newest value is at the right. @param {number[]} values @param {number} length how many fill it */
export function sparkline(values, length) {
  const most = Math.max(...values) || 1;
  const points = values.map((value, at) => `${length - values.length + at + 1},${22 - (20 * value) / most}`);
  return svg(
    "svg",
    { class: "sparkline", viewBox: `0 0 ${length} 24`, preserveAspectRatio: "none", "aria-hidden": "true" },
    svg("line", { x1: 0, x2: length, y1: 22, y2: 22 }),
    svg("polyline", { points: points.join(" ") }),
  );
}
