// A result's figures and files. Their bytes are untrusted, so each is retyped before a browser sees it.

import { send } from "./api.js";
import { el, fill, form, problem, section } from "./dom.js";
import { exact } from "./exact.js";
import { size } from "./format.js";
import { session } from "./session.js";

/** No SVG: opened in a tab of its own, one would be a page of this origin. */
const PICTURES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const MAX_PICTURE_BYTES = 20e6;

const isArtifact = (file) =>
  [file?.id, file?.name, file?.url].every((text) => typeof text === "string") &&
  /^[\w-]+$/.test(file.id) &&
  Number.isInteger(file.size);

export function artifacts(call, signal) {
  const files = Array.isArray(call.result.artifacts) ? call.result.artifacts.filter(isArtifact) : [];
  return (
    files.length > 0 &&
    section(
      "Figures and files",
      el(
        "div.artifacts",
        files.map((file) => show(file, call, signal)),
      ),
    )
  );
}

function show(file, call, signal) {
  async function address(type) {
    const { expires, signature } = Object.fromEntries(new URLSearchParams(file.url.split("?")[1]));
    // A signed link soon expires, so it is only for a key that cannot act as the file's user.
    const access =
      session.bound_to_user && session.user_id !== call.user_id
        ? { query: { expires, signature } }
        : { user: call.user_id };
    const response = await send(`artifacts/${file.id}`, { signal, ...access });
    const url = URL.createObjectURL(new Blob([await response.blob()], { type }));
    signal.addEventListener("abort", () => URL.revokeObjectURL(url));
    return url;
  }

  const picture = el("div");
  if (PICTURES.includes(file.content_type) && file.size <= MAX_PICTURE_BYTES) {
    address(file.content_type).then(
      (src) => fill(picture, el("img", { src, alt: file.name })),
      (error) => fill(picture, problem(error)),
    );
  }
  const download = async () =>
    el("a", { href: await address("application/octet-stream"), download: file.name }).click();
  const save = el("button", { "aria-label": `Download ${file.name}` }, "Download");
  return el(
    "figure",
    picture,
    el("figcaption", form("form", download, exact(file.name), el("small", size(file.size)), save)),
  );
}
