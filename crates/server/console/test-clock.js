// The controls of a test clock.

import { call } from "./api.js";
import { button, errorBox, guarded, h, hint, submit } from "./dom.js";
import { parseDuration } from "./format.js";
import { announceChange } from "./live.js";
import { describeServer, may, server } from "./server.js";

const STEPS = ["1s", "1m", "1h", "1d"];

/** A duration, or a date and time that is in UTC unless it says otherwise. @param {string} text */
function movement(text) {
  if (!/^\d{4}-\d\d-\d\d/.test(text)) return { AdvanceMillis: parseDuration(text, "The step") };
  const iso = text.replace(/ ?UTC$/, "").replace(" ", "T");
  const EpochMillis = Date.parse(/T[\d:.]+$/.test(iso) ? `${iso}Z` : iso);
  if (Number.isNaN(EpochMillis)) throw new Error("Write the time as in 2030-01-31 12:00.");
  return { EpochMillis };
}

export function testClockBar() {
  const errors = errorBox();
  const input = h("input", {
    placeholder: "2h 30m, or a date",
    ariaLabel: "Duration or date",
    required: true,
  });
  /** @param {string} text */
  async function move(text) {
    await call("SetClock", movement(text.trim()));
    await describeServer();
    announceChange();
  }
  const controls =
    may("ADMIN") && !server.TablePattern
      ? [
          ...STEPS.map((step) =>
            button(
              `+${step}`,
              guarded(errors, () => move(step)),
            ),
          ),
          input,
          submit("Advance", ""),
        ]
      : [hint("Moving it takes an admin key with no table pattern.")];
  return h(
    "form",
    {
      className: "bar test-clock",
      ariaLabel: "Test clock",
      onsubmit: guarded(errors, () => move(input.value)),
    },
    h("strong", {}, "Test clock"),
    hint("It stands still until it is moved, and only goes forward."),
    h("div", "row tight apart", ...controls),
    errors,
  );
}
