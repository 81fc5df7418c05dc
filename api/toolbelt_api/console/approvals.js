// The inbox: a list of requests beside the one that is open.

import { search } from "./api.js";
import { approval } from "./approval.js";
import { gist } from "./arguments.js";
import { badge, el, empty, fill, heading, select } from "./dom.js";
import { exact } from "./exact.js";
import { relative } from "./format.js";
import { paged } from "./paged.js";

const STATES = ["pending", "approved", "denied", "expired", "cancelled", "all"];

export function approvals({ query, signal }) {
  const status = query.status ?? "pending";
  const detail = el("div.detail");
  let [openId, opened] = [];

  const item = (request) =>
    el(
      "li",
      el(
        "a",
        {
          href: `#/approvals/${request.id}${search(query)}`,
          "data-id": request.id,
          "aria-current": String(request.id === openId),
        },
        el("span.spread", el("strong", exact(request.tool)), status === "all" && badge(request.status)),
        el("code.gist", request.arguments ? exact(gist(request.arguments)) : "Long arguments"),
        el("small.spread", exact(request.user_id), relative(request.created_at)),
      ),
    );
  const list = paged({
    path: "beta/approvals",
    page: "approvals",
    query,
    sent: { status: status !== "all" && status, cursor: query.cursor },
    signal,
    show: (requests) => el("ul.requests.card", requests.map(item)),
    nothing:
      status === "pending"
        ? empty("Nothing is waiting", "A call that matches an ", el("code", "ask"), " rule is held here.")
        : empty("No approvals", "None has this status."),
  });
  const filter = select(
    STATES.map((name) => [name, name[0].toUpperCase() + name.slice(1)]),
    status,
    {
      name: "status",
      "aria-label": "Status",
      onchange: () => (location.hash = `#/approvals${search({ status: filter.value })}`),
    },
  );
  const element = el("div.inbox", heading("Approvals", filter), list, detail);

  function open(id) {
    opened?.abort();
    [openId, opened] = [id, new AbortController()];
    element.classList.toggle("open", Boolean(id));
    for (const link of list.querySelectorAll("[data-id]")) link.ariaCurrent = String(link.dataset.id === id);
    if (!id)
      return void fill(detail, empty("No request is open", "Choose one to see exactly what it will run."));
    const request = approval(id, AbortSignal.any([signal, opened.signal]));
    fill(detail, el("a.back", { href: `#/approvals${search(query)}` }, "← Approvals"), request);
    request.focus();
  }

  return { element, open };
}
