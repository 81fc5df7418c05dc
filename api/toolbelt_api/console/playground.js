// Any tool, called from a form. The call is an ordinary one: judged by policy, and recorded.

import { get, post } from "./api.js";
import { el, empty, field, fill, form, heading, input, loading, problem, select } from "./dom.js";
import { execution } from "./execution.js";
import { jsonObject, schemaForm } from "./schema-form.js";

export function playground({ query, signal }) {
  const [picker, about, fields] = [el("div", loading()), el("p.muted"), el("div")];
  const result = el("div", empty("Nothing has run yet", "Output, figures and the result appear here."));
  const [workspace, timeout] = [
    input({ placeholder: "default" }),
    input({ type: "number", step: "any", min: 0 }),
  ];
  const [project, agent] = [input({ onchange: loadTools }), input({ onchange: loadTools })];
  const context = jsonObject("Tool context", "Secrets for the headers of a registered tool.");
  const raw = jsonObject("Arguments");
  const asJson = input({ type: "checkbox", onchange: switchEditor });
  const scope = () => ({ project_id: project.value.trim() || null, agent_id: agent.value.trim() || null });
  let [tool, generated, running] = [];

  async function loadTools() {
    try {
      const { tools, unavailable = [] } = await get("tools", {
        query: { ...scope(), deferred: true },
        signal,
      });
      const named = (id) => tools.find((candidate) => candidate.id === id);
      const first = named(tool?.id ?? query.tool) ?? named("bash") ?? tools[0];
      const options = tools
        .map(({ id }) => id)
        .sort()
        .map((id) => [id, id]);
      const menu = select(options, first.id, { onchange: () => choose(named(menu.value)) });
      const faults = unavailable.map(({ name, error }) => problem({ message: `${name}: ${error}` }));
      fill(picker, field("Tool", menu), faults);
      if (JSON.stringify(first) !== JSON.stringify(tool)) choose(first);
    } catch (error) {
      fill(picker, problem(error));
    }
  }

  function choose(chosen) {
    [tool, generated, asJson.checked] = [chosen, schemaForm(chosen.input_schema), false];
    fill(about, tool.description);
    fill(fields, generated.element);
  }

  function switchEditor() {
    try {
      if (asJson.checked) raw.node.value = JSON.stringify(generated.read(), null, 2);
      fill(fields, asJson.checked ? raw.element : generated.element);
    } catch (error) {
      asJson.checked = false;
      fill(fields, generated.element, problem(error));
    }
  }

  async function run() {
    if (!tool) throw new Error("Choose a tool first.");
    const { id } = await post("executions", {
      tool: tool.id,
      args: (asJson.checked ? raw : generated).read(),
      workspace_id: workspace.value.trim() || null,
      timeout: timeout.value ? Number(timeout.value) : null,
      tool_context: context.read(),
      ...scope(),
    });
    running?.abort();
    running = new AbortController();
    fill(result, execution(id, AbortSignal.any([signal, running.signal])));
    result.scrollIntoView({ block: "nearest" });
  }

  const options = el(
    "div.fields",
    field("Workspace", workspace),
    field("Time limit in seconds", timeout),
    field("Project", project, "An id. Adds the project's registered tools to the list."),
    field("Agent", agent, "An id. Adds the tools that are bound to the agent."),
    context.element,
  );
  const actions = el(
    "div.actions",
    el("button.primary", "Run"),
    el("small", "Ctrl + Enter"),
    el("label", asJson, "Edit as JSON"),
  );
  const call = form(
    "form.card.call",
    run,
    picker,
    about,
    fields,
    el("details", el("summary", "Options"), options),
    actions,
  );
  call.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      call.requestSubmit();
    }
  });
  loadTools();
  return { element: el("div", heading("Playground"), el("div.playground", call, result)) };
}
