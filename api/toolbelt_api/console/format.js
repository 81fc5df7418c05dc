// Numbers and times, as people read them.

import { el } from "./dom.js";

export const count = (number) => number.toLocaleString("en");

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

const rounded = (number) => count(Number(number.toPrecision(3)));

export function duration(ms) {
  if (ms < 1000) return `${rounded(ms)} ms`;
  return ms < 120_000 ? `${rounded(ms / 1000)} s` : `${rounded(ms / 60_000)} min`;
}

export function size(bytes) {
  if (bytes < 1000) return plural(bytes, "byte");
  return bytes < 1e6 ? `${rounded(bytes / 1000)} kB` : `${rounded(bytes / 1e6)} MB`;
}

export const clock = (at) => new Date(at).toLocaleTimeString([], { timeStyle: "short" });

export const moment = (at) => new Date(at).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });

const RELATIVE = new Intl.RelativeTimeFormat("en", { style: "short" });
const UNITS = [
  ["day", 86400, 2],
  ["hour", 3600, 1],
  ["minute", 60, 1],
];

function fromNow(at) {
  const seconds = (new Date(at) - Date.now()) / 1000;
  const [unit, length] = UNITS.find(([, length, least]) => Math.abs(seconds) >= length * least) ?? [];
  if (unit) return RELATIVE.format(Math.round(seconds / length), unit);
  return seconds > 5 ? "in under a minute" : "just now";
}

export const relative = (at) => el("time", { datetime: at, title: moment(at) }, fromNow(at));

setInterval(() => {
  for (const time of document.querySelectorAll("time")) time.textContent = fromNow(time.dateTime);
}, 10_000);
