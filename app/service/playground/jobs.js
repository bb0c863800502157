// Starts training jobs, and keeps a card for each up to date.

import { Refusal, call, json } from "./api.js";
import { curve } from "./curve.js";
import { $, button, html, say } from "./dom.js";
import { clearError, inWords, showError } from "./errors.js";
import { remember } from "./memory.js";
import { listModels } from "./models.js";
import { pastesRead, spreadPastes } from "./pasting.js";
import { list, number, text } from "./values.js";

const NEED_DATA = ["finetune", "augment"];
const cards = new Map(); // by the job's id
const taken = (id) => !$(id).closest(".field").hidden;

const scores = ({ baseline, augmented } = {}) => (baseline === undefined ? "" : `: ${augmented.toFixed(1)} with the rules, ${baseline.toFixed(1)} without`);

/** Its parts are kept and filled anew, so that the focus stays where it is. */
class Card {
  constructor({ id, kind, request }) {
    const cancel = () => call(`training/jobs/${id}`, undefined, { method: "DELETE" }).then(refresh, showError);
    this.state = html("p", { class: "state" });
    this.bar = html("progress", { max: 1, "aria-label": `Progress of ${request.name}` });
    this.curves = html("div", { class: "curves" });
    this.cancel = button("Cancel", cancel, { "aria-label": `Cancel ${request.name}` });
    this.use = html("a", { href: `./?model=${encodeURIComponent(request.name)}` }, "Write with it");
    const about = request.task ? ` for ${request.task}` : request.model ? ` from ${request.model}` : "";
    const title = html("h2", {}, `${request.name}: ${kind}${about}`);
    this.node = html("section", { "aria-label": request.name }, title, this.state, this.bar, this.curves, this.cancel, this.use);
  }

  async show(job) {
    const { status, stage, error } = job;
    const where = status === "running" && stage ? `: ${stage.name} ${stage.done}/${stage.total} ${stage.note}` : "";
    this.state.textContent = error ? `${status}: ${inWords(new Refusal(error, job.request))}` : status + where + scores(job.result?.metrics);
    this.state.classList.toggle("error", Boolean(error));
    this.bar.value = job.progress;
    this.cancel.hidden = this.bar.hidden = job.finished !== null;
    this.use.hidden = !job.result || job.kind === "augment";
    const drawn = JSON.stringify([status, stage]);
    if (this.drawn === drawn) return;
    const { curves } = await json(`training/jobs/${job.id}`);
    this.curves.replaceChildren(...Object.entries(curves).map(([name, points]) => curve(name, points)));
    this.drawn = drawn;
    if (job.result && ![...$("model").options].some(({ value }) => value === job.result.model)) listModels();
  }
}

async function refresh() {
  try {
    const { data } = await json("training/jobs");
    for (const job of data.toReversed().filter(({ id }) => !cards.has(id))) {
      cards.set(job.id, new Card(job));
      $("jobs").prepend(cards.get(job.id).node);
    }
    await Promise.all(data.map((job) => cards.get(job.id).show(job)));
    say(data.length ? `${data.filter((job) => job.finished === null).length} of ${data.length} unfinished.` : "No jobs yet.");
  } catch (error) {
    say(inWords(error));
  }
}

async function upload(id) {
  if (!taken(id) || !$(id).files.length) return undefined;
  const body = new FormData();
  body.append("file", $(id).files[0]);
  if (id === "dataset" && text("column")) body.append("column", text("column"));
  try {
    const stored = await json("training/datasets", body);
    if (id === "dataset") {
      $("column-taken").textContent = `The texts were read from the column “${stored.column}”.`;
      $("column-taken").hidden = !stored.column;
    }
    return stored.id;
  } catch (error) {
    if (!(error instanceof Refusal) || error.param === "key") throw error;
    const ofColumn = id === "dataset" && /Choose one with|no column is/.test(error.message);
    const advice = ofColumn ? ". Give its name here, or its number if there is no header" : "";
    throw new Refusal({ message: error.message.replace(/\. Choose one with .*/s, advice), param: ofColumn ? "column" : id });
  }
}

async function start() {
  clearError();
  $("start").disabled = true;
  try {
    await pastesRead();
    if (NEED_DATA.includes($("kind").value) && !$("dataset").files.length) throw new Refusal({ message: "choose a file", param: "dataset" });
    const request = { name: text("name"), words: taken("words") ? list("words") : undefined };
    for (const id of ["model", "rules"].filter(taken)) request[id] = text(id);
    for (const id of ["steps", "minutes", "seed"]) request[id] = number(id);
    for (const id of ["dataset", "prompts"]) request[id] = await upload(id);
    await call(`training/${$("kind").value}`, request);
    await refresh();
  } catch (error) {
    showError(error);
  }
  $("start").disabled = false;
}

function offerFields() {
  for (const field of document.querySelectorAll("[data-kinds]")) field.hidden = !field.dataset.kinds.split(" ").includes($("kind").value);
}

async function watch() {
  if (!document.hidden) await refresh();
  setTimeout(watch, 2000);
}

$("request").addEventListener("submit", (event) => (event.preventDefault(), start()));
$("kind").addEventListener("change", offerFields);
spreadPastes("words");
remember();
offerFields();
listModels();
watch();
