// Continues the prompt with the form's constraints and without, and shows both.

import { begin } from "./activity.js";
import { $, counted, html } from "./dom.js";
import { inWords } from "./errors.js";
import { readForm } from "./form.js";
import { covered, marked } from "./marking.js";
import { showChances } from "./plot.js";
import { oneLine, text } from "./values.js";

const OPTIONS_SHOWN = 10;
const GUIDANCE = { exact: "with exact guidance", approximate: "with approximate guidance", mask: "with no guidance needed" };
const LEGEND = { mark: "Keywords are highlighted.", u: "Fixed text is underlined." };
let results = {}; // the body and the response of each card that has finished

async function request() {
  const body = { prompt: text("prompt"), suffix: text("suffix"), chat: $("chat").checked || undefined, ...(await readForm()) };
  return { path: "generate", body: { ...body, explain: true, stream: true } };
}

function clear() {
  results = {};
  for (const id of ["chances", "options", "value", "template", "told"]) $(id).hidden = true;
  for (const id of ["guided", "plain", "legend"]) $(id).replaceChildren();
}

function showText(id, body, ...nodes) {
  const given = (text) => (text ? [html("span", { class: "prompt" }, text)] : []);
  $(id).replaceChildren(...given(body.chat ? `${body.prompt ?? ""}\n\n` : body.prompt), ...nodes, ...given(body.suffix));
}

function showOptions(probabilities, picked) {
  const likeliest = Object.entries(probabilities).sort((a, b) => b[1] - a[1]);
  const percent = (p) => (p < 0.0005 ? "<0.1%" : `${(100 * p).toFixed(1)}%`);
  const row = ([option, p]) => html(
    "tr",
    option.trim() === picked.trim() ? { class: "picked" } : {},
    html("th", { scope: "row" }, option),
    html("td", {}, html("meter", { value: p, "aria-hidden": "true" }), percent(p)),
  );
  $("probabilities").replaceChildren(...likeliest.slice(0, OPTIONS_SHOWN).map(row));
  $("options-title").textContent = likeliest.length > OPTIONS_SHOWN ? `The ${OPTIONS_SHOWN} likeliest of ${counted(likeliest.length, "option")}` : "How likely the model finds each option";
  $("options").hidden = false;
}

function showPieces(sequence, pieces) {
  const row = (asked, at) => html(
    "tr",
    {},
    html("td", {}, typeof asked === "string" ? "Fixed text" : html("code", {}, oneLine(asked))),
    html("td", {}, html("span", { class: "piece" }, pieces[at].replaceAll("\n", "⏎"))),
  );
  $("pieces").replaceChildren(...sequence.map(row));
  $("template").hidden = false;
}

function show(id, { body, response }) {
  results[id] = { body, response };
  const [choice] = response.choices;
  showText(id, body, ...marked(choice, body.constraints));
  if (id === "plain" || !body.constraints) return;
  $("told").textContent = `The model was told: ${response.told}`;
  $("told").hidden = !(body.chat && response.told);
  $("parsed").textContent = JSON.stringify(choice.parsed, null, 2);
  $("value").hidden = !(choice.parsed instanceof Object);
  $("legend").textContent = Object.keys(LEGEND).filter((tag) => $(id).querySelector(tag)).map((tag) => LEGEND[tag]).join(" ");
  if (choice.pieces && body.constraints.sequence) showPieces(body.constraints.sequence, choice.pieces);
  if (response.probabilities) showOptions(response.probabilities, choice.text);
  else if (response.guidance !== "mask") showChances(response, covered(choice.text, choice.matches));
}

async function write(id, { path, body }, run) {
  const draft = html("span", { class: "unfinished" });
  showText(id, body, draft);
  await run.stream({ path, body }, (event) => {
    if (event.choices) return show(id, { body, response: event });
    if (event.reasoning) return;
    draft.append(event.text);
    if (id === "guided") run.wrote(event.text);
  });
}

async function compare(run) {
  clear();
  const { path, body } = await request();
  $("plain-card").hidden = !body.constraints;
  $("guided-title").textContent = body.constraints ? "With your constraints" : "With no constraints";
  $("status").scrollIntoView({ block: "nearest" });
  $("guided").scrollIntoView({ block: "nearest" });
  const guided = write("guided", { path, body }, run);
  // The text that matters stands, whatever becomes of the other.
  const plain = body.constraints && write("plain", { path, body: { ...body, constraints: undefined } }, run).catch((error) => {
    if (!run.stopped) $("plain").replaceChildren(html("span", { class: "hint" }, inWords(error)));
  });
  await guided.catch((error) => {
    if (!run.stopped) clear();
    throw error;
  });
  const { model, usage, guidance } = results.guided.response;
  const wrote = `${model} wrote ${counted(usage.completion_tokens, "token")} in ${run.seconds.toFixed(1)} s`;
  await plain;
  return body.constraints ? `Constraints met. ${wrote}, ${GUIDANCE[guidance]}.` : `${wrote}.`;
}

export const completion = {
  action: "Generate",
  invitation: "Pick an example, or write a request of your own.",
  request,
  run: () => begin(compare, "Stopped. An unfinished text may not meet the constraints."),
  fill(example) {
    $("prompt").value = example.prompt ?? "";
    $("chat").checked = false;
  },
  save: () => results,
  load: (saved) => Object.entries(saved).forEach(([id, result]) => show(id, result)),
};
