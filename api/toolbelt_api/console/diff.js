// A line diff that leaves nothing out: the rows give back both texts whole.

const MAX_CELLS = 4_000_000;

const row = (kind, gutter) => (text) => ({ kind, gutter, text });
const [same, removed, added] = [row("same", ""), row("removed", "−"), row("added", "+")];

const split = (text) => (text === "" ? [] : text.split("\n"));

export function diff(oldText, newText) {
  const [before, after] = [split(oldText), split(newText)];
  const most = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < most && before[head] === after[head]) head++;
  while (head + tail < most && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const middle = changes(before.slice(head, before.length - tail), after.slice(head, after.length - tail));
  return [before.slice(0, head).map(same), middle, before.slice(before.length - tail).map(same)].flat();
}

/** By the longest common subsequence. Past MAX_CELLS, one block replaces the other. */
function changes(before, after) {
  if (before.length * after.length > MAX_CELLS) return [...before.map(removed), ...after.map(added)];
  const width = after.length + 1;
  const common = new Uint16Array((before.length + 1) * width);
  for (let i = before.length - 1; i >= 0; i--) {
    for (let j = after.length - 1; j >= 0; j--) {
      const at = i * width + j;
      common[at] =
        before[i] === after[j] ? common[at + width + 1] + 1 : Math.max(common[at + width], common[at + 1]);
    }
  }
  const rows = [];
  let [i, j] = [0, 0];
  while (i < before.length && j < after.length) {
    if (before[i] === after[j]) {
      rows.push(same(before[i++]));
      j++;
    } else if (common[(i + 1) * width + j] >= common[i * width + j + 1]) rows.push(removed(before[i++]));
    else rows.push(added(after[j++]));
  }
  return [...rows, ...before.slice(i).map(removed), ...after.slice(j).map(added)];
}
