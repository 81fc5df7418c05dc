// One request, whole, with the decision below all of it.

import { get, poll, post } from "./api.js";
import { showArguments } from "./arguments.js";
import { badge, el, facts, field, fill, form, input, loading, section } from "./dom.js";
import { exact } from "./exact.js";
import { duration, moment, relative } from "./format.js";
import { session, setSession } from "./session.js";

const EVERY_SECONDS = 2;
const UNFINISHED = ["pending_approval", "queued", "running"];

export function approval(id, signal) {
  const path = `beta/approvals/${encodeURIComponent(id)}`;
  const [fault, body, status] = [el("div"), el("div", loading()), el("span")];
  const ending = el("div.ending", { tabindex: -1 });
  let shown;

  async function load() {
    const request = await get(path, { signal }).finally(() => shown ?? fill(body));
    if (!shown) fill(body, describe(request, status), ending);
    if (shown !== (shown = `${request.status} ${request.execution_status}`)) {
      fill(status, badge(request.status));
      fill(ending, request.status === "pending" ? decision(body, decide) : outcome(request));
    }
    return UNFINISHED.includes(request.execution_status);
  }

  async function decide(verb, reason) {
    await post(`${path}/${verb}`, reason ? { reason } : undefined);
    await load();
    ending.focus();
  }

  poll(signal, EVERY_SECONDS, fault, async () => (shown || (await inOurOrganization(id, signal))) && load());
  return el("article.card", { tabindex: -1, "aria-label": "Approval request" }, fault, body);
}

/** A webhook's link names no organisation, so the operator is taken to the right one. */
async function inOurOrganization(id, signal) {
  if (!session.is_operator) return true;
  const { data } = await get("console/organizations", { query: { approval_id: id }, signal });
  if (data.length === 0 || data[0] === session.organization_id) return true;
  setSession({ ...session, organization_id: data[0] });
  return false;
}

const optional = (text) => text && exact(text);
const each = (texts) => texts.length > 0 && texts.map((text) => el("div", el("code", exact(text))));

function describe(request, status) {
  const args = el("div", showArguments(request.tool, request.arguments));
  const warning = el(
    "p.note.warn",
    "This request holds invisible or look-alike characters. Each is marked below.",
  );
  const rule = Object.entries(request.rule ?? {}).map(([name, value]) => `${name}: ${value}`);
  const content = el(
    "div.described",
    el("header", el("h2", exact(request.tool)), status),
    warning,
    section("What will run", args),
    facts({
      "Shell directory": request.directory && el("code", exact(request.directory)),
      Paths: each(request.paths),
      Hosts: each(request.hosts),
      "Held by the rule": each(rule),
      "Asked by": [exact(request.user_id), el("small", exact(request.key_id))],
      Workspace: exact(request.workspace_id),
      Project: optional(request.project_id),
      Agent: optional(request.agent_id),
      Label: optional(request.label),
      "Secret context": each(request.context_keys),
      Capabilities: request.capabilities.join(", ") || null,
      "Time limit": duration(request.timeout_seconds * 1000),
      Asked: [relative(request.created_at), el("small", moment(request.created_at))],
      Expires: [relative(request.expires_at), el("small", moment(request.expires_at))],
    }),
    el("details", el("summary", "About this tool"), el("p.muted", request.description)),
  );
  const warn = () => (warning.hidden = !content.querySelector("mark"));
  args.addEventListener("click", warn);
  warn();
  return content;
}

/** Deny is the form's first button, so Enter in the reason can never approve. */
function decision(body, decide) {
  const reason = input({ maxlength: 2000, placeholder: "Optional. The caller sees it." });
  function submit({ value: verb }) {
    const unread = body.querySelector(".rest button");
    if (verb === "approve" && unread) {
      unread.focus();
      throw new Error("Part of this request is not shown yet. Show all of it before you approve.");
    }
    return decide(verb, verb === "deny" && reason.value);
  }
  return form(
    "form.decision",
    submit,
    field("Reason for denying", reason),
    el("button.danger", { value: "deny" }, "Deny"),
    el("button.primary", { value: "approve" }, "Approve and run"),
  );
}

function outcome(request) {
  const { decided_by: decider, status } = request;
  const link = el("a", { href: `#/executions/${request.execution_id}` }, "Open the execution");
  return facts({
    [status === "approved" ? "Approved by" : "Denied by"]: decider && [
      optional(decider.user_id),
      el("small", exact(decider.key_id)),
    ],
    Decided: request.decided_at && moment(request.decided_at),
    Reason: optional(request.reason),
    Execution: [
      badge(request.execution_status),
      request.error_code && el("small", request.error_code),
      session.role === "admin" && el("small", link),
    ],
  });
}
