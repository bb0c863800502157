// The form as a body of POST /generate.

import { Refusal } from "./api.js";
import { Chips } from "./chips.js";
import { $ } from "./dom.js";
import { offerModel } from "./models.js";
import { number, range, setRange, text, unlessEmpty } from "./values.js";

const CHIPS = { include: new Chips("include"), exclude: new Chips("exclude") };
const SWITCHES = ["ordered", "inflect"];
const RANGES = ["words", "sentences", "characters"];
const PATTERNS = ["case", "ends_with", "regex"];
const LOGIC = ["any_of", "not"];
const TEXTS = ["model", "prompt", "decoding"];
const NUMBERS = ["max_tokens", "beams", "temperature", "seed", "strength"];

const each = (ids, read) => Object.fromEntries(ids.map((id) => [id, read(id)]));

function json(id) {
  try {
    return $(id).value.trim() ? JSON.parse($(id).value) : undefined;
  } catch (error) {
    throw new Refusal({ message: `not valid JSON: ${error.message}`, param: `constraints.${id}` });
  }
}

export function readRequest() {
  const constraints = unlessEmpty({
    ...each(Object.keys(CHIPS), (id) => CHIPS[id].read()),
    ...each(SWITCHES, (id) => $(id).checked || undefined),
    ...each(RANGES, range),
    ...each(PATTERNS, text),
    ...each(LOGIC, json),
  });
  return { ...each(TEXTS, text), constraints, ...each(NUMBERS, number) };
}

export function fillForm(request) {
  const rule = request.constraints;
  for (const [id, chips] of Object.entries(CHIPS)) chips.set(rule[id]);
  for (const id of SWITCHES) $(id).checked = rule[id] ?? false;
  for (const id of RANGES) setRange(id, rule[id]);
  for (const id of PATTERNS) $(id).value = rule[id] ?? "";
  for (const id of LOGIC) $(id).value = rule[id] ? JSON.stringify(rule[id]) : "";
  if (request.model) offerModel(request.model);
  for (const id of [...TEXTS, ...NUMBERS]) $(id).value = request[id] ?? "";
  // No constraint is in force unseen.
  for (const group of [...$("request").querySelectorAll("details")].slice(0, -1)) {
    group.open = [...group.querySelectorAll("input, textarea, select")].some((input) => input.value);
  }
}
