// An example or the chat may need another model. The page says so, and goes back to the user's own afterwards.

import { $, say } from "./dom.js";
import { modelNamed, setModel } from "./models.js";

const CHAT_MODEL = "smollm2";
const PURPOSES = {
  "gpt2-commongen": "writes one everyday sentence with no prompt",
  [CHAT_MODEL]: "follows instructions",
};

let chosen = ""; // by the user; empty for the server's default
const idOf = (name) => name || modelNamed("")?.id || "";

/** With no `name`, the model is the user's own choice again. */
export function switchModel(by, name) {
  const before = idOf($("model").value);
  setModel(name && name !== idOf(chosen) ? name : chosen);
  const now = idOf($("model").value);
  const switched = now === idOf(chosen) ? `switched the model back to ${now || "the server's default"}` : `switched the model to ${now}, which ${PURPOSES[now]}`;
  if (now !== before) say(`${by} ${switched}.`, "model-note");
  else if (now === idOf(chosen)) say("", "model-note");
}

/** GPT-2 cannot hold a conversation, so it gives way unless the user picked it. */
export const modelForChat = () => (!chosen && /gpt2/i.test(modelNamed("")?.base ?? "") ? CHAT_MODEL : undefined);

export function chooseModel(name) {
  setModel((chosen = name));
  say("", "model-note");
}

export const switching = {
  save: () => ({ chosen, note: $("model-note").textContent }),
  load: (saved) => ((chosen = saved.chosen), say(saved.note, "model-note")),
};

$("model").addEventListener("change", () => chooseModel($("model").value));
