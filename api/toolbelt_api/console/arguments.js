// A call's arguments: all of them, with an edit drawn as a diff.

import { diff } from "./diff.js";
import { el } from "./dom.js";
import { listing, values } from "./exact.js";

/** The title, and the names of the arguments that hold the old and the new text. */
function edit(tool, args) {
  if (tool !== "str_replace_editor") return null;
  const replacement = args.insert_text ? "insert_text" : "new_str";
  if (args.command === "str_replace") return ["Replace", "old_str", replacement];
  if (args.command === "insert") return ["Insert", null, replacement];
  return args.command === "create" ? ["Create", null, "file_text"] : null;
}

export function showArguments(tool, args) {
  if (Object.keys(args).length === 0) return el("p.muted", "No arguments.");
  const [title, ...names] = edit(tool, args) ?? [];
  const texts = names.map((name) => (name && args[name]) ?? "");
  if (!title || texts.some((text) => typeof text !== "string")) return values(args);
  const others = Object.fromEntries(Object.entries(args).filter(([name]) => !names.includes(name)));
  const legend = el("small", names.filter(Boolean).join(" → "));
  return [
    el("div.beside", values(others)),
    el("div.value.diff", el("h4", title, legend), listing(diff(...texts))),
  ];
}

const LEADING = ["path", "url", "command", "code", "query"];

/** One line for a list. */
export function gist(args) {
  const name = LEADING.find((name) => typeof args[name] === "string");
  const text = name ? args[name] : JSON.stringify(args);
  return (
    text
      .slice(0, 160)
      .replace(/[ \n\t]+/g, " ")
      .trim() + (text.length > 160 ? "…" : "")
  );
}
