// Calls to the API. Addresses are relative, so the console also works under a proxy's path prefix.

import { fill, problem } from "./dom.js";
import { session, setSession } from "./session.js";

const RETRY_MS = 1000;

export class ApiError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }

  get lasting() {
    return this.status >= 400 && this.status < 500;
  }
}

/** Keeps the digits of a whole number that a double would round. */
export function parse(text) {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  const inexact = (value) => Number.isInteger(value) && !Number.isSafeInteger(value);
  return JSON.parse(text, (_, value, context) =>
    inexact(value) && context ? JSON.rawJSON(context.source) : value,
  );
}

export const isRecord = (value) =>
  value !== null && typeof value === "object" && !Array.isArray(value) && !JSON.isRawJSON?.(value);

const utf8 = (text) => String.fromCharCode(...new TextEncoder().encode(text));

export function search(values) {
  const text = String(new URLSearchParams(Object.entries(values).filter(([, value]) => value)));
  return text && `?${text}`;
}

/** With a `key`, that is sent in place of the session. */
export async function send(path, { method, query = {}, body, signal, headers, key, user } = {}) {
  const sender = session;
  const identity = key
    ? { authorization: `Bearer ${utf8(key)}` }
    : {
        "x-csrf-token": sender.csrf_token,
        "x-allternit-organization-id": utf8(sender.organization_id),
        "x-allternit-user-id": utf8(user ?? sender.user_id),
      };
  const response = await fetch(`api/v1/${path}${search(query)}`, {
    method,
    signal,
    cache: "no-store",
    body: body && JSON.stringify(body),
    headers: { "content-type": "application/json", ...identity, ...headers },
  }).catch(() => {
    throw new ApiError("The server cannot be reached.");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: `The server answered ${response.status}.` }));
  if (response.status === 401 && !key && sender === session) setSession(null, error);
  throw new ApiError(error, response.status);
}

export const get = async (path, options) => parse(await (await send(path, options)).text());

export const post = (path, body, options) => get(path, { method: "POST", body, ...options });

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Runs `load` now and every few seconds while the tab shows, until it returns false or is refused. */
export async function poll(signal, seconds, fault, load) {
  for (let first = true; !signal.aborted; first = false) {
    try {
      if ((first || !document.hidden) && (await load()) === false) return void fill(fault);
      fill(fault);
    } catch (error) {
      if (signal.aborted) return;
      if (fault.textContent !== error.message) fill(fault, problem(error));
      if (error.lasting) return;
    }
    await pause(seconds * 1000);
  }
}

/** An execution's events, resumed after a break. EventSource cannot send the headers that we need. */
export async function* events(id, signal) {
  const headers = {};
  while (!signal.aborted) {
    try {
      const response = await send(`executions/${encodeURIComponent(id)}/events`, { signal, headers });
      yield { kind: "connected" };
      for await (const frame of frames(response)) {
        if (!frame.event) continue;
        headers["last-event-id"] = frame.id;
        const data = parse(frame.data);
        yield { kind: frame.event, data };
        if (frame.event === "status" && data.finished_at) return;
      }
    } catch (error) {
      if (error.lasting) throw error;
      yield { kind: "disconnected" };
    }
    await pause(RETRY_MS);
  }
}

async function* frames(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let [frame, line] = [{}, ""];
  for (let chunk; !(chunk = await reader.read()).done;) {
    const pieces = chunk.value.split("\n");
    const unfinished = pieces.pop();
    for (const piece of pieces) {
      line += piece;
      const colon = line.indexOf(":");
      if (line) frame[line.slice(0, colon)] = line.slice(colon + 2);
      else {
        yield frame;
        frame = {};
      }
      line = "";
    }
    line += unfinished;
  }
}
