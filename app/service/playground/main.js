// Joins the form to the two modes: continuing a text, and chatting.

import { stop } from "./activity.js";
import { asCurl } from "./api.js";
import { completion } from "./completion.js";
import { conversation } from "./conversation.js";
import { $, button, say } from "./dom.js";
import { clearError, showError } from "./errors.js";
import { CHATS, COMPLETIONS } from "./examples.js";
import { chips, fillForm } from "./form.js";
import { remember } from "./memory.js";
import { listModels } from "./models.js";
import { chooseModel, modelForChat, switchModel, switching } from "./switching.js";

const chatting = () => $("mode-conversation").checked;
const mode = () => (chatting() ? conversation : completion);

async function tryExample(example) {
  await stop();
  fillForm(example);
  await mode().fill(example);
  switchModel("This example", chatting() ? modelForChat() : example.model);
  mode().run();
}

function showMode() {
  const examples = Object.entries(chatting() ? CHATS : COMPLETIONS);
  $("examples").replaceChildren(...examples.map(([title, example]) => button(title, () => tryExample(example))));
  $(chatting() ? "composer" : "request").append($("controls"));
  $("generate").textContent = mode().action;
  $("curl").hidden = true;
  say(mode().invitation);
}

function suitModel() {
  if (chatting()) switchModel("The chat", modelForChat());
  else if ($("chat").checked) switchModel("The instruction", modelForChat());
  else switchModel("Continuing a text");
}

async function changeMode() {
  await stop();
  if (!$("key").hasAttribute("aria-invalid")) clearError();
  showMode();
  suitModel();
}

async function copy() {
  clearError();
  try {
    $("curl").textContent = asCurl(await mode().request());
  } catch (error) {
    return showError(error);
  }
  $("curl").hidden = false;
  try {
    await navigator.clipboard.writeText($("curl").textContent);
    say("Copied the curl command.");
  } catch { // over plain HTTP from another machine, a page has no clipboard
    getSelection().selectAllChildren($("curl"));
    say("The curl command is selected, for you to copy.");
  }
}

$("request").addEventListener("submit", (event) => (event.preventDefault(), mode().run()));
$("request").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.preventDefault(), mode().run();
});
for (const id of ["mode-completion", "mode-conversation"]) $(id).addEventListener("change", changeMode);
addEventListener("input", () => ($("curl").hidden = true)); // it is no longer what would be sent
$("model").addEventListener("listed", () => chatting() && suitModel());
$("chat").addEventListener("change", suitModel);
$("copy").addEventListener("click", copy);

remember({ chips, switching, completion, conversation });
const asked = new URLSearchParams(location.search).get("model");
if (asked) {
  chooseModel(asked);
  history.replaceState(null, "", location.pathname); // or Back would undo a later choice
}
showMode();
listModels();
