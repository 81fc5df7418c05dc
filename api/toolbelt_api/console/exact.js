// Text shown so that every character of it can be seen, in the order that a program reads it.

import { isRecord } from "./api.js";
import { button, el } from "./dom.js";
import { count, plural } from "./format.js";

const FIRST = { lines: 1000, characters: 100_000, marks: 5000 };
const MORE = { lines: 10_000, characters: 1_000_000, marks: 30_000 };
const PIECE_CHARACTERS = 10_000;
const MAX_LABELLED_VALUES = 50;

const HIDDEN = String.raw`(?![ \n\t])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\ufffc]`;
const GREEK_OR_CYRILLIC = String.raw`[\p{Script=Greek}\p{Script=Cyrillic}]`;
const LOOKALIKE = `(?<=[A-Za-z])${GREEK_OR_CYRILLIC}|${GREEK_OR_CYRILLIC}(?=[A-Za-z])`;
const MARKED = new RegExp(String.raw`(${HIDDEN})\1{0,9999}|(${LOOKALIKE})|(\t|(?<! ) +$)`, "gu");

const codePoint = (character) => `U+${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;

function mark([run, hidden, lookalike]) {
  if (lookalike) return el("mark.lookalike", { title: `${codePoint(run)}, not a Latin letter` }, run);
  if (!hidden) return el(run === "\t" ? "span.tab" : "span.spaces", run);
  const times = run.length / hidden.length;
  return el(
    "mark.hidden",
    { title: "An invisible character" },
    codePoint(hidden),
    times > 1 && ` ×${count(times)}`,
  );
}

function marked(text) {
  const parts = [];
  let end = 0;
  for (const match of text.matchAll(MARKED)) {
    parts.push(text.slice(end, match.index), mark(match));
    end = match.index + match[0].length;
  }
  return [parts, text.slice(end)];
}

/** A name or a path. */
export function exact(text) {
  const breaks = text.split("\n").map((line, number) => [number > 0 && mark(["\n", "\n"]), marked(line)]);
  return el("span.exact", breaks);
}

/** Rows of `{gutter, text, kind}`. What is too long to draw at once waits behind a `.rest` button. */
export function listing(rows) {
  const body = el("div.lines");
  const rest = el("div.rest");
  const box = el("div.listing", body, rest);
  let [index, offset, line] = [0, 0, null];
  let left = rows.reduce((sum, row) => sum + row.text.length + 1, -1);

  function draw({ lines, characters, marks }) {
    for (; index < rows.length && lines > 0 && characters > 0 && marks > 0; lines--) {
      const { gutter, text, kind = "same" } = rows[index];
      if (offset === 0)
        body.append(el(`div.line.${kind}`, { "data-gutter": gutter }, (line = el("span.exact"))));
      const end = offset + Math.min(characters, PIECE_CHARACTERS);
      const splitsPair = text.codePointAt(end - 1) > 0xffff;
      const piece = text.slice(offset, end + splitsPair);
      marks -= line.appendChild(el("span", marked(piece))).childElementCount;
      [offset, characters, left] = [offset + piece.length, characters - piece.length, left - piece.length];
      if (offset === text.length) [index, offset, left] = [index + 1, 0, left - 1];
    }
    if (index === rows.length) rest.remove();
    else notShown.textContent = `${plural(left, "more character")} not shown yet.`;
  }

  const notShown = el("span");
  rest.append(
    notShown,
    button("Show more", () => draw(MORE)),
  );
  draw(FIRST);
  return box;
}

/** A string as it is, and anything else as JSON. */
export function lines(value) {
  const text = typeof value === "string" ? value : JSON.stringify(value, null, 2);
  return listing(text.split("\n").map((line, index) => ({ gutter: index + 1, text: line })));
}

/** Each member under its name, labelled so that `"1"` and `1` differ. */
export function values(record) {
  const members = isRecord(record) ? Object.entries(record) : [];
  if (members.length === 0 || members.length > MAX_LABELLED_VALUES) return lines(record);
  return members.map(([name, value]) => {
    const kind = typeof value !== "string" ? "JSON" : value === "" && "empty text";
    return el("div.value", el("h4", exact(name), kind && el("small", kind)), lines(value));
  });
}
