// Building blocks for every page. A string always becomes a text node, so nothing is parsed as markup.

/** `el("a.row.current", {href, onclick}, ...children)`. Absent attributes and children are skipped. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (present(value)) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, children);
}

export function fill(node, ...children) {
  const fragment = new DocumentFragment();
  for (const child of children.flat(Infinity)) if (present(child)) fragment.append(child);
  node.replaceChildren(fragment);
  return node;
}

const present = (value) => value !== null && value !== undefined && value !== false;

/** Replaces a node's content, and keeps the focus on the link that had it. */
export function refill(node, ...children) {
  const focused = node.contains(document.activeElement) && document.activeElement.href;
  fill(node, children);
  [...node.querySelectorAll("a")].find((link) => link.href === focused)?.focus({ preventScroll: true });
}

export const loading = () => el("p.state.loading", { role: "status" }, "Loading…");

export const empty = (title, ...advice) => el("div.state", el("strong", title), el("p", advice));

export const problem = (error) => el("p.note.bad", { role: "alert" }, error.message);

export const heading = (title, ...controls) =>
  el("div.heading", el("h1", title), el("div.controls", controls));

export const section = (title, ...content) => el("section.block", el("h3", title), content);

export const button = (label, onclick, kind = "plain") =>
  el(`button.${kind}`, { type: "button", onclick }, label);

const TONES = {
  good: ["succeeded", "approved", "ready"],
  bad: ["failed", "denied"],
  warn: ["pending", "pending_approval", "draining"],
  busy: ["running", "queued", "starting"],
};

export function badge(status) {
  const tone = Object.keys(TONES).find((name) => TONES[name].includes(status)) ?? "quiet";
  return el(`span.badge.${tone}`, status.replace("_", " "));
}

/** A list of `{name: value}`, without the absent values. */
export function facts(entries) {
  const known = Object.entries(entries).filter(([, value]) => present(value));
  return el(
    "dl.facts",
    known.map(([name, value]) => el("div", el("dt", name), el("dd", value))),
  );
}

/** `columns` is `{title: row => content}`. On a phone each row becomes a card. */
export function table(kind, columns, rows) {
  const cell = (row) =>
    Object.entries(columns).map(([title, show]) => el("td", { "data-title": title }, show(row)));
  return el(
    `table.${kind}`,
    el(
      "thead",
      el(
        "tr",
        Object.keys(columns).map((title) => el("th", { scope: "col" }, title)),
      ),
    ),
    el(
      "tbody",
      rows.map((row) => el("tr", cell(row))),
    ),
  );
}

let fields = 0;

export function field(label, control, hint) {
  control.id = `field-${++fields}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return el(
    "div.field",
    el("label", { for: control.id }, label),
    control,
    hint ? el("small", { id: `${control.id}-hint` }, hint) : null,
  );
}

/** `options` is a list of `[value, label]`. */
export function select(options, chosen, attributes = {}) {
  const items = options.map(([value, label]) => el("option", { value, selected: value === chosen }, label));
  return el("select", attributes, items);
}

export const VERBATIM = {
  spellcheck: "false",
  autocapitalize: "off",
  autocomplete: "off",
  autocorrect: "off",
};

export const input = (attributes = {}) => el("input", { ...VERBATIM, ...attributes });

/** A form that runs `submit` once at a time, and shows what it throws. */
export function form(selector, submit, ...children) {
  const fault = el("div.fault");
  const node = el(selector, children, fault);
  node.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (node.ariaBusy) return;
    node.ariaBusy = "true";
    fill(fault);
    try {
      await submit(event.submitter);
    } catch (error) {
      fill(fault, problem(error));
    }
    node.ariaBusy = null;
  });
  return node;
}
