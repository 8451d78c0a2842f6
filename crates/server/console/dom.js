// Building elements. Strings only ever become text nodes, so no data can turn into markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} properties or just the class
 * @param {...Child} children
 */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  return fill(element, ...children);
}

/**
 * Replaces what `parent` holds. If that had the focus, the new element with the same id gets it.
 * @template {Element} Parent
 * @param {Parent} parent @param {...Child} children
 */
export function fill(parent, ...children) {
  const focused = parent.contains(document.activeElement) && document.activeElement?.id;
  parent.replaceChildren(...children.flatMap((child) => child || []));
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  return parent;
}

/**
 * Like `fill`, but leaves `parent` alone if it would look the same, which keeps selections and clicks.
 * @param {Element} parent @param {...Child} children
 */
export function patch(parent, ...children) {
  const fresh = fill(/** @type {Element} */ (parent.cloneNode()), ...children);
  if (!fresh.isEqualNode(parent)) fill(parent, ...fresh.childNodes);
}

/** @param {string} text */
export const hint = (text) => h("p", "hint", text);

export const loading = (text = "Loading…") => h("p", { className: "empty loading", role: "status" }, text);

/** @param {string} title @param {...Child} more */
export const empty = (title, ...more) => h("div", "empty", h("strong", {}, title), ...more);

/** @param {string} title @param {...Child} children */
export const card = (title, ...children) => h("section", "card", h("h2", {}, title), ...children);

/** @param {string} text @param {string} tone */
export const badge = (text, tone = "") => h("span", `badge ${tone}`, text);

/** A place for an error, which takes no room while it is empty. */
export const errorBox = () => h("p", { className: "notice bad", role: "alert" });

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {string} label @param {Child} control @param {string} [help] */
export const field = (label, control, help) =>
  h("div", "field", h("label", {}, h("span", {}, label), control), help && hint(help));

/** @param {Record<string, string>} labels by value @param {string} [value] */
export const select = (labels, value) =>
  h(
    "select",
    {},
    ...Object.entries(labels).map(([own, label]) =>
      h("option", { value: own, selected: own === value }, label),
    ),
  );

/** @param {string[]} headings those that start with # are of numbers @param {HTMLElement} body */
export function grid(headings, body) {
  const cells = headings.map((text) =>
    h("th", { scope: "col", className: text.startsWith("#") ? "number" : "" }, text.replace(/^#/, "")),
  );
  return h("div", "scroll", h("table", {}, h("thead", {}, h("tr", {}, ...cells)), body));
}

/**
 * A handler that runs `action`, ignores events until that ends, and shows its failure in `errors`.
 * @param {HTMLElement} errors @param {() => unknown} action
 */
export function guarded(errors, action) {
  let isBusy = false;
  return async (/** @type {Event} */ event) => {
    event.preventDefault();
    if (isBusy) return;
    const source = /** @type {Element} */ (event.currentTarget);
    [isBusy, source.ariaBusy] = [true, "true"];
    fill(errors);
    try {
      await action();
    } catch (error) {
      fill(errors, messageOf(error)).scrollIntoView({ block: "nearest" });
    }
    [isBusy, source.ariaBusy] = [false, null];
  };
}

/** @param {string} text @param {(event: Event) => unknown} onclick */
export const button = (text, onclick, className = "") =>
  h("button", { type: "button", className, onclick }, text);

/** @param {string} text */
export const submit = (text, className = "primary") => h("button", { type: "submit", className }, text);

/**
 * Opens a modal dialog. Its signal ends when it closes.
 * @param {string} title @param {...Child} children
 */
export function openDialog(title, ...children) {
  const [dialog, open] = [h("dialog", { ariaLabel: title }), new AbortController()];
  const close = () => dialog.close();
  dialog.onclose = () => {
    open.abort();
    dialog.remove();
  };
  fill(dialog, h("header", {}, h("h2", {}, title), button("Close", close, "quiet")), ...children);
  document.body.append(dialog);
  dialog.showModal();
  return { close, signal: open.signal };
}

/**
 * Shows what a change would do, and only then offers the button that makes it.
 * @param {string} title
 * @param {(signal: AbortSignal) => Promise<{ preview: Child[], label: string, isHarmful?: boolean, act?: () => Promise<unknown> }>} prepare
 * @returns {Promise<boolean>} whether the change was made
 */
export function confirmChange(title, prepare) {
  const [body, errors] = [h("div", "stack", loading("Working out what this would do…")), errorBox()];
  const { close, signal } = openDialog(title, body, errors);
  return new Promise((resolve) => {
    signal.addEventListener("abort", () => resolve(false));
    prepare(signal).then(
      ({ preview, label, isHarmful, act }) => {
        const apply = guarded(errors, async () => {
          await act?.();
          resolve(true);
          close();
        });
        const actions = h(
          "footer",
          {},
          button("Cancel", close),
          act && button(label, apply, isHarmful ? "danger" : "primary"),
        );
        fill(body, ...preview, actions);
      },
      (error) => {
        fill(body);
        fill(errors, messageOf(error));
      },
    );
  });
}
