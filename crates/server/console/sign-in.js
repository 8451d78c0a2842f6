// The form that a server with keys shows first.

import { call, useKey } from "./api.js";
import { errorBox, field, fill, guarded, h, hint, submit } from "./dom.js";
import { canSign } from "./sigv4.js";

/** @param {() => unknown} enter @param {string} [reason] why the last key no longer works */
export function signInPage(enter, reason) {
  const title = h("h1", {}, "Sign in");
  if (!canSign) {
    const advice =
      "This server has keys, and a browser can sign requests only on HTTPS or localhost. Serve with --tls-cert and --tls-key, or forward the port to this machine.";
    return h("section", "card sign-in", title, h("p", { className: "notice warn", role: "alert" }, advice));
  }
  const id = h("input", { required: true, autofocus: true, autocomplete: "username", spellcheck: false });
  const secret = h("input", { required: true, type: "password", autocomplete: "current-password" });
  const errors = fill(errorBox(), reason);
  const onsubmit = guarded(errors, async () => {
    const key = { id: id.value.trim(), secret: secret.value.trim() };
    if (!/^[\w-]+$/.test(key.id)) throw new Error("An access key ID has only letters and digits.");
    await call("DescribeServer", {}, key);
    useKey(key);
    await enter();
  });
  return h(
    "form",
    { className: "card sign-in", onsubmit },
    title,
    hint("Use a key from ebbdb key create. Its secret signs requests in this tab, and is never sent."),
    field("Access key ID", id),
    field("Secret access key", secret),
    errors,
    submit("Sign in"),
  );
}
