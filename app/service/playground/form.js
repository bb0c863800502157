// The form as a body of POST /generate.

import { Refusal } from "./api.js";
import { Chips } from "./chips.js";
import { $ } from "./dom.js";
import { offerModel } from "./models.js";
import { number, range, setRange, text, unlessEmpty } from "./values.js";

const CHIPS = { include: new Chips("include"), exclude: new Chips("exclude") };
const SWITCHES = ["ordered", "inflect"];
const RANGES = ["words", "sentences", "characters"];
const PATTERNS = ["case", "starts_with", "ends_with", "regex"];
const JSONS = ["any_of", "not", "json_schema", "sequence"];
const LISTS = { choice: /\n/, vocabulary: /[\s,;]+/ }; // with what parts their items
const TEXTS = ["model", "prompt", "suffix", "decoding"];
const NUMBERS = ["max_tokens", "beams", "temperature", "seed", "strength"];

const each = (ids, read) => Object.fromEntries(ids.map((id) => [id, read(id)]));

function json(id) {
  try {
    return $(id).value.trim() ? JSON.parse($(id).value) : undefined;
  } catch (error) {
    throw new Refusal({ message: `not valid JSON: ${error.message}`, param: `constraints.${id}` });
  }
}

function list(id) {
  const items = $(id).value.split(LISTS[id]).map((item) => item.trim()).filter(Boolean);
  return items.length ? [...new Set(items)] : undefined;
}

export function readRequest() {
  const constraints = unlessEmpty({
    ...each(Object.keys(CHIPS), (id) => CHIPS[id].read()),
    ...each(SWITCHES, (id) => $(id).checked || undefined),
    ...each(RANGES, range),
    ...each(PATTERNS, text),
    ...each(JSONS, json),
    ...each(Object.keys(LISTS), list),
  });
  return { ...each(TEXTS, text), chat: $("chat").checked || undefined, constraints, ...each(NUMBERS, number) };
}

export function fillForm(request) {
  const rule = request.constraints;
  for (const [id, chips] of Object.entries(CHIPS)) chips.set(rule[id]);
  for (const id of SWITCHES) $(id).checked = rule[id] ?? false;
  for (const id of RANGES) setRange(id, rule[id]);
  for (const id of PATTERNS) $(id).value = rule[id] ?? "";
  for (const id of JSONS) $(id).value = rule[id] ? JSON.stringify(rule[id]) : "";
  for (const id in LISTS) $(id).value = rule[id]?.join("\n") ?? "";
  $("chat").checked = request.chat ?? false;
  if (request.model) offerModel(request.model);
  for (const id of [...TEXTS, ...NUMBERS]) $(id).value = request[id] ?? "";
  // No constraint is in force unseen.
  for (const group of [...$("request").querySelectorAll("details")].slice(0, -1)) {
    group.open = [...group.querySelectorAll("input, textarea, select")].some((input) => input.value);
  }
}
