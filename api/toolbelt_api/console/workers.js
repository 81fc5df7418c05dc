// The workers, and how this organisation's calls have fared.

import { get, poll, search } from "./api.js";
import { chart } from "./chart.js";
import { badge, el, empty, fill, heading, loading, select, table } from "./dom.js";
import { count, duration, relative } from "./format.js";

const WINDOWS = { "15m": "Last 15 minutes", "1h": "Last hour", "6h": "Last 6 hours", "24h": "Last 24 hours" };

const COLUMNS = {
  Worker: (worker) => [
    el("code", worker.id),
    worker.host && el("small", `${worker.host}, process ${worker.pid}`),
  ],
  State: (worker) => badge(worker.state),
  Serves: (worker) => worker.queues.join(", "),
  Running: (worker) => count(worker.running),
  Waiting: (worker) => count(worker.queued),
  Workspaces: (worker) => `${count(worker.workspaces)} of ${count(worker.max_workspaces)}`,
  "Warm pool": (worker) => count(worker.pool),
  Started: (worker) => relative(worker.started_at),
};

export function workers({ query, signal }) {
  const window = query.window ?? "15m";
  const [fault, chartFault, tiles, list] = [el("div"), el("div"), el("dl.tiles"), el("div", loading())];
  const charts = [
    chart({
      title: "Queue depth",
      about: "This organisation's calls that wait for a worker",
      series: { queue_depth: "Waiting" },
      format: count,
    }),
    chart({
      title: "Latency",
      about: "This organisation's calls, from acceptance to result",
      series: { latency_median_ms: "Median", latency_p95_ms: "95th percentile" },
      format: duration,
      nothing: "No calls in this time",
    }),
  ];
  let shown;
  poll(signal, 2, fault, async () => {
    const { data, queues } = await get("admin/workers", { signal }).finally(() => shown ?? fill(list));
    const total = (name) => data.reduce((sum, worker) => sum + worker[name], 0);
    const waiting = Object.values(queues).reduce((sum, depth) => sum + depth, total("queued"));
    const totals = {
      Workers: data.length,
      Running: total("running"),
      Waiting: waiting,
      Workspaces: total("workspaces"),
    };
    fill(
      tiles,
      Object.entries(totals).map(([name, number]) => el("div.card", el("dt", name), el("dd", count(number)))),
    );
    const next = data.length
      ? el("div.card", table("workers", COLUMNS, data))
      : empty(
          "No worker is running",
          "Calls wait until one starts. Run ",
          el("code", "toolbelt worker"),
          ".",
        );
    if (shown !== (shown = next.textContent)) fill(list, next);
  });
  poll(signal, 5, chartFault, async () => {
    const { data } = await get("admin/activity", { query: { window }, signal });
    for (const { draw } of charts) draw(data);
  });
  const range = select(Object.entries(WINDOWS), window, {
    name: "window",
    "aria-label": "Time shown",
    onchange: () => (location.hash = `#/workers${search({ window: range.value })}`),
  });
  const figures = el(
    "div.charts",
    charts.map(({ element }) => element),
  );
  const scope = el("small", "The totals and the workers are those of the whole installation.");
  return {
    element: el("div.stack", heading("Workers", range), fault, tiles, figures, chartFault, list, scope),
  };
}
