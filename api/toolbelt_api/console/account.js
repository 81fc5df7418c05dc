// Signing in and out, and choosing whom to act as.

import { get, post, send } from "./api.js";
import { button, el, field, fill, form, input, problem } from "./dom.js";
import { session, setSession } from "./session.js";

const DEFAULT_USER = "console";

export const brand = () => el("span.brand", el("img", { src: "console/icon.svg", alt: "" }), "Toolbelt");

export function signIn(reason) {
  const key = input({ type: "password", required: true, autocomplete: "current-password" });
  const user = input({ placeholder: DEFAULT_USER, maxlength: 256, autocomplete: "username" });
  async function submit() {
    if (!key.value.trim()) throw new Error("Enter a key.");
    const made = await post("console/session", undefined, { key: key.value.trim() });
    setSession({ ...made, user_id: made.user_id ?? (user.value.trim() || DEFAULT_USER) });
  }
  return el(
    "main.sign-in",
    brand(),
    form(
      "form.card",
      submit,
      el("h1", "Sign in"),
      reason && el("p.note.warn", { role: "alert" }, reason),
      field("Key", key, "An API key, or the operator key. This browser does not keep it."),
      field(
        "User",
        user,
        "Optional. Your calls and decisions are recorded under this name, unless the key has its own.",
      ),
      el("button.primary", "Sign in"),
    ),
  );
}

export function account() {
  const known = el("datalist", { id: "organizations" });
  const name = (value, free, more) =>
    input({ value, required: true, maxlength: 256, readonly: !free, pattern: ".*\\S.*", ...more });
  const organization = name(session.organization_id, session.is_operator, { list: known.id });
  const user = name(session.user_id, !session.bound_to_user);
  const fault = el("div");

  async function signOut() {
    try {
      await send("console/session", { method: "DELETE" });
      setSession(null);
    } catch (error) {
      fill(fault, problem(error));
    }
  }

  async function open() {
    dialog.showModal();
    if (!session.is_operator) return;
    await get("console/organizations").then(
      ({ data }) =>
        fill(
          known,
          data.map((value) => el("option", { value })),
        ),
      (error) => fill(fault, problem(error)),
    );
  }

  const apply = () =>
    setSession({ ...session, organization_id: organization.value.trim(), user_id: user.value.trim() });
  const role = session.is_operator ? "operator" : session.role;
  const choices = form(
    "form",
    apply,
    el("h2", `Signed in with an ${role} key`),
    field("Organisation", organization),
    field("User", user),
    known,
    fault,
    el(
      "div.actions",
      el("button.primary", "Apply"),
      button("Close", () => dialog.close()),
      button("Sign out", signOut, "danger"),
    ),
  );
  const dialog = el("dialog.card", { "aria-label": "Account" }, choices);
  const label = [el("span", session.user_id), el("small", `${role} · ${session.organization_id}`)];
  return [
    el(
      "button.account",
      { type: "button", "aria-haspopup": "dialog", title: "Account", onclick: open },
      label,
    ),
    dialog,
  ];
}
