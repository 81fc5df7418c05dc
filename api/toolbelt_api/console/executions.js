// The list of calls, and the page of one.

import { parse, search } from "./api.js";
import { gist } from "./arguments.js";
import { badge, el, empty, field, form, heading, input, select, table } from "./dom.js";
import { exact } from "./exact.js";
import { execution } from "./execution.js";
import { duration, relative } from "./format.js";
import { paged } from "./paged.js";
import { session } from "./session.js";

const STATUSES = [
  "pending_approval",
  "queued",
  "running",
  "succeeded",
  "failed",
  "cancelled",
  "denied",
  "expired",
];
const FILTERS = { tool: "Tool", user_id: "User", workspace_id: "Workspace", label: "Label" };

const COLUMNS = {
  Tool: (call) =>
    el("a", { href: `#/executions/${call.id}${location.hash.replace(/^[^?]*/, "")}` }, exact(call.tool)),
  Status: (call) => badge(call.status),
  Arguments: (call) => el("code.gist", exact(summary(call.summary))),
  User: (call) => exact(call.user_id),
  Workspace: (call) => exact(call.workspace_id),
  Took: (call) => (call.started_at && call.finished_at ? duration(call.execution_time_ms) : "–"),
  Accepted: (call) => relative(call.created_at),
};

/** The server sends the start of the arguments' JSON, which most often stops inside a string. */
function summary(text) {
  for (const candidate of [text, `${text.replace(/\\+(u\w{0,3})?$/, "")}…"}`]) {
    try {
      return gist(parse(candidate));
    } catch {
      continue;
    }
  }
  return `${text}…`;
}

export function executions({ id, query, signal }) {
  if (id) {
    const back = el("a.back", { href: `#/executions${search(query)}` }, "← Executions");
    return { element: el("div.narrow", back, execution(id, signal, { whole: true })) };
  }
  const list = paged({
    path: "executions",
    page: "executions",
    query,
    signal,
    show: (calls) => el("div.card", table("calls", COLUMNS, calls)),
    nothing: search(query)
      ? empty(
          "No executions match",
          "A filter must match the whole value. ",
          el("a", { href: "#/executions" }, "Clear the filters"),
        )
      : empty(
          "No executions yet",
          "Calls appear here as they are made. ",
          el("a", { href: "#/playground" }, "Try the playground"),
        ),
  });
  return { element: el("div", heading("Executions"), filters(query), list) };
}

function filters(query) {
  const apply = () => (location.hash = `#/executions${search(Object.fromEntries(new FormData(node)))}`);
  const statuses = [["", "Any"], ...STATUSES.map((status) => [status, status.replace("_", " ")])];
  const offered = Object.entries(FILTERS).filter(([name]) => name !== "user_id" || session.role === "admin");
  const node = form(
    "form.filters",
    apply,
    field("Status", select(statuses, query.status, { name: "status", onchange: apply })),
    offered.map(([name, label]) => field(label, input({ name, value: query[name], maxlength: 256 }))),
    el("button", { name: "apply" }, "Filter"),
  );
  return node;
}
