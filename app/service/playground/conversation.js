// A chat in which each reply meets the constraints that the form holds when it is asked for.

import { begin, busy, stop } from "./activity.js";
import { Refusal } from "./api.js";
import { $, html, say } from "./dom.js";
import { clearError } from "./errors.js";
import { readForm } from "./form.js";
import { marked } from "./marking.js";

let turns = []; // each a message, and a reply that met its constraints
let unanswered = ""; // the message that has left its box, until its reply is whole

async function requestFor(earlier, message) {
  if (!message.trim()) throw new Refusal({ message: "write one first", param: "messages" });
  const messages = [
    ...($("system").value.trim() ? [["system", $("system").value]] : []),
    ...earlier.flatMap(({ message, reply }) => [["user", message], ["assistant", reply.text]]),
    ["user", message.trim()],
  ].map(([role, content]) => ({ role, content }));
  return { path: "v1/chat/completions", body: { messages, ...(await readForm()), stream: true } };
}

function putBack(message) {
  $("message").value = [message, $("message").value].filter(Boolean).join("\n");
}

/** The turns that the model is to read, and the message that it is to answer. */
const asked = (again) => (again ? [turns.slice(0, -1), turns.at(-1).message] : [turns, $("message").value]);

const bubble = (role, name, ...nodes) => html("li", { class: role }, html("span", { class: "speaker" }, name), html("p", { class: "text" }, ...nodes));

function show(shown = turns, ...pending) {
  const pair = ({ message, model, reply, constraints }) => [bubble("user", "You", message), bubble("assistant", model, ...marked(reply, constraints))];
  $("turns").replaceChildren(...shown.flatMap(pair), ...pending);
  $("again").hidden = $("new").hidden = !turns.length;
  $("turns").scrollTop = $("turns").scrollHeight;
}

/** A reply that fails or is stopped may break the constraints, so it never joins the history. */
async function answer(run, again) {
  const [earlier, message] = asked(again);
  const sent = await requestFor(earlier, message);
  const turn = { message: message.trim(), constraints: sent.body.constraints, reply: { text: "" } };
  const unfinished = html("span", { class: "unfinished" });
  if (!again) [unanswered, $("message").value] = [message, ""];
  show(earlier, bubble("user", "You", turn.message), bubble("assistant", sent.body.model ?? "The model", unfinished));
  $("composer").scrollIntoView({ block: "nearest" });
  try {
    await run.stream(sent, ({ model, choices: [{ delta, matches }] }) => {
      const [log, piece] = [$("turns"), delta.content ?? ""];
      const following = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
      Object.assign(turn, { model, reply: { text: turn.reply.text + piece, matches } });
      unfinished.append(piece);
      run.wrote(piece);
      if (following) log.scrollTop = log.scrollHeight;
    });
    turns = [...earlier, turn];
  } catch (error) {
    putBack(unanswered);
    if (error.param === "messages" && earlier.length) error.message += ". The whole conversation counts, so “New chat” makes room";
    throw error;
  } finally {
    unanswered = "";
    show();
  }
  say(turn.reply.text, "news");
  return `${turn.constraints ? "Constraints met. " : ""}${turn.model} replied in ${run.seconds.toFixed(1)} s.`;
}

/** A message that is sent too early waits in its box, and the reply goes on. */
function send(again) {
  if (!busy()) begin((run) => answer(run, again), "Stopped. The unfinished reply was not kept.");
}

async function restart() {
  await stop();
  clearError();
  turns = [];
  show();
}

export const conversation = {
  action: "Send",
  invitation: "Each reply meets the constraints in the form, which you can change between messages.",
  request: () => requestFor(...asked(turns.length && !$("message").value.trim())), // with no new message, the last
  run: () => send(false),
  async fill(example) {
    await restart();
    $("system").value = example.system ?? "";
    $("message").value = example.prompt;
  },
  save: () => ({ turns, unanswered }),
  load(saved) {
    turns = saved.turns;
    putBack(saved.unanswered);
    show();
  },
};

$("again").addEventListener("click", () => send(true));
$("new").addEventListener("click", () => restart().then(() => (say(conversation.invitation), $("message").focus())));
$("message").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  send(false);
});
