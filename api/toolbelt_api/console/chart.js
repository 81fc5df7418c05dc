// A line chart over time. The pointer or the arrow keys read off a step.

import { el, fill } from "./dom.js";
import { clock } from "./format.js";

const HEIGHT = 100;

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return fill(node, children);
}

/** A round top for the axis, whose half is a whole number too. */
function ceiling(most) {
  const power = 10 ** Math.floor(Math.log10(Math.max(most, 1)));
  return power * [2, 4, 6, 8, 10].find((multiple) => multiple * power >= most);
}

/** A gap stays a gap, and a point between two gaps is a dot. */
function trace(numbers, y) {
  const point = (number, x) =>
    (numbers[x - 1] ?? null) === null ? `M${x} ${y(number)}h0` : `L${x} ${y(number)}`;
  return numbers.map((number, x) => (number === null ? "" : point(number, x))).join("");
}

/** `series` is `{field of a step: label}`. Returns the element, and `draw(steps)`. */
export function chart({ title, about, series, format, nothing }) {
  const [scale, times, legend] = [el("div.scale"), el("div.times"), el("div.legend", { "aria-live": "off" })];
  const label = `${title}. The arrow keys read each step.`;
  const plot = el("div.plot", {
    tabindex: 0,
    role: "group",
    "aria-label": label,
    onkeydown,
    onpointermove,
    onpointerleave: leave,
    onblur: leave,
  });
  const names = Object.keys(series);
  let [steps, chosen] = [[], null];

  function draw(next = steps) {
    steps = next;
    if (steps.length === 0) return;
    const columns = names.map((name) => steps.map((step) => step[name]));
    const known = columns.flat().filter((number) => number !== null);
    const [top, last] = [ceiling(Math.max(0, ...known)), steps.length - 1];
    const y = (number) => HEIGHT * (1 - number / top);
    const grid = svg("path", {
      class: "grid",
      d: [0, top / 2, top].map((at) => `M0 ${y(at)}H${last}`).join(""),
    });
    const cursor = chosen !== null && svg("path", { class: "cursor", d: `M${chosen} 0V${HEIGHT}` });
    const traces = columns.map((numbers, index) => [
      svg("path", { class: `trace series-${index}`, d: trace(numbers, y) }),
      svg("path", {
        class: `dots series-${index}`,
        d: numbers.map((number, x) => (number ? `M${x} ${y(number)}h0` : "")).join(""),
      }),
    ]);
    const frame = { viewBox: `0 0 ${last} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": true };
    fill(
      plot,
      svg("svg", frame, grid, cursor, traces.reverse()),
      known.length === 0 && el("p.muted", nothing),
    );
    fill(
      scale,
      [top, top / 2, 0].map((at) => el("span", format(at))),
    );
    fill(
      times,
      [0, last >> 1, last].map((index) => el("span", clock(steps[index].at))),
    );
    const read = chosen ?? columns[0].findLastIndex((number) => number !== null);
    const reading = (numbers) => ((numbers[read] ?? null) === null ? "–" : format(numbers[read]));
    const key = (numbers, index) =>
      el(`span.key.series-${index}`, series[names[index]], el("strong", reading(numbers)));
    fill(legend, columns.map(key), read >= 0 && el("span", `at ${clock(steps[read].at)}`));
  }

  function choose(index, spoken = false) {
    chosen = index === null ? null : Math.min(Math.max(index, 0), steps.length - 1);
    legend.ariaLive = spoken ? "polite" : "off";
    draw();
  }

  function leave() {
    choose(null);
  }

  function onpointermove({ clientX }) {
    const { left, width } = plot.getBoundingClientRect();
    choose(Math.round(((clientX - left) / width) * (steps.length - 1)));
  }

  function onkeydown({ key }) {
    const move = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (move) choose((chosen ?? steps.length - 1) + move, true);
  }

  const caption = el("figcaption", el("h2", title), el("small", about));
  return { element: el("figure.card.chart", caption, legend, el("div.axes", scale, plot, times)), draw };
}
