// The frame around every page, and which page the address asks for.

import { currentKey, isRefusal, needsSignIn, useKey } from "./api.js";
import { badge, button, empty, errorBox, fill, h, hint, loading, messageOf, patch, select } from "./dom.js";
import { time } from "./format.js";
import { poll, tickCountdowns } from "./live.js";
import { describeServer, now, server } from "./server.js";
import { signInPage } from "./sign-in.js";
import { tablePage } from "./table.js";
import { tablesPage } from "./tables.js";
import { testClockBar } from "./test-clock.js";

const THEME_ENTRY = "ebbdb.theme";

const main = h("main", { tabIndex: -1 });
/** These end the polling of one sign-in, and of one page. */
let [visit, page] = [new AbortController(), new AbortController()];

function themeChooser() {
  const chooser = select(
    { system: "Auto", light: "Light", dark: "Dark" },
    localStorage.getItem(THEME_ENTRY) ?? "system",
  );
  chooser.ariaLabel = "Theme";
  document.documentElement.dataset.theme = chooser.value;
  chooser.onchange = () => {
    document.documentElement.dataset.theme = chooser.value;
    localStorage.setItem(THEME_ENTRY, chooser.value);
  };
  return chooser;
}

/** @param {...Child} children */
const topBar = (...children) =>
  h(
    "header",
    "bar",
    h("a", { className: "brand", href: "#/" }, h("img", { src: "/console/icon.svg", alt: "" }), "ebbdb"),
    ...children,
    themeChooser(),
  );

/** Addresses are `#/`, `#/TABLE` and `#/TABLE/TAB`. */
async function showPage() {
  page.abort();
  page = new AbortController();
  const signal = AbortSignal.any([visit.signal, page.signal]);
  const [, name, tab] = location.hash.split("/");
  document.title = name ? `${name} · ebbdb` : "ebbdb";
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  main.ariaBusy = "true";
  const content = await (async () => (name ? tablePage(name, tab, signal) : tablesPage(signal)))().catch(
    (error) => {
      const title = isRefusal(error, "ResourceNotFoundException")
        ? `There is no table called ${name}`
        : "This table cannot be shown";
      return [
        h("section", "card", empty(title, hint(messageOf(error)), h("a", { href: "#/" }, "All tables"))),
      ];
    },
  );
  if (signal.aborted) return;
  const hadFocus = main.contains(document.activeElement);
  fill(main, ...content).ariaBusy = null;
  if (hadFocus && !main.contains(document.activeElement)) main.focus({ preventScroll: true });
}

/** @param {Child} content */
function showAlone(content) {
  visit.abort();
  fill(document.body, topBar(h("span", "apart")), fill(main, content));
}

/** @param {unknown} refusal */
function askForKey(refusal) {
  const reason = currentKey() ? messageOf(refusal) : undefined;
  useKey(null);
  showAlone(signInPage(start, reason));
}

function signOut() {
  useKey(null);
  // Reloading also forgets whatever was read with the key.
  location.reload();
}

async function start() {
  try {
    await describeServer();
  } catch (error) {
    if (needsSignIn(error)) askForKey(error);
    else
      showAlone(
        h(
          "section",
          "card",
          empty("The console cannot start", hint(messageOf(error)), button("Try again", start)),
        ),
      );
    return;
  }
  visit = new AbortController();
  const { signal } = visit;
  const [clock, warnings, errors] = [
    h("span", { className: "clock apart", title: "The database's time" }),
    h("div", "stack tight"),
    errorBox(),
  ];
  const role =
    server.Role &&
    badge([`${server.Role.toLowerCase()} key`, server.TablePattern].filter(Boolean).join(" for "), "accent");
  fill(
    document.body,
    topBar(
      hint(`${server.Version} · ${server.Region}`),
      clock,
      role,
      role && button("Sign out", signOut, "quiet"),
    ),
    server.TestClock && testClockBar(),
    h("div", "alerts", errors, warnings),
    fill(main, loading()),
  );

  function tick() {
    patch(clock, time(now()));
    tickCountdowns();
  }
  const timer = setInterval(tick, 200);
  signal.addEventListener("abort", () => clearInterval(timer));
  addEventListener("hashchange", showPage, { signal });
  showPage();
  tick();
  poll({ signal, errors, millis: 2000 }, async () => {
    await describeServer().catch((error) => {
      if (!needsSignIn(error)) throw error;
      askForKey(error);
    });
    patch(warnings, ...server.Warnings.map((warning) => h("p", "notice warn", warning)));
  });
}

start();
