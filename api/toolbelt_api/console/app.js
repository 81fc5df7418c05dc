// The frame, and the router. An address is `#/page[/id][?query]`.

import { account, brand, signIn } from "./account.js";
import { approvals } from "./approvals.js";
import { button, el, empty, fill } from "./dom.js";
import { executions } from "./executions.js";
import { playground } from "./playground.js";
import { session, sessions } from "./session.js";
import { workers } from "./workers.js";

/** `build` gives `{element}`, and `open(id)` if the page can move between ids without being rebuilt. */
const PAGES = [
  { name: "approvals", title: "Approvals", roles: ["approver", "admin"], build: approvals },
  { name: "executions", title: "Executions", roles: ["agent", "admin"], build: executions },
  { name: "workers", title: "Workers", roles: ["admin"], build: workers },
  { name: "playground", title: "Playground", roles: ["agent", "admin"], build: playground },
];

const main = el("main", { tabindex: -1 });
const nav = el("nav", { "aria-label": "Pages" });
let current;

function start(event) {
  current?.leave.abort();
  current = null;
  if (!session) {
    document.title = "Sign in · Toolbelt";
    fill(document.body, signIn(event?.detail)).querySelector("input").focus();
    return;
  }
  const skip = button("Skip to the content", () => main.focus(), "skip");
  fill(document.body, skip, el("header.bar", brand(), nav, account()), main);
  route();
}

function route() {
  if (!session) return;
  const allowed = PAGES.filter(({ roles }) => roles.includes(session.role));
  const [, name, id, search] = location.hash.match(/^#?\/?([^/?]*)\/?([^?]*)(.*)/);
  const page = name ? PAGES.find((candidate) => candidate.name === name) : allowed[0];
  if (current?.open && current.page === page && current.search === search) return current.open(id);

  const focused = main.contains(document.activeElement) && document.activeElement.name;
  current?.leave.abort();
  const leave = new AbortController();
  const query = Object.fromEntries(new URLSearchParams(search));
  const built = allowed.includes(page) ? page.build({ id, query, signal: leave.signal }) : unavailable(page);
  current = { page, search, leave, ...built };
  document.title = `${page?.title ?? "Not found"} · Toolbelt`;
  const link = (to) => el("a", { href: `#/${to.name}`, "aria-current": to === page && "page" }, to.title);
  fill(nav, allowed.map(link));
  fill(main, built.element);
  scrollTo(0, 0);
  ((focused && document.getElementsByName(focused)[0]) || main).focus({ preventScroll: true });
  built.open?.(id);
}

function unavailable(page) {
  if (!page) return { element: empty("No such page", "Choose one above.") };
  const advice = `${page.title} needs an ${page.roles.join(" or ")} key. Sign out, and sign in with one.`;
  return { element: empty("This key cannot open this page", advice) };
}

addEventListener("hashchange", route);
sessions.addEventListener("change", start);
start();
