// Calls to the server. Addresses are relative, so the page also works under a proxy's prefix.

import { $ } from "./dom.js";
import { parseJson } from "./values.js";

const LONGEST_ARGUMENT = 30_000; // characters; Linux starts no program with an argument over 128 KB

/** `sent` is the body that `param` points into. */
export class Refusal extends Error {
  constructor({ code, message, param }, sent) {
    super(message);
    Object.assign(this, { code, sent, param: code === "unauthorized" ? "key" : param });
  }
}

const key = () => $("key").value.trim();

/** With a `body`, which is an object or a FormData, the method is POST. */
export async function call(path, body, options = {}) {
  if (/[^!-~]/.test(key())) throw new Refusal({ message: "must be ASCII, without spaces", param: "key" });
  const json = body && !(body instanceof FormData);
  const headers = { ...(json && { "Content-Type": "application/json" }), ...(key() && { Authorization: `Bearer ${key()}` }) };
  const reply = await fetch(path, { method: body ? "POST" : "GET", body: json ? JSON.stringify(body) : body, headers, ...options });
  if (reply.ok) return reply;
  const { error } = await reply.json().catch(() => ({}));
  if (reply.status === 401 && !key()) throw new Refusal({ message: "this server needs its API key", param: "key" });
  throw new Refusal(error ?? { message: `the server answered ${reply.status}` }, body);
}

export const json = async (...request) => (await call(...request)).json();

/** Calls `onEvent` with each server-sent event of the reply. */
export async function stream({ path, body }, onEvent, signal) {
  const reader = (await call(path, body, { signal })).body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    signal.throwIfAborted();
    const events = (rest + part.value).split("\n\n");
    rest = events.pop();
    for (const data of events.map((event) => event.slice("data: ".length))) {
      if (data === "[DONE]") return;
      const event = parseJson(data);
      if (event.error) throw new Refusal(event.error, body);
      onEvent(event);
    }
  }
  throw new Refusal({ message: "the reply broke off" });
}

/** What `stream` sends, but the key itself stays out of the clipboard. */
export function asCurl({ path, body }) {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const data = quoted(JSON.stringify(body));
  const piped = data.length > LONGEST_ARGUMENT;
  return [
    `${piped ? `printf %s ${data} | ` : ""}curl -N ${quoted(new URL(path, location.href).href)}`,
    "-H 'Content-Type: application/json'",
    ...(key() ? ['-H "Authorization: Bearer $FOREWORD_API_KEY"'] : []),
    `-d ${piped ? "@-" : data}`,
  ].join(" \\\n  ");
}
