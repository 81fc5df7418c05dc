// One call, followed live to its result.

import { events, get, isRecord, post } from "./api.js";
import { showArguments } from "./arguments.js";
import { artifacts } from "./artifacts.js";
import { badge, el, facts, fill, form, loading, problem, section } from "./dom.js";
import { exact, lines, values } from "./exact.js";
import { count, duration, moment, plural } from "./format.js";
import { session } from "./session.js";

const MAX_LIVE_CHARACTERS = 200_000;

/** `whole` adds the arguments and the record, which the playground has no need to repeat. */
export function execution(id, signal, { whole = false } = {}) {
  const card = el("article.card.execution", { "aria-label": "Execution" }, loading());
  follow(card, id, signal, whole).catch((error) => signal.aborted || fill(card, problem(error)));
  return card;
}

async function follow(card, id, signal, whole) {
  const path = `executions/${encodeURIComponent(id)}`;
  const first = await get(path, { signal });
  const [status, notes, result, record] = [el("span", { role: "status" }), el("div"), el("div"), el("div")];
  const [connection, progress, output] = [el("div"), el("div"), terminal()];
  const cancel = form("form.cancel", () => post(`${path}/cancel`), el("button.danger", "Cancel"));
  const link = !whole && el("a.aside", { href: `#/executions/${first.id}` }, "Details");
  const title = el(whole ? "h1" : "h2", exact(first.tool));
  const args = whole && section("Arguments", showArguments(first.tool, first.args));
  fill(
    card,
    el("header", title, status, cancel, link),
    connection,
    notes,
    args,
    progress,
    output.element,
    result,
    record,
  );

  function show(call) {
    fill(status, badge(call.status));
    fill(notes, remarks(call));
    fill(record, whole && describe(call));
    if (call.finished_at) [cancel, progress].forEach((node) => node.remove());
  }

  show(first);
  for await (const { kind, data } of events(id, signal)) {
    if (kind === "stdout" || kind === "stderr") output.write(kind, data.text);
    if (kind === "progress") fill(progress, meter(data));
    if (kind === "connected") fill(connection);
    if (kind === "disconnected")
      fill(connection, el("p.note.warn", "The connection was lost. Trying again…"));
    if (kind === "status") show(data);
    if (kind === "status" && data.finished_at) fill(result, outcome(data, output, signal));
  }
}

const meter = ({ done, total, unit }) =>
  el(
    "p.muted",
    el("progress", { value: done, max: total }),
    ` ${done}${total ? ` of ${total}` : ""} ${unit ?? ""}`,
  );

function remarks(call) {
  const review =
    session.role === "admin" && el("a", { href: `#/approvals/${call.approval_id}` }, "Review it");
  return [
    call.status === "pending_approval" && el("p.note.warn", "This call is waiting for approval. ", review),
    call.error && el("p.note.bad", el("code", call.error_code), " ", call.error),
    call.notice && el("p.note.warn", call.notice),
  ];
}

function terminal() {
  const [screen, dropped] = [el("pre.terminal", { tabindex: 0, "aria-label": "Output" }), el("p.muted")];
  const element = section("Output", dropped, screen);
  let [kept, lost, scrolling] = [0, 0, false];
  element.hidden = true;

  function write(stream, text) {
    element.hidden = false;
    if (!scrolling && screen.scrollHeight - screen.scrollTop - screen.clientHeight < 40) {
      requestAnimationFrame(() => ([screen.scrollTop, scrolling] = [screen.scrollHeight, false]));
      scrolling = true;
    }
    screen.append(el(`span.${stream}`, text));
    kept += text.length;
    while (kept > MAX_LIVE_CHARACTERS) {
      const oldest = screen.firstChild;
      const length = Math.min(oldest.textContent.length, kept - MAX_LIVE_CHARACTERS);
      oldest.textContent = oldest.textContent.slice(length);
      if (!oldest.textContent) oldest.remove();
      [kept, lost] = [kept - length, lost + length];
    }
    if (lost) dropped.textContent = `${plural(lost, "earlier character")} scrolled out of this view.`;
  }

  function replace({ stdout, stderr }) {
    [kept, lost, dropped.textContent] = [0, 0, ""];
    element.hidden = !(stdout || stderr);
    fill(screen, el("span.stdout", stdout), el("span.stderr", stderr));
  }

  return { element, write, replace };
}

/** Any tool can return anything, so a result is taken for a program's only if it has that shape. */
function outcome(call, output, signal) {
  const { result } = call;
  if (result === null || result === undefined) return null;
  const files = artifacts(call, signal);
  const isProgram = isRecord(result) && "exit_code" in result && [result.stdout, result.stderr].every(isText);
  if (!isProgram) return [files, section("Result", values(result))];
  // The live stream of a long output can have a gap, and the result says where its own is.
  if (result.truncated) output.replace(result);
  const ending = [
    Number.isInteger(result.exit_code) ? `Exit code ${result.exit_code}` : "No exit code",
    duration(call.execution_time_ms),
    !(result.stdout || result.stderr) && "no output",
    Number.isInteger(result.dropped_characters) &&
      `${count(result.dropped_characters)} characters left out of the middle`,
  ];
  const raw = el("details", { ontoggle: () => raw.children.length > 1 || raw.append(lines(result)) });
  return [
    el(result.exit_code === 0 ? "p.exit" : "p.exit.bad", ending.filter(Boolean).join(" · ")),
    isText(result.value) && section("Value", lines(result.value)),
    files,
    fill(raw, el("summary", "Result as JSON")),
  ];
}

const isText = (value) => typeof value === "string";

function describe(call) {
  const names = {
    User: call.user_id,
    Workspace: call.workspace_id,
    Project: call.project_id,
    Agent: call.agent_id,
  };
  const more = { Label: call.label, Worker: call.worker_id };
  const approval = call.approval_id && session.role === "admin";
  return facts({
    ...Object.fromEntries(
      Object.entries({ ...names, ...more }).map(([name, text]) => [name, text && exact(text)]),
    ),
    Accepted: moment(call.created_at),
    Waited: call.started_at && duration(Math.max(0, new Date(call.started_at) - new Date(call.created_at))),
    Ran: call.started_at && call.finished_at && duration(call.execution_time_ms),
    Attempts: call.attempts > 1 && call.attempts,
    Approval: approval && el("a", { href: `#/approvals/${call.approval_id}` }, "Open the request"),
    Id: el("code", call.id),
  });
}
