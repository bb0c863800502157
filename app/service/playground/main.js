// Runs the form's request with its constraints and without, and shows both.

import { Refusal, asCurl, generate } from "./api.js";
import { $, button, html } from "./dom.js";
import { clearError, showError } from "./errors.js";
import { EXAMPLES } from "./examples.js";
import { fillForm, readRequest } from "./form.js";
import { listModels, offerModel } from "./models.js";
import { showChances } from "./plot.js";

let running;
const say = (news) => ($("status").textContent = news);

async function run() {
  running?.abort();
  const mine = (running = new AbortController());
  clearError();
  $("chances").hidden = $("options").hidden = $("curl").hidden = true;
  $("stop").hidden = false;
  for (const id of ["guided", "plain"]) $(id).replaceChildren();
  say("Writing…");
  try {
    const [request, started] = [readRequest(), performance.now()];
    const guided = write("guided", { ...request, explain: true }, mine.signal).then(([response, matched]) => {
      if (response.probabilities) showOptions(response.probabilities);
      else if (response.guidance !== "mask") showChances(response, matched);
      $("results").scrollIntoView({ block: "nearest" });
      const seconds = ((performance.now() - started) / 1000).toFixed(1);
      return `${response.model} wrote ${response.usage.completion_tokens} tokens in ${seconds} s, with ${response.guidance} guidance.`;
    });
    const [summary] = await Promise.all([guided, write("plain", { ...request, constraints: undefined }, mine.signal)]);
    say(`Constraints met. ${summary}`);
  } catch (error) {
    if (running !== mine) return;
    say(mine.signal.aborted ? "Stopped. An unfinished text may not meet the constraints." : "The request failed.");
    if (!mine.signal.aborted) {
      for (const id of ["guided", "plain"]) $(id).replaceChildren();
      showError(error instanceof Refusal ? error : { message: `The server cannot be reached: ${error.message}` });
    }
    mine.abort();
  }
  if (document.activeElement === $("stop")) $("generate").focus();
  $("stop").hidden = true;
}

function showOptions(probabilities) {
  const likeliest = Object.entries(probabilities).sort((a, b) => b[1] - a[1]).slice(0, 10);
  const row = ([option, p]) => html("tr", {}, html("td", {}, option), html("td", {}, `${(100 * p).toFixed(1)}%`));
  $("probabilities").replaceChildren(...likeliest.map(row));
  $("options").hidden = false;
}

async function write(id, request, signal) {
  const [prompt, draft] = [html("span", { class: "prompt" }, request.prompt ?? ""), html("span", { class: "unfinished" })];
  if (request.chat) prompt.append("\n\n");
  const suffix = request.suffix ? [html("span", { class: "prompt" }, request.suffix)] : [];
  $(id).replaceChildren(prompt, draft, ...suffix);
  const show = (piece) => {
    if (id === "guided" && !draft.hasChildNodes()) $("results").scrollIntoView({ block: "nearest" });
    draft.append(piece);
  };
  const response = await generate(request, show, signal);
  signal.throwIfAborted();
  const { text, matches } = response.choices[0];
  const characters = [...text]; // matches count code points, where JavaScript counts UTF-16 units
  const matched = characters.map((_, at) => matches.some(({ start, end }) => start <= at && at < end));
  const starts = [...matched.keys()].filter((at) => matched[at] !== matched[at - 1]);
  const runs = starts.map((at, place) => html(matched[at] ? "mark" : "span", {}, characters.slice(at, starts[place + 1]).join("")));
  $(id).replaceChildren(prompt, ...runs, ...suffix);
  return [response, matched];
}

async function copy() {
  clearError();
  try {
    $("curl").textContent = asCurl(readRequest());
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

for (const [title, request] of Object.entries(EXAMPLES)) {
  $("examples").append(button(title, () => (fillForm(request), run())));
}
$("request").addEventListener("submit", (event) => (event.preventDefault(), run()));
$("request").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.preventDefault(), run();
});
$("stop").addEventListener("click", () => running.abort());
$("copy").addEventListener("click", copy);
const asked = new URLSearchParams(location.search).get("model");
if (asked) {
  offerModel(asked);
  $("model").value = asked;
  $("model").closest("details").open = true;
}
listModels();
