// Keeping a page up to date, without ever having two of the same request under way.

import { fill, h, messageOf } from "./dom.js";
import { remaining, time } from "./format.js";
import { now } from "./server.js";

const changes = new EventTarget();
let changeCount = 0;

/** Makes everything on the page read again now. */
export function announceChange() {
  changeCount++;
  changes.dispatchEvent(new Event("change"));
}

document.addEventListener("visibilitychange", () => document.hidden || announceChange());

/** Ends early at a change. @param {number} millis */
function rest(millis) {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      changes.removeEventListener("change", wake);
      resolve(undefined);
    };
    const timer = setTimeout(wake, millis);
    changes.addEventListener("change", wake);
  });
}

/**
 * Runs `refresh` now and then every `millis` while the tab is in view, until `signal` ends. Slow
 * ones are spaced further apart, so that an open console takes a small share of the server.
 * @param {{ signal: AbortSignal, errors: HTMLElement, millis?: number }} options
 * @param {() => Promise<unknown>} refresh
 */
export async function poll({ signal, errors, millis = 1000 }, refresh) {
  for (let isFirst = true; !signal.aborted; isFirst = false) {
    const [began, changesBefore] = [performance.now(), changeCount];
    if (isFirst || !document.hidden) {
      const problem = await refresh().then(() => "", messageOf);
      if (!signal.aborted && errors.textContent !== problem) fill(errors, problem);
    }
    const took = performance.now() - began;
    if (changeCount === changesBefore) await rest(Math.max(millis, Math.min(10 * took, 30 * millis)));
  }
}

/** The time left until `deadline`, which `tickCountdowns` keeps current. @param {number} deadline */
export function countdown(deadline) {
  const element = h("span", { className: "countdown", title: time(deadline) });
  element.dataset.deadline = String(deadline);
  return tick(element);
}

/** @param {HTMLElement} element */
function tick(element) {
  const left = Number(element.dataset.deadline) - now();
  if (element.textContent !== remaining(left)) element.textContent = remaining(left);
  element.classList.toggle("soon", left < 10_000);
  return element;
}

export function tickCountdowns() {
  for (const element of document.querySelectorAll(".countdown")) tick(/** @type {HTMLElement} */ (element));
}
