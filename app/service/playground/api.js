// Calls to the server. Addresses are relative, so the page also works under a proxy's prefix.

import { $ } from "./dom.js";

export class Refusal extends Error {
  constructor({ code, message, param }) {
    super(message);
    this.param = code === "unauthorized" ? "key" : param;
  }
}

const key = () => $("key").value.trim();

export async function call(path, options = {}) {
  if (/[^!-~]/.test(key())) throw new Refusal({ message: "A key is ASCII, without spaces.", param: "key" });
  const headers = typeof options.body === "string" ? { "Content-Type": "application/json" } : {};
  if (key()) headers.Authorization = `Bearer ${key()}`;
  const reply = await fetch(path, { ...options, headers });
  if (reply.ok) return reply;
  const { error } = await reply.json().catch(() => ({}));
  if (reply.status === 401 && !key()) throw new Refusal({ message: "This server needs its API key.", param: "key" });
  throw new Refusal(error ?? { message: `The server answered ${reply.status}.` });
}

/** Calls `onText` with each piece, and returns the whole response. */
export async function generate(request, onText, signal) {
  const reply = await call("generate", { method: "POST", body: JSON.stringify({ ...request, stream: true }), signal });
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  let [rest, response] = ["", undefined];
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const events = (rest + part.value).split("\n\n");
    rest = events.pop();
    for (const data of events.map((event) => event.slice("data: ".length))) {
      const event = data === "[DONE]" ? {} : JSON.parse(data);
      if (event.error) throw new Refusal(event.error);
      if (event.text) onText(event.text);
      if (event.choices) response = event;
    }
  }
  if (!response) throw new Refusal({ message: "The reply broke off." });
  return response;
}

/** The key itself stays out of the clipboard. */
export function asCurl(request) {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  return [
    `curl ${quoted(new URL("generate", location.href).href)}`,
    "-H 'Content-Type: application/json'",
    ...(key() ? ['-H "Authorization: Bearer $FOREWORD_API_KEY"'] : []),
    `-d ${quoted(JSON.stringify(request))}`,
  ].join(" \\\n  ");
}
