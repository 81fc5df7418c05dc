// A listing that keeps itself current, and pages back by cursor.

import { get, poll, search } from "./api.js";
import { el, fill, loading, refill } from "./dom.js";

const EVERY_SECONDS = 2;

/** `query` is the page's own, so that its address holds the filters and the position. */
export function paged({ path, page, query, sent = query, signal, show, nothing }) {
  const [fault, rows] = [el("div"), el("div", loading())];
  const link = (label, cursor) => el("a.button", { href: `#/${page}${search({ ...query, cursor })}` }, label);
  let shown;
  poll(signal, EVERY_SECONDS, fault, async () => {
    const reply = await get(path, { query: sent, signal }).finally(() => shown ?? fill(rows));
    if (shown === (shown = JSON.stringify(reply))) return;
    const links = [query.cursor && link("Newest"), reply.next_cursor && link("Older", reply.next_cursor)];
    refill(rows, reply.data.length ? show(reply.data) : nothing, el("div.pager", links));
  });
  return el("div.paged", fault, rows);
}
